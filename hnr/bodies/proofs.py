"""Prove inequalities tight, or in conflict, by a positive combination whose normals cancel."""

from dataclasses import dataclass

import numpy as np

from hnr.bodies._elimination import REAL
from hnr.bodies.algebra import extent_of, native, row_maxima, scale_rows
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.hull import Hull, Solutions
from hnr.bodies.system import Mask, Matrix, dense, stack
from hnr.checks import Array

# Rows that miss each other by up to this many times their round-off are taken to meet. It is
# generous because no direction can be lost by it; a gap between rows gets no such allowance.
OVERLAP_ULPS = 1000
# Between exactly opposite rows, a gap of this many ulps of their right sides was meant.
MEANT_ULPS = 64
TILT_SPAN = 4  # probes that it takes to cross the body
PRUNINGS = 4  # of a guess, before the search must improve it
CONSTANTS_TRIED = 32  # the worst misses; any other that matters fails the last check of all rows
ALWAYS = 1e100  # a scale that makes a multiplier a pivot wherever it can be one
VERTEX_ZERO = 1e-9  # a multiplier of the simplex method that cancels to this share is zero


@dataclass(frozen=True, eq=False)
class Proof:
    """Each column of `relations` combines the outward normals of `sides` to zero.

    The first `equations` sides are equalities. The rest get nonnegative `duals`, which combine the
    columns. If the right sides cancel too, each side of positive dual is tight wherever all hold.
    """

    sides: Sides
    equations: int
    relations: Matrix
    duals: Array

    @property
    def tight(self) -> Sides:
        return self.sides.take((np.arange(self.sides.size) >= self.equations) & (self.duals > 0))

    @property
    def has_right_sides(self) -> bool:
        """Whether any gap had to be judged against round-off, being no sum of zeros."""
        return bool(self.sides.limit[self.duals != 0].any())

    def gaps(self, constraints: Constraints, x: Array) -> Array:
        """Return what each relation leaves of the slacks at `x`."""
        gap = self.relations.T @ constraints.slack(self.sides, x)
        # A relation among rows through the origin leaves nothing, wherever it is evaluated.
        gap[abs(self.relations).T @ np.abs(self.sides.limit) == 0] = 0
        return gap

    def noise(self, constraints: Constraints, x: Array, probes: Array) -> Array:
        """Return the round-off in each gap, for a body that `probes` span about `x`."""
        # The normals cancel only to round-off, so a gap also varies a little over the body.
        rates = scale_rows((constraints.matrix @ probes)[self.sides.row], self.sides.sign)
        own = constraints.noise(self.sides, x, extent_of(probes))
        return abs(self.relations).T @ own + TILT_SPAN * extent_of(self.relations.T @ rates)


def relate(constraints: Constraints, hull: Hull, sides: Sides, weights: Array) -> Solutions:
    """Return the combinations of the hull's equations and `sides` whose normals cancel.

    The free multipliers belong to those of `sides` that have the smaller `weights`.
    """
    normals = constraints.rows(hull.equations.join(sides)).T
    scale = np.concatenate([np.full(hull.equations.size, ALWAYS), weights / weights.max()])
    late = np.zeros(constraints.size, bool)
    late[hull.solutions.free] = True
    return Solutions.of(normals, np.zeros(constraints.size), scale, late, junk=False)


def prove(
    constraints: Constraints,
    hull: Hull,
    sides: Sides,
    duals: Array,
    x: Array,
    probes: Array,
    scale: Array,
) -> tuple[Proof, Hull] | None:
    """Return a proof that some of the `sides` are tight, and the smaller hull; or None.

    The suspects are those of positive `duals`, which guess at the proof. `probes` are steps from
    `x` that span the body. Raises `EmptyError` if the suspects conflict.
    """
    count, suspects = hull.equations.size, (duals > 0).nonzero()[0]
    for _ in range(PRUNINGS):
        if not len(suspects):
            break
        chosen = sides.take(suspects)
        relations = relate(constraints, hull, chosen, duals[suspects])
        if not relations.dim or relations.free[0] < count:
            break
        weights = duals[suspects[relations.free - count]]
        exact, positive, negative = _combine(relations, weights)
        keep = positive[count:]
        if not negative[count:].any():
            proof = Proof(hull.equations.join(chosen), count, relations.basis, exact)
            smaller = Hull.of(constraints, hull.equations.join(proof.tight), scale)
            others = np.ones(sides.size, bool)
            others[suspects[keep]] = False
            face = smaller.solutions
            point, steps = face.place(x), face.basis @ probes[face.free]
            wide = _wide(constraints, proof, weights, sides.take(others), point, steps)
            if not wide.any():
                return proof, smaller
            keep[relations.free[wide] - count] = False
        suspects = suspects[keep]
    return None


def _combine(relations: Solutions, weights: Array) -> tuple[Array, Mask, Mask]:
    """Return a combination of the relations, where it is positive, and where it may be less."""
    exact = relations.basis @ weights
    noise = abs(relations.basis) @ weights
    for tangent in relations.basis_tangents:
        noise += np.abs(tangent @ weights)
    positive = exact > REAL * noise
    return exact, positive, ~positive & (noise > 0)


def _wide(
    constraints: Constraints, proof: Proof, weights: Array, others: Sides, x: Array, probes: Array
) -> Mask:
    """Tell which relations leave a gap that is more than round-off."""
    gap = proof.gaps(constraints, x)
    if not gap.any():
        return gap != 0
    if weights @ gap < -OVERLAP_ULPS * (weights @ proof.noise(constraints, x, probes)):
        raise constraints.empty(_irreducible(proof, gap))
    least = proof.noise(constraints, 0 * x, 0 * probes)
    # Early in the search the point and its probes lie far outside, and overstate the round-off.
    slack, rate = constraints.slack(others, x), extent_of(constraints.matrix @ probes)[others.row]
    own = OVERLAP_ULPS * constraints.noise(others, x, extent_of(probes))
    noise = least
    if (slack >= -OVERLAP_ULPS * constraints.noise(others, x)).all():
        share = (np.maximum(slack, 0) / rate)[rate > own].min(initial=1)
        noise = proof.noise(constraints, x, share * probes)
    if weights @ gap <= 0:
        return np.abs(gap) > OVERLAP_ULPS * noise
    wide = np.abs(gap) > noise
    meant = (~wide & (gap > MEANT_ULPS * least)).nonzero()[0]
    if len(meant):
        # Only sums by signs alone are free of round-off of their own.
        relations = proof.relations[:, meant].T
        signs = 1.0 * (relations > 0) - 1.0 * (relations < 0)
        exact = row_maxima(abs(signs @ constraints.rows(proof.sides))) == 0
        stated = signs @ (proof.sides.sign * proof.sides.limit)
        wide[meant] = exact & (stated > MEANT_ULPS * least[meant])
    return wide


def _irreducible(proof: Proof, gap: Array) -> Sides:
    """Return few sides that conflict. An interior-point proof uses all that it can."""
    used = proof.duals != 0
    if len(gap) > 1:
        from scipy import sparse
        from scipy.optimize import linprog

        # At a vertex of the set of proofs, no inequality can be left out.
        signed = sparse.csr_array(proof.relations)[proof.equations :]
        rows = stack([-signed, gap[None] / -gap.min()])
        right = np.append(np.zeros(signed.shape[0]), -1)
        cost = signed.sum(axis=0)
        vertex = native(1e4 * rows.nnz, lambda: linprog(cost, rows, right, method="highs-ds"))
        if vertex.success:
            terms = abs(proof.relations) @ np.abs(vertex.x)
            used = np.abs(proof.relations @ vertex.x) > VERTEX_ZERO * terms
    return proof.sides.take(used)


def check_constants(constraints: Constraints, hull: Hull, x: Array, probes: Array) -> None:
    """Raise `EmptyError` if the hull's equations fix some constraint at a value that fails it."""
    sides = constraints.sides
    miss = -constraints.slack(sides, x)
    stated = slice(constraints.equalities.size)
    miss[stated] = np.abs(miss[stated])
    noise = constraints.noise(sides, x, extent_of(probes))
    missed = (miss > OVERLAP_ULPS * noise).nonzero()[0]
    if not len(missed):
        return
    # The equations' own round-off may explain the miss. Each relation tells how much it can.
    for index in missed[np.argsort(-miss[missed] / noise[missed])][:CONSTANTS_TRIED, None]:
        relation = relate(constraints, hull, sides.take(index), np.ones(1))
        if relation.dim == 1:
            joined, duals = hull.equations.join(sides.take(index)), dense(relation.basis)
            proof = Proof(joined, hull.equations.size, duals, duals[:, 0])
            if abs(proof.gaps(constraints, x)) > OVERLAP_ULPS * proof.noise(constraints, x, probes):
                raise constraints.empty(joined.take(proof.duals != 0))
