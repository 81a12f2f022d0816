"""Reflecting trajectories: straight for a uniform target, and exact Hamiltonian ones otherwise.

A flight never forms the point. It tracks each row's value and rate, and a reflection off row j
adds a multiple of row j of the Gram matrix to the rates. The multiples give the end point.

The flight is in float32 and within slightly widened walls. Its end is then tested in float64
against every true row, and the chain stays put if that fails. hnr.walks.billiard lays out the
arguments, which are trusted.
"""

from cython cimport final
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from hnr._lanes cimport LANES, Stream, normals, uniforms
from hnr._product cimport TILE, product
from hnr.walks._passes cimport (
    Best, Flight, Hit, combine_rows, curved_pass, earliest, quadric_pass, sine_and_versine,
    straight_pass,
)

import numpy as np

from hnr.kernels import aligned

cdef enum:
    FLEET = 16  # chains that share each reading of the matrices
    INTERLEAVED_ROWS = 3600  # chains fly in turn, to hide latency, while their rows fit in cache


@final
cdef class Flyer:
    """Flies FLEET chains at a time over a `Table`. Not to be shared between threads.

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
    cdef Flight flights[FLEET]
    cdef double spans[FLEET]
    cdef Py_ssize_t dim, width, rows, quadrics, quadric_rows, chains, tiled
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
        self.y, self.end, self.velocity, self.acceleration = aligned((4, FLEET, self.width))
        self.exact = aligned((FLEET, self.rows))
        self.exact_end = aligned((FLEET, self.exact_limits.shape[1]))
        self.single = aligned((FLEET, self.width), np.float32)
        self.weights = aligned((1, max(self.quadric_rows, 1)), np.float32)
        self.value, self.rate, self.pull, self.multiple, self.kick, self.normal_kick = aligned(
            (6, FLEET, self.rows), np.float32
        )
        self.counts = self.hits = np.zeros(self.exact_limits.shape[1], np.int64)

    cdef void to_rows(self, float* out) noexcept nogil:
        """Apply the flight's rows to the vectors in `single`."""
        product(
            <const float*>&self.single[0, 0], self.width, self.tiled, &self.panels[0, 0, 0],
            self.rows // LANES, self.dim, out, self.rows,
        )

    cdef void project(self, const double* vectors, float* out) noexcept nogil:
        cdef float* single = &self.single[0, 0]
        cdef Py_ssize_t i
        for i in range(self.chains * self.width):
            single[i] = <float>vectors[i]
        self.to_rows(out)

    cdef void evaluate(
        self, const double* points, Py_ssize_t blocks, double* out, Py_ssize_t stride
    ) noexcept nogil:
        cdef const double* panels = &self.exact_panels[0, 0, 0]
        product(points, self.width, self.tiled, panels, blocks, self.dim, out, stride)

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
        cdef Best best[FLEET]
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
        cdef Py_ssize_t c, i, flying = 0, waiting = 0, at_once = FLEET
        cdef Flight* order[FLEET]
        cdef float* value = &self.value[0, 0]
        cdef const double* exact = &self.exact[0, 0]
        cdef bint kicks_to_come
        cdef Flight* f
        self.project(&self.velocity[0, 0], &self.rate[0, 0])
        if self.curved:
            self.project(&self.acceleration[0, 0], &self.pull[0, 0])
        for i in range(self.chains * self.rows):
            value[i] = <float>exact[i]
        memset(&self.multiple[0, 0], 0, self.chains * self.rows * sizeof(float))
        for c in range(self.chains):
            self.flights[c] = Flight(
                &self.value[c, 0], &self.rate[c, 0], &self.pull[c, 0], &self.multiple[c, 0],
                &self.multiple[c, 0], 0, 0, 0, self.spans[c], 0, <int>c, Hit(0, 0),
            )
        if self.gram.shape[0] == self.rows:
            at_once = max(2, min(FLEET, INTERLEAVED_ROWS // self.rows))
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
            <const float*>&self.multiple[0, 0], self.rows, self.tiled, &self.back_panels[0, 0, 0],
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
        self.chains, self.tiled = chains, (chains + TILE - 1) // TILE * TILE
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
        cdef Stream own[FLEET]
        cdef Py_ssize_t first = 0, draw, _
        with nogil:
            while first < points.shape[0]:
                self.load(&points[first, 0], min(FLEET, points.shape[0] - first))
                memcpy(own, &streams[first, 0, 0], self.chains * sizeof(Stream))
                for draw in range(out.shape[0]):
                    for _ in range(thin):
                        self.launch(own)
                        self.fly()
                        self.land()
                    self.store(&out[draw, first, 0])
                self.store(&points[first, 0])
                memcpy(&streams[first, 0, 0], own, self.chains * sizeof(Stream))
                first += FLEET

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
