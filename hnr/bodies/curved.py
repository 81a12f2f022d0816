"""The centre of a polytope that is cut by ellipsoids, by a barrier method on its affine hull."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hnr.bodies.algebra import native, product, row_lengths, whitening
from hnr.bodies.constraints import RESOLVED_ULPS, Constraints
from hnr.bodies.ellipsoid import Ellipsoid
from hnr.bodies.hull import Hull
from hnr.bodies.interior import CENTRED, is_inside, line_search
from hnr.bodies.presolved import ON_ULPS, Presolved
from hnr.bodies.proofs import OVERLAP_ULPS
from hnr.bodies.region import Region
from hnr.bodies.system import listing
from hnr.checks import Array
from hnr.errors import EmptyError, PrecisionError

STEPS = 1000  # a few for each digit between the polytope's size and the ellipsoids' round-off
PRESSURE_GROWTH = 20.0
PRESSING_SHARE = 1e-3  # of the largest force on the point, for a row to be named in an error


def with_quadrics(region: Region, ellipsoids: Sequence[Ellipsoid]) -> Region:
    """Return `region` with its part of each ellipsoid, which must hold its origin."""
    quadrics = []
    for ellipsoid in ellipsoids if region.dim else ():
        M, q = ellipsoid.whiten(region.matrix), ellipsoid.whiten(region.shift - ellipsoid.center)
        if region.dim < len(q):
            stacked = np.column_stack([M, q])
            R = native(M.size * region.dim, lambda: np.linalg.qr(stacked, mode="r"))  # noqa: B023
            radius = np.sqrt((1 - R[-1, -1]) * (1 + R[-1, -1]))
            M, q = R[:-1, :-1] / radius, R[:-1, -1] / radius
        quadrics.append((M, q))
    return replace(region, quadrics=tuple(quadrics))


class Barrier:
    """A point `x` inside the polytope, and a `level` above each ellipsoid's squared radius there.

    The columns of `matrix` span the hull, and follow the barrier's own ellipsoid.
    """

    def __init__(
        self, constraints: Constraints, flat: Presolved, ellipsoids: Sequence[Ellipsoid]
    ) -> None:
        self.constraints, self.flat, self.ellipsoids = constraints, flat, ellipsoids
        self.sides = flat.bundles.sides
        self.x, self.matrix, self.level = flat.region.shift, flat.region.matrix, 1.0
        self.sides = self.sides.take(flat.bundles.nearest(constraints.slack(self.sides, self.x)))
        self.rows = constraints.rows(self.sides)
        scale = np.min([flat.extent, *(ellipsoid.extent for ellipsoid in ellipsoids)], axis=0)
        hull = Hull.of(constraints, flat.equations, scale)
        self.hull, self.log_det = hull.solutions, hull.log_det(constraints)
        self.noise = 2 * max(ellipsoid.blur for ellipsoid in ellipsoids)
        self.force = np.zeros(self.sides.size)
        for ellipsoid in () if flat.equations.size else ellipsoids:
            x = ellipsoid.center
            inside = is_inside(constraints, self.sides, x, constraints.slack(self.sides, x))
            if inside and self.height(x) < self.height(self.x):
                self.x = x

    def height(self, x: Array) -> float:
        """Return the largest squared radius of `x` in any ellipsoid."""
        return max(float(np.sum(e.whiten(x - e.center) ** 2)) for e in self.ellipsoids)

    def solve(self) -> Presolved:
        """Return the polytope in the intersection's coordinates, which may be none at all."""
        try:
            solid = self.enter()
            if solid:
                self.centre()
        except np.linalg.LinAlgError:
            raise self.undecided() from None
        flat, system = self.flat, self.constraints.system
        x = self.x.clip(system.lb, system.ub)
        if not solid:
            none = np.empty(0)
            point = Region(np.empty((len(x), 0)), x, 0.0, np.empty((0, 0)), none, none)
            return flat._replace(region=point)
        volume = self.log_det + float(np.linalg.slogdet(self.matrix[self.hull.free])[1])
        return Presolved.of(self.constraints, flat.equations, flat.bundles, x, self.matrix, volume)

    def enter(self) -> bool:
        """Lower the level below 1, and return True; or return False at a single point.

        Ellipsoids are strictly convex, so an intersection with no interior is a point.
        """
        height = self.height(self.x)
        if not self.flat.region.dim:
            if height > 1 + OVERLAP_ULPS * self.noise:
                raise self.empty()
            return False
        self.level = 2 * height
        pressure, terms = 1 / max(height, 1), self.sides.size + len(self.ellipsoids)
        for _ in range(STEPS):
            if self.height(self.x) < 1 - 2 * RESOLVED_ULPS * self.noise:
                return True
            decrement, fall = self.step(pressure)
            if decrement > CENTRED:
                continue
            # On the central path the level is within terms / pressure of its least value.
            if self.level - 2 * terms / pressure > 1 + OVERLAP_ULPS * self.noise:
                raise self.empty()
            if fall < RESOLVED_ULPS * self.noise:
                self.step(pressure)
                least = self.level - self.step(pressure)[1]
                if least < 1 - ON_ULPS * self.noise:
                    break
                if least > 1 + OVERLAP_ULPS * self.noise:
                    raise self.empty()
                return False
            pressure *= min(PRESSURE_GROWTH, 2 * fall / (RESOLVED_ULPS * self.noise))
        raise self.undecided()

    def centre(self) -> None:
        self.level = 1.0
        if not any(self.step(None)[0] < CENTRED for _ in range(STEPS)):
            raise self.undecided()
        slack = self.constraints.slack(self.sides, self.x)
        noise = self.constraints.noise(self.sides, self.x, row_lengths(self.matrix))
        if (slack < RESOLVED_ULPS * noise).any():
            raise self.undecided()

    def step(self, pressure: float | None) -> tuple[float, float]:
        """Take a Newton step on ``pressure * level`` plus the barrier; with None, keep the level.

        Returns the Newton decrement, and how far the level would fall at infinite pressure.
        """
        slack, dim = self.constraints.slack(self.sides, self.x), self.matrix.shape[1]
        offsets = [e.whiten(self.x - e.center) for e in self.ellipsoids]
        room = self.level - np.array([offset @ offset for offset in offsets])
        if not min(slack.min(initial=1), room.min()) > 0:
            raise self.undecided()
        maps = [e.whiten(self.matrix) for e in self.ellipsoids]
        slopes = np.array([2 * offset @ M for offset, M in zip(offsets, maps, strict=True)])
        # Each row is the relative loss of one slack, for a unit step in each coordinate.
        losses = np.vstack(
            [product(self.rows, self.matrix) / slack[:, None], slopes / room[:, None]]
        )
        bends = [M * np.sqrt(2 / c) for M, c in zip(maps, room, strict=True)]
        rows = np.vstack([losses, *bends])
        if pressure is not None:
            rows = np.column_stack([rows, np.zeros(len(rows))])
            rows[len(slack) : len(losses), -1] = -1 / room
        gradient = rows[: len(losses)].sum(axis=0)
        gradient[dim:] += pressure or 0
        frame = whitening(rows)[0]
        whitened = gradient @ frame
        step = -frame @ whitened
        change, rise = -rows[: len(losses)] @ step, float(step[dim:].sum())
        # Along the step an ellipsoid's slack is a quadratic, whose factors act as two rows.
        half = change[len(slack) :] / 2
        root = np.sqrt(half**2 + np.array([np.sum((B @ step[:dim]) ** 2) / 2 for B in bends]))
        change = np.concatenate([change[: len(slack)], half + root, half - root])
        length = line_search(change, (pressure or 0) * rise)
        self.force = row_lengths(losses[: len(slack)] @ frame[:dim, :dim])
        self.x = self.flat.onto_hull(self.constraints, self.x + length * self.matrix @ step[:dim])
        self.level += length * rise
        self.matrix = product(
            self.hull.basis, product(self.matrix[self.hull.free], frame[:dim, :dim])
        )
        return float(np.sqrt(whitened @ whitened)), (pressure or 0) * float(frame[-1, -1]) ** 2

    def _names(self) -> list[str]:
        pressing = self.sides.take(self.force > PRESSING_SHARE * self.force.max(initial=0))
        rows = self.constraints.labels(self.flat.equations.join(pressing))
        return [*map(repr, self.ellipsoids), *rows]

    def empty(self) -> EmptyError:
        names = self._names()
        return EmptyError(f"the body is empty: no point meets all of {listing(names)}", names)

    def undecided(self) -> PrecisionError:
        names = self._names()
        return PrecisionError(
            f"float64 cannot decide whether these leave any room: {listing(names)}", names
        )
