"""Measure the RMS error and the time of hnr.volume, set-up included, on the bodies of the manual.

The cube and the simplex have closed forms, so each is also timed with those switched off.
"""

import math
import time
from unittest import mock

import numpy as np

import hnr

SEEDS = 40


def bodies() -> dict[str, tuple[np.ndarray, np.ndarray, float | None, float]]:
    """Return the rows, right sides, log-volume if it is known, and rtol."""
    rng, identity = np.random.default_rng(0), np.eye(100)
    turn = np.linalg.qr(rng.normal(size=(100, 100)))[0]
    simplex = np.r_[-identity, np.ones((1, 100))] @ turn
    sums = np.r_[np.kron(np.eye(9), np.ones(9)), np.kron(np.ones(9), np.eye(9))]
    birkhoff = np.r_[-np.eye(81), sums, -np.ones((1, 81))], np.r_[np.zeros(81), np.ones(18), -8]
    found = {
        "Rotated cube, 100-d": (np.r_[turn, -turn], np.ones(200), 100 * math.log(2), 0.2),
        "Rotated simplex, 100-d": (simplex, np.eye(101)[100], -math.lgamma(101), 0.25),
        "birk10, 81-d": (*birkhoff, math.log(8.782005031e-55), 0.3),
    }
    for n, rtol in (40, 0.2), (10, 0.08):
        rows = rng.normal(size=(5 * n, n))
        found[f"{5 * n} random facets, {n}-d"] = rows, np.linalg.norm(rows, axis=1), None, rtol
    return found


def report(name: str, A: np.ndarray, b: np.ndarray, truth: float | None, rtol: float) -> None:
    hnr.volume(hnr.Polytope(A, b), rtol=1, workers=1)
    start = time.process_time()
    runs = [hnr.volume(hnr.Polytope(A, b), rtol=rtol, rng=seed, workers=1) for seed in range(SEEDS)]
    spent = (time.process_time() - start) / SEEDS * 1e3
    logs = np.array([run.log_value for run in runs])
    error = logs.std(ddof=1) if truth is None else np.mean((logs - truth) ** 2) ** 0.5
    print(f"| {name} | {rtol} | {error:.2g} | {spent:.3g} |", flush=True)


def main() -> None:
    print("| Body | rtol | RMS error | ms |\n|---|---|---|---|")
    for name, problem in bodies().items():
        report(name, *problem)
        if name.startswith("Rotated"):
            with mock.patch("hnr.integrals.measures.closed_form", return_value=None):
                report(f"{name}, by annealing", *problem)


if __name__ == "__main__":
    main()
