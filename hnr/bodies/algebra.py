"""Linear algebra for the presolve: the same calls on dense and sparse matrices."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hnr import limits
from hnr.bodies.system import Indices, Matrix, dense, is_sparse
from hnr.checks import Array
from hnr.threads import BRIEF_FLOPS, interruptible

T = TypeVar("T")

EPS = float(np.finfo(np.float64).eps)
SMALL_VALUES = 40_000  # up to this size dense calls beat sparse ones, and need no SciPy
DENSE_SHARE = 0.1  # of nonzeros, above which BLAS beats a sparse product
FRESH_VALUE = 200  # operations that take as long as the first write to new memory
BLOCK = 64  # triangular matrices up to this size are inverted in one call
# A Gram matrix squares the condition number; up to this one, its factor keeps six digits.
GRAM_CONDITION = 1e5


def native(operations: float, call: Callable[[], T]) -> T:
    """Run a native call of about so many `operations`, open to Ctrl-C."""
    if operations <= BRIEF_FLOPS:
        return call()
    # NumPy's error state does not carry over to another thread.
    return interruptible(np.errstate(all="ignore")(call))


def suits_dense(shape: tuple[int, ...], nonzeros: int) -> bool:
    size = shape[0] * shape[1]
    return size <= SMALL_VALUES or nonzeros > DENSE_SHARE * size


def densify(matrix: Matrix) -> Array:
    """Return `matrix` as an array, if that is within the limits."""
    limits.check(
        "the size of a dense matrix", matrix.shape[0] * matrix.shape[1], limits.ARRAY_VALUES
    )
    if not is_sparse(matrix):
        return matrix
    return native(FRESH_VALUE * matrix.shape[0] * matrix.shape[1], lambda: dense(matrix))


def product(left: Matrix, right: Matrix) -> Matrix:
    """Return ``left @ right``, through BLAS where that is faster."""
    if is_sparse(left) and not is_sparse(right) and suits_dense(left.shape, left.nnz):
        left = densify(left)
    return native((left.size + FRESH_VALUE * left.shape[0]) * right.shape[-1], lambda: left @ right)


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
    """Multiply each row by its factor, in place, and return the matrix: an array or CSR."""
    if is_sparse(matrix):
        matrix.data *= np.repeat(factors, np.diff(matrix.indptr))
    else:
        matrix *= factors[:, None]
    return matrix


def row_maxima(matrix: Matrix) -> Array:
    """Return each row's largest entry, or 0 if that is larger."""
    if not is_sparse(matrix):
        return matrix.max(axis=1, initial=0)
    matrix, maxima = matrix.tocsr(), np.zeros(matrix.shape[0])
    filled = np.diff(matrix.indptr) > 0
    maxima[filled] = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][filled])
    return np.maximum(maxima, 0)


def row_lengths(matrix: Array) -> Array:
    """Return each row's Euclidean length, also where its square would leave float64's range."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    if not 1e-150 < lengths.min(initial=1) <= lengths.max(initial=1) < 1e150:
        extreme = (lengths <= 1e-150) | (lengths >= 1e150)
        lengths[extreme] = np.hypot.reduce(matrix[extreme], axis=1, initial=0)
    return lengths


def extent_of(probes: Array) -> Array:
    """Return how far each coordinate moves along any of the columns of `probes`."""
    return np.abs(probes).max(axis=1, initial=0)


def compressed(matrix: Matrix) -> tuple[Indices, Indices, Array]:
    """Return the `indptr`, `indices` and `data` of `matrix` in CSR form."""
    if is_sparse(matrix):
        matrix = matrix.tocsr()
        return matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data
    rows, columns = matrix.nonzero()
    indptr = rows.searchsorted(np.arange(len(matrix) + 1))
    return indptr, np.ascontiguousarray(columns), matrix[rows, columns]


def invert_upper(factor: Matrix) -> Matrix:
    """Invert an upper triangular matrix by halves, in an eighth of a general inverse's work."""
    size, half = len(factor), len(factor) // 2
    if size <= BLOCK:
        return np.linalg.inv(factor)
    inverse = np.zeros((size, size))
    first = inverse[:half, :half] = invert_upper(factor[:half, :half])
    last = inverse[half:, half:] = invert_upper(factor[half:, half:])
    inverse[:half, half:] = -(first @ factor[:half, half:]) @ last
    return inverse


def whitening(rows: Array) -> tuple[Array, float]:
    """Return the upper triangular `T` that makes the columns of ``rows @ T`` orthonormal.

    The second result is about the condition number of `rows` with its columns scaled. Raises
    `LinAlgError` if they are dependent.
    """
    return native(rows.size * rows.shape[1], lambda: _whitening(rows))


def _whitening(rows: Array) -> tuple[Array, float]:
    gram = rows.T @ rows
    lengths = np.sqrt(gram.diagonal())
    try:
        inverse = invert_upper(np.linalg.cholesky(gram).T)
        condition = (lengths * np.abs(inverse).max(axis=1)).max()
    except np.linalg.LinAlgError:
        condition = np.inf
    if not condition < GRAM_CONDITION:
        inverse = invert_upper(np.linalg.qr(rows, mode="r"))
        condition = (row_lengths(rows.T) * np.abs(inverse).max(axis=1)).max()
    if not np.isfinite(condition):
        raise np.linalg.LinAlgError("the columns are dependent")
    return inverse, float(condition)


def log_det(triangle: Array) -> float:
    return float(np.log(np.abs(triangle.diagonal())).sum())
