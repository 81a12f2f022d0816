"""Evidence for a polytope's dimension, in the user's own terms."""

from dataclasses import dataclass

import numpy as np

from hnr.bodies.constraints import Constraints
from hnr.bodies.presolved import Presolved
from hnr.checks import Array


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """A point that shows which inequalities have room, and duals that show which have none.

    Write the constraints as the rows of ``G = vstack([A, A_eq, identity])``.

    Attributes
    ----------
    point
        It lies strictly inside every inequality that is not constant on the affine hull.
    duals
        One row `z` for each round of proof, with ``z @ G == 0`` to round-off. A positive entry
        weighs an upper side and a negative one a lower side, and the weighted right sides sum to
        zero too. So all those sides are tight. Equalities, and sides that an earlier round showed
        to be tight, may have either sign.
    tight
        The names of the inequalities that the duals show to be tight.
    """

    point: Array
    duals: Array
    tight: tuple[str, ...]

    @classmethod
    def of(cls, constraints: Constraints, presolved: Presolved) -> "Certificate":
        count, proofs = len(constraints.scale), presolved.proofs
        duals = np.zeros((len(proofs), count))
        for row, proof in zip(duals, proofs, strict=True):
            weights = proof.duals * proof.sides.sign / np.abs(proof.duals).max()
            row[:] = np.bincount(proof.sides.row, weights, count) * constraints.scale
        tight = tuple(name for proof in proofs for name in constraints.labels(proof.tight))
        return cls(presolved.region.shift.copy(), duals, tight)

    def __repr__(self) -> str:
        return f"Certificate(tight={len(self.tight)}, rounds={len(self.duals)})"
