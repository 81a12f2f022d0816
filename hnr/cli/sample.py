"""``hnr sample``: stream draws from a polytope to a file."""

import time
from argparse import Namespace
from collections.abc import Iterable, Iterator

import numpy as np

from hnr import limits
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.cli import common
from hnr.cli.arguments import DEFAULT_DRAWS
from hnr.cli.checkpoint import Checkpoint, describe_job
from hnr.errors import InputError
from hnr.io import read
from hnr.io.writers import WRITERS
from hnr.progress import Progress
from hnr.sampler import Sampler
from hnr.trace import Trace

BLOCK_VALUES = 2**20  # enough to keep the threads busy, and only 8 MB
BLOCK_SECONDS = 0.5  # blocks grow to last about this long; how draws are split changes none
# The summary and the plot are made from the first draws alone, so that memory stays constant.
KEPT_VALUES, KEPT_ROWS = 2**21, 2**15
LEAST_DRAWS = 100  # of each chain, for that summary: with fewer, R-hat is mostly noise


def run(options: Namespace) -> None:
    started = time.perf_counter()
    write = WRITERS[common.output_format(options.output, WRITERS)]
    checkpoint = Checkpoint(options.checkpoint) if options.checkpoint else None
    common.check_outputs(options, *(checkpoint.paths if checkpoint else ()))
    body = read(options.file)
    names, rows = body.names, options.draws or DEFAULT_DRAWS
    values = (options.ess or rows) * len(names)
    limits.check("the number of values to write", values, limits.ARRAY_VALUES)
    _check_shown(options, names)

    sampler = _sampler(options, body, checkpoint)
    blocks: Iterable[Array]
    if options.ess:
        trace = sampler.run(ess=options.ess)
        rows, blocks = trace.draws[:, :, 0].size, _in_turn(trace.draws)
    elif checkpoint:
        left = rows - checkpoint.rows
        with Progress(common.progress(options), "sampling", left, "draw") as bar:
            for block in _counted(_draw(sampler, left), bar):
                checkpoint.add(block, sampler)
        blocks = checkpoint.blocks(len(names), _block_rows(len(names)))
    else:
        blocks = _draw(sampler, rows)

    head = _Head(sampler.chains, len(names), 0 if options.ess else rows)
    label = "writing" if options.ess or checkpoint else "sampling"
    with common.opened(options.output) as file:
        # Draws that scroll down a terminal show the progress themselves.
        show = False if file.isatty() else common.progress(options)
        with Progress(show, label, rows, "draw") as bar:
            write(file, head.keep(_counted(blocks, bar)), names, rows)
        file.flush()
        if not options.ess:
            trace = Trace(head.by_chain(), names)
        if options.plot:
            from hnr import plot

            plot.save(plot.plot_trace(trace, options.show, managed=False), options.plot)
        # Diagnostics come before the output takes its place: a failure must leave the old one.
        quality = "" if options.quiet else _quality(trace, rows, sampler.chains)
    if checkpoint:
        checkpoint.remove()
    common.tell(
        options,
        f"{common.plural(rows, 'draw')} of {common.plural(len(names), 'variable')} in "
        f"{time.perf_counter() - started:.2f} s: dimension {sampler.body.dim:,}, "
        f"walk {sampler.walk}, {common.plural(sampler.chains, 'chain')}, "
        f"thin {sampler.thin:,}{quality}",
    )


def _check_shown(options: Namespace, names: list[str]) -> None:
    if options.show:
        from hnr import plot

        if not options.plot:
            raise InputError("--show chooses the variables of a plot, so it needs --plot")
        plot.choose(Trace(np.empty((0, 0, len(names))), names), options.show)


def _sampler(options: Namespace, body: Polytope, checkpoint: Checkpoint | None) -> Sampler:
    """Set a sampler up, or take it from the checkpoint."""
    law = common.normal_law(options, body.ambient_dim)
    tuning = {key: getattr(options, key) for key in ("walk", "chains", "thin", "warmup")}
    running = {"workers": options.workers, "progress": common.progress(options)}

    def build() -> Sampler:
        return Sampler(body, common.target(law), rng=options.seed, **tuning, **running)

    if checkpoint is None:
        return build()
    amount = {"draws": options.draws or DEFAULT_DRAWS, "ess": options.ess}
    job = describe_job(body, law, {"seed": options.seed, **amount, **tuning})
    if sampler := checkpoint.resume(job, **running):
        common.tell(options, f"resuming after {common.plural(checkpoint.rows, 'draw')}")
    else:
        checkpoint.start(job, sampler := build())
    return sampler


def _block_rows(columns: int) -> int:
    return max(1, BLOCK_VALUES // columns)


def _draw(sampler: Sampler, rows: int) -> Iterator[Array]:
    """Yield `rows` draws in blocks."""
    sampler.progress = False  # the caller shows one bar for all the blocks
    size = 16 * sampler.chains
    while rows:
        started = time.perf_counter()
        block = sampler.sample(min(rows, size, _block_rows(sampler.body.ambient_dim)))
        rows -= len(block)
        if time.perf_counter() - started < BLOCK_SECONDS / 4:
            size = 4 * len(block)
        yield block


def _in_turn(draws: Array) -> Iterator[Array]:
    """Yield the draws of a trace in blocks of rows, taking the chains in turn."""
    chains, length, columns = draws.shape
    step = _block_rows(chains * columns)
    for start in range(0, length, step):
        yield draws[:, start : start + step].swapaxes(0, 1).reshape(-1, columns)


def _counted(blocks: Iterable[Array], bar: Progress) -> Iterator[Array]:
    for block in blocks:
        yield block
        bar.done += len(block)


class _Head:
    """The first rows of a stream that takes the chains in turn."""

    def __init__(self, chains: int, columns: int, rows: int) -> None:
        self._chains, self._filled = chains, 0
        wanted = max(KEPT_VALUES // columns, LEAST_DRAWS * chains)
        self._rows = np.empty((min(rows, wanted, KEPT_ROWS), columns))

    def keep(self, blocks: Iterable[Array]) -> Iterator[Array]:
        for block in blocks:
            part = block[: len(self._rows) - self._filled]
            self._rows[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            yield block

    def by_chain(self) -> Array:
        chains = min(self._chains, len(self._rows))
        length = len(self._rows) // chains
        return self._rows[: length * chains].reshape(length, chains, -1).swapaxes(0, 1)


def _quality(trace: Trace, rows: int, chains: int) -> str:
    """Return a line on the worst coordinate, unless the chains are too short to judge."""
    if trace.draws.shape[1] < LEAST_DRAWS or np.isnan(trace.ess).all():
        return ""
    judged = trace.draws[:, :, 0].size
    scope = f" in the first {judged:,} draws" if judged + chains <= rows else ""
    agreement = f", greatest R-hat {np.nanmax(trace.rhat):.3f}" if chains > 1 else ""
    return f"\nleast ESS {np.nanmin(trace.ess):,.0f}{agreement}{scope}"
