"""Ctrl-C, forks and shared samplers. Kills and full disks are in test_atomic.py and cli/."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import hnr

BODY = hnr.shapes.birkhoff(6)
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def interrupted(call):
    """The calls would take hours, so that they return at all shows that Ctrl-C was heard."""
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
    finally:
        timer.cancel()


@posix
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("walk", ["billiard", "hit_and_run"])
def test_ctrl_c_leaves_the_sampler_where_it_was(walk, workers):
    one, other = (hnr.Sampler(BODY, walk=walk, thin=3000, workers=workers, rng=0) for _ in range(2))
    first = one.sample(3)
    interrupted(lambda: one.sample(10**6))
    interrupted(lambda: one.run(ess=10**6))
    assert (np.vstack([first, one.sample(40)]) == other.sample(43)).all()


@posix
def test_ctrl_c_within_one_long_draw_or_the_warm_up():
    before = threadpool_info()
    interrupted(lambda: hnr.sample(BODY, 1, thin=10**12, workers=1))
    interrupted(lambda: hnr.Sampler(BODY, warmup=10**12))
    assert threadpool_info() == before


def test_threads_that_share_a_sampler_share_out_its_draws():
    shared = hnr.Sampler(BODY, rng=0)
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(shared.sample, [37] * 64))
    expected = hnr.sample(BODY, 37 * 64, rng=0).reshape(64, 37, -1)
    assert sorted(part.tobytes() for part in parts) == sorted(part.tobytes() for part in expected)


def test_threads_set_up_samplers_at_once():
    body, before = hnr.shapes.birkhoff(7), threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        draws = list(pool.map(lambda _: hnr.sample(body, 50, rng=0), range(6)))
    assert all((x == draws[0]).all() for x in draws)
    assert threadpool_info() == before


def test_draws_do_not_depend_on_the_blas_threads():
    cov = 0.5 ** abs(np.subtract.outer(np.arange(200), np.arange(200)))
    draws = []
    for count in 1, 2:
        with threadpool_limits(count):
            body = hnr.Polytope(lb=np.zeros(200))
            draws.append(hnr.sample(body, 5, hnr.Gaussian(0, cov), rng=0))
    assert (draws[0] == draws[1]).all()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_works_even_while_another_thread_is_drawing():
    sampler, busy = (hnr.Sampler(BODY, rng=0, workers=2) for _ in range(2))
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()
    child = context.Process(target=lambda: sender.send(busy.sample(20_000)[-5:]))
    with busy._lock():
        child.start()
        time.sleep(0.05)
    assert receiver.poll(60) and (receiver.recv() == sampler.sample(20_000)[-5:]).all()
    child.join()
