"""The default method: the paper's two steps on adaptive grids, then a guarded likelihood fit."""

from collections.abc import Callable

import numpy as np

from hnr.checks import Array
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram
from hnr.logconcave.path import shortest_path
from hnr.logconcave.pieces import Pieces, fit_pieces
from hnr.logconcave.refine import Refinement
from hnr.logconcave.spikes import without_spikes

LOWEST_SHARE = 0.1  # a line that ends at zero offers this share of its mean as a level instead
FEW_PIECES = 6  # spare ones for outliers; also a second fit, whose levels are less noisy
MOST_PIECES = 30  # the outline need only be rough, and its cost is the cube of this
ROUNDS = 16
REWARDS = (0.5, 0.25)  # these bridge a gap of 3 and of 5/3 times the mass beyond it
FALSE_ALARM = 1.0  # of n^(-1/2): the most mass that chance makes the fit leave out or move
TOO_WRONG = 1.5  # times a rival's distance; under 2, since sampling noise adds to distances


def fit_robust(histogram: Histogram) -> Curve:
    """Return a log-concave function that is close to the data, wherever one can be.

    The plain L1 projection drops whatever lies past a wide gap, so projections that bridge gaps
    compete with it. Were a rival the clean law, its distance would be the share of bad data. So
    it takes over if the fit at hand would then be wrong by nearly twice that share.
    """
    histogram = without_spikes(histogram)
    project = projection(histogram)
    plain = project(0.0)
    best = Refinement(histogram, [plain])
    [curve] = best.finish(ROUNDS)
    if not best.spoiled():
        return curve
    noise = histogram.size**-0.5
    if 1 - best.expected.sum() < FALSE_ALARM * noise:
        # A run may be an echo of the rough fit's own error. Then it goes when all data are trusted.
        trusting = Refinement(histogram, [curve], guarded=False)
        trusting.run(ROUNDS)
        if not trusting.spoiled() and _apart(trusting, best) < FALSE_ALARM * noise:
            trusting.guarded = True
            return trusting.finish(1)[0]
    distance = best.distance()
    for reward in REWARDS:
        rough = project(reward)
        # By the triangle inequality, a rival that wins differs by this much or more.
        if _beyond(rough, plain) < distance * TOO_WRONG / (1 + TOO_WRONG):
            break
        rival = Refinement(histogram, [rough])
        [rival_curve] = rival.finish(ROUNDS)
        if (theirs := rival.distance()) < min(distance, _apart(rival, best) / TOO_WRONG):
            best, curve, distance = rival, rival_curve, theirs
    return curve


def _beyond(curve: Curve, other: Curve) -> float:
    """Return the share of the mass of `curve` that lies outside the support of `other`."""
    nodes = np.union1d(curve.nodes, other.nodes[[0, -1]].clip(curve.nodes[0], curve.nodes[-1]))
    masses = Curve(nodes, np.interp(nodes, curve.nodes, curve.logs), curve.step).moments()[0]
    outside = (nodes[:-1] < other.nodes[0]) | (nodes[1:] > other.nodes[-1])
    return float(masses[outside].sum() / masses.sum())


def _apart(first: Refinement, second: Refinement) -> float:
    """Return the total variation between two fits."""
    p, q = first.expected, second.expected
    return float(np.abs(p / p.sum() - q / q.sum()).sum() / 2)


def projection(histogram: Histogram) -> Callable[[float], Curve]:
    """Return a function from a reward for mass to a rough, log-concave L1 projection of the data.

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
    return lambda reward: shortest_path(pieces, knots, levels, lambda _: edges, 1, reward)[0]


def _corners(pieces: Pieces) -> Array:
    """Return two rows: the place and the log-value of both ends of each piece that has mass."""
    lengths = np.diff(pieces.breaks)
    least = LOWEST_SHARE * (pieces.values + pieces.slopes * (lengths - pieces.step) / 2)
    heights = np.maximum([pieces.values, pieces.values + pieces.slopes * lengths], least)
    knots = np.array([pieces.breaks[:-1], pieces.breaks[1:]])
    return np.array([knots[heights > 0], np.log(heights[heights > 0])])
