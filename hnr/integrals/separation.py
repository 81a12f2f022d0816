"""The mass of a Gaussian on a box, by Genz's separation of variables with Botev's minimax tilt.

With x = L z and L triangular, each z in turn is drawn from a shifted normal law, cut to the
interval that the earlier ones leave it. The shifts minimise the greatest importance weight. The
uniform numbers are a rank-1 lattice, and the error is the spread over its random translations.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hnr import kernels, threads
from hnr.checks import Array
from hnr.errors import PrecisionError
from hnr.integrals.estimate import ROUND_OFF, Estimate, cautious, check_cost
from hnr.progress import Progress

KERNEL = "hnr.integrals._separation"
SHIFTS = 2 * kernels.LANES  # as in the kernel
FIRST_POINTS = 16  # of each shift
FAR = 1e50  # in standard deviations: as good as infinite, and its square is finite
SPAN = 16.0  # the range of a standard normal, but for a share of 1e-15
LEAST_VARIANCE = 1e-8  # a conditional variance below this has lost half its digits
NEWTON_STEPS = 200
SADDLE_TOLERANCE = 1e-7  # a residual this small leaves the weights all but bounded
ENOUGH_DRAWS = 200  # Kish's effective number, under which the spread of weights is no guide
ENOUGH_DIPS = 30  # points that share the variance, under which a rarer dip may be unseen
BLOCK_COST = 5e6  # of one kernel call
FORECAST_COST = 1e8  # after this much work, the rate of convergence is known

# From bench/volume_lattice.py. Later variables matter less, and get powers of the last multiplier.
MULTIPLIERS = """
    1 3653318439 2735534389 2195222701 1158773711 1322002071 175969053 323000197 70902511 752686151
    3492885157 2789246841 3920223547 2163025097 2605469315 4169155907 3133242509 2715660053
    2334743305 2404756191 4016160171 1191205807 3503824947 2881349011 11553975 1692688035 3682361769
    2380635713 144272865 3285029157 3133785821 3635975781
"""


def _multipliers(count: int) -> np.ndarray:
    table = np.array([int(word) for word in MULTIPLIERS.split()[:count]], np.uint64)
    powers = np.cumprod(np.full(count - len(table) + 1, table[-1]))
    return np.concatenate([table, powers[1:]])


def _saddle(factor: Array, lo: Array, width: Array) -> tuple[Array, float] | None:
    """Return the minimax tilt and the greatest log-weight, or None if Newton's method fails.

    At the saddle point, the intervals are moved by s = (L L' - I) m, where m holds the means of
    the standard normal on the moved intervals. The tilt is then (L' - I) m.
    """
    describe, identity = kernels.load(KERNEL).describe, np.eye(len(lo))
    coupling = factor @ factor.T - identity
    shift, step, size = np.zeros(len(lo)), np.zeros(len(lo)), math.inf
    for _ in range(NEWTON_STEPS):
        trial = shift + step
        log_mass, mean, variance = describe(lo - trial, width)
        residual = coupling @ mean - trial
        if not residual @ residual < size:
            step /= 2
            continue
        shift, size = trial, residual @ residual
        if size <= SADDLE_TOLERANCE**2 * (1 + shift @ shift):
            tilt = mean @ (factor - identity)
            return tilt, float(log_mass.sum() - tilt @ mean)
        step = np.linalg.solve(identity + coupling * (1 - variance), residual)
    return None


def _is_well_seen(sums: Array, draws: int) -> bool:
    """Tell whether many points, and not a few or round-off, make the weights' variance."""
    _, _, square, fourth = sums.sum(axis=1)
    return bool(square > draws * ROUND_OFF and square**2 > ENOUGH_DIPS * fourth)


def _integrate(
    weigh: Callable[[int, int], Array],
    n: int,
    unseen: Callable[[int], float],
    rtol: float,
    workers: int,
    bar: Progress,
) -> Estimate | None:
    """Double the points until the mean weight is known well enough.

    `unseen` gives the error from dips in the weight that so many draws may all have missed.
    """
    cost = SHIFTS * n * (8 + n / 50)
    block = max(int(BLOCK_COST / cost), 1)
    sums, done, count, first_error = np.zeros((4, SHIFTS)), 0, FIRST_POINTS, None
    while True:
        while done < count:
            firsts = range(done, count, block)[:workers]
            calls = [partial(weigh, first, min(first + block, count)) for first in firsts]
            for part in threads.in_threads(calls) if len(calls) > 1 else [calls[0]()]:
                sums += part
            done = min(firsts[-1] + block, count)
        draws, total, square = count * SHIFTS, sums[0].sum(), sums[1].sum()
        effective = total**2 / square if square else 0
        if effective * (100 + 5 * n) < draws:  # about where annealing is the faster
            return None
        stderr = cautious(np.var(sums[0] / total, ddof=1) * SHIFTS, SHIFTS - 1)
        if not _is_well_seen(sums, draws):
            stderr = math.hypot(stderr, unseen(draws))
        if stderr <= rtol and effective >= ENOUGH_DRAWS:
            return Estimate(math.log(total / draws), stderr)
        bar.note = f"error {stderr:.2g} of {rtol:.2g}"
        first_error = first_error or stderr
        if count * cost > FORECAST_COST and stderr > rtol and count > FIRST_POINTS:
            rate = max(math.log(first_error / stderr, count / FIRST_POINTS), 0.5)
            check_cost(math.log(count * cost) + math.log(stderr / rtol) / rate, rtol)
        count *= 2


def box_probability(
    lo: Array,
    hi: Array,
    centre: Array,
    cov: Array,
    rtol: float,
    rng: np.random.Generator,
    workers: int,
    progress: bool | None,
) -> Estimate | None:
    """Return the mass of N(`centre`, `cov`) on [`lo`, `hi`], or None if the method does not suit.

    `cov` is a matrix or a diagonal.
    """
    kernel, sd = kernels.load(KERNEL), np.sqrt(cov.diagonal() if cov.ndim == 2 else cov)
    with np.errstate(over="ignore"):
        below, above = (lo - centre) / sd, (centre - hi) / sd
        width = np.minimum((hi - lo) / sd, 2 * FAR)
    # Each variable is mirrored, so that its lower end is the nearer to the mean.
    near = np.maximum(below, above)
    kept = np.flatnonzero(near > -FAR)
    if not kept.size:
        return Estimate(0.0, 0.0)
    if near.max() > FAR:
        raise PrecisionError("the body is too many standard deviations from the mean for float64")
    if width.min() < 1 / FAR:
        return None
    n, lo, width, scale = len(kept), near[kept], width[kept], np.where(below < above, -sd, sd)[kept]
    marginals = kernel.describe(lo, width)[0]
    cov = cov[kept[:, None], kept] if cov.ndim == 2 else cov[kept]
    if np.count_nonzero(cov) == n:
        return Estimate(float(marginals.sum()), ROUND_OFF * float(n - marginals.sum()))

    correlation = cov / scale / scale[:, None]
    found = threads.interruptible(
        lambda: kernel.factorise(correlation, lo, width, LEAST_VARIANCE), 10 * n**3
    )
    if found is None:
        return None
    order, factor = found
    pivots = factor.diagonal()
    factor, lo, width = factor / pivots[:, None], lo[order] / pivots, width[order] / pivots
    saddle = threads.interruptible(lambda: _saddle(factor, lo, width), 30 * n**3)
    if saddle is None:
        return None
    tilt, bound = saddle
    shifts = rng.integers(2**64, size=(n, SHIFTS), dtype=np.uint64)
    moved = lo - factor @ tilt
    weigh = partial(kernel.weigh, factor, moved, width, tilt, bound, _multipliers(n), shifts)
    # A log-mass has curvature at most 1, so the intervals' play bounds the dips in the weight.
    play = np.abs(factor - np.eye(n)) @ np.minimum(width, SPAN)
    deepest, outside = min(play @ play / 2, 1), -marginals.sum()
    with Progress(progress, "integrating") as bar:
        mean = _integrate(weigh, n, lambda draws: min(deepest / draws, outside), rtol, workers, bar)
    if mean is None:
        return None
    blur = ROUND_OFF * float(n + abs(bound) + tilt @ tilt)
    return Estimate(float(mean.log_value + bound - tilt @ tilt / 2), max(mean.stderr, blur))
