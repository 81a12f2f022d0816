"""The whole job, from a model's file to 1,000 ESS: its time by phase, and its peak memory."""

import time
from importlib import import_module
from unittest import mock

import harness
import numpy as np
import problems
from harness import duration, timed
from peers import hopsy_job, hopsy_problem

import hnr

GOAL = 1000
USUAL = "e_coli_core", "iAB_RBC_283", "iLJ478", "iSB619", "iJN746", "iAT_PLT_636", "iJO1366"
LARGE = "RECON1", "Recon3D"  # run only by name, or with --slow
PHASES = "Reading", "Presolve", "Rounding", "Walking", "Mapping back", "Diagnostics"
HOPSY_DRAWS = {"e_coli_core": 6000}


def ours(path, cores, saved):
    """Return the seconds of each phase, and leave the draws in the file `saved`."""
    from hnr import chains, diagnostics

    # Neither side pays for imports.
    for module in "scipy.io", "scipy.linalg", "scipy.optimize", "hnr.io.cobra_json":
        import_module(module)
    hnr.Sampler(hnr.shapes.birkhoff(3)).run(ess=10)
    harness.use_cores(cores)
    clock = time.process_time if cores == 1 else time.perf_counter
    spent = {"write": [], "ess_and_rhat": []}

    def watched(owner, name):
        def call(*args):
            result, seconds = timed(lambda: original(*args), clock)
            spent[name].append(seconds)
            return result

        original = getattr(owner, name)
        return mock.patch.object(owner, name, call)

    body, reading = timed(lambda: hnr.read(path), clock)
    presolve = timed(body.region, clock)[1]
    sampler, rounding = timed(lambda: hnr.Sampler(body, rng=0, workers=cores), clock)
    with watched(chains.Output, "write"), watched(diagnostics, "ess_and_rhat"):
        trace, run = timed(lambda: sampler.run(ess=GOAL), clock)
    mapping, checks = sum(spent["write"]) / cores, sum(spent["ess_and_rhat"])
    np.save(saved, trace.draws)
    return body, [reading, presolve, rounding, run - mapping - checks, mapping, checks]


def theirs(path, draws):
    """Run hopsy. It is spared reading the file and working out the ESS."""
    hopsy_job(hnr.shapes.birkhoff(3), None, True, 1)
    return hopsy_job(hnr.read(path), None, True, draws)


def measure(args, name):
    path, saved = problems.model_path(args, name), args.cache / "draws.npy"
    cores = 2 if name == "Recon3D" else 1
    args.cache.mkdir(parents=True, exist_ok=True)
    runs = []
    while len(runs) < harness.ROUNDS and sum(sum(run[0][1]) for run in runs) < 1:
        with harness.interpreter() as call:
            runs.append(call(ours, path, cores, saved))
    (body, phases), peak = sorted(runs, key=lambda run: sum(run[0][1]))[len(runs) // 2]
    score = harness.Score.of(body, None, np.load(saved), sum(phases))
    saved.unlink()
    peer = gain = None
    if args.peers and name in HOPSY_DRAWS:
        with harness.interpreter() as call:
            (draws, set_up, sampling), their_peak = call(theirs, path, HOPSY_DRAWS[name])
        other = harness.Score.of(body, None, draws, sampling)
        seconds = set_up + GOAL / other.rate
        peer = f"{duration(seconds)}, {their_peak:.0f} MB{other.marks}"
        gain = harness.ratio(seconds / score.seconds)
    harness.row(
        name + (", two cores" if cores > 1 else ""),
        f"{body.dim:,}",
        duration(score.seconds),
        *(f"{seconds / score.seconds:.0%}" for seconds in phases),
        f"{score.ess:,.0f}{score.marks}",
        f"{peak:,.0f} MB",
        peer,
        gain,
    )


def polyround(path):
    import_module("hopsy")
    body = hnr.read(path)
    return timed(lambda: hopsy_problem(body))[1]


def main():
    args = harness.options(__doc__, (*USUAL, *LARGE, "polyround"))
    named = len(args.lines) <= len(USUAL + LARGE)
    lines = args.lines if named or args.slow else USUAL
    harness.header("Model", "Dimension", "Time", *PHASES, "ESS", "Peak", "hopsy", "Ratio")
    for name in lines:
        try:
            if name == "polyround":
                with harness.interpreter() as call:
                    seconds, peak = call(polyround, problems.model_path(args, "iJO1366"))
                cell = f"{duration(seconds)}, {peak:.0f} MB"
                harness.row("iJO1366, hopsy's set-up alone", *[None] * 10, cell, None)
            else:
                measure(args, name)
        except harness.UnfinishedError as error:
            harness.row(name, None, error)


if __name__ == "__main__":
    main()
