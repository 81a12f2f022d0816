"""The arithmetic of separation of variables. hnr.integrals.separation lays out the arguments.

An interval is its lower end and its width, both finite, so that a narrow one keeps its digits.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from hnr._lanes cimport (
    LANES, exp_in_place, from_bits, log_in_place, mills_ratio, normal_quantile, to_bits
)
from hnr._line cimport line_quantile

import numpy as np

from hnr.kernels import aligned

cdef enum:
    SHIFTS = 2 * LANES


# The standard normal on an interval, mirrored if need be to [a, b] with b >= |a|.
cdef struct Cut:
    double a[LANES]
    double drop[LANES]  # the density at b over that at a
    double density[LANES]  # at a
    double past_a[LANES]  # Mills' ratio at |a|
    double past_b[LANES]  # the mass past b, over the density at a
    double mass[LANES]  # over the density at a, if a >= 0, so that it cannot underflow
    double log_mass[LANES]


cdef inline bint is_narrow(double a, double width) noexcept nogil:
    """Here a difference of tails would keep under 12 digits, and three terms of a series do."""
    return width * (1 + fabs(a)) < 1e-4


cdef inline void cut_normal(const double* lo, const double* width, Cut* cut) noexcept nogil:
    cdef double a, w, narrow, central
    cdef int k, closed = 0
    for k in range(LANES):
        a = cut.a[k] = lo[k] if lo[k] > -width[k] / 2 else -(lo[k] + width[k])
        cut.past_a[k], cut.past_b[k] = fabs(a), a + width[k]
        cut.density[k], cut.drop[k] = -a * a / 2, -width[k] * (a + width[k] / 2)
        closed |= cut.drop[k] > -700
    mills_ratio(cut.past_a, cut.past_a)
    exp_in_place(cut.density)
    if closed:
        mills_ratio(cut.past_b, cut.past_b)
        exp_in_place(cut.drop)
    for k in range(LANES):
        a, w = cut.a[k], width[k]
        cut.drop[k] = cut.drop[k] if closed else 0
        cut.past_b[k] *= cut.drop[k]
        cut.density[k] *= 0.3989422804014327
        narrow = w * (1 - w * a / 2 + w * w * (a * a - 1) / 6) * (cut.density[k] if a < 0 else 1)
        central = 1 - cut.density[k] * (cut.past_a[k] + cut.past_b[k])
        cut.mass[k] = central if a < 0 else cut.past_a[k] - cut.past_b[k]
        cut.log_mass[k] = cut.mass[k] = narrow if is_narrow(a, w) else cut.mass[k]
    log_in_place(cut.log_mass)
    for k in range(LANES):
        cut.log_mass[k] -= 0 if cut.a[k] < 0 else cut.a[k] * cut.a[k] / 2 + 0.9189385332046727


cdef inline void draw(
    const double* lo, const double* width, const Cut* cut, const double* u, double* out
) noexcept nogil:
    """Set `out` to the quantiles `u`: from the tails at hand, unless one is too far out."""
    cdef double below[LANES]
    cdef double above[LANES]
    cdef double hi[LANES]
    cdef double mass, tail, under, over
    cdef int k, far = 0
    for k in range(LANES):
        far |= cut.a[k] > 8
        mass = cut.mass[k] * (1 if cut.a[k] < 0 else cut.density[k])
        tail = cut.density[k] * cut.past_a[k]
        under, over = tail if cut.a[k] < 0 else 1 - tail, cut.density[k] * cut.past_b[k]
        below[k] = (under if cut.a[k] == lo[k] else over) + u[k] * mass
        above[k] = (over if cut.a[k] == lo[k] else under) + (1 - u[k]) * mass
    if not far:
        normal_quantile(below, above, out)
        return
    for k in range(LANES):
        above[k], below[k], hi[k] = 1, 0, lo[k] + width[k]
    line_quantile(above, below, lo, hi, u, out)


cdef void cut_all(const double[::1] lo, const double[::1] width, double[:, ::1] out) noexcept nogil:
    cdef double lows[LANES]
    cdef double widths[LANES]
    cdef double a, w, ratio, mean, variance
    cdef Cut cut
    cdef Py_ssize_t block, i, last = lo.shape[0] - 1
    cdef int k
    for block in range(last // LANES + 1):
        for k in range(LANES):
            i = min(block * LANES + k, last)
            lows[k], widths[k] = lo[i], width[i]
        cut_normal(lows, widths, &cut)
        for k in range(min(LANES, last + 1 - block * LANES)):
            i, a, w = block * LANES + k, cut.a[k], widths[k]
            ratio = (cut.density[k] if a < 0 else 1) / cut.mass[k]
            mean = ratio * (1 - cut.drop[k])
            variance = 1 + ratio * (a - (a + w) * cut.drop[k]) - mean * mean
            if is_narrow(a, w):
                mean, variance = a + w / 2, w * w / 12
            out[0, i] = cut.log_mass[k]
            out[1, i] = mean if a == lows[k] else -mean
            out[2, i] = min(max(variance, 0), 1)


def describe(const double[::1] lo, const double[::1] width):
    """Return the log-mass, mean and variance of the standard normal on each interval."""
    out = np.empty((3, lo.shape[0]))
    cut_all(lo, width, out)
    return out


def factorise(
    const double[:, ::1] correlation,
    const double[::1] lo,
    const double[::1] width,
    double least_variance,
):
    """Return an order of the variables, and the rows of the Cholesky factor for that order.

    Next comes the variable least likely to be in its interval, with the earlier ones at their
    means. Return None if a variance given the earlier ones falls below `least_variance`.
    """
    cdef Py_ssize_t n = lo.shape[0], step, i, j, row, best
    order_array, factor_array = np.arange(n), np.zeros((n, n))
    cdef Py_ssize_t[::1] order = order_array
    cdef double[:, ::1] factor = factor_array, cuts = np.empty((3, n))
    cdef double[::1] variance = np.ones(n), mean = np.zeros(n), column
    cdef double[::1] lows = np.empty(n), widths = np.empty(n)
    cdef double sd, multiple
    with nogil:
        for step in range(n):
            for i in range(step, n):
                row = order[i]
                if not variance[row] > least_variance:
                    with gil:
                        return None
                sd = sqrt(variance[row])
                lows[i], widths[i] = (lo[row] - mean[row]) / sd, width[row] / sd
            cut_all(lows[step:], widths[step:], cuts)
            best = 0
            for i in range(n - step):
                best = i if cuts[0, i] < cuts[0, best] else best
            row = order[step + best]
            order[step + best], order[step] = order[step], row
            sd, column = sqrt(variance[row]), factor[step]
            for i in range(n):
                column[i] = correlation[row, i]
            for j in range(step):
                multiple = factor[j, row]
                for i in range(n):
                    column[i] -= multiple * factor[j, i]
            for i in range(n):
                column[i] /= sd
                variance[i] -= column[i] * column[i]
                mean[i] += column[i] * cuts[1, best]
    return order_array, np.tril(factor_array.T[order_array])


cdef inline uint64_t mirrored(uint64_t index) noexcept nogil:
    """Reverse the bits, so that the first 2^m points are a whole lattice, for every m."""
    cdef uint64_t out = 0, bit = <uint64_t>1 << 63
    while index:
        out |= bit if index & 1 else 0
        index, bit = index >> 1, bit >> 1
    return out


def weigh(
    const double[:, ::1] factor,  # unit lower triangular
    const double[::1] lo,
    const double[::1] width,
    const double[::1] tilt,
    double bound,  # on the log-weights
    const uint64_t[::1] multipliers,
    const uint64_t[:, ::1] shifts,  # (variables, SHIFTS)
    uint64_t first,
    uint64_t stop,
):
    """For each shift, sum w, w^2, (1 - w)^2 and (1 - w)^4 over lattice points [first, stop)."""
    cdef Py_ssize_t n = lo.shape[0], i, j
    sums_array = np.zeros((4, SHIFTS))
    cdef double[:, ::1] sums = sums_array, drawn = aligned((n, SHIFTS))
    cdef double low[SHIFTS]
    cdef double weight[SHIFTS]
    cdef double widths[LANES]
    cdef double u[LANES]
    cdef const double* earlier
    cdef uint64_t index, point, bits
    cdef double dip
    cdef Cut cut
    cdef int k, half, at
    with nogil:
        for index in range(first, stop):
            point = mirrored(index)
            for k in range(SHIFTS):
                weight[k] = -bound
            for i in range(n):
                for k in range(SHIFTS):
                    low[k] = lo[i]
                for j in range(i):
                    earlier = &drawn[j, 0]
                    for k in range(SHIFTS):
                        low[k] -= factor[i, j] * earlier[k]
                for half in range(SHIFTS // LANES):
                    at = half * LANES
                    for k in range(LANES):
                        widths[k] = width[i]
                        # The tent map makes the integrand periodic, and u is never 0 or 1.
                        bits = (point * multipliers[i] + shifts[i, at + k]) >> 12
                        u[k] = from_bits(bits | <uint64_t>to_bits(2.0)) - 3
                        u[k] = fabs(u[k] + 2.220446049250313e-16)
                    cut_normal(low + at, widths, &cut)
                    if i < n - 1:  # the last variable has no tilt, and none depends on it
                        draw(low + at, widths, &cut, u, &drawn[i, at])
                    for k in range(LANES):
                        weight[at + k] += cut.log_mass[k] - tilt[i] * drawn[i, at + k]
            for half in range(SHIFTS // LANES):
                exp_in_place(weight + half * LANES)
            for k in range(SHIFTS):
                sums[0, k] += weight[k]
                sums[1, k] += weight[k] * weight[k]
                dip = (1 - weight[k]) * (1 - weight[k])
                sums[2, k] += dip
                sums[3, k] += dip * dip
    return sums_array
