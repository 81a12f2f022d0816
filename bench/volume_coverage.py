"""Test the error bars of hnr.volume and hnr.gaussian_probability over many seeds.

Usage: python bench/volume_coverage.py [SEEDS [WORD]], where WORD selects cases by name.
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special, stats

import hnr

Case = tuple[Callable[..., hnr.Estimate], float]


def log_ball(n: int) -> float:
    return n / 2 * math.log(math.pi) - math.lgamma(n / 2 + 1)


def log_cross(n: int) -> float:
    return n * math.log(2) - math.lgamma(n + 1)


def corner(n: int, total: int) -> Case:
    """The unit cube below a plane, whose volume is the Irwin-Hall distribution function."""
    count = sum((-1) ** k * math.comb(n, k) * (total - k) ** n for k in range(total))
    body = hnr.Polytope(np.ones(n), total, lb=0, ub=1)
    return partial(hnr.volume, body), math.log(count) - math.lgamma(n + 1)


def simplices(n: int) -> Case:
    body = hnr.Polytope(np.kron(np.eye(2), np.ones(n)), 1, lb=0)
    return partial(hnr.volume, body), -2 * math.lgamma(n + 1)


def cap(n: int, height: float) -> Case:
    body = hnr.Ball(np.zeros(n), 1) & hnr.Polytope(-np.eye(n)[0], -height)
    share = stats.beta.sf((1 + height) / 2, (n + 1) / 2, (n + 1) / 2)
    return partial(hnr.volume, body), log_ball(n) + math.log(share)


def tail(n: int, low: float) -> Case:
    """At correlation 1/2, the coordinates are independent given a common factor z."""
    z, step = np.linspace(-40, 40, 80_001, retstep=True)
    terms = stats.norm.logpdf(z) + n * special.log_ndtr(z - low * math.sqrt(2))
    call = partial(
        hnr.gaussian_probability, hnr.Polytope(lb=np.full(n, low)), 0, (1 + np.eye(n)) / 2
    )
    return call, special.logsumexp(terms) + math.log(step)


def ordered(n: int, low: float = -np.inf, high: float = np.inf) -> Case:
    body = hnr.Polytope(np.diff(np.eye(n), axis=0), 0, lb=low, ub=high)
    each = stats.norm.cdf(high) - stats.norm.cdf(low)
    return partial(hnr.gaussian_probability, body, 0, 1), n * math.log(each) - math.lgamma(n + 1)


def far_ball(n: int, distance: float) -> Case:
    body = hnr.Ball(distance * np.eye(n)[0], 2)
    return partial(hnr.gaussian_probability, body, 0, 1), stats.ncx2.logcdf(4, n, distance**2)


def cases() -> dict[str, tuple[Case, float]]:
    diamond = hnr.ConvexBody(lambda x: abs(x).sum() <= 1, np.zeros(4), 1.5)
    birkhoff = math.log(8.782005031e-55) + 9 * math.log(10)  # Beck and Pixton, in the affine hull
    return {
        "Cross-polytope, 3-d": (
            (partial(hnr.volume, hnr.shapes.cross_polytope(3)), log_cross(3)),
            0.05,
        ),
        "Cross-polytope, 10-d": (
            (partial(hnr.volume, hnr.shapes.cross_polytope(10)), log_cross(10)),
            0.05,
        ),
        "Unit cube with sum <= 12, 50-d": (corner(50, 12), 0.1),
        "Product of two simplices, 100-d": (simplices(50), 0.2),
        "Birkhoff polytope of order 10, 81-d": (
            (partial(hnr.volume, hnr.shapes.birkhoff(10)), birkhoff),
            0.2,
        ),
        "Cap of a ball, 20-d": (cap(20, 0.5), 0.05),
        "Cross-polytope as an oracle, 4-d": ((partial(hnr.volume, diamond), log_cross(4)), 0.05),
        "Gaussian orthant, 5-d": (tail(5, 0), 1e-4),
        "Gaussian orthant, 100-d": (tail(100, 0), 0.05),
        "Gaussian tail x >= 6, 50-d": (tail(50, 6), 0.05),
        "Gaussian ordered cone, 50-d": (ordered(50), 0.05),
        "Gaussian ordered cone in [-1, 2], 20-d": (ordered(20, -1, 2), 0.05),
        "Gaussian on a distant ball, 10-d": (far_ball(10, 8), 0.05),
    }


def main(seeds: str = "100", word: str = "") -> None:
    print("| Body | rtol | Within 2 stderr | RMS error / stderr | Mean error / stderr | ms |")
    print("|---" * 6 + "|")
    for name, ((call, truth), rtol) in cases().items():
        if word not in name:
            continue
        start = time.process_time()
        results = [call(rtol=rtol, rng=seed, workers=1) for seed in range(int(seeds))]
        spent = (time.process_time() - start) / len(results) * 1e3
        errors, stderrs = np.array([(r.log_value - truth, r.stderr) for r in results]).T
        scaled = errors / stderrs.mean()
        print(
            f"| {name} | {rtol:g} | {np.sum(abs(errors) <= 2 * stderrs)} | "
            f"{np.mean(scaled**2) ** 0.5:.2f} | {scaled.mean():+.2f} | {spent:.3g} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
