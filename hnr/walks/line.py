"""The walks that step along a line: hit-and-run, its coordinate form, and the ball walk.

Hit-and-run is the chain of equation 1 in Chen and Eldan, "Hit-and-run mixing via localization
schemes". A group of chains shares its directions, and each takes its own point on its own chord.
Given the directions the chains are independent, and each keeps the law, so this is exact.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hnr import kernels
from hnr.checks import Array
from hnr.frame import Frame
from hnr.kernels import LANES
from hnr.walks.base import Streams, Tally, Walk

PARALLEL = 1e-13  # as in the kernel: a smaller entry of a unit row is round-off
LONGEST_EDGE = 1.6  # for a unit change of slack: 1 in a box, and under sqrt(2) in a simplex
MOST_COUPLING = 0.4  # the precision that a Gaussian may have between an edge and all the others
CORNER_DIMENSIONS = 500  # beyond this the search for a corner costs more than it is likely to save


class LineWalk(Walk):
    """What the three share. The kernel's `Layout` describes the stack of rows."""

    chains, group, batch = 2 * LANES, LANES, LANES
    on_axes = False

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        return "a function of the user's" if frame.calls_back else None

    @classmethod
    def step_cost(cls, frame: Frame, linear: int | None = None) -> float:
        """The cost of a step that passes over `linear` of the region's rows: by default, all."""
        n, region = frame.dim, frame.region
        forms = len(region.quadrics) + bool(len(frame.potential[0]))
        rows = n * forms * (0.3 if cls.on_axes else 1)
        rows += len(region.A) if linear is None else linear
        directions = 0 if cls.on_axes else n * (0.12 + (rows + n) / 700)
        # The lanes' row values outgrow one cache after another.
        per_row = 0.1 if rows < 400 else 0.13 if rows < 6000 else 0.25 if rows < 50_000 else 0.45
        return 3 + per_row * rows + 2 * len(region.quadrics) + 6 * frame.is_tilted + directions

    @cached_property
    def _is_bound(self) -> NDArray[np.bool_]:
        """Which rows bound a single axis, where that saves work."""
        A = self.frame.region.A
        return self.on_axes & (np.count_nonzero(np.abs(A) > PARALLEL, axis=1) == 1)

    @property
    def cost(self) -> float:
        return self.step_cost(self.frame, int(np.count_nonzero(~self._is_bound)))

    @property
    def radius(self) -> float:
        """The radius of the ball walk's proposals, or 0 to draw from the whole chord."""
        return 0.0

    def _bounds(self) -> Array:
        """The least and greatest value of each coordinate, by the rows that bound it alone."""
        region, rows = self.frame.region, np.flatnonzero(self._is_bound)
        axes = np.abs(region.A[rows]).argmax(axis=1)
        ends = np.sort(np.array([region.lo[rows], region.hi[rows]]) / region.A[rows, axes], axis=0)
        bounds = np.array([[-np.inf], [np.inf]]).repeat(region.dim, axis=1)
        np.maximum.at(bounds[0], axes, ends[0])
        np.minimum.at(bounds[1], axes, ends[1])
        return bounds

    def prepare(self) -> tuple[Any, ...]:
        region, n, linear = self.frame.region, self.frame.dim, ~self._is_bound
        factor, slope = self.frame.potential
        parts, tilted = [region.A[linear], np.eye(n)], self.frame.is_tilted
        for M, q in region.quadrics:
            parts.append(np.vstack([M.T, q]) @ M / (1 - q @ q))
        curved = n * bool(factor.any())
        parts += [factor.T[:curved] @ factor, slope[None]]
        rows, m = sum(map(len, parts)), len(parts[0])
        stack = kernels.aligned((kernels.padded(rows), n))
        np.concatenate(parts, out=stack[:rows])
        columns = None
        if self.on_axes:
            columns = kernels.aligned(stack.shape[::-1])
            columns[:] = stack.T
        limits = kernels.aligned((2, kernels.padded(m)))
        limits[:, :m] = region.lo[linear], region.hi[linear]
        counts = m, len(region.quadrics), curved
        return stack, columns, self._bounds(), limits, *counts, tilted, self.radius

    def advance(self, points: Array, streams: Streams, thin: int, lazy: bool, out: Array) -> Tally:
        walker = kernels.load("hnr._core").LineWalker(*self.ready(), lazy)
        walker.advance(points, streams, thin, out)
        return None


class HitAndRun(LineWalk):
    """A uniform direction, then the target's law on the chord."""

    name = "hit_and_run"

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return frame.dim * (2 + frame.dim), cls.step_cost(frame)


class Coordinate(LineWalk):
    """Hit-and-run along the axes. Between two draws, none repeats until all have had a turn."""

    name = "coordinate"
    on_axes = True
    caution = 1.2  # a corner that no axis leads out of can hold a chain for many sweeps

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return frame.dim * (1 + frame.dim / 2), cls.step_cost(frame)

    @classmethod
    def fewest_steps(cls, frame: Frame) -> int | None:
        return frame.dim

    @classmethod
    def basis(cls, frame: Frame) -> Array | None:
        """Use the edges of a corner as axes, if some `dim` near walls meet at open angles.

        A move then changes one of those walls' slacks alone, so a box mixes in a single sweep.
        """
        n = frame.dim
        rows = frame.region.A[frame.region.nearest[: 2 * n]]
        if frame.raw or not 1 < n <= min(len(rows), CORNER_DIMENSIONS):
            return None
        # Gram and Schmidt, each time on the nearest row that is still mostly new.
        new, spanned, chosen = np.ones(len(rows)), np.zeros((n, n)), []
        for k in range(n):
            row = int(np.argmax(new >= 0.9 * new.max()))
            if new[row] < 1 / LONGEST_EDGE**2:
                return None
            spanned[k] = (rows[row] - spanned[:k] @ rows[row] @ spanned[:k]) / np.sqrt(new[row])
            new -= (rows @ spanned[k]) ** 2
            chosen.append(row)
        edges = np.linalg.inv(rows[chosen])
        stretched = frame.potential[0] @ edges
        coupling = np.abs(stretched.T @ stretched)
        loose = (coupling.sum(axis=0) - coupling.diagonal()).max() <= MOST_COUPLING
        return edges if loose and np.linalg.norm(edges, axis=0).max() <= LONGEST_EDGE else None


class BallWalk(LineWalk):
    """A uniform point of a small ball, kept if it is inside and passes the Metropolis test."""

    name = "ball"

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return frame.dim * (10 + 3 * frame.dim), cls.step_cost(frame) + 4

    @property
    def radius(self) -> float:
        return ball_radius(self.frame)


def ball_radius(frame: Frame) -> float:
    """About 3 / sqrt(n) in isotropic position, where a third of the proposals then land inside."""
    return 2.5 * frame.inner_scale / np.sqrt(frame.dim)
