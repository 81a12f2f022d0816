"""A convex body that is known only by a membership test."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hnr.bodies.base import Body
from hnr.bodies.ellipsoid import Ball, brief, checked_point
from hnr.bodies.region import Region
from hnr.bodies.system import Mask
from hnr.checks import Array
from hnr.errors import InputError

HALVINGS = 200  # of a chord: enough for float64's precision on a body 1e-40 of its stated radius


class ConvexBody(Body):
    """The points for which ``contains(x)`` is true.

    Parameters
    ----------
    contains : callable
        Takes one point, and returns a bool. The set must be convex and full-dimensional; intersect
        it with a `Polytope` to impose equalities.
    interior_point : array_like
        A point strictly inside.
    radius : float
        The body lies within this distance of `interior_point`.

    Examples
    --------
    >>> import hnr
    >>> diamond = hnr.ConvexBody(lambda x: abs(x).sum() <= 1, [0, 0], 2)
    >>> [round(t, 9) for t in diamond.chord([0, 0.5], [1, 0])]
    [-0.5, 0.5]
    """

    def __init__(
        self, contains: Callable[[Array], bool], interior_point: ArrayLike, radius: float
    ) -> None:
        if not callable(contains):
            raise InputError(f"contains must be a function, not {contains!r}")
        self.oracle = contains
        self.ball = Ball(checked_point("interior_point", interior_point), radius)
        self.radius = self.ball.radius
        super().__init__(self.ball.ambient_dim)
        self.test = _Test(contains)
        if not self.test(self.ball.center):
            raise InputError(
                "interior_point is outside the body: contains(interior_point) is false"
            )

    def not_interior(self) -> InputError:
        return InputError(
            "interior_point is on the boundary of the body, or the body is not convex"
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        raise InputError("a ConvexBody holds a Python function, which cannot be saved as arrays")

    def _contains(self, points: Array) -> Mask:
        inside = self.ball._contains(points)
        inside[inside] = [self.test(point) for point in points[inside]]
        return inside

    def _chord(self, x: Array, direction: Array) -> tuple[float, float]:
        if not self._contains(x[None])[0]:
            raise InputError("x is outside the body")
        first, last = self.ball._chord(x, direction)
        return reach(self.test, x, direction, first), reach(self.test, x, direction, last)

    def _centred(self) -> Region:
        return replace(self.ball.region(), oracles=(self.test,))

    def _moved(self, region: Region, origin: Array) -> Region:
        return self.ball._moved(region, origin)

    def __repr__(self) -> str:
        name = getattr(self.oracle, "__name__", type(self.oracle).__name__)
        point = brief(self.ball.center)
        return f"ConvexBody(contains={name}, interior_point={point}, radius={self.radius:g})"


class _Test:
    """The user's oracle, kept from changing our points and held to a yes or a no."""

    def __init__(self, oracle: Callable[[Array], bool]) -> None:
        self.oracle = oracle

    def __call__(self, x: Array) -> bool:
        answer = self.oracle(x.copy())
        if answer is np.True_ or answer is True:
            return True
        if answer is np.False_ or answer is False:
            return False
        array = np.asarray(answer)
        if array.size == 1 and array.item() in (0, 1):
            return bool(array.item())
        said = "NaN" if array.size == 1 and array.item() != array.item() else repr(answer)
        raise InputError(f"contains must return True or False, but returned {said} at {brief(x)}")


def reach(test: Callable[[Array], bool], x: Array, direction: Array, limit: float) -> float:
    """Return the last `t` between 0 and `limit` at which ``x + t * direction`` passes `test`."""
    if test(x + limit * direction):
        return limit
    inner, outer = 0.0, limit
    for _ in range(HALVINGS):
        middle = (inner + outer) / 2
        if middle in (inner, outer):
            break
        if test(x + middle * direction):
            inner = middle
        else:
            outer = middle
    return inner
