"""Line steps that ask a function of the user's, for a batch of chains at once.

The chains run out of step. In each round every chain makes one proposal, whether it is the first
on a new line or follows a refusal, and one call answers them all. Arguments are trusted;
hnr.walks.callback lays them out.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY, copysign, exp, fabs, log, pow, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from hnr._lanes cimport LANES, Stream, normals, uniforms
from hnr._line cimport line_quantile

import numpy as np

from hnr.kernels import aligned, padded

cdef enum:
    REFRESH_SWEEPS = 32  # the cached row values are recomputed after this many steps a dimension
    MOST_REFUSALS = 400  # they shrink a bracket by 1e-80, so the point is alone on its line
    NATIVE_ROUNDS = 8  # between looks for Ctrl-C

# The tally counts the length of a step in these parts of its window, so that its sums are exact.
cdef double PARTS = 2.0 ** 24
WINDOW_PARTS = PARTS
# A point this near a wall, as a share of the way from the origin, is pulled in by as much. So
# round-off in a start on the boundary never shows the user's function a point outside.
cdef double INSET = 1e-9
WALL_INSET = INSET

ctypedef double (*Function)(int, double*) noexcept nogil
ctypedef double (*Closure)(int, double*, void*) noexcept nogil


cdef class Native:
    """The C function in the capsule of a scipy.LowLevelCallable."""

    cdef object capsule
    cdef void* function
    cdef void* data
    cdef bint takes_data

    def __init__(self, capsule, bint takes_data):
        self.capsule, self.takes_data = capsule, takes_data
        self.function = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.data = PyCapsule_GetContext(capsule)

    cdef double call(self, Py_ssize_t size, double* x) noexcept nogil:
        if self.takes_data:
            return (<Closure>self.function)(<int>size, x, self.data)
        return (<Function>self.function)(<int>size, x)

    def __call__(self, double[:, ::1] points):
        cdef double[::1] values = np.empty(points.shape[0])
        cdef Py_ssize_t i
        with nogil:
            for i in range(points.shape[0]):
                values[i] = self.call(points.shape[1], &points[i, 0])
        return values.base


cdef struct Chain:
    double* values  # of the stack's rows at the chain's point
    const double* rates  # and along its line
    Stream* stream
    double spare[LANES]  # uniform numbers
    int spares
    int refusals  # on this line; -1 if the chain needs a new one
    Py_ssize_t draw, step, axis
    Py_ssize_t* order  # of the axes in this sweep
    double height  # the user's log-density at the point
    double level  # which a proposal must pass
    double first, last, t  # the bracket, and the proposal
    double curvature, slope  # of the potential along the line
    bint scouting  # whether the proposal only looks for the oracle's wall
    double inner[2]  # the furthest that scouts have found the body to go, behind and ahead


cdef inline double uniform(Chain* chain) noexcept nogil:
    if not chain.spares:
        uniforms(chain.stream, chain.spare)
        chain.spares = LANES
    chain.spares -= 1
    return chain.spare[chain.spares]


cdef inline void add_multiple(
    double* out, const double* values, double t, const double* rates, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = values[i] + t * rates[i]


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    """For a `size` of whole vectors."""
    cdef double sums[LANES]
    cdef double total = 0
    cdef Py_ssize_t j
    cdef int k
    for k in range(LANES):
        sums[k] = 0
    for j in range(size // LANES):
        for k in range(LANES):
            sums[k] += a[j * LANES + k] * b[j * LANES + k]
    for k in range(LANES):
        total += sums[k]
    return total


cdef inline void cut_by_rows(
    Chain* chain, const double* lo, const double* hi, Py_ssize_t size
) noexcept nogil:
    """Set the bracket to the chord. No slack is let reach 0, so a rate of 0 gives no NaN."""
    cdef double first[LANES]
    cdef double last[LANES]
    cdef double upper, lower, inverse, enter, leave
    cdef const double* values = chain.values
    cdef const double* rates = chain.rates
    cdef Py_ssize_t i, j
    cdef int k
    for k in range(LANES):
        first[k], last[k] = -INFINITY, INFINITY
    for j in range(size // LANES):
        for k in range(LANES):
            i = j * LANES + k
            upper, lower, inverse = hi[i] - values[i], lo[i] - values[i], 1 / rates[i]
            upper = inverse * (upper if upper > 1e-200 else 1e-200)
            lower = inverse * (lower if lower < -1e-200 else -1e-200)
            enter, leave = upper if upper < lower else lower, upper if upper > lower else lower
            first[k] = first[k] if first[k] > enter else enter
            last[k] = last[k] if last[k] < leave else leave
    enter, leave = -INFINITY, INFINITY
    for k in range(LANES):
        enter, leave = max(enter, first[k]), min(leave, last[k])
    chain.first, chain.last = enter, leave


cdef inline void next_axis(Chain* chain, Py_ssize_t dim) noexcept nogil:
    """Take each sweep in a new order, since sums of neighbours drift slowly under a fixed one."""
    cdef Py_ssize_t i, done = chain.step % dim
    if not chain.step:
        for i in range(dim):
            chain.order[i] = i
    i = min(done + <Py_ssize_t>(uniform(chain) * (dim - done)), dim - 1)
    chain.axis = chain.order[i]
    chain.order[i], chain.order[done] = chain.order[done], chain.axis


cdef inline void cut_by_quadric(Chain* chain, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef const double* values = chain.values + start
    cdef const double* rates = chain.rates + start
    cdef double room = max(1 - dot(values, values, size), 0.0)
    cdef double linear = dot(values, rates, size), square = dot(rates, rates, size)
    cdef double pivot = linear + copysign(sqrt(linear * linear + square * room), linear)
    cdef double one = -pivot / square, other = room / pivot if room > 0 else 0
    chain.first = max(chain.first, min(one, other))
    chain.last = min(chain.last, max(one, other))


cdef inline void shrink(Chain* chain) noexcept nogil:
    if chain.t < 0:
        chain.first = chain.t
    else:
        chain.last = chain.t


cdef class Asker:
    """One call's work on one batch of chains.

    `table` is a hnr.walks.callback.Table. `ask` maps rows of points to log-densities, unless the
    `native` function does. `heights` does so for points that are known to be in the body.
    """

    cdef const double[:, ::1] columns, limits
    cdef const double[::1] offsets, windows
    cdef Py_ssize_t dim, width, size, linear, quadrics, user, potential, curved, rows, thin
    cdef double radius
    cdef bint on_axes, tilted, lazy
    cdef Native native
    cdef object ask, heights
    cdef double[:, ::1] points, values, rates, proposals
    cdef double[:, :, ::1] out
    cdef double[::1] direction, answers
    cdef Py_ssize_t[::1] asking
    cdef int64_t[:, ::1] tally
    cdef Chain* chains
    cdef Py_ssize_t unfinished

    def __init__(self, table, windows, radius, on_axes, lazy, ask, heights, native):
        self.columns, self.offsets, self.limits = table.columns, table.offsets, table.limits
        self.dim, self.rows = table.columns.shape
        self.width, self.linear = padded(self.dim), table.limits.shape[1]
        self.quadrics, self.size, self.tilted = table.quadrics, table.size, table.tilted
        self.user = self.linear + self.width * (1 + self.quadrics)
        self.potential = self.user + padded(self.size)
        self.curved = self.rows - self.potential - LANES
        self.windows, self.radius, self.on_axes, self.lazy = windows, radius, on_axes, lazy
        self.ask, self.heights, self.native = ask, heights, native
        self.direction = aligned((self.width,))
        self.tally = np.zeros((2, len(windows)), np.int64)

    cdef void apply(self, const double* y, double* out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.rows):
            out[j] = 0
        for j in range(self.dim):
            add_multiple(out, out, y[j], &self.columns[j, 0], self.rows)

    cdef void refresh(self, Chain* chain, const double* y) noexcept nogil:
        """Recompute the row values from the point `y`, which may be among them."""
        cdef double* values = chain.values
        cdef const double* block
        cdef bint near = False
        cdef Py_ssize_t i
        memcpy(&self.direction[0], y, self.dim * sizeof(double))
        self.apply(&self.direction[0], values)
        for i in range(self.linear):
            near |= values[i] > (1 - INSET / 2) * self.limits[1, i]
            near |= values[i] < (1 - INSET / 2) * self.limits[0, i]
        add_multiple(values, values, 1, &self.offsets[0], self.rows)
        for i in range(1, self.quadrics + 1):
            block = values + self.linear + i * self.width
            near |= dot(block, block, self.width) > 1 - 1e-15
        if near:
            for i in range(self.rows):
                values[i] -= INSET * (values[i] - self.offsets[i])

    cdef void end_step(self, Chain* chain) noexcept nogil:
        cdef Py_ssize_t index = chain - self.chains
        cdef const double* y = chain.values + self.linear
        chain.refusals = -1
        chain.step += 1
        if chain.step == self.thin:
            memcpy(&self.out[chain.draw, index, 0], y, self.dim * sizeof(double))
            # Nothing but the point and the stream outlives a draw, so calls can be split anywhere.
            chain.draw, chain.step, chain.spares = chain.draw + 1, 0, 0
            if chain.draw == self.out.shape[0]:
                memcpy(&self.points[index, 0], y, self.dim * sizeof(double))
                self.unfinished -= 1
                return
        if chain.step % (REFRESH_SWEEPS * self.width) == 0:
            self.refresh(chain, y)

    cdef void choose_line(self, Chain* chain) noexcept nogil:
        cdef double* direction = &self.direction[0]
        cdef double* rates
        cdef double length
        cdef Py_ssize_t j
        if self.on_axes:
            chain.rates = &self.columns[chain.axis, 0]
        else:
            normals(chain.stream, direction, self.dim)
            for j in range(self.dim, self.width):
                direction[j] = 0
            length = sqrt(dot(direction, direction, self.width))
            for j in range(self.dim):
                direction[j] /= length
            chain.rates = rates = &self.rates[chain - self.chains, 0]
            self.apply(direction, rates)
        cut_by_rows(chain, &self.limits[0, 0], &self.limits[1, 0], self.linear)
        for j in range(1, self.quadrics + 1):
            cut_by_quadric(chain, self.linear + j * self.width, self.width)
        if self.tilted:
            j = self.potential
            chain.curvature = dot(chain.rates + j, chain.rates + j, self.curved)
            chain.slope = dot(chain.values + j, chain.rates + j, self.curved)
            chain.slope += chain.rates[j + self.curved]

    cdef void begin_step(self, Chain* chain) noexcept nogil:
        """Set up a line, or else end a step that needs no answer."""
        cdef double window, start, t
        if self.on_axes:
            next_axis(chain, self.dim)
        if self.lazy and uniform(chain) < 0.5:
            self.end_step(chain)
            return
        self.choose_line(chain)
        chain.inner[0] = chain.inner[1] = 0
        chain.refusals, chain.level = 0, chain.height + log(uniform(chain))
        if self.radius:
            chain.t = t = self.radius * pow(uniform(chain), 1.0 / self.dim)
            chain.level += t * (chain.slope + t * chain.curvature / 2)
            if t >= chain.last:
                self.end_step(chain)
            return
        window = self.windows[chain.axis]
        if window < INFINITY:
            start = -window * uniform(chain)
            chain.first, chain.last = max(chain.first, start), min(chain.last, start + window)

    cdef void draw_tilted(self, Py_ssize_t count) noexcept nogil:
        """Turn each uniform number `t` into that quantile of the potential on its bracket."""
        cdef double lanes[5][LANES]
        cdef Py_ssize_t block, k
        cdef Chain* chain
        for block in range((count + LANES - 1) // LANES):
            for k in range(LANES):
                chain = self.chains + self.asking[min(block * LANES + k, count - 1)]
                lanes[0][k], lanes[1][k] = chain.curvature, chain.slope
                lanes[2][k], lanes[3][k] = chain.first, chain.last
                lanes[4][k] = 0.5 if chain.scouting else chain.t
            line_quantile(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[4])
            for k in range(min(LANES, count - block * LANES)):
                chain = self.chains + self.asking[block * LANES + k]
                chain.t = chain.t if chain.scouting else lanes[4][k]

    cdef void locate(self, Py_ssize_t i) noexcept nogil:
        cdef Chain* chain = self.chains + self.asking[i]
        add_multiple(
            &self.proposals[i, 0], chain.values + self.user, chain.t, chain.rates + self.user,
            self.size,
        )

    cdef Py_ssize_t propose(self) noexcept nogil:
        """Fill `proposals` in the user's coordinates, and return how many there are."""
        cdef Py_ssize_t i, count = 0
        cdef Chain* chain
        for i in range(self.points.shape[0]):
            chain = self.chains + i
            while chain.refusals < 0 and chain.draw < self.out.shape[0]:
                self.begin_step(chain)
            if chain.refusals >= 0:
                self.asking[count] = i
                count += 1
                if not self.radius and not chain.scouting:
                    chain.t = uniform(chain)
                    if not self.tilted:
                        chain.t = chain.first + chain.t * (chain.last - chain.first)
        if self.tilted and not self.radius:
            self.draw_tilted(count)
        for i in range(count):
            self.locate(i)
        return count

    cdef void decide(self, const double* answers, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i
        cdef Chain* chain
        for i in range(count):
            chain = self.chains + self.asking[i]
            if chain.scouting:
                chain.scouting = False
                if answers[i] > -INFINITY:
                    chain.inner[chain.t > 0] = chain.t
                else:
                    shrink(chain)
            elif answers[i] >= chain.level and answers[i] > -INFINITY:
                chain.height = answers[i]
                add_multiple(chain.values, chain.values, chain.t, chain.rates, self.rows)
                self.tally[0, chain.axis] += 1
                self.tally[1, chain.axis] += <int64_t>(
                    PARTS * fabs(chain.t) / self.windows[chain.axis]
                )
                self.end_step(chain)
            elif self.radius or chain.refusals == MOST_REFUSALS:
                self.end_step(chain)
            else:
                chain.refusals += 1
                shrink(chain)
                # A steep potential puts every proposal just short of the last, so bisect too.
                # It comes only with an oracle, and any bracket about its chord gives one law.
                if self.tilted and chain.refusals > 1:
                    chain.scouting, chain.t = True, (chain.t + chain.inner[chain.t > 0]) / 2

    cdef Py_ssize_t run_natively(self) noexcept nogil:
        """Run some rounds. Return the proposal that got NaN or +inf, or else -1."""
        cdef Py_ssize_t count, i, _
        for _ in range(NATIVE_ROUNDS):
            count = self.propose()
            for i in range(count):
                self.answers[i] = self.native.call(self.size, &self.proposals[i, 0])
                if not self.answers[i] < INFINITY:
                    self.locate(i)
                    return i
            self.decide(&self.answers[0], count)
        return -1

    def advance(
        self,
        double[:, ::1] points,  # in and out: (chains, dim)
        uint64_t[:, :, ::1] streams,  # in and out: (chains, 4, LANES)
        Py_ssize_t thin,
        double[:, :, ::1] out,  # out: (draws, chains, dim)
        refuse,  # raises the error for rows of points and their bad answers
    ):
        """Return, for each window, the number of moves and the sum of their lengths."""
        cdef Py_ssize_t i, count = points.shape[0]
        cdef unsigned char[::1] memory = aligned((count * sizeof(Chain),), np.uint8)
        cdef Py_ssize_t[:, ::1] orders = np.empty((count, self.dim), np.intp)
        cdef const double[::1] answers
        self.points, self.out, self.thin, self.unfinished = points, out, thin, count
        self.chains = <Chain*>&memory[0]
        self.values = values = aligned((count, self.rows))
        self.rates = aligned((1 if self.on_axes else count, self.rows))
        self.proposals = proposals = np.empty((count, self.size))
        self.answers, self.asking = np.empty(count), np.empty(count, np.intp)
        for i in range(count):
            self.chains[i].values = &self.values[i, 0]
            self.chains[i].stream = <Stream*>&streams[i, 0, 0]
            self.chains[i].order = &orders[i, 0]
            self.chains[i].refusals = -1
            self.refresh(self.chains + i, &points[i, 0])
        answers = self.heights(values[:, self.user : self.user + self.size])
        for i in range(count):
            self.chains[i].height = answers[i]
        while self.unfinished:
            if self.native is None:
                count = self.propose()
                if count:
                    answers = self.ask(proposals[:count])
                    self.decide(&answers[0], count)
            else:
                with nogil:
                    i = self.run_natively()
                if i >= 0:
                    refuse(proposals[i : i + 1], self.answers.base[i : i + 1])
                PyErr_CheckSignals()
        return self.tally.base


def metropolis(
    double[:, ::1] points,  # in and out: (chains, dim)
    double[::1] excess,  # in and out: each point's log-density, less the model's
    uint64_t[:, :, ::1] streams,  # in and out
    const double[:, ::1] proposals,
    const Py_ssize_t[::1] moved,  # the chains whose proposals differ from their points
    const double[::1] heights,  # the log-density at each of those proposals
    const double[:, ::1] model,  # the slope and the precisions of its potential
):
    """Move chains to proposals that are reversible under the model. Return how many move."""
    cdef Py_ssize_t i, j, chain, accepted = 0, dim = points.shape[1]
    cdef double u[LANES]
    cdef double found, y
    with nogil:
        for i in range(moved.shape[0]):
            chain, found = moved[i], heights[i]
            for j in range(dim):
                y = proposals[chain, j]
                found += y * (model[0, j] + model[1, j] * y / 2)
            uniforms(<Stream*>&streams[chain, 0, 0], u)
            if found > excess[chain] or u[0] < exp(found - excess[chain]):
                memcpy(&points[chain, 0], &proposals[chain, 0], dim * sizeof(double))
                excess[chain] = found
                accepted += 1
    return accepted
