# Loops over the cells of a histogram.

from libc.math cimport INFINITY, fabs, log

cdef enum:
    MOST_RATIOS = 16


def merge_ties(double[::1] values, double[::1] masses):
    """Move the distinct sorted `values` to the front, with their summed `masses`. Count them."""
    cdef Py_ssize_t i, last = 0
    with nogil:
        for i in range(1, values.shape[0]):
            if values[i] == values[last]:
                masses[last] += masses[i]
            else:
                last += 1
                values[last], masses[last] = values[i], masses[i]
    return last + 1


def fit_lines(
    const double[::1] edges,
    const double[::1] masses,
    const Py_ssize_t[::1] breaks,
    double[:, ::1] out,
):
    """Fit a non-negative line to the cells between each two `breaks`, by mass and mean.

    The rows of `out` get the mass; the tilt c, where the density is ∝ 1 + c (2 t - 1) for t in
    [0, 1]; and the largest error of the line over any interval.
    """
    cdef Py_ssize_t i, j
    cdef double u, length, mass, moment, tilt, t, seen, gap, low, high
    with nogil:
        for i in range(breaks.shape[0] - 1):
            u = edges[breaks[i]]
            length = edges[breaks[i + 1]] - u
            mass = moment = seen = low = high = 0
            for j in range(breaks[i], breaks[i + 1]):
                mass += masses[j]
                moment += masses[j] * ((edges[j] - u) + (edges[j + 1] - u))
            tilt = min(max(3 * (moment / length / mass - 1), -1.0), 1.0) if mass > 0 else 0
            for j in range(breaks[i], breaks[i + 1]):
                seen += masses[j]
                t = (edges[j + 1] - u) / length
                gap = seen - mass * t * (1 + tilt * (t - 1))
                low, high = min(low, gap), max(high, gap)
            out[0, i], out[1, i], out[2, i] = mass, tilt, high - low


def largest_union(const double[::1] excess, double price):
    """Return the sum of `excess` over the best union of intervals, if each extra one has a price.

    The best unions so far are kept as (score, sum): one that may have ended, and one still open.
    """
    cdef Py_ssize_t i
    cdef double score = 0, total = 0, open_score = 0, open_total = 0
    with nogil:
        for i in range(excess.shape[0]):
            if open_score < 0:
                open_score = open_total = 0
            if open_score < score - price:
                open_score, open_total = score - price, total
            open_score += excess[i]
            open_total += excess[i]
            if open_score > score:
                score, total = open_score, open_total
    return total


def likeliest_ratios(
    const double[::1] seen,
    const double[::1] expected,
    const double[::1] ratios,
    double entry,
    double switch,
    double band,
    unsigned char[:, ::1] origins,
    Py_ssize_t[::1] states,
):
    """Find which of `ratios` to its expected mass each cell follows, by Viterbi's algorithm.

    The score is Poisson's log-likelihood. `ratios[0]` is 1. A run of others costs `entry` to
    begin, and `switch` for each change within it. A stretch whose own ratio is within `band` of
    1 only joined two runs, and gets state 0. `origins` is scratch, a row for each cell.
    """
    cdef Py_ssize_t i, s, leader = 0, count = min(ratios.shape[0], <Py_ssize_t> MOST_RATIOS)
    cdef Py_ssize_t source, start = 0
    cdef double scores[MOST_RATIOS]
    cdef double logs[MOST_RATIOS]
    cdef double offer, top, data = 0, fit = 0
    with nogil:
        for s in range(count):
            scores[s], logs[s] = -INFINITY, log(ratios[s])
        scores[0] = 0
        for i in range(seen.shape[0]):
            top = scores[leader]
            source, offer = 0, scores[0] - entry
            for s in range(1, count):
                if scores[s] - switch > offer:
                    source, offer = s, scores[s] - switch
            origins[i, 0], scores[0], leader = <unsigned char> leader, 0, 0
            for s in range(1, count):
                origins[i, s] = <unsigned char> (source if offer > scores[s] else s)
                scores[s] = max(scores[s], offer) - top
                scores[s] += seen[i] * logs[s] - expected[i] * (ratios[s] - 1)
                if scores[s] > scores[leader]:
                    leader = s
        for i in range(seen.shape[0] - 1, -1, -1):
            states[i] = leader
            leader = origins[i, leader]
        for i in range(seen.shape[0]):
            data += seen[i]
            fit += expected[i]
            if i + 1 == seen.shape[0] or states[i + 1] != states[i]:
                if fabs(data - fit) < band * fit:
                    for s in range(start, i + 1):
                        states[s] = 0
                start, data, fit = i + 1, 0, 0
