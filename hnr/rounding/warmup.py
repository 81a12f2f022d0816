"""Warm-up: correct the rounding by pilot runs, and choose the walk and its thinning.

Every choice comes from draws and operation counts, never from the clock, so a seed fixes it.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from hnr import walks
from hnr.chains import Chains, Crew
from hnr.checks import Array
from hnr.errors import ConvergenceError, UnboundedError
from hnr.frame import Frame
from hnr.progress import Progress
from hnr.rounding.memory import BATCH, steps_to_forget
from hnr.threads import interruptible
from hnr.walks.base import Walk

PILOT = 1024  # draws, at least: they fix a correlation to 0.03
CHEAP_PILOT = 5e7  # up to this cost take more, the better to see rare traps in many dimensions
BURN_IN = 12  # draws of each chain before a pilot
ROUNDS = 100  # each stretches a direction about twentyfold
ROUND_ENOUGH = 1.6  # variances within this factor of 1, beyond their noise, are left alone
PATIENCE = 2000  # a walk may be this many times slower than it would be on a typical rounded body,
PATIENT_COST = 2e6  # or else cost this much for each draw
WORTH_SWITCHING = 1.15  # operation counts are no finer than this
WIDEST = 1e100  # a law that spreads this far has no end


@dataclass(frozen=True)
class Tuned:
    """Chains in equilibrium on `frame`, whose draws are close to independent `thin` steps apart."""

    frame: Frame
    chains: Chains
    thin: int

    @property
    def cost(self) -> float:
        return self.thin * self.chains.walk.cost

    def points(self, count: int, crew: Crew) -> Array:
        """Return the next `count` draws, in the coordinates of `frame`."""
        rounds = -(-count // len(self.chains.points))
        return self.chains.advance(rounds, self.thin, crew).reshape(-1, self.frame.dim)[:count]


def _pilot(chains: Chains, lag: int, crew: Crew) -> Array:
    """Burn in, let the walk tune itself, and return draws `lag` steps apart."""
    dim = chains.walk.frame.dim
    affordable = CHEAP_PILOT / (lag * chains.walk.cost) if chains.walk.caution > 1 else 0
    size = int(max(PILOT, dim, min(3 * dim, 4 * PILOT), min(affordable, PILOT * min(dim / 16, 4))))
    chains.burn_in(BURN_IN * lag, crew)
    count = BATCH * max(-(-size // (BATCH * len(chains.points))), 2)
    draws = chains.advance(count, lag, crew)
    chains.adapt(count * lag)
    return draws


def _correction(draws: Array, leeway: float) -> tuple[Array, Array, Array] | None:
    """Return the matrix and shift that round the law of `draws`, and the last draws mapped by them.

    Return None if the law is round enough.
    Half the chains give the principal axes, and the others the variances along them. So noise
    does not pose as shape, however few or correlated the draws are.
    """
    _, chains, dim = draws.shape
    mean = draws.mean(axis=(0, 1))
    first, second = np.split(draws - mean, [chains // 2], axis=1)
    first = first.reshape(-1, dim)
    axes = np.linalg.eigh(first.T @ first)[1]
    by_chain = np.mean((second.reshape(-1, dim) @ axes).reshape(second.shape) ** 2, axis=0)
    variance = by_chain.mean(axis=0).clip(1e-10)
    noise = np.mean(by_chain.std(axis=0) / variance) / np.sqrt(len(by_chain) - 1)
    logs = np.log(variance)
    centre = np.median(logs)
    allowance = noise * np.sqrt(2 * np.log(dim))
    excess = np.maximum(np.abs(logs - centre) - allowance, 0)
    off_centre = mean @ mean > dim + 4
    if (
        excess.max() + 2 * abs(centre) < np.log(ROUND_ENOUGH * leeway) + 2 * noise
        and not off_centre
    ):
        return None
    trust = 1 - np.minimum(noise**2 / max(logs.var(), 1e-12), 1)
    change = np.maximum(excess, trust * np.abs(logs - centre))
    scales = np.exp((centre + np.copysign(change, logs - centre)) / 2)
    return (axes * scales) @ axes.T, mean, ((draws[-1] - mean) @ axes / scales) @ axes.T


def _limit(kind: type[Walk], frame: Frame) -> float:
    steps, cost = kind.forecast(frame)
    return max(min(PATIENCE * steps, 20 * steps + 1000 * PATIENT_COST / cost), PATIENT_COST / cost)


def _too_slow(kind: type[Walk], frame: Frame, steps: float) -> ConvergenceError:
    cure = "leave rounding on" if frame.raw else "check that the target is log-concave"
    return ConvergenceError(
        f"walk={kind.name!r} would need over {min(steps, 1e15):.1g} steps for each independent "
        f"draw here; {cure}, or set thin to accept correlated draws"
    )


def _longer(lag: int, gap: float) -> int:
    """Return a lag at which the correlation should be about 0.4."""
    return math.ceil(lag * min(max(gap / 2.5, 2), 16))


def _thin(kind: type[Walk], lag: int, gap: float) -> int:
    """Never under `lag`: a shorter gap was not seen, and may not even move every axis."""
    return max(math.ceil(lag * (1 + (gap - 1) * kind.caution) - 0.2), lag)


def _first_lag(kind: type[Walk], frame: Frame) -> int:
    return kind.fewest_steps(frame) or max(round(kind.forecast(frame)[0] / 6), 1)


def settle(
    frame: Frame, rng: np.random.Generator, crew: Crew, progress: Progress, leeway: float = 1.0
) -> Tuned:
    """Bring chains of the likely fastest walk to equilibrium, correcting `frame` on the way.

    The frame may be `leeway` times further from round than usual before it is corrected.
    """
    kind = walks.ranked("auto", frame)[0]
    lag, usual = _first_lag(kind, frame), round(kind.forecast(frame)[0] / 3)
    chains = Chains.start(kind, frame, np.zeros((kind.chains, frame.dim)), rng)
    for count in range(ROUNDS):
        progress.note = f"pilot run {count + 1}"
        draws = _pilot(chains, lag, crew)
        gap, trusted = interruptible(partial(steps_to_forget, frame, draws), frame.flops)
        # Until the lag is a usual one, slow mixing is no sign of a poor frame.
        if trusted or lag >= usual:
            correction = interruptible(partial(_correction, draws, leeway), 10 * frame.flops)
            if correction:
                matrix, mean, points = correction
                frame = frame.transform(matrix, mean)
                _check_finite_mass(frame)
                chains = Chains.start(kind, frame, points, rng, settings=chains.walk.settings)
                continue
        if trusted:
            return Tuned(frame, chains, _thin(kind, lag, gap))
        lag = _longer(lag, gap) if lag >= usual else min(_longer(lag, gap), usual)
        if lag > _limit(kind, frame):
            raise _too_slow(kind, frame, lag)
    raise ConvergenceError(
        f"the rounding did not settle in {ROUNDS} pilot runs; check that the body is convex "
        "and that the target is log-concave, with finite mass"
    )


def _check_finite_mass(frame: Frame) -> None:
    size = np.abs(frame.region.matrix).max(axis=0)
    if size.max() > WIDEST:
        direction = frame.region.matrix[:, size.argmax()] / size.max()
        direction *= np.sign(direction @ frame.region.shift) or 1
        raise UnboundedError(
            "the target has infinite mass: the chains drift without end", direction
        )


def tune(
    kind: type[Walk],
    frame: Frame,
    points: Array,
    rng: np.random.Generator,
    crew: Crew,
    *,
    lazy: bool = False,
    rival: float = math.inf,
) -> Tuned | None:
    """Find the thinning of a walk on `frame`, from `points` that are already in equilibrium.

    Return None once it is clear that a draw would cost more than `rival`.
    """
    chains = Chains.start(kind, frame, points, rng, lazy=lazy)
    lag = _first_lag(kind, frame)
    while True:
        draws = _pilot(chains, lag, crew)
        gap, trusted = interruptible(partial(steps_to_forget, frame, draws), frame.flops)
        if _thin(kind, lag, min(gap, 1e9)) * chains.walk.cost > rival:
            return None
        if trusted:
            return Tuned(frame, chains, _thin(kind, lag, gap))
        if lag * min(gap, 1e4) > _limit(kind, frame):
            if rival < math.inf:
                return None
            raise _too_slow(kind, frame, lag * gap)
        lag = _longer(lag, gap)


def fastest(best: Tuned, rng: np.random.Generator, crew: Crew) -> Tuned:
    """Try each other walk that could beat `best` on a kind body, and return the cheapest."""
    frame = best.frame
    for kind in walks.ranked("auto", frame):
        fewest, rival = kind.fewest_steps(frame), best.cost / WORTH_SWITCHING
        hopeful = fewest and fewest * kind.forecast(frame)[1] < rival
        if hopeful and type(best.chains.walk) is not kind:
            best = tune(kind, frame, best.points(kind.chains, crew), rng, crew, rival=rival) or best
    return best
