"""The sampler's options and calls."""

import pickle
import tracemalloc
from itertools import islice

import laws
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hnr
from hnr import chains

WALKS = ["billiard", "coordinate", "hit_and_run", "ball"]
RAW = {"thin": 1, "warmup": 0, "rounding": False}
SIMPLEX = hnr.shapes.simplex(4)


@given(
    st.sampled_from(WALKS),
    st.sampled_from([None, hnr.Gaussian(0, [1, 0.01, 1, 1])]),
    st.sampled_from([None, 1, 5, 40]),
    st.lists(st.integers(0, 100), max_size=4),
)
def test_split_calls_give_the_same_draws(walk, target, count, sizes):
    one, other = (hnr.Sampler(SIMPLEX, target, walk=walk, chains=count, rng=0) for _ in range(2))
    parts = [one.sample(size) for size in [*sizes, 3]]
    assert (np.concatenate(parts) == other.sample(sum(sizes) + 3)).all()


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("count", [None, 3, 70])
def test_workers_do_not_change_the_draws(walk, count, monkeypatch):
    monkeypatch.setattr(chains, "THREAD_COST", 1)
    problem = laws.polygon()
    x = [
        hnr.sample(problem.body, 500, walk=walk, chains=count, rng=0, workers=workers)
        for workers in (1, 2, 7)
    ]
    assert (x[0] == x[1]).all() and (x[0] == x[2]).all()


def test_long_draws_in_pieces_do_not_depend_on_the_calls(monkeypatch):
    monkeypatch.setattr(chains, "CALL_COST", 1000)
    one, other = (hnr.Sampler(SIMPLEX, walk="coordinate", thin=50, rng=0) for _ in range(2))
    assert (np.vstack([one.sample(40), one.sample(60)]) == other.sample(100)).all()


def test_run_continues_the_chains_that_sample_takes_in_turn():
    one, other = (hnr.Sampler(SIMPLEX, chains=3, rng=0) for _ in range(2))
    draws = np.concatenate([one.run(2).draws, one.run(3).draws], axis=1)
    assert (draws.swapaxes(0, 1).reshape(-1, 4) == other.sample(15)).all()


@pytest.mark.parametrize("options", [{}, {"walk": "hit_and_run", "thin": 1}, {"chains": 1}])
def test_run_reaches_the_ess(options):
    body = hnr.Polytope([[1, 1, 1]], 1, lb=[0, 0, 0.5], ub=[1, 1, 0.5])
    trace = hnr.Sampler(body, rng=0, **options).run(ess=3000)
    assert trace.ess[:2].min() >= 3000 and np.isnan(trace.ess[2])
    assert not (trace.rhat >= 1.01).any()


def test_run_gives_up_on_chains_that_never_meet():
    sampler = hnr.Sampler(
        laws.needle().body, walk="hit_and_run", thin=1, rounding=False, chains=4, rng=0
    )
    with pytest.raises(hnr.ConvergenceError, match="R-hat"):
        sampler.run(ess=100)


def test_a_walk_that_cannot_mix_is_refused():
    with pytest.raises(hnr.ConvergenceError, match="leave rounding on"):
        hnr.Sampler(laws.needle().body, walk="hit_and_run", rounding=False, rng=0)


def test_a_single_point_has_every_call():
    sampler = hnr.Sampler(hnr.Polytope(lb=[1, 2], ub=[1, 2]), hnr.Gaussian(0, 1), chains=2)
    assert (sampler.run(ess=10).draws == [1, 2]).all()
    assert (sampler.spawn(1)[0].rvs(3, random_state=0) == [1, 2]).all()
    assert sampler.rounding.matrix.shape == (2, 0)


def test_the_first_draw_is_as_good_as_the_last():
    x = np.array([hnr.sample(hnr.shapes.simplex(30), 4, rng=seed, start=0) for seed in range(100)])
    laws.assert_uniform(x.sum(axis=2).reshape(1, -1, 1) ** 30)


def test_the_raw_coordinate_chain_moves_along_one_axis_from_a_vertex():
    sampler = hnr.Sampler(SIMPLEX, walk="coordinate", start=0, chains=1, rng=0, **RAW)
    x = np.vstack([np.zeros(4), sampler.sample(200)])
    assert ((abs(np.diff(x, axis=0)) > 1e-14).sum(axis=1) == 1).all()


def test_raw_chains_take_their_own_uniform_directions():
    body = hnr.Polytope(lb=0, ub=[1, 10])
    x = hnr.sample(body, 8000, walk="hit_and_run", start=[0.2, 3], chains=8000, rng=0, **RAW)
    angles = np.arctan((x[:, 0] - 0.2) / (x[:, 1] - 3)) / np.pi + 0.5
    laws.assert_uniform(angles.reshape(1, -1, 1), least_ess=0.8)


@pytest.mark.parametrize("walk", WALKS[:3])
def test_lazy_chains_stay_at_their_own_starts_half_the_time(walk):
    start = np.random.default_rng(0).dirichlet(np.ones(5), 4000)[:, :4]
    x = hnr.sample(SIMPLEX, 4000, walk=walk, start=start, lazy=True, rng=0, **RAW)
    assert np.mean(abs(x - start).max(axis=1) < 1e-14) == pytest.approx(0.5, abs=0.04)


def test_warmup_counts_steps_from_the_start():
    options = {"walk": "coordinate", "thin": 1, "rounding": False, "start": 0, "rng": 0}
    x = hnr.sample(hnr.shapes.simplex(10), 1, warmup=3, **options)
    assert np.count_nonzero(x > 1e-14) <= 4 < np.count_nonzero(hnr.sample(SIMPLEX, 2, **options))


def test_a_rounding_is_reused_even_for_an_equal_body_or_another_target():
    problem = laws.needle()
    rounding = hnr.round_isotropic(problem.body, rng=0)
    for body in problem.body, laws.needle().body:
        sampler = hnr.Sampler(body, rounding=rounding, rng=0)
        assert sampler.rounding is rounding
        laws.assert_law(problem, sampler.run(300).draws)
    other = laws.exponential_box()
    rounding = hnr.round_isotropic(other.body, rng=0)
    laws.assert_law(
        other, hnr.Sampler(other.body, other.target, rounding=rounding, rng=0).run(300).draws
    )


def test_the_rounding_of_another_body_changes_no_law():
    problem = laws.simplex()
    smaller = hnr.round_isotropic(hnr.Polytope(lb=np.zeros(6), ub=0.1), rng=0)
    laws.assert_law(problem, hnr.Sampler(problem.body, rounding=smaller, rng=0).run(300).draws)
    with pytest.raises(ValueError, match="another body"):
        hnr.Sampler(SIMPLEX, rounding=smaller)


def test_rvs_with_a_seed_repeats_and_leaves_the_chains_alone():
    one, other = (hnr.Sampler(SIMPLEX, rng=0) for _ in range(2))
    assert (one.rvs(5, random_state=1) == one.rvs(5, random_state=1)).all()
    assert one.rvs((2, 3), np.random.RandomState(0)).shape == (2, 3, 4)
    assert (one.rvs(7) == other.sample(7)).all()
    firsts = np.array([one.rvs(random_state=seed) for seed in range(500)])
    laws.assert_uniform(firsts.sum(axis=2)[None] ** 4)


def test_spawned_samplers_are_independent_and_reproducible():
    parent = hnr.Sampler(SIMPLEX, rng=0)
    firsts = np.array([child.sample(1) for child in parent.spawn(300) + parent.spawn(300)])
    laws.assert_uniform(firsts.sum(axis=2)[None] ** 4)
    assert len(np.unique(firsts, axis=0)) == 600
    assert (hnr.Sampler(SIMPLEX, rng=0).spawn(1)[0].sample(1) == firsts[0]).all()


def test_seeds_of_each_kind():
    generator = np.random.default_rng(5)
    x = [
        hnr.sample(SIMPLEX, 2, rng=rng)
        for rng in (5, np.random.SeedSequence(5), generator, generator)
    ]
    assert (x[0] == x[1]).all() and (x[0] == x[2]).all() and (x[0] != x[3]).all()


@pytest.mark.parametrize("make", [laws.polygon, laws.gaussian_box, laws.lens])
def test_a_pickled_sampler_continues(make):
    problem = make()
    sampler = hnr.Sampler(problem.body, problem.target, walk="billiard", rng=0)
    sampler.sample(3)
    assert (pickle.loads(pickle.dumps(sampler)).sample(50) == sampler.sample(50)).all()


def test_batches_run_in_constant_memory():
    batches = hnr.Sampler(SIMPLEX, rng=0).batches(1000)
    tracemalloc.start()
    assert sum(len(batch) for batch in islice(batches, 300)) == 300_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_nothing_is_printed_unless_asked(capfd):
    state = np.random.get_state()[1].copy()
    hnr.Sampler(SIMPLEX).run(ess=100)
    assert capfd.readouterr() == ("", "") and (np.random.get_state()[1] == state).all()
    hnr.Sampler(SIMPLEX, progress=True).run(ess=100)
    assert "ESS" in capfd.readouterr().err


@pytest.mark.parametrize(
    "options, message",
    [
        ({"walk": "dikin"}, "walk must be one of"),
        ({"chains": 0}, "chains"),
        ({"chains": 10**9}, "limit"),
        ({"thin": 1.5}, "thin"),
        ({"warmup": -1}, "warmup"),
        ({"rounding": "yes"}, "rounding"),
        ({"start": [1, 1, 1, 1]}, "start is outside"),
        ({"start": [0, 0]}, "start"),
        ({"start": [0, np.nan, 0, 0]}, r"start\[1\] is NaN"),
        ({"start": np.zeros((3, 4)), "chains": 2}, "3 points"),
        ({"rng": "seed"}, "rng"),
        ({"workers": 0}, "workers"),
        ({"executor": 4}, "executor"),
        ({"target": np.sum}, "target"),
        ({"target": hnr.Gaussian([0, 0], 1)}, "mean"),
        ({"target": hnr.Exponential([1, 2])}, "c has size 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        hnr.Sampler(SIMPLEX, **options)


def test_bad_calls():
    sampler = hnr.Sampler(SIMPLEX)
    for call, message in [
        (lambda: sampler.sample(-1), "n must"),
        (lambda: sampler.sample(10**15), "limit"),
        (lambda: sampler.run(ess=1e15), "limit"),
        (lambda: sampler.run(5, ess=5), "not both"),
        (lambda: sampler.run(ess=0), "ess"),
        (lambda: sampler.batches(0), "size"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
