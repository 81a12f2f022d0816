"""What the paper states of stochastic localization.

On a box under a diagonal B the tilted law is a product of truncated normals, so masses are exact.
"""

import math

import laws
import numpy as np
import pytest
from scipy import stats

import hnr
from hnr.localization import ThreeStage

SIDE = math.sqrt(3)
N = 3


def box(n):
    return hnr.Polytope(lb=np.full(n, -SIDE), ub=SIDE)


def marginals(c, t):
    return stats.truncnorm((-SIDE - c / t) * t**0.5, (SIDE - c / t) * t**0.5, c / t, t**-0.5)


def blurred_cdf(y, t):
    """Of a uniform coordinate plus N(0, 1 / t)."""

    def integral(z):
        return z * stats.norm.cdf(z) + stats.norm.pdf(z)

    return (integral((y + SIDE) * t**0.5) - integral((y - SIDE) * t**0.5)) / (2 * SIDE * t**0.5)


def assert_mean(values, expected):
    error = values.std(axis=0) / math.sqrt(len(values))
    assert (abs(values.mean(axis=0) - expected) < 5 * error).all()


@pytest.fixture(scope="module")
def identity():
    return hnr.localize(box(N), [0.3, 1, N, 1e6], paths=500, rng=0)


def test_shapes_and_the_identitys_tilt(identity):
    assert identity.c.shape == identity.mean.shape == (500, 4, N)
    assert identity.B.shape == identity.cov.shape == (500, 4, N, N)
    assert np.allclose(identity.B, identity.times[:, None, None] * np.eye(N))


def test_the_mass_of_a_set_is_a_martingale(identity):
    mass = marginals(identity.c, identity.times[:, None]).cdf([0.5, 0, SIDE]).prod(axis=2)
    assert_mean(mass, (0.5 + SIDE) / (4 * SIDE))
    assert_mean(np.diff(mass) * (mass[:, :-1] > 0.3), 0)
    assert mass[:, -1].var() > 2 * mass[:, 0].var()


def test_means_rest_on_200_effective_draws(identity):
    law = marginals(identity.c[:, :3], identity.times[:3, None])
    assert (np.mean((identity.mean[:, :3] - law.mean()) ** 2 / law.var(), axis=0) < 1 / 200).all()
    assert_mean(np.einsum("ptii->pti", identity.cov[:, :3]) / law.var(), 1)


def test_theorem_4(identity):
    scaled = np.linalg.eigvalsh(identity.cov)[..., -1] * identity.times
    assert scaled.max() < (1 + math.sqrt(N / 200)) ** 2 + 0.2
    assert (scaled[:, :3].mean(axis=0) < 1).all()


def test_lemma_9s_law(identity):
    laws.assert_uniform(blurred_cdf(identity.c[None, :, 2] / N, N))


def test_lemma_9s_shell():
    n, body = 48, box(48)
    result = hnr.localize(body, n, paths=40, rng=0)
    shares = []
    for centre in result.c[:, 0] / n:
        x = marginals(n * centre, n).rvs((200, n), random_state=0)
        distance = np.linalg.norm(x - centre, axis=1)
        shares.append(np.mean((distance > 0.5**0.5) & (distance < 2**0.5)))
    assert np.mean(np.array(shares) >= 1 - math.exp(-n / 32)) >= 1 - 2 * math.exp(-n / 32)


def test_lemma_7(identity):
    def form(target, seed):
        options = {"draws": 512, "rng": seed}
        return hnr.mixing.dirichlet_form(box(N), lambda x: x[:, 0] > 0, target, **options).value

    forms = np.array([[form(identity.target(i, k), i) for k in (0, 2)] for i in range(40)])
    first = hnr.mixing.dirichlet_form(box(N), lambda x: x[:, 0] > 0, rng=0).value
    growth = np.diff(forms, prepend=first)
    assert (growth.mean(axis=0) < 3 * growth.std(axis=0) / math.sqrt(40)).all()
    assert forms[:, 1].mean() < first


def test_a_constant_control_is_not_squared_by_the_user_and_is_exact():
    result = hnr.localize(box(2), [0, 2], paths=600, control=[[2, 0], [0, 0]], rng=0)
    assert np.allclose(result.B[:, 1], [[8, 0], [0, 0]])
    assert not result.c[:, :, 1].any()
    laws.assert_uniform(blurred_cdf(result.c[None, :, 1, :1] / 8, 8))


def test_a_control_of_the_time_is_integrated_to_second_order():
    result = hnr.localize(box(2), [1, 2], control=lambda t, state: t, rng=0)
    assert np.allclose(result.B[0, :, 0, 0], [1 / 3, 8 / 3], rtol=1e-3)


def test_a_control_of_the_state_keeps_the_martingale():
    def control(t, state):
        return np.where(state.mean > 0, 3.0, 0.5)

    result = hnr.localize(box(1), 1, paths=400, control=control, step=0.25, rng=0)
    assert result.B.std() > 1
    assert_mean(marginals(result.c[:, 0, 0], result.B[:, 0, 0, 0]).cdf(0.5), 0.5 + 0.25 / SIDE)


def upper(x):
    return x @ [1, 0.5, 0] > 0.4


def test_stage_2_keeps_the_mass_of_the_set():
    body, control = box(N), ThreeStage(box(N), upper, stages=2)
    result = hnr.localize(body, [control.first, np.inf], paths=16, control=control, rng=0)
    x = np.random.default_rng(0).uniform(-SIDE, SIDE, (50_000, N))
    weights = np.exp(result.c @ x.T - np.einsum("ptij,ki,kj->ptk", result.B, x, x) / 2)
    assert np.diff(weights @ upper(x) / weights.sum(axis=2)).std() < 0.05
    left = np.linalg.eigvalsh(N * np.eye(N) - result.B[:, 1])
    assert np.allclose(left[:, :-1], 0)
    assert (left[:, -1] > 0).all()


def test_lemma_10_and_equation_13():
    control = ThreeStage(box(N), upper)
    result = hnr.localize(box(N), np.inf, paths=250, control=control, step=1, rng=0)
    assert np.allclose(result.B, N * np.eye(N))
    laws.assert_uniform(blurred_cdf(result.c[None, :, 0] / N, N))


@pytest.mark.parametrize(
    "make", [laws.flat_simplex, laws.needle, laws.slice_of_ball, laws.oracle_ball]
)
def test_any_bounded_body(make):
    body = make().body
    result = hnr.localize(body, [0, 5, 1e8], paths=2, rng=0)
    assert body.contains(result.mean).all()
    x = hnr.sample(body, 1000, result.target(1, 1), rng=0)
    assert (abs(x.mean(axis=0) - result.mean[1, 1]) <= 0.4 * x.std(axis=0) + 1e-12).all()


def test_a_single_point_and_seeds():
    point = hnr.localize(hnr.Polytope(lb=[1, 2], ub=[1, 2]), [0, 1], rng=0)
    assert (point.mean == [1, 2]).all()
    assert not point.cov.any()
    one, two = (hnr.localize(box(2), [1, 1, 2], paths=2, rng=5) for _ in range(2))
    assert (one.cov == two.cov).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"times": [2, 1]}, "increasing"),
        ({"times": [-1]}, "negative"),
        ({"times": []}, "at least one"),
        ({"times": [np.inf]}, "infinite"),
        ({"paths": 0}, "paths"),
        ({"paths": 10**10}, "limit"),
        ({"control": np.eye(3)}, "shape"),
        ({"control": [[1, 1], [0, 1]]}, "symmetric"),
        ({"control": [1, -1]}, "semidefinite"),
        ({"control": lambda t, state: np.nan}, "result of control is NaN"),
        ({"control": lambda t, state: 1, "step": 1e-12}, "limit"),
        ({"body": hnr.Polytope(lb=[0, 0])}, "unbounded"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        hnr.localize(**{"body": box(2), "times": [1]} | arguments)
