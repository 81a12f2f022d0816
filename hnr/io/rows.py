"""Build a polytope from rows in the form that models and linear programs share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import limits
from hnr.bodies import system
from hnr.bodies.polytope import Polytope
from hnr.errors import InputError
from hnr.io.source import quote


def quoted(names: Sequence[str]) -> str:
    """Return the first few of `names`, for a message."""
    return system.listing([quote(name) for name in names])


def refuse_integers(names: Sequence[str]) -> None:
    """Refuse the named variables, if any, for not being continuous."""
    if names:
        raise InputError(
            f"integer, binary or semi-continuous variables make the set non-convex: {quoted(names)}"
        )


def positions(kind: str, names: Iterable[str]) -> dict[str, int]:
    """Return the position of each name, which must be unique."""
    counts = Counter(names)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"more than one {kind} is called {quoted(repeated)}")
    return {name: position for position, name in enumerate(counts)}


def sparse_matrix(entries: Sequence[tuple[int, int, float]], rows: int, columns: int) -> Any:
    """Return the matrix of (row, column, value) entries. Repeats add up."""
    from scipy.sparse import csr_array

    table = np.array(entries, dtype=[("row", np.intp), ("column", np.intp), ("value", float)])
    return csr_array((table["value"], (table["row"], table["column"])), shape=(rows, columns))


def between(
    matrix: Any,
    low: ArrayLike,
    high: ArrayLike,
    lb: ArrayLike,
    ub: ArrayLike,
    names: Sequence[str] | None,
) -> Polytope:
    """Return the set ``low <= matrix @ x <= high``, ``lb <= x <= ub``."""
    from scipy.sparse import csr_array, vstack

    if not matrix.shape[1]:
        raise InputError("it has no variables")
    limits.check("the number of rows", matrix.shape[0], limits.ROWS)
    limits.check("the number of variables", matrix.shape[1], limits.VARIABLES)
    matrix = csr_array(matrix, dtype=np.float64)
    low, high = (np.broadcast_to(side, matrix.shape[:1]).astype(float) for side in (low, high))
    equal = (low == high) & np.isfinite(low)
    upper = np.flatnonzero(~equal & (high != np.inf))
    lower = np.flatnonzero(~equal & (low != -np.inf))
    rows: dict[str, Any] = {}
    if equal.any():
        rows.update(A_eq=matrix if equal.all() else matrix[np.flatnonzero(equal)], b_eq=low[equal])
    if upper.size or lower.size:
        rows.update(A=vstack([matrix[upper], -matrix[lower]]), b=np.r_[high[upper], -low[lower]])
    return Polytope(**rows, lb=lb, ub=ub, names=names)
