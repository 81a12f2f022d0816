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
SWITCH = 2.0  # the same for a change of ratio within a run
LENIENT_ROUNDS, LENIENCE = 2, 2.5  # at first the rough fit's own errors must not pass for runs
SETTLED = 0.02  # of the sampling noise n^(-1/2); a round that moves less mass is the last
OUTSIDE_MASS, OUTSIDE_RATIO = 0.02, 3  # outliers begin past all but this mass, at this ratio
INNER_SHARE, INNER_COUNT = 0.25, 6  # of the outliers on a side, that measure their density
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
        self._rounds = 0

    def _total(self) -> Array:
        return sum((part.moments[0] for part in self.components), np.zeros(1))

    def shares(self) -> list[Array]:
        """Return each component's part of the cell masses, with spoiled runs drawn in."""
        masses, total = self.histogram.masses, self.expected + self._background
        if self.guarded:
            entry = ENTRY * (LENIENCE if self._rounds < LENIENT_ROUNDS else 1)
            origins = np.empty((len(masses), len(RATIOS)), np.uint8)
            expected = total * self.histogram.size
            states = self._states
            _kernels.likeliest_ratios(self._counts, expected, RATIOS, entry, SWITCH, origins, states)
            if states.any():
                masses = self._drawn_in(total)
        shares = [masses * (part.moments[0] / np.maximum(total, TINY)) for part in self.components]
        if not self.guarded:  # where every density underflows, the least small one takes the cell
            lost = np.flatnonzero(total < TINY)
            owners = np.argmax([part.logs[lost] + part.logs[lost + 1] for part in self.components], 0)
            for i, share in enumerate(shares):
                share[lost] = masses[lost] * (owners == i)
        return shares

    def _drawn_in(self, expected: Array) -> Array:
        """Return the cell masses, with those of each run replaced."""
        pulls = PULLS[self._states]
        # A tail may always be lighter than the fit: only a gap in the core needs a bridge.
        spoiled = (pulls > 1) | ((pulls < 1) & self._core)
        if self._rounds >= LENIENT_ROUNDS:
            # A glaring spike or gap within the core says nothing of the law, and need not pull.
            runs = np.zeros(len(pulls), np.intp)
            (pulls[1:] != pulls[:-1]).cumsum(out=runs[1:])
            glaring = np.zeros(runs[-1] + 1, bool)
            glaring[runs[GLARING[self._states]]] = True
            glaring[runs[~self._core]] = glaring[0] = glaring[-1] = False
            pulls[glaring[runs]] = 1
        return np.where(spoiled, pulls * expected, self.histogram.masses)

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
            if self._find_background():
                self.run(rounds // 2)
            for component, masses in zip(self.components, self.shares(), strict=True):
                component.soften(masses)
            self.expected = self._total()
        return self.curves()

    def _find_background(self) -> bool:
        """Where outliers lie on both sides, allow for more of them under the fit. Say if they do.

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
            last = np.searchsorted(excess, max(INNER_SHARE * excess[-1], least))
            low, high = edges[min(cells[0], cells[last])], edges[max(cells[0], cells[last]) + 1]
            places.append((low + high) / 2)
            densities.append(excess[last] / (high - low))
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
