"""Rank-normalised ESS and R-hat of one coordinate at a time, as ArviZ computes them.

Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16(2).

A coordinate's draws lie in one row as (step, half-chain), so that a lag is a fixed offset and
sums over time vectorise across chains. The middle draws of odd chains come last: they count
towards the tail quantiles, and towards nothing else.
"""

from libc.math cimport erfc, exp, fabs, floor, isfinite, log10, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

import numpy as np

cdef enum:
    LANES = 16  # independent partial sums, which the compiler may keep in vector registers
    DIRECT_LAGS = 128  # about as many lagged products as cost the same as one FFT

# Halley's method cubes the error, so after a step this short only round-off is left.
cdef double LAST_STEP = 1e-6

cdef struct Draw:
    double value
    Py_ssize_t place


def normal_scores(Py_ssize_t size):
    """Return Blom's normal score of each rank 1, 1.5, ..., `size`. Ties give the halves."""
    result = np.zeros(2 * size - 1)
    cdef double[::1] scores = result
    cdef double z = 0, p, step
    cdef Py_ssize_t k
    with nogil:
        for k in range(size - 2, -1, -1):  # outwards, each root starting the search for the next
            p = (0.5 * k + 0.625) / (size + 0.25)
            step = 1
            while fabs(step) > LAST_STEP:
                step = (0.5 * erfc(-z * sqrt(0.5)) - p) * 2.5066282746310002 * exp(0.5 * z * z)
                z -= step / (1 + 0.5 * z * step)
            scores[k] = z
            scores[2 * size - 2 - k] = -z
    return result


cdef int by_value(const void *left, const void *right) noexcept nogil:
    cdef double a = (<Draw *>left).value, b = (<Draw *>right).value
    return (a > b) - (a < b)


cdef double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil:
    cdef double[LANES] sums
    cdef double total = 0
    cdef Py_ssize_t i, lane
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(size // LANES):
        for lane in range(LANES):
            sums[lane] += a[i * LANES + lane] * b[i * LANES + lane]
    for i in range(size - size % LANES, size):
        total += a[i] * b[i]
    for lane in range(LANES):
        total += sums[lane]
    return total


cdef class Workspace:
    """Scratch arrays for one thread, for draws of one shape with at least four in each chain."""

    cdef Py_ssize_t halves, steps, used, total
    cdef const double[::1] scores
    cdef double[::1] series, means, lagged
    cdef Draw[::1] ranked, folded
    cdef object keys

    def __init__(self, Py_ssize_t chains, Py_ssize_t draws, const double[::1] scores):
        self.halves, self.steps = 2 * chains, draws // 2
        self.used, self.total = self.halves * self.steps, chains * draws
        self.scores = scores
        self.series, self.means = np.empty(self.used), np.empty(self.halves)
        layout = np.dtype([("value", float), ("place", np.intp)], align=True)
        self.ranked, self.folded = np.empty(self.total, layout), np.empty(self.used, layout)
        self.keys = np.empty(self.total, np.uint64)

    def measure(self, const double[:, :, :] draws, double[::1] ess, double[::1] rhat):
        """Write the ESS and R-hat of each coordinate that is finite and varies."""
        cdef double[:, ::1] rows = np.empty((draws.shape[2], self.total))
        cdef uint64_t[::1] keys = self.keys
        cdef uint64_t mask = (1 << int(self.total).bit_length()) - 1
        cdef Py_ssize_t j
        with nogil:
            self.gather(draws, rows)
        for j in range(draws.shape[2]):
            with nogil:
                if not self.make_keys(&rows[j, 0], mask, &keys[0]):
                    continue
            self.keys.sort()
            with nogil:
                self.order(&rows[j, 0], mask, &keys[0])
                self.statistics(&rows[j, 0], &ess[j], &rhat[j])

    cdef void gather(self, const double[:, :, :] draws, double[:, ::1] rows) noexcept nogil:
        cdef Py_ssize_t chains = draws.shape[0], length = draws.shape[1], place = 0, t, c, j, step
        for t in range(length):
            step = t // 2 + (t % 2) * (length - self.steps)  # the two halves in turn
            for c in range(chains):
                for j in range(draws.shape[2]):
                    rows[j, place] = draws[c, step, j]
                place += 1

    cdef bint make_keys(self, const double *x, uint64_t mask, uint64_t *keys) noexcept nogil:
        """Pack each draw's place below its leading bits: a sort is much faster than an argsort.

        Keys are of offsets from the first draw, which keep their digits far from the origin.
        """
        cdef double origin = x[0], offset
        cdef uint64_t bits, differ = 0, sign = <uint64_t>1 << 63
        cdef Py_ssize_t i
        for i in range(self.total):
            offset = x[i] - origin
            memcpy(&bits, &offset, 8)
            differ |= bits
            keys[i] = ((bits ^ (-(bits >> 63) | sign)) & ~mask) | <uint64_t>i
        if not differ & ~sign:
            return False
        for i in range(self.total):
            if not isfinite(x[i]):
                return False
        return True

    cdef void order(self, const double *x, uint64_t mask, const uint64_t *keys) noexcept nogil:
        """List the draws in rising order, sorting again where the keys were too short to tell."""
        cdef Draw *ranked = &self.ranked[0]
        cdef Py_ssize_t i, first, last, size = self.total
        for i in range(size):
            ranked[i].place = keys[i] & mask
            ranked[i].value = x[keys[i] & mask]
        i = 1
        while i < size:
            if ranked[i].value < ranked[i - 1].value:
                first = last = i
                while first and (keys[first - 1] ^ keys[i]) <= mask:
                    first -= 1
                while last < size and (keys[last] ^ keys[i]) <= mask:
                    last += 1
                qsort(ranked + first, last - first, sizeof(Draw), by_value)
            i += 1

    cdef int statistics(self, const double *x, double *ess, double *rhat) except -1 nogil:
        cdef Draw *ranked = &self.ranked[0]
        cdef double low = self.tail_ess(x, 0.05), high = self.tail_ess(x, 0.95)
        cdef double between, bulk, tail
        cdef Py_ssize_t i, kept = 0
        if self.total > self.used:
            for i in range(self.total):
                ranked[kept] = ranked[i]
                kept += ranked[i].place < self.used
        self.normalise(ranked)
        between = self.center()
        ess[0] = min(low, high, self.ess(between))
        if self.halves > 2:  # ArviZ gives no R-hat for one chain
            bulk = self.rhat(between)
            self.fold()
            self.normalise(&self.folded[0])
            tail = self.rhat(self.center())
            rhat[0] = tail if tail > bulk else bulk
        return 0

    cdef double tail_ess(self, const double *x, double p) except -1 nogil:
        """Return the ESS of the indicator that a draw is at most the quantile `p`."""
        cdef double rank = self.total * p + (1 - p), share = rank - floor(rank)
        cdef Draw *pair = &self.ranked[<Py_ssize_t>rank - 1]
        cdef double quantile = (1 - share) * pair[0].value + share * pair[1].value
        cdef double *series = &self.series[0]
        cdef Py_ssize_t i
        for i in range(self.used):
            series[i] = 1.0 if x[i] <= quantile else 0.0
        return self.ess(self.center())

    cdef void fold(self) noexcept nogil:
        """List the distances from the median in rising order, by merging the two sides."""
        cdef Draw *ranked = &self.ranked[0]
        cdef Draw *folded = &self.folded[0]
        cdef Py_ssize_t i, left = 0, right = self.used - 1, further, take_left
        cdef double median = (ranked[self.used // 2 - 1].value + ranked[self.used // 2].value) / 2
        cdef double below, above
        for i in range(self.used - 1, -1, -1):
            below, above = median - ranked[left].value, ranked[right].value - median
            take_left = below > above
            further = right + ((left - right) & -take_left)  # a branch would be a coin toss
            folded[i].value = fabs(ranked[further].value - median)
            folded[i].place = ranked[further].place
            left += take_left
            right += take_left - 1

    cdef void normalise(self, const Draw *ranked) noexcept nogil:
        """Fill the series with the normal score of each draw's rank. Ties share their mean rank."""
        cdef double *series = &self.series[0]
        cdef const double *scores = &self.scores[0]
        cdef Py_ssize_t first = 0, last, i, size = self.used
        while first < size:
            last = first
            while last + 1 < size and ranked[last + 1].value == ranked[first].value:
                last += 1
            for i in range(first, last + 1):
                series[ranked[i].place] = scores[first + last]
            first = last + 1

    cdef double center(self) noexcept nogil:
        """Take each half-chain's mean out of the series, and return the variance of the means."""
        cdef double *series = &self.series[0]
        cdef double *means = &self.means[0]
        cdef double overall = 0, squares = 0
        cdef Py_ssize_t t, c, halves = self.halves
        for c in range(halves):
            means[c] = 0
        for t in range(self.steps):
            for c in range(halves):
                means[c] += series[t * halves + c]
        for c in range(halves):
            means[c] /= self.steps
            overall += means[c]
        for t in range(self.steps):
            for c in range(halves):
                series[t * halves + c] -= means[c]
        for c in range(halves):
            squares += (means[c] - overall / halves) ** 2
        return squares / (halves - 1)

    cdef double rhat(self, double between) noexcept nogil:
        cdef double within = dot(&self.series[0], &self.series[0], self.used)
        within /= self.used - self.halves
        return sqrt(between / within + (self.steps - 1.0) / self.steps)

    cdef double covariance(self, Py_ssize_t lag) except? -1 nogil:
        """Return the mean autocovariance of the centred series. Lags are asked for in turn."""
        cdef Py_ssize_t offset = lag * self.halves
        if lag < DIRECT_LAGS:
            return dot(&self.series[0], &self.series[offset], self.used - offset) / self.used
        if lag == DIRECT_LAGS:
            with gil:
                self.lagged = self.all_lags()
        return self.lagged[lag] / self.used

    def all_lags(self):
        """Return the sum of products of the series at every lag, by FFT."""
        size = 1 << int(2 * self.steps - 1).bit_length()
        spectrum = np.fft.rfft(np.reshape(self.series, (self.steps, self.halves)).T, size)
        return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), size)

    cdef double ess(self, double between) except -1 nogil:
        """Sum the autocorrelations in pairs while the pairs stay positive (Geyer's sequence)."""
        cdef double variance = self.covariance(0), pooled = variance + between
        cdef double within = variance * self.steps / (self.steps - 1)
        if pooled == 0:
            return self.used
        cdef double even = 1, odd = 1 - (within - self.covariance(1)) / pooled
        cdef double pair = even + odd, time = -1
        cdef Py_ssize_t lag = 2
        while lag < self.steps - 2 and even + odd > 0:
            pair = min(pair, even + odd)
            time += 2 * pair
            even = 1 - (within - self.covariance(lag)) / pooled
            odd = 1 - (within - self.covariance(lag + 1)) / pooled
            lag += 2
        if even > 0 or even + odd >= 0:
            time += even
        return self.used / max(time, 1 / log10(self.used))
