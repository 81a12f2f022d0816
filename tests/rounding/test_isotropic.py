"""Rounded bodies against their exact means and covariances."""

import laws
import numpy as np
import pytest
from scipy import linalg, stats

import hnr


def simplex_moments(n):
    return np.full(n, 1 / (n + 1)), ((n + 1) * np.eye(n) - 1) / (n + 1) ** 2 / (n + 2)


def assert_isotropic(matrix, shift, mean, cov):
    inverse = np.linalg.inv(matrix)
    values = np.linalg.eigvalsh(inverse @ cov @ inverse.T)
    assert values[0] >= 0.5 and values[-1] <= 2
    assert np.linalg.norm(inverse @ (mean - shift)) <= 0.2 * np.sqrt(len(mean))


@pytest.mark.parametrize("n", [3, 10, 30, 60])
def test_a_simplex_stretched_by_a_million(n):
    squeeze = laws.rotation(n) * np.geomspace(1, 1e-6, n) @ laws.rotation(n, 1)
    A, b = np.vstack([-np.eye(n), np.ones(n)]), np.eye(n + 1)[n]
    rounding = hnr.round_isotropic(hnr.Polytope(A @ squeeze, b), rng=n)
    assert_isotropic(squeeze @ rounding.matrix, squeeze @ rounding.shift, *simplex_moments(n))


def test_a_simplex_times_a_cross_polytope():
    signs = 2.0 * np.indices((2,) * 9).reshape(9, -1).T - 1
    A = linalg.block_diag(np.vstack([-np.eye(20), np.ones(20)]), signs)
    rounding = hnr.round_isotropic(hnr.Polytope(A, np.r_[np.zeros(20), np.ones(513)]), rng=0)
    mean, cov = simplex_moments(20)
    cov = linalg.block_diag(cov, np.eye(9) * 2 / (10 * 11))
    assert_isotropic(rounding.matrix, rounding.shift, np.r_[mean, np.zeros(9)], cov)


def test_a_gaussian_that_the_walls_hold_in_some_directions():
    low, high = np.array([100, -np.inf, 0]), np.array([np.inf, np.inf, 1e-7])
    rounding = hnr.round_isotropic(hnr.Polytope(lb=low, ub=high), hnr.Gaussian(0, 1), rng=0)
    mean, variance = [100.01, 0, 5e-8], [1e-4, 1, 1e-14 / 12]
    assert_isotropic(rounding.matrix, rounding.shift, mean, np.diag(variance))


def test_an_oracle():
    axes = np.array([1e-3, 1, 30])
    body = hnr.ConvexBody(lambda x: np.sum((x / axes) ** 2) <= 1, np.zeros(3), 100)
    rounding = hnr.round_isotropic(body, rng=0)
    assert_isotropic(rounding.matrix, rounding.shift, np.zeros(3), np.diag(axes**2 / 5))
    assert rounding.body.contains([1, 0, 0]) and not rounding.body.contains([4, 0, 0])


@pytest.mark.parametrize("make", [laws.flat_simplex, laws.quarter_ball, laws.slice_of_ball])
def test_the_rounded_body_maps_onto_the_body(make):
    problem = make()
    rounding = hnr.round_isotropic(problem.body, rng=0)
    assert rounding.body.dim == rounding.body.ambient_dim == problem.body.dim
    y = hnr.Sampler(rounding.body, rng=0).run(200).draws
    x = rounding.to_original(y)
    laws.assert_law(problem, x)
    np.testing.assert_allclose(rounding.to_rounded(x), y, atol=1e-12)
    gram = rounding.matrix.T @ rounding.matrix
    assert rounding.log_det == pytest.approx(np.linalg.slogdet(gram)[1] / 2)


@pytest.mark.parametrize("low", [0, 8])
def test_a_correlated_gaussian_in_100_dimensions(low):
    """Given the others, each coordinate is a truncated normal: a test of the whole law."""
    cov = 0.9 ** abs(np.subtract.outer(np.arange(100), np.arange(100)))
    body, precision = hnr.Polytope(lb=np.full(100, low)), np.linalg.inv(cov)
    x = hnr.Sampler(body, hnr.Gaussian(0, cov), rng=0).run(300).draws
    sd = np.diag(precision) ** -0.5
    mean = x - x @ precision * sd**2
    laws.assert_uniform(1 - stats.norm.sf(x, mean, sd) / stats.norm.sf(low, mean, sd))
    assert hnr.Trace(x).ess.min() > x[..., 0].size / 2
