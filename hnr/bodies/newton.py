"""Weighted least squares over the inequalities, within the affine hull: one Newton step."""

from typing import Protocol

import numpy as np

from hnr.bodies.algebra import densify, product, whitening
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.hull import Hull, Solutions
from hnr.bodies.saddle import DIAGONALS, Saddle
from hnr.bodies.system import Indices, is_sparse
from hnr.checks import Array

PROBES = 6  # random directions; the longest gives an extent to within a small factor
REBASE_CONDITION = 100.0  # past this, the next step's Gram matrix might be too ill-conditioned
SPARSE_ERROR = 1e-3  # the share of any slack by which a step may be wrong
SPARSE_DIMENSION = 150  # below this a dense step is the faster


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
    return _FIRST_NORMALS[:count] if count <= len(_FIRST_NORMALS) else _draw(count)


def _draw(count: int) -> Array:
    return np.random.default_rng(0).standard_normal((count, PROBES))


_FIRST_NORMALS = _draw(256)  # seeding a generator would take a twentieth of a small presolve


class DenseNewton:
    """Works in coordinates that follow the body's shape, so that stretching it changes nothing."""

    def __init__(self, constraints: Constraints, hull: Hull, sides: Sides) -> None:
        self._basis = hull.solutions.basis
        rows = constraints.rows(sides)
        self._rows = densify(product(rows, self._basis) if hull.equations.size else rows)
        self._frame: Array = np.eye(hull.solutions.dim)
        self._inverse: Array = self._frame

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
        self._diagonals: tuple[float, ...] = DIAGONALS
        self._order: Indices | None = None
        self._normals = normals(sides.size)
        self._variables = np.concatenate([first_bound + varying, general])

    def _gather(self, values: Array) -> Array:
        """Sum a value of each side over the sides of each variable."""
        return np.bincount(self._sides.row, values, self._matrix.shape[0])[self._variables]

    def factor(self, weights: Array) -> None:
        from scipy import sparse

        self._weights = weights
        total = np.sqrt(self._gather(weights * weights))
        self._scale = 1 / np.where(total > 0, total, total[total > 0].min())
        links = self._links @ sparse.diags_array(self._scale)
        while True:
            last = len(self._diagonals) == 1
            try:
                self._saddle = Saddle(links, total > 0, self._diagonals[0], self._order)
                self._order = self._saddle.order
                if last or self._is_accurate():
                    return
            except np.linalg.LinAlgError:
                if last:
                    raise
            self._diagonals = self._diagonals[1:]

    def _is_accurate(self) -> bool:
        """Tell whether a random step keeps to the hull, as measured by the slacks."""
        step = self.solve(self._weights * self._normals[:, 0])[0]
        off = self._matrix @ (step - self._hull.basis @ step[self._hull.free])
        return bool(np.abs(off[self._sides.row] * self._weights).max() < SPARSE_ERROR)

    def solve(self, force: Array) -> tuple[Array, Array]:
        scaled = self._saddle.solve(self._scale * self._gather(self._sides.sign * force))
        step = np.zeros(self._matrix.shape[1])
        step[self._varying] = (self._scale * scaled)[: len(self._varying)]
        return step, self._sides.sign * (self._matrix @ step)[self._sides.row]

    def probes(self) -> Array:
        steps = np.array([self.solve(self._weights * row)[0] for row in self._normals.T])
        return self._hull.basis @ steps.T[self._hull.free]
