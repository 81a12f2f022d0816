"""Sharpen rough fits by maximum likelihood, without letting spoiled cells pull on them.

Each round finds the runs of cells whose counts the present fit cannot explain, and replaces
those counts by values near the fit's own. Then it refits, as in the EM algorithm. On clean data
no run is found, and the result is the likelihood's maximiser. Otherwise each spoiled cell pulls
with a bounded force, as in the L1 projection that the rounds start from.
"""

from collections.abc import Sequence

import numpy as np

from hnr.checks import Array
from hnr.logconcave import _kernels
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram

PULL = 0.15  # a spoiled cell counts as the fit's mass, more or less this share
# The ratios of data to fit that a run may have. The mildest two take over from 1 at 1 ± PULL.
RATIOS = np.array([1, 1e-3, 0.2, 0.5, 1 - 2 * PULL, 1 + 2 * PULL, 2, 4, 16, 1e3, 1e8])
ENTRY = 8.0  # the log-likelihood that a run must gain; clean data seldom offer as much
SWITCH = 2.0  # the same for a change of ratio within a run
TAIL_MASS = 0.02  # the most that each tail adds to a rough fit, so that it can grow outward
NEGLIGIBLE = 1e-3  # of one observation; a tail that holds less is cut off
SETTLED = 0.02  # of the sampling noise n^(-1/2); a round that moves less mass is the last
TOLERANCE = 1e-3  # of the sampling noise, on the likelihood's derivatives
OUTER = 1.0


class Component:
    """One log-concave function on the histogram's edges, positive on the cells `start:stop`."""

    def __init__(self, histogram: Histogram, rough: Curve) -> None:
        self.edges, self.step = histogram.edges, histogram.step
        self.start, self.stop = 0, len(histogram.masses)
        self.core = (self.edges[:-1] >= rough.nodes[0]) & (self.edges[1:] <= rough.nodes[-1])
        self.logs = np.interp(self.edges, rough.nodes, rough.logs)
        self.bends = np.zeros(len(self.edges), np.uint8)
        self.bends[np.searchsorted(self.edges, rough.nodes)] = 1

        # Each tail is as heavy as concavity allows, within TAIL_MASS.
        slopes = np.diff(rough.logs) / np.diff(rough.nodes)
        least = np.exp(rough.logs) / (TAIL_MASS * rough.moments()[0].sum())
        rates = max(slopes[0], least[0]), max(-slopes[-1], least[-1])
        self.logs -= rates[0] * np.maximum(rough.nodes[0] - self.edges, 0)
        self.logs -= rates[1] * np.maximum(self.edges - rough.nodes[-1], 0)
        self.moments = Curve(self.edges, self.logs, self.step).moments()

    def refit(self, masses: Array, size: float) -> None:
        """Maximise the likelihood of these cell masses, each spread as the present fit is."""
        floor = NEGLIGIBLE * min(1 / size, masses.sum())
        held = np.flatnonzero(masses > floor)
        if not held.size:
            return
        self.start, self.stop = held[0], held[-1] + 1
        cells, nodes = slice(self.start, self.stop), slice(self.start, self.stop + 1)
        weights, gains = np.zeros((2, self.stop + 1 - self.start))
        weights[:-1] = masses[cells] * self.moments[1, cells]
        weights[1:] += masses[cells] * self.moments[2, cells]
        tolerance = TOLERANCE / size**0.5
        logs, bends = self.logs[nodes], self.bends[nodes]
        _kernels.maximise(self.edges[nodes], weights, self.step, tolerance, logs, bends, gains)
        self.logs[: self.start] = self.logs[self.stop + 1 :] = -np.inf
        _kernels.segment_moments(self.edges, self.logs, self.step, self.moments)

    def curve(self) -> Curve:
        knots = self.start + np.flatnonzero(self.bends[self.start : self.stop + 1])
        return Curve(self.edges[knots], self.logs[knots], self.step)


class Refinement:
    """A sum of log-concave functions, on its way from the `rough` ones to the final fit."""

    def __init__(self, histogram: Histogram, rough: Sequence[Curve]) -> None:
        self.histogram = histogram
        self.components = [Component(histogram, curve) for curve in rough]
        self.expected = self._total()
        self._core = np.any([component.core for component in self.components], axis=0)

    def _total(self) -> Array:
        return sum((part.moments[0] for part in self.components), np.zeros(1))

    def _trusted(self) -> Array:
        """Return the cell masses, with those of spoiled runs drawn in to the fit's."""
        masses, size = self.histogram.masses, self.histogram.size
        states = np.empty(len(masses), np.intp)
        origins = np.empty((len(masses), len(RATIOS)), np.uint8)
        _kernels.likeliest_ratios(
            masses * size, self.expected * size, RATIOS, ENTRY, SWITCH, origins, states
        )
        if not states.any():
            return masses
        ratios = RATIOS[states]
        # A tail may always be lighter than the fit: only a gap within the core needs bridging.
        spoiled = (ratios > 1) | ((ratios < 1) & self._core)
        pulls = ratios.clip(1 - PULL, 1 + PULL)
        pulls[ratios > 3] = OUTER
        return np.where(spoiled, pulls * self.expected, masses)

    def run(self, rounds: int) -> None:
        """Refit until the fit settles, or `rounds` times."""
        size = self.histogram.size
        for self.rounds in range(rounds):
            trusted, before = self._trusted(), self.expected
            for component in self.components:
                shares = component.moments[0] / np.maximum(before, np.finfo(float).tiny)
                component.refit(shares * trusted, size)
            self.expected = self._total()
            if np.abs(self.expected - before).sum() < SETTLED / size**0.5:
                break

    def distance(self) -> float:
        return self.histogram.distance(self.expected / self.expected.sum())

    def curves(self) -> list[Curve]:
        return [component.curve() for component in self.components]
