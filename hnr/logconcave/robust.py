"""The default method: the paper's two steps on adaptive grids, then a guarded likelihood fit."""

import numpy as np

from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram
from hnr.logconcave.path import shortest_path
from hnr.logconcave.pieces import fit_pieces
from hnr.logconcave.refine import Refinement

LOWEST_SHARE = 0.1  # a line that ends at zero offers this share of its mean as a level instead


def outline(histogram: Histogram) -> Curve:
    """Return a rough L1 projection of the data onto log-concave functions of any mass.

    The knots are the breaks of the piecewise linear fit, and the levels are its values there,
    from both sides. An edge may pass over knots, and so over a spike or a gap.
    """
    pieces = fit_pieces(histogram, int(min(2.4 * histogram.size**0.2, 24)) + 6)
    lengths = np.diff(pieces.breaks)
    means = pieces.values + pieces.slopes * (lengths - pieces.step) / 2
    knots = np.column_stack([pieces.breaks[:-1], pieces.breaks[1:]]).ravel()
    heights = np.column_stack([pieces.values, pieces.values + pieces.slopes * lengths])
    heights = np.maximum(heights, LOWEST_SHARE * means[:, None]).ravel()
    knots, levels = knots[heights > 0], np.log(heights[heights > 0])

    tails, heads = np.nonzero(knots[:, None] < knots)
    falls = (levels[tails] - levels[heads]) / (knots[heads] - knots[tails])
    order = falls.argsort(kind="stable")
    return shortest_path(pieces, knots, levels, lambda _: (tails[order], heads[order]), 1)[0]


def fit_robust(histogram: Histogram) -> Curve:
    """Return a log-concave function that is close to the data, wherever one can be."""
    refinement = Refinement(histogram, [outline(histogram)])
    refinement.run(30)
    return refinement.curves()[0]
