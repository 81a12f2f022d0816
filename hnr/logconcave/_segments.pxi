# Integrals, sums and quantiles of a piecewise exponential function.

from libc.math cimport INFINITY, ceil, exp, expm1, fabs, floor, isnan, log, log1p

# Below this tilt the closed forms cancel, and four terms of their series are exact to round-off.
cdef double SERIES_TILT = 0.1


cdef struct Moments:
    # Of one segment. t is the share of the way along it; `right` is E[t] and `left` is E[1 - t].
    double mass, left, right, variance


cdef inline (double, double) tilted(double s) noexcept nogil:
    """Return the mean and variance of the law on [0, 1] with density ∝ exp(-s t), s >= 0."""
    cdef double q = s * s
    if s < SERIES_TILT:
        return (
            0.5 - s * (1 / 12. - q * (1 / 720. - q * (1 / 30240. - q * (1 / 1209600.)))),
            1 / 12. - q * (1 / 240. - q * (1 / 6048. - q * (1 / 172800.))),
        )
    q = 1 / expm1(s)
    return 1 / s - q, 1 / (s * s) - q * (1 + q)


cdef inline Moments moments(double a, double b, double length, double step) noexcept nogil:
    """Return the moments of the segment whose log-density runs from `a` to `b`.

    A tilted real is a tilted integer plus an independent tilted fraction, so the sums follow
    from the integrals by taking the fraction's share out.
    """
    cdef Moments out
    cdef double s = fabs(b - a), r = 0, mean, unit_mean, unit_variance, p, q
    mean, out.variance = tilted(s)  # measured from the high end
    out.mass = length / (1 + s * (1 - mean))
    if step:
        r = step / length
        unit_mean, unit_variance = tilted(s * r)
        out.mass *= 1 + s * r * (1 - unit_mean)
        if s * r < 1:
            mean -= r * unit_mean
            out.variance -= r * r * unit_variance
        else:  # the same, with the terms that cancel left out
            p, q = 1 / expm1(s * r), 1 / expm1(s)
            mean, out.variance = r * p - q, r * r * p * (1 + p) - q * (1 + q)
    if b > a:
        out.mass *= exp(a * r + b * (1 - r))
        out.left, out.right = r + mean, 1 - r - mean
    else:
        out.mass *= exp(a)
        out.left, out.right = 1 - mean, mean
    return out


cdef inline double between(double u, double v, double a, double b, double x) noexcept nogil:
    """Interpolate from the higher end, so that a vast negative log-value costs no digits."""
    if b > a:
        return b + (a - b) * ((v - x) / (v - u))
    return a + (b - a) * ((x - u) / (v - u))


cdef inline Py_ssize_t locate(const double *table, Py_ssize_t size, double x) noexcept nogil:
    """Return the last index below `size` whose entry is under `x`, or 0."""
    cdef Py_ssize_t low = 0, half
    while size > 1:
        half = size >> 1
        low += half * (table[low + half] < x)
        size -= half
    return low


def segment_moments(
    const double[::1] nodes, const double[::1] logs, double step, double[:, ::1] out
):
    """Write each segment's mass, E[1 - t], E[t] and Var[t] into the four rows of `out`."""
    cdef Py_ssize_t i
    cdef Moments m
    with nogil:
        for i in range(nodes.shape[0] - 1):
            if logs[i] == -INFINITY or logs[i + 1] == -INFINITY:
                m = Moments(0, 0.5, 0.5, 0)
            else:
                m = moments(logs[i], logs[i + 1], nodes[i + 1] - nodes[i], step)
            out[0, i], out[1, i], out[2, i], out[3, i] = m.mass, m.left, m.right, m.variance


cdef struct Table:
    # A law of mass 1, with the mass below each of its `last` + 1 nodes.
    const double *nodes
    const double *logs
    const double *below
    Py_ssize_t last
    double step


cdef inline double log_at(Table *law, Py_ssize_t i, double x) noexcept nogil:
    """Do as `between` does, but with no branch, which unsorted points would mispredict."""
    cdef double rise = law.logs[i + 1] - law.logs[i]
    cdef Py_ssize_t high = i + (rise > 0)
    return law.logs[high] + rise * ((x - law.nodes[high]) / (law.nodes[i + 1] - law.nodes[i]))


cdef inline double log_density(Table *law, double x) noexcept nogil:
    if x < law.nodes[0] or x > law.nodes[law.last] - law.step or (law.step and x != floor(x)):
        return -INFINITY
    return log_at(law, locate(law.nodes, law.last, x), x)


cdef inline double mass_up_to(Table *law, Py_ssize_t i, double x) noexcept nogil:
    """Return the mass below `x`, which lies past the start of segment `i`."""
    if x >= law.nodes[i + 1]:
        return law.below[i + 1]
    cdef double length = x - law.nodes[i], end = log_at(law, i, x), mass
    cdef double top = max(end, law.logs[i]), fall = fabs(end - law.logs[i])
    if law.step:
        mass = moments(law.logs[i], end, length, law.step).mass
    else:  # half the cost, since the other moments are not needed
        mass = exp(top) * length * (-expm1(-fall) / fall if fall else 1)
    return min(law.below[i] + mass, law.below[i + 1])


cdef inline double distribution(Table *law, double x) noexcept nogil:
    if law.step:
        x = floor(x) + 1
    return mass_up_to(law, locate(law.nodes, law.last, x), x) if x > law.nodes[0] else 0


cdef inline double quantile(Table *law, double q) noexcept nogil:
    if q <= 0:
        return law.nodes[0] - law.step
    if q >= 1:
        return law.nodes[law.last] - law.step
    cdef Py_ssize_t i = locate(law.below, law.last, q)
    cdef double u = law.nodes[i], v = law.nodes[i + 1], s = law.logs[i + 1] - law.logs[i], x
    cdef double share = (q - law.below[i]) / (law.below[i + 1] - law.below[i])
    if s > 1:
        x = v + (v - u) * (log(share + (1 - share) * exp(-s)) / s)
    else:
        x = u + (v - u) * (log1p(share * expm1(s)) / s if s else share)
    if not law.step:
        return min(max(x, u), v)
    # Round-off decides ties, so let the distribution function itself decide them.
    x = min(max(floor(x + 0.5), u + 1), v)
    return x - 1 if mass_up_to(law, i, x) >= q else x


def evaluate(
    int function,
    const double[::1] nodes,
    const double[::1] logs,
    const double[::1] below,
    double step,
    const double[::1] x,
    double[::1] out,
):
    """Write the log-density (`function` 0), distribution function (1) or quantile (2) at `x`."""
    cdef Table law = Table(&nodes[0], &logs[0], &below[0], nodes.shape[0] - 1, step)
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            if isnan(x[i]):
                out[i] = x[i]
            elif function == 0:
                out[i] = log_density(&law, x[i])
            elif function == 1:
                out[i] = distribution(&law, x[i])
            else:
                out[i] = quantile(&law, x[i])
