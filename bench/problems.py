"""The bodies that the comparison scripts run on."""

import argparse
import gzip
import sys
from pathlib import Path
from typing import Any

import numpy as np

import hnr

BEYOND = 1e-6  # in standard deviations: a bound that no point can pass by more is redundant


def model_path(args: argparse.Namespace, name: str) -> Path:
    """Return the file of a metabolic model: its JSON if there is one."""
    found = sorted(args.data.glob(f"metabolic/{name}.*")) if args.data else []
    if not found:
        raise FileNotFoundError(f"{name} needs --data, a folder with metabolic/{name}.json.gz")
    return found[0]


def cobra_model(args: argparse.Namespace, name: str) -> Any:
    import cobra

    return cobra.io.from_json(gzip.decompress(model_path(args, name).read_bytes()).decode())


def botorch_mixture(size: int) -> dict[str, Any]:
    """Return the arguments of `get_polytope_samples` for shares that add up to 1."""
    import torch

    ones = torch.ones(size, dtype=torch.float64)
    total = torch.arange(size), ones, 1.0
    return {"bounds": torch.stack([0 * ones, ones]), "equality_constraints": [total]}


def rotation(n: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(n).normal(size=(n, n)))[0]


def cube(n: int) -> hnr.Polytope:
    """Return an isotropic cube, rotated at random."""
    return hnr.Polytope(np.r_[rotation(n), -rotation(n)], np.sqrt(3))


def simplex(n: int) -> hnr.Polytope:
    """Return an isotropic simplex, rotated at random."""
    values, vectors = np.linalg.eigh((np.eye(n) - 1 / (n + 1)) / ((n + 1) * (n + 2)))
    matrix = (vectors * np.sqrt(values)) @ rotation(n)
    return hnr.Polytope(np.r_[-np.eye(n), np.ones((1, n))] @ matrix, 1 / (n + 1))


def stretched(body: hnr.Polytope, factor: float) -> hnr.Polytope:
    """Return `body` with oblique axes whose lengths differ by up to `factor`."""
    n = body.ambient_dim
    return hnr.Polytope((body.A * np.geomspace(1, factor, n)) @ rotation(n).T, body.b)


def tangents(n: int, rows: int) -> hnr.Polytope:
    """Return a body of random tangent planes to a sphere, so that no row is redundant."""
    A = np.random.default_rng(rows).normal(size=(rows, n))
    return hnr.Polytope(A / np.linalg.norm(A, axis=1, keepdims=True), 1)


def orthant(n: int, low: float = 0) -> tuple[hnr.Polytope, tuple]:
    """Return ``x >= low``, and the mean and covariance of a Gaussian with correlation 0.9^lag."""
    lag = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    return hnr.Polytope(-np.eye(n), -low), (np.zeros(n), 0.9**lag)


def target(gaussian: tuple | None) -> "hnr.Gaussian | None":
    return hnr.Gaussian(*gaussian) if gaussian else None


def isotropic(args: argparse.Namespace, name: str) -> hnr.Polytope:
    """Return a simplex, cube or random body in 100-d, or a rounded model with its facets alone."""
    if name == "random":
        return hnr.round_isotropic(tangents(100, 400), rng=0, workers=1).body
    if name.endswith("_rotated"):
        body = isotropic(args, name.removesuffix("_rotated"))
        return hnr.Polytope(body.A @ rotation(body.ambient_dim), body.b)
    if name in ("simplex", "cube"):
        return (simplex if name == "simplex" else cube)(100)
    path = args.cache / f"{name}.npz"
    if not path.exists():
        body = hnr.read(model_path(args, name))
        rounding = hnr.round_isotropic(body, rng=0, workers=1)
        A, b = _facets(body, rounding)
        if not rounding.body.contains(hnr.sample(hnr.Polytope(A, b), 2000, rng=0)).all():
            sys.exit(f"a facet of {name} was taken for redundant")
        args.cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, A=A, b=b)
    with np.load(path) as arrays:
        return hnr.Polytope(arrays["A"], arrays["b"])


def _facets(body: hnr.Polytope, rounding: hnr.Rounding) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of a flux polytope that are facets, as rows in rounded coordinates.

    Each takes one linear program. They are solved on the sparse model, each from the last one's
    basis, with every flux in units of its standard deviation.
    """
    import highspy

    spread = np.linalg.norm(rounding.matrix, axis=1)
    free = np.flatnonzero(spread)
    spread, shift = spread[free], rounding.shift[free]
    limits = (np.array([body.lb[free], body.ub[free]]) - shift) / spread
    rows = (body.A_eq[:, free] * spread).tocsr()
    largest = abs(rows).max(axis=1).toarray().ravel()
    rows.data /= np.repeat(largest, np.diff(rows.indptr))
    # No point of an isotropic body is farther out than about its dimension.
    far = np.abs(limits) > 3 * (body.dim + 1)
    limits[far] *= np.inf

    lp, zeros = highspy.Highs(), np.zeros(rows.shape[0])
    lp.setOptionValue("output_flag", False)
    lp.setOptionValue("simplex_strategy", 4)  # primal, since mostly the objective changes
    lp.addVars(len(free), *limits)
    lp.addRows(len(zeros), zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)
    A, b = [], []
    for side, j in np.argwhere(~far):
        sign, limit = 2 * side - 1, limits[side, j]
        limits[side, j] += sign
        lp.changeColBounds(j, *limits[:, j])
        lp.changeColCost(j, -sign)
        lp.run()
        if lp.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            lp.clearSolver()
            lp.run()
        if lp.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            sys.exit(f"cannot tell whether a bound of {body.names[free[j]]} is a facet")
        if -lp.getObjectiveValue() > sign * limit + BEYOND:
            A.append(sign * rounding.matrix[free[j]] / spread[j])
            b.append(sign * limit)
            limits[side, j] = limit
        lp.changeColBounds(j, *limits[:, j])
        lp.changeColCost(j, 0)
    return np.array(A), np.array(b)
