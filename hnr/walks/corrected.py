"""The billiard walk for a `LogDensity`: flights under a Gaussian model, corrected by Metropolis.

A flight is reversible under the model, so it is accepted by the ratio of the density to the model.
It moves every coordinate for one call of the user's function. The model only bears on the speed.

Flights leave a tail that is heavier than the model's only slowly, and too rarely for a pilot run to
see. So unless the model is faithful, each step of a draw after the first also brings a few slices
along the axes, which leave any tail at once.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hnr import kernels
from hnr.checks import Array
from hnr.frame import Frame
from hnr.targets import Target
from hnr.walks import _callback
from hnr.walks.base import Streams, Tally, Walk
from hnr.walks.billiard import Billiard
from hnr.walks.callback import OTHER_FORM, AskingCoordinate, default_chains
from hnr.walks.functions import Functions, within_walls

ACCEPTANCE = 0.42  # the aim; flights of random length then move furthest for each call
FIT_DRAWS = 8  # for each dimension: noise in the model then adds a tenth to its misfit
LEAST_FIT_DRAWS = 512
FAITHFUL = 0.99  # a model under which this share of flights is accepted needs no slices
SWEEP = 4  # steps at full pace whose slices together move every axis
SHORT_RUN = 1.5  # slices cost this much more when so few are taken at a time
OWN_SETTINGS = "model", "pace", "slices"
NEGLIGIBLE = 0.1  # a model whose variance is less is dropped, since straight flights cost less


class _Model(Target):
    """A potential that is given in the frame's own coordinates."""

    def __init__(self, factor: Array, slope: Array) -> None:
        self.factor, self.slope = factor, slope

    def potential(self, matrix: Array, shift: Array) -> tuple[Array, Array]:
        return self.factor, self.slope


def _modelled(frame: Frame, factor: Array, slope: Array) -> Frame:
    return replace(frame, target=_Model(factor, slope))


def _typical_points(frame: Frame, count: int) -> Array:
    """Return about `count` rough draws. They need not be independent, nor quite in equilibrium."""
    walk, burn_in = AskingCoordinate(frame), 4
    out = np.empty((burn_in - (-count // walk.chains), walk.chains, frame.dim))
    shape = walk.chains, 4, kernels.LANES
    streams = np.random.default_rng(0).integers(2**64, size=shape, dtype=np.uint64)
    walk.advance(np.zeros(out.shape[1:]), streams, frame.dim, False, out)
    return out[burn_in:].reshape(-1, frame.dim)


def _secants(frame: Frame, y: Array) -> Iterator[tuple[Array, Array]]:
    """Yield, for each axis, the potential's slope over a stretch of it through each point of `y`.

    Also yield how far the middle of the stretch is from the point.
    """
    region, functions, reach = frame.region, Functions(frame), frame.inner_scale
    x, value = y @ region.matrix.T + region.shift, y @ region.A.T
    above, below = 1 / (region.hi - value).clip(1e-100), 1 / (region.lo - value).clip(None, -1e-100)
    curved = [(M, y @ M.T + q) for M, q in region.quadrics]
    for axis, column in enumerate(region.matrix.T):
        ends = []
        for sign in 1, -1:
            rate = sign * region.A[:, axis]
            nearness = np.maximum(above * rate, below * rate).max(axis=1, initial=1 / reach)
            for M, image in curved:
                room = (1 - np.sum(image**2, axis=1)).clip(1e-100)
                toward = sign * image @ M[:, axis]
                root = np.sqrt(toward**2 + room * (M[:, axis] @ M[:, axis]))
                nearness = np.maximum(nearness, (toward + root) / room)
            ends.append(0.5 * sign / nearness)
        ahead, behind = (functions.heights(x + t[:, None] * column) for t in ends)
        seen = np.isfinite(ahead + behind)
        drop = np.subtract(behind, ahead, out=np.zeros(len(y)), where=seen)
        yield drop / (ends[0] - ends[1]), (ends[0] + ends[1]) / 2


def _fit_precision(frame: Frame) -> Array:
    """Regress the potential's gradient on the point. For a Gaussian, that gives its precision."""
    y = _typical_points(frame, max(FIT_DRAWS * frame.dim, LEAST_FIT_DRAWS))
    slopes, offsets = (np.array(part).T for part in zip(*_secants(frame, y), strict=True))
    inverse = np.linalg.pinv(y - y.mean(axis=0))
    # A stretch is centred off its point along its own axis, so only the diagonal enters for it.
    plain, shifted = inverse @ slopes, inverse @ offsets
    precision = plain - shifted * np.diag(plain) / (1 + np.diag(shifted)).clip(0.1)
    return (precision + precision.T) / 2


def _fit_diagonal(frame: Frame) -> Array:
    """Return the slope and the precisions of a model, on axes where it is about diagonal."""
    y = _typical_points(frame, LEAST_FIT_DRAWS)
    model = np.empty((2, frame.dim))
    for axis, (slopes, offsets) in enumerate(_secants(frame, y)):
        at = y[:, axis] + offsets
        precision = max(np.mean((at - at.mean()) * slopes) / (at.var() or 1), 0)
        model[:, axis] = slopes.mean() - precision * at.mean(), precision
    slope, precisions = model * [[frame.inner_scale], [frame.inner_scale**2]]
    return model * (slope @ slope + precisions @ precisions / 2 > NEGLIGIBLE)


class CorrectedBilliard(Walk):
    """Settings: those of the flights, the `model`, a `pace` that shortens them, and `slices`."""

    name = "billiard"
    chains, group, batch = 64, 1, 64
    adapts = True

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        if frame.region.oracles:
            return "a membership oracle"
        tilted = _modelled(frame, np.zeros((0, frame.dim)), np.ones(frame.dim))
        fits = frame.calls_back and cls.chains == default_chains(frame)
        return Billiard.obstacle(tilted) or (None if fits else OTHER_FORM)

    @classmethod
    def _asking_cost(cls, frame: Frame) -> float:
        size = len(frame.region.matrix)
        return 5000 / cls.chains + size * frame.dim / 40 + Functions(frame).call_cost(size)

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        # The model is fitted to a rounded frame, so this must not be the walk that rounds it.
        flight = Billiard.forecast(_modelled(frame, *frame.potential))[1]
        return 30 * frame.dim, cls._asking_cost(frame) + flight

    @classmethod
    def fewest_steps(cls, frame: Frame) -> int | None:
        return 2

    @classmethod
    def basis(cls, frame: Frame) -> Array | None:
        values, axes = np.linalg.eigh(_fit_precision(frame))
        factor = (axes * np.sqrt(values.clip(0))).T
        return Billiard.basis(_modelled(frame, factor, np.zeros(frame.dim)))

    def __init__(self, frame: Frame, settings: Any = None) -> None:
        super().__init__(frame, settings or {"model": _fit_diagonal(frame), "pace": 1, "slices": 0})

    @cached_property
    def _flights(self) -> Billiard:
        slope, precisions = self.settings["model"]
        own = {key: value for key, value in self.settings.items() if key not in OWN_SETTINGS}
        return Billiard(_modelled(self.frame, np.diag(np.sqrt(precisions)), slope), own)

    @cached_property
    def _slicer(self) -> AskingCoordinate:
        return AskingCoordinate(self.frame)

    @property
    def cost(self) -> float:
        slices = self.settings["slices"] * self._slicer.cost * SHORT_RUN
        return self._asking_cost(self.frame) + self._flights.cost + slices

    @property
    def threaded(self) -> bool:
        return Functions(self.frame).native is not None

    def prepare(self) -> Any:
        self._slicer.ready()
        table = self._flights.prepare()
        # Flights of every length down to 0, since the best one differs from place to place.
        return replace(table, spans=(0.0, float(self.settings["pace"]) * table.spans[1]))

    def advance(self, points: Array, streams: Streams, thin: int, lazy: bool, out: Array) -> Tally:
        region, model, heights = self.frame.region, self.settings["model"], Functions(self.frame)
        flyer = kernels.load("hnr.walks._billiard").Flyer(self.ready(), lazy)
        to_user = np.ascontiguousarray(region.matrix.T)
        proposals, unused = np.empty_like(points), np.empty((1, *points.shape))
        slices, proposed, accepted = (thin - 1) * int(self.settings["slices"]), 0, 0
        for index, draw in enumerate(out):
            if slices:
                self._slicer.advance(points, streams, slices, lazy, unused)
            if slices or not index:
                clear = within_walls(region, points * (1 + _callback.WALL_INSET / 2))
                inset = np.where(clear, 1, 1 - _callback.WALL_INSET)[:, None]
                excess = heights(inset * points @ to_user + region.shift)
                excess += points @ model[0] + points**2 @ model[1] / 2
            for _ in range(thin):
                proposals[:] = points
                flyer.advance(proposals, streams, 1, unused)
                (moved,) = (proposals[:, 0] != points[:, 0]).nonzero()
                x = (proposals if len(moved) == len(points) else proposals[moved]) @ to_user
                x += region.shift
                proposed += len(moved)
                accepted += kernels.load("hnr.walks._callback").metropolis(
                    points, excess, streams, proposals, moved, heights(x), model
                )
            draw[:] = points
        return np.append(flyer.hits, [proposed, accepted])

    def adapted(self, tally: Tally, steps: int) -> tuple[Self, bool]:
        assert tally is not None
        flights, tuned = self._flights.adapted(tally[:-2], steps)
        rate, old = (tally[-1] + 1) / (tally[-2] + 1), float(self.settings["pace"])
        pace = min(old * (rate / ACCEPTANCE) ** 1.5, 1.0)
        # Short flights diffuse, so a draw takes more of them, as the inverse square of the pace.
        sliced = self.settings["slices"] > 0
        slices = math.ceil(self.frame.dim * pace**2 / SWEEP) if sliced or rate < FAITHFUL else 0
        settings = self.settings | flights.settings | {"pace": pace, "slices": slices}
        steady = abs(np.log(pace / old)) < 0.2 and (slices > 0) == sliced
        return type(self)(self.frame, settings), bool(tuned and steady)


class WideCorrectedBilliard(CorrectedBilliard):
    """With more chains, for a vectorised function of few variables."""

    chains = batch = 256
