"""From a polytope's constraints to a centred, full-dimensional region."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hnr import limits
from hnr.bodies._elimination import REAL
from hnr.bodies.algebra import (
    EPS,
    densify,
    extent_of,
    log_det,
    product,
    row_maxima,
    scale_rows,
    whitening,
)
from hnr.bodies.constraints import RESOLVED_ULPS, Constraints, Sides
from hnr.bodies.face import Face
from hnr.bodies.hull import Hull
from hnr.bodies.interior import centre
from hnr.bodies.newton import normals
from hnr.bodies.parallel import Bundles
from hnr.bodies.presolved import Presolved
from hnr.bodies.proofs import OVERLAP_ULPS, check_constants
from hnr.bodies.recession import cone, some_ray
from hnr.bodies.system import System
from hnr.checks import Array
from hnr.errors import EmptyError, PrecisionError

# Centring that takes more steps, or multiplies a slack by more, may be running along a ray.
TRUSTED_STEPS = 12
TRUSTED_GROWTH = 1e5
TAME_GROWTH = 100.0  # if no variable cancels by more, another choice of free ones gains little
# Round-off that is estimated twice, from other random steps, may differ by this factor.
ESTIMATE_FACTOR = 4
BOX_GROWTH = 8.0
BOXES = 18  # enough to span the digits of float64


def presolve(system: System) -> Presolved:
    """Return the polytope's geometry. Raises `EmptyError` or `PrecisionError`."""
    with np.errstate(all="ignore"):
        work = _Presolve(system)
        try:
            bundles = work.settle()
            proofs = work.face.proofs
            if not any(proof.has_right_sides for proof in proofs) or not work.has_strayed():
                return work.finish(bundles)
            doubt = work.constraints.undecided(proofs[-1].tight)
        except PrecisionError as error:
            if not work.is_open():
                raise
            doubt = error
        # The search may have run far along a ray, where round-off hides real widths.
        near = _nearest_part(work.constraints)
        if near is None:
            raise doubt
        rest = _Presolve(system, near)
        rest.cone = work.cone
        return rest.finish(rest.stay())


def _distance(constraints: Constraints) -> float:
    """Return how far from the origin the right sides suggest that the body lies."""
    slack = constraints.slack(constraints.sides, np.zeros(constraints.size))
    sizes = np.abs(slack)
    miss = max(-slack.min(initial=0), sizes[: constraints.equalities.size].max(initial=0))
    sizes = sizes[(sizes > 0) & (row_maxima(abs(constraints.rows(constraints.sides))) > 0)]
    usual = float(np.median(sizes)) if len(sizes) else 1.0
    return miss if miss > REAL * usual else usual


def _nearest_part(constraints: Constraints) -> Face | None:
    """Return the body within about the least box around the origin that it enters, if resolved."""
    system, first, radius = constraints.system, constraints.first_bound, _distance(constraints) / 4
    for _ in range(BOXES):
        radius *= BOX_GROWTH
        lo, hi = system.lo.copy(), system.hi.copy()
        lo[first:], hi[first:] = np.maximum(system.lb, -radius), np.minimum(system.ub, radius)
        try:
            work = _Presolve(replace(system, lo=lo, hi=hi))
            work.finish(work.settle())
        except EmptyError:
            continue
        except PrecisionError:
            break
        if np.abs(work.face.x).max() < radius:
            return work.face
    return None


class _Presolve:
    def __init__(self, system: System, part: Face | None = None) -> None:
        self.constraints = Constraints.of(system)
        self.face = Face(self.constraints, part)
        self.cone: Face | None = None  # of rays, once there is cause to look for one
        self.polished = False

    def settle(self) -> Bundles:
        """Reach the true hull and its centre, and return the inequalities that vary on it."""
        face, constraints = self.face, self.constraints
        while True:
            face.enter()
            sides = face.sides
            if not sides.size:
                if self.polish(np.zeros((constraints.size, 1))):
                    return Bundles(sides, sides, sides.row, sides.sign)
                continue
            probes, centred = self.centre(sides)
            slack = constraints.slack(sides, face.x)
            clearance = slack / constraints.noise(sides, face.x, extent_of(probes))
            thin = ~(clearance >= RESOLVED_ULPS)
            if thin.any():
                if not face.tighten(thin / slack, face.x, probes):
                    face.retry(sides.take(thin))
            elif not centred:
                face.retry(sides.take(clearance.argsort()[:2]))
            else:
                bundles = Bundles.of(constraints, sides, probes)
                if self.polish(probes) and face.sides.size == sides.size:
                    break
        nearest = bundles.nearest(slack)
        if len(nearest) < sides.size:
            self.centre(sides.take(nearest))
        return bundles

    def stay(self) -> Bundles:
        """Return the same as `settle`, for a hull and a point that are already good."""
        face, sides = self.face, self.face.sides
        if not sides.size:
            return Bundles(sides, sides, sides.row, sides.sign)
        newton = face.newton(sides)
        newton.factor(1 / np.abs(self.constraints.slack(sides, face.x)))
        return Bundles.of(self.constraints, sides, newton.probes())

    def centre(self, sides: Sides) -> tuple[Array, bool]:
        """Move to the centre of `sides`. Return steps that span the body, and if it got there."""
        face, constraints = self.face, self.constraints
        hull, system = face.hull.solutions, constraints.system
        start = constraints.slack(sides, face.x)
        # Along rays the barrier falls for ever, so those slacks are held near their present size.
        tilt = 0.0 if self.cone is None else np.isin(sides.row, self.cone.sides.row) / start
        unknown = self.cone is None and not np.isfinite(system.ub - system.lb)[hull.free].all()
        newton, x, done = face.newton(sides), face.x, False
        with suppress(np.linalg.LinAlgError):
            steps = centre(constraints, hull, sides, newton, face.x, tilt)
            for count, (x, slack, done) in enumerate(steps):  # noqa: B007
                if unknown and not done:
                    growth = slack / start
                    if count > TRUSTED_STEPS or growth.max() > TRUSTED_GROWTH or growth.min() >= 1:
                        unknown = False
                        if self.finds_rays():
                            return self.centre(sides)
        if unknown and not done and self.finds_rays():
            return self.centre(sides)
        face.x, probes = x, newton.probes()
        face.rescale(probes)
        return probes, done

    def has_strayed(self) -> bool:
        """Tell whether the centre lies further out than an unbounded body may call for."""
        far = np.abs(self.face.x).max() > BOX_GROWTH * _distance(self.constraints)
        return bool(far) and self.is_open()

    def is_open(self) -> bool:
        """Tell whether the body is unbounded."""
        system = self.constraints.system
        if np.isfinite(system.lb).all() and np.isfinite(system.ub).all():
            return False
        return self.face.lines.shape[1] > 0 or self.finds_rays()

    def finds_rays(self) -> bool:
        self.cone = self.cone or cone(self.constraints.system)
        return self.cone.sides.size > 0

    def polish(self, probes: Array) -> bool:
        """Solve the equations afresh if the body's shape shows a better way. Tell if `x` held.

        It is better to solve for wide variables, and from the soundest of all the tight rows.
        """
        face, constraints = self.face, self.constraints
        hull, x = face.hull.solutions, face.x
        if self.polished or not face.hull.equations.size:
            return True
        self.polished = True
        tight, sound = face.hull.equations, True
        if tight.size + face.sides.size < constraints.sides.size:
            sides, far = constraints.sides, x + probes[:, 0]
            noise = constraints.noise(sides, x, extent_of(probes))
            miss = np.maximum(*(np.abs(constraints.slack(sides, point)) for point in (x, far)))
            drift = EPS * np.maximum(*(hull.drift(constraints.matrix, point) for point in (x, far)))
            on = (miss <= ESTIMATE_FACTOR**2 * (noise + drift[sides.row])) & ~np.isin(
                sides.row, face.sides.row
            )
            sound = bool((miss[on] <= OVERLAP_ULPS * noise[on]).all())
            tight = tight if sound else tight.join(sides.take(on))
        if sound and hull.growth(face.scale) <= TAME_GROWTH:
            return True
        better = Hull.of(constraints, tight, face.scale)
        if better.solutions.dim != hull.dim or better.doubtful.size:
            return True
        before = constraints.slack(face.sides, x)
        face.hull, face.x = better, better.solutions.place(x)
        return bool((np.abs(constraints.slack(face.sides, face.x) / before - 1) < 0.1).all())

    def finish(self, bundles: Bundles) -> Presolved:
        """Scale the hull's coordinates by the barrier's ellipsoid, and check the result."""
        face, constraints = self.face, self.constraints
        hull, system = face.hull.solutions, constraints.system
        dim = hull.dim + face.lines.shape[1]
        most = max(constraints.size, bundles.leaders.size)
        limits.check("the size of the presolved body", most * dim, limits.ARRAY_VALUES)
        x = face.x.clip(system.lb, system.ub) + 0.0
        slack = constraints.slack(bundles.sides, x)
        if not (slack > 0).all():
            raise constraints.undecided(bundles.sides.take(~(slack > 0)))
        matrix, volume = np.empty((constraints.size, 0)), 0.0
        if hull.dim:
            lo, hi = bundles.limits(slack)
            rows = scale_rows(constraints.matrix[bundles.leaders.row], np.hypot(1 / lo, 1 / hi))
            frame = whitening(densify(product(rows, hull.basis)))[0]
            matrix, volume = product(hull.basis, frame), log_det(frame)
        equations, ray = face.hull.equations, some_ray(self.cone) if self.cone else None
        if face.lines.shape[1]:
            lines = densify(face.lines)
            frame = whitening(lines)[0]
            span = np.hstack([densify(hull.basis), lines])
            volume += log_det(frame) - log_det(whitening(span)[0])
            matrix = np.hstack([matrix, product(lines, frame)])
            equations, ray = equations.take(~np.isin(equations.row, face.pins)), some_ray(face)
        else:
            volume += face.hull.log_det(constraints)
        if face.hull.equations.size or bundles.sides.size < constraints.sides.size:
            self.verify(x, matrix @ normals(dim))
        found = Presolved.of(constraints, equations, bundles, x, matrix, volume, hull.dim)
        return found._replace(ray=ray, proofs=tuple(face.proofs))

    def verify(self, x: Array, probes: Array) -> None:
        """Check the constant rows and the proofs again, now that the body's extent is known."""
        constraints = self.constraints
        check_constants(constraints, self.face.hull, x, probes)
        for proof in self.face.proofs:
            gap = proof.gaps(constraints, x)
            if gap.any() and proof.duals @ constraints.slack(proof.sides, x) > 0:
                wide = np.abs(gap) > ESTIMATE_FACTOR * proof.noise(constraints, x, probes)
                if wide.any():
                    raise constraints.undecided(proof.tight)
        # Draws must hold to the promised tolerance, even if no relation shows a conflict.
        points = np.column_stack([x, x[:, None] + probes / (2 * max(len(x), 10))])
        failed = np.flatnonzero(constraints.system.failures(points).any(axis=1))
        failed = failed[~np.isin(failed, self.face.sides.row)]
        if len(failed):
            raise constraints.undecided(
                constraints.sides.take(np.isin(constraints.sides.row, failed))
            )
