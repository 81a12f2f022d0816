"""What the commands share: the target, the outputs, and reports."""

import os
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from hnr import atomic, checks
from hnr.checks import Array
from hnr.errors import InputError
from hnr.io.source import as_text, blaming, read_bytes


def progress(options: Namespace) -> bool | None:
    """Return the library's `progress` argument."""
    return False if options.quiet else None


def tell(options: Namespace, message: str) -> None:
    """Write a line of the summary."""
    if not options.quiet:
        print(message, file=sys.stderr)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def normal_law(options: Namespace, size: int) -> tuple[Array, Array] | None:
    """Return the mean and covariance that the options give, if they give either."""
    if options.mean is None and options.cov is None:
        return None
    mean = checks.vector("--mean", _numbers("--mean", options.mean or "0"), size)
    return mean, _numbers("--cov", options.cov or "1")


def target(law: tuple[Array, Array] | None) -> Any:
    """Return the target for the result of `normal_law`."""
    from hnr.targets import Gaussian

    return None if law is None else Gaussian(*law)


def _numbers(option: str, value: str) -> Array:
    """Return the numbers that an option lists, or that the file it names holds."""
    try:
        if not os.path.exists(value):
            numbers: Any = [float(word) for word in value.split(",")]
        elif value.lower().endswith(".npy"):
            numbers = np.array(np.load(value, mmap_mode="r"))
        else:
            with blaming(value):
                lines = (line.partition("#")[0] for line in as_text(read_bytes(value)))
                rows = (line.replace(",", " ").split() for line in lines)
                numbers = [list(map(float, row)) for row in rows if row]
    except (ValueError, EOFError) as error:
        raise InputError(f"{option} takes numbers, or a file of them: {error}") from None
    return checks.floats(option, numbers).squeeze()


def output_format(path: str | None, formats: Collection[str]) -> str:
    """Return the suffix of `path`. With none, as for standard output, it is the first format."""
    suffix = Path(path or "").suffix.lower() or next(iter(formats))
    if suffix not in formats:
        raise InputError(f"{path}: the name must end in one of {', '.join(formats)}")
    return suffix


def check_outputs(options: Namespace, *more: str) -> None:
    """Before any long work, see that each output can be written, and would destroy nothing."""
    given = vars(options)
    inputs = [given[key] for key in ("file", "mean", "cov") if given.get(key)]
    taken = {os.path.realpath(path) for path in inputs}
    for path in (given.get("output"), given.get("plot"), *more):
        if path is not None:
            if os.path.realpath(path) in taken:
                raise InputError(f"{path} is named twice; each output needs a file of its own")
            taken.add(os.path.realpath(path))
            atomic.check_writable(path)
    if given.get("plot"):
        from hnr import plot

        plot.image_format(options.plot)


@contextmanager
def opened(path: str | None) -> Iterator[IO[bytes]]:
    """Give the file for a command's result."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic.replacing(path) as file:
            yield file
