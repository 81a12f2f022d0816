"""What the presolve finds, and the region that follows from it about any point."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hnr.bodies.algebra import EPS, product, row_lengths
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.hull import Hull
from hnr.bodies.parallel import Bundles
from hnr.bodies.proofs import Proof
from hnr.bodies.region import Region
from hnr.checks import Array

ON_ULPS = 4  # a point this close to a hyperplane is on it, as nearly as float64 allows


class Presolved(NamedTuple):
    """A polytope's `region`, with the user's constraints that it rests on.

    `equations` are independent and define the hull. Row `i` of the region is that of the bundles'
    leader `i`, divided by ``lengths[i]``. `extent` is the length of each row of its matrix.
    """

    region: Region
    equations: Sides
    bundles: Bundles
    lengths: Array
    extent: Array
    ray: Array | None = None
    proofs: tuple[Proof, ...] = ()

    @classmethod
    def of(
        cls,
        constraints: Constraints,
        equations: Sides,
        bundles: Bundles,
        x: Array,
        matrix: Array,
        log_det: float,
        first_line: int | None = None,
    ) -> "Presolved":
        """Take the coordinates `y` of ``matrix @ y + x``. Columns from `first_line` are lines."""
        A = product(constraints.rows(bundles.leaders), matrix)
        if first_line is not None:
            A[:, first_line:] = 0
        lengths = row_lengths(A)
        A /= lengths[:, None]
        lo, hi = bundles.limits(constraints.slack(bundles.sides, x))
        region = Region(matrix, x, log_det, A, lo / lengths, hi / lengths)
        return cls(region, equations, bundles, lengths, row_lengths(matrix))

    def onto_hull(self, constraints: Constraints, point: Array) -> Array:
        """Return a point of the body without the round-off that took it off the hull."""
        system, varies = constraints.system, self.extent > 0
        x = np.where(varies, point.clip(system.lb, system.ub), self.region.shift)
        miss = np.abs(constraints.slack(self.equations, x))
        if (miss <= ON_ULPS * constraints.noise(self.equations, x)).all():
            return x
        # Correct the variables that have the most room.
        room = np.minimum(np.minimum(x - system.lb, system.ub - x), self.extent + np.abs(x))
        hull = Hull.of(constraints, self.equations, room + EPS * self.extent).solutions
        placed = np.where(varies, hull.place(x), x)
        sides, leaders = self.bundles.sides, self.bundles.leaders
        slack = np.maximum(constraints.slack(sides, x), 0)
        moved = np.abs(constraints.slack(sides, placed) - slack)
        if (moved > slack / 2 + ON_ULPS * constraints.noise(sides, x)).any():
            # Ill-conditioned equations also slide the point along the hull, so slide it back.
            change = constraints.slack(leaders, placed) - constraints.slack(leaders, x)
            lo, hi = self.bundles.limits(slack + moved)
            weights = 1 / np.minimum(-lo, hi).clip(EPS * self.lengths)
            rows = self.region.A * (weights * self.lengths)[:, None]
            placed += self.region.matrix @ np.linalg.lstsq(rows, weights * change, rcond=None)[0]
        return placed

    def about(self, constraints: Constraints, origin: Array) -> Region:
        """Return the region about `origin`, with slacks from the user's data at that point."""
        x, sides = self.onto_hull(constraints, origin), self.bundles.sides
        slack = constraints.slack(sides, x)
        slack[(slack < 0) & (slack >= -ON_ULPS * constraints.noise(sides, x))] = 0
        lo, hi = self.bundles.limits(slack)
        return replace(self.region, shift=x, lo=lo / self.lengths, hi=hi / self.lengths)
