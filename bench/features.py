"""Time every feature through every interface, at three sizes, beside the best peer."""

import tempfile
from pathlib import Path

import harness
import problems
from catalogue import LINES, Draws
from harness import Score, UnfinishedError, best_of, duration

import hnr

SCORED = 3000  # the draws whose ESS and law are measured; the time of more grows in proportion


def job_seconds(name, side, size, args):
    job = getattr(LINES[name], side)(size, args)
    first = best_of(job)[1]
    # A first call may also have paid for imports.
    return min(first, best_of(job)[1]) if size == LINES[name].sizes[0] else first


def prepare(name, side, size, args):
    LINES[name].prepare(size, args)


def our_draws(name, side, size, args):
    """Return the seconds of the whole job, and some draws by chain."""
    body, gaussian, n = LINES[name].problem(size, args)

    def job():
        # A body keeps its presolve, so each repeat needs a new one.
        new = hnr.Polytope(body.A, body.b, A_eq=body.A_eq, b_eq=body.b_eq, lb=body.lb, ub=body.ub)
        sampler = hnr.Sampler(new, problems.target(gaussian), rng=0)
        return sampler, sampler.sample(n)[:SCORED].copy()

    if size == LINES[name].sizes[0]:
        job()
    (sampler, x), seconds = best_of(job)
    x = x if len(x) == SCORED else sampler.sample(SCORED)
    return seconds, harness.by_chain(x, sampler.chains), sampler.body, gaussian, n


def hopsy_draws(name, side, size, args):
    from peers import hopsy_job

    line = LINES[name]
    body, gaussian, _ = line.problem(size, args)
    if size == line.sizes[0]:
        hopsy_job(body, gaussian, line.needs_rounding, 1)
    return hopsy_job(body, gaussian, line.needs_rounding, SCORED if size != line.sizes[2] else 1000)


def each_size(job, name, side, sizes, args, limit, build=None):
    """Return a result and peak for each size, or the text that stands for them."""
    results = []
    try:
        # The sizes rise, so one interpreter's peak so far is that of the latest.
        with harness.interpreter(limit, build) as call:
            for size in sizes:
                results.append(call(job, name, side, size, args))
    except UnfinishedError as error:
        results.append(str(error))
    return results + ["not run"] * (len(sizes) - len(results))


def cells(line, ours, theirs):
    """Return hnr's cell and the peer's, for one size."""
    if isinstance(ours, str):
        return ours, None
    (seconds, peak), marks, their_marks = ours, "", ""
    if isinstance(line, Draws):
        seconds, draws, body, gaussian, n = seconds
        score = Score.of(body, gaussian, draws, seconds)
        marks = score.marks
        if isinstance(theirs, tuple):
            (x, set_up, sampling), their_peak = theirs
            other = Score.of(body, gaussian, x, sampling)
            ess = n * min(score.ess / draws[..., 0].size, 1)
            theirs, their_marks = (set_up + ess / other.rate, their_peak), other.marks
    if isinstance(theirs, tuple):
        theirs = f"{harness.ratio(theirs[0] / seconds)}, {theirs[1]:,.0f} MB{their_marks}"
    return f"{duration(seconds)}, {peak:,.0f} MB{marks}", theirs


def measure(name, args):
    line = LINES[name]
    draws = isinstance(line, Draws)
    job, peer = (our_draws, "hopsy") if draws else (job_seconds, line.peer)
    if not draws and line.prepare:
        each_size(prepare, name, "prepare", line.sizes, args, None)
    ours = each_size(job, name, "ours", line.sizes, args, 6 * args.limit)
    theirs = [None] * len(ours)
    if peer and args.peers:
        their_job = hopsy_draws if draws else job_seconds
        theirs = each_size(their_job, name, "theirs", line.sizes, args, args.limit)
    pairs = [cells(line, *pair) for pair in zip(ours, theirs, strict=True)]
    pairs += [(None, None)] * (3 - len(pairs))
    builds = []
    for build in args.builds:
        last = each_size(job, name, "ours", line.sizes[:2], args, 6 * args.limit, build)[-1]
        builds.append(last if isinstance(last, str) else duration(last[0][0] if draws else last[0]))
    sizes = "; ".join(f"{size:,}" if isinstance(size, int) else size for size in line.sizes)
    harness.row(line.title, sizes, *(pair[0] for pair in pairs), *builds)
    if peer and args.peers:
        harness.row(f"- over {peer}", None, *(pair[1] for pair in pairs), *[None] * len(builds))


def main():
    args = harness.options(
        __doc__,
        LINES,
        limit={
            "type": float,
            "default": 10,
            "help": "a peer's seconds; hnr gets six times as many",
        },
        builds={
            "type": lambda text: text.replace(",", " ").split(),
            "default": "v3,baseline",
            "help": "other builds to time at the usual size (default: %(default)s)",
        },
    )
    args.cache.mkdir(parents=True, exist_ok=True)
    builds = (f"Usual, {build}" for build in args.builds)
    harness.header("Job", "Sizes", "Small", "Usual", "Large", *builds)
    with tempfile.TemporaryDirectory() as folder:
        args.scratch = Path(folder)
        for name in args.lines:
            measure(name, args)


if __name__ == "__main__":
    main()
