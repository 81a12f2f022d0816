"""The maximum likelihood estimate meets the conditions that characterise it."""

import numpy as np
import pytest
from logconcave.references import INTEGERS, REALS, draw, is_discrete
from scipy import stats

import hnr

LAWS = {**REALS, **INTEGERS, "cauchy": stats.cauchy(), "wide": stats.poisson(1e6)}


def integrated_cdf(fit, points):
    """Return E (t - X)+ at the sorted `points`, which include the knots."""
    if fit.discrete:
        k = np.arange(points[0], points[-1] + 1)
        return np.interp(points, k, np.append(0, fit.cdf(k[:-1]).cumsum()))
    shares, weights = np.polynomial.legendre.leggauss(40)
    lengths = np.diff(points)
    inner = points[:-1, None] + lengths[:, None] * (shares + 1) / 2
    return np.append(0, np.cumsum(fit.cdf(inner) @ weights * lengths / 2))


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
@pytest.mark.parametrize("n", [3, 100, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_optimality_conditions(law, n, weighted):
    # Dümbgen and Rufibach: the integral of the fit's distribution function is at most the
    # data's, with equality at the knots.
    x = np.sort(draw(law, n))
    weights = np.random.default_rng(1).lognormal(0, 2, n) if weighted else np.ones(n)
    fit = hnr.fit_logconcave(x, discrete=is_discrete(law), weights=weights, method="mle")
    assert fit.support() == (x[0], x[-1])
    assert np.isin(fit.knots, x).all()
    empirical = np.append(0, np.cumsum(weights.cumsum()[:-1] * np.diff(x))) / weights.sum()
    excess = (integrated_cdf(fit, x) - empirical) / np.ptp(x)
    assert excess.max() < 1e-9
    assert np.abs(excess[np.isin(x, fit.knots)]).max() < 1e-9


def test_log_concave_frequencies_are_their_own_estimate():
    counts = np.array([1, 4, 6, 4, 1])
    fit = hnr.fit_logconcave(range(5), weights=counts, discrete=True, method="mle")
    assert fit.pmf(np.arange(5)) == pytest.approx(counts / 16, abs=1e-9)
