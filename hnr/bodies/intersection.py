"""The intersection of bodies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from hnr.bodies.base import Body
from hnr.bodies.constraints import Constraints
from hnr.bodies.curved import Barrier, with_quadrics
from hnr.bodies.ellipsoid import Ellipsoid
from hnr.bodies.oracle import ConvexBody
from hnr.bodies.polytope import Polytope
from hnr.bodies.presolved import Presolved
from hnr.bodies.region import Region
from hnr.bodies.separation import find_inside
from hnr.bodies.system import Mask, stack
from hnr.checks import Array
from hnr.errors import InputError


def intersect(first: Body, second: Body) -> Body:
    """Return the points in both bodies: a `Polytope` if both are polytopes."""
    if first.ambient_dim != second.ambient_dim:
        raise InputError(
            f"cannot intersect bodies of {first.ambient_dim} and {second.ambient_dim} variables"
        )
    if first._names and second._names and first._names != second._names:
        pair = next(p for p in zip(first._names, second._names, strict=True) if p[0] != p[1])
        raise InputError(f"cannot intersect bodies whose names differ: {pair[0]!r}, {pair[1]!r}")
    parts = [part for body in (first, second) for part in getattr(body, "parts", [body])]
    flat = [part for part in parts if isinstance(part, Polytope)]
    curved = [part for part in parts if not isinstance(part, Polytope)]
    if len(flat) == 1:
        return Intersection(flat[0], curved)
    polytope = Polytope(
        stack([part.A for part in flat]) if flat else None,
        np.concatenate([part.b for part in flat]) if flat else None,
        A_eq=stack([part.A_eq for part in flat]) if flat else None,
        b_eq=np.concatenate([part.b_eq for part in flat]) if flat else None,
        lb=np.max([np.full(first.ambient_dim, -np.inf), *(part.lb for part in flat)], axis=0),
        ub=np.min([np.full(first.ambient_dim, np.inf), *(part.ub for part in flat)], axis=0),
        names=first._names or second._names,
    )
    return Intersection(polytope, curved) if curved else polytope


class Intersection(Body):
    """A polytope, which may have no constraints, cut by ellipsoids and oracles."""

    def __init__(self, polytope: Polytope, curved: Sequence[Body]) -> None:
        super().__init__(polytope.ambient_dim, polytope._names)
        self.polytope = polytope
        self.parts = (polytope, *curved)
        self._oracles = [part for part in curved if isinstance(part, ConvexBody)]
        self._ellipsoids = [part for part in curved if isinstance(part, Ellipsoid)]
        self._ellipsoids += [oracle.ball for oracle in self._oracles]

    def clip(self, x: Array) -> None:
        self.polytope.clip(x)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"kind": np.array("intersection"), "parts": np.array(len(self.parts))}
        for i, part in enumerate(self.parts):
            arrays.update({f"{i}.{key}": value for key, value in part.to_arrays().items()})
        return arrays

    def _contains(self, points: Array) -> Mask:
        inside = np.ones(len(points), bool)
        for part in self.parts:
            inside[inside] = part._contains(points[inside])
        return inside

    def _chord(self, x: Array, direction: Array) -> tuple[float, float]:
        firsts, lasts = zip(*(part._chord(x, direction) for part in self.parts), strict=True)
        return max(firsts), min(lasts)

    def _centred(self) -> Region:
        region = with_quadrics(self._presolved.region, self._ellipsoids)
        return replace(region, oracles=tuple(o.test for o in self._oracles if region.dim))

    def _moved(self, region: Region, origin: Array) -> Region:
        with np.errstate(all="ignore"):
            moved = self._presolved.about(Constraints.of(self.polytope.system), origin)
        return replace(with_quadrics(moved, self._ellipsoids), oracles=region.oracles)

    @property
    def _presolved(self) -> Presolved:
        """The polytope, in the coordinates that suit the intersection."""
        return self._once("presolved", self._presolve)

    def _presolve(self) -> Presolved:
        flat = self.polytope._presolved
        if self._oracles:
            x, region = find_inside(self._oracles, self._explicit, self.ambient_dim)
            if not region.dim:
                return flat._replace(region=region)
        with np.errstate(all="ignore"):
            constraints = Constraints.of(self.polytope.system)
            if not self._oracles:
                return Barrier(constraints, flat, self._ellipsoids).solve()
            matrix, volume = region.matrix, region.log_det
            return Presolved.of(constraints, flat.equations, flat.bundles, x, matrix, volume)

    def _explicit(self, A: Array, b: Array) -> Body:
        """Return the body with cuts ``A @ x <= b`` in place of the oracles' tests."""
        polytope = self.polytope & Polytope(A, b) if len(b) else self.polytope
        return Intersection(cast(Polytope, polytope), self._ellipsoids)

    def __repr__(self) -> str:
        return " & ".join(map(repr, self.parts))
