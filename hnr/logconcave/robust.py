"""The default method: the paper's two steps on adaptive grids, then a guarded likelihood fit."""

import numpy as np

from hnr.checks import Array
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram
from hnr.logconcave.path import shortest_path
from hnr.logconcave.pieces import Pieces, fit_pieces
from hnr.logconcave.refine import Refinement

LOWEST_SHARE = 0.1  # a line that ends at zero offers this share of its mean as a level instead
FEW_PIECES = 6  # spare ones for outliers; also a second fit, whose levels are less noisy
MOST_PIECES = 30  # the outline need only be rough, and its cost is the cube of this
ROUNDS = 16


def fit_robust(histogram: Histogram) -> Curve:
    """Return a log-concave function that is close to the data, wherever one can be."""
    return Refinement(histogram, [outline(histogram)]).finish(ROUNDS)[0]


def outline(histogram: Histogram) -> Curve:
    """Return a rough L1 projection of the data onto log-concave functions of any mass.

    The knots are the breaks of piecewise linear fits, and the levels are their values there,
    from both sides. An edge may pass over knots, and so over a spike or a gap.
    """
    count = min(int(2.4 * histogram.size**0.2) + FEW_PIECES, MOST_PIECES)
    pieces, few = fit_pieces(histogram, count, FEW_PIECES)
    corners = np.hstack([_corners(pieces), _corners(few)])
    knots, levels = corners[:, corners[0].argsort(kind="stable")].copy()
    tails, heads = np.nonzero(knots[:, None] < knots)
    falls = (levels[tails] - levels[heads]) / (knots[heads] - knots[tails])
    order = falls.argsort(kind="stable")
    edges = tails[order], heads[order]
    return shortest_path(pieces, knots, levels, lambda _: edges, 1)[0]


def _corners(pieces: Pieces) -> Array:
    """Return two rows: the place and the log-value of both ends of each piece that has mass."""
    lengths = np.diff(pieces.breaks)
    least = LOWEST_SHARE * (pieces.values + pieces.slopes * (lengths - pieces.step) / 2)
    heights = np.maximum([pieces.values, pieces.values + pieces.slopes * lengths], least)
    knots = np.array([pieces.breaks[:-1], pieces.breaks[1:]])
    return np.array([knots[heights > 0], np.log(heights[heights > 0])])
