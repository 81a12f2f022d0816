"""Steps a second of hit-and-run, a small job, two threads and the truncated normal."""

import time
from functools import partial
from statistics import geometric_mean

import harness
import numpy as np
import problems
from harness import duration, ratio, row
from peers import Setting, hopsy_job, hopsy_source

import hnr

BODIES = "e_coli_core", "simplex", "cube"


def compare(title, seconds):
    theirs = seconds.get("peer")
    gain = theirs and theirs / seconds["hnr"]
    show = (lambda s: f"{harness.number(s * 1e9)} ns") if seconds["hnr"] < 1e-5 else duration
    row(title, show(seconds["hnr"]), theirs and show(theirs), gain and ratio(gain))
    return gain


def steps(args, walk):
    """Time one step of one chain, with thinning so long that returning a draw costs nothing."""
    thin, gains = 2000, []
    for name in BODIES:
        body = problems.isotropic(args, name)
        sampler = hnr.Sampler(body, walk=walk, thin=thin, warmup=0, rounding=False, rng=0)
        draws = {"hnr": 16 * sampler.chains, "peer": 100 if walk == "coordinate" else 10}
        jobs = {"hnr": partial(sampler.sample, draws["hnr"])}
        if args.peers:
            jobs["peer"] = partial(hopsy_source(body, None, Setting(walk, thin)), draws["peer"])
        each = {side: time / (thin * draws[side]) for side, time in harness.medians(jobs).items()}
        gains.append(compare(f"One `{walk}` step, {name} (hopsy)", each))
    if args.peers:
        row(
            f"**`{walk}` steps, geometric mean**", None, None, f"**{ratio(geometric_mean(gains))}**"
        )


def small(args):
    def body():
        return hnr.Polytope([[1, 1, 1, 1, 1], [1, -1, 0, 2, 0]], [2, 0.5], lb=0, ub=1)

    for rounded, title in (True, "hopsy with PolyRound"), (False, "hopsy, not rounded"):
        jobs = {"hnr": lambda: hnr.sample(body(), 100, rng=0)}
        if args.peers:
            jobs["peer"] = partial(hopsy_job, body(), None, rounded, 100)
        compare(f"100 points in 5-d, with set-up ({title})", harness.medians(jobs))


def threads(args):
    harness.use_cores(2)
    for walk, n in ("auto", 300_000), ("billiard", 300_000), ("hit_and_run", 5000):
        jobs = {
            side: partial(hnr.Sampler(problems.cube(100), walk=walk, rng=0, workers=k).sample, n)
            for side, k in (("hnr", 2), ("peer", 1))
        }
        seconds = harness.medians(jobs, time.perf_counter)
        compare(f"{n:,} `{walk}` draws of the cube on two threads (one thread)", seconds)
    harness.use_cores(1)


def truncated(args):
    from scipy.stats import truncnorm

    rng = np.random.default_rng(0)
    low = rng.normal(0, 3, 10**6)
    high = low + rng.exponential(2, 10**6)
    jobs = {"hnr": lambda: hnr.truncated_normal(0, 1, low, high, rng=rng)}
    if args.peers:
        jobs["peer"] = lambda: truncnorm.rvs(low, high, random_state=rng)
    compare("`truncated_normal`, a million intervals (SciPy)", harness.medians(jobs))


LINES = {
    "coordinate": partial(steps, walk="coordinate"),
    "hit_and_run": partial(steps, walk="hit_and_run"),
    "small": small,
    "threads": threads,
    "truncated": truncated,
}

if __name__ == "__main__":
    arguments = harness.options(__doc__, LINES)
    harness.header("Job (peer)", "hnr", "Peer", "Ratio")
    for line in arguments.lines:
        LINES[line](arguments)
