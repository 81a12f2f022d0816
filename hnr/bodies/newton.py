"""Weighted least squares over the inequalities, within the affine hull: one Newton step."""

from typing import Protocol

import numpy as np

from hnr import limits
from hnr.bodies.algebra import densify, native, product, row_maxima, scale_rows, whitening
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.hull import Hull, Solutions
from hnr.bodies.system import is_sparse
from hnr.checks import Array

PROBES = 6  # random directions; the longest gives an extent to within a small factor
REBASE_CONDITION = 100.0  # past this, the next step's Gram matrix might be too ill-conditioned
SPARSE_DIMENSION = 150  # below this a dense step is the faster
# A diagonal pivot is taken only where a variable matters little to its equations. Taking them all
# would form the normal equations, which lose the thin directions.
DIAGONAL = 1e-3
PIVOT_SHARE = 0.01


class Newton(Protocol):
    """With `A` the sides' outward normals and ``H = A' diag(weights)**2 A`` on the hull."""

    def factor(self, weights: Array) -> None:
        """Set the weights. Raises `LinAlgError` if `H` is singular."""

    def solve(self, force: Array) -> tuple[Array, Array]:
        """Return ``step = inv(H) @ A.T @ force`` in the user's coordinates, and ``A @ step``."""

    def probes(self) -> Array:
        """Return columns that are draws from the normal law of covariance ``inv(H)``."""


def newton_for(constraints: Constraints, hull: Hull, sides: Sides, sparse: bool) -> Newton:
    if sparse and is_sparse(constraints.matrix) and hull.solutions.dim >= SPARSE_DIMENSION:
        return SparseNewton(constraints, hull, sides)
    return DenseNewton(constraints, hull, sides)


def normals(count: int) -> Array:
    """Return the same standard normal numbers on every call, `PROBES` to a row."""
    return np.random.default_rng(0).standard_normal((count, PROBES))


class DenseNewton:
    """Works in coordinates that follow the body's shape, so that stretching it changes nothing."""

    def __init__(self, constraints: Constraints, hull: Hull, sides: Sides) -> None:
        self._basis = hull.solutions.basis
        limits.check("the dimension", hull.solutions.dim, limits.DIMENSION)
        rows = constraints.rows(sides)
        self._rows = densify(product(rows, self._basis) if hull.equations.size else rows)
        self._frame = self._inverse = np.eye(hull.solutions.dim)

    def factor(self, weights: Array) -> None:
        self._inverse, condition = whitening(self._rows * weights[:, None])
        if condition > REBASE_CONDITION:
            self._rows = product(self._rows, self._inverse)
            self._frame = product(self._frame, self._inverse)
            self._inverse = np.eye(len(self._frame))

    def solve(self, force: Array) -> tuple[Array, Array]:
        step = self._inverse @ ((force @ self._rows) @ self._inverse)
        return self._basis @ (self._frame @ step), self._rows @ step

    def probes(self) -> Array:
        return self._basis @ (self._frame @ (self._inverse @ normals(len(self._frame))))


class SparseNewton:
    """Keeps the equalities as constraints, and gives each inequality row a variable of its own."""

    def __init__(self, constraints: Constraints, hull: Hull, sides: Sides) -> None:
        from scipy import sparse

        self._hull, self._sides, self._matrix = hull.solutions, sides, constraints.matrix
        self._varying = varying = self._hull.varies.nonzero()[0]
        equations = self._matrix[hull.equations.row][:, varying]
        none = np.zeros(equations.shape[0])
        equations = equations[Solutions.of(equations, none, np.ones(len(varying))).independent]
        first_bound = constraints.first_bound
        general = np.unique(sides.row[sides.row < first_bound])
        self._links = sparse.block_array(
            [
                [equations, None],
                [self._matrix[general][:, varying], -sparse.eye_array(len(general))],
            ],
            format="csr",
        )
        self._variables = np.concatenate([first_bound + varying, general])

    def _gather(self, values: Array) -> Array:
        """Sum a value of each side over the sides of each variable."""
        return np.bincount(self._sides.row, values, self._matrix.shape[0])[self._variables]

    def factor(self, weights: Array) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        self._weights = weights
        total = np.sqrt(self._gather(weights * weights))
        self._scale = 1 / np.where(total > 0, total, total[total > 0].min())
        links = self._links @ sparse.diags_array(self._scale)
        links = scale_rows(links, 1 / row_maxima(abs(links)))
        diagonal = sparse.diags_array(DIAGONAL * (total > 0))
        self._system = sparse.block_array([[diagonal, links.T], [links, None]], format="csc")
        try:
            self._factors = native(
                1e4 * self._system.nnz,
                lambda: splu(
                    self._system,
                    permc_spec="MMD_AT_PLUS_A",
                    diag_pivot_thresh=PIVOT_SHARE,
                    relax=1,
                    panel_size=1,
                    options={"SymmetricMode": True},
                ),
            )
        except RuntimeError as error:
            raise np.linalg.LinAlgError(str(error)) from None

    def solve(self, force: Array) -> tuple[Array, Array]:
        right = np.zeros(self._system.shape[0])
        right[: len(self._scale)] = DIAGONAL * self._scale * self._gather(self._sides.sign * force)
        solution = self._factors.solve(right)
        solution += self._factors.solve(right - self._system @ solution)
        step = np.zeros(self._matrix.shape[1])
        step[self._varying] = (self._scale * solution[: len(self._scale)])[: len(self._varying)]
        return step, self._sides.sign * (self._matrix @ step)[self._sides.row]

    def probes(self) -> Array:
        steps = np.array(
            [self.solve(self._weights * row)[0] for row in normals(self._sides.size).T]
        )
        return self._hull.basis @ steps.T[self._hull.free]
