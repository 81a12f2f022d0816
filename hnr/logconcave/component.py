"""One log-concave function on a histogram's edges, and the steps that improve it."""

import numpy as np

from hnr.checks import Array
from hnr.logconcave import _kernels
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram

TAIL_MASS = 0.015  # the most that each tail adds to a rough fit, so that it can grow outward
NEGLIGIBLE = 1e-3  # of one observation; a tail that holds less is cut off
TOLERANCE = 1e-3  # of the sampling noise n^(-1/2), on the likelihood's derivatives
SOFTNESS = (20.0, 5.0)  # n f bend^2 width^3, to which a kink's cost in likelihood is proportional
CORNER = 0.6  # kinks that hold this share of the curvature in one place are a true corner
SOFTENING_COST = 0.35  # log-likelihood for each knot; a smooth law's fit has about this to spare


class Component:
    """A log-concave function that is positive on the cells `start:stop`.

    `logs` are its log-values at the edges, and `bends` marks its knots. `moments` are those of
    the cells, and `core` marks the cells that the `rough` fit covered.
    """

    def __init__(self, histogram: Histogram, rough: Curve) -> None:
        self.edges, self.step, self.size = histogram.edges, histogram.step, histogram.size
        self.start, self.stop = 0, len(histogram.masses)
        nodes, logs = rough.nodes, rough.logs
        self.core = (self.edges[:-1] >= nodes[0]) & (self.edges[1:] <= nodes[-1])
        self.bends = np.zeros(len(self.edges), np.uint8)
        self.bends[np.searchsorted(self.edges, nodes)] = 1

        # The first round weighs the data by generous tails, along the chords from the mode.
        # Newton's method needs a concave start, whose tails are at least as steep as the ends.
        ends, top = [0, -1], logs.argmax()
        least = np.exp(logs[ends]) / (TAIL_MASS * rough.mass())
        chords = (logs[top] - logs[ends]) / np.abs(nodes[top] - nodes[ends])
        slopes = (np.diff(logs) / np.diff(nodes))[ends] * [1, -1]
        beyond = np.maximum([nodes[0] - self.edges, self.edges - nodes[-1]], 0)
        inside = np.interp(self.edges, nodes, logs)
        self.logs = inside - np.maximum(slopes, least) @ beyond
        generous = inside - np.fmax(chords, least) @ beyond
        self.moments = Curve(self.edges, generous, self.step).moments()

    def curve(self) -> Curve:
        knots = self.start + np.flatnonzero(self.bends[self.start : self.stop + 1])
        return Curve(self.edges[knots], self.logs[knots], self.step)

    def _on_edges(self, masses: Array) -> Array:
        """Share each cell's mass between its edges, as if it were spread like the present fit."""
        cells = slice(self.start, self.stop)
        weights = np.zeros(self.stop + 1 - self.start)
        weights[:-1] = masses[cells] * self.moments[1, cells]
        weights[1:] += masses[cells] * self.moments[2, cells]
        return weights

    def refit(self, masses: Array) -> None:
        """Maximise the likelihood of these cell masses."""
        own = masses[self.start : self.stop]
        held = self.start + (own > NEGLIGIBLE * min(1 / self.size, own.sum())).nonzero()[0]
        if not held.size:
            return
        self.start, self.stop = held[0], held[-1] + 1
        span, weights = slice(self.start, self.stop + 1), self._on_edges(masses)
        edges, logs, bends = self.edges[span], self.logs[span], self.bends[span]
        tolerance = TOLERANCE / self.size**0.5
        _kernels.maximise(edges, weights, self.step, tolerance, logs, bends, np.empty(len(edges)))
        self.logs[: self.start] = self.logs[self.stop + 1 :] = -np.inf
        _kernels.segment_moments(self.edges, self.logs, self.step, self.moments)

    def soften(self, masses: Array) -> None:
        """Spread each kink over three knots, unless the likelihood of `masses` objects.

        The likelihood gathers a smooth law's curvature at a few chance places. Spreading it
        again takes a tenth or more off the error. A true corner costs too much to spread.
        """
        nodes, values, _ = self.curve()
        if len(nodes) < 3:
            return
        span = slice(self.start, self.stop + 1)
        edges, logs, weights = self.edges[span], self.logs[span], self._on_edges(masses)
        before = self.moments[0, self.start : self.stop]
        kinks, lengths = nodes[1:-1], np.diff(nodes)
        bends = np.maximum(-np.diff(np.diff(values) / lengths), 0)
        heights = np.exp(values[1:-1])
        sharpness = heights * bends
        room = np.minimum(kinks - edges[0], edges[-1] - self.step - kinks)
        room = 0.7 * np.minimum(room, np.maximum(lengths[:-1], lengths[1:]))
        for softness in SOFTNESS:
            widths = np.fmin(np.cbrt(softness * heights / (self.size * sharpness**2)), room)
            near = np.abs(kinks[:, None] - kinks) <= widths[:, None]
            widths[near @ sharpness > CORNER * sharpness.sum()] = 0
            sides = np.searchsorted(edges, [kinks - widths, kinks + widths])
            sides[0] -= edges[sides[0]] > kinks - widths
            left, right = edges[sides]
            # Taking a tent away moves a share of the bend from its apex to its feet: two thirds,
            # or less where the nearest edges lie further out than the width.
            moved = 2 / 3 * bends * widths**2 / ((kinks - left) * (right - kinks) * (right - left))
            x = edges[:, None]
            tents = np.minimum((x - left) * (right - kinks), (right - x) * (kinks - left)).clip(0)
            softer = logs - tents @ np.where(widths > 0, moved, 0)
            softer = self._matched(softer, before)
            after = Curve(edges, softer, self.step).moments()[0]
            cost = weights @ (logs - softer) - before.sum() + after.sum()
            if self.size * abs(cost) < SOFTENING_COST * len(kinks):
                self.logs[span], self.bends[self.start + sides] = softer, 1
                _kernels.segment_moments(self.edges, self.logs, self.step, self.moments)
                return

    def _matched(self, logs: Array, masses: Array) -> Array:
        """Return `logs`, tilted and stretched by a Newton step toward these cell masses."""
        edges = self.edges[self.start : self.stop + 1]
        own = Curve(edges, logs, self.step).moments()[0]
        basis = np.array([np.ones(len(edges)), edges - edges[logs.argmax()], logs - logs.max()])
        cells = (basis[:, :-1] + basis[:, 1:]) / 2
        gram = (cells * own) @ cells.T
        gram += np.diag(1e-9 * gram.diagonal() + np.finfo(float).tiny)  # a line is its own tilt
        shift = np.linalg.solve(gram, cells @ (masses - own))
        return logs + shift @ basis if shift[2] > -1 else logs
