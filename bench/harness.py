"""What the comparison scripts share: options, one core, clocks, ESS, tests of the law, tables."""

import argparse
import logging
import math
import multiprocessing
import os
import re
import resource
import shlex
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import threadpoolctl

import hnr

# Children inherit a narrowed affinity, so they learn of the other cores from the environment.
os.environ.setdefault("HNR_BENCH_CORES", " ".join(map(str, sorted(os.sched_getaffinity(0)))))
CORES = list(map(int, os.environ["HNR_BENCH_CORES"].split()))
LEAST_ESS = 200  # an estimate below this is noise, and is marked
KS_LIMIT = 2.5  # of the distance times sqrt(ESS): a right sampler passes it once in 100,000 runs
ROUNDS = 3
ROUND_SECONDS = 0.25

# Continue some chains for about n draws in all. Return (chain, draw, coordinate) and the seconds.
Source = Callable[[int], tuple[np.ndarray, float]]


def options(doc: str, lines: Iterable[str], **extra: dict[str, Any]) -> argparse.Namespace:
    """Parse the command line, move to one core, and say what is being measured."""
    lines = list(lines)
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("lines", nargs="*", help=f"any of: {', '.join(lines)} (default: all)")
    parser.add_argument("--data", type=Path, help="the data folder; see bench/README.md")
    parser.add_argument("--volesti", type=shlex.split, metavar="COMMAND", help="see the README")
    parser.add_argument("--slow", action="store_true", help="add the runs that take minutes each")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="time hnr alone")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "hnr-bench"))
    for name, settings in extra.items():
        parser.add_argument(f"--{name}", **settings)
    args = parser.parse_args()
    if unknown := set(args.lines) - set(lines):
        parser.error(f"no such line: {', '.join(sorted(unknown))}")
    args.lines = args.lines or lines
    use_cores(1)

    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own)

    from hnr.kernels import LEVEL

    threadpoolctl.threadpool_limits(1)
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    kernels = ", ".join(sorted({str(pool.get("architecture")) for pool in pools}))
    print(f"hnr {hnr.__version__}, build {LEVEL}; BLAS kernel {kernels}", file=sys.stderr)
    return args


def use_cores(count: int) -> None:
    """Confine this thread, and the threads and processes that it starts, to `count` cores."""
    os.sched_setaffinity(0, CORES[-count:])


def cpu_time() -> float:
    """Return the CPU seconds of this process and of its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(job: Callable[[], Any], clock: Callable[[], float] = cpu_time) -> tuple:
    """Return the job's result and its seconds."""
    start = clock()
    return job(), clock() - start


def medians(jobs: Mapping[Any, Callable], clock: Callable = cpu_time) -> dict[Any, float]:
    """Run the jobs in turn, and return the median seconds of each. A first round is not counted."""
    seconds: dict[Any, list[float]] = {name: [] for name in jobs}
    repeats = {name: math.ceil(0.1 / timed(job, clock)[1]) for name, job in jobs.items()}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            seconds[name] += [timed(job, clock)[1] for _ in range(repeats[name])]
    return {name: float(np.median(values)) for name, values in seconds.items()}


def best_of(job: Callable[[], Any]) -> tuple[Any, float]:
    """Return the job's result and its least seconds, repeating it only while that is cheap."""
    result, least = timed(job)
    spent = least
    while spent < ROUND_SECONDS:
        seconds = timed(job)[1]
        least, spent = min(least, seconds), spent + seconds
    return result, least


def _with_peak(job: Callable, args: tuple) -> tuple[Any, float]:
    warnings.simplefilter("ignore")
    logging.disable()
    result = job(*args)
    # getrusage would report the parent's peak for this process, since it survives an exec.
    own = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return result, max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024


class UnfinishedError(Exception):
    """A job in another interpreter failed or ran out of time. The text is for its table cell."""


@contextmanager
def interpreter(limit: float | None = None, build: str | None = None) -> Iterator[Callable]:
    """Yield ``call(job, *args)``, which gives the result and the peak MB of a new interpreter.

    Each call may take `limit` CPU seconds.
    """

    import psutil

    def spent() -> float:
        total = sum(worker.cpu_times()[:4])
        with suppress(psutil.NoSuchProcess):
            total += sum(sum(child.cpu_times()[:2]) for child in worker.children())
        return total

    def call(job: Callable, *args: Any) -> tuple[Any, float]:
        start, result = spent(), pool.apply_async(_with_peak, (job, args))
        try:
            while not result.ready() and (limit is None or spent() < start + limit):
                result.wait(0.2)
                worker.status()  # raises if it has crashed
            return result.get(0)
        except multiprocessing.TimeoutError:
            raise UnfinishedError(f"over {limit:g} s") from None
        except Exception as error:
            print(f"{type(error).__name__}: {error}", file=sys.stderr)
            raise UnfinishedError(f"fails ({type(error).__name__})") from None

    # The child chooses its build as it imports hnr, which is before any job runs.
    with patch.dict(os.environ, {"HNR_CPU": build} if build else {}):
        pool = multiprocessing.get_context("spawn").Pool(1)
    with pool:
        worker = psutil.Process(pool.apply(os.getpid))
        yield call


def by_chain(x: np.ndarray, chains: int) -> np.ndarray:
    """Undo the turns that hnr's chains take, which would hide their correlation from ArviZ."""
    return x[: len(x) // chains * chains].reshape(-1, chains, x.shape[1]).swapaxes(0, 1)


def least_ess(draws: np.ndarray) -> float:
    """Return ArviZ's least bulk or tail ESS over the coordinates that vary."""
    with warnings.catch_warnings(action="ignore"):
        import arviz

        # A peer's fixed coordinates vary by round-off.
        spread = np.ptp(draws, axis=(0, 1))
        data = arviz.convert_to_dataset(draws[..., spread >= 1e-12 * spread.max()])
        return min(float(arviz.ess(data, method=kind)["x"].min()) for kind in ("bulk", "tail"))


def _uniforms(body: hnr.Polytope, gaussian: tuple | None, x: np.ndarray) -> np.ndarray:
    """Return a number for each row of `x` that is uniform on [0, 1] if `x` has the right law."""
    if gaussian is None:
        # The share of the way from an inner point to the boundary, to the power of the dimension.
        step = x - body.interior_point()
        origin = np.broadcast_to(body.interior_point(), x.shape)
    else:
        # The conditional CDF of one coordinate given the others, taking the coordinates in turn.
        step, origin = np.eye(x.shape[1])[np.arange(len(x)) % x.shape[1]], x
    varies = np.abs(body.region().matrix).any(axis=1)
    rate = np.c_[(body.A @ step.T).T, -step * varies, step * varies]
    slack = np.c_[body.b - (body.A @ origin.T).T, origin - body.lb, body.ub - origin]
    share = rate / np.maximum(slack, 1e-100)
    if gaussian is None:
        return share.max(axis=1) ** body.dim

    from scipy.stats import truncnorm

    mean, cov = gaussian
    pull = step @ np.linalg.inv(cov)
    scale = np.sqrt((pull * step).sum(axis=1))
    z = (pull * (x - mean)).sum(axis=1) / scale
    low, high = (scale / np.maximum(side.max(axis=1), 1e-100) for side in (-share, share))
    return truncnorm.cdf(z, z - low, z + high)


def follows_law(body: hnr.Polytope, gaussian: tuple | None, draws: np.ndarray) -> bool:
    """Test draws of the uniform law on `body`, or of the Gaussian with this (mean, cov)."""
    from scipy.stats import kstest

    x = draws.reshape(-1, draws.shape[2])
    blocks = np.array_split(x, math.ceil(len(x) * (len(body.b) + x.shape[1]) / 2e6))
    u = np.concatenate([_uniforms(body, gaussian, block) for block in blocks])
    ess = min(least_ess(u.reshape(*draws.shape[:2], 1)), len(u))
    return bool(kstest(u, "uniform").statistic * math.sqrt(ess) < KS_LIMIT)


@dataclass
class Score:
    """Effective draws, the seconds that they take, and whether they pass the test of their law."""

    ess: float
    seconds: float
    right: bool

    @classmethod
    def of(cls, body: hnr.Polytope, gaussian: tuple | None, draws: np.ndarray, seconds: float):
        return cls(least_ess(draws), seconds, follows_law(body, gaussian, draws))

    @property
    def rate(self) -> float:
        return self.ess / self.seconds

    @property
    def marks(self) -> str:
        return (" (wrong law)" if not self.right else "") + (
            f" (ESS {self.ess:.0f})" if self.ess < LEAST_ESS else ""
        )

    def __str__(self) -> str:
        return number(self.rate) + self.marks


def race(body: hnr.Polytope, gaussian: tuple | None, entries: Mapping[Any, tuple[Source, int]]):
    """Score each source on its number of draws, then take turns to refine the time of a draw."""
    scores, draws, seconds = {}, {}, {}
    for name, (source, count) in entries.items():
        source(count // 20)  # away from the centre
        x, seconds[name] = source(count)
        draws[name] = x[..., 0].size
        scores[name] = Score.of(body, gaussian, x, 0)
    scored = dict(draws)
    for _ in range(ROUNDS):
        for name, (source, _) in entries.items():
            x, spent = source(math.ceil(ROUND_SECONDS * draws[name] / seconds[name]))
            draws[name] += x[..., 0].size
            seconds[name] += spent
    for name, score in scores.items():
        score.seconds = seconds[name] * scored[name] / draws[name]
    return scores


def hnr_source(sampler: hnr.Sampler) -> Source:
    return lambda n: timed(lambda: sampler.run(max(n // sampler.chains, 1)).draws)


def number(value: float) -> str:
    """Return three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(1000 * seconds)} ms"


def ratio(value: float) -> str:
    return f"{value:.2f}x" if value < 2 else f"{value:.1f}x" if value < 20 else f"{value:,.0f}x"


def row(*cells: Any) -> None:
    print("|", " | ".join("" if cell is None else str(cell) for cell in cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["---:"] * (len(cells) - 1))
