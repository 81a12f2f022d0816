"""The mass of a target on a body, by Gaussian cooling (Lovász and Vempala; Cousins and Vempala).

In isotropic position, rung t of a ladder is the target times exp(-t U), with the energy
U = |y|^2 / 2. The first rung is the target. The last is a Gaussian that often falls inside the
body, and whose whole mass is known. Bennett's bridge gives the ratio of each two neighbours' masses
from weights in [0, 1], so that no rare draw can carry the answer.

A pilot fixes the rungs, the bridges and the sample sizes, and its draws are then dropped. The
error comes from the spread between chains, so it includes their autocorrelation, and the
correlation between the two bridges that share a rung's draws.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from hnr import walks
from hnr.chains import Chains, Crew
from hnr.checks import Array
from hnr.errors import ConvergenceError
from hnr.frame import Frame
from hnr.integrals.estimate import Estimate, cautious, check_cost
from hnr.progress import Progress
from hnr.rounding.warmup import settle
from hnr.targets import Target

SPACING = 1.5  # of rungs, in standard deviations of the log-weight; wider bridges lose precision
TOO_FAR = 2.5 * SPACING**2  # a symmetric divergence between rungs past which the step is halved
BURN_IN, PILOT = 4, 12  # draws of each chain on each rung
CORRELATIONS = 0.15, 0.7  # of successive energies: outside these the lag is halved or doubled
MOST_DOUBLINGS = 16
RAREST_HIT = 0.01  # of the last rung's draws, since rarer hits take too long to find
PILOT_HITS = 12
BLOCK_VALUES = 2**18  # drawn at a time, which bounds the memory
ORACLE_COST = 2000.0
AIM = 0.9  # of rtol, so that a second round is seldom needed


class _Quadratic(Target):
    """The density ``exp(-sum(precisions * x^2) / 2 - slope @ x)``."""

    def __init__(self, precisions: Array, slope: Array) -> None:
        self.precisions, self.slope = precisions, slope

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        factor = (np.sqrt(self.precisions)[:, None] * matrix)[self.precisions > 0]
        return factor, (self.slope + self.precisions * shift) @ matrix


def _ask(oracle: Callable[[Array], bool], matrix: Array, shift: Array, y: Array) -> bool:
    return oracle(matrix @ y + shift)


class _Path:
    """The laws of all rungs, on the principal `axes` of the target's precision."""

    def __init__(self, frame: Frame) -> None:
        region, n, (factor, slope) = frame.region, frame.dim, frame.potential
        self.axes, self.precisions = np.eye(n), np.zeros(n)
        if len(factor):
            _, roots, rows = np.linalg.svd(factor)
            self.axes, self.precisions[: len(roots)] = rows.T, roots**2
            region = region.transform(self.axes, np.zeros(n))
        self.slope = slope @ self.axes
        # A rung's potential is known in these coordinates, so they stand in for the user's.
        oracles = tuple(partial(_ask, test, region.matrix, region.shift) for test in region.oracles)
        self.region = replace(region, matrix=np.eye(n), shift=np.zeros(n), oracles=oracles)

    def frame(self, t: float) -> Frame:
        return Frame(self.region, _Quadratic(self.precisions + t, self.slope))


class _Rung:
    """A source of energies, and the sums of their weights for each of its `replicates`."""

    t: float
    replicates: int
    cost: float  # of one draw of every replicate
    width: int  # values held for each draw
    pilot: Array

    def __init__(self) -> None:
        # Each bridge is a step in t, and the energy at which the weight is a half.
        self.bridges: list[tuple[float, float]] = []
        self.sums: Array | float = 0.0
        self.count = 0

    def energies(self, count: int) -> Iterator[Array]:
        """Yield `count` rows of energies, one for each replicate; NaN marks a miss."""
        raise NotImplementedError

    def blocks(self, count: int) -> Iterator[int]:
        most = max(BLOCK_VALUES // (self.replicates * self.width), 1)
        return (min(most, count - first) for first in range(0, count, most))

    def weigh(self, energies: Array) -> Array:
        """Sum each replicate's weights towards the wider rung, and towards the narrower."""
        weights = np.array([~np.isnan(energies)] * 2, float)
        for step, middle in self.bridges:
            weights[int(step > 0)] = 0.5 - 0.5 * np.tanh(step / 2 * (energies - middle))
        return np.nansum(weights, axis=1)

    def term(self, sums: Array, count: int) -> tuple[float, float]:
        """Return the rung's share of the log-mass, and its variance by the delta method."""
        wider, narrower = sums.mean(axis=1)
        influence = sums[0] / wider - sums[1] / narrower
        return math.log(wider / narrower), float(influence.var(ddof=1)) / self.replicates


class _Free(_Rung):
    """Independent draws from the rung's Gaussian, in the body or not."""

    replicates = 64

    def __init__(self, path: _Path, t: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.t, self.region, self.rng = t, path.region, rng
        self.sd = 1 / np.sqrt(path.precisions + t)
        self.mean = -path.slope * self.sd**2
        n, rows = path.region.dim, len(path.region.A) + path.region.dim * len(path.region.quadrics)
        self.log_mass = np.sum(np.log(self.sd * math.sqrt(math.tau)) - self.mean * path.slope / 2)
        self.width = n + rows
        calls = ORACLE_COST * len(path.region.oracles)
        self.cost = self.replicates * (30 + 8 * n + rows * (1 + n / 40) + calls)

    def energies(self, count: int) -> Iterator[Array]:
        region = self.region
        for size in self.blocks(count):
            y = self.rng.standard_normal((size * self.replicates, region.dim)) * self.sd + self.mean
            values = y @ region.A.T
            inside = ((values >= region.lo) & (values <= region.hi)).all(axis=1)
            for M, q in region.quadrics:
                inside &= _energy(y @ M.T + q) <= 0.5
            for oracle in region.oracles:
                inside[inside] = [oracle(point) for point in y[inside]]
            yield np.where(inside, _energy(y), np.nan).reshape(size, -1)

    def is_hit(self, share: float) -> bool:
        """Run the pilot, and tell whether about this `share` of the draws fall inside."""
        count = math.ceil(PILOT_HITS / share / self.replicates)
        glance = np.concatenate([*self.energies(-(-count // 4))])
        if np.isnan(glance).all():
            return False
        self.pilot = np.concatenate([glance, *self.energies(count)])
        return bool(np.mean(~np.isnan(self.pilot)) >= share)

    def term(self, sums: Array, count: int) -> tuple[float, float]:
        share = sums[0] / count
        mean = share.mean()
        # Even if no draw has missed yet, about two in as many could.
        unseen = (2 / (count * self.replicates)) ** 2
        variance = share.var(ddof=1) / mean**2 / self.replicates + unseen
        return float(self.log_mass + math.log(mean)), float(variance)


class _Walked(_Rung):
    """Chains on the rung's law. Between runs it keeps only their points, and no matrices."""

    def __init__(
        self,
        path: _Path,
        t: float,
        start: "tuple[Chains, Array, int]",
        rng: np.random.Generator,
        crew: Crew,
    ) -> None:
        super().__init__()
        self.path, self.t, self.rng, self.crew = path, t, rng, crew
        before, self.points, self.lag = start
        frame = path.frame(t)
        self.kind, self.settings = walks.ranked("auto", frame)[0], before.walk.settings
        fewest = self.kind.fewest_steps(frame) or 1
        if self.kind is not type(before.walk):
            self.settings, self.lag = {}, max(round(self.kind.forecast(frame)[0] / 12), fewest)
        self.replicates, self.width = len(self.points), frame.dim
        chains = self._chains()
        for _ in range(MOST_DOUBLINGS):
            chains.burn_in(BURN_IN * self.lag, crew)
            self.pilot = np.concatenate([*self._advance(chains, PILOT)])
            jumps = np.mean(np.diff(self.pilot, axis=0) ** 2)
            correlation = 1 - jumps / self.pilot.var() / 2 if jumps else 1
            if correlation < CORRELATIONS[1]:
                break
            self.lag *= 2
        else:
            raise ConvergenceError("the chains do not mix; check that the body is convex")
        self.settings = chains.walk.settings
        self.cost = self.replicates * (self.lag * chains.walk.cost + 30)
        lag = max(self.lag // 2, fewest) if correlation < CORRELATIONS[0] else self.lag
        self.handover = chains, self.points, lag

    def _chains(self) -> Chains:
        frame = self.path.frame(self.t)
        return Chains.start(self.kind, frame, self.points, self.rng, settings=self.settings)

    def _advance(self, chains: Chains, count: int) -> Iterator[Array]:
        for size in self.blocks(count):
            draws = chains.advance(size, self.lag, self.crew)
            self.points = draws[-1].copy()
            yield _energy(draws)

    def energies(self, count: int) -> Iterator[Array]:
        return self._advance(self._chains(), count)


def _energy(y: Array) -> Array:
    return np.einsum("...i,...i->...", y, y) / 2


def _ladder(
    frame: Frame, rng: np.random.Generator, crew: Crew, bar: Progress
) -> tuple[Frame, list[_Rung]]:
    tuned = settle(frame, rng, crew, bar)
    path = _Path(tuned.frame)
    points = tuned.points(len(tuned.chains.points), crew) @ path.axes
    rung = _Walked(path, 0.0, (tuned.chains, points, -(-tuned.thin // 4)), rng, crew)
    rungs: list[_Rung] = [rung]
    step = SPACING / rung.pilot.std()
    while True:
        bar.note = f"rung {len(rungs)}"
        free = _Free(path, rung.t + step, rng)
        share = free.cost / free.replicates / (8 * rung.cost / rung.replicates)
        last = free.is_hit(min(max(share, RAREST_HIT), 0.25))
        new = free if last else _Walked(path, free.t, rung.handover, rng, crew)
        if step * (rung.pilot.mean() - np.nanmean(new.pilot)) > TOO_FAR:
            step /= 2
            continue
        del rung.handover
        rungs.append(new)
        if not isinstance(new, _Walked):
            return tuned.frame, rungs
        rung, step = new, SPACING / new.pilot.std()


def anneal(
    frame: Frame, rtol: float, rng: np.random.Generator, crew: Crew, progress: bool | None
) -> tuple[Frame, Estimate]:
    with Progress(progress, "pilot") as bar:
        frame, rungs = _ladder(frame, rng, crew, bar)
    constant = 0.0
    for wide, narrow in pairwise(rungs):
        step = narrow.t - wide.t
        middle = (np.median(wide.pilot) + np.nanmedian(narrow.pilot)) / 2
        wide.bridges.append((step, middle))
        narrow.bridges.append((-step, middle))
        constant += step * middle
    costs = np.array([rung.cost for rung in rungs])
    unit = np.array([len(r.pilot) * r.term(r.weigh(r.pilot), len(r.pilot))[1] for r in rungs])
    while True:
        wanted = np.sqrt(unit / costs) * np.sqrt(unit * costs).sum() / (AIM * rtol) ** 2
        check_cost(wanted @ costs, rtol)
        more = [max(math.ceil(n), len(r.pilot)) - r.count for n, r in zip(wanted, rungs)]
        with Progress(progress, "annealing", 100, "%") as bar:
            bar.scale = 100 / (np.maximum(more, 1) @ costs)
            for rung, count in zip(rungs, more, strict=True):
                for energies in rung.energies(count) if count > 0 else ():
                    rung.sums += rung.weigh(energies)
                    rung.count += len(energies)
                    bar.done += len(energies) * rung.cost
        terms, variances = np.array([rung.term(rung.sums, rung.count) for rung in rungs]).T
        freedom = variances.sum() ** 2 / np.sum(variances**2 / [r.replicates - 1 for r in rungs])
        stderr = cautious(variances.sum(), freedom)
        if stderr <= rtol:
            return frame, Estimate(float(constant + terms.sum()), stderr)
        unit = variances * [rung.count for rung in rungs] * stderr**2 / variances.sum()
