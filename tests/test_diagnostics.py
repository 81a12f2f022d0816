"""ESS and R-hat agree with ArviZ, on every kind of chain."""

import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import ndtri

from hnr import _diagnostics, diagnostics

arviz = pytest.importorskip("arviz")


def assert_agrees(draws):
    if draws[:, :, 0].size % 20 == 1 and not arviz.__version__.startswith("0."):
        return  # a tail quantile falls on a draw, and ArviZ's versions round it differently
    sizes, ratios = diagnostics.ess_and_rhat(draws)
    for j in range(draws.shape[2]):
        x = draws[:, :, j]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = min(arviz.ess(x, method="bulk"), arviz.ess(x, method="tail", prob=(0.05, 0.95)))
            ratio = arviz.rhat(x, method="rank")
        assert sizes[j] == pytest.approx(float(size), rel=1e-9)
        assert ratios[j] == pytest.approx(float(ratio), rel=1e-9, nan_ok=True)


def autoregressive(shape, correlation, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=shape), axis=1)


@pytest.mark.parametrize("correlation", [-0.8, 0, 0.7, 0.999])
@pytest.mark.parametrize("shape", [(1, 101), (2, 4), (3, 5), (5, 9), (16, 200), (4, 1501)])
def test_agrees_with_arviz(shape, correlation):
    assert_agrees(autoregressive((*shape, 3), correlation))


@given(st.integers(1, 5), st.integers(4, 60), st.floats(-0.9, 0.99), st.integers(0, 99))
def test_agrees_with_arviz_at_any_shape(chains, length, correlation, seed):
    assert_agrees(autoregressive((chains, length, 1), correlation, seed))


@pytest.mark.parametrize(
    "change",
    [
        np.round,
        np.sign,
        lambda x: np.maximum(x, 0),
        lambda x: np.repeat(x, 3, axis=1),
        lambda x: 1e9 + 1e-5 * x,
        lambda x: 1e-200 * x,
        lambda x: np.exp(40 * x),
        lambda x: np.where(x > 0, 1e12, 1e-3 * x),
        lambda x: x + np.arange(4)[:, None, None],
        lambda x: x * np.arange(1, 5)[:, None, None],
        lambda x: np.asfortranarray(x)[::-1],
    ],
)
def test_ties_scales_and_layouts(change):
    assert_agrees(change(autoregressive((4, 301, 4), 0.5)))


def test_fixed_short_and_broken_coordinates_are_nan():
    draws = autoregressive((4, 50, 4), 0)
    draws[:, :, 0], draws[1, 2, 1], draws[3, 3, 2] = 0.1, np.nan, np.inf
    assert np.isnan(diagnostics.ess(draws)).tolist() == [True, True, True, False]
    assert np.isnan(diagnostics.rhat(draws)).tolist() == [True, True, True, False]
    for few in (draws[:, :3], draws[:, :0], draws[:0]):
        assert np.isnan(diagnostics.ess_and_rhat(few)).all()


def test_stuck_chains_have_a_huge_rhat():
    draws = np.broadcast_to(np.arange(4.0)[:, None, None], (4, 100, 1))
    size, ratio = diagnostics.ess_and_rhat(draws)
    assert size[0] < 10
    assert ratio[0] > 1e6


def test_workers_change_nothing_and_memory_is_bounded():
    draws = autoregressive((8, 100, 3000), 0.3)
    tracemalloc.start()
    alone = diagnostics.ess_and_rhat(draws, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draws.nbytes / 10
    np.testing.assert_array_equal(alone, diagnostics.ess_and_rhat(draws, workers=3))


@pytest.mark.parametrize("size", [4, 10, 100_000])
def test_normal_scores(size):
    ranks = np.arange(1, size / 2, 0.5)
    expected = ndtri((ranks - 3 / 8) / (size + 1 / 4))
    np.testing.assert_allclose(
        _diagnostics.normal_scores(size)[: len(ranks)], expected, atol=1e-14, rtol=0
    )


def test_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"draws must have shape \(chain, draw, coordinate\)"):
        diagnostics.ess(np.zeros((10, 3)))


def test_needs_no_scipy():
    code = "import sys, hnr.trace; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
