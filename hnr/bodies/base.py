"""What every convex body offers."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks
from hnr.bodies.region import Region
from hnr.bodies.system import Mask, listing
from hnr.checks import Array
from hnr.errors import InputError
from hnr.threads import serial_blas

T = TypeVar("T")


class Body(ABC):
    """A closed convex set. ``a & b`` is the intersection of two.

    Building one is cheap. Its geometry is worked out on first need, and kept.

    Examples
    --------
    >>> import hnr
    >>> half_disc = hnr.Ball([0, 0], 1) & hnr.Polytope(lb=[0, -5])
    >>> half_disc.dim, half_disc.is_bounded, half_disc.contains([-0.5, 0])
    (2, True, False)
    """

    def __init__(self, ambient_dim: int, names: Iterable[str] | None = None) -> None:
        self.ambient_dim = ambient_dim
        self._names = None if names is None else _checked_names(names, ambient_dim)
        self._cache: dict[str, Any] = {}
        self._locks: dict[int, Any] = {}

    @abstractmethod
    def _contains(self, points: Array) -> Mask:
        """Test each row of `points`."""

    @abstractmethod
    def _chord(self, x: Array, direction: Array) -> tuple[float, float]:
        """Return the ends of the chord, in the wrong order if the line misses the body."""

    @abstractmethod
    def _centred(self) -> Region:
        """Work out the region about the body's own centre."""

    @abstractmethod
    def _moved(self, region: Region, origin: Array) -> Region:
        """Return the centred `region` about `origin` instead."""

    @abstractmethod
    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays from which `hnr.bodies.storage.from_arrays` rebuilds the body."""

    @property
    def names(self) -> list[str]:
        """The name of each coordinate: x0, x1, ... unless others were given."""
        return list(self._names or (f"x{i}" for i in range(self.ambient_dim)))

    @property
    def dim(self) -> int:
        """The dimension of the affine hull."""
        return self.region().dim

    @property
    def is_bounded(self) -> bool:
        """Whether the body holds no ray."""
        return self.ray() is None

    def contains(self, x: ArrayLike) -> Any:
        """Tell whether the point `x` lies in the body; or, as an array, each row of `x`."""
        points = checks.floats("x", x)
        size = self.ambient_dim
        if points.ndim == 0 and size == 1:
            points = points[None]
        if points.shape[-1:] != (size,):
            raise InputError(f"x must have {size} coordinates, but has shape {points.shape}")
        inside = self._contains(points.reshape(-1, size))
        return bool(inside[0]) if points.ndim == 1 else inside.reshape(points.shape[:-1])

    def interior_point(self) -> Array:
        """Return a point well inside the body, relative to its affine hull."""
        return self.region().shift.copy()

    def chord(self, x: ArrayLike, direction: ArrayLike) -> tuple[float, float]:
        """Return the least and greatest `t` for which ``x + t * direction`` lies in the body."""
        x = checks.vector("x", x, self.ambient_dim)
        direction = checks.vector("direction", direction, self.ambient_dim)
        if not direction.any():
            raise InputError("direction must not be zero")
        first, last = self._chord(x, direction)
        if first > last:
            raise InputError("the line through x along direction misses the body")
        return first + 0.0, last + 0.0

    def region(self, origin: Array | None = None) -> Region:
        """Return the body in well-scaled coordinates `y` of its affine hull.

        ``y = 0`` is the body's centre, or else `origin`, a point of the body. The constraints are
        then as precise as the user's data allow near that point.
        """
        region = self._once("region", self._centred)
        if origin is None or not region.dim:
            return region
        with serial_blas():
            return self._moved(region, np.array(origin, dtype=np.float64))

    def clip(self, x: Array) -> None:  # noqa: B027
        """Clip the rows of `x`, in place, to the body's `lb` and `ub`, if it has any."""

    def ray(self, null: Array | None = None, cost: Array | None = None) -> Array | None:
        """Return a direction `r` in which the body never ends, or None if there is none.

        If they are given, `r` must also meet ``null @ r == 0`` and ``cost @ r <= 0``.
        """
        self.region()
        return None

    def describe_direction(self, direction: Array) -> str:
        """Return a short text for a message, such as ``(x0: 1, x3: -0.5)``."""
        scaled, names = direction / np.abs(direction).max(), self.names
        order = np.argsort(-np.abs(scaled).round(3), kind="stable")
        return f"({listing([f'{names[i]}: {scaled[i]:.3g}' for i in order if scaled[i]])})"

    def __and__(self, other: "Body") -> "Body":
        if not isinstance(other, Body):
            return NotImplemented
        from hnr.bodies.intersection import intersect

        return intersect(self, other)

    def _once(self, key: str, work: Callable[[], T]) -> T:
        """Return the result of `work`, which only the first caller runs."""
        if key not in self._cache:
            # A lock for each process, since a fork copies one that is held as held for ever.
            with self._locks.setdefault(os.getpid(), threading.RLock()), serial_blas():
                if key not in self._cache:
                    self._cache[key] = work()
        return self._cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": dict(self._cache), "_locks": {}}


def _checked_names(names: Iterable[str], size: int) -> Sequence[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"names must be a list of {size} strings, not {names!r}")
    texts = tuple(map(str, names))
    if len(texts) != size:
        raise InputError(f"names must have length {size}, but has length {len(texts)}")
    return texts
