"""The piecewise linear fit of Theorem 11, which need not be log-concave.

This is the greedy merging of Acharya, Diakonikolas, Li and Schmidt, arXiv:1506.00671.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.logconcave import _kernels
from hnr.logconcave.histogram import Histogram

# Errors this close are tied, so that their order decides and not round-off. The unit is irrational,
# since errors are often round fractions.
TIED = 2.0**-19.5


class Pieces(NamedTuple):
    """A density that starts at `values` at each of the `breaks` but the last, with `slopes`."""

    breaks: Array
    values: Array
    slopes: Array
    step: float

    def table(self, knots: Array) -> Array:
        """Return a row for each break or knot: its place, the value and slope, the mass below."""
        x = np.union1d(self.breaks, knots)
        piece = np.searchsorted(self.breaks, x, side="right")
        slopes = np.concatenate([[0], self.slopes, [0]])[piece]
        values = np.concatenate([[0], self.values, [0]])[piece]
        values += slopes * (x - self.breaks[np.maximum(piece - 1, 0)])
        lengths = np.diff(x)
        masses = lengths * (values[:-1] + slopes[:-1] * (lengths - self.step) / 2)
        return np.column_stack([x, values, slopes, np.append(0, masses.cumsum())])


def fit_pieces(histogram: Histogram, *limits: int) -> list[Pieces]:
    """Return a fit with at most that many linear pieces for each of the falling `limits`.

    Each round pairs the pieces off and merges the pairs, but spares those that fit worst.
    """
    breaks, first, fits = np.arange(len(histogram.edges)), 0, []
    for most in limits:
        while (count := len(breaks) - 1) > most:
            errors = _lines(histogram, breaks[first::2].copy())[2]
            merged = min(max(len(errors) - most // 2, len(errors) // 2, 1), count - most)
            kept = np.ones(len(breaks), bool)
            kept[first + 1 + 2 * np.rint(errors / TIED).argsort(kind="stable")[:merged]] = False
            breaks, first = breaks[kept], 1 - first
        masses, tilts, _ = _lines(histogram, breaks)
        edges = histogram.edges[breaks]
        lengths = np.diff(edges)
        slopes = 2 * tilts * masses / lengths / lengths
        values = masses / lengths - slopes * (lengths - histogram.step) / 2
        fits.append(Pieces(edges, np.maximum(values, 0), slopes, histogram.step))
    return fits


def _lines(histogram: Histogram, breaks: NDArray[np.intp]) -> Array:
    out = np.empty((3, len(breaks) - 1))
    _kernels.fit_lines(histogram.edges, histogram.masses, breaks, out)
    return out
