"""ESS a second for curved bodies, tilted targets and users' functions, and calls for each ESS."""

import itertools
import math
from collections.abc import Callable
from types import SimpleNamespace

import harness
import numpy as np
import problems
from harness import Source, header, hnr_source, least_ess, number, ratio, row

import hnr

SIZES = 10, 100
PLAIN_SIZES = 10, 30  # a plain function on 100 variables can take minutes
HOPSY_STEPS = {10: (10_000, 100_000), 100: (40_000, 1_200_000)}  # in the search, and in the race


def rate(source: Source, draws: int = 4000) -> float:
    """Return ESS a second. Only the time of a draw needs the repeats."""
    x, seconds = source(draws)
    repeats = [source(draws)[1] for _ in range(min(int(0.5 / seconds), 50))]
    return least_ess(x) / float(np.median([seconds, *repeats]))


def closed_form() -> None:
    header("Body", "n", "Uniform", "Cut by an ellipsoid", "Slower by", "Exponential", "Slower by")
    for shape, n in itertools.product((problems.cube, problems.simplex), SIZES):
        body, rng = shape(n), np.random.default_rng(n)
        # The ellipsoid removes about half of the mass.
        cut = body & hnr.Ellipsoid(np.zeros(n), n * np.geomspace(0.7, 1.4, n))
        plain, curved, tilted = (
            rate(hnr_source(hnr.Sampler(*problem, rng=0, workers=1)))
            for problem in [(body,), (cut,), (body, hnr.Exponential(rng.normal(size=n)))]
        )
        cells = number(curved), ratio(plain / curved), number(tilted), ratio(plain / tilted)
        row(shape.__name__, n, number(plain), *cells)


def densities(n: int) -> dict[str, tuple[hnr.Polytope, Callable]]:
    """Return bodies with log-densities that take one point, or rows of them."""
    rng = np.random.default_rng(n)
    powers = rng.uniform(1, 4, n)
    design = rng.normal(size=(2 * n, n)) / np.sqrt(n)
    orthant, (_, cov) = problems.orthant(n)
    precision = np.linalg.inv(cov)
    return {
        "Gaussian, orthant": (orthant, lambda x: -0.5 * ((x @ precision) * x).sum(axis=-1)),
        "Dirichlet, simplex": (hnr.shapes.simplex(n), lambda x: np.log(x) @ powers),
        "Laplace, rotated cube": (problems.cube(n), lambda x: -np.abs(x).sum(axis=-1)),
        "Nearly flat, rotated cube": (problems.cube(n), lambda x: -0.05 * (x * x).sum(axis=-1)),
        "Logistic, cube": (
            hnr.Polytope(lb=np.full(n, -5), ub=5),
            lambda x: -np.log1p(np.exp(x @ design.T)).sum(axis=-1),
        ),
    }


def hopsy_rate(sampler: hnr.Sampler, f: Callable) -> tuple[float, str]:
    """Return hopsy's ESS a second with hnr's rounding, and the best of its settings."""
    import hopsy

    rounding, n = sampler.rounding, sampler.body.dim
    model = SimpleNamespace(log_density=f)
    problem = hopsy.Problem(
        rounding.body.A, rounding.body.b, model, None, rounding.matrix, rounding.shift
    )
    start = rounding.to_rounded(sampler.sample(1)[0])

    def run(walk: str, step: float | None, steps: int) -> tuple[np.ndarray, float]:
        chain = hopsy.MarkovChain(problem, getattr(hopsy, f"{walk}Proposal"), start)
        if step:
            chain.proposal.stepsize = step
        rng = hopsy.RandomNumberGenerator(0)
        return harness.timed(lambda: hopsy.sample(chain, rng, steps // n, n)[1])

    def score(setting: tuple) -> float:
        x, seconds = run(*setting, HOPSY_STEPS[n][0])
        return float(np.mean(np.diff(rounding.to_rounded(x[0]), axis=0) ** 2)) / seconds

    settings = [("UniformCoordinateHitAndRun", None)] if sampler.body.is_bounded else []
    settings += [("Gaussian", 1.5 / math.sqrt(n))]
    settings += [("GaussianCoordinateHitAndRun", step) for step in (1.2, 2.4)]
    best = max(settings, key=score)
    x, seconds = run(*best, HOPSY_STEPS[n][1])
    return least_ess(x) / seconds, best[0]


def vectorised(peers: bool) -> None:
    header("Density", "n", "hnr's walk", "hnr", "hopsy", "hopsy's walk", "Faster by")
    for n in SIZES:
        for name, (body, f) in densities(n).items():
            sampler = hnr.Sampler(body, hnr.LogDensity(f, vectorized=True), rng=0)
            ours, cells = rate(hnr_source(sampler), 2000), ("", "", "")
            if peers:
                theirs, walk = hopsy_rate(sampler, f)
                cells = number(theirs), walk, ratio(ours / theirs)
            row(name, n, sampler.walk, number(ours), *cells)


class Counted:
    """A function of one point that counts its calls."""

    def __init__(self, f: Callable) -> None:
        self.f, self.calls = f, 0

    def __call__(self, x: np.ndarray) -> float:
        self.calls += 1
        return self.f(x)


def calls() -> None:
    header("Function", "n", "Walk", "Calls in the set-up", "Calls for each ESS")
    for n in PLAIN_SIZES:
        turn = problems.rotation(n)
        oracles = {
            "Oracle, ball": lambda x: x @ x <= 1,
            "Oracle, rotated cube": lambda x, turn=turn: np.abs(turn @ x).max() <= 1,
        }
        jobs = {}
        for name, test in oracles.items():
            counted = Counted(test)
            jobs[name] = counted, (hnr.ConvexBody(counted, np.zeros(n), 10 * n),)
        for name, (body, density) in list(densities(n).items())[:2]:
            counted = Counted(density)
            jobs[name] = counted, (body, hnr.LogDensity(counted))
        for name, (counted, problem) in jobs.items():
            sampler = hnr.Sampler(*problem, rng=0)
            before = counted.calls
            ess = least_ess(sampler.run(-(-1000 // sampler.chains)).draws)
            row(name, n, sampler.walk, number(before), number((counted.calls - before) / ess))


if __name__ == "__main__":
    args = harness.options(__doc__, ["closed_form", "vectorised", "calls"])
    if "closed_form" in args.lines:
        closed_form()
    if "vectorised" in args.lines:
        vectorised(args.peers)
    if "calls" in args.lines:
        calls()
