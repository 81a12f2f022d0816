# Where on this line? The inverse CDF of exp(-curvature t^2 / 2 - slope t) on [lo, hi], in lanes.
#
# Each lane is mirrored so that the density is higher at its lower end, the near one. It then takes
# one of three routes, each of which keeps ten digits or more of the offset from that end.

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from hnr._lanes cimport LANES, exp_in_place, log_in_place, mills_ratio, normal_quantile

cdef enum:
    EXPONENTIAL = 1  # the mass lies within so few standard deviations that the curvature is unseen
    CENTRAL = 2
    FAR = 4  # the tail masses of the central route would lose their digits, then underflow


cdef inline void exponential_offset(
    const double* rate, const double* width, const double* u, double* out
) noexcept nogil:
    """The inverse CDF of exp(-rate t) on [0, width], for rate >= 0."""
    cdef double rest[LANES]
    cdef double decay
    cdef int k
    for k in range(LANES):
        rest[k] = -rate[k] * width[k]
    exp_in_place(rest)
    for k in range(LANES):
        rest[k] = (1 - u[k]) + u[k] * rest[k]
    log_in_place(rest)
    for k in range(LANES):
        decay = rate[k] * width[k]
        # Where the closed form cancels, two terms of its series are as good.
        out[k] = (
            width[k] * u[k] * (1 - decay * (1 - u[k]) / 2) if decay < 1e-5 else -rest[k] / rate[k]
        )


cdef inline void upper_tail(const double* z, double* out) noexcept nogil:
    """Q(|z|)."""
    cdef double size[LANES]
    cdef double density[LANES]
    cdef int k
    for k in range(LANES):
        size[k] = fabs(z[k])
        density[k] = -z[k] * z[k] / 2
    exp_in_place(density)
    mills_ratio(size, size)
    for k in range(LANES):
        out[k] = size[k] * density[k] * 0.3989422804014327


cdef inline void central_quantile(
    const double* a, const double* b, const double* u, double* out
) noexcept nogil:
    """The inverse CDF of the standard normal on [a, b], for b >= 0."""
    cdef double past_a[LANES]
    cdef double past_b[LANES]
    cdef double below[LANES]
    cdef double above[LANES]
    cdef int k
    upper_tail(a, past_a)
    upper_tail(b, past_b)
    for k in range(LANES):
        below[k] = (1 - u[k]) * (past_a[k] if a[k] < 0 else 1 - past_a[k]) + u[k] * (1 - past_b[k])
        above[k] = (1 - u[k]) * (1 - past_a[k] if a[k] < 0 else past_a[k]) + u[k] * past_b[k]
    normal_quantile(below, above, out)


cdef inline void hazard(
    const double* a, const double* ratio_at_a, const double* t, double* ratio, double* out
) noexcept nogil:
    """Set `out` to -log(Q(a + t) / Q(a)), and `ratio` to the reciprocal of its derivative."""
    cdef int k
    for k in range(LANES):
        ratio[k] = a[k] + t[k]
    mills_ratio(ratio, ratio)
    for k in range(LANES):
        out[k] = ratio_at_a[k] / ratio[k]
    log_in_place(out)
    for k in range(LANES):
        out[k] += t[k] * (a[k] + t[k] / 2)


cdef inline void far_offset(
    const double* a, const double* width, const double* u, double* out
) noexcept nogil:
    """The inverse CDF of the standard normal on [a, a + width], less a, by Newton's method."""
    cdef double ratio_at_a[LANES]
    cdef double ratio[LANES]
    cdef double t[LANES]
    cdef double goal[LANES]
    cdef double reached[LANES]
    cdef int k, _
    mills_ratio(a, ratio_at_a)
    for k in range(LANES):
        t[k] = width[k] if width[k] < 40 else 40
    hazard(a, ratio_at_a, t, ratio, goal)
    for k in range(LANES):
        goal[k] = -goal[k]
    exp_in_place(goal)
    for k in range(LANES):
        goal[k] = (1 - u[k]) + u[k] * goal[k]
    log_in_place(goal)
    for k in range(LANES):
        t[k] = -2 * goal[k] * ratio_at_a[k]
        t[k] /= 1 + sqrt(1 + t[k] * ratio_at_a[k])
    for _ in range(2):  # the start has two digits, and each round more than doubles them
        hazard(a, ratio_at_a, t, ratio, reached)
        for k in range(LANES):
            t[k] -= (reached[k] + goal[k]) * ratio[k]
    memcpy(out, t, sizeof(t))


cdef inline void line_quantile(
    const double* curvature,
    const double* slope,
    const double* lo,
    const double* hi,
    const double* u,
    double* out,
) noexcept nogil:
    """Set `out` to the quantiles `u`. The mass must be finite; the curvature may be zero."""
    cdef double sign[LANES]
    cdef double near[LANES]
    cdef double width[LANES]
    cdef double rate[LANES]
    cdef double sd[LANES]
    cdef double a[LANES]
    cdef double b[LANES]
    cdef double share[LANES]
    cdef double route[LANES]
    cdef double found[LANES]
    cdef double t[LANES]
    cdef double at_lo, at_hi, reach
    cdef int k, routes = 0
    for k in range(LANES):
        at_lo = slope[k] + (curvature[k] * lo[k] if curvature[k] > 0 else 0)
        at_hi = slope[k] + (curvature[k] * hi[k] if curvature[k] > 0 else 0)
        sign[k] = -1 if at_lo + at_hi < 0 else 1
        near[k] = hi[k] if sign[k] < 0 else lo[k]
        share[k] = 1 - u[k] if sign[k] < 0 else u[k]
        rate[k] = -at_hi if sign[k] < 0 else at_lo
        width[k] = hi[k] - lo[k]
        sd[k] = 1 / sqrt(curvature[k])
        a[k] = rate[k] * sd[k]
        b[k] = (-at_lo if sign[k] < 0 else at_hi) * sd[k]
        reach = width[k] if not rate[k] * width[k] > 40 else 40 / rate[k]
        route[k] = FAR if a[k] > 8 else CENTRAL
        route[k] = route[k] if reach > 5e-5 * sd[k] else EXPONENTIAL
        rate[k] += curvature[k] * reach / 2
        t[k] = 0
    for k in range(LANES):
        routes |= <int>route[k]
    if routes & CENTRAL:
        central_quantile(a, b, share, found)
        for k in range(LANES):
            t[k] = (sign[k] * found[k] - slope[k] * sd[k]) * sd[k]
    if routes & FAR:
        for k in range(LANES):
            b[k] = width[k] / sd[k]
        far_offset(a, b, share, found)
        for k in range(LANES):
            t[k] = near[k] + sign[k] * found[k] * sd[k] if route[k] == FAR else t[k]
    if routes & EXPONENTIAL:
        exponential_offset(rate, width, share, found)
        for k in range(LANES):
            t[k] = near[k] + sign[k] * found[k] if route[k] == EXPONENTIAL else t[k]
    for k in range(LANES):
        t[k] = t[k] if t[k] > lo[k] else lo[k]
        t[k] = t[k] if t[k] < hi[k] else hi[k]
    memcpy(out, t, sizeof(t))
