"""A trace's summary and its conversions."""

import pickle

import numpy as np
import pytest

from hnr import Trace, diagnostics
from hnr.errors import InputError


@pytest.fixture
def trace():
    draws = np.random.default_rng(0).normal(size=(4, 300, 3)) * [2, 0, 1e-6] + [1, 0.1, 1e3]
    draws.flags.writeable = False
    return Trace(draws, ["a", "fixed", "<b>\n"])


@pytest.mark.filterwarnings("error")
def test_summary(trace):
    summary, rows = trace.summary(), trace.draws.reshape(-1, 3)
    assert list(summary) == ["mean", "sd", "5%", "50%", "95%", "ess", "rhat"]
    np.testing.assert_allclose(summary["mean"], rows.mean(axis=0))
    np.testing.assert_allclose(summary["sd"], rows.std(axis=0, ddof=1), atol=1e-13)
    np.testing.assert_allclose(summary["95%"], np.quantile(rows, 0.95, axis=0))
    np.testing.assert_array_equal(summary["ess"], diagnostics.ess(trace.draws))
    assert (summary["mean"][1], summary["sd"][1]) == (0.1, 0)
    narrow = str(summary).splitlines()[3].split()
    assert narrow[0] == r"'<b>\n'"
    assert narrow[3] != narrow[5]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(2, 0, 2), (1, 1, 2), (1, 9, 2), (2, 5, 100)])
def test_small_and_wide_traces(shape):
    trace = Trace(np.random.default_rng(0).random(shape))
    assert len(str(trace.summary()).splitlines()) == shape[2] + 1
    assert len(repr(trace.summary()).splitlines()) <= 22
    assert "nan" not in repr(trace)


def test_repr_and_pickle(trace):
    copy = pickle.loads(pickle.dumps(trace))
    assert repr(copy).startswith("<Trace: 4 chains x 300 draws x 3 coordinates, least ESS")


def test_to_pandas(trace):
    pytest.importorskip("pandas")
    frame = trace.to_pandas()
    assert list(frame.columns) == trace.names
    assert frame.loc[(2, 7), "a"] == trace.draws[2, 7, 0]
    assert trace.summary().to_pandas().loc["a", "ess"] == trace.ess[0]


def test_to_arviz(trace):
    arviz = pytest.importorskip("arviz")
    data = trace.to_arviz()
    np.testing.assert_array_equal(data.posterior["x"].sel(coordinate="a"), trace.draws[:, :, 0])
    with np.errstate(all="ignore"):
        assert float(arviz.rhat(data)["x"][0]) == pytest.approx(trace.rhat[0])


def test_marginal(trace):
    assert trace.marginal("a").std() == pytest.approx(2, rel=0.1)
    assert trace.marginal(-1).mean() == pytest.approx(1e3)
    for coordinate, message in (("fixed", "fixed at 0.1"), ("z", "called 'z'"), (3, "less than")):
        with pytest.raises(InputError, match=message):
            trace.marginal(coordinate)
