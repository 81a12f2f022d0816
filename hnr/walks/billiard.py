"""The billiard walk of Gryazina and Polyak, and the exact HMC of Pakman and Paninski.

A step is one trajectory from a fresh Gaussian velocity. It is reversible and keeps the law on any
convex set that holds the body, so refusing end points outside the body keeps the law on the body.
That allows two savings: rows that are rarely hit stay out of the flight, and the flight runs in
float32 within walls widened by more than its round-off. docs/methods.md has the argument.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hnr import kernels
from hnr.checks import Array
from hnr.frame import Frame
from hnr.kernels import LANES, padded, panels
from hnr.walks.base import Streams, Tally, Walk

FLIGHT_TIME = 2.5  # in standard deviations: best for simplices, and enough to mix a cube at once
JITTER = 0.3  # a random share of the time, either way, so that no orbit can close
SOFTEST = 0.25  # directions whose precision is under this share of the law's get a random force
DRIFT = 4e-8  # a row's measured round-off in a straight flight, over time * sqrt(dim + 14)
MARGIN = 4  # drifts by which the walls move out: more would only have more end points refused
ROUND_OFF = 2.4e-7  # two ulps of float32
REFUSALS = 0.02  # the share of end points that the rows left out of the flight may refuse
WORTH_PRUNING = 0.9  # a smaller saving of rows does not pay for the refusals
FEW_ROWS = 4 * LANES  # leaving rows out of so short a pass saves nothing
GRAM_VALUES = 2**20  # the Gram matrix may always be this large, or else four times the body's


@dataclass(frozen=True)
class Table:
    """The arrays that the kernel flies over.

    The rows come in three runs, each padded to whole vectors: `quadric_rows` for each quadric,
    the linear rows in the flight, and those left out, nearest first.
    """

    exact_panels: Array
    exact_limits: Array
    reach: Array  # for each block of rows, its least distance from the origin
    panels: NDArray[np.float32]
    back_panels: NDArray[np.float32]
    walls: NDArray[np.float32]
    gram: NDArray[np.float32]  # the quadrics' rows of it alone, if the whole is too large
    quadrics: int
    quadric_rows: int
    room: float
    force: Array | None  # slope, precisions, and the size of the random force
    stiffness: float
    spans: tuple[float, float]
    cap: int
    place: NDArray[np.intp]  # of each of the region's rows


def _quadric_rows(M: Array, q: Array) -> Array:
    """Rewrite ``|M y + q| <= 1`` as ``|N y|^2 + 2 l y <= 1``, which does not cancel in a cap."""
    room = 1 - q @ q
    rows = np.zeros((padded(len(q) + 1), len(q)))
    rows[: len(q)], rows[-1] = M / np.sqrt(room), q @ M / room
    return rows


def _first_count(frame: Frame) -> int:
    """How many of the nearest rows are in the flight until warm-up knows better."""
    return 4 * frame.dim + FEW_ROWS


def _gram_fits(rows: int, frame: Frame) -> bool:
    return rows**2 <= max(GRAM_VALUES, 8 * frame.region.A.size)


def _step_cost(frame: Frame, flown: int, reflections: float, on_quadrics: float) -> float:
    n, region = frame.dim, frame.region
    rows = padded(flown) + len(region.quadrics) * padded(n + 1)
    one_pass = 10 + rows * ((0.25 if frame.is_tilted else 0.09) + 0.05 * (rows > 500))
    if not _gram_fits(rows, frame):
        one_pass += rows * (0.4 + n / 40)
    products = rows + n * (rows * (1 + frame.is_tilted) + len(region.A)) / 40
    return (
        60 + 2 * padded(n) + products + (reflections + 1) * one_pass + on_quadrics * rows * n / 30
    )


class Billiard(Walk):
    """Settings: `flown`, the rows in the flight, and the mean `reflections` in a step: in all,
    and off quadrics.
    """

    name = "billiard"
    chains, group, batch = 16, 1, 8
    adapts = True

    def __init__(self, frame: Frame, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__(frame, settings)
        self._flown = self.settings.get("flown", frame.region.nearest[: _first_count(frame)])

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        if frame.calls_back:
            return "a membership oracle or a LogDensity"
        if frame.region.quadrics and frame.is_tilted:
            return "a ball or an ellipsoid under a target that is not uniform"
        return None

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        flown = min(len(frame.region.A), _first_count(frame))
        on_quadrics = len(frame.region.quadrics) * frame.dim**0.5
        return 3, _step_cost(frame, flown, min(frame.dim, flown) + on_quadrics, on_quadrics)

    @classmethod
    def fewest_steps(cls, frame: Frame) -> int | None:
        return 1

    @classmethod
    def basis(cls, frame: Frame) -> Array | None:
        """Make the precision diagonal, with equal entries wherever it is not too soft.

        Exact flights need one frequency in all directions. Whitening by the precision alone would
        give it, but would undo the rounding where the walls, not the Gaussian, hold the law.
        """
        factor = frame.potential[0]
        if not factor.any():
            return None
        precisions, axes = np.linalg.eigh(factor.T @ factor)
        return axes / np.sqrt(np.maximum(precisions * frame.inner_scale**2 / SOFTEST, 1))

    @property
    def cost(self) -> float:
        if not self.settings:
            return super().cost
        return _step_cost(self.frame, len(self._flown), *self.settings["reflections"].tolist())

    def _motion(self) -> tuple[Array | None, float, float]:
        """Return the force, the stiffness and the mean time of a flight.

        A Gaussian auxiliary variable, drawn afresh for each flight, raises every precision to the
        stiffness. Given that variable the law is a round Gaussian, and it acts as a random force.
        """
        time = FLIGHT_TIME * self.frame.inner_scale
        if not self.frame.is_tilted:
            return None, 0.0, time
        factor, slope = self.frame.potential
        precisions = np.einsum("ij,ij->j", factor, factor)
        stiffness = precisions.max()
        if stiffness:
            # Fly longer as the stiffness nears SOFTEST, up to the quarter turn that forgets all.
            time = min(time * (1 + stiffness * time**2 / 4), np.pi / 2 / np.sqrt(stiffness))
        return np.stack([slope, precisions, np.sqrt(stiffness - precisions)]), stiffness, time

    def prepare(self) -> Table:
        region, n, flown = self.frame.region, self.frame.dim, self._flown
        others = region.nearest[np.isin(region.nearest, flown, invert=True, kind="table")]
        curved = len(region.quadrics) * padded(n + 1)
        size = max(curved + padded(len(flown)), LANES)
        place = np.empty(len(region.A), np.intp)
        place[flown], place[others] = curved + np.arange(len(flown)), size + np.arange(len(others))

        stack = np.zeros((size + padded(len(others)), n))
        stack[place] = region.A
        if curved:
            stack[:curved] = np.concatenate([_quadric_rows(M, q) for M, q in region.quadrics])
        limits = kernels.aligned((2, len(stack)))
        limits[0], limits[1] = -np.inf, np.inf
        limits[:, place] = region.lo, region.hi

        force, stiffness, time = self._motion()
        margin = MARGIN * DRIFT * time * np.sqrt(n + 14) * (1 if force is None else 2)
        walls = kernels.aligned((2, size), np.float32)
        with np.errstate(over="ignore"):
            walls[:] = limits[:, :size] + [[-1], [1]] * (
                margin + ROUND_OFF * np.abs(limits[:, :size])
            )
        flight = stack[:size]
        gram = kernels.aligned((size if _gram_fits(size, self.frame) else curved, size), np.float32)
        for first in range(0, len(gram), 512):
            gram[first : first + 512] = flight[first : min(first + 512, len(gram))] @ flight.T

        times = time * np.array([1 - JITTER, 1 + JITTER])
        omega = np.sqrt(stiffness)
        return Table(
            exact_panels=panels(stack),
            exact_limits=limits,
            reach=np.minimum(limits[1], -limits[0])[::LANES] * (1 - ROUND_OFF),
            panels=panels(flight, np.float32),
            back_panels=panels(flight.T, np.float32),
            walls=walls,
            gram=gram,
            quadrics=len(region.quadrics),
            quadric_rows=padded(n + 1),
            room=1 + 16 * ROUND_OFF,
            force=force,
            stiffness=stiffness,
            spans=tuple(2 * np.tan(omega * times / 2) / omega if omega else times),
            cap=1000 + 100 * n,
            place=place,
        )

    def advance(self, points: Array, streams: Streams, thin: int, lazy: bool, out: Array) -> Tally:
        flyer = kernels.load("hnr.walks._billiard").Flyer(self.ready(), lazy)
        flyer.advance(points, streams, thin, out)
        return flyer.hits

    def adapted(self, tally: Tally, steps: int) -> tuple[Self, bool]:
        assert tally is not None
        hits, flown = tally[self.ready().place], self._flown
        nearest = self.frame.region.nearest
        refused = (hits.sum() - hits[flown].sum()) / steps
        reflections = np.array([tally.sum() / steps - refused, (tally.sum() - hits.sum()) / steps])
        if refused > 2 * REFUSALS:
            # Each refusal blames one row. If most are new, there are many more like them.
            wanted = hits > 0
            wanted[flown] = False
            growth = min(8 * np.count_nonzero(hits[wanted] == 1) / steps, 1)
            wanted[flown] = True
            wanted[nearest[~wanted[nearest]][: int(growth * len(flown))]] = True
            flown = np.flatnonzero(wanted)
        else:
            # Good and Turing: the rows never hit are together worth the rows hit once.
            unseen = np.count_nonzero(hits[flown] == 1) / max(np.sum(hits[flown] == 0), 1)
            worth = hits.astype(float)
            worth[flown] += unseen * (hits[flown] == 0)
            order = nearest[np.argsort(-worth[nearest], kind="stable")]
            needed = np.count_nonzero(np.cumsum(worth[order][::-1]) > REFUSALS * steps)
            kept = np.sort(order[: max(padded(int(needed)), FEW_ROWS)])
            flown = kept if len(kept) < WORTH_PRUNING * len(flown) else flown
        walk = type(self)(self.frame, {"flown": flown, "reflections": reflections})
        if flown is self._flown:
            walk._prepared = self._prepared
        return walk, bool(refused <= 2 * REFUSALS)
