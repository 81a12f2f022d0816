"""Linear constraints in one two-sided form, with the names that the user knows them by."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array

Matrix: TypeAlias = Any  # a float64 ndarray, or a scipy.sparse.csr_array
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A row holds if it is off by at most ROW_TOLERANCE (|a|.|x| + |b|) + SUM_TOLERANCE sum|a| max|x|.
ROW_TOLERANCE = 1e-9
SUM_TOLERANCE = 1e-12
BLOCK_VALUES = 2**20  # row values held at once while testing many points
LEAST_BLOCK = 16
ROWS_IN_MESSAGE = 8  # the error's `rows` attribute has them all


def is_sparse(matrix: object) -> bool:
    """Tell whether `matrix` is one of SciPy's, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return hasattr(matrix, "nnz") and sparse is not None and sparse.issparse(matrix)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if is_sparse(matrix) else matrix


def stack(blocks: Sequence[Matrix]) -> Matrix:
    """Return the rows of all the blocks, sparse if any block is."""
    filled = [block for block in blocks if block.shape[0]] or blocks[:1]
    if len(filled) == 1:
        return filled[0]
    if not any(map(is_sparse, filled)):
        return np.concatenate(filled)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(block) for block in filled], format="csr")


def listing(items: Sequence[str]) -> str:
    """Join the first few items for a message."""
    rest = len(items) - ROWS_IN_MESSAGE
    return ", ".join(items[:ROWS_IN_MESSAGE]) + (f" and {rest} more" if rest > 0 else "")


@dataclass(frozen=True, eq=False)
class System:
    """The constraints ``lo <= [rows; I] @ x <= hi``: those of `A`, of `A_eq`, then the bounds.

    A constraint's index counts through all three. `inequalities` is the number of rows of `A`.
    """

    rows: Matrix
    lo: Array
    hi: Array
    inequalities: int
    names: Sequence[str]

    @property
    def lb(self) -> Array:
        return self.lo[self.rows.shape[0] :]

    @property
    def ub(self) -> Array:
        return self.hi[self.rows.shape[0] :]

    def values(self, x: Array) -> Array:
        """Return every constraint's value at `x`, or at each of its columns."""
        return np.concatenate([self.rows @ x, x])

    def sizes(self, x: Array) -> Array:
        """Return ``|a| . |x|`` for every constraint, which bounds the round-off in its value."""
        return np.concatenate([abs(self.rows) @ np.abs(x), np.abs(x)])

    def label(self, index: int, upper: bool) -> str:
        """Name one side of a constraint as the user wrote it."""
        count = self.rows.shape[0]
        if index < self.inequalities:
            return f"A[{index}]"
        if index < count:
            return f"A_eq[{index - self.inequalities}]"
        return f"{'ub' if upper else 'lb'}[{index - count}] ({self.names[index - count]})"

    def labels(self, indices: Iterable[int], upper: Iterable[Any]) -> list[str]:
        """Name several sides, each once. Equalities, which are seldom at fault, go last."""
        equalities = range(self.inequalities, self.rows.shape[0])
        sides = sorted(zip(indices, upper, strict=True), key=lambda s: (s[0] in equalities, s))
        return list(dict.fromkeys(self.label(*side) for side in sides))

    def failures(self, x: Array) -> Mask:
        """Tell which rows, bounds aside, fail at each column of `x` by more than the tolerance."""
        count, magnitude, size = self.rows.shape[0], abs(self.rows), np.abs(x)
        lo, hi, value = self.lo[:count, None], self.hi[:count, None], self.rows @ x
        right = np.where(np.isfinite(hi), np.abs(hi), 0)
        allowed = magnitude @ (ROW_TOLERANCE * size + SUM_TOLERANCE * size.max(axis=0))
        allowed += ROW_TOLERANCE * right
        return ~((value <= hi + allowed) & (value >= lo - allowed))

    def contains(self, points: Array) -> Mask:
        """Test each row of `points`. Bounds must hold exactly, and rows within the tolerance."""
        inside = np.asarray(((points >= self.lb) & (points <= self.ub)).all(axis=1))
        step = max(LEAST_BLOCK, BLOCK_VALUES // max(*self.rows.shape))
        with np.errstate(over="ignore", invalid="ignore"):
            for first in range(0, len(points), step):
                block = slice(first, first + step)
                inside[block] &= ~self.failures(points[block].T).any(axis=0)
        return inside

    def chord(self, x: Array, direction: Array) -> tuple[float, float]:
        """Return the range of `t` for which ``x + t * direction`` meets every constraint."""
        value, rate = self.values(x), self.values(direction)
        above, below = self.hi - value, self.lo - value
        if inside := self.contains(x[None])[0]:
            above, below = np.maximum(above, 0), np.minimum(below, 0)
        # A line along a flat body leaves its equalities by round-off alone, which must not end it.
        ones = self.sizes(np.ones_like(x))
        touching = np.minimum(above, -below) <= SUM_TOLERANCE * ones * np.abs(x).max()
        touching[len(value) - len(x) :] = (x == self.lb) | (x == self.ub)
        level = np.abs(rate) <= touching * SUM_TOLERANCE * ones * np.abs(direction).max()
        if not inside:
            missed = np.minimum(above, -below) < -ROW_TOLERANCE * self.sizes(x)
            if (level & missed).any():
                return np.inf, -np.inf
        with np.errstate(over="ignore"):
            ends = np.array([below, above])[:, ~level] / rate[~level]
        first, last = np.where(rate[~level] > 0, ends, ends[::-1])
        return float(first.max(initial=-np.inf)), float(last.min(initial=np.inf))
