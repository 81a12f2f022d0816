"""Pictures of draws and of fitted laws. The command line draws them without pyplot."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hnr import atomic, extras, limits
from hnr.checks import Array
from hnr.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from hnr.trace import Trace

DEFAULT_COORDINATES = 5
MOST_COORDINATES = 12  # panels grow as the square of this, and shrink past reading
SCATTERED_DRAWS = 2000
CURVE_POINTS = 400
MOST_BINS = 60
LABEL_CHARACTERS = 20
PANEL_INCHES = 1.9
HIDDEN_TAIL = 1e-4  # of a fit's mass at each end, which may lie too far out to show
DATA_COLOUR, FIT_COLOUR = "#8fb4d9", "#b2182b"


def plot_fit(fit: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the density or mass function of a fitted law on `ax`, or on new axes."""
    if ax is None:
        ax = _new_figure(managed=True).subplots()
        ax.set_ylabel("probability" if fit.discrete else "density")
    low, high = fit.ppf([HIDDEN_TAIL, 1 - HIDDEN_TAIL])
    # Quantiles resolve each component, however far apart they lie.
    x = np.union1d(
        np.linspace(low, high, CURVE_POINTS),
        fit.ppf(np.linspace(HIDDEN_TAIL, 1 - HIDDEN_TAIL, CURVE_POINTS)),
    )
    if fit.discrete:
        x = np.unique(x.round())
        marker = "o" if len(x) <= MOST_BINS else ""
        ax.plot(x, fit.pmf(x), marker=marker, markersize=4, color=FIT_COLOUR, label="fit")
        ax.locator_params(axis="x", integer=True)
    else:
        ax.plot(x, fit.pdf(x), color=FIT_COLOUR, label="fit")
    ax.update_datalim([(low, 0)])
    ax.lines[-1].sticky_edges.y.append(0)  # type: ignore[union-attr]
    ax.autoscale_view()
    return ax


def fit_figure(fit: Any, values: Array, name: str) -> "Figure":
    """Return a figure of a fit over the histogram of its data."""
    figure = _new_figure(managed=False)
    ax = figure.subplots()
    hidden = _marginal(ax, values, fit)
    ax.set_xlabel(**_label("xlabel", name, 3 * LABEL_CHARACTERS))
    ax.set_ylabel("probability" if fit.discrete else "density")
    ax.legend(title=f"{hidden:,} off the scale" if hidden else None, frameon=False)
    return figure


def plot_trace(
    trace: "Trace", coordinates: Sequence[int | str] | None = None, *, managed: bool = True
) -> "Figure":
    """Return a figure with marginals on the diagonal and pairs below it; see `Trace.plot`."""
    chains, length, size = trace.draws.shape
    if not trace.draws.size:
        raise InputError("the trace has no draws to plot")
    picks = np.linspace(0, chains * length - 1, min(chains * length, SCATTERED_DRAWS)).astype(int)
    points = trace.draws[picks // length, picks % length]
    shown = _most_varied(points) if coordinates is None else choose(trace, coordinates)
    side = max(4.5, PANEL_INCHES * len(shown))
    figure = _new_figure(managed, figsize=(side, side))
    grid = figure.add_gridspec(len(shown), len(shown))
    for column, j in enumerate(shown):
        values, fit = trace.draws[:, :, j].ravel(), None
        with suppress(InputError):  # a fixed coordinate has no density
            fit = trace.marginal(j)
        ax = top = figure.add_subplot(grid[column, column])
        _marginal(top, values, fit)
        top.set_yticks([])
        top.spines["left"].set_visible(False)
        top.set_title(**_label("label", trace.names[j]), fontsize="small")
        for row, i in enumerate(shown[column + 1 :], column + 1):
            ax.tick_params(labelbottom=False)
            ax.xaxis.get_offset_text().set_visible(False)
            ax = figure.add_subplot(grid[row, column], sharex=top)
            ax.plot(*points[:, [j, i]].T, ".", markersize=2, alpha=0.4, rasterized=True)
            ax.locator_params(axis="y", nbins=4)
            if column:
                ax.tick_params(labelleft=False)
                ax.yaxis.get_offset_text().set_visible(False)
            else:
                ax.set_ylabel(**_label("ylabel", trace.names[i]), fontsize="small")
        ax.locator_params(axis="x", nbins=3)
        # The padding leaves room for an offset such as 1e-7+5.
        ax.set_xlabel(**_label("xlabel", trace.names[j]), fontsize="small", labelpad=13)
    part = f"; {len(shown)} of {size:,} coordinates" if len(shown) < size else ""
    figure.suptitle(f"{chains * length:,} draws and log-concave fits{part}", fontsize="medium")
    return figure


def choose(trace: "Trace", coordinates: Sequence[int | str]) -> list[int]:
    """Return the positions of the coordinates that a user asks to see."""
    listed = [coordinates] if isinstance(coordinates, str | int) else list(coordinates)
    if not listed:
        raise InputError("coordinates must not be empty")
    limits.check("the number of coordinates to plot", len(listed), MOST_COORDINATES)
    return [trace.index(coordinate) for coordinate in listed]


def image_format(path: str) -> str:
    """Return the format that the suffix of `path` asks for, if matplotlib can write it."""
    canvas = extras.require("matplotlib.backend_bases", "plot").FigureCanvasBase
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in canvas.get_supported_filetypes():
        raise InputError(f"{path}: the name of a plot must end in a format, such as .png or .pdf")
    return suffix


def save(figure: "Figure", path: str) -> None:
    """Write a figure atomically, for the command line."""
    with atomic.replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the picture shows that plainly
        figure.savefig(file, format=image_format(path), dpi=130)


def _new_figure(managed: bool, **options: Any) -> "Figure":
    """Return a figure. One that pyplot manages shows up in a notebook, and in ``plt.show()``."""
    if managed:
        return extras.require("matplotlib.pyplot", "plot").figure(layout="constrained", **options)
    return extras.require("matplotlib.figure", "plot").Figure(layout="constrained", **options)


def _label(key: str, name: str, most: int = LABEL_CHARACTERS) -> dict[str, Any]:
    """Return the arguments that show a name as it is, never as mathematics or TeX."""
    text = "".join(c if c.isprintable() else " " for c in name)
    if len(text) > most:  # names often differ only at their ends
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return {key: text, "parse_math": False, "usetex": False}


def _most_varied(points: Array) -> list[int]:
    """Choose coordinates in turn, each the one that varies most given those before it.

    The largest variances alone would pick fluxes of one pathway, whose pairs are all lines.
    """
    if points.shape[1] <= DEFAULT_COORDINATES:
        return list(range(points.shape[1]))
    rest = points - points[0]
    rest -= rest.mean(axis=0)
    rest /= np.abs(rest).max() or 1
    free = rest.any(axis=0)
    chosen: list[int] = []
    while free.any() and len(chosen) < DEFAULT_COORDINATES:
        squares = np.einsum("ij,ij->j", rest, rest)
        best = int(np.argmax(np.where(free, squares, -1)))
        chosen.append(best)
        free[best] = False
        rest -= np.outer(rest[:, best], rest[:, best] @ rest / (squares[best] or 1))
    return sorted(chosen) or list(range(DEFAULT_COORDINATES))


def _marginal(ax: "Axes", values: Array, fit: Any) -> int:
    """Draw a histogram and its fit, if any. Return the count of values too far out to show."""
    ax.spines[["top", "right"]].set_visible(False)
    low, high = values.min(), values.max()
    if fit is None:
        ax.plot([low, high], [0, 0], "|", color=FIT_COLOUR, markersize=20)
        text = f"fixed at {low:.6g}" if low == high else "too narrow to fit"
        ax.text(0.5, 0.75, text, ha="center", transform=ax.transAxes)
        return 0
    first, last = fit.ppf([HIDDEN_TAIL, 1 - HIDDEN_TAIL])
    reach = max(last - first, fit.discrete)
    near = values[(values >= first - reach) & (values <= last + reach)]
    low, high = near.min(initial=first), near.max(initial=last)
    bins = MOST_BINS if fit.discrete else min(MOST_BINS, int(2.5 * len(values) ** (1 / 3)))
    # Bins that hold equally many possible values keep rounded data from looking like a comb.
    grain = 1 if fit.discrete else np.diff(np.unique(near)).min(initial=high - low)
    width = grain * np.ceil((high - low + grain) / bins / grain)
    edges = low - grain / 2 + width * np.arange(np.floor((high - low + grain / 2) / width) + 2)
    heights = np.histogram(near, edges)[0] / (len(values) * width)
    ax.stairs(heights, edges, fill=True, color=DATA_COLOUR, label="data")
    plot_fit(fit, ax)
    return len(values) - len(near)
