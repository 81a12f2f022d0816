"""The fitted laws, which act as frozen ``scipy.stats`` distributions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits
from hnr.checks import Array, Seed
from hnr.errors import InputError
from hnr.logconcave.tables import Table, blockwise, mixture_quantile

MOMENT_NAMES = "mvsk"


class Law(ABC):
    """What a single fit and a mixture have in common.

    Attributes
    ----------
    discrete : bool
        Whether the law is on the integers, and so has `pmf` in place of `pdf`.
    distance : float
        An estimate of the total variation between the data's law and this one.
    """

    discrete: bool
    distance: float

    @property
    @abstractmethod
    def _parts(self) -> list[tuple[float, Table]]:
        """The weight and the table of each component."""

    def _need(self, discrete: bool) -> None:
        if self.discrete != discrete:
            domain, name = ("integers", "pmf") if self.discrete else ("reals", "pdf")
            raise AttributeError(f"this law is on the {domain}: use {name} or log{name}")

    def _log_density(self, x: ArrayLike) -> Any:
        """Return the logarithm of the density or mass function at `x`."""

        def block(x: Array) -> Array:
            first, *rest = (table.log_density(x) + np.log(weight) for weight, table in self._parts)
            for logs in rest:
                np.logaddexp(first, logs, out=first)
            return first

        return blockwise(block, x)

    def _density(self, x: ArrayLike) -> Any:
        """Return the density or mass function at `x`."""
        return blockwise(lambda x: sum(w * np.exp(t.log_density(x)) for w, t in self._parts), x)

    # These four are properties so that hasattr tells the two kinds apart, as it does in SciPy.
    @property
    def pdf(self) -> Callable[[ArrayLike], Any]:
        """``pdf(x)``: the density, for a law on the reals."""
        self._need(discrete=False)
        return self._density

    @property
    def logpdf(self) -> Callable[[ArrayLike], Any]:
        """``logpdf(x)``: the log-density, for a law on the reals."""
        self._need(discrete=False)
        return self._log_density

    @property
    def pmf(self) -> Callable[[ArrayLike], Any]:
        """``pmf(k)``: the probability of `k`, for a law on the integers."""
        self._need(discrete=True)
        return self._density

    @property
    def logpmf(self) -> Callable[[ArrayLike], Any]:
        """``logpmf(k)``: the log-probability of `k`, for a law on the integers."""
        self._need(discrete=True)
        return self._log_density

    def _mix(self, function: Callable[[Table, Array], Array], x: ArrayLike) -> Any:
        total = sum(weight for weight, _ in self._parts)  # so that the limit is exactly 1
        return blockwise(lambda x: sum(w * function(t, x) for w, t in self._parts) / total, x)

    def cdf(self, x: ArrayLike) -> Any:
        """Return P(X <= x)."""
        return self._mix(Table.distribution, x)

    def sf(self, x: ArrayLike) -> Any:
        """Return P(X > x), with full relative precision in the upper tail."""
        return self._mix(Table.survival, x)

    def logcdf(self, x: ArrayLike) -> Any:
        """Return log P(X <= x)."""
        with np.errstate(divide="ignore"):
            return np.log(self.cdf(x))

    def logsf(self, x: ArrayLike) -> Any:
        """Return log P(X > x)."""
        with np.errstate(divide="ignore"):
            return np.log(self.sf(x))

    def ppf(self, q: ArrayLike) -> Any:
        """Return the least x with ``cdf(x) >= q``; NaN for `q` outside [0, 1]."""
        return blockwise(mixture_quantile(self._parts), q)

    def isf(self, q: ArrayLike) -> Any:
        """Return the least x with ``sf(x) <= q``; NaN for `q` outside [0, 1]."""
        mirrored = mixture_quantile([(weight, table.mirror) for weight, table in self._parts])

        def block(q: Array) -> Array:
            x = -mirrored(q)
            return x - (self.sf(x - 1) <= q) if self.discrete else x

        return blockwise(block, q)

    def rvs(
        self,
        size: int | Sequence[int] | None = None,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Any:
        """Return one draw, or an array of shape `size`. `rng` is another name for the seed."""
        lengths = () if size is None else np.atleast_1d(np.array(size, dtype=object))
        shape = tuple(checks.count("size", length) for length in lengths)
        limits.check("the number of draws", np.prod(shape, dtype=object), limits.ARRAY_VALUES)
        generator = checks.generator(rng if random_state is None else random_state, "random_state")
        weights, tables = zip(*self._parts, strict=True)

        def block(q: Array) -> Array:
            q = 1 - q  # a quantile at 0 lies outside the support of a law on the integers
            if len(tables) == 1:
                return tables[0].quantile(q)
            labels = np.searchsorted(np.cumsum(weights)[:-1], generator.random(len(q)))
            for label, table in enumerate(tables):
                at = np.flatnonzero(labels == label)
                q[at] = table.quantile(q[at])
            return q

        draws = np.empty(shape, np.int64 if self.discrete else np.float64)
        return blockwise(lambda x: block(generator.random(len(x))), draws, out=draws)

    def support(self) -> tuple[float, float]:
        """Return the least and the greatest possible value."""
        low = min(table.ends[0] for _, table in self._parts)
        high = max(table.ends[1] for _, table in self._parts)
        return (int(low), int(high)) if self.discrete else (low, high)

    def mean(self) -> float:
        """Return the mean."""
        origin = self._parts[0][1].mean_and_std[0]
        return origin + sum(w * (table.mean_and_std[0] - origin) for w, table in self._parts)

    def std(self) -> float:
        """Return the standard deviation."""
        weights, tables = zip(*self._parts, strict=True)
        means, stds = np.array([table.mean_and_std for table in tables]).T
        return float(np.hypot.reduce(np.sqrt(weights) * np.hypot(stds, means - self.mean())))

    def var(self) -> float:
        """Return the variance."""
        return self.std() * self.std()

    def median(self) -> float:
        """Return the median."""
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        """Return the ends of the central interval that holds a share `confidence` of the mass."""
        share = checks.floats("confidence", confidence)
        if ((share < 0) | (share > 1)).any():
            raise InputError(f"confidence must lie in [0, 1], not {confidence!r}")
        return self.ppf((1 - share) / 2), self.ppf((1 + share) / 2)

    def expect(self, func: Callable[[Array], Any] | None = None) -> float:
        """Return the mean of ``func(X)``, for a smooth `func` that takes arrays."""
        if func is None:
            return self.mean()
        rules = [(weight, *table.quadrature()) for weight, table in self._parts]
        return float(sum(weight * (masses * func(x)).sum() for weight, x, masses in rules))

    def moment(self, order: int) -> float:
        """Return the mean of ``X ** order``."""
        order = checks.count("order", order)
        return self.expect(lambda x: x**order)

    def entropy(self) -> float:
        """Return the entropy, in nats."""
        return -self.expect(self._log_density)

    def stats(self, moments: str = "mv") -> Any:
        """Return those of the mean, variance, skewness and excess kurtosis named in "mvsk"."""
        if not moments or set(moments) - set(MOMENT_NAMES):
            raise InputError(f"moments must be letters of {MOMENT_NAMES!r}, not {moments!r}")
        mean, std = self.mean(), self.std() or np.nan
        skewness = self.expect(lambda x: ((x - mean) / std) ** 3)
        kurtosis = self.expect(lambda x: ((x - mean) / std) ** 4) - 3
        named = zip(MOMENT_NAMES, (mean, self.var(), skewness, kurtosis), strict=True)
        found = tuple(value for name, value in named if name in moments)
        return found if len(found) > 1 else found[0]

    def plot(self, ax: Any = None) -> Any:
        """Draw the density on the matplotlib Axes `ax`, or on new ones, and return them."""
        from hnr.plot import plot_fit

        return plot_fit(self, ax)

    def _describe(self, parts: str) -> str:
        low, high = self.support()
        return (
            f"<{type(self).__name__} on the {'integers' if self.discrete else 'reals'} in "
            f"[{low:.6g}, {high:.6g}]: {parts}, mean {self.mean():.6g}, std {self.std():.4g}, "
            f"distance {self.distance:.3f}>"
        )


class LogConcave(Law):
    """A log-concave law, as `fit_logconcave` returns it.

    Attributes
    ----------
    knots : ndarray
        Increasing points, from one end of the support to the other.
    log_values : ndarray
        The log-density at the knots. It is linear between them.

    Examples
    --------
    >>> import hnr
    >>> law = hnr.fit_logconcave([0.0, 2.0])
    >>> law.support(), round(float(law.pdf(1.0)), 6)
    ((0.0, 2.0), 0.5)
    """

    def __init__(self, knots: Array, log_values: Array, discrete: bool) -> None:
        self._table = Table(knots, log_values, float(discrete))
        self.knots, self.log_values = self._table.knots, self._table.log_values
        self.discrete, self.distance = discrete, float("nan")

    @property
    def _parts(self) -> list[tuple[float, Table]]:
        return [(1.0, self._table)]

    def __repr__(self) -> str:
        return self._describe(f"{len(self.knots)} knots")


class LogConcaveMixture(Law):
    """A mixture of log-concave laws, as `fit_logconcave_mixture` returns it.

    Attributes
    ----------
    weights : ndarray
        The components' shares, which are positive and sum to 1.
    components : tuple of LogConcave
        In order of their means. The `distance` of each is from the whole of the data.

    Examples
    --------
    >>> import hnr
    >>> law = hnr.fit_logconcave_mixture([0] * 30 + [9] * 70, 2, discrete=True)
    >>> law.weights.round(2).tolist(), [part.support() for part in law.components]
    ([0.3, 0.7], [(0, 0), (9, 9)])
    """

    def __init__(self, weights: Array, components: Sequence[LogConcave]) -> None:
        order = np.argsort([component.mean() for component in components])
        self.weights = weights[order] / weights.sum()
        self.weights.flags.writeable = False
        self.components = tuple(components[i] for i in order)
        self.discrete, self.distance = components[0].discrete, float("nan")

    @property
    def _parts(self) -> list[tuple[float, Table]]:
        tables = (component._table for component in self.components)
        return list(zip(self.weights.tolist(), tables, strict=True))

    def __repr__(self) -> str:
        return self._describe(f"weights {self.weights.round(3).tolist()}")
