"""What every method promises: a proper law, whatever the data's place, scale or form."""

import _thread
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logconcave.references import METHODS, REALS, assert_proper, draw, variation

import hnr
from hnr.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)
POINTS = np.linspace(-5, 12, 500)


@every_method
@given(x=st.lists(st.floats(-1e200, 1e200).map(lambda v: round(v, 200)), min_size=2, unique=True))
def test_any_reals_give_a_proper_law(options, x):
    assert_proper(hnr.fit_logconcave(x, **options))


@every_method
@given(
    pairs=st.lists(
        st.tuples(st.integers(-(2**52), 2**52) | st.integers(0, 9), st.floats(1e-200, 1e200)),
        min_size=1,
    )
)
def test_any_weighted_integers_give_a_proper_law(options, pairs):
    x, weights = zip(*pairs, strict=True)
    assert_proper(hnr.fit_logconcave(x, discrete=True, weights=weights, **options))


@every_method
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-9), (-3, 7.3), (0, 1e200)])
def test_fit_follows_a_shift_and_a_rescaling(options, shift, scale):
    x = draw(REALS["gamma"], 2000)
    x[:100] += 40
    plain, moved = (
        hnr.fit_logconcave(x, **options),
        hnr.fit_logconcave(shift + scale * x, **options),
    )
    assert moved.cdf(shift + scale * POINTS) == pytest.approx(plain.cdf(POINTS), abs=1e-5)
    assert moved.distance == pytest.approx(plain.distance, abs=1e-5)


@every_method
@pytest.mark.parametrize("discrete", [False, True])
def test_fit_follows_a_reflection(options, discrete):
    x = draw(REALS["gamma"], 500).round(0 if discrete else 9)
    plain, turned = (hnr.fit_logconcave(y, discrete=discrete, **options) for y in (x, -x))
    assert turned.sf(-POINTS[1:-1]) == pytest.approx(plain.cdf(POINTS[1:-1]), abs=1e-8)
    assert turned.distance == pytest.approx(plain.distance, abs=0.005)


@every_method
@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("factor", [1, 0.37, 1e-200])
def test_weights_act_as_counts_on_any_scale(options, discrete, factor):
    x = np.append(draw(REALS["gamma"], 3000), [30] * 200).round(0 if discrete else 1)
    values, counts = np.unique(x, return_counts=True)
    weights = np.append(counts, 0) * factor
    table = hnr.fit_logconcave(
        np.append(values, -50), weights=weights, discrete=discrete, **options
    )
    repeated = hnr.fit_logconcave(x, discrete=discrete, **options)
    assert table.cdf(POINTS) == pytest.approx(repeated.cdf(POINTS), abs=1e-6)


@every_method
def test_importance_weights_change_the_law(options):
    x = 1 + 2 * draw(REALS["normal"], 20_000)
    fit = hnr.fit_logconcave(x, weights=np.exp((x - 1) ** 2 / 8 - x**2 / 2), **options)
    assert variation(fit, REALS["normal"]) < (0.06 if "eps" in options else 0.02)


@every_method
def test_two_points_fit(options):
    fit = hnr.fit_logconcave([1.0, 3.0], **options)
    assert_proper(fit)
    assert fit.cdf([1.5, 2, 2.5]) == pytest.approx([0.25, 0.5, 0.75], abs=0.05)


@every_method
def test_constant_integers_give_a_point_mass(options):
    fit = hnr.fit_logconcave([7] * 30, discrete=True, **options)
    assert (fit.support(), fit.pmf(7), fit.var(), fit.distance) == ((7, 7), 1, 0, 0)


@every_method
def test_inputs_are_not_changed(options):
    x, weights = draw(REALS["normal"], 100), np.arange(100.0)
    x.flags.writeable = weights.flags.writeable = False
    hnr.fit_logconcave(x, weights=weights, **options)
    assert (x == draw(REALS["normal"], 100)).all() and (weights == np.arange(100)).all()


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        ([], {}, "empty"),
        ([2.5] * 9, {}, "constant"),
        ([1, 2], {"weights": [1, 0]}, "constant"),
        ([1, np.nan], {}, r"x\[1\] is NaN"),
        ([1, -np.inf], {}, r"x\[1\] is infinite"),
        (np.ma.masked_equal([1, 2, -999], -999), {}, "masked"),
        ([[1, 2], [3, 4]], {}, "vector"),
        (["a", "b"], {}, "real numbers"),
        ([0, 1e-310], {}, "rescale"),
        ([1, 2], {"weights": [1, -1]}, r"weights\[1\] is negative"),
        ([1, 2], {"weights": [0, 0]}, "all zero"),
        ([1, 2], {"weights": [1, 2, 3]}, "length 2"),
        ([1, 2.5], {"discrete": True}, "fraction"),
        ([1, 2**60], {"discrete": True}, r"2\^52"),
        ([1, 2], {"method": "best"}, "method must be one of"),
        ([1, 2], {"eps": 0.1}, "dks"),
        ([1, 2], {"method": "dks", "eps": 1e-3}, "smallest eps that fits is 0.025"),
        ([1, 2], {"method": "dks", "eps": 0}, "positive"),
        ([1, 2], {"method": "dks", "eps": 2}, "at most"),
    ],
)
def test_bad_input_names_its_cause(x, options, cause):
    with pytest.raises(InputError, match=cause):
        hnr.fit_logconcave(x, **options)


@pytest.mark.parametrize("method", ["robust", "mle"])
def test_memory_is_a_small_multiple_of_the_data(method):
    x = draw(REALS["normal"], 500_000)
    tracemalloc.start()
    hnr.fit_logconcave(x, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * x.nbytes


def test_threads_give_the_same_fit():
    x = draw(REALS["laplace"], 5000)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(hnr.fit_logconcave, [x] * 8))
    assert all(np.array_equal(fit.log_values, fits[0].log_values) for fit in fits)


def test_ctrl_c_stops_a_long_fit():
    x, timer = draw(REALS["normal"], 1000), threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        hnr.fit_logconcave(x, method="dks", eps=0.04)
