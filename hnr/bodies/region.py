"""A body as the walks see it: full-dimensional, in coordinates of its affine hull."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array


@dataclass(frozen=True, eq=False)
class Region:
    """The points ``x = matrix @ y + shift`` whose `y` meets every constraint below.

    Attributes
    ----------
    matrix, shift
        The map to the user's coordinates. A fixed coordinate has a row of exact zeros.
    log_det
        Half the log-determinant of ``matrix.T @ matrix``: the log of the map's scale of volume.
    A, lo, hi
        The rows ``lo <= A @ y <= hi``. Each has unit length and a finite `hi`; `lo` may be -inf.
    quadrics
        Pairs ``(M, q)``, each the constraint ``|M @ y + q| <= 1``, with `M` square.
    oracles
        Membership tests, which take one point `x` in the user's coordinates.
    """

    matrix: Array
    shift: Array
    log_det: float
    A: Array
    lo: Array
    hi: Array
    quadrics: tuple[tuple[Array, Array], ...] = ()
    oracles: tuple[Callable[[Array], bool], ...] = ()

    @property
    def dim(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def nearest(self) -> NDArray[np.intp]:
        """The indices of the rows, in order of their distance from the origin."""
        return np.argsort(np.minimum(self.hi, -self.lo), kind="stable")

    def transform(self, matrix: Array, shift: Array) -> "Region":
        """Return the same set in the coordinates `z` of ``y = matrix @ z + shift``."""
        rows = self.A @ matrix
        length = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        rows /= length[:, None]
        offset = self.A @ shift
        return replace(
            self,
            matrix=self.matrix @ matrix,
            shift=self.shift + self.matrix @ shift,
            log_det=self.log_det + float(np.linalg.slogdet(matrix)[1]),
            A=rows,
            lo=(self.lo - offset) / length,
            hi=(self.hi - offset) / length,
            quadrics=tuple((M @ matrix, q + M @ shift) for M, q in self.quadrics),
        )

    def holds(self, y: Array) -> bool:
        """Tell whether `y` lies strictly inside every row and quadric."""
        value = self.A @ y
        inside = all(np.sum((M @ y + q) ** 2) < 1 for M, q in self.quadrics)
        return inside and bool(((value > self.lo) & (value < self.hi)).all())
