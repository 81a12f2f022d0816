"""Measure any of the sampler's walks, by stepping many chains from independent draws."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits, walks
from hnr.bodies.base import Body
from hnr.checks import Array, Seed
from hnr.errors import InputError
from hnr.kernels import LANES
from hnr.mixing.measurement import Measurement, checked_law, checked_size, error_of_mean, in_range
from hnr.sampler import Sampler
from hnr.studies import Statistic, independent_draws, members, values_of
from hnr.targets import Target

REFERENCE = 4  # draws of the target for each chain, so that they add little to the error
WARMEST = 10_000  # a start is found by rejection, which costs M draws for each chain


class _Chain:
    """The walk under study, with a source of independent draws of its law."""

    def __init__(
        self, body: Body, target: Target | None, walk: str, lazy: bool, rounding: bool, rng: Seed
    ) -> None:
        walks.check_name(walk)
        self.walk, self.lazy, self.rng = walk, lazy, checks.generator(rng)
        self.source = Sampler(body, checked_law(body, target), rng=self.rng)
        self.rounding = self.source.rounding if rounding is True else rounding

    def draws(self, count: int) -> Array:
        return independent_draws(self.source, count)

    def advance(self, x: Array, steps: int) -> Array:
        assert self.rounding is not None
        sampler = Sampler(
            self.source.body,
            self.source.target,
            walk=self.walk,
            thin=steps,
            warmup=0,
            rounding=self.rounding,
            start=x,
            lazy=self.lazy,
            rng=self.rng,
        )
        return sampler.sample(len(x))


def dirichlet_form(
    body: Body,
    f: Statistic,
    target: Target | None = None,
    *,
    g: Statistic | None = None,
    walk: str = "hit_and_run",
    lazy: bool = False,
    rounding: bool = False,
    draws: int = 20_000,
    rng: Seed = None,
) -> Measurement:
    """Estimate the Dirichlet form: half the mean of ``(f(X) - f(Y)) (g(X) - g(Y))``.

    X is a draw of the target, and Y is one step on. Divided by the variance of `f`, the form of `f`
    with itself bounds the chain's spectral gap from above.

    Parameters
    ----------
    f, g
        Functions that return a number for each row of an array of points. `g` defaults to `f`.
    walk, lazy, rounding
        The chain, as for `Sampler`. The default is the paper's, on the body as it is given.
    draws
        The number of steps to average over.

    Examples
    --------
    >>> import hnr
    >>> form = hnr.mixing.dirichlet_form(hnr.shapes.cube(1), lambda x: x[:, 0], rng=0)
    >>> abs(form.value - 1 / 3) < 4 * form.stderr
    True
    """
    draws = checked_size("draws", draws)
    chain = _Chain(body, target, walk, lazy, rounding, rng)
    x = chain.draws(draws)
    y = chain.advance(x, 1)
    jumps = values_of("f", f, x) - values_of("f", f, y)
    terms = jumps * (jumps if g is None else values_of("g", g, x) - values_of("g", g, y)) / 2
    return Measurement(float(terms.mean()), error_of_mean(terms))


def conductance(
    body: Body,
    cut: Body | Statistic,
    target: Target | None = None,
    *,
    s: float = 0,
    walk: str = "hit_and_run",
    lazy: bool = False,
    rounding: bool = False,
    draws: int = 20_000,
    rng: Seed = None,
) -> Measurement:
    """Estimate the s-conductance of one cut (equation 4).

    That is the flow across the cut in a step, over the mass of its lesser side less `s`. The
    chain's s-conductance is the least over all cuts, so **one cut bounds it only from above**: a
    small value proves slow mixing, but a large one does not prove fast mixing.

    `cut` is one side: a body, or a function that tests each row of an array of points. The other
    arguments are as for `dirichlet_form`.

    Examples
    --------
    >>> import hnr
    >>> found = hnr.mixing.conductance(hnr.shapes.cube(1), lambda x: x[:, 0] > 0.5, rng=0)
    >>> abs(found.value - 0.75) < 4 * found.stderr
    True
    """
    draws, s = checked_size("draws", draws), in_range("s", s, 0, 0.5)
    chain = _Chain(body, target, walk, lazy, rounding, rng)
    x = chain.draws(draws)
    before, after = members("cut", cut, x), members("cut", cut, chain.advance(x, 1))
    flow, side = (before != after) / 2, (before + after) / 2
    side = side if side.mean() <= 0.5 else 1 - side
    room = side.mean() - s
    if room <= 3 * error_of_mean(side):
        raise InputError(
            f"each side of the cut must hold clearly more than s = {s:g} of the mass, but one "
            f"holds about {side.mean():.3g} of {draws:,} draws"
        )
    value = flow.mean() / room
    # The delta method. No count of crossings is known to better than one.
    stderr = max(error_of_mean(flow - value * side), 0.5 / draws) / room
    return Measurement(float(value), float(stderr))


def _warm_start(chain: _Chain, direction: Array, M: float, count: int) -> Array:
    """Return the `count` draws, out of `M` times as many, that lie furthest along `direction`."""
    kept, total = np.empty((0, len(direction))), math.ceil(M * count)
    for done in range(0, total, count):
        kept = np.concatenate([kept, chain.draws(min(count, total - done))])
        kept = kept[np.argsort(kept @ direction)[-count:]]
    return chain.rng.permutation(kept)


def _widest_gap(values: Array, reference: Array) -> tuple[float, float, float]:
    """Return the greatest excess, or shortfall, of `values` on an interval, and the interval."""
    grid = np.sort(values)
    excess = np.arange(1, len(grid) + 1) / len(grid)
    excess -= np.searchsorted(np.sort(reference), grid, "right") / len(reference)
    excess, grid = np.append(0, excess), np.append(-np.inf, grid)
    first, last = sorted([excess.argmin(), excess.argmax()])
    return excess[last] - excess[first], grid[first], grid[last]


def _distance(x: Array, reference: Array, direction: Array) -> tuple[float, float]:
    """Find the drift with some points, choose a slab with others, and measure with the rest.

    Any that did two of these would show a distance even in equilibrium.
    """
    (early, scouts, x), (base, guide, reference) = (
        np.split(points, len(points) // (8 * LANES) * LANES * np.array([1, 3]))
        for points in (x, reference)
    )
    axes = direction, early.mean(axis=0) - base.mean(axis=0)
    found = [(*_widest_gap(scouts @ axis, guide @ axis), axis) for axis in axes]
    gap, low, high, axis = max(found, key=lambda slab: abs(slab[0]))
    ours, theirs = (((p @ axis > low) & (p @ axis <= high)) * 1.0 for p in (x, reference))
    stderr = math.hypot(error_of_mean(ours), error_of_mean(theirs), 1 / len(x))
    return max(np.sign(gap) * (ours.mean() - theirs.mean()), 0.0), stderr


def distance_to_stationarity(
    body: Body,
    steps: ArrayLike,
    target: Target | None = None,
    *,
    M: float = 10,
    direction: ArrayLike | None = None,
    walk: str = "hit_and_run",
    lazy: bool = False,
    rounding: bool = False,
    chains: int = 4096,
    rng: Seed = None,
) -> Measurement:
    """Estimate a lower bound on the total variation from the target, after each count of `steps`.

    The bound is the difference in the mass of a slab: an interval of one projection, along
    `direction` or along the chains' drift.

    Parameters
    ----------
    steps
        Counts of steps from the start, in increasing order. Between two counts the coordinate walk
        sweeps: it repeats no axis until all have had a turn.
    M, direction
        The start is the target on its last 1/M of mass along `direction`, so it is M-warm. The
        default direction is that of greatest variance.
    walk, lazy, rounding
        The chain, as for `Sampler`. The default is the paper's, on the body as it is given.
    chains
        How many to run. The standard error is about ``0.7 / sqrt(chains)``.

    Examples
    --------
    >>> import hnr
    >>> found = hnr.mixing.distance_to_stationarity(hnr.shapes.cube(3), [0, 100], M=5, rng=0)
    >>> found.value.round(1)
    array([0.8, 0. ])
    """
    counts = [checks.count("steps", count) for count in checks.vector("steps", steps).tolist()]
    if counts != sorted(counts):
        raise InputError("steps must be in increasing order")
    limits.check("steps", max(counts, default=0), limits.STEPS)
    chains, M = checked_size("chains", chains), in_range("M", M, 1, WARMEST)
    chain = _Chain(body, target, walk, lazy, rounding, rng)
    if direction is None:
        guide = chain.draws(chains)
        direction = np.linalg.svd(guide - guide.mean(axis=0), full_matrices=False)[2][0]
    direction = checks.vector("direction", direction, body.ambient_dim)
    if not (direction @ body.region().matrix).any():
        raise InputError("direction must vary over the body")
    reference, x = chain.draws(REFERENCE * chains), _warm_start(chain, direction, M, chains)
    found = np.empty((2, len(counts)))
    for k, gap in enumerate(np.diff([0, *counts])):
        x = chain.advance(x, gap) if gap else x
        found[:, k] = _distance(x, reference, direction)
    return Measurement(*(found if np.ndim(steps) else found[:, 0].tolist()))
