"""The paper's two steps, each against a slow reference, and then together."""

import itertools

import numpy as np
import pytest
from logconcave.references import INTEGERS, REALS, assert_proper, draw, is_discrete, variation

import hnr
from hnr.logconcave.dks import Grid, paper_grid, project
from hnr.logconcave.histogram import compress
from hnr.logconcave.pieces import Pieces, fit_pieces
from hnr.logconcave.sample import prepare


def histogram_of(x):
    with np.errstate(all="ignore"):
        return compress(prepare(x, None, False))


def density(pieces, x):
    i = (np.searchsorted(pieces.breaks, x, side="right") - 1).clip(0, len(pieces.values) - 1)
    inside = (pieces.breaks[0] <= x) & (x < pieces.breaks[-1])
    return inside * (pieces.values[i] + pieces.slopes[i] * (x - pieces.breaks[i]))


@pytest.mark.parametrize("step", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(12))
def test_shortest_path_matches_brute_force(step, seed):
    rng = np.random.default_rng(seed)
    breaks = np.array([-2.0, *np.sort(rng.choice(np.arange(1, 23), 3, replace=False)), 26])
    ends = rng.uniform(0, 1, (2, 4))
    pieces = Pieces(breaks, ends[0], (ends[1] - ends[0]) / np.diff(breaks), step)
    grid = Grid(np.arange(0.0, 25, 6), np.linspace(-2.4, 0.3, 4), np.array([3, 1, 0, -1, -2]))
    width = step or 0.01
    x = np.arange(-2, 26, width) + (0 if step else width / 2)
    target = density(pieces, x)

    def distance(knots, logs):
        inside = (knots[0] <= x) & (x < knots[-1])
        return width * np.abs(target - inside * np.exp(np.interp(x, knots, logs))).sum()

    least = min(
        distance(grid.knots[first : last + 1], grid.levels[list(path)])
        for first, last in itertools.combinations(range(5), 2)
        for path in itertools.product(range(4), repeat=last + 1 - first)
        if np.isin(np.diff(path), grid.rises).all() and (np.diff(path, 2) <= 0).all()
    )
    curve, found = project(pieces, grid)
    tolerance = 1e-9 if step else 1e-4
    assert found == pytest.approx(least, abs=tolerance)
    assert distance(curve.nodes, curve.logs) == pytest.approx(least, abs=tolerance)


def test_pieces_learn_a_law_that_is_not_log_concave():
    rng = np.random.default_rng(0)
    x = np.append(rng.triangular(0, 1, 1, 50_000), rng.uniform(3, 5, 50_000))
    histogram = histogram_of(x)
    [pieces] = fit_pieces(histogram, 10)
    t = np.linspace(-1, 6, 7001)
    fitted = density(pieces, (t - histogram.center) / histogram.scale) / histogram.scale
    truth = t * ((t > 0) & (t < 1)) + 0.25 * ((t > 3) & (t < 5))
    assert len(pieces.values) <= 10
    assert np.abs(fitted - truth).sum() * 0.001 / 2 < 0.01


def test_grids_are_those_of_proposition_9():
    histogram = histogram_of(draw(REALS["laplace"], 1000))
    knots, levels, rises = paper_grid(histogram, 0.1)
    k = 24  # log(1 / eps) / eps, rounded up
    assert len(knots) == k + 1 and np.ptp(np.diff(knots)) < 1e-12
    assert np.diff(levels) == pytest.approx(0.1 / k)
    odd_parts = [rise // (rise & -rise) for rise in rises.tolist() if rise]
    assert max(odd_parts) <= k and (np.diff(rises) < 0).all()


@pytest.mark.parametrize("law", [*REALS.values(), *INTEGERS.values()], ids=[*REALS, *INTEGERS])
def test_error_is_within_eps_despite_outliers(law):
    x = draw(law, 10_000)
    x[:500] += 200
    fit = hnr.fit_logconcave(x, discrete=is_discrete(law), method="dks", eps=0.1)
    assert_proper(fit)
    assert variation(fit, law) < 0.1


def test_default_eps_suits_the_sample():
    fit = hnr.fit_logconcave(draw(REALS["normal"], 500), method="dks")
    assert variation(fit, REALS["normal"]) < 0.1
