"""Time hnr.gaussian_probability against scipy.stats.multivariate_normal.cdf, on boxes.

SciPy runs with its defaults, and with few points. hnr then gets SciPy's measured error as its
rtol. The errors are standard deviations of the log over seeds, and the times include set-up.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import multivariate_normal

import hnr

SEEDS = 12


def measure(call: Callable[[int], float]) -> tuple[float, float]:
    start = time.process_time()
    logs = [call(seed) for seed in range(SEEDS)]
    return float(np.std(logs, ddof=1)), (time.process_time() - start) / SEEDS * 1e3


def theirs(lb: np.ndarray, ub: np.ndarray, cov: np.ndarray, maxpts: int | None, seed: int) -> float:
    rng = np.random.default_rng(seed)
    return np.log(multivariate_normal.cdf(ub, cov=cov, lower_limit=lb, maxpts=maxpts, rng=rng))


def ours(lb: np.ndarray, ub: np.ndarray, cov: np.ndarray, rtol: float, seed: int) -> float:
    box = hnr.Polytope(lb=lb, ub=ub)
    return hnr.gaussian_probability(box, 0, cov, rtol=rtol, rng=seed, workers=1).log_value


def main() -> None:
    print("| Box | Correlation | d | maxpts | SciPy error | ms | hnr error | ms | Ratio |")
    print("|---" * 9 + "|")
    ours(np.zeros(2), np.ones(2), 1 + np.eye(2), 0.1, 0)
    for n in 5, 20, 100:
        lag = np.abs(np.subtract.outer(range(n), range(n)))
        factor = np.random.default_rng(n).normal(size=(n, 2 * n))
        cases = [
            (-np.inf, 0, "0.5", 0.5 + 0.5 * np.eye(n)),
            (-1, 1, "0.7^lag", 0.7**lag),
            (-1, 2, "random", np.corrcoef(factor)),
        ]
        for low, high, name, cov in cases:
            problem = np.full(n, float(low)), np.full(n, float(high)), cov
            # By default SciPy takes seconds on the larger boxes, so its points are capped.
            for maxpts in {5: [1000, None], 20: [1000, 20_000], 100: [1000]}[n]:
                error, spent = measure(partial(theirs, *problem, maxpts))
                our_error, our_spent = measure(partial(ours, *problem, error))
                print(
                    f"| [{low}, {high}] | {name} | {n} | {maxpts or 'default'} | {error:.0e} | "
                    f"{spent:.3g} | {our_error:.0e} | {our_spent:.3g} | {spent / our_spent:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
