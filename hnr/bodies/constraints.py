"""A polytope's constraints as the presolve works on them: scaled, and with their round-off."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hnr.bodies.algebra import EPS, row_maxima, scale_rows, suits_dense
from hnr.bodies.system import Indices, Mask, Matrix, System, dense, is_sparse, listing, stack
from hnr.checks import Array
from hnr.errors import EmptyError, PrecisionError

# A centre must clear each facet by this many times its round-off, or float64 blurs the law.
RESOLVED_ULPS = 128


class Sides(NamedTuple):
    """Inequalities ``sign * (matrix[index] @ x) <= sign * limit``, or else equalities."""

    row: Indices
    sign: Array
    limit: Array

    def take(self, which: Indices | Mask) -> "Sides":
        return Sides(self.row[which], self.sign[which], self.limit[which])

    def join(self, other: "Sides") -> "Sides":
        pairs: Any = zip(self, other, strict=True)
        return Sides._make(map(np.concatenate, pairs))

    @property
    def size(self) -> int:
        return len(self.row)


@dataclass(frozen=True, eq=False)
class Constraints:
    """The rows of a `System`, each scaled by a power of two, then a unit row for each variable."""

    system: System
    matrix: Matrix
    scale: Array
    equalities: Sides
    inequalities: Sides
    _magnitude: Matrix = field(repr=False)

    @classmethod
    def of(cls, system: System) -> "Constraints":
        rows = system.rows
        count, size = rows.shape
        nonzeros = rows.nnz if is_sparse(rows) else np.count_nonzero(rows)
        if suits_dense((count + size, size), nonzeros + size):
            matrix = np.concatenate([dense(rows), np.eye(size)])
        else:
            from scipy import sparse

            matrix = stack([sparse.csr_array(rows), sparse.eye_array(size, format="csr")])
        scale = np.ldexp(1.0, np.minimum(1 - np.frexp(row_maxima(abs(matrix)))[1], 1023))
        matrix, lo, hi = scale_rows(matrix, scale), system.lo * scale, system.hi * scale
        equal = (lo == hi) & np.isfinite(hi)
        fixed, upper, lower = (
            mask.nonzero()[0] for mask in (equal, ~equal & (hi < np.inf), ~equal & (lo > -np.inf))
        )
        sign = np.ones(len(upper) + len(lower))
        sign[len(upper) :] = -1
        sides = Sides(np.concatenate([upper, lower]), sign, np.concatenate([hi[upper], lo[lower]]))
        stated = Sides(fixed, np.ones(len(fixed)), hi[fixed])
        constraints = cls(system, matrix, scale, stated, sides, abs(matrix))
        for ends, side, never in ((hi, 1.0, -np.inf), (lo, -1.0, np.inf)):
            if (ends == never).any():
                row = (ends == never).nonzero()[0][:1]
                raise constraints.empty(Sides(row, np.array([side]), ends[row]))
        return constraints

    @property
    def size(self) -> int:
        """The number of variables."""
        return self.matrix.shape[1]

    @property
    def first_bound(self) -> int:
        """The index of the first unit row."""
        return self.system.rows.shape[0]

    @cached_property
    def sides(self) -> Sides:
        """The equalities, then the inequalities."""
        return self.equalities.join(self.inequalities)

    @cached_property
    def _spread(self) -> Array:
        """Round-off in a sum grows as the square root of the number of its terms."""
        if is_sparse(self.matrix):
            return np.sqrt(np.diff(self.matrix.indptr))
        return np.sqrt((self.matrix != 0).sum(axis=1))

    def rows(self, sides: Sides) -> Matrix:
        """Return the outward normal of each side."""
        return scale_rows(self.matrix[sides.row], sides.sign)

    def slack(self, sides: Sides, x: Array) -> Array:
        return sides.sign * (sides.limit - (self.matrix @ x)[sides.row])

    def noise(self, sides: Sides, x: Array, extent: Array | float = 0.0) -> Array:
        """Return the round-off in each slack, anywhere within `extent` of `x`."""
        terms = (self._magnitude @ (np.abs(x) + extent))[sides.row]
        return EPS * np.maximum(terms, self._spread[sides.row] * np.abs(sides.limit))

    def labels(self, sides: Sides) -> list[str]:
        """Name the sides as the user wrote them. A fixed variable has both its bounds named."""
        both = np.isin(sides.row, self.equalities.row)
        rows = [*sides.row.tolist(), *sides.row[both].tolist()]
        return self.system.labels(rows, [*(sides.sign > 0), *(sides.sign[both] < 0)])

    def empty(self, sides: Sides) -> EmptyError:
        labels = self.labels(sides)
        return EmptyError(f"the body is empty: no point meets all of {listing(labels)}", labels)

    def undecided(self, sides: Sides, question: str = "leave any room") -> PrecisionError:
        labels = self.labels(sides)
        return PrecisionError(
            f"float64 cannot decide whether these rows {question}: {listing(labels)}. "
            "State an intended equality in A_eq, or shift and scale the variables so that "
            "the body is near the origin",
            labels,
        )
