# The shortest path of Theorem 10: the L1 distance from lines to exponentials, and relaxation.

from libc.math cimport ceil, exp, expm1, fabs, log

cdef double CROSSING = 1e-5  # of a piece's length; the error of the distance is its square
TIE = 1e-7  # many paths are equally near; the first wins, whatever the round-off
cdef int MOST_CROSSING_STEPS = 40


cdef struct Pair:
    # On [0, length): the line g + slope x, and the exponential of log h + rate x. That runs from
    # `start` to `end`, and its mass up to x is its rise times `scale`.
    double g, slope, log_h, rate, start, end, scale, length, step


cdef inline double surplus(Pair *p, double x, double height) noexcept nogil:
    """Return the exponential's mass less the line's on [0, x), given the former's height at x."""
    cdef double mass
    if fabs(p.rate * x) > 1e-6:
        mass = (height - p.start) * p.scale
    else:
        mass = p.start * x * (1 + p.rate * (x - p.step) / 2)
    return mass - x * (p.g + p.slope * (x - p.step) / 2)


cdef double surplus_to_crossing(Pair *p, double x, double height) noexcept nogil:
    """Return the surplus up to the crossing next to the end `x`, where the exponential is higher.

    Their difference is convex, so Newton's method approaches the crossing from that end.
    """
    cdef double move
    for _ in range(MOST_CROSSING_STEPS):
        move = (height - p.g - p.slope * x) / (p.rate * height - p.slope)
        if not 0 <= x - move <= p.length:
            break
        x -= move
        height = exp(p.log_h + p.rate * x)
        if fabs(move) < CROSSING * p.length:
            break
    if p.step:
        x = ceil(x)
        height = exp(p.log_h + p.rate * x)
    return surplus(p, x, height)


cdef inline double piece_distance(Pair *p, double total) noexcept nogil:
    """Return the L1 distance, given the `total` surplus.

    The line is on top over one interval at most (Claim 13).
    """
    cdef double first = 0, last = total, x
    cdef bint above_start = p.start > p.g, above_end = p.end > p.g + p.slope * p.length
    if above_start and above_end:
        if p.rate * p.start >= p.slope or p.rate * p.end <= p.slope:
            return total
        x = (log(p.slope / p.rate) - p.log_h) / p.rate  # where the difference is least
        if p.slope / p.rate >= p.g + p.slope * x:
            return total
    if above_start:
        first = surplus_to_crossing(p, 0, p.start)
    if above_end:
        last = surplus_to_crossing(p, p.length, p.end)
    return total - 2 * (last - first)


def relax(
    const double[:, ::1] pieces,
    double step,
    double reward,
    const Py_ssize_t[::1] places,
    const double[::1] levels,
    const double[::1] heights,
    const Py_ssize_t[::1] tails,
    const Py_ssize_t[::1] heads,
    double[::1] best,
    unsigned char[::1] taken,
):
    """Lower `best` at each edge's head through its tail, in order, and mark the edges `taken`.

    A row of `pieces` holds a break of g, its value and slope from there, and its mass below. A
    vertex lies at the break `places`, at the log-density `levels`, whose exponential is `heights`.
    An edge costs its L1 distance from g, less `reward` times its surplus of mass.
    """
    cdef Py_ssize_t e, j, tail, head, first, last
    cdef double cost, mass, length, tie = TIE
    cdef Pair p
    p.step = step
    with nogil:
        for e in range(tails.shape[0]):
            tail, head, taken[e] = tails[e], heads[e], False
            cost = best[tail]
            if cost >= best[head]:
                continue
            first, last = places[tail], places[head]
            length = pieces[last, 0] - pieces[first, 0]
            p.rate = (levels[head] - levels[tail]) / length
            p.scale = 1 / (expm1(p.rate) if step else p.rate)
            if fabs(p.rate * length) > 1e-6:  # the masses alone rule most edges out
                mass = (heights[head] - heights[tail]) * p.scale
                mass -= pieces[last, 3] - pieces[first, 3]
                if cost + fabs(mass) - reward * mass >= best[head]:
                    continue
            p.log_h, p.start = levels[tail], heights[tail]
            for j in range(first, last):
                p.g, p.slope, p.length = pieces[j, 1], pieces[j, 2], pieces[j + 1, 0] - pieces[j, 0]
                p.end = heights[head] if j == last - 1 else exp(p.log_h + p.rate * p.length)
                mass = surplus(&p, p.length, p.end)
                cost += piece_distance(&p, mass) - reward * mass
                if cost >= best[head]:
                    break
                p.log_h, p.start = p.log_h + p.rate * p.length, p.end
            if cost < best[head] - tie:
                best[head], taken[e] = cost, True
