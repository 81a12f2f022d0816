# Maximise sum(w log f) - integral(f) over concave log f with knots among the nodes.
#
# This is the active-set method of Dümbgen, Hüsler and Rufibach: Newton's method on the values at
# the knots, whose Hessian is tridiagonal; a knot goes when it straightens, and one comes wherever
# a new bend would raise the likelihood.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free, malloc

cdef double SOLVED = 1e-22  # a Newton decrement that leaves gradients near 1e-11 of the mass
cdef double VISIBLE = 1e-13  # a smaller gain drowns in the round-off of the likelihood
cdef int MOST_ROUNDS = 200  # of adding knots; about 20 suffice, so this only ends a cycle
cdef int MOST_STEPS = 200  # of Newton's method; a step can double a slope, and 2^200 is ample
cdef Py_ssize_t SIGNAL_WORK = 1 << 20  # segments between looks for Ctrl-C: some 20 ms


cdef struct Knot:
    Py_ssize_t node
    double x, value, weight, gradient, diagonal, upper, move


cdef inline double slope_drop(Knot *k, double before, double here, double after) noexcept nogil:
    """Return how far `here` lies above the chord between the neighbours of knot `k`."""
    return here - between((k - 1).x, k[1].x, before, after, k.x)


cdef double objective(Knot *knots, Py_ssize_t count, double t, double step) noexcept nogil:
    """Return the likelihood after a share `t` of the move, less its linear term at t = 0."""
    cdef double total = t * knots[count - 1].weight * knots[count - 1].move
    cdef Knot *k
    cdef Py_ssize_t i
    for i in range(count - 1):
        k = knots + i
        total += t * k.weight * k.move
        total -= moments(k.value + t * k.move, k[1].value + t * k[1].move, k[1].x - k.x, step).mass
    return total


cdef (double, double) newton_move(Knot *knots, Py_ssize_t count, double step) noexcept nogil:
    """Set each knot's `move`. Return the Newton decrement and the present mass."""
    cdef Py_ssize_t i
    cdef Knot *k
    cdef Moments m
    cdef double top = -INFINITY, mass = 0, decrement = 0, factor
    for i in range(count):
        knots[i].gradient, knots[i].diagonal = knots[i].weight, 0
        top = max(top, knots[i].value)
    for i in range(count - 1):
        k = knots + i
        m = moments(k.value, k[1].value, k[1].x - k.x, step)
        mass += m.mass
        k.gradient -= m.mass * m.left
        k[1].gradient -= m.mass * m.right
        k.diagonal += m.mass * (m.left * m.left + m.variance)
        k[1].diagonal += m.mass * (m.right * m.right + m.variance)
        k.upper = m.mass * (m.left * m.right - m.variance)
    for i in range(count):
        k = knots + i
        # Damping that vanishes at the optimum, and bounds the move where the mass underflows.
        k.diagonal += fabs(k.gradient) / (10 + 2 * (top - k.value)) + 1e-13 * k.diagonal + 1e-300
        k.move = k.gradient
        if i:
            factor = (k - 1).upper / (k - 1).diagonal
            k.diagonal -= factor * (k - 1).upper
            k.move -= factor * (k - 1).move
    for i in range(count - 1, -1, -1):
        k = knots + i
        k.move = (k.move - (k.upper * k[1].move if i < count - 1 else 0)) / k.diagonal
        decrement += k.move * k.gradient
    return decrement, mass


cdef void remove(Knot *knots, Py_ssize_t count, Py_ssize_t index) noexcept nogil:
    cdef Knot *k = knots + index
    cdef Py_ssize_t i
    (k - 1).weight += k.weight * ((k[1].x - k.x) / (k[1].x - (k - 1).x))
    k[1].weight += k.weight * ((k.x - (k - 1).x) / (k[1].x - (k - 1).x))
    for i in range(index, count - 1):
        knots[i] = knots[i + 1]


cdef int spend(Py_ssize_t *work, Py_ssize_t amount) except -1 nogil:
    work[0] += amount
    if work[0] > SIGNAL_WORK:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef Py_ssize_t climb(
    Knot *knots, Py_ssize_t count, double step, double solved, Py_ssize_t *work
) except -1 nogil:
    """Find the best concave values on these knots. Return how many knots remain."""
    cdef Py_ssize_t i, blocker
    cdef int steps = 0
    cdef double decrement, mass, t, change, room
    cdef Knot *k
    while steps < MOST_STEPS:
        spend(work, count)
        decrement, mass = newton_move(knots, count, step)
        if not decrement > solved:
            break
        t, blocker = 1, 0
        for i in range(1, count - 1):
            k = knots + i
            change = slope_drop(k, (k - 1).move, k.move, k[1].move)
            if change < 0:
                room = max(slope_drop(k, (k - 1).value, k.value, k[1].value), 0.0)
                if room < -t * change:
                    t, blocker = room / -change, i
        while t * decrement > VISIBLE:
            if objective(knots, count, t, step) + mass >= 0.1 * t * decrement:
                break
            t, blocker = t / 2, 0
        for i in range(count):
            knots[i].value += t * knots[i].move
        if blocker:
            remove(knots, count, blocker)
            count -= 1
        else:
            steps += 1
    return count


cdef void gather(
    Knot *knots, Py_ssize_t count, const double *nodes, const double *weights
) noexcept nogil:
    """Share each node's weight between the knots beside it, which keeps the likelihood."""
    cdef Py_ssize_t i, j
    cdef Knot *k
    cdef double left, right
    knots[0].weight = weights[knots[0].node]
    for i in range(count - 1):
        k, left, right = knots + i, 0, 0
        for j in range(k.node + 1, k[1].node):
            left += weights[j] * (k[1].x - nodes[j])
            right += weights[j] * (nodes[j] - k.x)
        k.weight += left / (k[1].x - k.x)
        k[1].weight = weights[k[1].node] + right / (k[1].x - k.x)


cdef Py_ssize_t best_bend(
    Knot *k, const double *nodes, const double *weights, double step, double tolerance,
    double *logs, double *gains,
) noexcept nogil:
    """Fill `logs` and `gains` from knot `k` to the next. Return the node to bend at, or 0.

    A node's gain is the likelihood's derivative along the tent that has its apex there and a
    unit drop in slope. `tolerance` applies to the tent of unit height.
    """
    cdef Py_ssize_t j, first = k.node, last = k[1].node, best = 0
    cdef double u = k.x, v = k[1].x, total = 0, carried = 0, top = 0, excess, rise, fall
    cdef Moments m
    logs[first], logs[last], gains[first], gains[last] = k.value, k[1].value, 0, 0
    for j in range(first + 1, last):
        logs[j] = between(u, v, k.value, k[1].value, nodes[j])
    for j in range(first, last):
        m = moments(logs[j], logs[j + 1], nodes[j + 1] - nodes[j], step)
        if j > first:
            gains[j] = weights[j] - carried - m.mass * m.left
            total += gains[j] * (v - nodes[j])
        carried = m.mass * m.right
    rise = 0
    for j in range(first + 1, last):
        excess = gains[j]
        rise += excess * (nodes[j] - u)
        total -= excess * (v - nodes[j])
        fall = (v - nodes[j]) / (v - u)
        gains[j] = rise * fall + total * ((nodes[j] - u) / (v - u))
        if gains[j] > top and gains[j] > tolerance * (nodes[j] - u) * fall:
            top, best = gains[j], j
    return best


def maximise(
    const double[::1] nodes,
    const double[::1] weights,
    double step,
    double tolerance,
    double[::1] logs,
    unsigned char[::1] bends,
    double[::1] gains,
):
    """Turn `logs`, which is concave and bends only where `bends` is set, into the maximiser.

    `bends` is updated, and `gains` gets each node's gain (see best_bend).
    """
    cdef Py_ssize_t size = nodes.shape[0], count = 0, work = 0, i, j
    cdef int turn
    cdef bint grown
    cdef double solved = max(SOLVED, 0.01 * tolerance * tolerance)
    cdef Knot *knots = <Knot *> malloc(size * sizeof(Knot))
    if knots == NULL:
        raise MemoryError
    try:
        with nogil:
            bends[0] = bends[size - 1] = True
            for turn in range(MOST_ROUNDS):
                count = 0
                for j in range(size):
                    if bends[j]:
                        knots[count].node, knots[count].x = j, nodes[j]
                        knots[count].value = logs[j]
                        count += 1
                        bends[j] = False
                gather(knots, count, &nodes[0], &weights[0])
                count = climb(knots, count, step, solved, &work)
                grown = False
                bends[size - 1] = True
                for i in range(count - 1):
                    bends[knots[i].node] = True
                    j = best_bend(
                        knots + i, &nodes[0], &weights[0], step, tolerance, &logs[0], &gains[0]
                    )
                    if j and turn < MOST_ROUNDS - 1:
                        bends[j] = grown = True
                if not grown:
                    break
                spend(&work, size)
    finally:
        free(knots)


def bin_linearly(
    const double[::1] values,
    const double[::1] masses,
    const Py_ssize_t[::1] chosen,
    double[::1] weights,
    double[::1] inner,
):
    """Share the masses between the `chosen` values, which include the first and the last.

    Writes each chosen value's `weights`, and the mass strictly between it and the next.
    """
    cdef Py_ssize_t i, j
    cdef double u, v, left, right, total
    with nogil:
        weights[0] = masses[0]
        for i in range(chosen.shape[0] - 1):
            u, v, left, right, total = values[chosen[i]], values[chosen[i + 1]], 0, 0, 0
            for j in range(chosen[i] + 1, chosen[i + 1]):
                left += masses[j] * (v - values[j])
                right += masses[j] * (values[j] - u)
                total += masses[j]
            weights[i] += left / (v - u)
            weights[i + 1] = masses[chosen[i + 1]] + right / (v - u)
            inner[i] = total
