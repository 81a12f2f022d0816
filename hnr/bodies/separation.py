"""Find a point inside membership oracles, by cutting planes from their gauges."""

from collections.abc import Callable, Sequence

import numpy as np

from hnr.bodies.base import Body
from hnr.bodies.oracle import ConvexBody, reach
from hnr.bodies.region import Region
from hnr.checks import Array
from hnr.errors import EmptyError, PrecisionError

CUTS_PER_DIMENSION = 30  # each cut removes a fixed share of the volume that is left
STEP = 1e-7  # of a forward difference: about the square root of the gauge's precision
SAFETY = 1e-5  # each cut stands this far outside, to allow for the error in its slope
JITTER = 1e-4  # takes a point off the edges on which symmetry puts it, where no slope exists
DEPTH = 0.1  # how far inside a point should be, at first; each cut halves the demand
LEAST_DEPTH = 1e-9


def find_inside(
    oracles: Sequence[ConvexBody], explicit: Callable[[Array, Array], Body], size: int
) -> tuple[Array, Region]:
    """Return a point strictly inside the `oracles` and another body, and a region of its scale.

    ``explicit(A, b)`` is the other body, cut by ``A @ x <= b``.
    """
    A, b = np.empty((0, size)), np.empty(0)
    body = explicit(A, b)
    whole = region = body.region()
    names = [repr(oracle) for oracle in oracles]
    if not whole.dim:
        if all(oracle.test(whole.shift) for oracle in oracles):
            return whole.shift, whole
        raise EmptyError(f"the body is empty: its only possible point fails one of {names}", names)
    for x in _candidates(oracles, body):
        if _is_deep(oracles, x, DEPTH):
            return x, whole
    rng = np.random.default_rng(0)
    for count in range(CUTS_PER_DIMENSION * (whole.dim + 2)):
        x = region.shift
        if _is_deep(oracles, x, max(DEPTH / 2**count, LEAST_DEPTH)):
            return x, region
        oracle = max(oracles, key=lambda oracle: _gauge(oracle, x))
        slope = _slope(oracle, x, rng)
        A, b = np.vstack([A, slope]), np.append(b, 1 + SAFETY + slope @ oracle.ball.center)
        try:
            region = explicit(A, b).region()
        except EmptyError:
            message = f"the body is empty: its other parts leave no point in {', '.join(names)}"
            raise EmptyError(message, names) from None
        except PrecisionError:
            break
        if region.dim < whole.dim:
            break
    raise PrecisionError(
        f"membership tests cannot decide whether the body's other parts enter {', '.join(names)}, "
        "or only touch it",
        names,
    )


def _candidates(oracles: Sequence[ConvexBody], body: Body) -> list[Array]:
    """Return the centre of `body`, and points on the way to it from each oracle's own point."""
    centre = body.interior_point()
    points = [centre]
    for oracle in oracles if body.dim == body.ambient_dim else ():
        start = oracle.ball.center
        if (way := centre - start).any():
            first = max(body._chord(start, way)[0], 0)
            last = reach(oracle.test, start, way, 1.0)
            if first < last:
                points.append(start + (first + last) / 2 * way)
    return points


def _is_deep(oracles: Sequence[ConvexBody], x: Array, depth: float) -> bool:
    return all(o.test(x) and o.test(x + depth * (x - o.ball.center)) for o in oracles)


def _gauge(oracle: ConvexBody, x: Array) -> float:
    """Return the distance of `x` from the oracle's point, as a share of the boundary's."""
    start = oracle.ball.center
    if not (way := x - start).any():
        return 0.0
    length = reach(oracle.test, start, way, oracle.ball._chord(start, way)[1])
    if not oracle.test(start + length / 2 * way) or (start + length * way == start).all():
        raise oracle.not_interior()
    return 1 / length


def _slope(oracle: ConvexBody, x: Array, rng: np.random.Generator) -> Array:
    """Return `g` such that the oracle's points meet ``g @ (point - its own point) <= 1``."""
    way = x - oracle.ball.center
    size = np.abs(way).max()
    x = x + JITTER * size * rng.uniform(-1, 1, len(x))
    base = _gauge(oracle, x)
    moved = x + STEP * size * np.eye(len(x))
    return (np.array([_gauge(oracle, point) for point in moved]) - base) / (moved.diagonal() - x)
