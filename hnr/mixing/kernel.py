"""The transition kernel of hit-and-run (equation 1), from the target's integrals along lines."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks
from hnr.bodies.base import Body
from hnr.checks import Array, Seed
from hnr.errors import InputError, UnboundedError
from hnr.frame import Frame
from hnr.mixing.measurement import Measurement, checked_law, checked_size, hull_basis
from hnr.targets import Target
from hnr.walks.functions import Functions
from hnr.walks.spread import WIDEST

DROP = 36.0  # densities under exp(-DROP) of a line's peak are lost in float64's round-off
HALVINGS = 64
INSET = 1e-13  # of a chord, so that round-off never puts its ends outside the body
NODES = 96  # of Gauss and Legendre, on each side of the peak
BLOCK = 1024  # lines at a time, which bounds the memory
STEP_QUANTILE = 1 / 8


class _Lines:
    """The target along the lines ``x + t * direction``, one for each row.

    `first` and `last` enclose the mass, and `peak` is the log-density at `mode`, less that at `x`.
    """

    def __init__(self, body: Body, target: Target, x: Array, directions: Array) -> None:
        self.x, self.directions = x, directions
        self.functions = Functions(Frame(body.region(), target))
        self.base = self.functions.heights(x)
        pairs = list(zip(x, directions, strict=True))
        self.first, self.last = np.array([body.chord(*pair) for pair in pairs]).T
        potentials = [target.potential(direction[:, None], point) for point, direction in pairs]
        self.curvature = np.array([np.sum(factor**2) for factor, _ in potentials])
        self.slope = np.array([slope[0] for _, slope in potentials])
        self.mode, self.peak = np.zeros((2, len(x)))
        self.flat = not (self.functions.density or self.curvature.any() or self.slope.any())
        if not self.flat:
            self._narrow(1 - INSET)
            self._climb()
            self._narrow(1)

    def height(self, t: Array, rows: Any = slice(None)) -> Array:
        values = -t * (self.slope[rows] + t * self.curvature[rows] / 2)
        if self.functions.density:
            values += self.functions.heights(self.x[rows] + t[:, None] * self.directions[rows])
        return values - self.base[rows]

    def _edge(self, limit: Array) -> Array:
        """Return how far towards `limit` the density stays within DROP of the peak."""
        inner, outer, reach = self.mode.copy(), limit.copy(), 1.0
        while (rows := np.flatnonzero(np.isinf(outer))).size:
            if reach > WIDEST:
                ray = self.directions[rows[0]] * np.sign(limit[rows[0]])
                raise UnboundedError("the target has infinite mass along a line", ray)
            t = self.mode[rows] + np.copysign(reach, limit[rows])
            outer[rows] = np.where(self.height(t, rows) < self.peak[rows] - DROP, t, outer[rows])
            reach *= 2
        for _ in range(HALVINGS):
            middle = (inner + outer) / 2
            high = self.height(middle) >= self.peak - DROP
            inner, outer = np.where(high, middle, inner), np.where(high, outer, middle)
        return inner

    def _narrow(self, share: float) -> None:
        self.first, self.last = self._edge(share * self.first), self._edge(share * self.last)

    def _climb(self) -> None:
        """Find the mode by comparing two points near the middle, which nearly halves the range."""
        low, high = self.first, self.last
        for _ in range(HALVINGS):
            left, right = 0.55 * low + 0.45 * high, 0.45 * low + 0.55 * high
            rises = self.height(left) < self.height(right)
            low, high = np.where(rises, left, low), np.where(rises, high, right)
        self.mode[:] = low
        self.peak[:] = self.height(low)

    def log_mass(self) -> Array:
        """Return the log of each line's integral, over the density at its `x`."""
        if self.flat:
            return np.log(self.last - self.first)
        total = np.zeros(len(self.x))
        for node, weight in zip(*np.polynomial.legendre.leggauss(NODES), strict=True):
            for half in (self.first - self.mode) / 2, (self.last - self.mode) / 2:
                density = np.exp(self.height(self.mode + half * (1 + node)) - self.peak)
                total += weight * np.abs(half) * density
        return np.log(total) + self.peak

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw `t` on each line, by rejection. By concavity, one try in DROP or more succeeds."""
        t, rows = np.empty(len(self.x)), np.arange(len(self.x))
        while rows.size:
            t[rows] = rng.uniform(self.first[rows], self.last[rows])
            rows = rows[
                self.height(t[rows], rows) < self.peak[rows] - rng.exponential(size=rows.size)
            ]
        return t


def _checked_point(name: str, value: ArrayLike, body: Body) -> Array:
    point = checks.vector(name, value, body.ambient_dim)
    if not body.contains(point):
        raise InputError(f"{name} is outside the body")
    return point


def transition_density(body: Body, u: ArrayLike, x: ArrayLike, target: Target | None = None) -> Any:
    """Return the density at `x` of one step of hit-and-run from `u` (equation 1).

    `x` is one point, or rows of points. The density is 0 outside the body and infinite at `u`; on a
    flat body it is by volume within the affine hull. Nothing is sampled: the integral along a line
    is exact for the uniform law, and else by quadrature, to 10 digits (3 across a kink).

    Examples
    --------
    >>> import hnr
    >>> density = hnr.mixing.transition_density(hnr.Ball([0, 0], 1), [0, 0], [0.5, 0])
    >>> round(density * np.pi, 9)
    1.0
    """
    target = checked_law(body, target)
    u, n = _checked_point("u", u, body), body.dim
    inside = body.contains(x)
    points = checks.floats("x", x).reshape(-1, body.ambient_dim)
    rows = np.flatnonzero(inside)
    rows = rows[np.isfinite(Functions(Frame(body.region(), target)).heights(points[rows]))]
    basis, logs = hull_basis(body), np.full(len(points), -np.inf)
    # Within the hull, so that round-off in a short offset does not tilt its line out of the body.
    offsets = (points[rows] - u) @ basis
    lengths = np.linalg.norm(offsets, axis=1)
    offsets[lengths == 0] = 1
    directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True) @ basis.T
    for start in range(0, len(rows), BLOCK):
        block = slice(start, start + BLOCK)
        with np.errstate(divide="ignore"):
            logs[rows[block]] = -_Lines(
                body, target, points[rows[block]], directions[block]
            ).log_mass()
    with np.errstate(divide="ignore", over="ignore"):
        if n > 1:
            logs[rows] -= (n - 1) * np.log(lengths)
        density = np.exp(logs + math.lgamma(n / 2) - n / 2 * math.log(math.pi))
    return density.reshape(np.shape(inside)) if np.ndim(inside) else float(density[0])


def step_size(
    body: Body, x: ArrayLike, target: Target | None = None, *, draws: int = 4000, rng: Seed = None
) -> Measurement:
    """Estimate F_x (Definition 22): 1/8 of hit-and-run's steps from `x` are no longer than it.

    Examples
    --------
    >>> import hnr
    >>> size = hnr.mixing.step_size(hnr.Ball([0, 0, 0], 8), [0, 0, 0], rng=0)
    >>> abs(size.value - 1) < 4 * size.stderr
    True
    """
    target, generator = checked_law(body, target), checks.generator(rng)
    draws, x = checked_size("draws", draws), _checked_point("x", x, body)
    if np.isinf(Functions(Frame(body.region(), target)).heights(x[None])[0]):
        raise InputError("the log-density is -inf at x")
    basis, lengths = hull_basis(body), np.empty(draws)
    for block in np.split(lengths, range(BLOCK, draws, BLOCK)):
        z = generator.standard_normal((len(block), body.dim))
        directions = z / np.linalg.norm(z, axis=1, keepdims=True) @ basis.T
        lines = _Lines(body, target, np.broadcast_to(x, directions.shape), directions)
        block[:] = np.abs(lines.draw(generator))
    # The quantiles two standard errors of rank to either side.
    spread = 2 * math.sqrt(STEP_QUANTILE * (1 - STEP_QUANTILE) / draws)
    low, value, high = np.quantile(lengths, STEP_QUANTILE + spread * np.array([-1, 0, 1]))
    return Measurement(float(value), float(high - low) / 4)
