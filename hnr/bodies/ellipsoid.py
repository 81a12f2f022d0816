"""Ellipsoids and balls."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits
from hnr.bodies.algebra import EPS, invert_upper, log_det, row_lengths
from hnr.bodies.base import Body
from hnr.bodies.constraints import RESOLVED_ULPS
from hnr.bodies.region import Region
from hnr.bodies.system import ROW_TOLERANCE, Mask
from hnr.checks import Array
from hnr.errors import InputError, PrecisionError
from hnr.threads import serial_blas


class Ellipsoid(Body):
    """The points with ``(x - center)' inv(shape) (x - center) <= 1``.

    Parameters
    ----------
    center : array_like
    shape : array_like
        A positive definite matrix, or its diagonal: the squares of the semi-axes.

    Examples
    --------
    >>> import hnr
    >>> hnr.Ellipsoid([0, 0], [[4, 0], [0, 1]]).chord([0, 0], [1, 0])
    (-2.0, 2.0)
    """

    def __init__(self, center: ArrayLike, shape: ArrayLike) -> None:
        self.center = checked_point("center", center)
        super().__init__(len(self.center))
        self.shape = checks.floats("shape", shape)
        with serial_blas():
            self._factor = checks.cholesky("shape", self.shape, self.ambient_dim)

    def whiten(self, vectors: Array) -> Array:
        """Apply to a vector, or to columns, the linear map that makes the body a unit ball."""
        return self._once("inverse", lambda: invert_upper(self._factor.T).T) @ vectors

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"kind": np.array("ellipsoid"), "center": self.center, "shape": self.shape}

    @property
    def extent(self) -> Array:
        """Half the body's width along each coordinate."""
        return row_lengths(self._factor)

    @property
    def blur(self) -> float:
        """How far round-off in a point's coordinates can move it, in radii."""
        ulps = EPS * (np.abs(self.center) + self.extent)
        return self._once("blur", lambda: float(np.linalg.norm(self._radii(ulps))))

    def _radii(self, errors: Array) -> Array:
        return row_lengths(self.whiten(np.diag(errors)))

    def _contains(self, points: Array) -> Mask:
        with np.errstate(over="ignore", invalid="ignore"):
            radius = np.linalg.norm(self.whiten((points - self.center).T), axis=0)
        return radius <= 1 + ROW_TOLERANCE + self.blur

    def _chord(self, x: Array, direction: Array) -> tuple[float, float]:
        point, rate = self.whiten(x - self.center), self.whiten(direction)
        speed = float(np.hypot.reduce(np.abs(rate)))
        middle = -float(point @ (rate / speed))
        nearest = point + middle * rate / speed
        room = 1 - float(nearest @ nearest)
        inside = self._contains(x[None])[0]
        if room < 0 and not inside:
            return np.inf, -np.inf
        half = max(room, 0) ** 0.5
        first, last = (middle - half) / speed, (middle + half) / speed
        return (min(first, 0), max(last, 0)) if inside else (first, last)

    def _axes(self) -> Array:
        return self._factor

    def _centred(self) -> Region:
        if self.blur * RESOLVED_ULPS > 1:
            raise PrecisionError(f"float64 cannot resolve the width of {self!r}", [repr(self)])
        size, axes, none = self.ambient_dim, self._axes(), np.empty(0)
        ball = (np.eye(size), np.zeros(size))
        return Region(axes, self.center, log_det(axes), np.empty((0, size)), none, none, (ball,))

    def _moved(self, region: Region, origin: Array) -> Region:
        ball = (region.quadrics[0][0], self.whiten(origin - self.center))
        return replace(region, shift=origin, quadrics=(ball,))

    def __repr__(self) -> str:
        return f"Ellipsoid(center={brief(self.center)}, shape={brief(self.shape)})"


class Ball(Ellipsoid):
    """The points within `radius` of `center`.

    Examples
    --------
    >>> import hnr
    >>> hnr.Ball([0, 0], 5).contains([[3, 4], [4, 4]])
    array([ True, False])
    """

    def __init__(self, center: ArrayLike, radius: float) -> None:
        self.center = checked_point("center", center)
        Body.__init__(self, len(self.center))
        self.radius = checks.positive("radius", radius)
        self.shape = np.array(self.radius * self.radius)

    def whiten(self, vectors: Array) -> Array:
        return vectors / self.radius

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"kind": np.array("ball"), "center": self.center, "radius": np.array(self.radius)}

    @property
    def extent(self) -> Array:
        return np.full(self.ambient_dim, self.radius)

    def _radii(self, errors: Array) -> Array:
        return errors / self.radius

    def _axes(self) -> Array:
        return np.diag(np.full(self.ambient_dim, self.radius))

    def __repr__(self) -> str:
        return f"Ball(center={brief(self.center)}, radius={self.radius:g})"


def checked_point(name: str, value: ArrayLike) -> Array:
    """Return the point that sets a full-dimensional body's dimension."""
    point = checks.vector(name, value)
    if not point.size:
        raise InputError(f"{name} must have at least one coordinate")
    limits.check(f"the length of {name}", point.size, limits.DIMENSION)
    return point


def brief(array: Array) -> str:
    """Return an array on one short line."""
    return " ".join(np.array2string(array, separator=", ", threshold=9, edgeitems=2).split())
