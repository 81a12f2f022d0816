"""Laws to learn, and slow, plain ways to measure a fit against them."""

import numpy as np
from scipy import stats

REALS = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "laplace": stats.laplace(),
    "uniform": stats.uniform(),
    "gamma": stats.gamma(2),
    "beta": stats.beta(2, 5),
}
INTEGERS = {
    "poisson": stats.poisson(12),
    "binomial": stats.binom(40, 0.3),
    "negative binomial": stats.nbinom(5, 0.3),
}
# Keyword arguments that choose each method; a coarse eps keeps the paper's algorithm quick.
METHODS = {"robust": {}, "mle": {"method": "mle"}, "dks": {"method": "dks", "eps": 0.12}}


def is_discrete(law):
    return hasattr(law, "pmf")


def draw(law, n, seed=0):
    return law.rvs(n, random_state=np.random.default_rng(seed)).astype(float)


def variation(fit, law, points=None):
    """Return the total variation, from the masses between many points."""
    if points is None:
        points = np.linspace(*law.ppf([1e-7, 1 - 1e-7]), 4000)
    return np.abs(np.diff(fit.cdf(points) - law.cdf(points), prepend=0, append=0)).sum() / 2


def assert_proper(fit):
    """Check from `knots` and `log_values` alone that the fit is log-concave, with mass 1."""
    knots, logs = fit.knots, fit.log_values
    lengths, rises = np.diff(knots), np.diff(logs)
    assert np.isfinite(logs).all() and (lengths > 0).all()
    chords = logs[:-2] + (logs[2:] - logs[:-2]) * (lengths[:-1] / (knots[2:] - knots[:-2]))
    assert (logs[1:-1] >= chords - 1e-9 * (1 + np.abs(logs[:-2]) + np.abs(logs[2:]))).all()
    falls = np.maximum(np.abs(rises), 1e-100)
    tops = np.exp(np.maximum(logs[:-1], logs[1:]))
    if fit.discrete:
        assert (knots == knots.round()).all()
        sums = tops * np.expm1(-falls) / np.expm1(-falls / lengths)  # all but the lower end
        mass = sums.sum() - np.exp(logs.max()) * (len(knots) > 1) + np.exp(logs[[0, -1]]).sum()
        mass -= np.exp(logs[0]) * (len(knots) == 1)
    else:
        mass = (tops * lengths * -np.expm1(-falls) / falls).sum()
    assert abs(mass - 1) < 1e-9
    assert 0 <= fit.distance <= 1
