"""Check users' arguments once, at the door. Everything behind it trusts them."""

import operator
import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hnr.errors import InputError

Array: TypeAlias = NDArray[np.floating[Any]]  # float64, which NumPy's own stubs often lose
StrPath: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = (
    "int | np.random.SeedSequence | np.random.Generator | np.random.RandomState | None"
)

# Asymmetry up to this share of the diagonal is round-off, as left by a matrix inverse in float32.
SYMMETRY_TOLERANCE = 1e-6


def floats(name: str, value: ArrayLike, *, infinite: bool = False) -> Array:
    """Return a C-ordered float64 copy of `value`, with no NaN, and no ±inf unless allowed."""
    try:
        if np.iscomplexobj(value):
            raise TypeError("it is complex")
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        index = np.argwhere(np.atleast_1d(bad))[0].tolist()
        kind = "NaN" if np.isnan(array[bad][0]) else "infinite"
        raise InputError(f"{name}{index if array.ndim else ''} is {kind}")
    return array


def vector(
    name: str, value: ArrayLike, size: int | None = None, *, infinite: bool = False
) -> Array:
    """Return `value` as a flat vector. A column is flattened, and a scalar is repeated."""
    array = floats(name, value, infinite=infinite)
    if array.ndim == 0:
        return np.full(1 if size is None else size, array)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim != 1 or size not in (None, array.size):
        wanted = "a vector" if size is None else f"a vector of length {size}"
        raise InputError(f"{name} must be {wanted}, but has shape {array.shape}")
    return array


def count(name: str, value: Any, least: int = 0) -> int:
    """Return `value` as an integer of at least `least`. A whole float, such as 1e4, will do."""
    try:
        whole = isinstance(value, float) and value.is_integer()
        number = int(value) if whole else operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
    return number


def shape(name: str, value: Any) -> tuple[int, ...]:
    """Return `value`, an integer or a sequence of them, as the shape of an array."""
    return tuple(count(name, length) for length in (value if np.ndim(value) else [value]))


def positive(name: str, value: Any) -> float:
    """Return `value` as a positive, finite float."""
    number = floats(name, value)
    if number.ndim or number <= 0:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(number)


def cholesky(name: str, value: ArrayLike, size: int) -> Array:
    """Return the lower Cholesky factor of a scalar, a diagonal or a positive definite matrix."""
    matrix = floats(name, value)
    if matrix.ndim < 2:
        matrix = np.diag(vector(name, matrix, size))
    if matrix.shape != (size, size):
        raise InputError(f"{name} must have shape {(size, size)}, but has shape {matrix.shape}")
    scale = np.sqrt(np.abs(np.diag(matrix)))
    if (np.abs(matrix - matrix.T) > SYMMETRY_TOLERANCE * np.outer(scale, scale)).any():
        raise InputError(f"{name} is not symmetric")
    try:
        return np.linalg.cholesky((matrix + matrix.T) / 2)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} is not positive definite") from None


def generator(rng: Seed, name: str = "rng") -> np.random.Generator:
    """Return a generator of our own, seeded from `rng`, which advances if it is a generator."""
    try:
        source = rng if isinstance(rng, np.random.RandomState) else np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a seed, SeedSequence or Generator: {error}") from None
    return np.random.default_rng(np.frombuffer(source.bytes(32), dtype="<u4"))
