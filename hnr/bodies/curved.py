"""The centre of a polytope that is cut by ellipsoids, by a barrier method on its affine hull."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hnr.bodies.algebra import native, product, row_lengths, whitening
from hnr.bodies.constraints import RESOLVED_ULPS, Constraints
from hnr.bodies.ellipsoid import Ellipsoid
from hnr.bodies.hull import Hull
from hnr.bodies.interior import CENTRED, is_balanced, is_inside, line_search, rebalance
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
            R: Any = native(M.size * region.dim, lambda: np.linalg.qr(stacked, mode="r"))  # noqa: B023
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
        # An ellipsoid counts as much as the rows of one dimension, or a crowd of them would press
        # the centre against it.
        self.weights = np.ones(self.sides.size + len(ellipsoids))
        self.weights[self.sides.size :] += self.sides.size / max(self.hull.dim, 1)
        self.balance: Array = np.ones_like(self.weights)
        self.force: Array = np.zeros(self.sides.size)
        for ellipsoid in () if flat.equations.size else ellipsoids:
            x = ellipsoid.center
            inside = is_inside(constraints, self.sides, x, constraints.slack(self.sides, x))
            if inside and self.heights(x).max() < self.heights(self.x).max():
                self.x = x

    def heights(self, x: Array) -> Array:
        """Return the squared radius of `x` in each ellipsoid."""
        return np.array([np.sum(e.whiten(x - e.center) ** 2) for e in self.ellipsoids])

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
        height = self.heights(self.x).max()
        if not self.flat.region.dim:
            if height > 1 + OVERLAP_ULPS * self.noise:
                raise self.empty()
            return False
        self.level = 2 * height
        pressure, terms = self.weights[-1] / max(height, 1), self.weights.sum()
        for _ in range(STEPS):
            if self.heights(self.x).max() < 1 - 2 * RESOLVED_ULPS * self.noise:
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
        self.level, self.balance = 1.0, np.ones_like(self.balance)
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
        count, dim, slack = self.sides.size, self.hull.dim, self.slack()
        maps = [e.whiten(self.matrix) for e in self.ellipsoids]
        slopes = [
            2 * e.whiten(self.x - e.center) @ M for e, M in zip(self.ellipsoids, maps, strict=True)
        ]
        # Each row is the share of one slack that a unit step in each coordinate uses up.
        losses = np.vstack([product(self.rows, self.matrix), slopes])
        if pressure is not None:
            losses = np.column_stack([losses, -1.0 * (np.arange(len(slack)) >= count)])
        losses /= slack[:, None]
        gradient = self.weights @ losses
        gradient[dim:] += pressure or 0
        stiffness = np.sqrt(self.weights * self.balance)
        curvatures = stiffness[count:] * np.sqrt(2 / slack[count:])
        bends = np.zeros((sum(map(len, maps)), losses.shape[1]))
        bends[:, :dim] = np.vstack([M * c for M, c in zip(maps, curvatures, strict=True)])
        frame = whitening(np.vstack([losses * stiffness[:, None], bends]))[0]
        whitened = gradient @ frame
        step = -frame @ whitened
        change, rise = -losses @ step, float(step[dim:].sum())
        # Along the step an ellipsoid's slack is a quadratic, whose factors act as two rows.
        half, bend = change[count:] / 2, [np.sum((M @ step[:dim]) ** 2) for M in maps]
        root = np.sqrt(half**2 + bend / slack[count:])
        length = line_search(
            np.concatenate([change[:count], half + root, half - root]),
            (pressure or 0) * rise,
            np.append(self.weights, self.weights[count:]),
        )
        decrement = np.linalg.norm(whitened) if is_balanced(self.balance, change) else np.inf
        fall, frame = (pressure or 0) * float(frame[-1, -1]) ** 2, frame[:dim, :dim]
        self.force = row_lengths(losses[:count, :dim] @ frame)
        self.x = self.flat.onto_hull(self.constraints, self.x + self.matrix @ (length * step[:dim]))
        self.level += length * rise
        self.matrix = product(self.hull.basis, product(self.matrix[self.hull.free], frame))
        self.balance = rebalance(self.balance, change, self.slack() / slack)
        return float(decrement), fall

    def slack(self) -> Array:
        """Return the slacks of the rows, then of the ellipsoids."""
        slack = np.append(
            self.constraints.slack(self.sides, self.x), self.level - self.heights(self.x)
        )
        if not slack.min() > 0:
            raise self.undecided()
        return slack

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
