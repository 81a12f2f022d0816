"""The laws that hnr samples, each a density on the body up to a constant."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks
from hnr.bodies.base import Body
from hnr.checks import Array
from hnr.errors import InputError, UnboundedError
from hnr.threads import serial_blas


class Target:
    """A density ``exp(-|F x|^2 / 2 - c x)``, times ``exp(log_density(x))`` if there is one."""

    log_density: Any = None

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        """Return `F` and `c` in the coordinates `y` of ``x = matrix @ y + shift``."""
        return np.zeros((0, matrix.shape[1])), np.zeros(matrix.shape[1])

    def check(self, body: Body) -> None:
        """Raise an error unless the target fits `body` and has finite mass on it."""

    def to_arrays(self) -> dict[str, Any]:
        """Return the arguments that rebuild the target, and the name of its class as `kind`."""
        return {"kind": type(self).__name__} | self._arguments()

    def _arguments(self) -> dict[str, Any]:
        return {}

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, precision=4):
            shown = [f"{k}={' '.join(str(v).split())}" for k, v in self._arguments().items()]
        return f"{type(self).__name__}({', '.join(shown)})"


def _refuse_ray(body: Body, ray: Array | None, law: str) -> None:
    if ray is not None:
        raise UnboundedError(
            f"the body is unbounded along {body.describe_direction(ray)}, "
            f"where {law} has infinite mass",
            ray,
        )


def _check_size(name: str, size: int | None, body: Body) -> None:
    if size not in (None, body.ambient_dim):
        raise InputError(f"{name} has size {size}, but the body has {body.ambient_dim} coordinates")


def _scalar_or_vector(name: str, value: ArrayLike) -> Array:
    array = checks.floats(name, value)
    return checks.vector(name, array) if array.ndim else array


class Uniform(Target):
    """The uniform law, which needs a bounded body.

    Examples
    --------
    >>> import hnr
    >>> hnr.sample(hnr.shapes.cube(2), 3, hnr.Uniform(), rng=0).shape
    (3, 2)
    """

    def check(self, body: Body) -> None:
        _refuse_ray(body, body.ray(), "the uniform law")


class Gaussian(Target):
    """A normal law, truncated to the body.

    Parameters
    ----------
    mean
        A vector, or one number for every coordinate. It may lie outside the body.
    cov, precision
        One of the two, as a scalar, a diagonal or a matrix. The default is the identity.

    Examples
    --------
    >>> import hnr
    >>> x = hnr.sample(hnr.Polytope(lb=[0, 0]), 100_000, hnr.Gaussian(0, 1), rng=0)
    >>> x.mean(axis=0).round(1)
    array([0.8, 0.8])
    """

    def __init__(
        self, mean: ArrayLike, cov: ArrayLike | None = None, *, precision: ArrayLike | None = None
    ) -> None:
        if cov is not None and precision is not None:
            raise InputError("give cov or precision, not both")
        self.mean = _scalar_or_vector("mean", mean)
        self._name = name = "cov" if precision is None else "precision"
        given = cov if precision is None else precision
        self._spread = spread = checks.floats(name, 1.0 if given is None else given)
        self.cov = spread if precision is None else None
        self.precision = None if precision is None else spread
        self._size = len(self.mean) if self.mean.ndim else len(spread) if spread.ndim else None
        # W with W' W the precision. It stays a scalar or a vector where it is diagonal.
        if spread.ndim >= 2:
            with serial_blas():
                root = checks.cholesky(name, spread, self._size or 0)
                self._whiten = np.linalg.inv(root) if precision is None else root.T
            return
        if (spread <= 0).any():
            raise InputError(f"{name} is not positive definite")
        diagonal = checks.vector(name, spread, self._size)
        self._whiten = diagonal ** (-0.5 if precision is None else 0.5)

    def whiten(self, offsets: Array) -> Array:
        """Map each column of `offsets` from the mean into standard normal coordinates."""
        if self._whiten.ndim == 2:
            return self._whiten @ offsets
        return self._whiten[:, None] * offsets

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        factor = self.whiten(matrix)
        return factor, self.whiten((shift - self.mean)[:, None])[:, 0] @ factor

    def check(self, body: Body) -> None:
        _check_size("mean" if self.mean.ndim else self._name, self._size, body)

    def _arguments(self) -> dict[str, Any]:
        return {"mean": self.mean, self._name: self._spread}


class Exponential(Target):
    """The density ``exp(-c @ x)``. One number stands for every coordinate.

    Examples
    --------
    >>> import hnr
    >>> x = hnr.sample(hnr.Polytope(lb=[0, 0]), 100_000, hnr.Exponential([1, 2]), rng=0)
    >>> x.mean(axis=0).round(1)
    array([1. , 0.5])
    """

    def __init__(self, c: ArrayLike) -> None:
        self.c = _scalar_or_vector("c", c)

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        return np.zeros((0, matrix.shape[1])), np.broadcast_to(self.c, len(matrix)) @ matrix

    def check(self, body: Body) -> None:
        _check_size("c", len(self.c) if self.c.ndim else None, body)
        ray = body.ray(cost=np.broadcast_to(self.c, body.ambient_dim))
        _refuse_ray(body, ray, "the exponential law")

    def _arguments(self) -> dict[str, Any]:
        return {"c": self.c}


class Tilted(Target):
    """The density ``exp(c @ x - x @ B @ x / 2)`` for a positive semidefinite `B`.

    This is equation 5 of Chen and Eldan: a Gaussian that may be flat in some directions.
    """

    def __init__(self, c: ArrayLike, B: ArrayLike) -> None:
        self.c, self.B = checks.vector("c", c), checks.floats("B", B)
        with serial_blas():
            values, vectors = np.linalg.eigh(self.B)
        self._factor = (vectors * np.sqrt(values.clip(0))).T[values > 0]

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        return self._factor @ matrix, (self.B @ shift - self.c) @ matrix

    def check(self, body: Body) -> None:
        _check_size("c", len(self.c), body)
        _refuse_ray(body, body.ray(null=self._factor, cost=-self.c), "the tilted law")

    def _arguments(self) -> dict[str, Any]:
        return {"c": self.c, "B": self.B}


def from_arrays(arrays: Mapping[str, Any]) -> Target:
    """Undo `Target.to_arrays`."""
    kinds = {kind.__name__: kind for kind in (Uniform, Gaussian, Exponential, Tilted)}
    arguments = dict(arrays)
    return kinds[str(arguments.pop("kind"))](**arguments)
