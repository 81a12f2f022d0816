"""An estimate with its standard error, and what the measuring tools check alike."""

from typing import Any, NamedTuple

import numpy as np

from hnr import checks, limits
from hnr.bodies.base import Body
from hnr.checks import Array
from hnr.errors import InputError
from hnr.kernels import LANES
from hnr.rounding.isotropic import checked_problem
from hnr.targets import Target

LEAST_DRAWS = 16 * LANES  # fewer groups of chains would give too rough a standard error


class Measurement(NamedTuple):
    """An estimate and its standard error: two floats, or two arrays of one shape.

    Examples
    --------
    >>> Measurement(0.51234, 0.01234)
    Measurement(value=0.5123, stderr=0.012)
    """

    value: Any
    stderr: Any

    def __repr__(self) -> str:
        if np.ndim(self.value):
            value, stderr = (np.array2string(part, precision=4) for part in self)
            return f"Measurement(value={value}, stderr={stderr})"
        return f"Measurement(value={self.value:.4g}, stderr={self.stderr:.2g})"


def error_of_mean(values: Array) -> float:
    """Return the standard error of the mean of one value for each chain.

    Neighbouring chains may share their directions, so only their groups count as independent.
    """
    sums = np.add.reduceat(values - values.mean(), np.arange(0, len(values), LANES))
    return float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(values))


def checked_size(name: str, count: int) -> int:
    """Return the number of points to draw."""
    count = checks.count(name, count, LEAST_DRAWS)
    limits.check(name, count, limits.CHAINS)
    return count


def checked_law(body: Body, target: Target | None) -> Target:
    """Return the target, once it is known that a chain on it can move."""
    target = checked_problem(body, target, None)
    if not body.dim:
        raise InputError("the body is a single point, so no chain can move")
    return target


def hull_basis(body: Body) -> Array:
    """Return orthonormal columns that span the directions of the body's affine hull."""
    matrix = body.region().matrix
    if matrix.shape[0] == matrix.shape[1]:
        return np.eye(len(matrix))
    return np.linalg.qr(matrix)[0] * matrix.any(axis=1, keepdims=True)


def in_range(name: str, value: Any, low: float, high: float) -> float:
    """Return `value` as a float from `low` to `high`."""
    number = checks.floats(name, value)
    if number.ndim or not low <= number <= high:
        wanted = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a number {wanted}, not {value!r}")
    return float(number)
