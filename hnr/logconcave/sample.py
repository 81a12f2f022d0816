"""Check the data, and reduce them to their distinct values in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, threads
from hnr.checks import Array
from hnr.errors import InputError
from hnr.logconcave import _kernels

LARGEST_INTEGER = 2**52  # float64 must hold the differences of the data, and their neighbours
LONG_SORT = 2_000_000  # a larger sort could keep Ctrl-C waiting
WHOLE = 1e-6  # a weight this near a multiple of the unit is a count, as in counts / n
BALANCED = 1e-11  # halves whose masses differ by less are equal but for round-off
GIANTS = 3  # so many of the largest weights may be spikes
MOST_DIVISORS = 1000  # the least count that a rescaled table of counts may have


class Sample(NamedTuple):
    """Increasing `values`, and positive `masses` that sum to 1.

    `size` is the number of observations where the masses are `counted`, and otherwise Kish's
    effective size. `step` is 1 on the integers and 0 on the reals.
    """

    values: Array
    masses: Array
    size: float
    counted: bool
    step: float

    def leans_left(self) -> bool:
        """Say if this is the one of a sample and its mirror image that should be turned round."""
        values, half, tenth = self.values, len(self.values) // 2, len(self.values) // 10
        heavier = self.masses[len(values) - half :].sum() - self.masses[:half].sum()
        if abs(heavier) > BALANCED:
            return bool(heavier > 0)
        return bool(values[-1 - tenth] - values[half] < values[-1 - half] - values[tenth])

    def turned(self) -> "Sample":
        """Return the sample of -x. It takes over this one's memory."""
        np.negative(self.values, out=self.values)
        return self._replace(values=self.values[::-1], masses=self.masses[::-1])


def prepare(x: ArrayLike, weights: ArrayLike | None, discrete: bool) -> Sample:
    """Return the user's data as a Sample, or raise an InputError that names what is wrong."""
    if np.ma.is_masked(x) or np.ma.is_masked(weights):
        raise InputError("the data have masked entries; drop them first")
    values = checks.vector("x", x)
    if not values.size:
        raise InputError("x is empty")
    if discrete:
        _check_integers(values)
    masses = None if weights is None else _checked_weights(weights, len(values))
    if len(values) > LONG_SORT:
        values, masses = threads.interruptible(lambda: _sorted(values, masses))
    else:
        values, masses = _sorted(values, masses)
    unit = 1.0 if weights is None else _unit(masses)
    total = float(masses.sum())
    size = total / unit if unit else _kish_size(masses)
    distinct = _kernels.merge_ties(values, masses)
    if distinct == 1 and not discrete:
        raise InputError(
            f"x is constant (all its weight is at {values[0]:g}), so it has no density; "
            "a fit needs two distinct values, or discrete=True"
        )
    masses = masses[:distinct]
    masses /= total
    return Sample(values[:distinct], masses, size, bool(unit), float(discrete))


def _check_integers(values: Array) -> None:
    fractional = values != np.rint(values)
    if fractional.any():
        i = int(fractional.argmax())
        raise InputError(f"x[{i}] is {values[i]}, a fraction, but discrete=True needs integers")
    if max(-values.min(), values.max()) > LARGEST_INTEGER:
        raise InputError("discrete=True needs integers within ±2^52; fit larger ones as reals")


def _checked_weights(weights: ArrayLike, size: int) -> Array:
    masses = checks.vector("weights", weights, size)
    if masses.min() < 0:
        i = int(masses.argmin())
        raise InputError(f"weights[{i}] is negative ({masses[i]:g})")
    if not masses.any():
        raise InputError("weights are all zero")
    masses /= masses.max()
    return masses


def _sorted(values: Array, masses: Array | None) -> tuple[Array, Array]:
    if masses is None:
        values.sort()
        return values, np.ones(len(values))
    order = values.argsort()
    if not masses.all():
        order = order[masses[order] > 0]
    return values[order], masses[order]


def _kish_size(masses: Array) -> float:
    """Return Kish's effective size. A few giant weights are spikes, and do not count as noise."""
    giants = min(GIANTS, len(masses) // 10)
    capped = np.minimum(masses / np.partition(masses, -1 - giants)[-1 - giants], 1)
    return float(capped.sum() ** 2 / np.square(capped).sum())


def _unit(masses: Array) -> float:
    """Return the weight of one observation, if the weights are counts on any scale, or else 0."""
    least = masses.min()
    if least < np.finfo(float).eps / WHOLE:  # so fine a unit would divide anything
        return 0.0

    def divides(units: Array, some: Array) -> Array:
        counts = some / units[:, None]
        return units[np.abs(counts - np.rint(counts)).max(axis=1) < WHOLE]

    likely = divides(least / np.arange(1, MOST_DIVISORS + 1), masses[:: len(masses) // 16 + 1])
    for unit in likely[:16]:
        if len(divides(unit[None], masses)):
            return float(unit)
    return 0.0
