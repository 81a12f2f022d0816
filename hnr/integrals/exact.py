"""The volumes that have a closed form: ellipsoids, parallelotopes and simplices."""

import math

import numpy as np

from hnr.bodies.region import Region
from hnr.integrals.estimate import ROUND_OFF, Estimate


def closed_form(region: Region) -> Estimate | None:
    """Return the volume of a bounded `region`, if its constraints are of a kind that has one."""
    n, rows, two_sided = region.dim, len(region.A), np.isfinite(region.lo)
    if region.oracles or len(region.quadrics) > (0 if rows else 1):
        return None
    if region.quadrics:
        matrix = region.quadrics[0][0]
        log_image = n / 2 * math.log(math.pi) - math.lgamma(n / 2 + 1)
    elif rows == n:
        matrix, log_image = region.A, np.log(region.hi - region.lo).sum()
    elif rows == n + 1 and not two_sided.any():
        # The first n slacks range over a corner, whose edges end where the last slack is zero.
        matrix = region.A[:n]
        rates = -np.linalg.solve(matrix.T, region.A[n])
        edges = (region.hi[n] + rates @ region.hi[:n]) / rates
        log_image = np.log(edges).sum() - math.lgamma(n + 1)
    else:
        return None
    log_value = float(region.log_det + log_image - np.linalg.slogdet(matrix)[1])
    return Estimate(log_value, ROUND_OFF * (abs(log_value) + _condition(region)))


def _condition(region: Region) -> float:
    """Return by how much the map to the user's coordinates can magnify their round-off."""
    size = np.linalg.norm(region.matrix, axis=1)
    varying = size > 0
    # Rows lose digits to a distant origin. An ellipsoid is given by the squares of its axes.
    scale, power = (size, 2) if region.quadrics else (size + np.abs(region.shift), 1)
    spectrum = np.linalg.svd(region.matrix[varying] / scale[varying, None], compute_uv=False)
    return float(np.sum(spectrum**-power))
