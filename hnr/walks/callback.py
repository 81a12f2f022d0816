"""The line walks for a membership oracle or a `LogDensity`, by Neal's slice sampling (2003).

A step draws a level under the user's density, and a bracket: the chord of the rows and quadrics,
cut to a window placed at random. It proposes from the closed-form part of the target on the
bracket, and shrinks the bracket to each point that falls under the level. This is reversible
for any window and any density, concave or not. With no window and only an oracle, the point is an
exact draw on the body's chord, so the step is the paper's hit-and-run.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hnr import kernels
from hnr.checks import Array
from hnr.frame import Frame
from hnr.walks import _callback
from hnr.walks.base import Streams, Tally, Walk
from hnr.walks.functions import Functions, refuse_bad
from hnr.walks.line import ball_radius
from hnr.walks.spread import check_spread

WINDOW = 14.0  # in mean steps: about four slices, where a call buys the most effective draws
PRIOR_MOVES = 4  # a window's present width counts for this many moves when it is retuned
WIDEST_WINDOW = 1e4  # in a rounded frame: a wider law is left to the next correction of the frame
FEW_VARIABLES = 32  # up to here, NumPy's overhead for a call exceeds its work on 64 points
OTHER_FORM = "a problem that another form of the walk takes"
CALLS = 2.3  # in a step with a tuned window


def default_chains(frame: Frame) -> int:
    """Return enough chains to hide a vectorised call's overhead. More would slow the warm-up."""
    wide = getattr(frame.target, "vectorized", False) and not frame.region.oracles
    return 256 if wide and len(frame.region.matrix) <= FEW_VARIABLES else 64


@dataclass(frozen=True)
class Table:
    """The stack of rows, transposed, with what is added to their values.

    It has these runs, each padded to whole vectors: the linear rows, the identity, each quadric,
    the map to the user's `size` coordinates, the potential's factor, and its slope.
    """

    columns: Array
    offsets: Array
    limits: Array
    quadrics: int
    size: int
    tilted: bool


class AskingWalk(Walk):
    """What the three share. Settings: the width of the `windows`, one for each axis or for all."""

    chains, group, batch = 64, 1, 64
    adapts = True
    on_axes = False

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        return None if frame.calls_back else OTHER_FORM

    @classmethod
    def step_cost(cls, frame: Frame, calls: float) -> float:
        n, region = frame.dim, frame.region
        size = len(region.matrix)
        rows = len(region.A) + n * (1 + len(region.quadrics)) + size + len(frame.potential[0])
        line = 40 + rows * (0.5 if cls.on_axes else n / 6)
        return line + calls * Functions(frame).call_cost(size)

    @cached_property
    def functions(self) -> Functions:
        return Functions(self.frame)

    @property
    def threaded(self) -> bool:
        return self.functions.native is not None and not self.functions.oracles

    @property
    def radius(self) -> float:
        """The radius of the ball walk's proposals, or 0 to take a slice."""
        return 0.0

    @property
    def windows(self) -> Array:
        first = np.full(self.frame.dim if self.on_axes else 1, WINDOW * self.frame.inner_scale)
        return self.settings.get("windows", first)

    def prepare(self) -> Table:
        region, n = self.frame.region, self.frame.dim
        check_spread(region)
        factor, slope = self.frame.potential
        runs = [(region.A, 0.0), (np.eye(n), 0.0), *region.quadrics]
        runs += [(region.matrix, region.shift), (factor, 0.0), (slope[None], 0.0)]
        starts = np.cumsum([0] + [kernels.padded(len(rows)) for rows, _ in runs])
        columns, offsets = kernels.aligned((n, starts[-1])), kernels.aligned((starts[-1],))
        for start, (rows, offset) in zip(starts, runs, strict=False):
            columns[:, start : start + len(rows)] = rows.T
            offsets[start : start + len(rows)] = offset
        limits = np.array([[-np.inf], [np.inf]]).repeat(starts[1], axis=1)
        limits[:, : len(region.A)] = region.lo, region.hi
        size = len(region.matrix)
        return Table(columns, offsets, limits, len(region.quadrics), size, self.frame.is_tilted)

    def advance(self, points: Array, streams: Streams, thin: int, lazy: bool, out: Array) -> Tally:
        functions = self.functions
        asker = kernels.load("hnr.walks._callback").Asker(
            self.ready(),
            self.windows,
            self.radius,
            self.on_axes,
            lazy,
            functions,
            functions.heights,
            functions.native if self.threaded else None,
        )
        return asker.advance(points, streams, thin, out, refuse_bad)

    def adapted(self, tally: Tally, steps: int) -> tuple[Self, bool]:
        assert tally is not None
        if self.radius or np.isinf(self.windows).any():
            return self, True
        moves, lengths = tally
        change = (WINDOW * lengths / _callback.WINDOW_PARTS + PRIOR_MOVES) / (moves + PRIOR_MOVES)
        # Steps that fill a window are a third of it, and do not tell how much is missing.
        change = np.where(change > 0.85 * WINDOW / 3, change**2, change)
        if not self.frame.raw:
            change = np.minimum(change, WIDEST_WINDOW / self.windows)
        walk = type(self)(self.frame, {"windows": self.windows * change})
        walk._prepared = self._prepared
        return walk, bool((np.abs(np.log(change)) < np.log(2)).all())


class AskingHitAndRun(AskingWalk):
    """A uniform direction."""

    name = "hit_and_run"

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return frame.dim * (6 + frame.dim / 2), cls.step_cost(frame, CALLS)

    @property
    def windows(self) -> Array:
        return super().windows if self.functions.density else np.array([np.inf])


class AskingCoordinate(AskingWalk):
    """Along the axes. Between two draws, none repeats until all have had a turn."""

    name = "coordinate"
    on_axes = True

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        fits = cls.chains == default_chains(frame)
        return super().obstacle(frame) if fits else OTHER_FORM

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return 5 * frame.dim, cls.step_cost(frame, CALLS)

    @classmethod
    def fewest_steps(cls, frame: Frame) -> int | None:
        return 2 * frame.dim


class WideAskingCoordinate(AskingCoordinate):
    """With more chains, for a vectorised function of few variables."""

    chains = batch = 256


class AskingBallWalk(AskingWalk):
    """A uniform point of a small ball, under the Metropolis test."""

    name = "ball"
    adapts = False

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return frame.dim * (14 + 2 * frame.dim), cls.step_cost(frame, 1)

    @property
    def radius(self) -> float:
        return ball_radius(self.frame)
