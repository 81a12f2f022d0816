# One pass over a flight's rows: apply the last reflection, and find the next wall.
#
# Under the acceleration g - stiffness * (y - y0), with omega^2 = stiffness, a path is
# y0 + S v + C g, where S = sin(omega t) / omega and C = (1 - cos(omega t)) / omega^2. Time is
# measured by the span u = 2 tan(omega t / 2) / omega, in which S and C are rational, so the time
# to a wall is the root of a quadratic. As the stiffness falls to zero, u becomes t.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from hnr._lanes cimport LANES
from hnr._product cimport prefetch

cdef extern from "math.h" nogil:
    float fabsf(float)
    float sqrtf(float)

cdef extern from *:
    ctypedef float* floats "float* __restrict"
    ctypedef const float* const_floats "const float* __restrict"


cdef struct Hit:
    float span
    int32_t row


# Each lane's earliest wall so far.
cdef struct Best:
    float span[LANES]
    int32_t block[LANES]


cdef struct Flight:
    float* value  # of each row, at the last reflection but one
    float* rate
    float* pull  # each row's acceleration
    float* multiple  # of each row's normal, in the displacement
    const float* kick  # the last reflection adds strength * kick to the rates,
    float strength
    float sine, versine  # after a move by this S and C; neither is applied yet
    double span  # what is left
    int reflections, chain
    Hit hit  # the next one


cdef inline (double, double) sine_and_versine(double span, double stiffness) noexcept nogil:
    cdef double sine = span / (1 + stiffness * span * span / 4)
    return sine, sine * span / 2


cdef inline void keep_least(Best* best, int k, float span, int32_t block) noexcept nogil:
    """Blocks only rise, so a maximum serves. gcc makes a plain choice into a slow masked store."""
    cdef int32_t marked = block & -<int32_t>(span < best.span[k])
    best.block[k] = marked if marked > best.block[k] else best.block[k]
    best.span[k] = span if span < best.span[k] else best.span[k]


cdef inline Hit earliest(const Best* best) noexcept nogil:
    """Reduce over the lanes. Floats order as their bits do, and an integer minimum vectorises."""
    cdef int64_t key, least = INT64_MAX
    cdef int32_t bits
    cdef Hit hit
    cdef int k
    for k in range(LANES):
        memcpy(&bits, &best.span[k], 4)
        key = <int64_t>(<uint64_t>bits << 32 | <uint32_t>(best.block[k] * LANES + k))
        least = key if key < least else least
    bits = max(<int32_t>(least >> 32), 0)  # round-off may have carried a row just past its wall
    memcpy(&hit.span, &bits, 4)
    hit.row = <int32_t>least
    return hit


cdef inline void straight_pass(
    floats value, floats rate, const_floats kick, const_floats lo, const_floats hi,
    float move, float strength, int32_t start, int32_t stop, const float* next_kick, Best* out,
) noexcept nogil:
    """Apply the pending move and reflection to blocks [start, stop), and find the next wall."""
    cdef Best best
    cdef float v, w, low, high, span
    cdef int32_t block
    cdef Py_ssize_t i
    cdef int k
    for k in range(LANES):
        best.span[k] = INFINITY
        best.block[k] = 0
    for block in range(start, stop):
        i = <Py_ssize_t>block * LANES
        prefetch(next_kick + i)
        for k in range(LANES):
            v = value[i + k] + move * rate[i + k]
            w = rate[i + k] + strength * kick[i + k]
            value[i + k] = v
            rate[i + k] = w
            low, high = lo[i + k], hi[i + k]
            span = ((low if w < 0 else high) - v) / w
            keep_least(&best, k, span, block)
    out[0] = best


cdef inline float span_to_wall(
    float up, float down, float w, float a, float stiffness
) noexcept nogil:
    """The least u >= 0 at which w S + a C reaches `up` or `-down`; negative or NaN if never.

    The wall ahead comes first if it is reached at all, so one root serves both.
    """
    cdef float zero = 0, half = 0.5
    cdef float speed = fabsf(w), push = -a if w < zero else a
    cdef float ahead = down if w < zero else up, behind = up if w < zero else down
    ahead = ahead if ahead > zero else zero
    cdef float onward = w * w + (push + push - stiffness * ahead) * ahead
    cdef float bend = -push - half * stiffness * behind
    cdef float back = w * w + (bend + bend) * behind
    cdef float total = speed + sqrtf(onward if onward >= zero else back)
    return (ahead + ahead if onward >= zero else total) / (total if onward >= zero else bend)


cdef inline void curved_pass(
    floats value, floats rate, floats pull, const_floats kick, const_floats lo, const_floats hi,
    const Flight* flight, float stiffness, int32_t stop, Best* out,
) noexcept nogil:
    """As `straight_pass`, under acceleration."""
    cdef float sine = flight.sine, versine = flight.versine, strength = flight.strength
    cdef float cosine = <float>1 - stiffness * versine
    cdef Best best
    cdef float v, w, a, change, span
    cdef int32_t block
    cdef Py_ssize_t i
    cdef int k
    for k in range(LANES):
        best.span[k] = INFINITY
        best.block[k] = 0
    for block in range(stop):
        i = <Py_ssize_t>block * LANES
        for k in range(LANES):
            change = sine * rate[i + k] + versine * pull[i + k]
            v = value[i + k] + change
            w = cosine * rate[i + k] + sine * pull[i + k] + strength * kick[i + k]
            a = pull[i + k] - stiffness * change
            value[i + k] = v
            rate[i + k] = w
            pull[i + k] = a
            span = span_to_wall(hi[i + k] - v, v - lo[i + k], w, a, stiffness)
            keep_least(&best, k, span if span >= 0 else <float>INFINITY, block)
    out[0] = best


cdef inline float quadric_pass(
    floats value, floats rate, const_floats kick, float move, float strength, Py_ssize_t size,
    float room,
) noexcept nogil:
    """As `straight_pass`, for the wall |M y|^2 + 2 l y = room. Row l is the last of `size`."""
    cdef float sums[3][LANES]
    cdef double constant = 0, linear = 0, square = 0, root
    cdef float v, w
    cdef Py_ssize_t i, block
    cdef int k
    for k in range(LANES):
        sums[0][k] = sums[1][k] = sums[2][k] = 0
    cdef float last_value = value[size - 1] + move * rate[size - 1]
    cdef float last_rate = rate[size - 1] + strength * kick[size - 1]
    cdef Py_ssize_t last = size - 1
    for block in range(size // LANES):
        i = block * LANES
        for k in range(LANES):
            v = value[i + k] + move * rate[i + k]
            w = rate[i + k] + strength * kick[i + k]
            value[i + k] = v
            rate[i + k] = w
            v = v if <int32_t>i + k < <int32_t>last else 0
            w = w if <int32_t>i + k < <int32_t>last else 0
            sums[0][k] += v * v
            sums[1][k] += v * w
            sums[2][k] += w * w
    for k in range(LANES // 4):
        constant += (sums[0][k] + sums[0][k + 4]) + (sums[0][k + 8] + sums[0][k + 12])
        linear += (sums[1][k] + sums[1][k + 4]) + (sums[1][k + 8] + sums[1][k + 12])
        square += (sums[2][k] + sums[2][k + 4]) + (sums[2][k + 8] + sums[2][k + 12])
    constant = max(room - constant - 2 * last_value, 0)
    linear += last_rate
    root = sqrt(linear * linear + square * constant)
    return <float>(constant / (linear + root) if linear > 0 else (root - linear) / square)


cdef inline void combine_rows(
    const float* weights, const float* rows, Py_ssize_t count, Py_ssize_t size, floats out
) noexcept nogil:
    """out = weights @ rows, for a `count` that is a multiple of 4."""
    cdef const_floats row
    cdef float a, b, c, d
    cdef Py_ssize_t j, i
    memset(out, 0, size * sizeof(float))
    for j in range(count // 4):
        a, b, c, d = weights[4 * j], weights[4 * j + 1], weights[4 * j + 2], weights[4 * j + 3]
        row = rows + 4 * j * size
        for i in range(size):
            out[i] += a * row[i] + b * row[size + i] + c * row[2 * size + i] + d * row[3 * size + i]
