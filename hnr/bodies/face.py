"""Facial reduction: turn tight inequalities into equalities until a point is strictly inside."""

from contextlib import suppress

import numpy as np

from hnr import limits
from hnr.bodies.algebra import GRAM_CONDITION, extent_of, product
from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.hull import Hull
from hnr.bodies.interior import is_inside, search
from hnr.bodies.newton import Newton, newton_for, normals
from hnr.bodies.parallel import Bundles
from hnr.bodies.proofs import Proof, prove
from hnr.bodies.system import Matrix, is_sparse
from hnr.checks import Array

RETRIES = 2  # of a search that round-off ended, each with the variables scaled as it last saw them
RETRY_MARGIN = 1e4  # each retry starts from a body that is relaxed this much further
INDEPENDENT = "are independent of the other equalities"
MANY_ROWS = 100  # with fewer, the search finds pairs of opposite rows soon enough
CROWD = 10  # rows for each dimension
PATIENCE = 6  # steps after which a guess is worth testing, although it is not clear


class Face:
    """What is known so far of a polytope's affine hull.

    Attributes
    ----------
    hull
        The stated equalities and those proved. It also pins one variable for each line.
    lines
        Columns that span the lines within the body.
    sides
        The inequalities that are not constant on the hull.
    x
        A point of the hull. After `enter`, it is strictly inside all of `sides`.
    scale
        The width of each variable, roughly. The wide ones are solved for, as they can bear it.
    """

    def __init__(self, constraints: Constraints, part: "Face | None" = None) -> None:
        """Start afresh, or from what is known of a `part` of the body that has the same hull."""
        self.constraints, self.sides = constraints, constraints.inequalities
        lb, ub = constraints.system.lb, constraints.system.ub
        width = ub - lb
        known = (width > 0) & (width < np.inf)
        self.scale = np.where(known, width, width[known].max(initial=1))
        self.x = np.zeros(constraints.size).clip(lb, ub)
        self.proofs: list[Proof] = []
        self._failures = 0
        self.pins = np.empty(0, np.intp)
        equations = constraints.equalities
        if part is not None:
            self.x, self.scale, self.proofs = part.x, part.scale, part.proofs
            equations = part.hull.equations
        hull = Hull.of(constraints, equations, self.scale)
        self.lines: Matrix = np.empty((constraints.size, 0))
        if self._may_hold_lines(hull):
            level = Hull.of(constraints, hull.equations.join(self.sides), self.scale)
            self._trust(level, "leave a line free")
            self.lines, pinned = level.solutions.basis, level.solutions.free
            if len(pinned):
                self.pins = rows = pinned + constraints.first_bound
                pins = Sides(rows, np.ones(len(rows)), self.x[pinned])
                self._trust(hull, INDEPENDENT)
                hull = Hull.of(constraints, hull.equations.join(pins), self.scale)
        self.adopt(hull)
        if known.all():
            middle = hull.solutions.place(lb + width / 2)
            if is_inside(constraints, self.sides, middle, constraints.slack(self.sides, middle)):
                self.x = middle

    def _may_hold_lines(self, hull: Hull) -> bool:
        """Rule lines out cheaply where bounds or well-spread rows do."""
        system, free = self.constraints.system, hull.solutions.free
        if (np.isfinite(system.lb) | np.isfinite(system.ub))[free].all():
            return False
        stride = self.sides.size // (CROWD * len(free))
        if stride > 1:
            some = hull.equations.join(self.sides.take(np.arange(0, self.sides.size, stride)))
            level = Hull.of(self.constraints, some, self.scale)
            if not level.solutions.dim and not level.doubtful.size:
                return False
        if is_sparse(self.constraints.matrix):
            return True
        rows = self.constraints.matrix[np.concatenate([hull.equations.row, self.sides.row])]
        gram = product(rows.T, rows)
        gram[np.diag_indices_from(gram)] *= 1 - GRAM_CONDITION**-2
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(gram)
            return False
        return True

    def _trust(self, hull: Hull, question: str) -> None:
        if hull.doubtful.size:
            raise self.constraints.undecided(hull.doubtful, question)

    def adopt(self, hull: Hull) -> None:
        """Move to `hull`, and drop the sides that it makes constant."""
        self._trust(hull, INDEPENDENT)
        self.hull, self.x = hull, hull.solutions.place(self.x)
        self.sides = self.sides.take(hull.moves(self.constraints, self.sides))

    def rescale(self, probes: Array) -> None:
        extent = extent_of(probes)
        self.scale = np.where((extent > 0) & (extent < np.inf), extent, self.scale)

    def newton(self, sides: Sides) -> Newton:
        return newton_for(self.constraints, self.hull, sides, self._failures < RETRIES)

    def retry(self, doubtful: Sides) -> None:
        """Solve the equations for other variables, since round-off has stopped the work."""
        self._failures += 1
        if self._failures > RETRIES:
            raise self.constraints.undecided(doubtful)
        self.adopt(Hull.of(self.constraints, self.hull.equations, self.scale))

    def tighten(self, duals: Array, x: Array, probes: Array) -> bool:
        """Make equalities of the sides that `duals` lead to prove tight. Tell if there are any."""
        self.rescale(probes)
        found = prove(self.constraints, self.hull, self.sides, duals, x, probes, self.scale)
        if found is None or found[1].solutions.dim >= self.hull.solutions.dim:
            return False
        self.proofs.append(found[0])
        self.x = x
        self.adopt(found[1])
        return True

    def enter(self) -> None:
        """Find a point strictly inside. Raises `EmptyError` or `PrecisionError`."""
        if not self.proofs and np.sum(self.sides.row < self.constraints.first_bound) > MANY_ROWS:
            self._pair()
        dim = self.hull.solutions.dim + self.lines.shape[1]
        limits.check("the dimension that the equalities leave", dim, limits.DIMENSION)
        while not is_inside(
            self.constraints, self.sides, self.x, self.constraints.slack(self.sides, self.x)
        ):
            doubtful = self._search()
            if doubtful is not None:
                self.retry(doubtful)

    def _pair(self) -> None:
        """Find equalities that are written as two inequalities, as some formats must write all."""
        constraints, hull = self.constraints, self.hull.solutions
        probes = hull.basis @ normals(hull.dim)
        bundles, slack = (
            Bundles.of(constraints, self.sides, probes),
            constraints.slack(self.sides, self.x),
        )
        lo, hi = bundles.limits(slack)
        closed = hi - lo <= constraints.noise(bundles.leaders, self.x)
        if closed.any():
            duals, nearest = np.zeros(self.sides.size), bundles.nearest(slack)
            duals[nearest] = closed[bundles.bundle[nearest]] / np.abs(bundles.ratio[nearest])
            self.tighten(duals, self.x, 0 * probes)

    def _search(self) -> Sides | None:
        """Get inside, or to a smaller hull. Failing that, return the sides in doubt."""
        hull, boost = self.hull.solutions, RETRY_MARGIN**self._failures
        newton, doubtful, waited = self.newton(self.sides), self.sides, 0
        with suppress(np.linalg.LinAlgError):
            for guess in search(self.constraints, hull, self.sides, newton, self.x, boost):
                if guess.duals is None:
                    self.x = guess.x
                    return None
                waited += 1
                count = np.count_nonzero(guess.duals)
                # While the search closes in on a small body all rows look tight, and a proof
                # over a crowd of them costs more than the search.
                crowd = count > MANY_ROWS + CROWD * hull.dim and guess.closing
                if count and not crowd and (guess.clear or waited > PATIENCE):
                    doubtful, waited = self.sides.take(guess.duals > 0), 0
                    if self.tighten(guess.duals, guess.x, newton.probes()):
                        return None
        return doubtful
