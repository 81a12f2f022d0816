"""Directions in which a polytope never ends."""

import numpy as np

from hnr.bodies.constraints import Constraints
from hnr.bodies.face import Face
from hnr.bodies.system import System, dense, stack
from hnr.checks import Array


def cone(system: System, null: Array | None = None, cost: Array | None = None) -> Face:
    """Return the cone of the body's rays `r` with ``null @ r == 0`` and ``cost @ r <= 0``.

    It is a polytope like any other, so round-off is judged as it is for the body itself.
    """
    lo, hi = np.where(system.lo > -np.inf, 0, -np.inf), np.where(system.hi < np.inf, 0, np.inf)
    rows, count = [system.rows], system.rows.shape[0]
    for extra, least in ((null, 0), (cost, -np.inf)):
        if extra is not None:
            rows.append(np.atleast_2d(extra))
            added = np.zeros(len(rows[-1]))
            lo, hi = np.insert(lo, count, added + least), np.insert(hi, count, added)
            count += len(added)
    face = Face(Constraints.of(System(stack(rows), lo, hi, system.inequalities, system.names)))
    face.enter()
    return face


def some_ray(face: Face) -> Array | None:
    """Return a direction of the cone, with a largest entry of size 1, or None if it is a point."""
    if face.lines.shape[1]:
        ray = dense(face.lines[:, :1])[:, 0]
    elif face.sides.size:
        ray = face.x
    else:
        return None
    return ray / np.abs(ray).max()
