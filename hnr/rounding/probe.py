"""The first guess at isotropic position, for any body and target.

Where a user's function is involved, this is Newton's method on differences. Each round fits a
Gaussian to the function, and takes the closed-form guess for that Gaussian on the known walls.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from hnr.bodies.base import Body
from hnr.bodies.region import Region
from hnr.checks import Array
from hnr.errors import InputError, PrecisionError, UnboundedError
from hnr.frame import Frame
from hnr.rounding.differences import Axes, Landscape, along_axes, curvature
from hnr.rounding.guess import closed_form_guess
from hnr.targets import Target, Tilted
from hnr.walks.functions import Functions

ROUNDS = 60  # Newton's method needs a few; the pilot runs finish whatever is left
REACH = 30.0  # in steps: the standard deviation given to an axis that shows no curvature
SETTLED = 3.0  # a round that changes no scale by this factor is the last
TRIALS = 2.0 ** np.arange(-30, 11)  # of Newton's step
SEARCHES, SEARCH_SIZE = 100, 512  # batches of random points, in the search for a positive density
WIDEST = 1e40  # on an unbounded body, a law that spreads this far has no end
THINNEST = 1e-14  # of a coordinate's size: a law this thin spans only dozens of floats


def first_guess(body: Body, target: Target, hint: Array | None = None) -> Frame:
    """Return a roughly isotropic frame, at whose origin the target's density is positive.

    `hint` holds the user's starting points, as rows.
    """
    frame = Frame(body.region(), target)
    if not frame.calls_back:
        return closed_form_guess(body, target)
    if hint is not None:
        _check_starts(frame, hint)
    for origin in _footholds(frame, hint):
        # The first steps are no longer than the user's unit, lest their function overflow.
        unit = 1 / np.abs(frame.region.matrix).max(axis=0).clip(1)
        chart = _Chart(body, target, origin, np.diag(unit))
        axes = along_axes(Landscape(chart.frame))
        if axes.steps.all():
            return _climb(chart, axes)
    raise InputError(
        "found no part of the body, of full dimension, where "
        + ("the log-density is finite" if target.log_density else "contains is true")
        + "; give a start well inside that part, or state its constraints in the body"
    )


def _inward(points: Array, centre: Array, shares: Array) -> Array:
    """Move each of `points` by each of `shares` of the way to the `centre`."""
    return points + shares[:, None, None] * (centre - points)


def _check_starts(frame: Frame, starts: Array) -> None:
    """Refuse a start from which no chain could leave. One on the boundary may have density 0."""
    functions = Functions(frame)
    if functions.density and not functions.oracles:
        lost = np.isinf(functions(_inward(starts, frame.region.shift, np.array([1e-9]))[0]))
        if lost.any() and np.isinf(functions(starts[lost])).any():
            raise InputError("the log-density is -inf at start, and beside it")


def _footholds(frame: Frame, hint: Array | None) -> Iterator[Array]:
    """Yield points strictly within the walls where the density is positive, the likeliest first."""
    region, functions = frame.region, Functions(frame)
    centre = region.shift
    if np.isfinite(functions(centre[None])[0]):
        yield centre
    if hint is not None:
        near = _inward(hint.mean(axis=0)[None], centre, 0.5 ** np.arange(1, 40))[:, 0]
        yield from near[np.isfinite(functions(near))][:1]
    rng = np.random.default_rng(0)
    for _ in range(SEARCHES):
        x = _scatter(region, rng) @ region.matrix.T + centre
        values = functions(x)
        if values.max() > -np.inf:
            yield x[values.argmax()]


def _scatter(region: Region, rng: np.random.Generator) -> Array:
    """Return points on random rays from the origin, at every scale and up to every wall.

    Half the rays lean towards all coordinates large, or all small, as supports often do.
    """
    diagonal = np.linalg.lstsq(region.matrix, np.ones(len(region.matrix)), rcond=None)[0]
    diagonal /= np.abs(diagonal).max() or 1
    lean = rng.choice([-30, -3, 0, 0, 0, 0, 3, 30], (SEARCH_SIZE, 1))
    rays = rng.standard_normal((SEARCH_SIZE, region.dim)) + lean * diagonal
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    rates = rays @ region.A.T
    nearness = np.maximum(rates / region.hi, rates / region.lo).max(axis=1, initial=0)
    for M, q in region.quadrics:
        rates, room = rays @ M.T, 1 - q @ q
        toward = rates @ q
        nearness = np.maximum(
            nearness, (toward + np.sqrt(toward**2 + room * np.sum(rates**2, axis=1))) / room
        )
    lengths = 10 ** rng.uniform(-4, 7, SEARCH_SIZE)
    shares = 0.999 * rng.random(SEARCH_SIZE) ** rng.choice([1, 1 / region.dim], SEARCH_SIZE)
    return rays * (lengths / np.maximum(lengths * nearness / shares, 1))[:, None]


class _Chart:
    """The frame about `origin` whose axes are the columns of `axes` in the body's own region.

    It is made afresh from the body, so its slacks keep their digits however far it has zoomed.
    """

    def __init__(self, body: Body, target: Target, origin: Array, axes: Array) -> None:
        self.body, self.axes = body, axes
        self.frame = Frame(body.region(origin), target).transform(axes, np.zeros(len(axes)))

    def moved(self, matrix: Array, shift: Array | None = None) -> "_Chart":
        region = self.frame.region
        origin = region.shift if shift is None else region.shift + region.matrix @ shift
        return _Chart(self.body, self.frame.target, origin, self.axes @ matrix)

    def scaled_svd(self) -> tuple[Array, Array, Array]:
        """Decompose the axes, with each of the body's coordinates in its own unit."""
        return np.linalg.svd(self.axes / np.linalg.norm(self.axes, axis=1, keepdims=True))


@dataclass(frozen=True)
class _Walls:
    """The closed-form part of a region, as a body whose coordinates are the region's `y`."""

    inner: Region

    def region(self, origin: Array | None = None) -> Region:
        identity, zero = np.eye(self.inner.dim), np.zeros(self.inner.dim)
        region = replace(self.inner, matrix=identity, shift=zero)
        return region if origin is None else region.transform(identity, origin)


def _climb(chart: _Chart, axes: Axes) -> Frame:
    dim = chart.frame.dim
    for _ in range(ROUNDS):
        if not axes.walled and dim > 1:
            # Only the Hessian's axes are trusted. Off a parabola its eigenvalues can be anything.
            turn = np.linalg.eigh(curvature(Landscape(chart.frame), axes.steps))[1]
            turned = chart.moved(axes.steps[:, None] * turn)
            found = along_axes(Landscape(turned.frame))
            before = chart
            chart, axes = (turned, found) if found.steps.all() else (chart, axes)
        else:
            before = chart
        precision = np.maximum(axes.precision, (REACH * axes.steps) ** -2)
        walls = cast(Body, _Walls(chart.frame.region))
        guess = closed_form_guess(walls, Tilted(axes.slope, np.diag(precision))).region
        step, gain = _line_search(Landscape(chart.frame), guess.shift)
        chart = chart.moved(guess.matrix, step)
        _check_spread(chart)
        change = np.linalg.svd(np.linalg.solve(before.axes, chart.axes), compute_uv=False)
        stride = np.linalg.solve(guess.matrix, step)
        if max(change[0], 1 / change[-1]) < SETTLED and max(gain, stride @ stride) < dim:
            break
        axes = along_axes(Landscape(chart.frame))
        if not axes.steps.all():
            break
    # Of all rotations, the one nearest the body's own axes, along which many laws are products.
    left, _, right = chart.scaled_svd()
    return chart.moved((left @ right).T).frame


def _line_search(landscape: Landscape, step: Array) -> tuple[Array, float]:
    """Return the best multiple of `step`, and what it gains in log-density.

    A log-concave law's typical points lie up to `dim` under its mode, so Newton's own step may
    lose that much. A step stops well short of a wall that only the user's function knows.
    """
    height = landscape(0 * step[None])[0]
    start = int(np.searchsorted(TRIALS, 1))
    gains = np.full(len(TRIALS), -np.inf)
    gains[: start + 1] = landscape(TRIALS[: start + 1, None] * step) - height
    for i in range(start + 1, len(TRIALS)):
        gains[i] = landscape(TRIALS[i] * step[None])[0] - height
        if not gains[i] > gains[i - 1]:
            break
    hidden = np.isinf(gains[1 : i + 1]) & landscape.within_walls(TRIALS[1 : i + 1, None] * step)
    gains[:i][hidden] = -np.inf
    best = np.argmax(gains - len(step) * np.abs(np.log2(TRIALS)))
    return (TRIALS[best] * step, gains[best]) if gains[best] > -np.inf else (0 * step, 0.0)


def _check_spread(chart: _Chart) -> None:
    """Refuse a law that has no end, or is too thin for float64."""
    body, region = chart.body, chart.frame.region
    spread = np.linalg.norm(region.matrix, axis=1)
    scales = chart.scaled_svd()[1]
    stretched = scales[-1] < 100 * THINNEST * scales[0]
    if (spread.max() > WIDEST or stretched) and not body.is_bounded:
        ray = np.linalg.svd(region.matrix, full_matrices=False)[0][:, 0]
        ray = np.where(np.abs(ray) > 1e-6, ray, 0) * (np.sign(ray @ region.shift) or 1)
        raise UnboundedError(
            f"the log-density does not fall off along {body.describe_direction(ray)}, where the "
            "body is unbounded, so the target has infinite mass",
            ray,
        )
    if stretched or (spread < THINNEST * np.abs(region.shift))[spread > 0].any():
        raise PrecisionError(
            "the target's mass lies in too thin a part of the body for float64 to resolve; state "
            "any equalities in a Polytope, move the origin nearer to the mass, or rescale"
        )
