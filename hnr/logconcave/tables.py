"""The arithmetic behind a fitted law: densities, tail masses, quantiles and moments."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hnr.checks import Array
from hnr.errors import InputError
from hnr.logconcave import _kernels
from hnr.logconcave.curves import Curve

BLOCK = 2**15  # values at a time: temporaries stay in the cache, and Ctrl-C is answered
LOG_DENSITY, DISTRIBUTION, QUANTILE = range(3)  # as _kernels.evaluate numbers them
GUIDE_POINTS = 2048  # of each component, that bracket a mixture's quantiles
MOST_STEPS = 200  # bisection alone would exhaust float64's digits within these
QUANTILE_ERROR = 1e-13  # relative, in probability: a little above the round-off of the sum
RULE_ORDER = 16  # Gauss-Legendre is exact to round-off while the log-density drops by 2
RULE_DROPS = np.arange(-80.0, 0, 2)
MOST_TERMS = 2**20  # a longer sum over the integers is as good as its integral


def blockwise(function: Callable[[Array], Any], x: ArrayLike, out: NDArray | None = None) -> Any:
    """Apply `function` to flat blocks of `x`. The result has x's shape, or is a scalar."""
    try:
        x = np.asarray(x, dtype=np.float64 if out is None else None)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the argument must hold real numbers: {error}") from None
    out = np.empty(x.shape) if out is None else out
    source, target = x.ravel(), out.reshape(-1)
    with np.errstate(all="ignore"):
        for start in range(0, x.size, BLOCK):
            target[start : start + BLOCK] = function(source[start : start + BLOCK])
    return out[()]


class Table:
    """One log-concave law, scaled to mass 1. Its functions take flat, contiguous arrays."""

    def __init__(self, knots: Array, logs: Array, step: float) -> None:
        nodes = np.append(knots, knots[-1] + step) if step else knots.copy()
        logs = np.append(logs, logs[-1]) if step else logs
        logs = logs - logs.max() - np.log(nodes[-1] - nodes[0])
        below = np.append(0, Curve(nodes, logs, step).moments()[0].cumsum())
        self.curve = Curve(nodes, logs - np.log(below[-1]), step)
        self.below = below / below[-1]
        self.knots, self.log_values = nodes[: len(knots)], self.curve.logs[: len(knots)]
        self.knots.flags.writeable = self.log_values.flags.writeable = False
        self.ends = float(knots[0]), float(knots[-1])

    @cached_property
    def mirror(self) -> "Table":
        """The law of -X."""
        return Table(-self.knots[::-1], self.log_values[::-1], self.curve.step)

    def _evaluate(self, function: int, x: Array) -> Array:
        out = np.empty(len(x))
        nodes, logs, step = self.curve
        _kernels.evaluate(function, nodes, logs, self.below, step, x, out)
        return out

    def log_density(self, x: Array) -> Array:
        return self._evaluate(LOG_DENSITY, x)

    def distribution(self, x: Array) -> Array:
        return self._evaluate(DISTRIBUTION, x)

    def survival(self, x: Array) -> Array:
        return self.mirror.distribution(-np.floor(x) - 1 if self.curve.step else -x)

    def quantile(self, q: Array) -> Array:
        return self._evaluate(QUANTILE, q)

    @cached_property
    def mean_and_std(self) -> tuple[float, float]:
        nodes = self.curve.nodes
        masses, left, right, variances = self.curve.moments()
        lengths, origin = np.diff(nodes), nodes[self.curve.logs.argmax()]
        from_left = nodes[:-1] - origin + lengths * right
        means = np.where(right < left, from_left, nodes[1:] - origin - lengths * left)
        mean = (masses * means).sum()
        spreads = np.hypot(lengths * np.sqrt(np.abs(variances)), means - mean)
        return float(origin + mean), float(np.hypot.reduce(np.sqrt(masses) * spreads))

    def quadrature(self) -> tuple[Array, Array]:
        """Return points and masses that integrate smooth functions against the law."""
        knots, logs = self.knots, self.log_values - self.log_values.max()
        top = logs.argmax()
        rising = np.interp(RULE_DROPS, logs[: top + 1], knots[: top + 1])
        falling = np.interp(RULE_DROPS, logs[top:][::-1], knots[top:][::-1])
        cuts = np.unique(np.concatenate([rising, knots, falling]).clip(rising[0], falling[0]))
        if self.curve.step and cuts[-1] - cuts[0] < MOST_TERMS:
            x = np.arange(np.floor(cuts[0]), np.ceil(cuts[-1]) + 1)
            return x, np.exp(self.log_density(x))
        shares, weights = np.polynomial.legendre.leggauss(RULE_ORDER)
        lengths = np.diff(cuts)[:, None]
        x = (cuts[:-1, None] + lengths * ((shares + 1) / 2)).ravel()
        x = x.round() if self.curve.step else x
        masses = np.exp(self.log_density(x)) * (lengths * weights).ravel()
        return x, masses / masses.sum()


def mixture_quantile(parts: Sequence[tuple[float, Table]]) -> Callable[[Array], Array]:
    """Return the quantile function of the weighted tables."""
    solve = parts[0][1].quantile if len(parts) == 1 else _Inverse(parts)
    return lambda q: solve(np.where((q >= 0) & (q <= 1), q, np.nan))


class _Inverse:
    """Newton's method on a mixture's distribution function, within a shrinking bracket."""

    def __init__(self, parts: Sequence[tuple[float, Table]]) -> None:
        self.parts, self.step = parts, parts[0][1].curve.step
        shares = np.linspace(0, 1, GUIDE_POINTS)
        self.guide = np.unique([table.quantile(shares) for _, table in parts])
        self.below = np.maximum.accumulate(self.distribution(self.guide))

    def distribution(self, x: Array) -> Any:
        total = sum(weight for weight, _ in self.parts)
        return sum(weight * table.distribution(x) for weight, table in self.parts) / total

    def __call__(self, q: Array) -> Array:
        out = np.where(q == 0, self.guide[0], np.where(q == 1, self.guide[-1], np.nan))
        open_ = np.flatnonzero((q > 0) & (q < 1))
        q = q[open_]
        i = np.searchsorted(self.below, q)
        low, high = self.guide[i - 1], self.guide[i]  # cdf(low) < q <= cdf(high)
        x: Any = low + (high - low) * (q - self.below[i - 1]) / (self.below[i] - self.below[i - 1])
        for _ in range(MOST_STEPS):
            x = np.ceil(x).clip(low + 1, high - 1) if self.step else x
            half = (high - low) // 2 if self.step else (high - low) / 2
            x = np.where((low < x) & (x < high), x, low + half)
            error = self.distribution(x) - q
            low, high = np.where(error < 0, x, low), np.where(error < 0, high, x)
            solved = (np.abs(error) <= QUANTILE_ERROR * q) & (not self.step)
            out[open_] = np.where(solved, x, high)
            going = ~solved & (high > (low + 1 if self.step else np.nextafter(low, np.inf)))
            if not going.all():
                open_, q, low, high, x, error = (a[going] for a in (open_, q, low, high, x, error))
            if not open_.size:
                break
            x = x - error / sum(w * np.exp(table.log_density(x)) for w, table in self.parts)
        return out
