"""Sparse Gauss-Jordan elimination that tells a cancelled entry from a small one.

Each entry carries two tangents: its derivatives along two random relative perturbations of the
data and of every operation. With the sum of the terms that made it, they give its `noise`, and
its round-off is about eps * noise. No test depends on the scale of a row or a column.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport uint64_t

# An entry below this share of its noise is round-off. It is about 130 eps, as the data of a
# dependent row are often themselves sums with some cancellation.
cdef double _ZERO = 3e-14
ZERO = _ZERO
# Above this share an entry is real. Between the two, float64 cannot tell.
cdef double _REAL = 1e-12
REAL = _REAL
# The same as ZERO for a right side, where a small value is a position and so must be kept.
cdef double ZERO_RIGHT = 1e-15
# Dropping an entry changes its row by at most this share, far less than draws may miss it by.
cdef double HARMLESS = 1e-11
# A row that cancels down to this share of its largest term holds only stand-ins for zeros.
cdef double JUNK = 1e-15
# A pivot is at least this share of its row's largest entry; the slack buys sparsity.
cdef double PIVOT = 0.3
# A pass takes the rows whose pivots keep this share of the best soundness, the ratio of value to
# noise, that the last pass left. So the soundest rows come first, as in complete pivoting.
cdef double PASS = 0.1

cdef struct Entry:
    double value, first, second

cdef struct Sum:
    double value, first, second, size


cdef inline double noise(Sum* w) noexcept nogil:
    return w.size + fabs(w.first) + fabs(w.second)


cdef class _Eliminator:
    """The pivot rows, each scaled to a pivot of 1 that is not stored, and one row in the making."""

    cdef Py_ssize_t right, rank, used, touches, queued
    cdef uint64_t state
    cdef Py_ssize_t[::1] position, pivots, start, stop, touched, heap, columns, crowd
    cdef unsigned char[::1] present
    cdef double[:, ::1] entries, work
    cdef const double[::1] scale

    def __init__(self, const double[::1] scale, Py_ssize_t[::1] crowd, Py_ssize_t room):
        cdef Py_ssize_t size = scale.shape[0] + 1
        cdef Py_ssize_t[:, ::1] table = np.full((6, size), -1, np.intp)
        self.right, self.scale, self.crowd, self.state = size - 1, scale, crowd, 1
        self.position, self.pivots, self.start = table[0], table[1], table[2]
        self.stop, self.touched, self.heap = table[3], table[4], table[5]
        self.present, self.work = np.zeros(size, np.uint8), np.zeros((size, 4))
        self.columns, self.entries = np.empty(room + size, np.intp), np.empty((room + size, 3))

    cdef inline double jitter(self) noexcept nogil:
        """Return a pseudo-random number of either sign, between 0.5 and 1 in size."""
        self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
        cdef double u = (self.state >> 11) / 9007199254740992.0
        return u if u >= 0.5 else u - 1

    cdef void touch(self, Py_ssize_t column) noexcept nogil:
        """Note a new entry, and queue its pivot row if it has one, earliest first."""
        cdef Py_ssize_t at = self.queued, position = self.position[column]
        self.present[column] = True
        self.touched[self.touches] = column
        self.touches += 1
        if position < 0:
            return
        while at and self.heap[(at - 1) // 2] > position:
            self.heap[at] = self.heap[(at - 1) // 2]
            at = (at - 1) // 2
        self.heap[at] = position
        self.queued += 1

    cdef Py_ssize_t pop(self) noexcept nogil:
        cdef Py_ssize_t least = self.heap[0], at = 0, child = 1, last
        self.queued -= 1
        last = self.heap[self.queued]
        while child < self.queued:
            child += child + 1 < self.queued and self.heap[child + 1] < self.heap[child]
            if self.heap[child] >= last:
                break
            self.heap[at] = self.heap[child]
            at, child = child, 2 * child + 1
        self.heap[at] = last
        return least

    cdef inline void load(self, Py_ssize_t column, double value) noexcept nogil:
        if value != 0:
            if not self.present[column]:
                self.touch(column)
            self.work[column, 0] += value
            self.work[column, 3] += fabs(value)

    cdef void settle(self, Py_ssize_t column) noexcept nogil:
        """Finish a sum: make it an exact zero if it is round-off, else add its own round-off."""
        cdef Sum* w = <Sum*>&self.work[column, 0]
        cdef double zero = ZERO_RIGHT if column == self.right else _ZERO
        if fabs(w.value) <= min(zero * noise(w), HARMLESS * w.size):
            w.value = 0
        else:
            w.first += self.jitter() * w.size
            w.second += self.jitter() * w.size

    cdef void subtract(self, Sum f, Py_ssize_t position) noexcept nogil:
        """Subtract `f` times a pivot row."""
        cdef Py_ssize_t k, column
        cdef Py_ssize_t* columns = &self.columns[0]
        cdef unsigned char* present = &self.present[0]
        cdef Entry* entries = <Entry*>&self.entries[0, 0]
        cdef Sum* work = <Sum*>&self.work[0, 0]
        cdef Entry u
        cdef Sum* w
        for k in range(self.start[position], self.stop[position]):
            column, u = columns[k], entries[k]
            if not present[column]:
                self.touch(column)
            w = work + column
            w.value -= f.value * u.value
            w.first -= f.value * u.first + f.first * u.value
            w.second -= f.value * u.second + f.second * u.value
            w.size += fabs(f.value * u.value)

    cdef Py_ssize_t reduce(self) noexcept nogil:
        """Clear the row's entries in every pivot column. Return how many pivot rows it took."""
        cdef Py_ssize_t position, k, count = 0
        cdef Sum* w
        while self.queued:
            position = self.pop()
            self.settle(self.pivots[position])
            w = <Sum*>&self.work[self.pivots[position], 0]
            if w.value != 0:
                self.subtract(w[0], position)
                w.value = 0
                count += 1
        for k in range(self.touches):
            self.settle(self.touched[k])
        return count

    cdef Py_ssize_t choose(self, bint junk, double* soundness) noexcept nogil:
        """Return the reduced row's pivot, or -1 if nothing is left of it."""
        cdef Py_ssize_t k, j, best = -1
        cdef double left = 0, terms = 0, scaled_left = 0, scaled_terms = 0, merit, most = 0
        cdef Sum* w
        soundness[0] = 0
        for k in range(self.touches):
            j = self.touched[k]
            w = <Sum*>&self.work[j, 0]
            if j != self.right:
                terms, scaled_terms = max(terms, w.size), max(scaled_terms, w.size * self.scale[j])
                if fabs(w.value) > _ZERO * noise(w):
                    left = max(left, fabs(w.value))
                    scaled_left = max(scaled_left, fabs(w.value) * self.scale[j])
        if junk and left <= JUNK * terms and scaled_left <= JUNK * scaled_terms:
            return -1
        for k in range(self.touches):
            j = self.touched[k]
            w = <Sum*>&self.work[j, 0]
            if j != self.right and fabs(w.value) > _ZERO * noise(w):
                merit = fabs(w.value) * self.scale[j]
                if merit >= PIVOT * scaled_left and merit / self.crowd[j] >= most:
                    best, most = j, merit / self.crowd[j]
                    soundness[0] = fabs(w.value) / noise(w)
        return best

    cdef int store(self, Py_ssize_t position, Sum pivot) except -1:
        """Keep the row, divided by `pivot`."""
        cdef Py_ssize_t k, room = 2 * (self.used + self.touches)
        cdef Sum* w
        cdef Entry* u
        if self.used + self.touches > self.columns.shape[0]:
            columns, entries = np.empty(room, np.intp), np.empty((room, 3))
            columns[:self.used] = np.asarray(self.columns)[:self.used]
            entries[:self.used] = np.asarray(self.entries)[:self.used]
            self.columns, self.entries = columns, entries
        self.start[position] = self.used
        for k in range(self.touches):
            w = <Sum*>&self.work[self.touched[k], 0]
            if w.value != 0:
                u = <Entry*>&self.entries[self.used, 0]
                u.value = w.value / pivot.value
                u.first = (w.first - u.value * pivot.first) / pivot.value
                u.second = (w.second - u.value * pivot.second) / pivot.value
                self.columns[self.used] = self.touched[k]
                self.used += 1
        self.stop[position] = self.used
        return 0

    cdef int clear(self) except -1:
        cdef Py_ssize_t k
        for k in range(self.touches):
            (<Sum*>&self.work[self.touched[k], 0])[0] = Sum(0, 0, 0, 0)
            self.present[self.touched[k]] = False
        self.touches = 0
        return PyErr_CheckSignals()

    cdef int substitute(self) except -1:
        """Clear the later pivots' columns from each pivot row, last row first."""
        cdef Py_ssize_t position
        for position in range(self.rank - 1, -1, -1):
            with nogil:
                self.subtract(Sum(-1, 0, 0, 0), position)
                self.reduce()
            self.store(position, Sum(1, 0, 0, 0))
            self.clear()
        return 0

    cdef tuple solution(self):
        """Return the free columns, and the solution for each and for the right side, by row."""
        cdef Py_ssize_t j, k, lane, position, at = 0, count = self.right - self.rank
        cdef Py_ssize_t total = count
        for position in range(self.rank):
            total += self.stop[position] - self.start[position]
        free, indptr = np.empty(count, np.intp), np.zeros(self.right + 1, np.intp)
        indices, lanes = np.empty(total, np.intp), np.zeros((3, total))
        offset, varies = np.zeros((3, self.right)), np.zeros(self.right, np.uint8)
        cdef unsigned char[::1] _varies = varies
        cdef Entry u
        cdef Py_ssize_t[::1] _free = free, _indptr = indptr, _indices = indices
        cdef double[:, ::1] _lanes = lanes, _offset = offset
        for j in range(self.right):
            if self.position[j] < 0:
                _free[at], self.heap[j] = j, at
                at += 1
        at = 0
        for j in range(self.right):
            position = self.position[j]
            if position < 0:
                _indices[at], _lanes[0, at], _varies[j] = self.heap[j], 1, True
                at += 1
            else:
                for k in range(self.start[position], self.stop[position]):
                    if self.columns[k] == self.right:
                        for lane in range(3):
                            _offset[lane, j] = self.entries[k, lane]
                    else:
                        _indices[at] = self.heap[self.columns[k]]
                        u = (<Entry*>&self.entries[k, 0])[0]
                        _varies[j] |= fabs(u.value) > _ZERO * (fabs(u.first) + fabs(u.second))
                        for lane in range(3):
                            _lanes[lane, at] = -self.entries[k, lane]
                        at += 1
            _indptr[j + 1] = at
        return free, varies.view(bool), indptr, indices[:at], lanes[:, :at], offset


def eliminate(
    const Py_ssize_t[::1] indptr,
    const Py_ssize_t[::1] indices,
    const double[::1] data,
    const double[::1] right,
    const double[::1] scale,
    Py_ssize_t[::1] order,
    bint junk,
):
    """Solve the CSR system ``matrix @ x = right``, taking the rows in `order` (overwritten).

    Pivots go to the columns of large `scale`. With `junk`, a row is also dependent if what is left
    of it is round-off beside its largest term. Dependent rows are not checked against `right`.

    Returns the independent rows; those among them that float64 leaves in doubt; the free columns;
    which variables vary; `indptr`, `indices` and three lanes of data (values and tangents) of the
    CSR matrix N; and three lanes of the offset, such that ``x = offset + N @ x[free]``.
    """
    cdef Py_ssize_t i, k, row, pivot, deferred, waiting = order.shape[0], size = scale.shape[0]
    cdef Py_ssize_t terms
    cdef double soundness, best, wanted = PASS
    cdef Sum entry
    cdef Py_ssize_t[::1] crowd = np.ones(size + 1, np.intp)
    for k in range(indices.shape[0]):
        crowd[indices[k]] += 1
    cdef _Eliminator e = _Eliminator(scale, crowd, min(indices.shape[0], size * size))
    independent, doubtful = [], []
    while waiting and e.rank < size:
        deferred, best = 0, 0
        for i in range(waiting):
            if e.rank == size:
                break
            row = order[i]
            with nogil:
                for k in range(indptr[row], indptr[row + 1]):
                    e.load(indices[k], data[k])
                e.load(size, right[row])
                terms = 1 + e.reduce()
                pivot = e.choose(junk, &soundness)
            # Every long sum cancels a little, so that is no reason to wait.
            if pivot >= 0 and soundness * terms < wanted:
                best = max(best, soundness * terms)
                order[deferred] = row
                deferred += 1
            elif pivot >= 0:
                entry = (<Sum*>&e.work[pivot, 0])[0]
                e.work[pivot, 0] = 0
                e.store(e.rank, entry)
                e.position[pivot], e.pivots[e.rank] = e.rank, pivot
                e.rank += 1
                independent.append(row)
                if soundness < _REAL:
                    doubtful.append(row)
            e.clear()
        waiting, wanted = deferred, best * PASS
    e.substitute()
    return np.array(independent, np.intp), np.array(doubtful, np.intp), *e.solution()
