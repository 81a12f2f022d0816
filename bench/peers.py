"""hopsy and volesti, as sources of draws."""

import itertools
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import Source, timed
from problems import target

import hnr
from hnr.bodies.system import dense


class Setting(NamedTuple):
    """A peer's walk, its steps between draws, and the length of a trajectory if it has one."""

    walk: str
    thin: int
    length: float = 0

    def __str__(self) -> str:
        length = f", length {self.length:g}" if self.length else ""
        return f"{self.walk}{length}, thinning {self.thin:,}"


def hopsy_chain(problem: Any, start: np.ndarray, setting: Setting, seed: int = 0) -> Source:
    import hopsy

    if setting.walk == "billiard":
        # Its setters crash, so it is built whole.
        proposal = hopsy.BilliardWalkProposal(
            problem, start, stepsize=setting.length, max_reflections=100 * len(start)
        )
    else:
        proposal = {
            "coordinate": hopsy.UniformCoordinateHitAndRunProposal,
            "hit_and_run": hopsy.UniformHitAndRunProposal,
            "gaussian_gibbs": hopsy.TruncatedGaussianProposal,
        }[setting.walk]
    chain, rng = hopsy.MarkovChain(problem, proposal, start), hopsy.RandomNumberGenerator(seed)
    return lambda n: timed(lambda: hopsy.sample(chain, rng, max(n, 1), setting.thin)[1])


def hopsy_source(body: hnr.Polytope, gaussian: tuple | None, setting: Setting) -> Source:
    return hopsy_chain(hopsy_problem(body, gaussian, False), _start(body, gaussian), setting)


def hopsy_problem(body: hnr.Polytope, gaussian: tuple | None = None, rounded: bool = True) -> Any:
    """Return hopsy's problem for the raw constraints of `body`, rounded by PolyRound if asked."""
    import hopsy

    eye = np.eye(body.ambient_dim)
    A, b = np.r_[dense(body.A), -eye, eye], np.r_[body.b, -body.lb, body.ub]
    model = [hopsy.Gaussian(*gaussian)] if gaussian else []
    problem = hopsy.Problem(A[b < np.inf], b[b < np.inf], *model)
    if len(body.b_eq):
        # This also drops the redundant rows.
        problem = hopsy.add_equality_constraints(problem, dense(body.A_eq), body.b_eq)
    return hopsy.round(problem, simplify=False) if rounded else problem


def hopsy_job(body: hnr.Polytope, gaussian: tuple | None, rounded: bool, n: int) -> tuple:
    """Go from raw constraints to `n` draws. Return them, and the seconds of set-up and sampling."""
    import hopsy

    def set_up() -> tuple[Source, np.ndarray | None, np.ndarray | None]:
        problem = hopsy_problem(body, gaussian, rounded)
        matrix, shift = problem.transformation, problem.shift
        if matrix is not None:
            matrix, shift = matrix.copy(), shift.copy()
            problem.transformation = problem.shift = None  # one product at the end is faster
        dim = problem.A.shape[1]
        walk = ("gaussian_gibbs", 1) if gaussian else ("coordinate", max(dim * dim // 6, 2 * dim))
        # The centre of an unbounded body is not defined, so there it is given a start.
        start = np.linalg.solve(body.A, body.b - 1) if gaussian else None
        if start is None:
            start = np.zeros(dim) if rounded else hopsy.compute_chebyshev_center(problem).ravel()
        return hopsy_chain(problem, start, Setting(*walk)), matrix, shift

    (source, matrix, shift), before = timed(set_up)
    y, walking = source(n)
    x, mapping = timed(lambda: y if matrix is None else y @ matrix.T + shift)
    return x, before, walking + mapping


def volesti_source(
    command: list[str], body: hnr.Polytope, gaussian: tuple | None, setting: Setting
) -> Source:
    """Run an outside program by the protocol of bench/README.md."""
    n = body.ambient_dim
    mean, cov = gaussian or (np.zeros(n), np.eye(n))
    root = np.linalg.cholesky(cov)  # its Gaussian walks know the standard normal alone
    fixed = np.r_[len(body.b), n, (body.A @ root).ravel(), body.b - body.A @ mean]
    point, seeds = np.linalg.solve(root, _start(body, gaussian) - mean), itertools.count()

    def source(draws: int) -> tuple[np.ndarray, float]:
        with tempfile.TemporaryDirectory() as folder:
            given, out = Path(folder, "body"), Path(folder, "draws")
            np.r_[fixed, point].tofile(given)
            words = given, out, setting.walk, setting.length, setting.thin, max(draws, 1)
            seconds = float(subprocess.check_output([*command, *map(str, (*words, next(seeds)))]))
            y = np.fromfile(out).reshape(1, -1, n)
        point[:] = y[0, -1]
        return y @ root.T + mean, seconds

    return source


def _start(body: hnr.Polytope, gaussian: tuple | None) -> np.ndarray:
    """Return a typical point, so that a peer needs next to no warm-up."""
    return hnr.sample(body, 1, target(gaussian), rng=1)[0]
