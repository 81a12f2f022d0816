"""Mixtures of log-concave laws."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logconcave.references import assert_proper, draw, is_discrete, variation
from scipy import stats

import hnr
from hnr.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
POINTS = np.linspace(-25, 70, 10_000)
MIXTURES = {
    "apart": [(0.6, stats.norm()), (0.4, stats.norm(4))],
    "nested": [(0.5, stats.norm()), (0.5, stats.norm(0, 5))],
    "unlike": [(0.5, stats.expon()), (0.5, stats.uniform(2, 2))],
    "integers": [(0.3, stats.poisson(4)), (0.7, stats.binom(60, 0.4))],
    "three": [(0.3, stats.norm()), (0.3, stats.laplace(8)), (0.4, stats.gamma(3, 14))],
}


def mixed(parts):
    """Return 10,000 draws, and their law."""
    x = np.concatenate([draw(law, round(1e4 * w), i) for i, (w, law) in enumerate(parts)])
    return x, SimpleNamespace(cdf=lambda t: sum(w * law.cdf(t) for w, law in parts))


@pytest.mark.parametrize("parts", MIXTURES.values(), ids=MIXTURES)
@pytest.mark.parametrize("method", ["robust", "mle"])
def test_mixtures_are_learned(parts, method):
    x, law = mixed(parts)
    fit = hnr.fit_logconcave_mixture(
        x, len(parts), discrete=is_discrete(parts[0][1]), method=method
    )
    assert variation(fit, law, POINTS) < 0.03
    assert fit.distance < 0.03
    for component in fit.components:
        assert_proper(component)


def test_outliers_leave_the_weights_and_components_alone():
    x, law = mixed(MIXTURES["apart"])
    fit = hnr.fit_logconcave_mixture(np.append(x, np.linspace(100, 1000, 500)), 2)
    assert variation(fit, law, POINTS) < 0.03
    assert fit.weights == pytest.approx([0.6, 0.4], abs=0.03)
    assert [part.mean() for part in fit.components] == pytest.approx([0, 4], abs=0.15)


def test_the_mle_covers_every_observation():
    x = np.append(mixed(MIXTURES["apart"])[0], [-1e4, 1e4])
    assert np.isfinite(hnr.fit_logconcave_mixture(x, 2, method="mle").logpdf(x)).all()


@given(x=st.lists(st.integers(-(10**9), 10**9), min_size=3, unique=True), k=st.integers(1, 3))
def test_any_data_give_proper_components(x, k):
    fit = hnr.fit_logconcave_mixture(x, k, weights=np.sqrt(np.arange(1, len(x) + 1)))
    assert len(fit.components) == k and fit.weights.sum() == pytest.approx(1)
    for component in fit.components:
        assert_proper(component)


@pytest.mark.parametrize("weights", [None, [1, 1e-9], [1, 1e-200]])
def test_a_component_may_have_next_to_nothing_to_explain(weights):
    for component in hnr.fit_logconcave_mixture([0.0, 1.0], 2, weights=weights).components:
        assert_proper(component)


@pytest.mark.parametrize("column", [0, 1])
def test_the_geyser_needs_two_components(data, column):
    x = np.loadtxt(data / "univariate" / "faithful.csv", delimiter=",", skiprows=1)[:, column]
    two = hnr.fit_logconcave_mixture(x, 2)
    assert two.distance < 0.06 < 0.15 < hnr.fit_logconcave(x).distance
    assert two.weights == pytest.approx([0.35, 0.65], abs=0.04)


@pytest.mark.parametrize(
    ("k", "options", "cause"),
    [
        (0, {}, "at least 1"),
        (1.5, {}, "integer"),
        (4, {}, "too few"),
        (10**9, {}, "limit"),
        (2, {"method": "dks"}, "method"),
    ],
)
def test_bad_input_names_its_cause(k, options, cause):
    with pytest.raises(InputError, match=cause):
        hnr.fit_logconcave_mixture([1, 2, 3], k, **options)
