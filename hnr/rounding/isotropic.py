"""Isotropic position, as users ask for it and keep it."""

from functools import cached_property, reduce
from operator import and_

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, threads
from hnr.bodies.base import Body
from hnr.bodies.ellipsoid import Ellipsoid
from hnr.bodies.oracle import ConvexBody
from hnr.bodies.polytope import Polytope
from hnr.bodies.region import Region
from hnr.chains import Crew
from hnr.checks import Array, Seed
from hnr.errors import InputError
from hnr.frame import Frame
from hnr.progress import Progress
from hnr.rounding.probe import first_guess
from hnr.rounding.warmup import Tuned, fastest, settle
from hnr.targets import Target, Uniform

# N independent draws leave eigenvalues across (1 ± sqrt(n / N))^-2: here [0.7, 1.55]. The constant
# is for the exponential tails of the fewest dimensions.
DRAWS_PER_DIMENSION, LEAST_DRAWS = 26, 2000
BLOCK_VALUES = 2**21


class Rounding:
    """An affine map ``x = matrix @ y + shift`` from a full-dimensional, well-rounded body.

    `round_isotropic` makes one, and ``Sampler(..., rounding=...)`` reuses it.

    Attributes
    ----------
    matrix, shift
        The map. `matrix` has a row for each of the user's coordinates and `dim` columns.
    log_det
        The log of the factor by which the map scales volume, within the affine hull.
    """

    def __init__(self, region: Region, source: Body | None = None) -> None:
        self.region, self.source = region, source
        self.matrix, self.shift = region.matrix.view(), region.shift.view()
        self.matrix.flags.writeable = self.shift.flags.writeable = False
        self.log_det = region.log_det

    @cached_property
    def body(self) -> Body:
        """The body in the coordinates `y`. A polytope's has dense `A` and `b` alone."""
        region, two_sided = self.region, np.isfinite(self.region.lo)
        if not region.dim:
            raise InputError("the body is a single point, so it has no rounded coordinates")
        parts: list[Body] = []
        if len(region.A) or not region.quadrics:
            A = np.concatenate([region.A, -region.A[two_sided]])
            parts.append(Polytope(A, np.concatenate([region.hi, -region.lo[two_sided]])))
        radius = np.inf
        for M, q in region.quadrics:
            root = np.linalg.inv(M)
            parts.append(Ellipsoid(-root @ q, root @ root.T))
            radius = min(radius, float(np.linalg.norm(root @ q) + np.linalg.norm(root, 2)))
        if region.oracles:
            parts.append(ConvexBody(self._asks_oracles, np.zeros(region.dim), radius))
        return reduce(and_, parts)

    def _asks_oracles(self, y: Array) -> bool:
        x = self.to_original(y)
        return self.region.holds(y) and all(oracle(x) for oracle in self.region.oracles)

    @cached_property
    def inverse(self) -> Array:
        """A left inverse of `matrix`."""
        # Rows of equal size, so that a coordinate of tiny range still counts.
        size = np.abs(self.matrix).max(axis=1, initial=0)
        weight = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
        q, r = np.linalg.qr(self.matrix * weight[:, None])
        return np.linalg.solve(r, q.T) * weight

    def to_original(self, y: ArrayLike) -> Array:
        """Map one point, or rows of points, to the user's coordinates."""
        return _points("y", y, self.region.dim) @ self.matrix.T + self.shift

    def to_rounded(self, x: ArrayLike) -> Array:
        """Map one point of the affine hull, or rows of points, to the rounded coordinates."""
        return (_points("x", x, len(self.shift)) - self.shift) @ self.inverse.T

    def __repr__(self) -> str:
        size, dim = self.matrix.shape
        return f"Rounding(dim={dim}, ambient_dim={size}, log_det={self.log_det:.6g})"


def _points(name: str, value: ArrayLike, size: int) -> Array:
    points = checks.floats(name, value)
    if points.shape[-1:] != (size,):
        raise InputError(f"{name} must have {size} coordinates, but has shape {points.shape}")
    return points


def checked_problem(body: Body, target: Target | None, progress: bool | None) -> Target:
    """Presolve `body`, and return the target, once it is known to have finite mass there."""
    if not isinstance(body, Body):
        raise InputError(f"body must be a body, such as a Polytope, not {type(body).__name__}")
    if target is None:
        target = Uniform()
    if not isinstance(target, Target):
        raise InputError(f"target must be a target, such as Gaussian(...), not {target!r}")
    with Progress(progress, "presolve"):
        target.check(body)
        body.region()
    return target


def _whitened(tuned: Tuned, crew: Crew, progress: bool | None) -> Frame:
    dim = tuned.frame.dim
    chains = len(tuned.chains.points)
    total = LEAST_DRAWS + DRAWS_PER_DIMENSION * dim
    block = chains * max(min(BLOCK_VALUES // dim, total) // chains, 1)
    first, second, count = np.zeros(dim), np.zeros((dim, dim)), 0
    with Progress(progress, "covariance", total, "draw") as bar:
        while count < total:
            y = tuned.points(min(block, total - count), crew)
            first += y.sum(axis=0)
            second += y.T @ y
            bar.done = count = count + len(y)
        mean = first / count
        values, axes = threads.interruptible(
            lambda: np.linalg.eigh(second / count - np.outer(mean, mean)), tuned.frame.flops
        )
        return tuned.frame.transform((axes * np.sqrt(values)) @ axes.T, mean)


def round_isotropic(
    body: Body,
    target: Target | None = None,
    *,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Rounding:
    """Find coordinates in which the target is close to isotropic.

    In them its mean lies within ``0.2 sqrt(dim)`` of the origin, and the eigenvalues of its
    covariance lie within [1/2, 2]. The arguments are as for `Sampler`.

    Examples
    --------
    >>> import hnr
    >>> rounding = hnr.round_isotropic(hnr.shapes.birkhoff(3), rng=0)
    >>> rounding.matrix.shape, rounding.body.dim
    ((9, 4), 4)
    """
    generator, crew = checks.generator(rng), Crew(threads.count_workers(workers))
    target = checked_problem(body, target, progress)
    if not body.dim:
        return Rounding(body.region(), body)
    with threads.serial_blas():
        with Progress(progress, "rounding") as bar:
            tuned = fastest(
                settle(first_guess(body, target), generator, crew, bar), generator, crew
            )
        return Rounding(_whitened(tuned, crew, progress).region, body)
