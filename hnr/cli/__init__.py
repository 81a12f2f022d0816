"""The command line. Each command's module loads only when it runs, to keep start-up short."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

from hnr.cli.arguments import build_parser, one_line

__all__ = ["main"]

# A shell reports death by a signal as 128 plus its number.
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``hnr`` with the given arguments, and return its exit status."""
    options = build_parser().parse_args(argv)
    try:
        with _unwinding_when_terminated():
            import_module(f"hnr.cli.{options.command}").run(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        return _fail(None, PIPE_CLOSED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        from hnr.errors import Error

        return _fail(str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}")
    return 0


def _fail(message: str | None, status: int = 1) -> int:
    if message:
        print(f"hnr: error: {one_line(message)}", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # or else Python would flush again at exit, and complain a second time
        with suppress(OSError), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
    return status


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """Turn SIGTERM, with which schedulers end a job, into an exit that removes unfinished files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
