"""Draws by chain, with their names and diagnostics."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, diagnostics, extras
from hnr.checks import Array
from hnr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

QUANTILES = (0.05, 0.5, 0.95)
SUMMARY_VALUES = 2**20  # the summary copies this many values at a time
SHOWN_ROWS = 20  # in the repr of a summary


class Summary(Mapping[str, Array]):
    """A table with a row for each coordinate: a mapping from each column's title to its values.

    ``print`` shows every row, and ``repr`` the first and last few.
    """

    def __init__(self, names: Sequence[str], columns: Mapping[str, Array]) -> None:
        self.names = list(names)
        self._columns = dict(columns)

    def __getitem__(self, title: str) -> Array:
        return self._columns[title]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def to_pandas(self) -> "pd.DataFrame":
        """Return the table as a DataFrame, indexed by name."""
        return extras.require("pandas", "pandas").DataFrame(self._columns, index=self.names)

    def _lines(self, rows: Sequence[int]) -> list[str]:
        table = [["", *self]]
        for row in rows:
            name = self.names[row] if self.names[row].isprintable() else repr(self.names[row])
            table.append([name, *(self._cell(title, row) for title in self)])
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        return [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
        ]

    def _cell(self, title: str, row: int) -> str:
        value, spread = self[title][row], self["sd"][row]
        if title in ("ess", "rhat"):
            return f"{value:.0f}" if title == "ess" else f"{value:.3f}"
        # A narrow law far from 0 needs more digits, or its quantiles would all look alike.
        extra = math.log10(abs(value)) - math.log10(spread) if 0 < spread < abs(value) else 0
        return f"{value:.{4 + int(min(extra, 13))}g}"

    def __str__(self) -> str:
        return "\n".join(self._lines(range(len(self.names))))

    def __repr__(self) -> str:
        size, half = len(self.names), SHOWN_ROWS // 2
        if size <= SHOWN_ROWS:
            return str(self)
        lines = self._lines([*range(half), *range(size - half, size)])
        lines.insert(half + 1, f"... {size - SHOWN_ROWS:,} more rows; print() shows them all")
        return "\n".join(lines)


class Trace:
    """The draws of several chains, as `Sampler.run` returns them.

    Parameters
    ----------
    draws
        An array ``(chain, draw, coordinate)``. It is not copied.
    names
        One for each coordinate; by default ``x0``, ``x1`` and so on.

    Examples
    --------
    >>> trace = Trace(np.random.default_rng(0).normal(size=(4, 500, 2)), ["a", "b"])
    >>> trace.summary()["sd"].round(1)
    array([1., 1.])
    >>> bool(trace.ess.min() > 1000)
    True
    """

    def __init__(self, draws: ArrayLike, names: Sequence[str] | None = None) -> None:
        self.draws = diagnostics.as_chains(draws)
        size = self.draws.shape[2]
        self.names = [f"x{i}" for i in range(size)] if names is None else list(map(str, names))
        if len(self.names) != size:
            raise InputError(f"names must have length {size}, not {len(self.names)}")

    @cached_property
    def diagnostics(self) -> tuple[Array, Array]:
        """The pair of `ess` and `rhat`, computed on first use."""
        return diagnostics.ess_and_rhat(self.draws)

    @property
    def ess(self) -> Array:
        """The lesser of bulk and tail effective sample size; NaN for a fixed coordinate."""
        return self.diagnostics[0]

    @property
    def rhat(self) -> Array:
        """The rank-normalised split R-hat; NaN for a fixed coordinate, or for one chain."""
        return self.diagnostics[1]

    def index(self, coordinate: int | str) -> int:
        """Return the position of a coordinate that is given by position or by name."""
        size = len(self.names)
        if isinstance(coordinate, str):
            if coordinate not in self.names:
                raise InputError(f"no coordinate is called {coordinate!r}")
            return self.names.index(coordinate)
        position = checks.count("coordinate", coordinate, -size)
        if position >= size:
            raise InputError(f"coordinate must be less than {size}, not {position}")
        return position % size

    def summary(self) -> Summary:
        """Return the mean, sd, 5%, 50% and 95% quantiles, ESS and R-hat of each coordinate."""
        chains, length, size = self.draws.shape
        count = chains * length
        table = np.full((2 + len(QUANTILES), size), np.nan)
        width = max(1, SUMMARY_VALUES // max(count, 1))
        for start in range(0, size if count else 0, width):
            part = slice(start, start + width)
            block = self.draws[:, :, part].transpose(2, 0, 1).copy().reshape(-1, count)
            block.sort()
            table[2:, part] = np.quantile(block, QUANTILES, axis=1)
            # Offsets from a draw give a fixed coordinate its exact value, and an sd of 0.
            origin = block[:, count // 2].copy()
            block -= origin[:, None]
            table[0, part] = origin + block.mean(axis=1)
            table[1, part] = block.std(axis=1, ddof=1) if count > 1 else np.nan
        titles = ["mean", "sd", *(f"{share:.0%}" for share in QUANTILES), "ess", "rhat"]
        return Summary(self.names, dict(zip(titles, [*table, self.ess, self.rhat], strict=True)))

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame with a column for each coordinate, indexed by chain and draw."""
        pandas = extras.require("pandas", "pandas")
        chains, length, size = self.draws.shape
        index = pandas.MultiIndex.from_product(
            [range(chains), range(length)], names=["chain", "draw"]
        )
        values = self.draws.copy().reshape(chains * length, size)
        return pandas.DataFrame(values, index=index, columns=self.names, copy=False)

    def to_arviz(self) -> Any:
        """Return ArviZ's container, whose posterior holds ``x(chain, draw, coordinate)``.

        That is an ``InferenceData`` under ArviZ 0.x, and a ``DataTree`` under 1.x.
        """
        arviz, xarray = extras.require("arviz", "arviz"), extras.require("xarray", "arviz")
        chains, length, _ = self.draws.shape
        # ArviZ's own from_dict differs between versions, and warns if chains outnumber draws.
        posterior = xarray.Dataset(
            {"x": (("chain", "draw", "coordinate"), self.draws)},
            {"chain": np.arange(chains), "draw": np.arange(length), "coordinate": self.names},
            {"inference_library": "hnr"},
        )
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(posterior=posterior)
        return xarray.DataTree.from_dict({"posterior": posterior})

    def marginal(self, i: int | str) -> Any:
        """Return the log-concave density fitted to one coordinate, by position or by name."""
        from hnr.logconcave import fit_logconcave

        position = self.index(i)
        values = self.draws[:, :, position].ravel()
        if values.size and values.min() == values.max():
            raise InputError(f"{self.names[position]!r} is fixed at {values[0]}: it has no density")
        return fit_logconcave(values)

    def plot(self, coordinates: Sequence[int | str] | None = None) -> "Figure":
        """Plot marginals with their log-concave fits, and pairs. Return the matplotlib figure.

        `coordinates` are positions or names. By default they are the few that vary most.
        """
        from hnr.plot import plot_trace

        return plot_trace(self, coordinates)

    def __repr__(self) -> str:
        chains, length, size = self.draws.shape
        text = f"{chains:,} chains x {length:,} draws x {size:,} coordinates"
        least, most = (
            np.fmin.reduce(np.r_[np.nan, self.ess]),
            np.fmax.reduce(np.r_[np.nan, self.rhat]),
        )
        text += "" if np.isnan(least) else f", least ESS {least:,.0f}"
        text += "" if np.isnan(most) else f", greatest R-hat {most:.3f}"
        return f"<Trace: {text}>"
