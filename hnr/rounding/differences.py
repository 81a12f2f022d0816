"""The shape of a log-density about a frame's origin, from its values alone.

Steps are as long as the law is wide. So the differences see past kinks and round-off, and measure
the curvature that matters to sampling.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.frame import Frame
from hnr.walks.functions import Functions, within_walls

BEND = 4.0  # the second difference that ends a step: two standard deviations of a Gaussian
NOISE = 1e-9  # differences under this share of the value may be round-off in the user's function
LONGEST, SHORTEST = 2.0**12, 2.0**-80  # steps, in one look
TAIL_DOUBLINGS, HEAVY_DROP = 24, 55.0  # the inverse cube of the distance falls by 50 in that many
MARGIN = 0.9  # of the way to a wall, so that no point is outside by round-off


class Landscape:
    """The whole log-density of a frame, as a function of rows of `y`. It is -inf off the body."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.functions = frame, Functions(frame)

    def within_walls(self, y: Array) -> NDArray[np.bool_]:
        """Tell which points are well inside the rows and quadrics."""
        return within_walls(self.frame.region, y / MARGIN)

    def __call__(self, y: Array) -> Array:
        region, (factor, slope) = self.frame.region, self.frame.potential
        inside, values = self.within_walls(y), np.full(len(y), -np.inf)
        y = y[inside]
        values[inside] = self.functions(y @ region.matrix.T + region.shift)
        values[inside] -= y @ slope + np.sum((y @ factor.T) ** 2, axis=1) / 2
        return values


@dataclass(frozen=True)
class Axes:
    """Along each axis, the log-density is about ``slope * y - precision * y^2 / 2``.

    `steps` are the lengths that show it. `walled` tells if a user's function ends the body there.
    """

    steps: Array
    slope: Array
    precision: Array
    walled: bool


def _longest(passes: Callable[[Array], NDArray[np.bool_]], axes: Array) -> Array:
    """Return the greatest power of 2 by which each row of `axes` passes, or 0 if none does."""
    steps = np.ones(len(axes))
    grows = passes(axes)
    active = np.arange(len(axes))
    while active.size:
        trial = steps[active] * np.where(grows[active], 2, 0.5)
        passed = passes(trial[:, None] * axes[active])
        steps[active] = np.where(passed | ~grows[active], trial, steps[active])
        active = active[(passed == grows[active]) & (trial < LONGEST) & (trial > SHORTEST)]
    return np.where(steps > SHORTEST, steps, 0)


def along_axes(landscape: Landscape) -> Axes:
    """Fit a parabola along each axis. Where the origin is alone on an axis, the step is 0."""
    axes = np.eye(landscape.frame.dim)
    height = landscape(0 * axes[:1])[0]
    bend = max(BEND, NOISE * abs(height))

    def sides(y: Array) -> Array:
        return landscape(np.concatenate([y, -y])).reshape(2, -1) - height

    steps = _longest(lambda y: sides(y).sum(axis=0) >= -bend, axes)
    ahead, behind = sides(steps * axes)
    beyond = np.concatenate([axes, -axes]) * 2 * steps.clip(SHORTEST)
    walled = np.isinf(landscape(beyond)) & landscape.within_walls(beyond)
    walled = walled[: len(axes)] | walled[len(axes) :]
    some = steps.clip(SHORTEST)
    slope, precision = (ahead - behind) / (2 * some), np.abs(ahead + behind) / some**2
    # A step that ended at a kink saw none of it.
    further = sides(2 * steps * axes).sum(axis=0)
    kinked = np.isfinite(further) & (further < -bend)
    precision[kinked] = np.maximum(precision, bend / 8 / some**2)[kinked]
    if walled.any():
        # Match the uniform law on the slice a little under the origin.
        both = np.concatenate([axes[walled], -axes[walled]])
        ahead, behind = _longest(lambda y: landscape(y) >= height - bend / 2, both).reshape(2, -1)
        steps[walled] = (ahead + behind) / 2
        precision[walled] = 1.5 / steps[walled].clip(SHORTEST) ** 2
        slope[walled] = precision[walled] * (ahead - behind) / 2
    return Axes(steps, slope, precision, bool(walled.any()))


def has_heavy_tail(landscape: Landscape) -> bool:
    """Tell whether the density falls along some axis as too low a power to have a variance.

    A concave log-density that has fallen by 1 falls at least in proportion from there on.
    """
    rays = np.concatenate([np.eye(landscape.frame.dim), -np.eye(landscape.frame.dim)])
    height, falling = landscape(0 * rays[:1])[0], np.zeros(len(rays), bool)
    for power in range(TAIL_DOUBLINGS + 1):
        drop = height - landscape(2.0**power * rays)
        falling |= (drop > 1) & (power <= TAIL_DOUBLINGS // 2)
        rays, falling = rays[drop < HEAVY_DROP], falling[drop < HEAVY_DROP]
        if not len(rays):
            break
    return bool(falling.any())


def curvature(landscape: Landscape, steps: Array) -> Array:
    """Return minus the Hessian, in units of half of `steps`, which `along_axes` gave.

    Each point is the midpoint of two that were finite there, so it is finite too.
    """
    axes = np.diag(steps / 2)
    height = landscape(0 * axes[:1])[0]

    def bend(y: Array) -> Array:
        found = 2 * height - landscape(np.concatenate([y, -y])).reshape(2, -1).sum(axis=0)
        return np.where(np.isfinite(found), found, 0)

    diagonal = bend(axes)
    matrix = np.diag(diagonal)
    for i in range(1, len(axes)):
        matrix[i, :i] = matrix[:i, i] = (bend(axes[:i] + axes[i]) - diagonal[:i] - diagonal[i]) / 2
    return matrix
