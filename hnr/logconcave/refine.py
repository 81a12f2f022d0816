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
from hnr.logconcave.component import Component
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram

PULL = 0.25  # a spoiled cell counts as the fit's mass, more or less this share
# The ratios of data to fit that a run may have. The mildest two take over from 1 near 1 ± PULL.
RATIOS = np.array([1, 1e-3, 0.2, 0.55, 1.54, 2.5, 5, 20, 1e3, 1e8])
PULLS = RATIOS.clip(1 - PULL, 1 + PULL)
GLARING = np.abs(np.log(RATIOS)) > np.log(2)
ENTRY = 10.0  # the log-likelihood that a run must gain; clean data seldom offer as much
SWITCH = 2.5  # the same for a change of ratio within a run
LENIENT_ROUNDS, LENIENCE = 2, 2.5  # at first the rough fit's own errors must not pass for runs
SETTLED = 0.02  # of the sampling noise n^(-1/2); a round that moves less mass is the last
OUTSIDE_MASS, OUTSIDE_RATIO = 0.02, 3  # outliers begin past all but this mass, at this ratio
INSIDE_MASS = 0.005  # a spike is within the fit if this much lies on each side of it
INNER_SHARE, INNER_COUNT = 0.25, 4  # of the outliers on a side, that measure their density
HEAVY_TAIL = 4.0  # their 90th percentile over their median: 3.3 if exponential, 6 up if Cauchy
UNSEEN = 12.0  # the support ends where the density is this many nats under 1/n of its top
TINY = np.finfo(float).tiny


class Refinement:
    """A sum of log-concave functions, on its way from the `rough` ones to the final fit.

    Unless `guarded`, it trusts every cell. `expected` is its mass in each.
    """

    def __init__(self, histogram: Histogram, rough: Sequence[Curve], guarded: bool = True) -> None:
        self.histogram, self.guarded = histogram, guarded
        self.components = [Component(histogram, curve) for curve in rough]
        self.expected = self._total()
        self._core = np.any([component.core for component in self.components], axis=0)
        self._counts = histogram.masses * histogram.size
        self._background = np.zeros(len(self._counts))
        self._states = np.zeros(len(self._counts), np.intp)
        self._ignored = np.empty(0, np.intp)
        self._rounds = 0

    def _total(self) -> Array:
        return sum((part.moments[0] for part in self.components), np.zeros(1))

    def spoiled(self) -> bool:
        """Find the runs of cells that the fit cannot explain, and say if there are any."""
        entry = ENTRY * (LENIENCE if self._rounds < LENIENT_ROUNDS else 1)
        expected = (self.expected + self._background) * self.histogram.size
        origins, states = np.empty((len(expected), len(RATIOS)), np.uint8), self._states
        _kernels.likeliest_ratios(
            self._counts, expected, RATIOS, entry, SWITCH, PULL, origins, states
        )
        return bool(states.any())

    def shares(self) -> list[Array]:
        """Return each component's part of the cell masses, with spoiled runs drawn in."""
        masses, total = self.histogram.masses, self.expected + self._background
        if self.guarded and self.spoiled():
            masses = self._drawn_in(total)
        shares = [masses * (part.moments[0] / np.maximum(total, TINY)) for part in self.components]
        if not self.guarded:  # where every density underflows, the least small one takes the cell
            lost = np.flatnonzero(total < TINY)
            owners = np.argmax(
                [part.logs[lost] + part.logs[lost + 1] for part in self.components], 0
            )
            for i, share in enumerate(shares):
                share[lost] = masses[lost] * (owners == i)
        return shares

    def _drawn_in(self, expected: Array) -> Array:
        """Return the cell masses, with those of each run replaced."""
        pulls = PULLS[self._states]
        # A tail may always be lighter than the fit: only a gap in the core needs a bridge.
        spoiled = (pulls > 1) | ((pulls < 1) & self._core)
        masses = np.where(spoiled, pulls * expected, self.histogram.masses)
        masses[self._ignored] = expected[self._ignored]
        return masses

    def run(self, rounds: int) -> None:
        """Refit until the fit settles, or `rounds` times."""
        for _ in range(rounds):
            for component, masses in zip(self.components, self.shares(), strict=True):
                component.refit(masses)
            before, self.expected = self.expected, self._total()
            self._rounds += 1
            moved = np.abs(self.expected - before).sum()
            if moved < SETTLED / self.histogram.size**0.5 and self._rounds > LENIENT_ROUNDS:
                break

    def finish(self, rounds: int) -> list[Curve]:
        """Run to the end, and return the functions."""
        self.run(rounds)
        if self.guarded:
            if self._states.any() and self._find_background() | self._find_spikes():
                self.run(rounds // 2)
            for component, masses in zip(self.components, self.shares(), strict=True):
                component.soften(masses)
            self.expected = self._total()
            drop = np.log(self.histogram.size) + UNSEEN
            return [curve.trimmed(drop) for curve in self.curves()]
        return self.curves()

    def _find_spikes(self) -> bool:
        """Take glaring spikes and gaps within the fit for missing data. Say if there are any.

        They say nothing of the law, so even their bounded pull is a bias.
        """
        pulls = PULLS[self._states]
        starts = np.flatnonzero(np.diff(pulls, prepend=0))
        stops = np.append(starts[1:], len(pulls))
        below = np.append(0, self.expected.cumsum() / self.expected.sum())
        ignored = np.logical_or.reduceat(GLARING[self._states], starts)
        ignored &= (below[starts] > INSIDE_MASS) & (below[stops] < 1 - INSIDE_MASS)
        self._ignored = np.flatnonzero(ignored.repeat(stops - starts))
        return bool(ignored.any())

    def _find_background(self) -> bool:
        """If both sides have heavy tails of outliers, allow for more under the fit, and say so.

        Between the sides their density b is taken to have 1 / sqrt(b) linear. That is the least
        that any law with tails as light as Cauchy's allows.
        """
        edges, masses = self.histogram.edges, self.histogram.masses
        outside = (PULLS[self._states] > 1) & (masses > OUTSIDE_RATIO * self.expected)
        if not outside.any():
            return False
        below = self.expected.cumsum() / self.expected.sum()
        lower = np.flatnonzero(outside & (below < OUTSIDE_MASS))
        upper = np.flatnonzero(outside & (below > 1 - OUTSIDE_MASS))
        if not lower.size or not upper.size:
            return False
        places, densities, outliers = [], [], 0.0
        for cells in (np.arange(lower[-1], -1, -1), np.arange(upper[0], len(masses))):
            excess = np.maximum.accumulate((masses - self.expected)[cells].cumsum())
            least = INNER_COUNT / self.histogram.size
            if excess[-1] < least:
                return False
            inner = max(INNER_SHARE * excess[-1], least)
            ranks = np.searchsorted(excess, [inner, 0.5 * excess[-1], 0.9 * excess[-1]])
            outward = int(cells[-1] > lower[-1])
            start = edges[cells[0] + 1 - outward]
            near, median, far = edges[cells[ranks] + outward] - start
            if far / median < HEAVY_TAIL:
                return False
            places.append(start + near / 2)
            densities.append(excess[ranks[0]] / abs(near))
            outliers += excess[-1]
        roots = np.interp((edges[:-1] + edges[1:]) / 2, places, np.array(densities) ** -0.5)
        background = np.diff(edges) / roots**2
        # No more is taken from under the fit than is in plain sight beside it.
        hidden = np.minimum(background, self.expected).sum()
        self._background = background * min(1, outliers / hidden)
        return True

    def distance(self) -> float:
        return self.histogram.distance(self.expected / self.expected.sum())

    def curves(self) -> list[Curve]:
        return [component.curve() for component in self.components]
