"""The mass of a target on a body, by Gaussian cooling.

A ladder of ever narrower laws leads from the target to a Gaussian that often falls inside the
body. Bennett's bridge gives the ratio of each two neighbours' masses, from weights in [0, 1], so
no rare draw can carry the answer.

A pilot fixes the rungs, the bridges and the sample sizes, and its draws are then dropped. The
error comes from the spread between chains. So it includes their autocorrelation, and the
correlation between the two bridges that share a rung's draws.
"""

import math
from itertools import pairwise

import numpy as np

from hnr.chains import Crew
from hnr.checks import Array
from hnr.errors import ConvergenceError
from hnr.frame import Frame
from hnr.integrals.estimate import Estimate, cautious, check_cost
from hnr.integrals.rungs import Free, Path, Rung, Start, Walked
from hnr.progress import Progress
from hnr.rounding.warmup import settle

SPACING = 1.5  # of rungs, in standard deviations of the log-ratio; wider bridges lose precision
TOO_FAR = 2.5 * SPACING**2  # a symmetric divergence between rungs past which the step is halved
HITS = 0.01, 0.25  # the range of the share of hits at which the ladder ends
TOO_SOFT = 1e-6  # a Gaussian with so low a precision, in isotropic position, seldom hits
MISFIT = 3.0  # a frame whose mean variance is off by this factor is rescaled
SCOUTS = 3  # short runs to find that scale, before the frame is rounded in earnest
SHORT_JOB = 3e4  # under this dim / rtol^2, a doubled lag costs less than rounding again
MOST_TRIES = 16  # of a rung's pilot, each at twice the lag
MOST_RUNGS = 2000  # they number about twice the root of the dimension
UNSEEN = 2.0  # free draws that might have missed the body, even if none did
AIM = 0.9  # of rtol, so that a second round is seldom needed


def _first_rung(
    path: Path, rtol: float, rng: np.random.Generator, crew: Crew, bar: Progress
) -> Walked:
    """Put chains on the target, and correct the rounding unless they show that it will do.

    A direction that is much longer than the frame says would rule the energy, and slow it down.
    """
    frame, n = path.outer, path.outer.dim
    tries = 2 if n < SHORT_JOB * rtol * rtol else 1
    for _ in range(SCOUTS):
        rung = Walked(path, 0.0, Start.untuned(path.frame(0.0)), rng, crew, tries)
        variance = 2 * rung.pilot.mean() / n
        fits = 1 / MISFIT < variance < MISFIT
        if fits and rung.mixes:
            return rung
        if not (rung.mixes or 0 < variance < 1 / MISFIT):
            break
        path = Path(path.outer.transform(np.sqrt(variance) * np.eye(n), np.zeros(n)))
    tuned = settle(frame, rng, crew, bar)
    path, walk = Path(tuned.frame), tuned.chains.walk
    points = tuned.points(rung.replicates, crew) @ path.axes
    start = Start(type(walk), walk.settings, points, -(-tuned.thin // 4))
    return Walked(path, 0.0, start, rng, crew, MOST_TRIES)


def _ladder(
    path: Path, rtol: float, rng: np.random.Generator, crew: Crew, bar: Progress
) -> list[Rung]:
    """Place the rungs, and run the pilot of each."""
    if path.precisions.min() > TOO_SOFT and (free := Free(path, 0.0, rng)).hits(HITS[0]):
        return [free]
    # No ladder is cheaper than this, so a hopeless job is refused before its pilot.
    check_cost(2 * math.log(path.outer.dim) - 2 * math.log(rtol), rtol)
    rung = _first_rung(path, rtol, rng, crew, bar)
    path = rung.path
    rungs: list[Rung] = [rung]
    step = SPACING / rung.pilot.std()
    for _ in range(MOST_RUNGS):
        if not rung.mixes:
            break
        bar.note = f"rung {len(rungs)}"
        free = Free(path, rung.t + step, rng)
        # Below this share of hits, one more rung costs less than it saves.
        share = np.clip(free.cost / rung.cost / 8, *HITS)
        new: Rung = free
        if not free.hits(share):
            new = Walked(path, free.t, rung.next_start, rng, crew, MOST_TRIES)
        if step * (rung.pilot.mean() - np.nanmean(new.pilot)) > TOO_FAR:
            step /= 2
            continue
        rungs.append(new)
        if not isinstance(new, Walked):
            return rungs
        rung, step = new, SPACING / new.pilot.std()
    raise ConvergenceError("the chains do not mix; check that the body is convex")


def _bridge(rungs: list[Rung]) -> float:
    """Join the neighbours, and return the bridges' constant terms.

    With s the logistic function and x = step * (U - middle), the log of a rung's mass over the
    next one's is step * middle + log E_next[s(x)] - log E[s(-x)], whatever `middle` is.
    """
    constant = 0.0
    for wide, narrow in pairwise(rungs):
        step = narrow.t - wide.t
        middle = float(np.median(wide.pilot) + np.nanmedian(narrow.pilot)) / 2
        wide.bridges.append((step, middle))
        narrow.bridges.append((-step, middle))
        constant += step * middle
    return constant


def _measure(rungs: list[Rung], rtol: float, progress: bool | None) -> Estimate:
    """Share out the work between the rungs, by Neyman's rule, until the error is within `rtol`."""
    costs = np.array([rung.cost * rung.replicates for rung in rungs])
    freedoms = np.array([rung.replicates - 1 for rung in rungs])
    pilots = np.array([len(rung.pilot) for rung in rungs])
    least = np.maximum(pilots, 4 * UNSEEN / rungs[-1].replicates / rtol)
    spreads = pilots * [rung.term(rung.weigh(rung.pilot), len(rung.pilot))[1] for rung in rungs]
    sums, counts = [np.zeros((2, rung.replicates)) for rung in rungs], np.zeros_like(pilots)
    while True:
        with np.errstate(over="ignore"):
            shares = np.sqrt(spreads / costs) * np.sqrt(spreads * costs).sum() / AIM**2
            wanted = np.ceil(np.maximum(shares / rtol / rtol, least))
            check_cost(math.log(wanted @ costs), rtol)
        more = np.maximum(wanted.astype(np.int64) - counts, 0)
        with Progress(progress, "annealing", 100, "%") as bar:
            bar.scale = 100 / (more @ costs)
            for k in np.flatnonzero(more):
                for energies in rungs[k].energies(int(more[k])):
                    sums[k] += rungs[k].weigh(energies)
                    bar.done += len(energies) * costs[k]
        counts += more
        terms, variances = np.array([r.term(sums[k], counts[k]) for k, r in enumerate(rungs)]).T
        variances[-1] += (UNSEEN / counts[-1] / rungs[-1].replicates) ** 2
        variance = variances.sum()
        stderr = cautious(variance, variance**2 / np.sum(variances**2 / freedoms))  # Satterthwaite
        if stderr <= rtol:
            return Estimate(float(terms.sum()), stderr)
        spreads = variances * counts * stderr**2 / variance


def anneal(
    frame: Frame, rtol: float, rng: np.random.Generator, workers: int, progress: bool | None
) -> tuple[Estimate, Array]:
    """Return the integral of the target over the body, and the point where its density is 1."""
    with Progress(progress, "pilot") as bar:
        rungs = _ladder(Path(frame), rtol, rng, Crew(workers), bar)
    region, constant = rungs[0].path.outer.region, _bridge(rungs)
    mass = _measure(rungs, rtol, progress)
    return Estimate(mass.log_value + constant + region.log_det, mass.stderr), region.shift
