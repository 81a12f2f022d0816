"""The lines of features.py: every feature, through every interface, at three sizes.

A line is a function of a size and the options. It prepares its input, and returns the job to time.
"""

import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import problems
from problems import cobra_model, model_path, orthant, simplex, stretched, tangents

import hnr

MODELS = "e_coli_core", "iLJ478", "iAT_PLT_636"  # 95, 652 and 1,008 reactions
FILES = "e_coli_core", "iLJ478", "RECON1"  # 95, 652 and 3,741


class Line(NamedTuple):
    title: str
    sizes: tuple
    ours: Callable
    peer: str | None = None
    theirs: Callable | None = None
    prepare: Callable | None = None  # run apart, so that its memory is not counted


class Draws(NamedTuple):
    """A job that ends in draws of a polytope, so that hopsy can be scored on the same ESS.

    `problem` returns the body, the Gaussian's mean and covariance or None, and how many draws.
    hopsy is spared its rounding where the body is round already.
    """

    title: str
    sizes: tuple
    problem: Callable
    needs_rounding: bool = False


def skewed(n):
    return stretched(tangents(n, 5 * n + 10), 30)


def on(make, work):
    """Return the line whose job is ``work(make(size))``, with only `work` timed."""
    return lambda size, args: partial(work, make(size))


def drawing(make):
    """Return the line whose job is 1,000 draws of the body and target of ``make(size)``."""

    def job(size):
        body, target = make(size)
        return hnr.sample(body, 1000, target, rng=0)

    return lambda size, args: partial(job, size)


def ready(n):
    return hnr.Sampler(skewed(n), rng=0)


def singly(draw):
    return [draw(1) for _ in range(1000)]


def hopsy_singly(n, args):
    from peers import Setting, hopsy_source

    setting = Setting("coordinate", max(n * n // 6, 2 * n))
    source = hopsy_source(tangents(n, 5 * n + 10), None, setting)
    return partial(singly, source)


def hopsy_round(n, args):
    from peers import hopsy_problem

    return partial(hopsy_problem, skewed(n))


def batches(n):
    return sum(block.sum() for block in islice(ready(10).batches(1000), n // 1000))


def save_and_load(n, args):
    sampler, path = ready(n), args.scratch / "sampler.npz"
    return lambda: (sampler.save(path), hnr.Sampler.load(path).sample(1))


def laplace(x):
    return -np.abs(x).sum(axis=-1)


def oracle(n):
    return hnr.ConvexBody(lambda x: (x**4).sum() <= 1, np.zeros(n), n**0.25), None


def intervals(n):
    rng = np.random.default_rng(0)
    low = rng.normal(0, 5, n)
    return low, low + rng.exponential(1, n)


def scipy_truncnorm(ends):
    from scipy.stats import truncnorm

    return truncnorm.rvs(*ends)


def gamma(n):
    return np.random.default_rng(0).gamma(3, size=n)


def noise(columns):
    return np.random.default_rng(0).normal(size=(16, 250, columns))


def arviz_diagnostics(draws):
    import arviz

    data = arviz.convert_to_dataset(draws)
    return arviz.ess(data), arviz.ess(data, method="tail"), arviz.rhat(data)


def plot(columns, args):
    trace = hnr.Trace(noise(columns))
    return lambda: trace.plot().savefig(args.scratch / "plot.png")


def traced(method):
    return on(noise, lambda x: getattr(hnr.Trace(x), method)())


def written(suffix, rows, args):
    """Write a body of this many rows in 10-d, and return its path."""
    body, path = tangents(10, rows), args.scratch / f"body{suffix}"
    if suffix == ".npz":
        np.savez(path, A=body.A, b=body.b)
    elif suffix == ".ine":
        first = f"begin\n{rows} 11 real"
        np.savetxt(path, np.c_[body.b, -body.A], "%.12g", header=first, footer="end", comments="")
    else:
        terms = " ".join(f"%+.12g x{j}" for j in range(10))
        np.savetxt(path, body.A, f"{terms} <= 1", header="min\nst", footer="end", comments="")
    return path


def reading(suffix):
    return lambda rows, args: partial(hnr.read, written(suffix, rows, args))


def model_file(suffix, name, args):
    path = args.cache / f"{name}{suffix}"
    if not path.exists():
        import cobra

        write = {".xml": cobra.io.write_sbml_model, ".mat": cobra.io.save_matlab_model}
        write.get(suffix, cobra.io.save_json_model)(cobra_model(args, name), str(path))
    return str(path)


def model_reading(suffix, loader):
    def theirs(name, args):
        import cobra

        return partial(getattr(cobra.io, loader), model_file(suffix, name, args))

    def ours(name, args):
        return partial(hnr.read, model_file(suffix, name, args))

    return Line(
        f"`read` a COBRA `{suffix}`", FILES, ours, "cobra", theirs, partial(model_file, suffix)
    )


def on_model(work):
    return lambda name, args: partial(work, cobra_model(args, name))


def cobra_matrices(model):
    import cobra

    return cobra.util.constraint_matrices(model)


def cobra_sample(model):
    import cobra

    return cobra.sampling.sample(model, 1000, seed=1)


def botorch(ours):
    if ours:
        return hnr.interop.botorch
    from botorch.utils import sampling

    return sampling


def polytope_samples(ours, size, args):
    return partial(botorch(ours).get_polytope_samples, 512, **problems.botorch_mixture(size))


def polytope_draws(ours, size, args):
    bounds = problems.botorch_mixture(size)["bounds"]
    total = bounds[1:], bounds[1:, :1]
    return partial(singly, botorch(ours).HitAndRunPolytopeSampler(total, None, bounds).draw)


def python(*words):
    def job():
        # Then `run` takes its child with it, if this interpreter is stopped at the time limit.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        subprocess.run([sys.executable, "-P", *map(str, words)], check=True, capture_output=True)

    return job


def command(verb, source, *words):
    """Return the line that runs ``hnr VERB FILE WORDS``, where {size} and {out} are filled in."""

    def line(size, args):
        filled = (word.format(size=size, out=args.scratch / "out") for word in words)
        return python("-m", "hnr", verb, source(size, args), *filled)

    return line


def model(name, args):
    return model_path(args, name)


def core(size, args):
    return model_path(args, "e_coli_core")


def skewed_file(n, args):
    np.savez(path := args.scratch / "skewed.npz", A=skewed(n).A, b=skewed(n).b)
    return path


def column(n, args):
    np.savetxt(path := args.scratch / "column.csv", gamma(n), "%.6f", header="x", comments="")
    return path


DIMS, FEW, COUNTS = (3, 20, 200), (2, 5, 50), (100, 10**5, 10**6)
ROWS, COLUMNS = (100, 10**4, 10**5), (3, 100, 1000)

# fmt: off
LINES = {
    "import": Line("`import hnr`", ("",), lambda *_: python("-c", "import hnr"),
        "hopsy", lambda *_: python("-c", "import hopsy")),
    "draws": Draws("`sample`, 10-d, by draws", COUNTS, lambda n, _: (tangents(10, 60), None, n)),
    "plane": Draws("`sample`, 2-d, by draws", COUNTS, lambda n, _: (tangents(2, 9), None, n)),
    "dimension": Draws("1,000 draws, skewed body, by dimension", DIMS,
        lambda n, _: (skewed(n), None, 1000), True),
    "rows": Draws("1,000 draws, 10-d, by rows", ROWS, lambda m, _: (tangents(10, m), None, 1000)),
    "thin": Draws("1,000 draws, simplex stretched by 1e6, by dimension", (3, 10, 100),
        lambda n, _: (stretched(simplex(n), 1e6), None, 1000), True),
    "equalities": Draws("1,000 doubly stochastic matrices, by side", (3, 6, 19),
        lambda n, _: (hnr.shapes.birkhoff(n), None, 1000), True),
    "models": Draws("1,000 flux vectors", MODELS,
        lambda name, args: (hnr.read(model_path(args, name)), None, 1000), True),
    "gaussian": Draws("10,000 Gaussian draws on the orthant, by dimension", DIMS,
        lambda n, _: (*orthant(n), 10_000)),
    "tail": Draws("10,000 Gaussian draws on x >= 8, by dimension", DIMS,
        lambda n, _: (*orthant(n, 8), 10_000)),
    "singly": Line("1,000 calls of `sample(1)`, by dimension", (2, 10, 100),
        on(lambda n: ready(n).sample, singly), "hopsy", hopsy_singly),
    "run": Line("`run(ess=...)`, 10-d", (100, 10**4, 10**5),
        lambda ess, _: lambda: ready(10).run(ess=ess)),
    "batches": Line("`batches(1000)`, 10-d, by draws", (1000, 10**5, 10**6), on(int, batches)),
    "rvs": Line("`rvs(100, random_state=1)`, by dimension", DIMS,
        on(ready, lambda sampler: sampler.rvs(100, 1))),
    "spawn": Line("`spawn(8)`, by dimension", DIMS, on(ready, lambda sampler: sampler.spawn(8))),
    "save": Line("`save`, `load` and a draw, by dimension", DIMS, save_and_load),
    "exponential": Line("1,000 draws of `Exponential`, by dimension", DIMS,
        drawing(lambda n: (simplex(n), hnr.Exponential(np.ones(n))))),
    "density": Line("1,000 draws of a Python `LogDensity`, by dimension", (2, 3, 30),
        drawing(lambda n: (simplex(n), hnr.LogDensity(laplace)))),
    "vectorized": Line("The same, vectorized", (2, 3, 30),
        drawing(lambda n: (simplex(n), hnr.LogDensity(laplace, vectorized=True)))),
    "ellipsoid": Line("1,000 draws of an `Ellipsoid`, by dimension", DIMS,
        drawing(lambda n: (hnr.Ellipsoid(*orthant(n)[1]), None))),
    "intersection": Line("1,000 draws of a ball and a simplex, by dimension", (3, 10, 100),
        drawing(lambda n: (hnr.Ball(np.zeros(n), n**0.5) & simplex(n), None))),
    "oracle": Line("1,000 draws of a Python `ConvexBody`, by dimension", (1, 2, 20),
        drawing(oracle)),
    "round": Line("`round_isotropic`, by dimension", DIMS,
        lambda n, _: lambda: hnr.round_isotropic(skewed(n), rng=0), "PolyRound", hopsy_round),
    "volume": Line("`volume`, by dimension", (3, 10, 100),
        lambda n, _: lambda: hnr.volume(skewed(n), rng=0)),
    "probability": Line("`gaussian_probability` of the orthant, by dimension", DIMS,
        lambda n, _: lambda: hnr.gaussian_probability(orthant(n)[0], *orthant(n)[1], rng=0)),
    "localize": Line("`localize` at 5 times, by dimension", FEW,
        lambda n, _: lambda: hnr.localize(simplex(n), np.linspace(0, 1, 5), rng=0)),
    "conductance": Line("`mixing.conductance`, by dimension", FEW,
        lambda n, _: lambda: hnr.mixing.conductance(simplex(n), lambda x: x[:, 0] > 0, rng=0)),
    "stationarity": Line("`mixing.distance_to_stationarity`, by dimension", FEW,
        lambda n, _: lambda: hnr.mixing.distance_to_stationarity(simplex(n), [1, 10, 100], rng=0)),
    "truncated": Line("`truncated_normal`, by intervals", COUNTS,
        on(intervals, lambda ends: hnr.truncated_normal(0, 1, *ends)),
        "SciPy", on(intervals, scipy_truncnorm)),
    "fit": Line("`fit_logconcave`, by points", COUNTS, on(gamma, lambda x: hnr.fit_logconcave(x))),
    "mle": Line('The same, `method="mle"`', COUNTS,
        on(gamma, lambda x: hnr.fit_logconcave(x, method="mle"))),
    "dks": Line('The same, `method="dks"`', COUNTS,
        on(gamma, lambda x: hnr.fit_logconcave(x, method="dks"))),
    "discrete": Line("The same, on the integers", COUNTS,
        on(lambda n: (10 * gamma(n)).round(), lambda x: hnr.fit_logconcave(x, discrete=True))),
    "mixture": Line("`fit_logconcave_mixture` of 2, by points", COUNTS,
        on(lambda n: gamma(n) + np.arange(n) % 2 * 9, lambda x: hnr.fit_logconcave_mixture(x, 2))),
    "summary": Line("`summary` of 4,000 draws, by columns", COLUMNS, traced("summary"),
        "ArviZ", on(noise, arviz_diagnostics)),
    "pandas": Line("`to_pandas`", COLUMNS, traced("to_pandas")),
    "arviz": Line("`to_arviz`", COLUMNS, traced("to_arviz")),
    "plot": Line("`plot` to a PNG", COLUMNS, plot),
    "ine": Line("`read` an `.ine`, by rows", ROWS, reading(".ine")),
    "lp": Line("`read` an `.lp`", ROWS, reading(".lp")),
    "npz": Line("`read` an `.npz`", ROWS, reading(".npz")),
    "json": model_reading(".json", "load_json_model"),
    "xml": model_reading(".xml", "read_sbml_model"),
    "mat": model_reading(".mat", "load_matlab_model"),
    "from_cobra": Line("`Polytope.from_cobra`", FILES,
        on_model(lambda m: hnr.Polytope.from_cobra(m)), "cobra", on_model(cobra_matrices)),
    "cobra": Line("cobra's `sample`, 1,000 draws", MODELS,
        on_model(lambda m: hnr.interop.cobra.sample(m, 1000, seed=1)),
        "cobra", on_model(cobra_sample)),
    "botorch": Line("`get_polytope_samples`, 512 mixtures, by dimension", DIMS,
        partial(polytope_samples, True), "BoTorch", partial(polytope_samples, False)),
    "botorch_draw": Line("1,000 calls of `draw(1)`, by dimension", (2, 10, 100),
        partial(polytope_draws, True), "BoTorch", partial(polytope_draws, False)),
    "cli_csv": Line("`hnr sample` of e_coli_core to CSV, by draws", (100, 10**4, 10**5),
        command("sample", core, "-n", "{size}", "-o", "{out}.csv")),
    "cli_npy": Line("The same to `.npy`", (100, 10**4, 10**5),
        command("sample", core, "-n", "{size}", "-o", "{out}.npy")),
    "cli_ess": Line("`hnr sample --ess 1000`", MODELS,
        command("sample", model, "--ess", "1000", "-o", "{out}.csv")),
    "cli_info": Line("`hnr info`", MODELS, command("info", model)),
    "cli_round": Line("`hnr round`, by dimension", DIMS,
        command("round", skewed_file, "-o", "{out}.ine")),
    "cli_volume": Line("`hnr volume`, by dimension", (3, 10, 100), command("volume", skewed_file)),
    "cli_fit": Line("`hnr fit`, by rows", COUNTS, command("fit", column)),
}
# fmt: on
