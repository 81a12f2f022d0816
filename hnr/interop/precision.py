"""Read constraints whose numbers were rounded to a short format, such as float32.

Ten lower bounds of 0.1 add up to more than 1 there, and an equality that follows from the others
no longer does. Taken as exact, the first leaves no point and the second loses a dimension.
"""

import numpy as np

from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import EmptyError

DOUBLE_EPS = float(np.finfo(np.float64).eps)
ROUNDINGS = 4  # the error of a number that took a few operations to compute, in units of eps


def rounded_polytope(body: Polytope, eps: float) -> Polytope:
    """Return the set that `body` stands for, if its numbers have the relative precision `eps`."""
    if eps <= DOUBLE_EPS:
        body.region()
        return body
    keep = _independent(np.c_[body.A_eq, body.b_eq], ROUNDINGS * eps)

    def widened(share: float) -> Polytope:
        def raised(limit: Array) -> Array:
            return limit * (1 + share * np.sign(limit))

        result = Polytope(
            body.A,
            raised(body.b),
            A_eq=body.A_eq[keep],
            b_eq=body.b_eq[keep],
            lb=-raised(-body.lb),
            ub=raised(body.ub),
        )
        result.region()
        return result

    try:
        return widened(0)
    except EmptyError:
        try:
            return widened(ROUNDINGS * eps)
        except EmptyError:
            body.region()  # its error names the rows as the user numbered them
            raise


def _independent(rows: Array, tolerance: float) -> np.ndarray:
    """Return the indices of rows from which the rest follow, to within the relative `tolerance`."""
    if len(rows) < 2:
        return np.arange(len(rows))
    from scipy.linalg import qr

    for axis in (0, 1):
        lengths = np.linalg.norm(rows, axis=axis, keepdims=True)
        rows = rows / np.where(lengths > 0, lengths, 1)
    triangle, order = qr(rows.T, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(np.diag(triangle)) > tolerance)])


def holds(body: Polytope, x: Array, eps: float) -> bool:
    """Tell whether `x` lies in `body`, but for the round-off of sums at the precision `eps`."""
    system = body.system
    value, slack = system.values(x), ROUNDINGS * eps * np.sqrt(len(x)) * system.sizes(x)
    return body.contains(x) or bool(
        ((value - slack <= system.hi) & (value + slack >= system.lo)).all()
    )
