"""Problems whose laws are known in closed form, and the check that every sampler goes through."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, sparse, stats

import hnr
from hnr import diagnostics

STANDARD_ERRORS = 5


@dataclass
class Problem:
    """`uniforms` maps rows of draws to columns that are each uniform on [0, 1] under the law."""

    body: Any
    target: Any
    uniforms: Any


def assert_uniform(u, least_ess=0.5):
    """Check each statistic of `u` (chain, draw, statistic) in its mean, spread and both tails."""
    count = u.shape[0] * u.shape[1]
    ess = diagnostics.ess(u)
    assert ess.min() >= least_ess * count, "too few effective draws"
    for values, mean, variance in [
        (u, 1 / 2, 1 / 12),
        (abs(2 * u - 1), 1 / 2, 1 / 12),
        (u < 0.02, 0.02, 0.02 * 0.98),
        (u > 0.98, 0.02, 0.02 * 0.98),
    ]:
        score = (values.mean(axis=(0, 1)) - mean) / np.sqrt(variance / np.minimum(ess, count))
        assert abs(score).max() < STANDARD_ERRORS, f"the law is wrong: scores {score.round(1)}"


def assert_law(problem, draws, least_ess=0.5):
    rows = draws.reshape(-1, draws.shape[2])
    assert problem.body.contains(rows).all()
    assert_uniform(problem.uniforms(rows).reshape(*draws.shape[:2], -1), least_ess)


def assert_feasible(body, x):
    """The promise of the defaults, written out independently of `contains`."""
    assert (x >= body.lb).all() and (x <= body.ub).all()
    for matrix, side, both in (body.A, body.b, False), (body.A_eq, body.b_eq, True):
        matrix = sparse.csr_array(matrix)
        excess = x @ matrix.T - side
        allowed = 1e-9 * (abs(x) @ abs(matrix).T + abs(side))
        allowed += 1e-12 * abs(x).max(axis=1)[:, None] * abs(matrix).sum(axis=1)
        assert ((abs(excess) if both else excess) <= allowed).all()


def radial(body, x):
    """The share of the way from an interior point to the boundary, to the power `dim`."""
    centre = body.interior_point()
    return np.array([[body.chord(centre, row - centre)[1] ** -body.dim] for row in x])


def rotation(n, seed=0):
    return stats.ortho_group.rvs(n, random_state=seed)


def box(matrix, low, high):
    """The points with low <= matrix @ x <= high."""
    low, high = np.broadcast_to(low, len(matrix)), np.broadcast_to(high, len(matrix))
    return hnr.Polytope(np.vstack([matrix, -matrix]), np.concatenate([high, -low]))


def simplex():
    def uniforms(x):
        return np.column_stack([stats.beta(1, 6).cdf(x), x.sum(axis=1) ** 6])

    return Problem(hnr.shapes.simplex(6), None, uniforms)


def segment():
    return Problem(hnr.Polytope(lb=[2], ub=[5]), None, lambda x: (x - 2) / 3)


def flat_simplex():
    body = hnr.Polytope([[1] * 5, [-1] * 5], [1, -1], lb=0)
    return Problem(body, None, stats.beta(1, 4).cdf)


def needle():
    matrix = np.geomspace(1e-3, 1e3, 4)[:, None] * rotation(4)
    return Problem(box(matrix, 0, 1), None, lambda x: x @ matrix.T)


def polygon():
    """So many sides that most are left out of the billiard's flight."""
    angles = np.arange(1000) * 2 * np.pi / 1000
    body = hnr.Polytope(np.column_stack([np.cos(angles), np.sin(angles)]), 1)

    def uniforms(x):
        return np.column_stack([(x**2).sum(axis=1), np.arctan2(*x.T) / (2 * np.pi) + 0.5])

    return Problem(body, None, uniforms)


def _in_ball(z):
    n = z.shape[1]
    marginals = stats.beta((n + 1) / 2, (n + 1) / 2).cdf((z + 1) / 2)
    return np.column_stack([marginals, np.linalg.norm(z, axis=1) ** n])


def ellipsoid():
    root = rotation(5) * np.geomspace(0.01, 100, 5)
    body = hnr.Ellipsoid(np.arange(5), root @ root.T)
    return Problem(body, None, lambda x: _in_ball(np.linalg.solve(root, (x - np.arange(5)).T).T))


def quarter_ball():
    body = hnr.Ball(np.zeros(4), 1) & hnr.Polytope(lb=[0, 0, -9, -9])
    return Problem(body, None, lambda x: _in_ball(x) * [2, 2, 1, 1, 1] - [1, 1, 0, 0, 0])


def slice_of_ball():
    body = hnr.Ball(np.zeros(4), 5) & hnr.Polytope(A_eq=[[0, 0, 0, 1]], b_eq=4)
    return Problem(body, None, lambda x: _in_ball(x[:, :3] / 3))


def lens():
    """Two balls. A cut at x0 is a disc whose squared radius is 1 - (|x0| + 0.9)^2."""

    def uniforms(x):
        far = abs(x[:, 0]) + 0.9
        below = (far - far**3 / 3 - (0.9 - 0.243)) / (2 / 3 - (0.9 - 0.243))
        return np.column_stack([below, (x[:, 1:] ** 2).sum(axis=1) / (1 - far**2)])

    return Problem(hnr.Ball([0.9, 0, 0], 1) & hnr.Ball([-0.9, 0, 0], 1), None, uniforms)


def oracle_ball():
    body = hnr.ConvexBody(lambda x: x @ x <= 1, [0.3, 0, 0], 4)
    return Problem(body, None, _in_ball)


def _gaussian_box(low, high):
    """A correlated Gaussian, cut along the axes in which it is standard."""
    n = len(low)
    root = rotation(n) * np.geomspace(0.1, 10, n) @ rotation(n, 1)
    mean, inverse = np.arange(n), np.linalg.inv(root)
    body = box(inverse, low + inverse @ mean, high + inverse @ mean)
    law = stats.truncnorm(low, high)
    return Problem(
        body, hnr.Gaussian(mean, root @ root.T), lambda x: law.cdf((x - mean) @ inverse.T)
    )


def gaussian_box():
    return _gaussian_box(np.array([-1, 0, -np.inf, -3]), np.array([1, np.inf, np.inf, 0.5]))


def gaussian_far_and_thin():
    return _gaussian_box(np.array([45, 12, 1, -np.inf]), np.array([np.inf, 12.5, 1.00001, np.inf]))


def gaussian_wide():
    law = stats.truncnorm(-0.15, 0.05, loc=0.5, scale=10)
    return Problem(hnr.shapes.cube(3), hnr.Gaussian(0.5, 100), law.cdf)


def gaussian_lost_in_a_box():
    return Problem(hnr.Polytope(lb=[0, 0], ub=1e20), hnr.Gaussian(0, 1), stats.halfnorm.cdf)


def gaussian_on_a_plane():
    body = hnr.Polytope(A_eq=[[1, 1, 1]], b_eq=3)
    return Problem(body, hnr.Gaussian(0, precision=4), stats.norm(1, np.sqrt(1 / 6)).cdf)


def gaussian_in_a_ball():
    def uniforms(x):
        return stats.chi2(4).cdf((x**2).sum(axis=1, keepdims=True)) / stats.chi2(4).cdf(4)

    return Problem(hnr.Ball(np.zeros(4), 2), hnr.Gaussian(0, 1), uniforms)


def exponential_box():
    matrix, rates = rotation(4), np.array([1e-9, 0.5, 3, 1e4])
    law = stats.truncexpon(rates, scale=1 / rates)
    return Problem(
        box(matrix, 0, 1), hnr.Exponential(rates @ matrix), lambda x: law.cdf(x @ matrix.T)
    )


def exponential_cone():
    """0 <= x0 <= x1 <= x2 under exp(-x2): the gaps are standard exponentials."""
    gaps = np.eye(3) - np.eye(3, k=-1)
    return Problem(
        hnr.Polytope(-gaps, 0), hnr.Exponential([0, 0, 1]), lambda x: stats.expon.cdf(x @ gaps.T)
    )


def exponential_ball():
    grid = np.linspace(-1, 1, 4001)
    mass = integrate.cumulative_trapezoid((1 - grid**2) * np.exp(-5 * grid), grid, initial=0)
    return Problem(
        hnr.Ball(np.zeros(3), 1),
        hnr.Exponential([5, 0, 0]),
        lambda x: np.interp(x[:, :1], grid, mass / mass[-1]),
    )


def dirichlet():
    powers = np.array([1, 2, 5])

    def density(x):
        with np.errstate(divide="ignore"):
            return np.log(x) @ powers

    body = hnr.Polytope(A_eq=[[1, 1, 1]], b_eq=1, lb=0)
    law = stats.beta(powers + 1, 10 - powers)
    return Problem(body, hnr.LogDensity(density, vectorized=True), law.cdf)


def laplace_everywhere():
    target = hnr.LogDensity(lambda x: -abs(x - 3).sum(axis=1), vectorized=True)
    return Problem(hnr.Polytope(lb=[-np.inf] * 2), target, stats.laplace(3).cdf)


CLOSED_FORM = [
    simplex,
    segment,
    flat_simplex,
    needle,
    polygon,
    ellipsoid,
    quarter_ball,
    slice_of_ball,
    lens,
    gaussian_box,
    gaussian_far_and_thin,
    gaussian_wide,
    gaussian_lost_in_a_box,
    gaussian_on_a_plane,
    gaussian_in_a_ball,
    exponential_box,
    exponential_cone,
    exponential_ball,
]
CALLING_BACK = [oracle_ball, dirichlet, laplace_everywhere]
