"""Time the presolve, and check the metabolic models against flux variability analysis.

usage: python bench/presolve.py [--data FOLDER] [--fva] [--only TEXT]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import scipy.sparse.linalg  # its import is not the presolve's time

import hnr

TOLERANCE = 1e-9  # for HiGHS
NOISE = 1e-12  # of the largest bound: a smaller range is HiGHS's round-off
STEEP = 1e6  # a cost of 1 would leave the thinnest ranges under its dual tolerance


def tangent_planes(rows, size, stretch=1.0):
    """Return rows that touch a ball, far from the origin, and their right sides."""
    rng = np.random.default_rng(0)
    A = rng.normal(size=(rows, size))
    A /= np.linalg.norm(A, axis=1)[:, None]
    A = A * np.geomspace(1, stretch, size) @ np.linalg.qr(rng.normal(size=(size, size)))[0]
    return A, 1 + A @ rng.normal(size=size) * 10


def chain(size):
    """Return a polytope of dimension 10 whose other variables each copy the one before."""
    steps = scipy.sparse.eye_array(size - 10, size, k=10) - scipy.sparse.eye_array(size - 10, size)
    return hnr.Polytope(A_eq=steps, b_eq=0, lb=0, ub=1)


def generated():
    yield "simplex, 5-d", hnr.shapes.simplex(5)
    yield "mixture, 5 variables", hnr.Polytope(A_eq=np.ones(5), b_eq=1, lb=0, ub=1)
    for size in (2, 10, 50):
        yield f"100,000 rows, {size}-d", hnr.Polytope(*tangent_planes(100_000, size))
    yield "the same, stretched 1e8", hnr.Polytope(*tangent_planes(100_000, 50, 1e8))
    yield "2,000 rows, 500-d", hnr.Polytope(*tangent_planes(2000, 500))
    E = np.random.default_rng(0).normal(size=(500, 1000))
    yield "500 dense equalities", hnr.Polytope(A_eq=E, b_eq=E.sum(axis=1), lb=0, ub=3)
    yield "99,990 sparse equalities", chain(100_000)
    yield "Birkhoff, 40 x 40", hnr.shapes.birkhoff(40)


def seconds(body):
    """Return the least CPU time that building and presolving a copy of `body` takes."""
    times = []
    while sum(times) < 1:
        start = time.process_time()
        copy = hnr.Polytope(body.A, body.b, A_eq=body.A_eq, b_eq=body.b_eq, lb=body.lb, ub=body.ub)
        copy.region()
        times.append(time.process_time() - start)
    return min(times), copy


def ranged(body):
    """Tell which variables have a range. Each solution settles all that it moves."""
    import highspy

    low, high = np.full(body.ambient_dim, np.inf), np.full(body.ambient_dim, -np.inf)
    zero = NOISE * np.abs([body.lb, body.ub]).max()
    S, solver = scipy.sparse.csr_array(body.A_eq), highspy.Highs()
    solver.silent()
    solver.setOptionValue("primal_feasibility_tolerance", TOLERANCE)
    solver.addVars(len(low), body.lb, body.ub)
    solver.addRows(S.shape[0], body.b_eq, body.b_eq, S.nnz, S.indptr[:-1], S.indices, S.data)

    def explore(cost):
        solver.changeColsCost(len(low), np.arange(len(low)), cost.astype(float))
        solver.run()  # from the last basis
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            solver.clearSolver()
            solver.run()
        assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
        x = np.array(solver.getSolution().col_value)
        np.minimum(low, x, out=low)
        np.maximum(high, x, out=high)

    rng = np.random.default_rng(0)
    for _ in range(60):
        explore(rng.normal(size=len(low)) * ~(high - low > zero))
    for i in range(len(low)):
        for sign in (-1, 1):
            at_bound = high[i] >= body.ub[i] if sign < 0 else low[i] <= body.lb[i]
            if high[i] - low[i] <= zero and not at_bound:
                explore(STEEP * sign * (np.arange(len(low)) == i))
    return high - low > zero


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds metabolic/")
    parser.add_argument("--fva", action="store_true", help="also compare with linear programs")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    options = parser.parse_args()
    cases = [] if options.fva else list(generated())
    if options.data:
        paths = [*options.data.glob("metabolic/*.json.gz"), *options.data.glob("metabolic/R*.mat")]
        paths.sort(key=lambda path: path.stat().st_size)
        cases += [(path.name.split(".")[0], hnr.read(path)) for path in paths]
    print("| Body | Variables | Dimension | Rows kept | Varying | Time (ms) |", end="")
    print(" Unlike FVA |" * options.fva + "\n" + "|---" * (6 + options.fva) + "|")
    for name, body in cases:
        if options.only in name:
            spent, body = seconds(body)
            region = body.region()
            varies = region.matrix.any(axis=1)
            cells = [name, body.ambient_dim, body.dim, len(region.A), varies.sum()]
            cells.append(f"{1e3 * spent:.{1 if spent < 0.1 else 0}f}")
            if options.fva:
                cells.append(np.sum(varies != ranged(body)))
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
