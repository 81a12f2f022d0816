"""Notice when fitting a frame to a user's function has run away.

No finite number of calls proves that a function's mass is finite. But each fit to a law of
infinite mass is wider or further out than the last, until float64 can no longer hold the frame.
"""

import numpy as np

from hnr.bodies.ellipsoid import brief
from hnr.bodies.polytope import Polytope
from hnr.bodies.region import Region
from hnr.checks import Array
from hnr.errors import PrecisionError, UnboundedError

WIDEST = 1e40  # on an unbounded body, a law that spreads this far has no end
THINNEST = 1e-14  # of a coordinate's size: a law this thin spans only dozens of floats
MOST_STRETCHED = 1e12  # at a slant to the axes, the round-off of the length then blurs the width


def _is_bounded(region: Region) -> bool:
    rows = np.concatenate([region.A, -region.A[np.isfinite(region.lo)]])
    try:
        return bool(region.quadrics) or Polytope(rows, np.ones(len(rows))).is_bounded
    except PrecisionError:  # so stretched a frame has made the rows parallel: nothing ends it
        return False


def _is_stretched(matrix: Array) -> bool:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    scales = np.linalg.svd(matrix / np.where(lengths, lengths, 1), compute_uv=False)
    return bool(scales[0] > MOST_STRETCHED * scales[-1])


def check_spread(region: Region, axes: Array | None = None, heading: Array | None = None) -> None:
    """Refuse the law to which `region` is fitted if it has no end, or is too thin for float64.

    `axes` are the region's in those of the body's hull, through which its map was multiplied.
    `heading` is the direction in which the density is still rising, if it is.
    """
    spread = np.linalg.norm(region.matrix, axis=1)
    stretched = _is_stretched(region.matrix) or (axes is not None and _is_stretched(axes))
    # One coordinate may be all but fixed by the body itself.
    blurred = (spread < THINNEST * np.abs(region.shift))[spread > 0]
    thin = blurred.all() if heading is None else blurred.any()
    runs_off = stretched or spread.max() > WIDEST or (thin and heading is not None)
    if runs_off and not _is_bounded(region):
        ray = heading
        if ray is None:
            ray = np.linalg.svd(region.matrix, full_matrices=False)[0][:, 0]
            ray *= np.sign(ray @ region.shift) or 1
        ray = (ray / np.abs(ray).max()).round(9) + 0.0
        raise UnboundedError(
            "the target has infinite mass: the body is unbounded, and the log-density does not "
            f"fall off along about {brief(ray.round(3))}",
            ray,
        )
    if stretched or thin:
        raise PrecisionError(
            "the target's mass lies in too thin a part of the body for float64 to resolve; state "
            "any equalities in a Polytope, move the origin nearer to the mass, or rescale"
        )
