"""The arithmetic of separation of variables. hnr.integrals.separation lays out the arguments.

An interval is its lower end and its width, both finite, so that a narrow one keeps its digits.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from hnr._lanes cimport LANES, exp_in_place, from_bits, log_in_place, mills_ratio, to_bits
from hnr._line cimport line_quantile

import numpy as np

from hnr.kernels import aligned

cdef enum:
    SHIFTS = 2 * LANES


cdef struct Cut:
    double log_mass[LANES]
    double mean[LANES]
    double variance[LANES]


cdef inline void cut_normal(
    const double* lo, const double* width, bint moments, Cut* out
) noexcept nogil:
    """Describe the standard normal on each interval, mirrored to [a, b] with b >= |a|."""
    cdef double a[LANES]
    cdef double near[LANES]
    cdef double far[LANES]
    cdef double drop[LANES]
    cdef double density[LANES]
    cdef double mass[LANES]
    cdef double w, series, ratio, mean, variance
    cdef bint narrow
    cdef int k
    for k in range(LANES):
        a[k] = lo[k] if lo[k] > -width[k] / 2 else -(lo[k] + width[k])
        near[k], far[k] = fabs(a[k]), a[k] + width[k]
        drop[k] = -width[k] * (a[k] + width[k] / 2)
        density[k] = -a[k] * a[k] / 2
    mills_ratio(near, near)
    mills_ratio(far, far)
    exp_in_place(drop)
    exp_in_place(density)
    for k in range(LANES):
        # For a >= 0, the mass and the density at a are both over exp(-a^2 / 2).
        w = width[k]
        density[k] = 0.3989422804014327 * (density[k] if a[k] < 0 else 1)
        series = w * (1 - w * a[k] / 2 + w * w * (a[k] * a[k] - 1) / 6)
        mass[k] = (
            1 - density[k] * (near[k] + far[k] * drop[k])
            if a[k] < 0
            else density[k] * (near[k] - far[k] * drop[k])
        )
        mass[k] = density[k] * series if w * (1 + fabs(a[k])) < 1e-4 else mass[k]
    if moments:
        for k in range(LANES):
            w, ratio = width[k], density[k] / mass[k]
            narrow = w * (1 + fabs(a[k])) < 1e-4
            mean = a[k] + w / 2 if narrow else ratio * (1 - drop[k])
            variance = 1 + ratio * (a[k] - (a[k] + w) * drop[k]) - mean * mean
            out.mean[k] = mean if lo[k] > -w / 2 else -mean
            out.variance[k] = min(max(w * w / 12 if narrow else variance, 0), 1)
    log_in_place(mass)
    for k in range(LANES):
        out.log_mass[k] = mass[k] - (0 if a[k] < 0 else a[k] * a[k] / 2)


cdef void cut_all(const double[::1] lo, const double[::1] width, double[:, ::1] out) noexcept nogil:
    cdef double lows[LANES]
    cdef double widths[LANES]
    cdef Cut cut
    cdef Py_ssize_t block, i, last = lo.shape[0] - 1
    cdef int k
    for block in range(last // LANES + 1):
        for k in range(LANES):
            i = min(block * LANES + k, last)
            lows[k], widths[k] = lo[i], width[i]
        cut_normal(lows, widths, True, &cut)
        for k in range(LANES):
            i = min(block * LANES + k, last)
            out[0, i], out[1, i], out[2, i] = cut.log_mass[k], cut.mean[k], cut.variance[k]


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
    cdef double high[LANES]
    cdef double widths[LANES]
    cdef double u[LANES]
    cdef double ones[LANES]
    cdef double zeros[LANES]
    cdef const double* earlier
    cdef uint64_t index, point, bits
    cdef double dip
    cdef Cut cut
    cdef int k, half, at
    with nogil:
        for k in range(LANES):
            ones[k], zeros[k] = 1, 0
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
                        widths[k], high[k] = width[i], low[at + k] + width[i]
                        # The tent map makes the integrand periodic, and u is never 0 or 1.
                        bits = (point * multipliers[i] + shifts[i, at + k]) >> 12
                        u[k] = from_bits(bits | <uint64_t>to_bits(2.0)) - 3
                        u[k] = fabs(u[k] + 2.220446049250313e-16)
                    cut_normal(low + at, widths, False, &cut)
                    if i < n - 1:  # the last variable has no tilt, and none depends on it
                        line_quantile(ones, zeros, low + at, high, u, &drawn[i, at])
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
