"""Small inputs of the kinds that have broken other samplers, with their right answers.

The cobra cases are in interop/, the areas in integrals/, and Ctrl-C in test_faults.py.
"""

import laws
import numpy as np
import pytest

import hnr

N = 20_000


@pytest.fixture(params=["auto", "billiard", "coordinate", "hit_and_run"])
def draw(request):
    def sample(body, target=None, n=N, **options):
        x = hnr.sample(body, n, target, walk=request.param, rng=0, **options)
        laws.assert_feasible(body, x)
        return x

    return sample


def assert_moments(x, mean, variance):
    """Within five standard errors, at the promised ESS of half the draws."""
    for values, exact in (x, mean), ((x - mean) ** 2, variance):
        error = values.std(axis=0) / np.sqrt(len(x) / 2)
        assert (abs(values.mean(axis=0) - exact) <= 5 * error).all()


def test_implied_equality(draw):
    x = draw(hnr.Polytope([[-1, -1, 0]], [-4], lb=0, ub=2))
    assert_moments(x, [2, 2, 1], [0, 0, 1 / 3])


def test_redundant_tight_row(draw):
    x = draw(hnr.Polytope([[1, 1, 1]], [1], A_eq=[[1, 1, 1]], b_eq=[1], lb=0))
    assert_moments(x, 1 / 3, 1 / 18)


def test_non_zero_right_side(draw):
    body = hnr.Polytope(A_eq=[[1, 0, 0], [1, -1, -1]], b_eq=[4, 0], lb=[-9, 0, 0], ub=[9, 3, 3])
    assert_moments(draw(body), [4, 2, 2], [0, 1 / 3, 1 / 3])


def test_empty(draw):
    with pytest.raises(hnr.EmptyError):
        draw(hnr.Polytope([[-1, -1]], [-3], lb=0, ub=1))


def test_one_point(draw):
    assert (draw(hnr.Polytope([[-1, -1]], [-2], lb=0, ub=1)) == 1).all()


def test_one_point_but_for_round_off(draw):
    x = draw(hnr.Polytope([[1, 1]], [0.3], lb=[0.1, 0.2]))
    np.testing.assert_allclose(x, np.tile([0.1, 0.2], (N, 1)), rtol=1e-12)


def test_unbounded(draw):
    with pytest.raises(hnr.UnboundedError) as caught:
        draw(hnr.Polytope(lb=[0, 0]))
    assert caught.value.direction.min() >= 0 < caught.value.direction.max()


def test_unbounded_but_proper(draw):
    assert_moments(draw(hnr.Polytope(lb=[0, 0]), hnr.Gaussian(0, 1)), 0.797885, 0.363380)


def test_negative_region(draw):
    assert_moments(draw(hnr.Polytope([[1, 1]], [-7], lb=-5)), -4, 0.5)


def test_start_on_a_vertex(draw):
    assert_moments(draw(hnr.shapes.simplex(10), start=0), 1 / 11, 10 / 121 / 12)


def test_needle(draw):
    turn, legs = laws.rotation(2), np.array([0.001, 1000])
    body = hnr.Polytope(np.vstack([-np.eye(2), 1 / legs]) @ turn, [0, 0, 1])
    assert_moments(draw(body) @ turn.T / legs, 1 / 3, 1 / 18)


def test_tiny_but_real_width(draw):
    assert_moments(draw(hnr.Polytope(lb=0, ub=[1e-10, 1])) / [1e-10, 1], 1 / 2, 1 / 12)


def test_drift(draw):
    body = hnr.Polytope(A_eq=[[1, 1, -1]], b_eq=0, lb=[0, 0, -np.inf], ub=[600, 300, np.inf])
    x = draw(body, n=10**6)
    assert_moments(x, [300, 150, 450], [30_000, 7500, 37_500])
    assert abs(x @ [1, 1, -1]).max() < 1e-11
    assert x.any(axis=1).all()


def test_seeds(draw):
    body = hnr.shapes.simplex(20)
    x = draw(body, workers=1)
    assert (x == draw(body, workers=2)).all()
    assert len(np.unique(x[:32], axis=0)) == 32


def test_input_is_not_changed(draw):
    A, b = np.asfortranarray([[1, 2], [-1, 0], [0, -1]]), np.array([2, 0, 0])
    mean, start = np.array([1, 1]), np.array([0, 0])
    for array in A, b, mean, start:
        array.flags.writeable = False
    draw(hnr.Polytope(A, b), hnr.Gaussian(mean, np.eye(2, dtype=int)), start=start)
    assert A.tolist() == [[1, 2], [-1, 0], [0, -1]] and b.tolist() == [2, 0, 0]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize(
    "low, high, mean, sd", [(45, np.inf, 45.0222003, 0.0221894), (12, 12.5, 12.0811682, 0.0784286)]
)
def test_far_tail(draw, kind, low, high, mean, sd):
    zero, one, low, high = map(kind, (0, 1, low, high))
    assert_moments(draw(hnr.Polytope(lb=[low], ub=[high]), hnr.Gaussian(zero, one)), mean, sd**2)
    x = hnr.truncated_normal(zero, one, low, high, N, rng=0)
    assert low <= x.min() and x.max() <= high
    assert_moments(x, mean, sd**2)


def test_badly_scaled_rows(draw):
    scales = np.array([1e16, 1, 1e-16, 1e-16, 1e16, 1e-16, 1e16, 1, 1e16, 1e-16])
    A, b = np.vstack([np.eye(5), -np.eye(5)]), np.repeat([10, 0], 5)
    assert_moments(draw(hnr.Polytope(A * scales[:, None], b * scales)), 5, 100 / 12)
