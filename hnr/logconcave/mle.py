"""The exact maximum likelihood estimate, at the cost of a few passes over the data."""

import numpy as np

from hnr.logconcave import _kernels
from hnr.logconcave.curves import Curve
from hnr.logconcave.sample import Sample

TOLERANCE = 1e-10  # on the likelihood's derivative along any tent of unit height
FIRST_NODES = 512
SPLIT = 8  # parts into which a stretch of data is cut when it may hide a knot


def maximum_likelihood(sample: Sample) -> Curve:
    """Return the log-concave function of greatest likelihood. Its knots are among the data.

    Knots are sought among a few of the values first. Between two of those, the gain of a new
    knot exceeds the gains at the ends by at most a quarter of mass times length, so only the
    stretches that fail this bound need a closer look.
    """
    values, masses, step = sample.values, sample.masses, sample.step
    if step:
        values, masses = np.append(values, values[-1] + step), np.append(masses, 0.0)
    chosen = np.unique(np.linspace(0, len(values) - 1, FIRST_NODES).round().astype(np.intp))
    knots = chosen[[0, -1]]
    knot_logs = np.full(2, -np.log(values[-1] - values[0]))
    while True:
        nodes = values[chosen]
        weights, gains, inner = np.empty(len(nodes)), np.empty(len(nodes)), np.empty(len(nodes) - 1)
        _kernels.bin_linearly(values, masses, chosen, weights, inner)
        logs, bends = np.empty(len(nodes)), np.zeros(len(nodes), np.uint8)
        at = np.searchsorted(chosen, knots)
        logs[at], bends[at] = knot_logs, 1
        _kernels.maximise(nodes, weights, step, TOLERANCE, logs, bends, gains)
        knots, knot_logs = chosen[bends > 0], logs[bends > 0]

        bound = np.maximum(gains[:-1], gains[1:]) + inner * np.diff(nodes) / 4
        doubtful = np.flatnonzero((bound > 0) & (inner > TOLERANCE))
        if not doubtful.size:
            return Curve(values[knots], knot_logs, step)
        spans = chosen[doubtful + 1] - chosen[doubtful]
        cuts = chosen[doubtful, None] + spans[:, None] * np.arange(1, SPLIT) // SPLIT
        merged = np.sort(np.append(chosen, cuts))
        chosen = merged[np.diff(merged, prepend=-1) > 0]
