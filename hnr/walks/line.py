"""The walks that step along a line: hit-and-run, its coordinate form, and the ball walk.

Hit-and-run is the chain of equation 1 in Chen and Eldan, "Hit-and-run mixing via localization
schemes". A group of chains shares its directions, and each takes its own point on its own chord.
Given the directions the chains are independent, and each keeps the law, so this is exact.
"""

from typing import Any

import numpy as np

from hnr import kernels
from hnr.checks import Array
from hnr.frame import Frame
from hnr.kernels import LANES
from hnr.walks.base import Streams, Tally, Walk

LONGEST_EDGE = 1.6  # for a unit change of slack: 1 in a box, and under sqrt(2) in a simplex
CORNER_DIMENSIONS = 300  # beyond this the search for a corner costs more than it is likely to save


class LineWalk(Walk):
    """What the three share. The kernel's `Layout` describes the stack of rows."""

    chains, group, batch = 2 * LANES, LANES, LANES
    on_axes = False

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        return "a function of the user's" if frame.calls_back else None

    @classmethod
    def step_cost(cls, frame: Frame) -> float:
        n, region = frame.dim, frame.region
        rows = len(region.A) + 1.5 * (n * len(region.quadrics) + len(frame.potential[0]))
        directions = 0 if cls.on_axes else n * (0.12 + (rows + n) / 700)
        # The lanes' row values outgrow one cache after another.
        per_row = 0.1 if rows < 400 else 0.13 if rows < 6000 else 0.25 if rows < 50_000 else 0.45
        return 3 + per_row * rows + 6 * frame.is_tilted + directions

    @property
    def radius(self) -> float:
        """The radius of the ball walk's proposals, or 0 to draw from the whole chord."""
        return 0.0

    def prepare(self) -> tuple[Any, ...]:
        region, n = self.frame.region, self.frame.dim
        factor, slope = self.frame.potential
        parts = [region.A, np.eye(n), *(M for M, _ in region.quadrics), factor, slope[None]]
        rows = sum(map(len, parts))
        stack = kernels.aligned((kernels.padded(rows), n))
        np.concatenate(parts, out=stack[:rows])
        columns = None
        if self.on_axes:
            columns = kernels.aligned(stack.shape[::-1])
            columns[:] = stack.T
        offsets = np.array([q for _, q in region.quadrics]).reshape(-1, n)
        tilted = self.frame.is_tilted
        m = len(region.A)
        limits = kernels.aligned((2, kernels.padded(m)))
        limits[:, :m] = region.lo, region.hi
        return stack, columns, limits, offsets, m, len(factor) * tilted, tilted, self.radius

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
        rest, chosen = rows.copy(), []
        for _ in range(n):
            new = np.einsum("ij,ij->i", rest, rest)
            row = int(np.argmax(new >= 0.9 * new.max()))
            if new[row] < 1 / LONGEST_EDGE**2:
                return None
            rest -= np.outer(rest @ rest[row] / new[row], rest[row])
            chosen.append(row)
        edges = np.linalg.inv(rows[chosen])
        return edges if np.linalg.norm(edges, axis=0).max() <= LONGEST_EDGE else None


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
