"""Standard polytopes."""

import numpy as np

from hnr import checks, limits
from hnr.bodies.polytope import Polytope


def _size(n: int, most: int = limits.DIMENSION) -> int:
    n = checks.count("n", n, 1)
    limits.check("n", n, most)
    return n


def cube(n: int) -> Polytope:
    """Return the cube ``[-1, 1]**n``.

    Examples
    --------
    >>> cube(3).chord([0, 0, 0], [1, 0, 0])
    (-1.0, 1.0)
    """
    ones = np.ones(_size(n))
    return Polytope(lb=-ones, ub=ones)


def simplex(n: int) -> Polytope:
    """Return the simplex ``x >= 0, sum(x) <= 1`` in `n` dimensions.

    Examples
    --------
    >>> simplex(3).interior_point().round(2)
    array([0.25, 0.25, 0.25])
    """
    return Polytope(np.ones((1, _size(n))), 1, lb=0)


def cross_polytope(n: int) -> Polytope:
    """Return the unit ball of the L1 norm in `n` dimensions, which has ``2**n`` facets.

    Examples
    --------
    >>> cross_polytope(3).A.shape
    (8, 3)
    """
    n = _size(n, limits.ROWS.bit_length() - 1)
    signs = np.indices((2,) * n, dtype=np.int8).reshape(n, -1).T
    return Polytope(1 - 2 * signs, 1)


def birkhoff(n: int) -> Polytope:
    """Return the doubly stochastic `n` x `n` matrices, each flattened row by row.

    Examples
    --------
    >>> body = birkhoff(4)
    >>> body.ambient_dim, body.dim
    (16, 9)
    """
    n = _size(n, int(limits.DIMENSION**0.5) + 1)
    sums = np.vstack([np.repeat(np.eye(n), n, axis=1), np.tile(np.eye(n), n)])
    return Polytope(A_eq=sums, b_eq=1, lb=0)
