"""Hit-and-run on LANES chains at once: chords, line steps, and the map to the user's space.

Arguments are trusted. hnr.walks.line lays them out.
"""

from cython cimport final
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from hnr._chords cimport (
    Ends, Layout, Line, Parabola, between, choose_step, crossing, cut_each, dot_each, move,
    move_and_cut, narrow, open_ends,
)
from hnr._lanes cimport LANES, Stream, normals, uniforms
from hnr._line cimport line_quantile
from hnr._product cimport TILE, panel_product, product

from hnr.kernels import aligned

cdef enum:
    REFRESH_SWEEPS = 32  # the cached row values are recomputed after this many steps a dimension
    MAP_BLOCK = 64  # points mapped at a time, so that a panel is read once for all of them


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

    def __init__(
        self, stack, columns, bounds, limits, linear, quadrics, curved, tilted, radius, lazy
    ):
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
    return between(low, high, u)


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
