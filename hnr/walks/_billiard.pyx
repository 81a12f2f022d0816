"""Reflecting trajectories: straight for a uniform target, and exact Hamiltonian ones otherwise.

A flight never forms the point. It tracks each row's value and rate, and a reflection off row j
adds a multiple of row j of the Gram matrix to the rates. The multiples give the end point.

The flight is in float32 and within slightly widened walls. Its end is then tested in float64
against every true row, and the chain stays put if that fails. hnr.walks.billiard lays out the
arguments, which are trusted.

Under the acceleration g - stiffness * (y - y0), with omega^2 = stiffness, a path is
y0 + S v + C g, where S = sin(omega t) / omega and C = (1 - cos(omega t)) / omega^2. Time is
measured by the span u = 2 tan(omega t / 2) / omega, in which S and C are rational, so the time
to a wall is the root of a quadratic. As the stiffness falls to zero, u becomes t.
"""

from cython cimport final
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from hnr._lanes cimport LANES, Stream, normals, uniforms
from hnr._product cimport TILE, prefetch, product

import numpy as np

from hnr.kernels import aligned

cdef extern from "math.h" nogil:
    float fabsf(float)
    float sqrtf(float)

cdef extern from *:
    ctypedef float* floats "float* __restrict"
    ctypedef const float* const_floats "const float* __restrict"

cdef enum:
    INTERLEAVED_ROWS = 3600  # chains fly in turn, to hide latency, while their rows fit in cache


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


@final
cdef class Flyer:
    """Flies TILE chains at a time over a `Table`. Not to be shared between threads.

    `hits` counts, for each row, reflections off it and end points that it refused.
    """

    cdef const double[:, :, ::1] exact_panels
    cdef const double[:, ::1] exact_limits, force
    cdef const double[::1] reach
    cdef const float[:, :, ::1] panels, back_panels
    cdef const float[:, ::1] walls, gram
    cdef double[:, ::1] y, end, velocity, acceleration, exact, exact_end
    cdef float[:, ::1] value, rate, pull, multiple, kick, normal_kick, single, weights
    cdef int64_t[::1] counts
    cdef readonly object hits
    cdef Flight flights[TILE]
    cdef double spans[TILE]
    cdef Py_ssize_t dim, width, rows, quadrics, quadric_rows, chains
    cdef double stiffness, shortest, longest, room
    cdef int cap
    cdef bint curved, lazy

    def __init__(self, table, lazy):
        self.exact_panels, self.exact_limits = table.exact_panels, table.exact_limits
        self.panels, self.back_panels = table.panels, table.back_panels
        self.walls, self.gram, self.reach = table.walls, table.gram, table.reach
        self.quadrics, self.quadric_rows, self.room = table.quadrics, table.quadric_rows, table.room
        self.stiffness, self.cap = table.stiffness, table.cap
        self.shortest, self.longest = table.spans
        self.curved, self.lazy = table.force is not None, lazy
        if self.curved:
            self.force = table.force
        self.dim, self.rows = self.panels.shape[1], self.walls.shape[1]
        self.width = self.back_panels.shape[0] * LANES
        self.y, self.end, self.velocity, self.acceleration = aligned((4, TILE, self.width))
        self.exact = aligned((TILE, self.rows))
        self.exact_end = aligned((TILE, self.exact_limits.shape[1]))
        self.single = aligned((TILE, self.width), np.float32)
        self.weights = aligned((1, max(self.quadric_rows, 1)), np.float32)
        self.value, self.rate, self.pull, self.multiple, self.kick, self.normal_kick = aligned(
            (6, TILE, self.rows), np.float32
        )
        self.counts = self.hits = np.zeros(self.exact_limits.shape[1], np.int64)

    cdef void to_rows(self, float* out) noexcept nogil:
        """Apply the flight's rows to the vectors in `single`."""
        product(
            <const float*>&self.single[0, 0], self.width, TILE, &self.panels[0, 0, 0],
            self.rows // LANES, self.dim, out, self.rows,
        )

    cdef void project(self, const double* vectors, float* out) noexcept nogil:
        cdef float* single = &self.single[0, 0]
        cdef Py_ssize_t i
        for i in range(TILE * self.width):
            single[i] = <float>vectors[i]
        self.to_rows(out)

    cdef void evaluate(
        self, const double* points, Py_ssize_t blocks, double* out, Py_ssize_t stride
    ) noexcept nogil:
        cdef const double* panels = &self.exact_panels[0, 0, 0]
        product(points, self.width, TILE, panels, blocks, self.dim, out, stride)

    cdef void launch(self, Stream* streams) noexcept nogil:
        """Draw each chain's span, velocity and acceleration."""
        cdef double u[LANES]
        cdef double* g
        cdef const double* y
        cdef const double* force = &self.force[0, 0] if self.curved else NULL
        cdef Py_ssize_t c, j, n = self.dim
        for c in range(self.chains):
            uniforms(streams + c, u)
            self.spans[c] = self.shortest + u[0] * (self.longest - self.shortest)
            if self.lazy and u[1] < 0.5:
                self.spans[c] = 0
            normals(streams + c, &self.velocity[c, 0], n)
            if self.curved:
                g, y = &self.acceleration[c, 0], &self.y[c, 0]
                normals(streams + c, g, n)
                for j in range(n):
                    g[j] = force[2 * n + j] * g[j] - force[n + j] * y[j] - force[j]

    cdef inline void find_walls(self, Flight** flights, Py_ssize_t count) noexcept nogil:
        """Set each flight's next hit. No address here waits on a result, so the passes overlap."""
        cdef Py_ssize_t i, j, start, size = self.quadric_rows
        cdef int32_t first = <int32_t>(self.quadrics * size // LANES)
        cdef int32_t blocks = <int32_t>(self.rows // LANES)
        cdef const float* lo = &self.walls[0, 0]
        cdef const float* hi = &self.walls[1, 0]
        cdef float span, stiffness = <float>self.stiffness
        cdef Best best[TILE]
        cdef Flight* f
        if not self.curved:
            for i in range(count):
                f = flights[i]
                straight_pass(
                    f.value, f.rate, f.kick, lo, hi, f.sine, f.strength, first, blocks,
                    flights[i + 1 if i + 1 < count else i].kick, &best[i],
                )
        else:
            for i in range(count):
                f = flights[i]
                curved_pass(
                    f.value, f.rate, f.pull, f.kick, lo, hi, f, stiffness, blocks, &best[i]
                )
        for i in range(count):
            flights[i].hit = earliest(&best[i])
        for j in range(self.quadrics):
            start = j * size
            for i in range(count):
                f = flights[i]
                span = quadric_pass(
                    f.value + start, f.rate + start, f.kick + start, f.sine, f.strength, size,
                    <float>self.room,
                )
                if span < f.hit.span:
                    f.hit = Hit(span, <int32_t>start)

    cdef void reflect_off_quadric(self, Flight* f, Py_ssize_t start) noexcept nogil:
        """The normal is M' (M y) + l: a combination of the quadric's rows."""
        cdef Py_ssize_t j, size = self.quadric_rows
        cdef float* weights = &self.weights[0, 0]
        cdef float* kick = &self.kick[f.chain, 0]
        cdef float speed = 0, square = 0, multiple
        for j in range(size):
            weights[j] = f.value[start + j] + f.sine * f.rate[start + j]
        weights[size - 1] = 1
        combine_rows(weights, &self.gram[start, 0], size, self.rows, kick)
        for j in range(size):
            speed += weights[j] * f.rate[start + j]
            square += weights[j] * kick[start + j]
        f.kick, f.strength = kick, -2 * speed / square
        multiple = <float>(f.strength * f.span)
        for j in range(size):
            f.multiple[start + j] += multiple * weights[j]

    cdef inline bint reflect(self, Flight* f) noexcept nogil:
        """Schedule the next move and reflection. Tell if its kick is yet to be computed."""
        cdef Hit hit = f.hit
        cdef Py_ssize_t j, row = hit.row
        cdef double sine, versine, speed = f.rate[row], sine_left
        self.counts[row] += 1
        f.reflections += 1
        if self.curved:
            sine, versine = sine_and_versine(hit.span, self.stiffness)
            speed = (1 - self.stiffness * versine) * speed + sine * f.pull[row]
            f.sine, f.versine = <float>sine, <float>versine
            f.span = (f.span - hit.span) / (1 + self.stiffness * f.span * hit.span / 4)
            sine_left, versine = sine_and_versine(f.span, self.stiffness)
        else:
            f.sine = hit.span
            sine_left = f.span = f.span - hit.span
        if row < self.quadrics * self.quadric_rows:
            self.reflect_off_quadric(f, row)
            return False
        f.strength = <float>(-2 * speed)
        f.multiple[row] += <float>(f.strength * sine_left)
        if row < self.gram.shape[0]:
            f.kick = &self.gram[row, 0]
            return False
        for j in range(self.dim):
            self.single[f.chain, j] = self.panels[row // LANES, j, row % LANES]
        f.kick = &self.normal_kick[f.chain, 0]
        return True

    cdef void fly(self) noexcept nogil:
        """Follow each chain's trajectory to its end, or to the cap on reflections."""
        cdef Py_ssize_t c, i, flying = 0, waiting = 0, at_once = TILE
        cdef Flight* order[TILE]
        cdef float* value = &self.value[0, 0]
        cdef const double* exact = &self.exact[0, 0]
        cdef bint kicks_to_come
        cdef Flight* f
        self.project(&self.velocity[0, 0], &self.rate[0, 0])
        if self.curved:
            self.project(&self.acceleration[0, 0], &self.pull[0, 0])
        for i in range(TILE * self.rows):
            value[i] = <float>exact[i]
        memset(&self.multiple[0, 0], 0, TILE * self.rows * sizeof(float))
        for c in range(self.chains):
            self.flights[c] = Flight(
                &self.value[c, 0], &self.rate[c, 0], &self.pull[c, 0], &self.multiple[c, 0],
                &self.multiple[c, 0], 0, 0, 0, self.spans[c], 0, <int>c, Hit(0, 0),
            )
        if self.gram.shape[0] == self.rows:
            at_once = max(2, min(TILE, INTERLEAVED_ROWS // self.rows))
        while flying or waiting < self.chains:
            while flying < at_once and waiting < self.chains:
                order[flying] = &self.flights[waiting]
                flying += 1
                waiting += 1
            kicks_to_come = False
            self.find_walls(order, flying)
            i = 0
            while i < flying:
                f = order[i]
                if f.hit.span < f.span and f.reflections <= self.cap:
                    kicks_to_come |= self.reflect(f)
                    i += 1
                else:
                    flying -= 1
                    order[i] = order[flying]
            if kicks_to_come:
                self.to_rows(&self.normal_kick[0, 0])

    cdef double locate(self) noexcept nogil:
        """Set the end points, and return the greatest distance of one from the origin."""
        cdef double sums[LANES]
        cdef double sine, versine, square, farthest = 0
        cdef double* end
        cdef const double* y
        cdef const double* v
        cdef const double* g
        cdef const float* turn
        cdef Py_ssize_t c, j, block
        cdef int k
        product(
            <const float*>&self.multiple[0, 0], self.rows, TILE, &self.back_panels[0, 0, 0],
            self.width // LANES, self.rows, &self.single[0, 0], self.width,
        )
        for c in range(self.chains):
            sine, versine = sine_and_versine(self.spans[c], self.stiffness)
            end, y, turn = &self.end[c, 0], &self.y[c, 0], &self.single[c, 0]
            v, g = &self.velocity[c, 0], &self.acceleration[c, 0]
            for j in range(self.dim):
                end[j] = y[j] + (sine * v[j] + versine * g[j] + turn[j])
            if self.exact_limits.shape[1] > self.rows:
                for k in range(LANES):
                    sums[k] = 0
                for block in range(self.width // LANES):
                    for k in range(LANES):
                        sums[k] += end[block * LANES + k] * end[block * LANES + k]
                square = 0
                for k in range(LANES):
                    square += sums[k]
                farthest = max(farthest, square)
        return sqrt(farthest)

    cdef bint is_inside(self, const double* values, Py_ssize_t rows) noexcept nogil:
        """Test an end point by its row values, and blame a refusal on the worst row."""
        cdef const double* lo = &self.exact_limits[0, 0]
        cdef const double* hi = &self.exact_limits[1, 0]
        cdef Py_ssize_t i, j, worst = 0, size = self.quadric_rows
        cdef double level, excess = 0
        cdef int64_t outside = 0
        for j in range(self.quadrics):
            level = 2 * values[(j + 1) * size - 1]
            for i in range(j * size, j * size + self.dim):
                level += values[i] * values[i]
            if not level <= 1:
                return False
        for i in range(rows):
            outside |= not ((values[i] >= lo[i]) & (values[i] <= hi[i]))
        if not outside:
            return True
        for i in range(rows):
            level = max(values[i] - hi[i], lo[i] - values[i])
            if level > excess:
                worst, excess = i, level
        self.counts[worst] += 1
        return False

    cdef void land(self) noexcept nogil:
        """Move each chain to its end point, if that is inside and within the cap."""
        cdef double farthest = self.locate()
        cdef Py_ssize_t c, blocks = self.rows // LANES
        # Rows left out of the flight come nearest first, so the rest are out of reach.
        while blocks < self.reach.shape[0] and self.reach[blocks] <= farthest:
            blocks += 1
        self.evaluate(&self.end[0, 0], blocks, &self.exact_end[0, 0], self.exact_end.shape[1])
        for c in range(self.chains):
            if self.flights[c].reflections > self.cap:
                continue
            if self.is_inside(&self.exact_end[c, 0], blocks * LANES):
                memcpy(&self.y[c, 0], &self.end[c, 0], self.dim * sizeof(double))
                memcpy(&self.exact[c, 0], &self.exact_end[c, 0], self.rows * sizeof(double))

    cdef void load(self, const double* points, Py_ssize_t chains) noexcept nogil:
        cdef Py_ssize_t c
        self.chains = chains
        for c in range(chains):
            memcpy(&self.y[c, 0], points + c * self.dim, self.dim * sizeof(double))
        self.evaluate(&self.y[0, 0], self.rows // LANES, &self.exact[0, 0], self.rows)

    cdef void store(self, double* points) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.chains):
            memcpy(points + c * self.dim, &self.y[c, 0], self.dim * sizeof(double))

    def advance(
        self,
        double[:, ::1] points,  # in and out: (chains, dim)
        uint64_t[:, :, ::1] streams,  # in and out: (chains, 4, LANES)
        Py_ssize_t thin,
        double[:, :, ::1] out,  # out: (draws, chains, dim)
    ):
        cdef Stream own[TILE]
        cdef Py_ssize_t first = 0, draw, _
        with nogil:
            while first < points.shape[0]:
                self.load(&points[first, 0], min(TILE, points.shape[0] - first))
                memcpy(own, &streams[first, 0, 0], self.chains * sizeof(Stream))
                for draw in range(out.shape[0]):
                    for _ in range(thin):
                        self.launch(own)
                        self.fly()
                        self.land()
                    self.store(&out[draw, first, 0])
                self.store(&points[first, 0])
                memcpy(&streams[first, 0, 0], own, self.chains * sizeof(Stream))
                first += TILE

    def trajectory(self, double[::1] point, velocity, acceleration, double span):
        """Fly `point`, in place, as given. Return the flight's own idea of its last row values."""
        self.load(&point[0], 1)
        np.asarray(self.velocity)[0, : self.dim] = velocity
        np.asarray(self.acceleration)[0, : self.dim] = acceleration
        self.spans[0] = span
        self.fly()
        self.land()
        self.store(&point[0])
        sine, versine = sine_and_versine(self.flights[0].span, self.stiffness)
        value, rate, pull = np.array([self.value[0], self.rate[0], self.pull[0]], float)
        return value + sine * rate + versine * pull
