"""Chains on an executor give the draws of a local run."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import laws
import pytest

import hnr


@pytest.mark.parametrize("walk", ["auto", "billiard", "hit_and_run"])
@pytest.mark.parametrize("make", [laws.polygon, laws.gaussian_box, laws.lens])
def test_threads(make, walk):
    problem = make()
    with ThreadPoolExecutor(3) as pool:
        far, near = (
            hnr.Sampler(
                problem.body, problem.target, walk=walk, chains=40, rng=0, executor=executor
            )
            for executor in (pool, None)
        )
        assert (far.sample(7) == near.sample(7)).all()
        assert (far.run(ess=300).draws == near.run(ess=300).draws).all()
        assert (pickle.loads(pickle.dumps(far)).sample(9) == near.sample(9)).all()


def test_processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for make in laws.gaussian_box, laws.gaussian_in_a_ball:
            problem = make()
            far, near = (
                hnr.sample(problem.body, 500, problem.target, rng=0, executor=executor)
                for executor in (pool, None)
            )
            assert (far == near).all()


def test_tasks_leave_out_the_map_to_the_users_coordinates():
    sizes = []

    class Measuring(ThreadPoolExecutor):
        def submit(self, *call):
            sizes.append(len(pickle.dumps(call)))
            return super().submit(*call)

    body = hnr.Polytope(lb=0, ub=[1] * 5 + [0] * 5000)
    with Measuring() as pool:
        hnr.sample(body, 1000, executor=pool)
    assert 0 < max(sizes) < 10_000


@pytest.mark.filterwarnings("ignore")
def test_dask_survives_the_death_of_a_worker():
    distributed = pytest.importorskip("distributed")
    body = hnr.shapes.birkhoff(8)
    options = {"walk": "billiard", "thin": 300, "chains": 32, "rng": 0}
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(3000):
                if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                    time.sleep(0.1)
                    os.kill(pids[busy[0]], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
                    return killed.append(time.monotonic())
                time.sleep(0.01)

        sampler = hnr.Sampler(body, executor=client.get_executor(), **options)
        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        far = sampler.sample(3000)
        finished = time.monotonic()
        killer.join()
    assert killed[0] < finished
    assert (far == hnr.sample(body, 3000, **options)).all()
