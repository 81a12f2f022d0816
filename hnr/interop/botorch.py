"""Stand-ins for the polytope samplers of BoTorch.

Dense constraints ``(A, b)`` mean ``A @ x <= b``. Sparse ones, ``(indices, coefficients, rhs)``,
mean ``x[indices] @ coefficients >= rhs``. The burn-in and thinning arguments are accepted and not
used: they count steps of BoTorch's walk, and hnr chooses its own.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from hnr import checks, limits
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import EmptyError, Error, InputError
from hnr.extras import require
from hnr.interop.precision import holds, rounded_polytope
from hnr.sampler import Sampler

__all__ = [
    "HitAndRunPolytopeSampler",
    "get_polytope_samples",
    "sample_polytope",
    "sample_q_batches_from_polytope",
]

Tensor: TypeAlias = Any  # a torch.Tensor; torch is imported on the first call
Dense: TypeAlias = tuple[Tensor, Tensor]
Sparse: TypeAlias = Sequence[tuple[Tensor, Tensor, float]]


class HitAndRunPolytopeSampler:
    """Stand in for BoTorch's class of this name, with close to independent draws.

    Parameters
    ----------
    inequality_constraints, equality_constraints
        ``(A, b)`` for ``A @ x <= b``, and ``(C, d)`` for ``C @ x == d``.
    bounds
        The lower and the upper bounds, as two rows. They may be infinite or equal.
    interior_point
        A point of the polytope. It is checked, but no draw depends on it.
    n_burnin, n_thinning
        Accepted and not used.
    seed
        It fixes the draws. Without it the first `draw` takes a seed from torch's own generator.

    Examples
    --------
    >>> import torch
    >>> triangle = torch.ones(1, 2), torch.ones(1, 1)
    >>> bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]])
    >>> HitAndRunPolytopeSampler(triangle, bounds=bounds, seed=0).draw(5).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        inequality_constraints: Dense | None = None,
        equality_constraints: Dense | None = None,
        bounds: Tensor | None = None,
        interior_point: Tensor | None = None,
        n_burnin: int = 200,
        n_thinning: int = 20,
        seed: int | None = None,
    ) -> None:
        torch = _torch()
        A, b = _pair("inequality_constraints", inequality_constraints)
        C, d = _pair("equality_constraints", equality_constraints)
        if A is None and C is None and bounds is None:
            raise _also("BotorchError", InputError("give constraints or bounds"))
        tensors: list[Tensor] = [item for item in (bounds, A, b, C, d) if torch.is_tensor(item)]
        kinds = [item.dtype for item in tensors if item.is_floating_point()]
        self._dtype = min(kinds, key=lambda kind: torch.finfo(kind).eps, default=None)
        self._dtype = self._dtype or torch.get_default_dtype()
        self._device = tensors[0].device if tensors else None
        self._eps = torch.finfo(self._dtype).eps

        lb, ub = (None, None) if bounds is None else _bounds(bounds)
        A, b, C, d = map(_untensored, (A, b, C, d))
        self._stated = Polytope(A, b, A_eq=C, b_eq=d, lb=lb, ub=ub)
        try:
            self._body = rounded_polytope(self._stated, self._eps)
        except EmptyError as error:
            raise _also("InfeasibilityError", error) from None
        if interior_point is not None:
            self._check_point("interior_point", interior_point)
        self._seed = None if seed is None else checks.count("seed", seed, -(2**63)) % 2**64
        self._sampler: Sampler | None = None
        self.n_burnin, self.n_thinning, self.num_samples_generated = n_burnin, n_thinning, 0

    def draw(self, n: int = 1) -> Tensor:
        """Return the next `n` draws as rows, with the dtype and on the device of the inputs."""
        if self._sampler is None:
            seed = _torch().randint(2**62, ()).item() if self._seed is None else self._seed
            self._sampler = Sampler(self._body, rng=seed)
        x = self._sampler.sample(n)
        self.num_samples_generated += len(x)
        return self._tensor(x)

    def feasible(self, x: Tensor) -> bool:
        """Tell whether the point `x` meets the constraints, but for round-off."""
        return self._holds("x", x)

    def find_interior_point(self) -> Tensor:
        """Return a point well inside the polytope, as a column."""
        return self._tensor(self._body.interior_point()).unsqueeze(-1)

    def _holds(self, name: str, x: Tensor) -> bool:
        point = checks.vector(name, _untensored(x), self._stated.ambient_dim)
        return holds(self._stated, point, self._eps)

    def _check_point(self, name: str, x: Tensor) -> None:
        if not self._holds(name, x):
            raise _also("InfeasibilityError", InputError(f"{name} does not meet the constraints"))

    def _tensor(self, x: Array) -> Tensor:
        if self._body is not self._stated:
            self._stated.clip(x)
        return _torch().from_numpy(x).to(dtype=self._dtype, device=self._device)

    def __repr__(self) -> str:
        return f"HitAndRunPolytopeSampler({self._stated!r}, dtype={self._dtype})"


def sample_polytope(
    A: Tensor,
    b: Tensor,
    x0: Tensor,
    n: int = 10000,
    n0: int = 100,
    n_thinning: int = 1,
    seed: int | None = None,
) -> Tensor:
    """Return `n` uniform points with ``A @ x <= b``, as rows. `x0` must be such a point.

    Examples
    --------
    >>> import torch
    >>> A, b = torch.tensor([[1.0], [-1.0]]), torch.tensor([3.0, -1.0])
    >>> sample_polytope(A, b, torch.tensor([1.0]), seed=0).mean().round()
    tensor(2.)
    """
    sampler = HitAndRunPolytopeSampler((A, b), seed=seed)
    sampler._check_point("x0", x0)
    return sampler.draw(n)


def get_polytope_samples(
    n: int,
    bounds: Tensor,
    inequality_constraints: Sparse | None = None,
    equality_constraints: Sparse | None = None,
    seed: int | None = None,
    n_burnin: int = 10_000,
    n_thinning: int = 32,
) -> Tensor:
    """Return `n` uniform points within `bounds` that meet sparse constraints, as rows.

    An inequality ``(indices, coefficients, rhs)`` means ``x[indices] @ coefficients >= rhs``.

    Examples
    --------
    >>> import torch
    >>> bounds = torch.tensor([[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]])
    >>> mixture = [(torch.arange(3), torch.ones(3), 1.0)]
    >>> get_polytope_samples(2, bounds, equality_constraints=mixture).sum(dim=1).round(decimals=5)
    tensor([1., 1.])
    """
    return _joint(None, bounds, inequality_constraints, equality_constraints, seed).draw(n)


def sample_q_batches_from_polytope(
    n: int,
    q: int,
    bounds: Tensor,
    n_burnin: int = 10_000,
    n_thinning: int = 32,
    seed: int | None = None,
    inequality_constraints: Sparse | None = None,
    equality_constraints: Sparse | None = None,
) -> Tensor:
    """Return `n` batches of `q` points on the CPU, as in `botorch.optim.initializers`.

    A constraint whose indices are rows ``(point, feature)`` spans the points of a batch. One
    with flat indices holds for each point.

    Examples
    --------
    >>> import torch
    >>> ordered = [(torch.tensor([[0, 0], [1, 0]]), torch.tensor([1.0, -1.0]), 0.0)]
    >>> bounds = torch.tensor([[0.0], [1.0]])
    >>> x = sample_q_batches_from_polytope(9, 2, bounds, inequality_constraints=ordered)
    >>> x.shape, bool((x[:, 0] >= x[:, 1]).all())
    (torch.Size([9, 2, 1]), True)
    """
    n, q = checks.count("n", n), checks.count("q", q, 1)
    given = [*(inequality_constraints or ()), *(equality_constraints or ())]
    spans = any(np.ndim(item[0]) == 2 for item in given if isinstance(item, tuple | list) and item)
    sampler = _joint(q if spans else 1, bounds, inequality_constraints, equality_constraints, seed)
    return sampler.draw(n if spans else n * q).reshape(n, q, len(bounds[0])).cpu()


def _joint(
    q: int | None,
    bounds: Tensor,
    inequalities: Sparse | None,
    equalities: Sparse | None,
    seed: int | None,
) -> HitAndRunPolytopeSampler:
    """Return a sampler of `q` points laid end to end, or of one point alone if `q` is None."""
    torch, size = _torch(), _bounds(bounds).shape[1]
    limits.check("q times the number of variables", (q or 1) * size, limits.DIMENSION)
    A, b = _dense("inequality_constraints", inequalities, q, size)
    C, d = _dense("equality_constraints", equalities, q, size)
    tiled = torch.as_tensor(bounds).repeat(1, q or 1)
    return HitAndRunPolytopeSampler((-A, -b), (C, d), tiled, seed=seed)


def _dense(name: str, constraints: Sparse | None, q: int | None, size: int) -> tuple[Array, Array]:
    """Return the rows and right sides of sparse constraints on `q` points of `size` features."""
    points = q or 1
    blocks: list[Array] = [np.empty((0, points * size))]
    right: list[Array] = [np.empty(0)]
    for i, constraint in enumerate(constraints or ()):
        label = f"{name}[{i}]"
        if not isinstance(constraint, tuple | list) or len(constraint) != 3:
            raise InputError(f"{label} must be (indices, coefficients, rhs), not {constraint!r}")
        indices, coefficients, rhs = map(_untensored, constraint)
        indices = np.atleast_1d(checks.floats(f"{label}: indices", indices))
        if indices.ndim > 1 and (q is None or indices.shape[1:] != (2,)):
            raise InputError(
                f"{label} has indices of shape {indices.shape}; they must be flat, or rows "
                "(point, feature) in a call of sample_q_batches_from_polytope"
            )
        row: Array = np.zeros((points, size) if indices.ndim == 2 else size)
        ends = np.array(row.shape)
        if (indices % 1).any() or (indices >= ends).any() or (indices < -ends).any():
            raise InputError(f"{label} has indices that do not fit the shape {row.shape}")
        where = tuple(np.atleast_2d(indices.T).astype(np.intp))
        np.add.at(row, where, checks.vector(f"{label}: coefficients", coefficients, len(indices)))
        blocks.append(row.reshape(1, -1) if row.ndim == 2 else np.kron(np.eye(points), row))
        right.append(checks.vector(f"{label}: rhs", rhs, 1, infinite=True).repeat(len(blocks[-1])))
    return np.concatenate(blocks), np.concatenate(right)


def _torch() -> Any:
    return require("torch", "botorch")


def _untensored(value: Any) -> Any:
    """Return a tensor as a NumPy array, and anything else as it is."""
    if not _torch().is_tensor(value):
        return value
    value = value.detach().cpu()
    return (value.double() if value.is_floating_point() else value).numpy()


def _pair(name: str, constraints: Dense | None) -> Dense:
    if constraints is None:
        return None, None
    if not isinstance(constraints, tuple | list) or len(constraints) not in (0, 2):
        raise InputError(f"{name} must be a pair of a matrix and its right side")
    return (constraints[0], constraints[1]) if constraints else (None, None)


def _bounds(bounds: Tensor) -> Array:
    array = checks.floats("bounds", _untensored(bounds), infinite=True)
    if array.ndim != 2 or len(array) != 2:
        raise InputError(f"bounds must have shape (2, d), but has shape {array.shape}")
    return array


def _also(name: str, error: Error) -> Error:
    """Return `error` in a form that a handler of BoTorch's error called `name` catches too."""
    # A program can only name BoTorch's class if it has imported it.
    theirs = getattr(sys.modules.get("botorch.exceptions.errors"), name, None)
    if theirs is None:
        return error
    ours = type(error)
    members = {"__module__": ours.__module__, "__reduce__": lambda _: error.__reduce__()}
    both = type(ours.__name__, (ours, theirs), members)(*error.args)
    vars(both).update(vars(error))
    return both
