"""The defaults find a user's law wherever it hides, or name what is wrong with it."""

import laws
import numpy as np
import pytest
from scipy import stats

import hnr

TURN = laws.rotation(3)
SCALES = np.array([1e-3, 1, 1e3])
SPACE = hnr.Polytope(lb=[-np.inf] * 3)
ORTHANT = hnr.Polytope(lb=[0] * 3)
CUBE = hnr.shapes.cube(3)
RIGHT_ANGLE = stats.uniform(-1, 2)


def vectorized(f):
    return hnr.LogDensity(f, vectorized=True)


def stretched(x):
    return (x - 1e3) @ TURN / SCALES


def gaussian(z):
    return -(z**2).sum(axis=1) / 2


def exponential(z):
    return np.where(z.min(axis=1) >= 0, -z.sum(axis=1), -np.inf)


def flat(z):
    return np.where(abs(z).max(axis=1) <= 1, 0, -np.inf)


# The body, the map to coordinates that are independent, their log-density, and the law of each.
HIDDEN = {
    "narrow": (CUBE, lambda x: (x - 0.7) * 1e9, gaussian, stats.norm),
    "far": (SPACE, lambda x: (x - 1e9) * 100, gaussian, stats.norm),
    "stretched": (SPACE, stretched, gaussian, stats.norm),
    "kinked": (SPACE, stretched, lambda z: -abs(z).sum(axis=1), stats.laplace),
    "overflowing": (SPACE, lambda x: x + 50, lambda z: (z - np.exp(z)).sum(1), stats.gumbel_l),
    "on a wall": (ORTHANT, lambda x: x * 1e8, exponential, stats.expon),
    "wide": (ORTHANT, lambda x: x * 1e-9, exponential, stats.expon),
    "from its own corner": (SPACE, lambda x: x, exponential, stats.expon),
    "far corner": (SPACE, lambda x: (x @ TURN + 1) * [1, 1e2, 1e4], exponential, stats.expon),
    "mostly zero": (CUBE, lambda x: (x * [1, -1, 1] - 0.9) * 10, flat, RIGHT_ANGLE),
    "needle": (SPACE, lambda x: x @ TURN / SCALES, flat, RIGHT_ANGLE),
}  # fmt: skip


@pytest.mark.parametrize("name", HIDDEN)
def test_hidden_laws_are_found(name):
    body, standard, density, law = HIDDEN[name]
    x = hnr.Sampler(body, vectorized(lambda x: density(standard(x))), rng=0).run(50).draws
    laws.assert_uniform(law.cdf(standard(x)))


def test_a_stretched_oracle_with_a_loose_radius():
    matrix = TURN / SCALES
    body = hnr.ConvexBody(lambda x: max(map(abs, x.dot(matrix))) <= 1, [0, 0, 0], 1e9)
    laws.assert_uniform(RIGHT_ANGLE.cdf(hnr.Sampler(body, rng=0).run(40).draws @ matrix))


def test_a_gaussian_whose_mean_is_far_outside_an_oracle():
    body = hnr.ConvexBody(lambda x: x[0] + x[1] >= 60, [70, 0], 1000)
    x = hnr.Sampler(body, hnr.Gaussian(0, 0.5), rng=0).run(40).draws
    across, along = stats.truncnorm(60, np.inf).cdf(x @ [1, 1]), stats.norm.cdf(x @ [1, -1])
    laws.assert_uniform(np.dstack([across, along]))


def test_a_start_shows_where_a_tiny_support_is():
    target = vectorized(lambda x: flat((x - [0.3, -0.6, 0.1]) * 1e5))
    with pytest.raises(ValueError, match="give a start"):
        hnr.Sampler(CUBE, target, rng=0)
    x = hnr.sample(CUBE, 100, target, start=[0.3, -0.6, 0.1], rng=0)
    assert 1e-6 < x.std(axis=0).min() <= x.std(axis=0).max() < 1e-5
    with pytest.raises(ValueError, match="-inf at start"):
        hnr.Sampler(CUBE, target, start=[0, 0, 0], rng=0)


def test_an_oracle_with_no_volume_is_named():
    with pytest.raises(ValueError, match="full dimension"):
        hnr.Sampler(hnr.ConvexBody(lambda x: x[0] == 0, [0, 0], 1), rng=0)


@pytest.mark.parametrize(
    ("body", "density"),
    [
        (SPACE, lambda x: 0 * x[:, 0]),
        (SPACE, lambda x: gaussian(x @ TURN[:, 1:])),
        (SPACE, lambda x: -abs(x @ TURN[:, 1:]).sum(axis=1)),
        (SPACE, lambda x: flat(x @ TURN[:, 1:])),
        (SPACE, lambda x: -np.logaddexp(0, x @ TURN).sum(axis=1)),
        (hnr.Polytope(A_eq=[[1, 1, 1]], b_eq=1), lambda x: gaussian(x[:, :1])),
        (hnr.Polytope(A_eq=[[1, 2, 3]], b_eq=1), lambda x: flat(x[:, :1])),
        (ORTHANT, lambda x: x @ [1, -1, -1]),
        (ORTHANT, lambda x: x @ [0, -1, -1]),
        (ORTHANT, lambda x: np.log(x).sum(axis=1)),
        (ORTHANT, lambda x: -abs(x @ [1, -1.7, 0]) - x[:, 2]),
    ],
)
def test_infinite_mass_is_named(body, density):
    with pytest.raises(hnr.UnboundedError, match="infinite mass") as caught:
        hnr.Sampler(body, vectorized(density), rng=0)
    assert caught.value.direction.shape == (3,)


def test_tails_with_no_variance_are_named():
    with pytest.raises(ValueError, match="not concave"):
        hnr.Sampler(SPACE, vectorized(lambda x: -np.log1p(x**2).sum(axis=1)), rng=0)


def test_mass_too_thin_for_float64_is_named():
    with pytest.raises(hnr.PrecisionError):
        hnr.Sampler(CUBE, vectorized(lambda x: gaussian((x - 0.7) * 1e17)), rng=0)
