"""The fitted laws act as SciPy's frozen distributions do."""

import pickle

import numpy as np
import pytest
from scipy import stats

from hnr.errors import InputError
from hnr.logconcave import LogConcave, LogConcaveMixture

pytestmark = pytest.mark.filterwarnings("error")


def law(knots, logs, discrete=False):
    return LogConcave(np.array(knots, float), np.array(logs, float), discrete)


def tabulated(*parts):
    k = np.arange(-60, 61)
    masses = sum(weight * reference.pmf(k) for weight, reference in parts)
    return stats.rv_discrete(values=(k[masses > 0], masses[masses > 0]))()


K = np.arange(11)
BINOMIAL = law(K, stats.binom(10, 0.3).logpmf(K), True)
TWINS = {
    "uniform": (law([2, 5], [0, 0]), stats.uniform(2, 3)),
    "falling": (law([0, 1, 4], [0, -1, -4]), stats.truncexpon(4)),
    "nearly flat": (law([0, 0.05], [0, -0.05]), stats.truncexpon(0.05)),
    "laplace": (law([-699, 1, 701], [-700, 0, -700]), stats.laplace(1)),
    "binomial": (BINOMIAL, stats.binom(10, 0.3)),
    "even integers": (law([3, 40], [0, 0], True), stats.randint(3, 41)),
    "steep integers": (law([-300, 0, 300], [-600, 0, -600], True), stats.dlaplace(2)),
    "gentle integers": (law([-4000, 0, 4000], [-200, 0, -200], True), stats.dlaplace(0.05)),
    "mixture": (
        LogConcaveMixture(np.array([3.0, 1.0]), [law([2, 4], [0, 0]), law([0, 1], [0, 0])]),
        stats.rv_histogram(([1, 0, 3], [0, 1, 2, 4]), density=False)(),
    ),
    "integer mixture": (
        LogConcaveMixture(np.array([0.4, 0.6]), [BINOMIAL, law([30, 50], [0, 0], True)]),
        tabulated((0.4, stats.binom(10, 0.3)), (0.6, stats.randint(30, 51))),
    ),
}
twins = pytest.mark.parametrize(("ours", "theirs"), TWINS.values(), ids=TWINS)
SHARES = np.array([1e-6, 0.013, 0.3, 0.51, 0.87, 0.999])


@twins
def test_functions_match_scipy(ours, theirs):
    x = np.array([-np.inf, -20, -1, 0.02, 0.5, 2.5, 3, 4.5, 10, 35, 45.5, np.inf, np.nan])
    density = "pmf" if ours.discrete else "pdf"
    for name in (density, f"log{density}", "cdf", "sf"):
        points = x[1:-2] if density in name else x
        with np.errstate(divide="ignore"):
            wanted = getattr(theirs, name)(points)
        assert getattr(ours, name)(points) == pytest.approx(wanted, 1e-9, 1e-14, nan_ok=True)
    assert ours.ppf(SHARES) == pytest.approx(theirs.ppf(SHARES), 1e-8)
    assert ours.isf(SHARES) == pytest.approx(theirs.isf(SHARES), 1e-8)
    assert ours.interval(0.9) == pytest.approx(theirs.interval(0.9))
    assert np.isnan(ours.ppf([-0.1, 1.1, np.nan])).all()


@twins
def test_moments_match_scipy(ours, theirs):
    assert ours.stats("mvsk") == pytest.approx(theirs.stats("mvsk"), rel=1e-5, abs=1e-5)
    assert ours.moment(2) == pytest.approx(theirs.moment(2))
    assert ours.entropy() == pytest.approx(theirs.entropy())


@twins
def test_draws_follow_the_law(ours, theirs):
    draws, points = ours.rvs(50_000, random_state=0), theirs.ppf(SHARES)
    below = (draws[:, None] <= points).mean(axis=0)
    assert below == pytest.approx(theirs.cdf(points), abs=5 * 0.5 / 50_000**0.5)
    assert draws.dtype.kind == ("i" if ours.discrete else "f")
    assert (ours.rvs(50_000, rng=0) == draws).all()


@twins
def test_quantiles_invert_the_distribution_function(ours, theirs):
    x = theirs.ppf(SHARES)
    assert ours.ppf(ours.cdf(x)) == pytest.approx(x, rel=1e-8)
    assert ours.isf(ours.sf(x)) == pytest.approx(x, rel=1e-8, abs=1e-9)
    low, high = ours.support()
    assert ours.ppf([0, 1]).tolist() == [low - ours.discrete, high]
    assert ours.isf([1, 0]).tolist() == [low - ours.discrete, high]


def test_far_tails_keep_their_digits():
    laplace = TWINS["laplace"][0]
    assert laplace.logsf(501) == pytest.approx(-500 - np.log(2))
    assert laplace.logcdf(-499) == pytest.approx(-500 - np.log(2))
    assert laplace.isf(1e-200) == pytest.approx(stats.laplace(1).isf(1e-200))
    assert law([-1e15, 0], [-1e30, 0]).mean() == pytest.approx(-1e-15, rel=1e-9, abs=0)


def test_shapes_and_names():
    uniform = TWINS["uniform"][0]
    assert np.isscalar(uniform.cdf(3)) and np.isscalar(uniform.rvs())
    assert uniform.pdf(np.ones((3, 2)).T).shape == uniform.rvs((2, 3)).shape == (2, 3)
    assert uniform.ppf([]).shape == uniform.rvs(0).shape == (0,)
    assert not hasattr(uniform, "pmf") and not hasattr(BINOMIAL, "pdf")
    assert "integers in [0, 10]" in repr(BINOMIAL)
    assert pickle.loads(pickle.dumps(uniform)).median() == 3.5


@pytest.mark.parametrize(("size", "cause"), [(10**15, "limit"), (-1, "at least"), (0.5, "integer")])
def test_bad_sizes_are_refused(size, cause):
    with pytest.raises(InputError, match=cause):
        BINOMIAL.rvs(size)
