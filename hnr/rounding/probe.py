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
from hnr.chains import Crew
from hnr.checks import Array
from hnr.density import LogDensity
from hnr.errors import InputError
from hnr.frame import Frame
from hnr.progress import Progress
from hnr.rounding.differences import Axes, Landscape, along_axes, curvature, has_heavy_tail
from hnr.rounding.guess import closed_form_guess
from hnr.rounding.warmup import settle
from hnr.targets import Target, Tilted
from hnr.walks.functions import Functions
from hnr.walks.spread import check_spread

ROUNDS = 60  # Newton's method needs a few; the pilot runs finish whatever is left
REACH = 30.0  # in steps: the standard deviation given to an axis that shows no curvature
SETTLED = 3.0  # a round that changes no scale by this factor is the last
FARTHEST = 1e4  # in steps: how far off a fitted mode may be
MOST_DOUBLINGS = 10  # of Newton's step, in the line search
MOST_SCRAPES = 4  # rounds at a wall that only a function knows; steps stall there
COOLING = 20.0  # from one power of the density to the next, in annealing
SEARCHES, SEARCH_SIZE = 100, 512  # batches of random points, in the search for a positive density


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
            frame = _climb(chart, axes)
            if has_heavy_tail(Landscape(frame)):
                raise InputError(
                    "the log-density is not concave: its tails fall so slowly that the target has "
                    "infinite mass or infinite variance"
                )
            return frame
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
    if hint is not None:
        start = hint.mean(axis=0)[None]
        # Off the boundary, but by no more than the user's unit.
        shares = 0.5 ** np.arange(1, 40) / max(np.abs(centre - start).max(), 1)
        near = _inward(start, centre, shares)[:, 0]
        yield from near[np.isfinite(functions(near))][:1]
    if np.isfinite(functions(centre[None])[0]):
        yield centre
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


@dataclass(frozen=True)
class _Walls:
    """The closed-form part of a region, as a body whose coordinates are the region's `y`."""

    inner: Region

    def region(self, origin: Array | None = None) -> Region:
        identity, zero = np.eye(self.inner.dim), np.zeros(self.inner.dim)
        region = replace(self.inner, matrix=identity, shift=zero)
        return region if origin is None else region.transform(identity, origin)


def _turned(chart: _Chart, axes: Axes) -> tuple[_Chart, Axes]:
    """Turn to the Hessian's axes. Off a parabola its eigenvalues can be anything, so look again."""
    turn = np.linalg.eigh(curvature(Landscape(chart.frame), axes.steps))[1]
    turned = chart.moved(axes.steps[:, None] * turn)
    found = along_axes(Landscape(turned.frame))
    return (turned, found) if found.steps.all() else (chart, axes)


def _climb(chart: _Chart, axes: Axes) -> Frame:
    start, dim, scrapes, rise = chart.frame, chart.frame.dim, 0, 0.0
    for _ in range(ROUNDS):
        before = chart.axes
        if not axes.walled and dim > 1:
            chart, axes = _turned(chart, axes)
        least = (REACH * axes.steps) ** -2 + np.abs(axes.slope) / (FARTHEST * axes.steps)
        model = Tilted(axes.slope, np.diag(np.maximum(axes.precision, least)))
        guess = closed_form_guess(cast(Body, _Walls(chart.frame.region)), model).region
        step, gain = _line_search(Landscape(chart.frame), guess.shift, axes.steps)
        heading = chart.frame.region.matrix @ step if gain > dim else None
        chart = chart.moved(guess.matrix, step)
        check_spread(chart.frame.region, chart.axes, heading)
        change = np.linalg.svd(np.linalg.solve(before, chart.axes), compute_uv=False)
        stride = np.linalg.solve(guess.matrix, step)
        rise += gain
        scrapes += axes.walled and change[0] < SETTLED
        still = max(change[0], 1 / change[-1]) < SETTLED and max(gain, sum(stride**2)) < dim
        if still or scrapes == MOST_SCRAPES:
            break
        axes = along_axes(Landscape(chart.frame))
        if not axes.steps.all():
            break
    if scrapes and rise > COOLING * dim:
        return _anneal(start, dim / rise)
    # Of all rotations, the one nearest the body's own axes, along which many laws are products.
    left, _, right = np.linalg.svd(chart.axes / np.linalg.norm(chart.axes, axis=1, keepdims=True))
    return chart.moved((left @ right).T).frame


class _Tempered(Target):
    """The density of `target` to the power `heat`, for a target in closed form."""

    def __init__(self, target: Target, heat: float) -> None:
        self.target, self.heat = target, heat

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        factor, slope = self.target.potential(matrix, shift)
        return np.sqrt(self.heat) * factor, self.heat * slope


def _tempered(frame: Frame, heat: float) -> Frame:
    functions = Functions(frame)
    if not functions.density:
        return Frame(frame.region, _Tempered(frame.target, heat))
    return Frame(frame.region, LogDensity(lambda x: heat * functions.heights(x), vectorized=True))


def _anneal(frame: Frame, heat: float) -> Frame:
    """Round ever higher powers of the density, from `heat` on.

    This is for mass that is pressed against a wall that only a function knows. Whatever climbs
    straight there is wedged against the wall, far from the mode.
    """
    rng = np.random.default_rng(0)
    while heat < 1:
        settled = settle(_tempered(frame, heat), rng, Crew(1), Progress(False, "annealing"))
        frame, heat = replace(frame, region=settled.frame.region), heat * COOLING
    return frame


def _line_search(landscape: Landscape, step: Array, known: Array) -> tuple[Array, float]:
    """Return the best multiple of `step`, and what it gains in log-density.

    The trials double from within the `known` steps, so the function is never asked far past its
    mode, where it might overflow. A log-concave law's typical points lie up to `dim` under the
    mode, so Newton's own step may lose that much.
    """
    dim, height = len(step), landscape(0 * step[None])[0]
    first = -int(np.log2(max(np.abs(step / known).sum(), 1))) - 3
    found: list[tuple[float, float, float]] = []
    peak = 0.0
    for power in range(first, MOST_DOUBLINGS):
        point = 2.0**power * step[None]
        gain = landscape(point)[0] - height
        if gain == -np.inf and landscape.within_walls(point)[0]:
            found = found[:-1]  # stop well short of a wall that only the user's function knows
        if gain < peak - dim or (power > 0 and gain <= peak):
            break
        peak = max(peak, gain)
        found.append((gain - dim * abs(power), 2.0**power, gain))
    _, multiple, gain = max(found, default=(0, 0, 0))
    return multiple * step, gain
