"""The two public calls, and their choice of method."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, threads
from hnr.bodies.base import Body
from hnr.chains import Crew
from hnr.checks import Seed
from hnr.errors import EmptyError
from hnr.integrals.annealing import anneal
from hnr.integrals.estimate import Estimate
from hnr.integrals.exact import closed_form
from hnr.rounding.isotropic import checked_problem
from hnr.rounding.probe import first_guess
from hnr.targets import Gaussian

ZERO, ONE = Estimate(-math.inf, 0.0), Estimate(0.0, 0.0)


def volume(
    body: Body,
    *,
    rtol: float = 0.05,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """Estimate the volume of a body."""
    rtol = checks.positive("rtol", rtol)
    generator, crew = checks.generator(rng), Crew(threads.count_workers(workers))
    try:
        target = checked_problem(body, None, progress)
    except EmptyError:
        return ZERO
    if not body.dim:
        return ONE
    with threads.serial_blas():
        if exact := closed_form(body.region()):
            return exact
        frame, mass = anneal(first_guess(body, target), rtol, generator, crew, progress)
    return Estimate(mass.log_value + frame.region.log_det, mass.stderr)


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
    """Estimate the probability that a normal vector falls in a body."""
    rtol = checks.positive("rtol", rtol)
    generator, crew = checks.generator(rng), Crew(threads.count_workers(workers))
    law = Gaussian(mean, cov)
    try:
        checked_problem(body, law, progress)
    except EmptyError:
        return ZERO
    if body.dim < body.ambient_dim:
        return ZERO
    with threads.serial_blas():
        frame, mass = anneal(first_guess(body, law), rtol, generator, crew, progress)
        region = frame.region
        offset = law.whiten((region.shift - law.mean)[:, None])
        peak = np.linalg.slogdet(law.whiten(np.eye(body.dim)))[1] - body.dim / 2 * math.log(math.tau)
    total = mass.log_value + region.log_det + peak - np.sum(offset**2) / 2
    return Estimate(min(float(total), 0.0), mass.stderr)
