"""The algorithm of Theorem 3 as stated, on the grids of Proposition 9.

`eps`, k, S and T are the paper's: the accuracy, the number of intervals, the log-densities and
their differences. The constants that it leaves open are 1, except where one is named here.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hnr import checks
from hnr.checks import Array
from hnr.errors import InputError
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram
from hnr.logconcave.path import Edges, shortest_path
from hnr.logconcave.pieces import Pieces, fit_pieces

TOP_LEVEL = math.log(6)  # Lemmas 5 and 6 bound the density by 6 over the interquartile range
PIECES = 6  # times eps^(-1/2), for Theorem 12
DEFAULT_EPS = 0.06  # about 1e8 edges, which take a second or two
COARSEST_DEFAULT_EPS = 0.1
COARSEST_EPS = 0.5
FINEST_EPS = 0.025  # 1e10 edges; with the bits that record the path, they take 2 GB


class Grid(NamedTuple):
    """The `knots`, the evenly spaced `levels` (S) and the falling `rises` (T) in steps of those."""

    knots: Array
    levels: Array
    rises: NDArray[np.intp]


def check_eps(eps: float) -> float:
    """Return `eps` as a float, unless its graph would be empty or exhaust memory."""
    eps = checks.positive("eps", eps)
    if eps < FINEST_EPS:
        raise InputError(
            f"eps={eps:g} needs too much memory, since the graph grows as eps^-4; "
            f'the smallest eps that fits is {FINEST_EPS} (method="robust" needs none)'
        )
    if eps > COARSEST_EPS:
        raise InputError(f"eps must be at most {COARSEST_EPS}, not {eps:g}")
    return eps


def fit_dks(histogram: Histogram, eps: float | None) -> Curve:
    """Return a log-concave function within O(OPT + eps) of the data's law."""
    if eps is None:  # n samples allow eps = n^(-2/5)
        eps = min(max(histogram.size**-0.4, DEFAULT_EPS), COARSEST_DEFAULT_EPS)
    [pieces] = fit_pieces(histogram, math.ceil(PIECES / math.sqrt(eps)))
    grid = paper_grid(histogram, eps)
    curve, _ = project(pieces, grid)
    if len(curve.nodes) == 1:  # no path beats zero, so OPT is large and any law will do
        return Curve(grid.knots[[0, -1]], np.zeros(2), histogram.step)
    return curve


def paper_grid(histogram: Histogram, eps: float) -> Grid:
    """Return the grids of Proposition 9, placed by the median and the interquartile range."""
    below = np.append(0, histogram.masses.cumsum())
    low, median, high = np.interp([0.25, 0.5, 0.75], below, histogram.edges)
    spread, span = max(high - low, histogram.step), math.log(1 / eps)
    k = math.ceil(span / eps)
    width = 2 * span * spread / k
    if histogram.step:
        median, width = np.floor(median), np.ceil(width)
    knots = median + width * (np.arange(k + 1) - k // 2)
    # No shortest path enters an interval that lies beyond the data.
    knots = knots[(knots > histogram.edges[0] - width) & (knots < histogram.edges[-1] + width)]

    unit = eps / k
    multiples = np.arange(math.ceil(-2 * span / unit), math.floor(TOP_LEVEL / unit) + 1)
    rises = np.unique(np.outer(np.arange(-k, k + 1), 2 ** np.arange(len(multiples).bit_length())))
    rises = rises[np.abs(rises) < len(multiples)][::-1]
    return Grid(knots, multiples * unit - math.log(spread), rises.astype(np.intp))


def project(pieces: Pieces, grid: Grid) -> tuple[Curve, float]:
    """Return the concave path on `grid` that is nearest to `pieces`, and its L1 distance."""
    count = len(grid.levels)
    vertices = np.arange((len(grid.knots) - 1) * count).reshape(-1, count)

    def batch(i: int) -> Edges:
        rise = grid.rises[i]
        tails = vertices[:, max(-rise, 0) : count - max(rise, 0)].ravel()
        return tails, tails + (count + rise)

    knots, levels = np.repeat(grid.knots, count), np.tile(grid.levels, len(grid.knots))
    return shortest_path(pieces, knots, levels, batch, len(grid.rises))
