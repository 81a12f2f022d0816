"""The rungs of the annealing ladder: their laws, their draws and their bridge weights.

In isotropic position, rung t is the target times exp(-t U), where the energy U is |y|^2 / 2.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hnr import walks
from hnr.chains import Chains, Crew
from hnr.checks import Array
from hnr.frame import Frame
from hnr.targets import Target
from hnr.threads import interruptible
from hnr.walks.base import Walk

BURN_IN, PILOT = 4, 12  # draws of each chain on each rung
CORRELATIONS = 0.15, 0.7  # of successive energies: outside these the lag is halved or doubled
PILOT_HITS = 12  # enough to tell a share of hits within a factor of two
BLOCK_VALUES = 2**18  # drawn at a time, which bounds the memory
ORACLE_CHAINS = 16  # an oracle takes one point at a time, so more only lengthen the pilot
ORACLE_COST = 2000.0  # of a call to a small Python function


class _Quadratic(Target):
    """The density ``exp(-sum(precisions * x^2) / 2 - slope @ x)``."""

    def __init__(self, precisions: Array, slope: Array) -> None:
        self.precisions, self.slope = precisions, slope

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        factor = (np.sqrt(self.precisions)[:, None] * matrix)[self.precisions > 0]
        return factor, (self.slope + self.precisions * shift) @ matrix


def _ask(oracle: Callable[[Array], bool], matrix: Array, shift: Array, y: Array) -> bool:
    return oracle(matrix @ y + shift)


def _energy(y: Array) -> Array:
    return np.einsum("...i,...i->...", y, y) / 2


class Path:
    """The laws of all rungs, on the principal `axes` of the precision of the target in `outer`."""

    def __init__(self, outer: Frame) -> None:
        n, (factor, slope) = outer.dim, outer.potential
        self.outer, self.axes, self.precisions = outer, np.eye(n), np.zeros(n)
        region = outer.region
        if len(factor):
            _, roots, rows = interruptible(lambda: np.linalg.svd(factor), 10 * outer.flops)
            self.axes, self.precisions[: len(roots)] = rows.T, roots**2
            region = outer.transform(self.axes, np.zeros(n)).region
        self.slope = slope @ self.axes
        # A rung's potential is known in these coordinates, so they stand in for the user's.
        oracles = tuple(partial(_ask, test, region.matrix, region.shift) for test in region.oracles)
        self.region = replace(region, matrix=np.eye(n), shift=np.zeros(n), oracles=oracles)

    def frame(self, t: float) -> Frame:
        return Frame(self.region, _Quadratic(self.precisions + t, self.slope))


class Rung(ABC):
    """A source of energies, in rows that hold one for each of its independent replicates."""

    replicates: int
    cost: float  # of one draw
    width: int  # values held for one draw
    pilot: Array

    def __init__(self, path: Path, t: float, rng: np.random.Generator) -> None:
        self.path, self.t, self.rng = path, t, rng
        # To each neighbour: the step in t, and the energy at which the weight is a half.
        self.bridges: list[tuple[float, float]] = []

    @abstractmethod
    def energies(self, count: int) -> Iterator[Array]:
        """Yield `count` rows in all. NaN marks a draw outside the body."""

    def _blocks(self, count: int) -> Iterator[int]:
        most = max(BLOCK_VALUES // (self.replicates * self.width), 1)
        return (min(most, count - first) for first in range(0, count, most))

    def weigh(self, energies: Array) -> Array:
        """Sum each replicate's weights towards the wider neighbour, and towards the narrower.

        Where there is no such neighbour, a draw in the body has weight 1.
        """
        weights = np.array([~np.isnan(energies)] * 2, float)
        for step, middle in self.bridges:
            weights[int(step > 0)] = 0.5 - 0.5 * np.tanh(step / 2 * (energies - middle))
        return np.nansum(weights, axis=1)

    @abstractmethod
    def term(self, sums: Array, count: int) -> tuple[float, float]:
        """From the weights of `count` rows, return a term of the log-mass, and its variance."""


class Free(Rung):
    """Independent draws from the rung's whole Gaussian, whose mass is known."""

    replicates = 64

    def __init__(self, path: Path, t: float, rng: np.random.Generator) -> None:
        super().__init__(path, t, rng)
        region, n = path.region, path.region.dim
        self.sd = 1 / np.sqrt(path.precisions + t)
        self.mean = -path.slope * self.sd**2
        rows = len(region.A) + n * len(region.quadrics)
        self.width = n + rows
        self.cost = 30 + 8 * n + rows * (1 + n / 40) + ORACLE_COST * len(region.oracles)

    def energies(self, count: int) -> Iterator[Array]:
        region = self.path.region
        for size in self._blocks(count):
            y = self.rng.standard_normal((size * self.replicates, region.dim)) * self.sd + self.mean
            values = y @ region.A.T
            inside = np.all((values >= region.lo) & (values <= region.hi), axis=1)
            for M, q in region.quadrics:
                inside &= _energy(y @ M.T + q) <= 0.5
            for oracle in region.oracles:
                inside[inside] = [oracle(point) for point in y[inside]]
            yield np.where(inside, _energy(y), np.nan).reshape(size, -1)

    def hits(self, share: float) -> bool:
        """Run the pilot, and tell whether at least this `share` of its draws are in the body."""
        count = math.ceil(PILOT_HITS / share / self.replicates)
        glance = np.concatenate([*self.energies(-(-count // 4))])
        if np.isnan(glance).all():
            return False
        self.pilot = np.concatenate([glance, *self.energies(max(count, PILOT))])
        return bool(np.mean(~np.isnan(self.pilot)) >= share)

    def term(self, sums: Array, count: int) -> tuple[float, float]:
        whole = np.sum(np.log(self.sd * math.sqrt(math.tau)) - self.mean * self.path.slope / 2)
        mean = sums[0].mean()
        variance = np.var(sums[0] / mean, ddof=1) / self.replicates
        return float(whole + math.log(mean / count)), float(variance)


@dataclass(frozen=True)
class Start:
    """Where a rung's chains begin, how many steps apart they draw, and how long they burn in."""

    kind: type[Walk]
    settings: dict[str, Any]
    points: Array
    lag: int
    burn_in: int = BURN_IN

    @classmethod
    def untuned(cls, frame: Frame, points: Array | None = None) -> "Start":
        """Start the likely fastest walk, at `points` or else at the origin."""
        kind = walks.ranked("auto", frame)[0]
        lag = max(round(kind.forecast(frame)[0] / 12), kind.fewest_steps(frame) or 1)
        if points is None:
            count = ORACLE_CHAINS if frame.calls_back else kind.chains
            return cls(kind, {}, np.zeros((count, frame.dim)), lag, 3 * BURN_IN)
        return cls(kind, {}, points, lag)


class Walked(Rung):
    """Chains on the rung's law. Between runs it keeps their points, and none of their matrices.

    The pilot runs up to `tries` times, each at twice the lag, until the energy `mixes`.
    """

    def __init__(
        self, path: Path, t: float, start: Start, rng: np.random.Generator, crew: Crew, tries: int
    ) -> None:
        super().__init__(path, t, rng)
        frame, self.crew = path.frame(t), crew
        untuned = Start.untuned(frame, start.points)
        self.state = start if start.kind is untuned.kind else untuned
        self.replicates, self.width = start.points.shape
        chains, first_lag = self._chains(), self.state.lag
        for doublings in range(tries):
            lag = first_lag << doublings
            self.state = replace(self.state, lag=lag)
            chains.burn_in(start.burn_in * lag, crew)
            self.pilot = np.concatenate([*self._advance(chains, PILOT)])
            jump = np.mean(np.diff(self.pilot, axis=0) ** 2)
            correlation = 1 - jump / self.pilot.var() / 2 if jump else 1
            self.mixes = correlation < CORRELATIONS[1]
            if self.mixes:
                break
        self.cost = 30 + lag * chains.walk.cost
        self.state = replace(self.state, settings=chains.walk.settings)
        if correlation < CORRELATIONS[0]:
            lag = max(lag // 2, untuned.kind.fewest_steps(frame) or 1)
        self.next_start = replace(self.state, lag=lag, burn_in=BURN_IN)

    def _chains(self) -> Chains:
        state, frame = self.state, self.path.frame(self.t)
        return Chains.start(state.kind, frame, state.points, self.rng, settings=state.settings)

    def _advance(self, chains: Chains, count: int) -> Iterator[Array]:
        for size in self._blocks(count):
            draws = chains.advance(size, self.state.lag, self.crew)
            self.state = replace(self.state, points=draws[-1].copy())
            yield _energy(draws)

    def energies(self, count: int) -> Iterator[Array]:
        return self._advance(self._chains(), count)

    def term(self, sums: Array, count: int) -> tuple[float, float]:
        wider, narrower = sums.mean(axis=1)
        influence = sums[0] / wider - sums[1] / narrower
        return math.log(wider / narrower), float(influence.var(ddof=1)) / self.replicates
