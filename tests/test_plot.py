"""The pictures show the right things, and names as they are."""

import numpy as np
import pytest

import hnr
from hnr import plot
from hnr.errors import InputError

matplotlib = pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def pyplot():
    matplotlib.use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def titles(figure):
    return [ax.get_title() for ax in figure.axes if ax.get_title()]


def test_names_stay_text_and_a_fixed_coordinate_shows(tmp_path):
    names = [r"$\frac{$", "<script>\0", "水"]
    trace = hnr.Trace(np.random.default_rng(0).random((2, 200, 3)) * [1, 1, 0], names)
    figure = plot.plot_trace(trace, managed=False)
    plot.save(figure, str(tmp_path / "a.SVG"))
    assert (len(figure.axes), titles(figure)) == (6, [r"$\frac{$", "<script> ", "水"])
    assert "<script>" not in (tmp_path / "a.SVG").read_text(encoding="utf-8")


def test_a_wide_trace_shows_coordinates_that_differ(pyplot):
    draws = np.zeros((2, 100, 300))
    draws[:, :, 10:15] = np.random.default_rng(0).random((2, 100, 5))
    draws[:, :, 100:] = 9 * draws[:, :, 10:11]
    trace = hnr.Trace(draws)
    assert titles(trace.plot()) == ["x11", "x12", "x13", "x14", "x100"]
    assert titles(trace.plot(["x12", 0])) == ["x12", "x0"]
    with pytest.raises(InputError, match="past hnr's limit"):
        trace.plot(range(300))


@pytest.mark.parametrize("discrete", [False, True])
def test_the_curve_is_the_fit(pyplot, discrete):
    fit = hnr.fit_logconcave(np.random.default_rng(0).poisson(9, 500), discrete=discrete)
    ax = fit.plot()
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, fit.pmf(x) if discrete else fit.pdf(x))
    assert ax.get_ylim()[0] == 0


def test_far_outliers_do_not_squeeze_the_picture():
    values = np.r_[np.random.default_rng(0).normal(size=900), np.full(100, 1e6)]
    (ax,) = plot.fit_figure(hnr.fit_logconcave(values), values, "x").axes
    assert ax.get_xlim()[1] < 10
    assert ax.get_legend().get_title().get_text() == "100 off the scale"
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.9)
