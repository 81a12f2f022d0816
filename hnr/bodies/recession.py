"""Directions in which a polyhedron never ends."""

import numpy as np

from hnr.bodies.region import Region
from hnr.checks import Array


def find_ray(region: Region, null: Array | None, cost: Array | None) -> Array | None:
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    if not region.dim:
        return None
    A = np.vstack([region.A, -region.A[np.isfinite(region.lo)]])
    extra = [] if null is None else [null @ region.matrix, -null @ region.matrix]
    A = np.vstack([A, *extra, *([] if cost is None else [cost @ region.matrix])])
    lines = null_space(A) if len(A) else np.eye(region.dim)
    if lines.size:
        return region.matrix @ lines[:, 0]
    result = linprog(A.sum(axis=0), A, np.zeros(len(A)), bounds=(-1, 1))
    return region.matrix @ result.x if result.fun < -1e-6 else None
