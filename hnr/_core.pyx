"""Hit-and-run on LANES chains at once: chords, line steps, and the map to the user's space.

Arguments are trusted. hnr.walks.line lays them out.
"""

from cython cimport final
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from hnr._lanes cimport LANES, Stream, exp_in_place, log_in_place, normals, uniforms
from hnr._line cimport line_quantile
from hnr._product cimport TILE, panel_product, product

from hnr.kernels import aligned

cdef extern from *:
    ctypedef double* doubles "double* __restrict"

cdef enum:
    REFRESH_SWEEPS = 32  # the cached row values are recomputed after this many steps a dimension
    MAP_BLOCK = 64  # points mapped at a time, so that a panel is read once for all of them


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
                t[k] = uniform_step(ends.first[k], ends.last[k], u[k])
    if lazy:
        uniforms(stream, u)
        for k in range(LANES):
            t[k] = t[k] if u[k] < 0.5 else 0
    for j in range(layout.quadrics):
        wall = &layout.walls[j]
        for k in range(LANES):
            wall.constant[k] += t[k] * (2 * wall.linear[k] + t[k] * wall.square[k])


@final
cdef class LineWalker:
    """Steps along lines, for one group of chains at a time. Not to be shared between threads.

    `stack` holds the rows of `Layout`, padded to a multiple of LANES. Directions are the
    coordinate axes if `columns`, its transpose, is given, and else uniform. Steps along axes also
    keep within `bounds`, which cost no pass over rows. A positive `radius` gives the ball walk.
    """

    cdef Layout layout
    cdef Stream stream
    cdef const double[:, ::1] stack, columns, bounds, limits
    cdef double[:, ::1] y, values, directions, image, rates, scratch, walls
    cdef Py_ssize_t[::1] order
    cdef Py_ssize_t rows
    cdef double radius
    cdef bint lazy, on_axes

    def __init__(self, stack, columns, bounds, limits, linear, quadrics, curved, tilted, radius, lazy):
        self.stack, self.limits = stack, limits
        self.walls = aligned((3 * quadrics, LANES))
        self.radius, self.lazy, self.on_axes = radius, lazy, columns is not None
        self.rows, dim = stack.shape
        self.layout = Layout(
            dim, linear, quadrics, curved, tilted,
            &self.limits[0, 0], &self.limits[1, 0], <Parabola*>&self.walls[0, 0],
        )
        self.y = aligned((dim, LANES))
        self.values = aligned((self.rows, LANES))
        self.scratch = aligned((3, self.rows))
        if self.on_axes:
            self.columns, self.bounds, self.order = columns, bounds, aligned((dim,), "intp")
        else:
            self.directions = aligned((dim, LANES))
            self.image = aligned((self.rows, LANES))
            self.rates = aligned((2 * LANES, self.rows))

    cdef void apply(self, const double* lanes, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.layout.dim
        panel_product(&self.stack[0, 0], n, self.rows, lanes, n, out, LANES)

    cdef void refresh(self) noexcept nogil:
        """Compute the rows' values and the quadrics' levels anew from the points."""
        cdef Py_ssize_t j, n = self.layout.dim, row = self.layout.linear + n
        cdef double* level
        cdef int k
        self.apply(&self.y[0, 0], &self.values[0, 0])
        for j in range(self.layout.quadrics):
            level = self.layout.walls[j].constant
            dot_each(&self.y[0, 0], &self.values[row, 0], True, n, level)
            for k in range(LANES):
                level[k] += 2 * self.values[row + n, k]
            row += n + 1

    cdef void draw_directions(self) noexcept nogil:
        """Draw LANES Gaussian directions. Their lengths do not matter."""
        normals(&self.stream, &self.directions[0, 0], self.layout.dim * LANES)
        self.apply(&self.directions[0, 0], &self.image[0, 0])

    cdef void walk_apart(self, Py_ssize_t steps) noexcept nogil:
        """Step each lane in directions of its own."""
        cdef double* values = &self.values[0, 0]
        cdef double* rates = &self.image[0, 0]
        cdef double t[LANES]
        cdef Line line = Line(rates, True, -1)
        cdef Ends ends
        cdef Py_ssize_t _
        for _ in range(steps):
            self.draw_directions()
            cut_each(&self.layout, values, rates, &ends)
            choose_step(&self.layout, values, &line, &ends, self.radius, self.lazy, &self.stream, t)
            move(values, rates, True, t, 0, self.layout.linear + self.layout.dim)

    cdef void walk_together(self, Py_ssize_t steps) noexcept nogil:
        """Step all lanes in shared directions. Each sweep takes the axes in a random order."""
        cdef Py_ssize_t step, i, axis = -1, place = 0, n = self.layout.dim, m = self.layout.linear
        cdef Py_ssize_t used = m + (n + 1) * (1 + self.layout.quadrics) + self.layout.curved
        cdef double* values = &self.values[0, 0]
        cdef const double* rates = &self.scratch[0, 0]
        cdef const double* old_rates
        cdef const double* y
        cdef double low, high
        cdef Line line
        cdef Py_ssize_t* order = &self.order[0]
        cdef double picks[LANES]
        cdef double t[LANES]
        cdef Ends ends
        cdef int k
        if self.on_axes:
            for i in range(n):
                order[i] = i
        memset(t, 0, sizeof(t))
        for step in range(steps):
            old_rates = rates
            if self.on_axes:
                # Fisher and Yates. A fixed order would let sums of neighbours drift only slowly.
                if step % LANES == 0:
                    uniforms(&self.stream, picks)
                i = min(place + <Py_ssize_t>(picks[step % LANES] * (n - place)), n - 1)
                axis = order[i]
                order[i], order[place] = order[place], axis
                place = place + 1 if place + 1 < n else 0
                rates = &self.columns[axis, 0]
            else:
                if step % LANES == 0:
                    self.draw_directions()
                    for i in range(used):
                        for k in range(LANES):
                            self.rates[step % (2 * LANES) + k, i] = self.image[i, k]
                rates = &self.rates[step % (2 * LANES), 0]
            move_and_cut(
                &self.layout, values, old_rates if step else rates, t, rates,
                &self.scratch[0, 0], &self.scratch[1, 0], &self.scratch[2, 0], &ends,
            )
            if self.on_axes:
                low, high = self.bounds[0, axis], self.bounds[1, axis]
                y = values + (m + axis) * LANES
                for k in range(LANES):
                    narrow(&ends, k, low - y[k], high - y[k])
            line = Line(rates, False, axis)
            choose_step(&self.layout, values, &line, &ends, self.radius, self.lazy, &self.stream, t)
            if self.on_axes:
                move(values, rates, False, t, m + axis, m + axis + 1)
            else:
                move(values, rates, False, t, m, m + n)

    cdef void walk(self, Py_ssize_t steps) noexcept nogil:
        cdef Py_ssize_t n = self.layout.dim, part
        cdef double* values = &self.values[0, 0]
        while steps:
            part = min(steps, REFRESH_SWEEPS * max(n, LANES))
            steps -= part
            self.refresh()
            # Shared directions come LANES at a time, so a few steps gain nothing by them.
            if self.on_axes or part > 2:
                self.walk_together(part)
            else:
                self.walk_apart(part)
            memcpy(&self.y[0, 0], values + self.layout.linear * LANES, n * LANES * sizeof(double))

    cdef void store(self, double* points, Py_ssize_t chains) noexcept nogil:
        cdef Py_ssize_t j, k, n = self.layout.dim
        for k in range(chains):
            for j in range(n):
                points[k * n + j] = self.y[j, k]

    def advance(
        self,
        double[:, ::1] points,  # in and out: (chains, dim)
        uint64_t[:, :, ::1] streams,  # in and out: (groups, 4, LANES)
        Py_ssize_t thin,
        double[:, :, ::1] out,  # out: (draws, chains, dim)
    ):
        cdef Py_ssize_t group, first, chains, draw, j, k
        with nogil:
            for group in range(streams.shape[0]):
                first = group * LANES
                chains = min(LANES, points.shape[0] - first)
                memcpy(&self.stream, &streams[group, 0, 0], sizeof(Stream))
                for j in range(self.layout.dim):
                    for k in range(LANES):
                        self.y[j, k] = points[first + (k if k < chains else 0), j]
                for draw in range(out.shape[0]):
                    self.walk(thin)
                    self.store(&out[draw, first, 0], chains)
                self.store(&points[first, 0], chains)
                memcpy(&streams[group, 0, 0], &self.stream, sizeof(Stream))


def map_points(
    const double[:, :, ::1] points,  # (draws, chains, dim)
    const double[:, :, ::1] panels,  # of the matrix
    const double[:, ::1] limits,  # (3, ambient dim): shift, lower bounds, upper bounds
    double[:, :, ::1] out,  # out: (draws, all chains, ambient dim)
    Py_ssize_t first,  # where these chains begin among all
):
    """Set `out` to matrix @ point + shift, clipped to the bounds."""
    cdef Py_ssize_t chains = points.shape[1], n = points.shape[2], size = out.shape[2]
    cdef Py_ssize_t total = points.shape[0] * chains, count = panels.shape[0]
    cdef Py_ssize_t start = 0, draw = 0, chain = 0, rows, i, j
    cdef double[:, ::1] block = aligned((MAP_BLOCK, n))
    cdef double[:, ::1] image = aligned((MAP_BLOCK, count * LANES))
    cdef const double* shift = &limits[0, 0]
    cdef const double* lb = &limits[1, 0]
    cdef const double* ub = &limits[2, 0]
    cdef const double* source
    cdef double* target
    cdef double x
    with nogil:
        while start < total:
            rows = min(MAP_BLOCK, total - start)
            memcpy(&block[0, 0], &points[0, 0, 0] + start * n, rows * n * sizeof(double))
            product(
                <const double*>&block[0, 0], n, (rows + TILE - 1) // TILE * TILE,
                &panels[0, 0, 0], count, n, &image[0, 0], count * LANES,
            )
            for i in range(rows):
                source, target = &image[i, 0], &out[draw, first + chain, 0]
                for j in range(size):
                    x = source[j] + shift[j]
                    x = lb[j] if x < lb[j] else x
                    target[j] = ub[j] if x > ub[j] else x
                chain += 1
                if chain == chains:
                    draw, chain = draw + 1, 0
            start += rows


cdef inline void truncated_lanes(
    const double* mean, const double* sd, const double* low, const double* high, double* u
) noexcept nogil:
    """Turn `u` into quantiles. Offsets count from the mode, so none cancels."""
    cdef double mode[LANES]
    cdef double ones[LANES]
    cdef double slope[LANES]
    cdef double x
    cdef Ends ends
    cdef int k
    for k in range(LANES):
        x = mean[k] if mean[k] > low[k] else low[k]
        mode[k] = x if x < high[k] else high[k]
        ones[k] = 1
        slope[k] = (mode[k] - mean[k]) / sd[k]
        ends.first[k] = (low[k] - mode[k]) / sd[k]
        ends.last[k] = (high[k] - mode[k]) / sd[k]
    line_quantile(ones, slope, ends.first, ends.last, u, u)
    for k in range(LANES):
        x = mode[k] + sd[k] * u[k]
        x = x if x > low[k] else low[k]
        u[k] = x if x < high[k] else high[k]


def truncated_quantiles(
    const double[:] mean, const double[:] sd, const double[:] low, const double[:] high,
    double[:] u,  # in: numbers in [0, 1); out: the quantiles
):
    cdef double lanes[5][LANES]
    cdef Py_ssize_t block, i, k, size = u.shape[0]
    with nogil:
        for block in range((size + LANES - 1) // LANES):
            for k in range(LANES):
                i = min(block * LANES + k, size - 1)
                lanes[0][k], lanes[1][k], lanes[2][k], lanes[3][k] = mean[i], sd[i], low[i], high[i]
                lanes[4][k] = max(u[i], 1.1102230246251565e-16)
            truncated_lanes(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4])
            for k in range(min(LANES, size - block * LANES)):
                u[block * LANES + k] = lanes[4][k]


cdef (double, double) chord(
    const double[:, ::1] A, const double[::1] b, const double[::1] x, const double[::1] direction
) noexcept nogil:
    cdef double value, rate, _, enter, leave
    cdef Py_ssize_t i, j
    cdef Ends ends
    open_ends(&ends)
    for i in range(A.shape[0]):
        value = rate = 0
        for j in range(A.shape[1]):
            value += A[i, j] * x[j]
            rate += A[i, j] * direction[j]
        _, enter, leave = crossing(rate, -INFINITY, b[i] - value)
        narrow(&ends, 0, enter, leave)
    return ends.first[0], ends.last[0]


cdef double uniform_step(double low, double high, double u) noexcept nogil:
    return low + u * (high - low)


cdef double truncated_normal_step(
    double mean, double sd, double low, double high, double u
) noexcept nogil:
    cdef double lanes[5][LANES]
    cdef int k
    for k in range(LANES):
        lanes[0][k], lanes[1][k], lanes[2][k], lanes[3][k], lanes[4][k] = mean, sd, low, high, u
    truncated_lanes(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4])
    return lanes[4][0]


def find_chord(A, b, x, direction):
    """Return `chord`, for Python."""
    return chord(A, b, x, direction)
