"""The solutions of linear inequalities and equalities."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits
from hnr.bodies.base import Body
from hnr.bodies.certificate import Certificate
from hnr.bodies.constraints import Constraints
from hnr.bodies.presolve import presolve
from hnr.bodies.presolved import Presolved
from hnr.bodies.recession import cone, some_ray
from hnr.bodies.region import Region
from hnr.bodies.system import Mask, Matrix, System, is_sparse, stack
from hnr.checks import Array
from hnr.errors import InputError
from hnr.threads import serial_blas


class Polytope(Body):
    """The points with ``A @ x <= b``, ``A_eq @ x == b_eq`` and ``lb <= x <= ub``.

    Parameters
    ----------
    A, A_eq : array_like or sparse matrix, optional
        One row for each constraint. Rows may repeat, be redundant or hide equalities.
    b, b_eq : array_like or scalar, optional
        The right sides. `b` may hold ±inf.
    lb, ub : array_like or scalar, optional
        Bounds, which may hold ±inf. None is assumed.
    names : sequence of str, optional
        The names of the coordinates.

    Examples
    --------
    >>> import hnr
    >>> body = hnr.Polytope([[-1, -1, 0]], -4, lb=0, ub=2)
    >>> body.dim, body.interior_point().round(2)
    (1, array([2., 2., 1.]))
    """

    def __init__(
        self,
        A: Matrix = None,
        b: ArrayLike | None = None,
        *,
        A_eq: Matrix = None,
        b_eq: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        names: Iterable[str] | None = None,
    ) -> None:
        A, b = _rows("A", A, "b", b, infinite=True)
        A_eq, b_eq = _rows("A_eq", A_eq, "b_eq", b_eq, infinite=False)
        lb, ub = _bound("lb", lb, -np.inf), _bound("ub", ub, np.inf)
        if isinstance(names, Iterable) and not isinstance(names, str):
            names = list(names)
        size = _count_variables(A, A_eq, lb, ub, names)
        super().__init__(size, names)
        self.A: Matrix = np.empty((0, size)) if A is None else A
        self.A_eq: Matrix = np.empty((0, size)) if A_eq is None else A_eq
        self.b, self.b_eq = b, b_eq
        self.lb = checks.vector("lb", lb, size, infinite=True)
        self.ub = checks.vector("ub", ub, size, infinite=True)

    @classmethod
    def from_scipy(cls, constraints: Any = (), bounds: Any = None) -> "Polytope":
        """Build from one or more `scipy.optimize.LinearConstraint`, and `Bounds` or pairs.

        Examples
        --------
        >>> from scipy.optimize import Bounds, LinearConstraint
        >>> Polytope.from_scipy(LinearConstraint([1, 1, 1], 1, 1), Bounds(0, 1)).dim
        2
        """
        from scipy.optimize import Bounds, LinearConstraint

        if not isinstance(constraints, list | tuple):
            constraints = [] if constraints is None else [constraints]
        A: list[Matrix] = []
        b, A_eq, b_eq = [], [], []
        for i, constraint in enumerate(constraints):
            name = f"constraints[{i}]"
            if not isinstance(constraint, LinearConstraint):
                raise InputError(f"{name} must be a LinearConstraint, not {constraint!r}")
            rows, hi = _rows(f"{name}.A", constraint.A, f"{name}.ub", constraint.ub, infinite=True)
            lo = checks.vector(f"{name}.lb", constraint.lb, len(hi), infinite=True)
            if A and rows.shape[1] != A[0].shape[1]:
                raise InputError(f"{name} has {rows.shape[1]} columns, not {A[0].shape[1]}")
            equal = (lo == hi) & np.isfinite(hi)
            upper, lower = ~equal & (hi < np.inf), ~equal & (lo > -np.inf)
            A += [rows[upper], -rows[lower]]
            b += [hi[upper], -lo[lower]]
            A_eq.append(rows[equal])
            b_eq.append(hi[equal])
        lb = ub = None
        if isinstance(bounds, Bounds):
            # Bounds turns a scalar into a vector of length one.
            lb, ub = (v[0] if A and len(v) == 1 else v for v in (bounds.lb, bounds.ub))
        elif bounds is not None:
            pairs = np.array(bounds, dtype=object)
            if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2:
                raise InputError(f"bounds must be a Bounds or (min, max) pairs, not {bounds!r}")
            lb, ub = pairs.T
        if not A:
            return cls(lb=lb, ub=ub)
        b_all, b_eq_all = np.concatenate(b), np.concatenate(b_eq)
        return cls(stack(A), b_all, A_eq=stack(A_eq), b_eq=b_eq_all, lb=lb, ub=ub)

    @classmethod
    def from_cobra(cls, model: Any) -> "Polytope":
        """Build the net fluxes of a `cobra.Model`, with its extra linear constraints."""
        from hnr.io.cobra_model import from_model

        return from_model(model)

    @property
    def certificate(self) -> Certificate:
        """The evidence for `dim`: a strictly interior point, and duals for each tight inequality.

        Examples
        --------
        >>> Polytope([[-1, -1, 0]], -4, lb=0, ub=2).certificate.tight
        ('A[0]', 'ub[0] (x0)', 'ub[1] (x1)')
        """
        with np.errstate(all="ignore"):
            return Certificate.of(Constraints.of(self.system), self._presolved)

    def clip(self, x: Array) -> None:
        if (self.lb > -np.inf).any():
            np.maximum(x, self.lb, out=x)
        if (self.ub < np.inf).any():
            np.minimum(x, self.ub, out=x)

    def ray(self, null: Array | None = None, cost: Array | None = None) -> Array | None:
        ray = self._presolved.ray
        if ray is None or (null is None and cost is None):
            return None if ray is None else ray.copy()
        with np.errstate(all="ignore"), serial_blas():
            return some_ray(cone(self.system, null, cost))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"kind": np.array("polytope")}
        for key in ("A", "b", "A_eq", "b_eq", "lb", "ub"):
            value = getattr(self, key)
            if is_sparse(value):
                for part in ("data", "indices", "indptr"):
                    arrays[f"{key}.{part}"] = getattr(value, part)
            else:
                arrays[key] = value
        if self._names is not None:
            arrays["names"] = np.array(self._names)
        return arrays

    @property
    def system(self) -> System:
        """All the constraints in one two-sided form."""
        lo = np.concatenate([np.full(len(self.b), -np.inf), self.b_eq, self.lb])
        hi = np.concatenate([self.b, self.b_eq, self.ub])
        return System(stack([self.A, self.A_eq]), lo, hi, len(self.b), self.names)

    def _contains(self, points: Array) -> Mask:
        return self.system.contains(points)

    def _chord(self, x: Array, direction: Array) -> tuple[float, float]:
        return self.system.chord(x, direction)

    def _centred(self) -> Region:
        return self._presolved.region

    @property
    def _presolved(self) -> Presolved:
        return self._once("presolved", lambda: presolve(self.system))

    def _moved(self, region: Region, origin: Array) -> Region:
        with np.errstate(all="ignore"):
            return self._presolved.about(Constraints.of(self.system), origin)

    def __repr__(self) -> str:
        bounds = np.isfinite(self.lb).sum() + np.isfinite(self.ub).sum()
        return (
            f"Polytope(variables={self.ambient_dim}, inequalities={len(self.b)}, "
            f"equalities={len(self.b_eq)}, bounds={bounds})"
        )


def _rows(
    name: str, matrix: Matrix, right_name: str, right: ArrayLike | None, *, infinite: bool
) -> tuple[Matrix, Array]:
    """Return checked copies of a matrix, or None if it is absent, and of its right side."""
    if matrix is not None and not is_sparse(matrix):
        matrix = checks.floats(name, matrix)
        if matrix.shape in ((0,), (0, 0)):
            matrix = None
    if matrix is None:
        if right is not None and np.size(right):
            raise InputError(f"{right_name} is given without {name}")
        return None, np.empty(0)
    if matrix.ndim == 1:
        matrix = matrix.reshape(1, -1)
    if matrix.ndim != 2:
        raise InputError(f"{name} must be a matrix, but has shape {matrix.shape}")
    if right is None:
        raise InputError(f"{name} is given without {right_name}")
    limits.check(f"the number of rows of {name}", matrix.shape[0], limits.ROWS)
    limits.check(f"the number of columns of {name}", matrix.shape[1], limits.VARIABLES)
    if is_sparse(matrix):
        from scipy import sparse

        matrix = sparse.csr_array(matrix, copy=True)
        matrix.data = checks.floats(f"{name}.data", matrix.data)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix, checks.vector(right_name, right, matrix.shape[0], infinite=infinite)


def _bound(name: str, value: Any, absent: float) -> Array:
    """Return a bound as floats. None, also for one coordinate as in `linprog`, means no bound."""
    if value is None:
        return np.array(absent)
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        value = [absent if item is None else item for item in value]
    return checks.floats(name, value, infinite=True)


def _count_variables(A: Matrix, A_eq: Matrix, lb: Array, ub: Array, names: Any) -> int:
    sizes = [matrix.shape[1] for matrix in (A, A_eq) if matrix is not None]
    if len(set(sizes)) > 1:
        raise InputError(f"A has {sizes[0]} columns, but A_eq has {sizes[1]}")
    sizes += [bound.size for bound in (lb, ub) if bound.ndim]
    if isinstance(names, list):
        sizes.append(len(names))
    if not sizes or not sizes[0]:
        raise InputError(
            "the number of variables is unknown or zero: give A, A_eq, names or a vector of bounds"
        )
    limits.check("the number of variables", sizes[0], limits.VARIABLES)
    return sizes[0]
