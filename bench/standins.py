"""The stand-ins beside cobra and BoTorch, with set-up, and Dask workers beside threads."""

import logging
import pickle
import time
from functools import partial

import harness
import numpy as np
import problems
from harness import Score, duration, ratio, row, timed

import hnr
from hnr import interop

# cobra's methods, each with its best thinning and its draws. On iJO1366 they need --slow.
COBRA = {
    "e_coli_core": (10_000, [("chrr", 1000, 10_000), ("optgp", 100, 2000)]),
    "iJO1366": (2000, [("optgp", 100, 2000)]),
}


def cobra_lines(args, name):
    import cobra

    logging.disable()
    model = problems.cobra_model(args, name)
    n, methods = COBRA[name]

    def job():
        # This is all that `sample` does, and it leaves us the number of chains.
        sampler = interop.cobra.FluxSampler(model, processes=1, seed=0)
        return sampler.sampler, sampler.sample(n).to_numpy()

    (sampler, x), seconds = (
        timed(job) if name == "iJO1366" else (job(), harness.medians({0: job})[0])
    )
    ours = Score.of(sampler.body, None, harness.by_chain(x, sampler.chains), seconds)
    title = f"cobra's `sample`, {n:,} draws of {name}"
    if not args.peers or (name == "iJO1366" and not args.slow):
        return compare(title, ours)
    for method, thinning, draws in methods:
        frame, seconds = timed(partial(cobra.sampling.sample, model, draws, method, thinning, 1, 1))
        theirs = Score.of(sampler.body, None, frame.to_numpy()[None], seconds)
        compare(f"{title} ({method}, {draws:,} draws, thinning {thinning:,})", ours, theirs)


def compare(title, ours, theirs=None):
    peer = (
        [duration(theirs.seconds), theirs, ratio(ours.rate / theirs.rate)] if theirs else [""] * 3
    )
    row(title, duration(ours.seconds), ours, *peer)


def botorch_line(args, n, size):
    from botorch.utils import sampling

    given = problems.botorch_mixture(size)
    body = hnr.Polytope(A_eq=[[1] * size], b_eq=1, lb=0, ub=1)
    scores = []
    for module in [interop.botorch, sampling][: 1 + args.peers]:
        job = partial(module.get_polytope_samples, n, **given)
        # The ESS of one small call is noise, so several are scored as the chains of one run.
        runs = [timed(partial(job, seed=seed)) for seed in range(max(1, 800 // n))]
        x = [draws.numpy() for draws, _ in runs]
        seconds = sorted(seconds for _, seconds in runs)[len(runs) // 2]
        if module is interop.botorch:
            seconds = harness.medians({0: job})[0]
        if module is interop.botorch and len(x) == 1:
            x = harness.by_chain(x[0], hnr.Sampler(body, rng=0).chains)
        score = Score.of(body, None, np.array(x), seconds * len(runs))
        scores.append(score)
    title = f"`get_polytope_samples`, {n:,} points of a {size}-d mixture"
    compare(title + (f", {len(runs)} calls" if len(runs) > 1 else ""), *scores)


class Weighing:
    """An executor that notes the pickled size of each task and of its result."""

    def __init__(self, executor):
        self.executor, self.sent, self.tasks = executor, [], []

    def submit(self, *task):
        self.sent.append(len(pickle.dumps(task)))
        self.tasks.append(self.executor.submit(*task))
        return self.tasks[-1]


def dask_line(args):
    from distributed import Client, LocalCluster

    harness.use_cores(2)
    n, path, wall = 10_000, args.cache / "sampler.npz", time.perf_counter
    body = hnr.read(problems.model_path(args, "iJO1366"))
    sampler, set_up = timed(lambda: hnr.Sampler(body, rng=0, workers=2), wall)
    args.cache.mkdir(parents=True, exist_ok=True)
    sampler.save(path)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        scales = Weighing(client.get_executor())
        weighed = hnr.Sampler.load(path, executor=scales).sample(n)  # this warms the workers too
        back = max(len(pickle.dumps(task.result())) for task in scales.tasks)
        remote = hnr.Sampler.load(path, executor=client.get_executor())
        seconds = [[timed(partial(s.sample, n), wall)[1] for s in (remote, sampler)] for _ in "ab"]
    same = (weighed == hnr.Sampler.load(path).sample(n)).all()
    path.unlink()
    harness.use_cores(1)
    dask, threads = np.mean(seconds, axis=0)
    harness.header(f"{n:,} draws of iJO1366", "Two Dask workers", "Two threads", "Ratio")
    for title, extra in ("Sampling", 0), ("With set-up", set_up):
        times = dask + extra, threads + extra
        row(title, *map(duration, times), ratio(times[0] / times[1]))
    print(
        f"\nEach of {len(scales.sent)} tasks sends {max(scales.sent) / 1e6:.1f} MB and returns "
        f"{back / 1e6:.1f} MB. The draws {'equal' if same else 'DIFFER FROM'} those of a local run."
    )


LINES = {
    "e_coli_core": partial(cobra_lines, name="e_coli_core"),
    "iJO1366": partial(cobra_lines, name="iJO1366"),
    "mixture": partial(botorch_line, n=10_000, size=20),
    "small": partial(botorch_line, n=100, size=5),
    "dask": dask_line,
}

if __name__ == "__main__":
    arguments = harness.options(__doc__, LINES)
    if arguments.lines != ["dask"]:
        harness.header("Job", "hnr's time", "ESS/s", "Original's time", "ESS/s", "Ratio")
    for line in sorted(arguments.lines, key=list(LINES).index):
        LINES[line](arguments)
