"""The solutions of linear equations, in terms of some of the variables."""

from dataclasses import dataclass

import numpy as np

from hnr.bodies._elimination import ZERO, eliminate
from hnr.bodies.algebra import (
    compressed,
    log_det,
    product,
    row_maxima,
    suits_dense,
    whitening,
)
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.saddle import DIAGONALS, Saddle, sparse_log_det
from hnr.bodies.system import Indices, Mask, Matrix, is_sparse
from hnr.checks import Array


@dataclass(frozen=True, eq=False)
class Solutions:
    """The points ``x = offset + basis @ x[free]``. A fixed variable has a row of exact zeros.

    `independent` lists the equations that this rests on, and `doubtful` those among them that are
    all but dependent. `varies` marks the variables that change by more than round-off. The
    tangents, two of each, are typical errors in units of eps.
    """

    independent: Indices
    doubtful: Indices
    free: Indices
    varies: Mask
    basis: Matrix
    offset: Array
    basis_tangents: tuple[Matrix, ...]
    offset_tangents: Array

    @classmethod
    def of(
        cls, matrix: Matrix, right: Array, scale: Array, late: Mask | None = None, junk: bool = True
    ) -> "Solutions":
        """Solve for the variables of large `scale`, from short rows first and `late` rows last."""
        indptr, indices, data = compressed(matrix)
        length = indptr[1:] - indptr[:-1]
        order = (length if late is None else length + late * len(scale)).argsort(kind="stable")
        independent, doubtful, free, varies, indptr, indices, lanes, offset = eliminate(
            indptr, indices, data, right, scale, order, junk
        )
        shape = (len(scale), len(free))
        if not is_sparse(matrix) and suits_dense(shape, len(indices)):
            bases = np.zeros((3, *shape))
            bases[:, np.arange(shape[0]).repeat(indptr[1:] - indptr[:-1]), indices] = lanes
            basis, *tangents = bases
        else:
            from scipy import sparse

            basis, *tangents = (
                sparse.csr_array((lane, indices, indptr), shape, copy=True) for lane in lanes
            )
        return cls(
            independent, doubtful, free, varies, basis, offset[0], tuple(tangents), offset[1:]
        )

    @property
    def dim(self) -> int:
        return len(self.free)

    def place(self, x: Array) -> Array:
        """Return the solution that shares its free variables with `x`."""
        return self.offset + self.basis @ x[self.free]

    def drift(self, rows: Matrix, x: Array) -> Array:
        """Return the round-off in ``rows @ place(x)`` that comes from the equations, over eps."""
        pairs = zip(self.offset_tangents, self.basis_tangents, strict=True)
        first, second = (np.abs(rows @ (offset + basis @ x[self.free])) for offset, basis in pairs)
        return np.maximum(first, second)

    def growth(self, scale: Array) -> float:
        """Return the most that a variable cancels, if each ranges over its `scale`."""
        return float(((abs(self.basis) @ scale[self.free]) / scale).max())


@dataclass(frozen=True, eq=False)
class Hull:
    """Independent `equations` among a polytope's constraints, and their `solutions`."""

    equations: Sides
    solutions: Solutions
    doubtful: Sides

    @classmethod
    def of(cls, constraints: Constraints, equations: Sides, scale: Array) -> "Hull":
        solutions = Solutions.of(constraints.matrix[equations.row], equations.limit, scale)
        return cls(
            equations.take(solutions.independent), solutions, equations.take(solutions.doubtful)
        )

    def moves(self, constraints: Constraints, sides: Sides) -> Mask:
        """Tell which sides change, by more than round-off, from one solution to another."""
        solutions = self.solutions
        general = sides.row[sides.row < constraints.first_bound]
        rows = constraints.matrix[general]
        change = abs(rows)
        if self.equations.size and len(general):
            noise = product(change, abs(solutions.basis))
            for tangent in solutions.basis_tangents:
                noise += abs(product(rows, tangent))
            change = abs(product(rows, solutions.basis)) - ZERO * noise
        moves = np.concatenate([np.zeros(constraints.first_bound, bool), solutions.varies])
        moves[general] = row_maxima(change) > 0
        return moves[sides.row]

    def log_det(self, constraints: Constraints) -> float:
        """Return the log of the volume that the basis gives to a unit cube."""
        solutions = self.solutions
        solved = np.ones(constraints.size, bool)
        solved[solutions.free] = False
        if not (solved & solutions.varies).any():
            return 0.0
        if is_sparse(solutions.basis):
            # With equations [B C] the basis is [-inv(B) C; I], and det(N'N) = det(EE') / det(B)^2.
            rows = constraints.matrix[self.equations.row]
            both = Saddle(rows, np.ones(constraints.size, bool), DIAGONALS[1]).log_det()
            return both / 2 - sparse_log_det(rows[:, solved.nonzero()[0]])
        # With the basis [X; I], det(I + X'X) = det(I + XX'), so take the smaller.
        part = solutions.basis[solved & solutions.varies]
        part = part if len(part) > solutions.dim else part.T
        return -log_det(whitening(np.concatenate([part, np.eye(part.shape[1])]))[0])
