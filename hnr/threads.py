"""Threads: how many to use, keeping BLAS out of their way, and staying open to Ctrl-C."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from hnr import checks

T = TypeVar("T")

BRIEF_FLOPS = 1e9  # a call this short is over before anyone misses an answer
POLL_SECONDS = 0.1  # Windows delivers Ctrl-C only between waits


def count_workers(workers: int | None) -> int:
    """Return the most threads that a job may use."""
    if workers is not None and workers != -1:
        return checks.count("workers", workers, 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Run each call on a thread of its own, and return the results.

    Ctrl-C returns at once, and abandons the calls; so each must release the GIL while it works,
    and write only to memory that the caller drops when this raises.
    """

    def run(call: Callable[[], T], future: Future[T]) -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    futures: list[Future[T]] = [Future() for _ in calls]
    for call, future in zip(calls, futures, strict=True):
        threading.Thread(target=run, args=(call, future), daemon=True).start()
    while wait(futures, POLL_SECONDS).not_done:
        pass
    return [future.result() for future in futures]


def interruptible(call: Callable[[], T], flops: float = math.inf) -> T:
    """Run one long native call, such as a factorisation, so that Ctrl-C need not wait for it."""
    return in_threads([call])[0] if flops > BRIEF_FLOPS else call()


@lru_cache(maxsize=1)
def _controller(scipy_loaded: bool) -> ThreadpoolController:
    """Find the BLAS libraries. That takes milliseconds, so repeat it only once SciPy's loads."""
    return ThreadpoolController().select(user_api="blas")


_lock = threading.Lock()
_limiters: dict[ThreadpoolController, Any] = {}
_users = 0


def _reset_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that its round-off does not depend on the core count.

    The limit is process-wide, so the last thread to leave is the one that lifts it.
    """
    global _users
    with _lock:
        controller = _controller("scipy.linalg" in sys.modules)
        if controller not in _limiters:
            _limiters[controller] = controller.limit(limits=1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _limiters and not _users:
                _limiters.popitem()[1].restore_original_limits()
