"""Advance a set of chains: here, on threads, or on an executor, always to the same draws."""

import math
import threading
from collections.abc import Mapping
from concurrent.futures import Executor, wait
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hnr import kernels, threads
from hnr.checks import Array
from hnr.frame import Frame
from hnr.progress import Progress
from hnr.walks.base import Streams, Tally, Walk

CALL_COST = 5e7  # the most for one kernel call: 50 ms, so Ctrl-C is heard on the slowest build
CALL_VALUES = 2**16  # and the most values it returns, so that they are mapped while in cache
THREAD_COST = 5e5  # the least work that repays starting a thread
MOST_ADAPTATIONS = 40  # each at least doubles what it tunes, where that is far off
MOST_TASKS = 64  # for an executor, since each task carries the walk


class Output:
    """The map ``matrix @ point + shift``, clipped to bounds, that is applied to each draw."""

    def __init__(
        self, matrix: Array, shift: Any = 0.0, lb: Any = -np.inf, ub: Any = np.inf
    ) -> None:
        self.size = len(matrix)
        self.cost = self.size * (0.5 + matrix.shape[1] / 40)
        self._panels = kernels.panels(matrix)
        self._limits = np.empty((3, self.size))
        self._limits[0], self._limits[1], self._limits[2] = shift, lb, ub

    def write(self, points: Array, out: Array, first: int) -> None:
        """Map `points` (draws, chains, dim) into `out`, whose chain `first` is their first."""
        kernels.load("hnr._core").map_points(points, self._panels, self._limits, out, first)


@dataclass(frozen=True)
class Crew:
    """Who does the work. No draw depends on it."""

    workers: int | None = None
    executor: Executor | None = None


@dataclass
class Chains:
    """Chains of one walk. `points` are in the walk's frame, and ``basis @ point`` in the caller's.

    Nothing here is changed in place, so a shallow copy is a snapshot.
    """

    walk: Walk
    basis: Array | None
    points: Array
    streams: Streams
    lazy: bool = False
    tally: Tally = field(default=None, repr=False)  # of the last call

    @classmethod
    def start(
        cls,
        kind: type[Walk],
        frame: Frame,
        points: Array,
        rng: np.random.Generator,
        *,
        lazy: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> "Chains":
        """Start a chain at each row of `points`, which are in the coordinates of `frame`."""

        with threads.serial_blas():
            basis = threads.interruptible(lambda: kind.basis(frame), frame.flops)
            inner = frame if basis is None else frame.transform(basis, np.zeros(frame.dim))
        unplaced = cls(kind(inner, settings), basis, points, np.empty(0, np.uint64))
        return unplaced.restarted(points, rng, lazy)

    def restarted(self, points: Array, rng: np.random.Generator, lazy: bool = False) -> "Chains":
        """Return new chains of the same walk, one at each row of `points`."""
        if self.basis is not None:
            with threads.serial_blas():
                points = np.linalg.solve(self.basis, points.T).T
        return replace(self, points=np.array(points, order="C"), lazy=lazy).reseeded(rng)

    def reseeded(self, rng: np.random.Generator) -> "Chains":
        """Return chains at the same points, with new random streams."""
        shape = -(-len(self.points) // self.walk.group), 4, kernels.LANES
        return replace(self, streams=rng.integers(2**64, size=shape, dtype=np.uint64))

    def outer_frame(self) -> Frame:
        """Return the caller's frame."""
        if self.basis is None:
            return self.walk.frame
        return self.walk.frame.transform(np.linalg.inv(self.basis), np.zeros(len(self.basis)))

    @cached_property
    def _to_caller(self) -> Output | None:
        return None if self.basis is None else Output(self.basis)

    def advance(
        self,
        draws: int,
        thin: int,
        crew: Crew,
        output: Output | None = None,
        progress: Progress | None = None,
        out: Array | None = None,
    ) -> Array:
        """Return `draws` from each chain, `thin` steps apart, as (draws, chains, size).

        Without `output` they are in the caller's frame. If this raises, the chains have not moved.
        `progress` gains one for each draw of each chain.
        """
        output = output or self._to_caller
        count, dim = self.points.shape
        if out is None:
            out = np.empty((draws, count, output.size if output else dim))
        if out.size:
            job = _Job(self.walk, self.points.copy(), self.streams.copy(), thin, self.lazy)
            if crew.executor is None:
                job.run(out, output, crew.workers, progress)
            else:
                job.farm_out(out, output, crew.executor, progress)
            self.points, self.streams, self.tally = job.points, job.streams, job.tally
        return out

    def adapt(self, steps: int) -> bool:
        """Retune the walk by the last call, of `steps` steps a chain. Tell if it is now tuned."""
        self.walk, tuned = self.walk.adapted(self.tally, steps * len(self.points))
        return tuned

    def burn_in(self, steps: int, crew: Crew) -> None:
        """Take `steps` steps, again and again until the walk has tuned itself."""
        for _ in range(MOST_ADAPTATIONS):
            self.advance(1, steps, crew)
            if self.adapt(steps):
                break


@dataclass
class _Job:
    """One call's work, on its own copy of the chains' state."""

    walk: Walk
    points: Array
    streams: Streams
    thin: int
    lazy: bool
    tally: Tally = None

    def _parts(self, wanted: int) -> list[tuple[slice, slice]]:
        """Cut the chains, and their streams, into about `wanted` parts of whole groups."""
        count, group, batch = len(self.points), self.walk.group, self.walk.batch
        width = -(-count // wanted)
        unit = batch if width >= batch else group
        width = -(-width // unit) * unit
        return [
            (
                slice(first, min(first + width, count)),
                slice(first // group, (first + width) // group),
            )
            for first in range(0, count, width)
        ]

    def _count(self, tally: Tally) -> None:
        if tally is not None:
            self.tally = tally if self.tally is None else self.tally + tally

    def run(
        self, out: Array, output: Output | None, workers: int | None, progress: Progress | None
    ) -> None:
        walk, (count, dim) = self.walk, self.points.shape
        walk.ready()
        draw_cost = walk.cost * self.thin + (output.cost if output else 0)
        # A long draw is made in pieces, whose length must not depend on the crew or the call.
        pieces = math.ceil(self.thin / max(CALL_COST // (walk.cost * walk.batch), 1))
        worth = int(draw_cost * count * len(out) / THREAD_COST) if walk.threaded else 0
        hands = min(threads.count_workers(workers), worth) if worth > 1 else 1
        fitting = max(min(CALL_COST / draw_cost, CALL_VALUES / max(dim, 1)), walk.batch)
        parts = self._parts(max(hands, math.ceil(count / fitting)))
        queue, lock, stop = iter(parts), threading.Lock(), threading.Event()

        def run_part(chains: slice, groups: slice) -> None:
            points, streams = self.points[chains], self.streams[groups]
            at_once = 1 if pieces > 1 else max(int(fitting / max(len(points), walk.batch)), 1)
            buffer = np.empty((min(at_once, len(out)), len(points), dim))
            for first in range(0, len(out), at_once):
                target = out[first : first + at_once]
                block = buffer[: len(target)]
                for piece in range(pieces):
                    if stop.is_set():
                        return
                    steps = (self.thin + piece) // pieces
                    tally = walk.advance(points, streams, steps, self.lazy, block)
                    with lock:
                        self._count(tally)
                        if progress:
                            progress.done += len(block) * len(points) / pieces
                _deliver(block, output, target, chains)

        def work() -> None:
            try:
                for part in queue:
                    run_part(*part)
            except BaseException:
                stop.set()
                raise

        try:
            threads.in_threads([work] * min(hands, len(parts))) if hands > 1 else work()
        finally:
            stop.set()

    def farm_out(
        self, out: Array, output: Output | None, executor: Executor, progress: Progress | None
    ) -> None:
        walk = type(self.walk)(self.walk.frame.stripped(), self.walk.settings)
        tasks = {}
        try:
            for chains, groups in self._parts(min(-(-len(self.points) // walk.batch), MOST_TASKS)):
                job = replace(
                    self, walk=walk, points=self.points[chains], streams=self.streams[groups]
                )
                tasks[executor.submit(_run_task, job, len(out))] = chains, groups
            while tasks:
                for task in wait(tasks, threads.POLL_SECONDS, "FIRST_COMPLETED").done:
                    chains, groups = tasks.pop(task)
                    block, self.streams[groups], tally = task.result()
                    self.points[chains] = block[-1]
                    self._count(tally)
                    _deliver(block, output, out, chains)
                    if progress:
                        progress.done += block[..., 0].size
        finally:
            for task in tasks:
                task.cancel()


def _deliver(block: Array, output: Output | None, out: Array, chains: slice) -> None:
    if output:
        output.write(block, out, chains.start)
    else:
        out[:, chains] = block


def _run_task(job: _Job, draws: int) -> tuple[Array, Streams, Tally]:
    """Run on an executor. It changes no argument, so a scheduler may safely run it again."""
    job = replace(job, points=job.points.copy(), streams=job.streams.copy(), tally=None)
    block = np.empty((draws, *job.points.shape))
    job.run(block, None, 1, None)
    return block, job.streams, job.tally
