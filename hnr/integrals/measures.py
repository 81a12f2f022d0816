"""The two public calls, and their choice of method."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, threads
from hnr.bodies.base import Body
from hnr.bodies.polytope import Polytope
from hnr.checks import Array, Seed
from hnr.errors import EmptyError, PrecisionError
from hnr.frame import Frame
from hnr.integrals.annealing import anneal
from hnr.integrals.estimate import ROUND_OFF, Estimate
from hnr.integrals.exact import closed_form
from hnr.integrals.separation import box_probability
from hnr.progress import Progress
from hnr.rounding.isotropic import checked_problem
from hnr.rounding.probe import first_guess
from hnr.targets import Gaussian, Target

LEAST_STDERR = 1e-9  # what is exact in theory has still passed through presolve's round-off
ZERO, ONE = Estimate(-math.inf, 0.0), Estimate(0.0, 0.0)


def volume(
    body: Body,
    *,
    rtol: float = 0.05,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """Estimate the volume of a body, within its affine hull.

    An empty body has volume 0, and a single point has volume 1.

    Parameters
    ----------
    body
        Any bounded body.
    rtol
        The most that the result's `stderr` may be. The work grows as ``1 / rtol**2``.
    rng, workers, progress
        As for `Sampler`. A seed fixes the result, whatever `workers` is.

    Raises
    ------
    UnboundedError
        If the body holds a ray.

    Examples
    --------
    >>> import hnr
    >>> estimate = hnr.volume(hnr.shapes.cross_polytope(3), rtol=0.002, rng=0)
    >>> round(estimate.value, 1), estimate.stderr <= 0.002
    (1.3, True)
    """
    rtol = checks.positive("rtol", rtol)
    generator, workers = checks.generator(rng), threads.count_workers(workers)
    try:
        target = checked_problem(body, None, progress)
    except EmptyError:
        return ZERO
    if not body.dim:
        return ONE
    flops = Frame(body.region(), target).flops
    with threads.serial_blas():
        estimate = threads.interruptible(lambda: closed_form(body.region()), 10 * flops)
        if estimate is None:
            estimate = anneal(_guess(body, target, progress), rtol, generator, workers, progress)[0]
    return _within(estimate, rtol)


def gaussian_probability(
    body: Body,
    mean: ArrayLike,
    cov: ArrayLike,
    *,
    rtol: float = 0.05,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """Estimate the probability that a normal vector falls in a body.

    The error is relative, however small the probability. An empty or flat body has probability 0.

    Parameters
    ----------
    body
        Any body, bounded or not.
    mean, cov
        As for `Gaussian`: `cov` is a scalar, a diagonal or a positive definite matrix.
    rtol, rng, workers, progress
        As for `volume`.

    Examples
    --------
    >>> import hnr
    >>> quadrant = hnr.Polytope(lb=[0, 0])
    >>> estimate = hnr.gaussian_probability(quadrant, 0, [[2, 1], [1, 2]], rtol=1e-4, rng=0)
    >>> round(estimate.value, 2)
    0.33
    """
    rtol = checks.positive("rtol", rtol)
    generator, workers = checks.generator(rng), threads.count_workers(workers)
    with threads.serial_blas():
        law = Gaussian(mean, cov)
        box = _given_box(body, law)
        if box is None:
            if not _is_solid(body, law, progress):
                return ZERO
            box = threads.interruptible(lambda: _implied_box(body, law), 5 * body.dim**3)
        estimate = box and box_probability(*box, rtol, generator, workers, progress)
        if estimate is None:
            if not _is_solid(body, law, progress):
                return ZERO
            mass, point = anneal(_guess(body, law, progress), rtol, generator, workers, progress)
            height = threads.interruptible(lambda: _log_density(law, point), 5 * body.dim**3)
            log_value = mass.log_value + height
            estimate = Estimate(log_value, max(mass.stderr, ROUND_OFF * abs(log_value)))
    return _within(Estimate(min(estimate.log_value, 0.0), estimate.stderr), rtol)


def _guess(body: Body, target: Target, progress: bool | None) -> Frame:
    with Progress(progress, "rounding"):
        return first_guess(body, target)


def _within(estimate: Estimate, rtol: float) -> Estimate:
    if estimate.stderr > rtol:
        raise PrecisionError(
            f"rtol={rtol:g} is finer than float64 allows here: round-off alone may leave a "
            f"relative error of {estimate.stderr:.1g}"
        )
    return Estimate(estimate.log_value, max(estimate.stderr, min(LEAST_STDERR, rtol)))


def _is_solid(body: Body, law: Gaussian, progress: bool | None) -> bool:
    """Check the arguments, and tell whether the body is neither empty nor flat."""
    try:
        checked_problem(body, law, progress)
    except EmptyError:
        return False
    return body.dim == body.ambient_dim


def _covariance(law: Gaussian, size: int) -> Array:
    """Return the covariance as a matrix or a diagonal."""
    assert law.cov is not None
    return law.cov if law.cov.ndim == 2 else np.broadcast_to(law.cov, size)


def _given_box(body: Body, law: Gaussian) -> tuple[Array, Array, Array, Array] | None:
    """Return the bounds, mean and covariance of a plain box, which needs no presolve."""
    if not isinstance(body, Polytope) or len(body.b) or len(body.b_eq):
        return None
    law.check(body)
    if not (body.lb < body.ub).all():
        return None
    return body.lb, body.ub, law.mean, _covariance(law, body.ambient_dim)


def _implied_box(body: Body, law: Gaussian) -> tuple[Array, Array, Array, Array] | None:
    """Return the same for the values of the rows, if they are few enough to be independent."""
    region = body.region()
    if region.quadrics or region.oracles or len(region.A) > region.dim:
        return None
    rows = np.linalg.solve(region.matrix.T, region.A.T).T
    cov = _covariance(law, body.ambient_dim)
    spread = rows @ cov if cov.ndim == 2 else rows * cov
    return region.lo, region.hi, rows @ (law.mean - region.shift), spread @ rows.T


def _log_density(law: Gaussian, point: Array) -> float:
    log_scale = np.linalg.slogdet(law.whiten(np.eye(len(point))))[1]
    distance = np.sum(law.whiten((point - law.mean)[:, None]) ** 2)
    return float(log_scale - (distance + len(point) * math.log(math.tau)) / 2)
