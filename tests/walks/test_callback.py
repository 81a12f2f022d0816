"""Walks that call a user's function: their laws, their manners and their errors."""

import ctypes
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import laws
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import LowLevelCallable, stats

import hnr

LINE_WALKS = ["hit_and_run", "coordinate", "ball"]
WALKS = [*LINE_WALKS, "billiard"]
RAW = {"thin": 1, "warmup": 0, "rounding": False}
BOX = hnr.Polytope(lb=[0, 0], ub=1)
POINTER = ctypes.POINTER(ctypes.c_double)


def bowl(x):
    return -4 * abs(x - 0.3).sum(axis=-1)


def bowl_uniforms(x):
    law = stats.laplace(0.3, 0.25)
    return (law.cdf(x) - law.cdf(0)) / (law.cdf(1) - law.cdf(0))


def vectorized(f):
    return hnr.LogDensity(f, vectorized=True)


def native(f):
    return LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, POINTER)(f))


def native_bowl(n, x):
    return -4 * (abs(x[0] - 0.3) + abs(x[1] - 0.3))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("walk", WALKS)
def test_single_steps_keep_the_law_and_are_reversible(walk, lazy):
    rng, law = np.random.default_rng(0), stats.laplace(0.3, 0.25)
    x = law.ppf(rng.uniform(law.cdf(0), law.cdf(1), (40_000, 2)))
    y = hnr.sample(BOX, len(x), vectorized(bowl), walk=walk, start=x, lazy=lazy, rng=1, **RAW)
    assert 0.15 < (abs(x - y) > 1e-12).any(axis=1).mean() <= (0.51 if lazy else 1)
    laws.assert_uniform(bowl_uniforms(y)[None])
    odd = x[:, 0] * y[:, 0] ** 2 - y[:, 0] * x[:, 0] ** 2 + x[:, 0] * y[:, 1] - y[:, 0] * x[:, 1]
    assert abs(odd.mean()) < 5 * odd.std() / math.sqrt(len(x))


@pytest.mark.parametrize("walk", LINE_WALKS)
@pytest.mark.parametrize(
    ("target", "law"),
    [
        (hnr.Gaussian(-1, 1), stats.truncnorm(1, 2, loc=-1)),
        (hnr.Exponential(3), stats.truncexpon(3, scale=1 / 3)),
        (vectorized(lambda x: np.log(x).sum(axis=1)), stats.beta(2, 1)),
    ],
)
def test_targets_on_an_oracle(target, law, walk):
    body = hnr.ConvexBody(lambda x: 0 < x[0] < 1 and 0 < x[1] < 1, [0.5, 0.5], 30)
    sampler = hnr.Sampler(body, target, walk=walk, rng=0)
    laws.assert_uniform(law.cdf(sampler.run(40).draws))


@pytest.mark.parametrize("walk", LINE_WALKS)
def test_a_density_on_a_flat_piece_of_a_ball(walk):
    body = hnr.Ball([0, 0, 0], 5) & hnr.Polytope(A_eq=[[0, 0, 1]], b_eq=4)
    target = vectorized(lambda x: np.log(25 - (x**2).sum(axis=1)))
    x = hnr.Sampler(body, target, walk=walk, rng=0).run(60).draws
    laws.assert_uniform((1 - (x[..., :2] ** 2).sum(axis=2, keepdims=True) / 9) ** 2)


def test_one_step_on_an_oracle_is_exact_even_under_a_steep_target():
    body = hnr.ConvexBody(lambda x: abs(x[0]) <= 1, [0], 1e6)
    start = np.zeros((2000, 1))
    x = hnr.sample(body, 2000, hnr.Exponential(1e3), walk="hit_and_run", start=start, rng=0, **RAW)
    laws.assert_uniform(stats.expon(-1, 1e-3).cdf(x)[None])


def test_flights_do_not_stick_in_tails_that_their_model_lacks():
    body, target = hnr.Polytope(lb=[-np.inf] * 6), vectorized(lambda x: -abs(x).sum(axis=1))
    x = hnr.Sampler(body, target, walk="billiard", rng=0).run(150).draws
    laws.assert_uniform(stats.gamma(6).cdf(abs(x).sum(axis=2, keepdims=True)), least_ess=0.6)


def test_a_gaussian_density_costs_a_few_calls_a_draw():
    calls = []

    def density(x):
        calls.append(len(x))
        return -((x - 0.5) ** 2).sum(axis=1) - x[:, 0] * x[:, 1]

    sampler = hnr.Sampler(hnr.shapes.cube(20), vectorized(density), rng=0)
    calls.clear()
    sampler.sample(2560)
    assert sum(calls) < 5 * 2560


@pytest.mark.parametrize("walk", WALKS)
def test_a_low_level_function(walk):
    sampler = hnr.Sampler(BOX, hnr.LogDensity(native(native_bowl)), walk=walk, rng=0)
    laws.assert_uniform(bowl_uniforms(sampler.run(40).draws))


def test_a_low_level_function_gets_its_data():
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, POINTER, ctypes.c_void_p)
    rate = ctypes.c_double(7)
    f = signature(lambda n, x, data: -ctypes.cast(data, POINTER)[0] * x[n - 1])
    target = hnr.LogDensity(LowLevelCallable(f, ctypes.cast(ctypes.pointer(rate), ctypes.c_void_p)))
    x = hnr.Sampler(hnr.Polytope(lb=[0]), target, rng=0).run(40).draws
    laws.assert_uniform(stats.expon(scale=1 / 7).cdf(x))


@pytest.mark.parametrize("walk", WALKS)
def test_draws_do_not_depend_on_the_split_or_the_crew(walk):
    sampler = hnr.Sampler(BOX, vectorized(bowl), walk=walk, chains=300, rng=0)
    saved = pickle.dumps(sampler)
    whole, again = sampler.sample(1500), pickle.loads(saved)
    assert (np.concatenate([again.sample(n) for n in (1, 600, 899)]) == whole).all()
    with ThreadPoolExecutor(2) as pool:
        options = {"walk": walk, "chains": 300, "rng": 0, "executor": pool}
        assert (hnr.sample(BOX, 1500, vectorized(bowl), **options) == whole).all()


def test_native_draws_do_not_depend_on_workers():
    target = hnr.LogDensity(native(native_bowl))
    options = {"walk": "coordinate", "chains": 128, "thin": 100, "warmup": 0, "rng": 0}
    one, two = (hnr.sample(BOX, 256, target, workers=k, rounding=False, **options) for k in (1, 2))
    assert (one == two).all()


@pytest.mark.parametrize("walk", WALKS)
def test_the_function_sees_only_the_body_on_the_calling_thread_and_owns_its_argument(walk):
    seen, callers = [], set()

    def density(x):
        value = math.log(x[0]) + math.log(x[1]) + math.log(1 - x[0] - x[1])
        seen.append(x)
        callers.add(threading.get_ident())
        x[:] = -1
        return value

    options = {"walk": walk, "start": [0, 1], "chains": 64, "workers": 2, "warmup": 300, "rng": 0}
    x = hnr.Sampler(hnr.shapes.simplex(2), hnr.LogDensity(density), **options).run(20).draws
    laws.assert_uniform(stats.beta(2, 4).cdf(x), least_ess=0.3)
    assert callers == {threading.get_ident()}
    assert (np.array(seen) == -1).all()


@pytest.mark.parametrize("error", [ValueError("mine"), StopIteration(), KeyboardInterrupt()])
@pytest.mark.parametrize("kind", ["oracle", "plain", "vectorized"])
def test_a_users_exception_passes_unchanged_and_moves_no_chain(kind, error):
    armed = []

    def f(x):
        if armed:
            raise error
        return x @ x < 1 if kind == "oracle" else bowl(x)

    def build():
        if kind == "oracle":
            return hnr.Sampler(hnr.ConvexBody(f, [0, 0], 2), rng=0, **RAW)
        return hnr.Sampler(BOX, hnr.LogDensity(f, vectorized=kind == "vectorized"), rng=0, **RAW)

    sampler = build()
    armed.append(True)
    with pytest.raises(type(error)) as caught:
        sampler.sample(5)
    assert caught.value is error
    armed.clear()
    assert (sampler.sample(5) == build().sample(5)).all()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (hnr.LogDensity(lambda x: math.nan if x[0] > 0.99 else 0.0), "NaN at"),
        (hnr.LogDensity(native(lambda n, x: math.nan if x[0] > 0.99 else 0.0)), "NaN at"),
        (vectorized(lambda x: np.where(x[:, 0] > 0.99, np.inf, 0)), r"\+inf at"),
        (hnr.LogDensity(lambda x: -x), r"one real number.*shape \(2,\)"),
        (hnr.LogDensity(lambda x: None), "one real number.*None"),
        (hnr.LogDensity(lambda x: x[0] < 2), "one real number.*True"),
        (hnr.LogDensity(lambda x: 1j), "one real number"),
        (vectorized(lambda x: -x.sum()), "for each row"),
        (vectorized(lambda x: -x), "for each row"),
    ],
)
def test_bad_answers_are_named(target, message):
    with pytest.raises(ValueError, match=message):
        hnr.sample(BOX, 10, target, rng=0)


def test_answers_may_be_integers_or_arrays_of_one_number():
    def density(x):
        return 0 if x[0] < 0.5 else np.zeros(1) if x[0] < 0.7 else -math.inf

    x = hnr.Sampler(hnr.Polytope(lb=[0], ub=1), hnr.LogDensity(density), rng=0).run(30).draws
    laws.assert_uniform(x / 0.7)


def test_bad_functions_are_refused_at_once():
    with pytest.raises(ValueError, match="must be a callable"):
        hnr.LogDensity(3)
    with pytest.raises(ValueError, match="signature"):
        hnr.LogDensity(LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)))
    with pytest.raises(ValueError, match="cannot be vectorized"):
        vectorized(native(native_bowl))
    with pytest.raises(ValueError, match=r"apply to a membership oracle.*'coordinate'"):
        hnr.Sampler(hnr.ConvexBody(lambda x: True, [0], 1), walk="billiard")


@given(st.integers(1, 20), st.integers(0, 2**32), st.sampled_from(LINE_WALKS))
def test_raw_chains_stay_where_the_density_is_positive(n, seed, walk):
    normal = np.random.default_rng(seed).normal(size=n)
    body = hnr.shapes.cube(n) & hnr.Ball(np.zeros(n), 1.2)
    target = vectorized(lambda x: np.where(x @ normal < 0.1, x @ normal, -np.inf))
    x = hnr.sample(body, 200, target, walk=walk, chains=3, rng=seed, **RAW)
    assert body.contains(x).all()
    assert (x @ normal < 0.1).all()
