# Chords of rows and quadrics, and the choice of a step along them, for LANES chains at once.

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memcpy

from hnr._lanes cimport LANES, Stream, exp_in_place, log_in_place, uniforms
from hnr._line cimport line_quantile

cdef extern from *:
    ctypedef double* doubles "double* __restrict"


cdef struct Parabola:
    # A form y' P y + 2 l y along a line is constant + 2 t linear + t^2 square.
    double constant[LANES]
    double linear[LANES]
    double square[LANES]


cdef struct Layout:
    # The stack's rows: `linear` constraints; the identity; `dim` rows P and a row l for each
    # quadric y' P y + 2 l y <= 1; then `curved` rows P and a row l for the target, whose
    # potential is half that form, and is zero unless `tilted`.
    Py_ssize_t dim, linear, quadrics, curved, tilted
    const double* lo
    const double* hi
    Parabola* walls  # for each quadric


cdef struct Line:
    const double* rates  # the stack times the direction
    bint own  # whether each lane has a direction of its own
    Py_ssize_t axis  # that the direction lies along, or -1


cdef struct Ends:
    double first[LANES]
    double last[LANES]


cdef inline (double, double, double) crossing(double rate, double lo, double hi) noexcept nogil:
    """Return (r, enter, leave): a row at value v holds for t in [enter - r v, leave - r v]."""
    # A line this close to parallel never meets the wall, even from a point on it.
    cdef double free = INFINITY if fabs(rate) < 1e-13 else 0
    cdef double r = 1 / (rate + copysign(1e-100, rate))
    cdef double one = lo * r, other = hi * r
    return r, (one if one < other else other) - free, (other if one < other else one) + free


cdef inline void narrow(Ends* ends, int k, double enter, double leave) noexcept nogil:
    ends.first[k] = ends.first[k] if ends.first[k] > enter else enter
    ends.last[k] = ends.last[k] if ends.last[k] < leave else leave


cdef inline void open_ends(Ends* ends) noexcept nogil:
    cdef int k
    for k in range(LANES):
        ends.first[k] = -INFINITY
        ends.last[k] = INFINITY


cdef inline void move(
    double* values, const double* rates, bint own, const double* step, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Move rows [start, stop). With `own`, each lane has its own rate; else a row has one."""
    cdef double t[LANES]
    cdef Py_ssize_t i
    cdef double rate
    cdef int k
    memcpy(t, step, sizeof(t))
    for i in range(start, stop):
        rate = rates[i]
        for k in range(LANES):
            values[i * LANES + k] += t[k] * (rates[i * LANES + k] if own else rate)


cdef inline void move_and_cut(
    const Layout* layout, double* values, const double* old_rates, const double* step,
    const double* rates, doubles inverses, doubles enters, doubles leaves, Ends* out,
) noexcept nogil:
    """Finish the last step on the linear rows and find the next chord, in one pass.

    The lanes share the direction, so the divisions are paid once for all of them.
    """
    cdef Py_ssize_t i, m = layout.linear
    cdef const double* lo = layout.lo
    cdef const double* hi = layout.hi
    cdef double t[LANES]
    cdef double r, enter, leave, rate, value
    cdef Ends ends
    cdef int k
    memcpy(t, step, sizeof(t))
    open_ends(&ends)
    for i in range((m + LANES - 1) // LANES * LANES):
        r, enter, leave = crossing(rates[i], lo[i], hi[i])
        inverses[i], enters[i], leaves[i] = r, enter, leave
    for i in range(m):
        rate, r, enter, leave = old_rates[i], inverses[i], enters[i], leaves[i]
        for k in range(LANES):
            value = values[i * LANES + k] + t[k] * rate
            values[i * LANES + k] = value
            narrow(&ends, k, enter - r * value, leave - r * value)
    for k in range(LANES):
        out.first[k] = ends.first[k]
        out.last[k] = ends.last[k]


cdef inline void cut_each(
    const Layout* layout, const double* values, const double* rates, Ends* out
) noexcept nogil:
    """Find the chord of the linear rows where each lane has its own direction."""
    cdef double r, enter, leave, lo, hi
    cdef Py_ssize_t i
    cdef Ends ends
    cdef int k
    open_ends(&ends)
    for i in range(layout.linear):
        lo, hi = layout.lo[i], layout.hi[i]
        for k in range(LANES):
            r, enter, leave = crossing(rates[i * LANES + k], lo, hi)
            narrow(&ends, k, enter - r * values[i * LANES + k], leave - r * values[i * LANES + k])
    out[0] = ends


cdef inline void dot_each(
    const double* lanes, const double* other, bint own, Py_ssize_t size, double* out
) noexcept nogil:
    """Each lane's dot product with `other`, which has lanes too if `own`. Four sums overlap."""
    cdef double sums[4][LANES]
    cdef Py_ssize_t block, i
    cdef int j, k
    for k in range(LANES):
        sums[0][k] = sums[1][k] = sums[2][k] = sums[3][k] = 0
    for block in range(size // 4):
        for k in range(LANES):
            for j in range(4):
                i = 4 * block + j
                sums[j][k] += lanes[i * LANES + k] * (other[i * LANES + k] if own else other[i])
    for i in range(size // 4 * 4, size):
        for k in range(LANES):
            sums[0][k] += lanes[i * LANES + k] * (other[i * LANES + k] if own else other[i])
    for k in range(LANES):
        out[k] = (sums[0][k] + sums[1][k]) + (sums[2][k] + sums[3][k])


cdef inline void curvature(
    const Layout* layout, const Line* line, Py_ssize_t start, Py_ssize_t size, double* out
) noexcept nogil:
    """d' P d, for the direction d and the `size` rows P from `start`: all of them, or none."""
    cdef const double* rates = line.rates
    cdef Py_ssize_t i, m = layout.linear
    cdef double total = 0
    cdef int k
    if line.own:
        dot_each(rates + m * LANES, rates + start * LANES, True, size, out)
        return
    if line.axis < 0:
        for i in range(size):
            total += rates[m + i] * rates[start + i]
    elif size:
        total = rates[start + line.axis]
    for k in range(LANES):
        out[k] = total


cdef inline void expand(
    const Layout* layout, const double* y, const Line* line, Py_ssize_t start, Py_ssize_t size,
    Parabola* out,
) noexcept nogil:
    """Find the terms in t of the form whose `size` rows P, and then row l, begin at `start`."""
    cdef const double* rates = line.rates
    cdef int k
    curvature(layout, line, start, size, out.square)
    if line.own:
        dot_each(y, rates + start * LANES, True, size, out.linear)
        for k in range(LANES):
            out.linear[k] += rates[(start + size) * LANES + k]
    else:
        dot_each(y, rates + start, False, size, out.linear)
        for k in range(LANES):
            out.linear[k] += rates[start + size]


cdef inline void cut_by_quadric(const Parabola* p, Ends* ends) noexcept nogil:
    """Narrow `ends` to where the parabola is at most 1, with no cancellation in either root."""
    cdef double room, pivot, one, other
    cdef int k
    for k in range(LANES):
        room = 1 - p.constant[k] if p.constant[k] < 1 else 0
        pivot = sqrt(p.linear[k] * p.linear[k] + p.square[k] * room)
        pivot = p.linear[k] + copysign(pivot, p.linear[k])
        one = -pivot / p.square[k]
        other = room / pivot if room > 0 else 0
        narrow(ends, k, one if one < other else other, other if one < other else one)


cdef inline void ball_step(
    const Parabola* potential, const Ends* ends, const double* radius, Py_ssize_t dim,
    Stream* stream, double* t,
) noexcept nogil:
    """Propose a uniform point of the ball, whose `radius` is in units of t, under Metropolis."""
    cdef double u[LANES]
    cdef double rise
    cdef int k
    uniforms(stream, t)
    log_in_place(t)
    for k in range(LANES):
        t[k] /= dim
    exp_in_place(t)
    uniforms(stream, u)
    for k in range(LANES):
        t[k] *= copysign(radius[k], u[k] - 0.5)
    uniforms(stream, u)
    log_in_place(u)
    for k in range(LANES):
        rise = t[k] * (potential.linear[k] + t[k] * potential.square[k] / 2)
        t[k] = t[k] if (t[k] > ends.first[k]) & (t[k] < ends.last[k]) & (rise < -u[k]) else 0


cdef inline double between(double low, double high, double u) noexcept nogil:
    return low + u * (high - low)


cdef inline void choose_step(
    const Layout* layout, const double* values, const Line* line, Ends* ends, double radius,
    bint lazy, Stream* stream, double* t,
) noexcept nogil:
    """Given the chord of the linear rows, set `t` to each lane's step along the line."""
    cdef Py_ssize_t j, n = layout.dim, row = layout.linear + n
    cdef const double* y = values + layout.linear * LANES
    cdef double u[LANES]
    cdef Parabola potential
    cdef Parabola* wall
    cdef int k
    for j in range(layout.quadrics):
        expand(layout, y, line, row, n, &layout.walls[j])
        cut_by_quadric(&layout.walls[j], ends)
        row += n + 1
    for k in range(LANES):
        # Round-off may leave a point just outside. The chord still holds it.
        ends.first[k] = ends.first[k] if ends.first[k] < 0 else 0
        ends.last[k] = ends.last[k] if ends.last[k] > 0 else 0
    if radius or layout.tilted:
        expand(layout, y, line, row, layout.curved, &potential)
    if radius:
        curvature(layout, line, layout.linear, n, u)
        for k in range(LANES):
            u[k] = radius / sqrt(u[k])
        ball_step(&potential, ends, u, n, stream, t)
    else:
        uniforms(stream, u)
        if layout.tilted:
            line_quantile(potential.square, potential.linear, ends.first, ends.last, u, t)
        else:
            for k in range(LANES):
                t[k] = between(ends.first[k], ends.last[k], u[k])
    if lazy:
        uniforms(stream, u)
        for k in range(LANES):
            t[k] = t[k] if u[k] < 0.5 else 0
    for j in range(layout.quadrics):
        wall = &layout.walls[j]
        for k in range(LANES):
            wall.constant[k] += t[k] * (2 * wall.linear[k] + t[k] * wall.square[k])
