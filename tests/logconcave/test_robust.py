"""The default method's accuracy on clean, spoiled and rounded data."""

import numpy as np
import pytest
from logconcave.references import INTEGERS, REALS, assert_proper, draw, is_discrete, variation
from scipy import stats

import hnr

pytestmark = pytest.mark.filterwarnings("error")
both_domains = pytest.mark.parametrize("laws", [REALS, INTEGERS], ids=["reals", "integers"])


def mean_error(laws, n, share=0.0, bad=lambda rng, m: 0, method="robust"):
    """Return the mean total variation. `bad` draws in standard deviations from the mean."""
    errors = []
    for seed in range(max(20_000 // n, 2)):
        for law in laws.values():
            x, m = draw(law, n, seed), round(share * n)
            x[:m] = law.mean() + law.std() * bad(np.random.default_rng([seed, 1]), m)
            x = x.round() if is_discrete(law) else x
            fit = hnr.fit_logconcave(x, discrete=is_discrete(law), method=method)
            assert_proper(fit)
            errors.append(variation(fit, law))
    return np.mean(errors)


@both_domains
def test_clean_data_are_fitted_as_well_as_by_the_mle_and_at_the_papers_rate(laws):
    errors = {n: mean_error(laws, n) for n in (1000, 100_000)}
    for n, error in errors.items():
        assert error < 1.05 * mean_error(laws, n, method="mle")
    assert errors[100_000] < 1.25 * errors[1000] * 100**-0.4


@both_domains
@pytest.mark.parametrize(
    ("share", "bad", "n", "limit"),
    [
        (0.1, lambda rng, m: rng.normal(50, 1, m), 1000, 0.032),
        (0.1, lambda rng, m: rng.uniform(-1000, -10, m), 100_000, 0.005),
        (0.1, lambda rng, m: rng.normal(1, 0.01, m), 1000, 0.032),
        (0.1, lambda rng, m: np.ones(m), 100_000, 0.005),
        (0.1, lambda rng, m: rng.standard_cauchy(m), 1000, 0.036),
        (0.1, lambda rng, m: rng.standard_cauchy(m), 100_000, 0.015),
        (0.4, lambda rng, m: rng.normal(50, 1, m), 10_000, 0.015),
    ],
    ids=["far", "scattered", "spike", "atom", "cauchy", "much cauchy", "40% far"],
)
def test_bad_data_cost_little(laws, share, bad, n, limit):
    # The integer laws are all bell-shaped, where even the MLE errs a fifth more than over the six.
    assert mean_error(laws, n, share, bad) < limit * (1.1 if laws is INTEGERS else 1)


def test_outliers_ruin_the_mle():
    assert mean_error(REALS, 10_000, 0.1, lambda rng, m: 50, "mle") > 0.4


@pytest.mark.parametrize("law", [*REALS.values(), *INTEGERS.values()], ids=[*REALS, *INTEGERS])
@pytest.mark.parametrize("eta", [0.05, 0.2])
def test_an_adversary_gains_at_most_twice_its_share(law, eta):
    n, m, rng = 10_000, int(eta * 10_000), np.random.default_rng(0)
    x, discrete = np.sort(draw(law, n)), is_discrete(law)
    limit = 2 * eta + variation(hnr.fit_logconcave(x, discrete=discrete), law)
    for start in (0, m // 2, m, (n - m) // 2, n - 2 * m, n - m):
        rest = np.delete(x, slice(start, start + m))
        shoulder = np.quantile(rest, 0.995) + law.std() * rng.random(m)
        for moved in (shoulder, shoulder + 50 * law.std(), np.full(m, law.median())):
            y = np.append(rest, moved.round() if discrete else moved)
            assert variation(hnr.fit_logconcave(y, discrete=discrete), law) < limit


@pytest.mark.parametrize("sentinel", [-999, 1e20, 1.7e308])
@pytest.mark.parametrize("count", [1, 4000])
def test_a_code_for_missing_values_is_left_out(sentinel, count):
    x = np.append(draw(REALS["normal"], 6000), np.full(count, sentinel))
    fit = hnr.fit_logconcave(x)
    assert variation(fit, REALS["normal"]) < 0.025
    assert np.abs(fit.support()).max() < 10
    assert fit.distance == pytest.approx(count / len(x), abs=0.02)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x.round(1),
        lambda x: (2 * x).round() / 2,
        lambda x: np.append(x[:100], x[100:].round(1)),
        lambda x: np.append(x[:6000], x[6000:].round(1)),
        lambda x: np.append(x[:3000].round(2), x[3000:].round(1)),
        lambda x: np.append(x[:5000].round(1), (10 * x[5000:]).round() * 0.1),
        lambda x: np.append(x[:9000].round(1), np.ones(1000)),
        lambda x: x.repeat(3),
    ],
    ids=["fine", "coarse", "strays", "some", "mixed", "round-off", "and a spike", "repeated"],
)
def test_ties_are_not_spikes(spoil):
    fit = hnr.fit_logconcave(spoil(draw(REALS["normal"], 10_000)))
    assert variation(fit, REALS["normal"]) < 0.025


def test_distance_is_near_zero_for_rounded_data():
    assert hnr.fit_logconcave(draw(REALS["gamma"], 10_000).round(1)).distance < 0.02


def test_distance_sees_skipped_integers():
    x = 2 * draw(INTEGERS["poisson"], 10_000)
    assert hnr.fit_logconcave(x, discrete=True).distance > 0.4


def test_integers_may_be_huge_and_sparse():
    law = stats.norm(1e15, 1e12)
    fit = hnr.fit_logconcave(np.append(draw(law, 10_000).round(), [0] * 500), discrete=True)
    assert_proper(fit)
    assert variation(fit, law) < 0.02


def test_a_table_of_probabilities_is_recovered():
    law, k = stats.poisson(5), np.arange(200)
    assert variation(hnr.fit_logconcave(k, weights=law.pmf(k), discrete=True), law) < 1e-3


def test_one_giant_weight_is_a_spike():
    x, weights = draw(REALS["normal"], 5000), np.random.default_rng(1).random(5000)
    weights[0] = 0.2 * weights.sum()
    assert variation(hnr.fit_logconcave(x, weights=weights), REALS["normal"]) < 0.03
