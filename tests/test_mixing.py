"""The measuring tools, against closed forms and against the sampler's own steps."""

import math

import laws
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hnr
from hnr import mixing

RAW = {"walk": "hit_and_run", "thin": 1, "warmup": 0, "rounding": False}
SEGMENT, SQUARE, TRIANGLE = hnr.shapes.cube(1), hnr.shapes.cube(2), hnr.shapes.simplex(2)
LINE = hnr.Polytope(lb=[-np.inf])


def first(x):
    return x[:, 0]


def assert_near(found, expected):
    assert np.all(abs(found.value - np.asarray(expected)) < 5 * found.stderr)


@pytest.mark.parametrize(
    ("body", "target"),
    [
        (TRIANGLE, None),
        (TRIANGLE, hnr.Gaussian([1, 0], [[0.3, 0.1], [0.1, 0.2]])),
        (TRIANGLE, hnr.Exponential([3, -1])),
        (hnr.ConvexBody(lambda x: min(x) >= 0 and x[0] + x[1] <= 1, [0.3, 0.3], 9), None),
    ],
)
def test_equation_1_is_the_law_of_the_samplers_step(body, target):
    u, count, edges = [0.1, 0.6], 20_000, np.linspace([0.2, 0], [0.6, 0.4], 3).T
    steps = hnr.sample(body, count, target, start=u, chains=count, rng=0, **RAW)
    counts = np.histogram2d(*steps.T, edges)[0]
    grid = np.dstack(np.meshgrid(*np.linspace([0.21, 0.01], [0.59, 0.39], 20).T, indexing="ij"))
    density = mixing.transition_density(body, u, grid, target)
    expected = count * 0.04 * density.reshape(2, 10, 2, 10).mean(axis=(1, 3))
    assert (abs(counts - expected) < 5 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("body", "target", "law", "digits"),
    [
        (hnr.Polytope(lb=[45]), hnr.Gaussian(0, 1), stats.truncnorm(45, np.inf), 9),
        (hnr.Polytope(lb=[0]), hnr.Exponential(1e-6), stats.expon(scale=1e6), 9),
        (LINE, hnr.LogDensity(lambda x: -abs(x[0] - 3)), stats.laplace(3), 9),
        (hnr.Polytope(lb=[0], ub=1), hnr.LogDensity(lambda x: math.log(x[0])), stats.beta(2, 1), 9),
    ],
)
def test_in_one_dimension_a_step_has_the_targets_density(body, target, law, digits):
    x = law.ppf([0.01, 0.5, 0.999])
    found = mixing.transition_density(body, x[1], x[:, None], target)
    assert np.allclose(found, law.pdf(x), rtol=10.0**-digits, atol=0)


@given(st.integers(2, 12), st.floats(0.01, 0.99))
def test_the_density_from_the_centre_of_a_ball_flat_or_not(n, r):
    flat = hnr.Ball(np.zeros(n + 1), 1) & hnr.Polytope(A_eq=[np.ones(n + 1)], b_eq=0)
    x = r * np.append([0.5**0.5, -(0.5**0.5)], np.zeros(n - 1))
    sphere = 2 * math.pi ** (n / 2) / math.gamma(n / 2) * r ** (n - 1)
    assert mixing.transition_density(flat, 0 * x, x) == pytest.approx(1 / sphere)
    found = mixing.transition_density(hnr.Ball(np.zeros(n), 1), 0 * x[:n], [x[:n], 200 * x[:n]])
    assert found == pytest.approx([1 / sphere, 0])


def test_dirichlet_forms_of_a_gaussian():
    # A step renews one direction in n, so a linear function loses 1 / n of its correlation.
    space, target = hnr.Polytope(lb=[-np.inf] * 4), hnr.Gaussian(0, 1)
    assert_near(mixing.dirichlet_form(space, first, target, rng=0), 1 / 4)
    assert_near(mixing.dirichlet_form(space, first, target, lazy=True, rng=0), 1 / 8)
    assert_near(mixing.dirichlet_form(space, first, target, g=lambda x: x[:, 1], rng=0), 0)


def test_standard_errors_are_honest_where_chains_share_their_axis():
    options = {"walk": "coordinate", "draws": 2000, "s": 0.05}
    found = np.array(
        [
            mixing.conductance(hnr.shapes.cube(4), lambda x: x[:, 0] > 0.5, rng=seed, **options)
            for seed in range(60)
        ]
    )
    scores = (found[:, 0] - 0.25 * 0.75 / 4 / 0.2) / found[:, 1]
    assert abs(scores.mean()) < 0.5
    assert 0.7 < scores.std() < 1.35


def test_rounding_lifts_the_conductance_of_a_long_body():
    body, cut = hnr.Polytope(lb=[0, 0], ub=[100, 1]), hnr.Polytope(ub=[40, np.inf])
    raw, rounded = (mixing.conductance(body, cut, rounding=on, rng=0) for on in (False, True))
    assert 0 < 5 * raw.value < rounded.value


def test_the_core_of_a_square_and_lemma_6():
    # A disc loses 1/64 to a wall at 0.9107 of its radius. The corners change little.
    found = mixing.core_share(SQUARE, 0.05, rng=0)
    assert_near(found, (1 - 0.09107) ** 2)
    assert found.value > mixing.core_share_bound(2, 0.05) - 5 * found.stderr
    flat = hnr.Polytope(A_eq=[[1, -1]], b_eq=0, lb=0, ub=2**0.5)
    assert_near(mixing.core_share(flat, 0.1, rng=0), 1 - 0.2 * 31 / 32)


def test_step_sizes():
    assert_near(mixing.step_size(SEGMENT, [1], rng=0), 1 / 4)
    space, size = hnr.Polytope(lb=[-np.inf] * 3), stats.halfnorm.ppf(1 / 8)
    assert_near(mixing.step_size(space, [0, 0, 0], hnr.Gaussian(0, 1), rng=0), size)
    target = hnr.LogDensity(lambda x: -(x**2).sum(axis=1) / 2, vectorized=True)
    assert_near(mixing.step_size(space, [0, 0, 0], target, rng=0), size)


def test_the_distance_halves_with_each_lazy_step_on_a_segment():
    steps = np.array([0, 1, 2, 4, 30])
    found = mixing.distance_to_stationarity(SEGMENT, steps, M=4, lazy=True, rng=0)
    assert_near(found, 0.75 * 0.5**steps)
    assert (found.value <= mixing.distance_bound(steps, 0.25, M=4, s=0)).all()


@pytest.mark.parametrize("walk", ["hit_and_run", "coordinate", "ball", "billiard"])
def test_every_walk_reaches_equilibrium(walk):
    body = laws.flat_simplex().body
    found = mixing.distance_to_stationarity(body, [0, 400], walk=walk, chains=1024, rng=0)
    assert_near(found, [0.9, 0])


def test_the_slab_is_not_chosen_by_noise_in_many_dimensions():
    space, target = hnr.Polytope(lb=[-np.inf] * 150), hnr.Gaussian(0, 1)
    found = mixing.distance_to_stationarity(space, 0, target, M=1.5, chains=1024, rng=0)
    assert_near(found, 1 / 3)


def test_the_formulas():
    assert mixing.distance_bound(2, 1, M=3, s=0.1) == pytest.approx(0.3 + 3 / 4)
    bound = mixing.mixing_time_bound(10, M=1, eps=math.exp(-2), C=3, psi=0.5)
    assert bound == pytest.approx(3 * 400 * math.exp(22) * 32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mixing.mixing_time_bound(2, M=100, eps=0.1, C=1, psi=1), "n >= c log"),
        (lambda: mixing.distance_bound(1, 0.1, M=0.5, s=0), "M must be"),
        (lambda: mixing.conductance(SQUARE, lambda x: x[:, 0] > 0.9, s=0.1), "more than s"),
        (lambda: mixing.conductance(SQUARE, first), "True or False"),
        (lambda: mixing.dirichlet_form(SQUARE, lambda x: x[0]), "one value for each row"),
        (lambda: mixing.dirichlet_form(SQUARE, first, draws=5), "draws must be"),
        (lambda: mixing.step_size(SQUARE, [2, 0]), "x is outside"),
        (lambda: mixing.transition_density(SQUARE, [2, 0], [0, 0]), "u is outside"),
        (lambda: mixing.transition_density(LINE, 0, 1, hnr.LogDensity(sum)), "infinite mass"),
        (lambda: mixing.core_share(hnr.Polytope(lb=[1], ub=1), 0.1), "single point"),
        (lambda: mixing.distance_to_stationarity(SQUARE, [3, 1]), "increasing"),
        (lambda: mixing.distance_to_stationarity(SQUARE, 1, direction=[0, 0]), "direction"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
