"""A path's state, and draws from its tilted law at a small part of the cost of a `Sampler`."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from hnr import walks
from hnr.bodies.region import Region
from hnr.chains import Chains, Crew
from hnr.checks import Array
from hnr.errors import ConvergenceError
from hnr.frame import Frame
from hnr.kernels import LANES
from hnr.targets import Tilted

CORRELATION = 0.25  # of successive draws, at most: their ESS is then over 0.6 of their number
OVERDRAW = 2.5  # draws for each effective one that is asked for, with room for the test's noise
BURN_IN = 5  # draws, after which the chains' common start has a correlation of 0.001 at most
LEAST_DRAWS = 32  # of each chain, so that the correlation is known to 0.05
SLOWEST = 10_000  # times the square of the dimension: more steps for a draw mean stuck chains


class State:
    """One path at one time. Its law is ``exp(c @ x - x @ B @ x / 2)`` on the body.

    Attributes
    ----------
    c, B
        The tilt of equation 5.
    draws, mean, cov
        Rows drawn from the law, and its moments from them. They are found only if they are used.
    """

    def __init__(self, c: Array, B: Array, draw: Callable[[Tilted], Array]) -> None:
        self.c, self.B, self._draw = c, B, draw
        c.flags.writeable = B.flags.writeable = False

    @cached_property
    def draws(self) -> Array:
        x = self._draw(Tilted(self.c, self.B))
        x.flags.writeable = False
        return x

    @property
    def mean(self) -> Array:
        return self.draws[0] + (self.draws - self.draws[0]).mean(axis=0)

    @property
    def cov(self) -> Array:
        centred = self.draws - self.mean
        return centred.T @ centred / (len(centred) - 1)

    def __repr__(self) -> str:
        return f"State(n={len(self.c)}, trace of B={np.trace(self.B):.6g})"


class TiltSampler:
    """Draws from the tilts of one body, given as a rounded `region`.

    A tilt of precision B leaves a covariance near ``inv(I + B)`` there, so none needs a pilot run.
    The thinning is carried from one tilt to the next, and is checked on each.
    """

    def __init__(self, region: Region, ess: int, rng: np.random.Generator) -> None:
        self.region, self.rng = region, rng
        self.count = max(math.ceil(OVERDRAW * ess / LANES), LEAST_DRAWS)
        self.sweeps = 2.0

    def __call__(self, start: Array, target: Tilted) -> Array:
        """Return draws of `target`. `start` is itself one, in the region's coordinates."""
        region, dim = self.region, self.region.dim
        if not dim:
            return np.tile(region.shift, (2, 1))
        values, axes = np.linalg.eigh(region.matrix.T @ target.B @ region.matrix)
        root = (axes / np.sqrt(1 + values.clip(0))) @ axes.T
        frame = Frame(region.transform(root, start), target)
        kind = walks.ranked("coordinate", frame)[0]
        chains = Chains.start(kind, frame, np.zeros((LANES, dim)), self.rng)
        while self.sweeps < SLOWEST * dim:
            thin = dim * math.ceil(self.sweeps)
            y = chains.advance(BURN_IN + self.count, thin, Crew(1))[BURN_IN:]
            if _correlation(y) <= CORRELATION:
                self.sweeps = max(0.98 * self.sweeps, 1)
                return y.reshape(-1, dim) @ frame.region.matrix.T + frame.region.shift
            self.sweeps = 1.5 * math.ceil(self.sweeps)
        raise ConvergenceError("the chains on a tilted law do not mix; is the body convex?")


def _correlation(y: Array) -> float:
    """Return the greatest correlation of successive draws, in a coordinate or the distance."""
    centred = y - y.mean(axis=(0, 1))
    distance = np.sqrt(np.einsum("ijk,ijk->ij", centred, centred))
    values = np.dstack([centred, distance - distance.mean()])
    jumps = np.diff(values, axis=0)
    spread = np.einsum("ijk,ijk->k", values, values) / len(values)
    moved = np.einsum("ijk,ijk->k", jumps, jumps) / len(jumps)
    return float(1 - (moved / spread).min() / 2) if spread.all() else 1.0
