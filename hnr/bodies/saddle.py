"""Sparse factorisations, for polytopes with many equalities."""

from typing import Any

import numpy as np

from hnr.bodies.algebra import native, row_maxima, scale_rows
from hnr.bodies.system import Indices, Mask, Matrix
from hnr.checks import Array

DIAGONALS = (1.0, 1e-4, 1e-8, 1e-12)  # of a saddle system, from the fastest to the most accurate
PIVOT_SHARE = 0.01  # a diagonal entry is the pivot if it is this share of its column
OPERATIONS_PER_ENTRY = 1e5  # of a factorisation, roughly and at worst


def _factor(matrix: Matrix, **options: Any) -> Any:
    from scipy.sparse.linalg import splu

    try:
        return native(OPERATIONS_PER_ENTRY * matrix.nnz, lambda: splu(matrix.tocsc(), **options))
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from None


def _log_det(factors: Any) -> float:
    return float(np.log(np.abs(factors.U.diagonal())).sum())


def sparse_log_det(matrix: Matrix) -> float:
    """Return the log of the size of the determinant."""
    return _log_det(_factor(matrix))


class Saddle:
    """Minimises ``|x[weighted]|**2 / 2 - force @ x`` subject to ``rows @ x == 0``.

    The objective is scaled by `diagonal`, which steers the pivots. At 1 they form the normal
    equations, which are sparsest but square the condition number. Smaller values lose less.
    `order` is that of an earlier system with the same pattern, and saves finding one.
    """

    def __init__(
        self, rows: Matrix, weighted: Mask, diagonal: float, order: Indices | None = None
    ) -> None:
        from scipy import sparse

        self._sizes, self._count, self._diagonal = row_maxima(abs(rows)), len(weighted), diagonal
        rows = scale_rows(rows.tocsr(copy=True), 1 / self._sizes).tocoo()
        own, size = np.arange(self._count), self._count + rows.shape[0]
        self._place = np.arange(size) if order is None else order
        i = self._place[np.concatenate([own, rows.row + self._count, rows.col])]
        j = self._place[np.concatenate([own, rows.col, rows.row + self._count])]
        data = np.concatenate([diagonal * weighted, rows.data, rows.data])
        self._matrix = sparse.csc_array(
            (data, (i.astype(np.intc), j.astype(np.intc))), (size, size)
        )
        self._factors = _factor(
            self._matrix,
            permc_spec="MMD_AT_PLUS_A" if order is None else "NATURAL",
            diag_pivot_thresh=PIVOT_SHARE,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": True},
        )
        self.order: Indices = self._factors.perm_c.copy() if order is None else order

    def solve(self, force: Array) -> Array:
        right, variables = np.zeros(len(self._place)), self._place[: self._count]
        right[variables] = self._diagonal * force
        solution = self._factors.solve(right)
        solution += self._factors.solve(right - self._matrix @ solution)
        return solution[variables]

    def log_det(self) -> float:
        """Return the log-determinant of ``rows @ rows.T``, if every variable is weighted."""
        spare = self._count - len(self._sizes)
        scaling = 2 * np.log(self._sizes).sum() - spare * np.log(self._diagonal)
        return _log_det(self._factors) + float(scaling)
