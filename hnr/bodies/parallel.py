"""Merge inequalities that are parallel on the affine hull into two-sided rows."""

from dataclasses import dataclass

import numpy as np

from hnr.bodies.algebra import extent_of, row_lengths
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.system import Indices
from hnr.checks import Array

# Rows are parallel if the angle between them, once the body is round, is below this or their own
# round-off. Merging them then moves a facet by far less than draws may miss it by.
ANGLE = 1e-12
BLUR_ULPS = 4
WIDEST_ANGLE = 1e-6  # however noisy the rows are


@dataclass(frozen=True, eq=False)
class Bundles:
    """On the hull, each side's outward normal is `ratio` times that of ``leaders[bundle]``."""

    sides: Sides
    leaders: Sides
    bundle: Indices
    ratio: Array

    @classmethod
    def of(cls, constraints: Constraints, sides: Sides, probes: Array) -> "Bundles":
        """Group the sides by their rates of change along `probes`, random steps across the body."""
        rates = (constraints.matrix @ probes)[sides.row]
        length = np.copysign(row_lengths(rates), rates[:, 0])
        rates /= length[:, None]
        zero = sides._replace(limit=np.zeros(sides.size))
        blur = constraints.noise(zero, np.zeros(len(probes)), extent_of(probes))
        angle = np.minimum(ANGLE + BLUR_ULPS * blur / np.abs(length), WIDEST_ANGLE)
        order = rates[:, 0].argsort()
        rates, angle = rates[order], angle[order]
        first = np.ones(sides.size, bool)
        first[1:] = np.abs(rates[1:] - rates[:-1]).max(axis=1) > angle[1:] + angle[:-1]
        # Small angles must not add up along a run, so each side is held to its run's first.
        leader = first.nonzero()[0][first.cumsum() - 1]
        first |= np.abs(rates - rates[leader]).max(axis=1) > 2 * (angle + angle[leader])
        run = first.cumsum() - 1
        bundle = np.empty(sides.size, np.intp)
        bundle[order] = np.where(first, run, run[leader])
        # The least noisy side leads.
        ranked = order[np.lexsort((angle, bundle[order]))]
        leaders = ranked[bundle[ranked].searchsorted(np.arange(run[-1] + 1))]
        length *= sides.sign
        return cls(sides, sides.take(leaders), bundle, length / length[leaders][bundle])

    def nearest(self, slack: Array) -> Indices:
        """Return the sides that bind: in each bundle, the nearest one in each direction."""
        key = 2 * self.bundle + (self.ratio < 0)
        order = np.lexsort((slack / np.abs(self.ratio), key))
        first = np.ones(len(key), bool)
        first[1:] = key[order[1:]] != key[order[:-1]]
        return order[first]

    def limits(self, slack: Array) -> tuple[Array, Array]:
        """Return how far each leader's value may fall and rise, given the sides' `slack`."""
        room = np.full(2 * self.leaders.size, np.inf)
        np.minimum.at(room, 2 * self.bundle + (self.ratio < 0), slack / np.abs(self.ratio))
        return -room[1::2], room[::2]
