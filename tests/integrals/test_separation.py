"""The kernel of separation of variables, against slow versions, on each build."""

from importlib import import_module

import numpy as np
import pytest
from scipy import integrate, stats

from hnr import _cpu
from hnr.integrals import separation


@pytest.fixture(params=_cpu.levels())
def kernel(request):
    suffix = "" if request.param == "baseline" else f"_{request.param}"
    return import_module(separation.KERNEL + suffix)


@pytest.mark.parametrize("lo", [-45, -3, -1e-5, 0, 0.7, 12, 300])
def test_describe_matches_quadrature(kernel, lo):
    for width in 1e-12, 2e-5, 1e-3, 0.5, 7, 1e50:
        mode = np.clip(0, lo, lo + width)
        ends = max(lo - mode, -10), min(lo - mode + width, 40 / max(abs(mode), 4))
        zeroth, first, second = (
            integrate.fixed_quad(lambda t: t**k * np.exp(-t * (mode + t / 2)), *ends, n=400)[0]  # noqa: B023
            for k in range(3)
        )
        log_mass, mean, variance = kernel.describe(np.array([lo], float), np.array([width], float))
        slack = 1e-2 if width < 1e-9 else 1e-8  # the reference rounds lo + width
        assert log_mass == pytest.approx(np.log(zeroth) + stats.norm.logpdf(mode), abs=slack)
        assert mean == pytest.approx(mode + first / zeroth, abs=1e-8)
        assert variance == pytest.approx(second / zeroth - (first / zeroth) ** 2, abs=1e-6)


def test_factorise_puts_the_tightest_first(kernel):
    rng = np.random.default_rng(0)
    correlation, lo = np.corrcoef(rng.normal(size=(21, 40))), rng.normal(size=21)
    order, factor = kernel.factorise(correlation, lo, np.full(21, 1e50), 1e-8)
    assert order[0] == lo.argmax()
    np.testing.assert_allclose(factor, np.linalg.cholesky(correlation[np.ix_(order, order)]))
    assert kernel.factorise(np.ones((2, 2)), lo[:2], np.ones(2), 1e-8) is None


@pytest.mark.parametrize("far", [0, 15])
def test_weights_match_a_slow_version_and_stay_bounded(kernel, far):
    rng = np.random.default_rng(1)
    factor = np.eye(4) + np.tril(rng.uniform(-0.5, 0.5, (4, 4)), -1)
    lo, width = np.array([far, -1, -2, 0.5]), np.array([1e50, 2, 2.5, 1e50])
    tilt, bound = separation._saddle(factor, lo, width)
    multipliers = separation._multipliers(4)
    shifts = rng.integers(2**64, size=(4, separation.SHIFTS), dtype=np.uint64)
    lo = lo - factor @ tilt + [far, 0, 0, 0]

    points = np.arange(8, dtype=np.uint64) << np.uint64(61)
    u = np.abs((points[:, None, None] * multipliers[:, None] + shifts) / 2.0**63 - 1)
    drawn, logs = np.zeros_like(u), 0
    for i in range(4):
        a = lo[i] - factor[i] @ drawn
        drawn[:, i] = stats.truncnorm.ppf(u[:, i], a, a + width[i])
        log_mass = stats.norm.logpdf(drawn[:, i])
        log_mass -= stats.truncnorm.logpdf(drawn[:, i], a, a + width[i])
        logs = logs + log_mass - tilt[i] * drawn[:, i]
    assert logs.max() <= bound + 1e-6

    sums = kernel.weigh(factor, lo, width, tilt, logs.max(), multipliers, shifts, 0, 8)
    w = np.exp(logs - logs.max())
    expected = np.sum([w, w**2, (1 - w) ** 2, (1 - w) ** 4], axis=1)
    np.testing.assert_allclose(sums, expected, rtol=1e-6)
