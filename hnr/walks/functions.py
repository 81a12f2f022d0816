"""Call the user's oracles and log-density on rows of points, and check what comes back."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hnr import kernels
from hnr.bodies.ellipsoid import brief
from hnr.bodies.region import Region
from hnr.checks import Array
from hnr.density import SIGNATURES, LogDensity
from hnr.errors import InputError
from hnr.frame import Frame


def within_walls(region: Region, y: Array) -> NDArray[np.bool_]:
    """Tell which rows of `y` lie strictly inside the region's rows and quadrics."""
    value = y @ region.A.T
    inside = np.asarray(((value > region.lo) & (value < region.hi)).all(axis=1))
    for M, q in region.quadrics:
        inside &= np.sum((y @ M.T + q) ** 2, axis=1) < 1
    return inside


def refuse_bad(x: Array, values: Array) -> None:
    """Raise an error if any of the log-density's `values` at the rows of `x` is NaN or +inf."""
    if not values.max() < np.inf:
        row = np.argmin(values < np.inf)
        said = "NaN" if np.isnan(values[row]) else "+inf"
        raise InputError(
            f"the log-density returned {said} at {brief(x[row])}; it must be finite, "
            "or -inf where the density is zero"
        )


def _numbers(answers: Any, count: int) -> Array | None:
    """Return `answers` as `count` floats, if that is what they are."""
    if type(answers) is np.ndarray and answers.shape == (count,) and answers.dtype == np.float64:
        return answers.copy()
    try:
        values = np.asarray(answers)
    except ValueError:  # they differ in shape
        flat = [np.ravel(answer) for answer in answers]
        return _numbers(np.concatenate(flat), count) if all(len(a) == 1 for a in flat) else None
    if values.dtype.kind == "O" and all(hasattr(value, "__float__") for value in values.flat):
        values = values.astype(np.float64)
    if values.dtype.kind not in "fiu" or values.size != count or np.squeeze(values).ndim > 1:
        return None
    return values.astype(np.float64).ravel()


def _describe(answer: Any) -> str:
    if isinstance(answer, np.ndarray):
        return f"an array of shape {answer.shape} and type {answer.dtype}"
    return f"{answer!r:.80}"


class Functions:
    """The user's functions in a frame. They take rows of points in the user's coordinates."""

    def __init__(self, frame: Frame) -> None:
        self.oracles = frame.region.oracles
        self.density = frame.target if isinstance(frame.target, LogDensity) else None
        self.native = None
        if self.density and self.density.signature:
            # It is a tuple that refuses to be indexed, and SciPy's C code reads its first item.
            capsule = next(iter(cast(tuple, self.density.f)))
            self.native = kernels.load("hnr.walks._callback").Native(
                capsule, self.density.signature == SIGNATURES[1]
            )

    def call_cost(self, size: int) -> float:
        """Guess the cost of asking about one point of `size` coordinates."""
        cost = len(self.oracles) * (2000.0 + size)
        if self.density:
            cost += size + (20 if self.native else 40 if self.density.vectorized else 2000)
        return cost

    def heights(self, x: Array) -> Array:
        """Return the log-density at points of the body: zero, if there is none."""
        if self.density is None or not len(x):
            return np.zeros(len(x))
        f, copy = self.density.f, x.copy()
        if self.native:
            values = self.native(copy)
        elif self.density.vectorized:
            answers = f(copy)
            if (found := _numbers(answers, len(x))) is None:
                raise InputError(
                    f"a vectorized log-density must return one real number for each row, but "
                    f"returned {_describe(answers)} for points of shape {x.shape}"
                )
            values = found
        else:
            answers = [f(point) for point in copy]
            if (found := _numbers(answers, len(x))) is None:
                wrong = next((a for a in answers if _numbers([a], 1) is None), answers)
                raise InputError(
                    f"the log-density must return one real number, but returned {_describe(wrong)}"
                )
            values = found
        refuse_bad(x, values)
        return values

    def __call__(self, x: Array) -> Array:
        """Return the log-density, which is -inf where an oracle says no."""
        if not self.oracles:
            return self.heights(x)
        inside = np.array([self.oracles[0](point) for point in x], bool)
        for oracle in self.oracles[1:]:
            inside[inside] = [oracle(point) for point in x[inside]]
        values = np.where(inside, 0.0, -np.inf)
        if self.density:
            values[inside] = self.heights(x[inside])
        return values
