"""Compress a sample into a few hundred cells, which is all that the robust methods look at."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.logconcave import _kernels
from hnr.logconcave.curves import Curve
from hnr.logconcave.sample import Sample
from hnr.logconcave.ties import absorb_strays

MOST_CELLS = 4096  # splitting stops here, however rough the data
UNEVEN = 5.0  # the chi-square at which a cell is split; a needless split costs only time
GAP = 8.0  # a spacing this many times those around it is an empty cell of its own
NEARBY = 5  # the spacings on each side that say what is usual
FARTHEST = 1e100  # outliers are drawn in to this many spreads, so that squares stay finite
TABLE, TABLE_CELLS = 4.0, 7  # weights this much smoother than a sample of their number are a table
CHANCE = 0.8  # of n^(-1/2): about the most that noise adds to the distance on a second interval
BLUR = 1e-84  # adding this drops detail below 1e-100 spreads, for the same reason
ROUGHNESS_CELLS = 25  # with fewer full ones, the histogram's roughness says too little of its noise


class Histogram(NamedTuple):
    """`masses` between `edges`, as noisy as `size` observations. Cells hold their left edge.

    The user's x is `center + scale * edge`.
    """

    edges: Array
    masses: Array
    size: float
    step: float
    center: float
    scale: float

    def restore(self, curve: Curve) -> Curve:
        """Return `curve` in the user's coordinates."""
        nodes = self.center + self.scale * curve.nodes
        return Curve(nodes, curve.logs - np.log(self.scale), self.step)

    def distance(self, masses: Array) -> float:
        """Return the most by which the data outweigh a law's `masses` on a few intervals.

        This is the A_k distance, where k is the number of intervals that each add more than
        chance would. It tends to the total variation as the sample grows.
        """
        return min(_kernels.largest_union(self.masses - masses, CHANCE / self.size**0.5), 1.0)


class _Points:
    """The values in the histogram's coordinates, worked out only where they are read."""

    def __init__(self, values: Array, center: float, scale: float) -> None:
        self.values, self.center, self.scale = values, center, scale

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        points = (self.values[index] - self.center) / self.scale
        return np.minimum(np.maximum(points, -FARTHEST), FARTHEST) + BLUR - BLUR


def tabulate(sample: Sample) -> Histogram:
    """Return a cell for each integer in the data, and one for each stretch between them."""
    edges = np.union1d(sample.values, sample.values + 1)
    masses = np.zeros(len(edges) - 1)
    masses[np.searchsorted(edges, sample.values)] = sample.masses
    return Histogram(edges, masses, sample.size, sample.step, 0.0, 1.0)


def compress(sample: Sample) -> Histogram:
    """Return cells of about equal mass, cut finer wherever the density changes fast.

    No value is split between cells, and each reaches halfway to its neighbours. So a rounded
    value fills its rounding interval, while a spike among continuous data stays narrow.
    """
    values, masses = absorb_strays(sample)
    below = np.zeros(len(values) + 1)
    np.cumsum(masses, out=below[1:])
    low, center, high = values[np.searchsorted(below, [0.25, 0.5, 0.75]) - 1].tolist()
    # The nearer quartile is among the good data, even if the other is not.
    spreads = (center - low, high - center, values[-1] - center, center - values[0])
    spread = min(min((length for length in spreads if length), default=1.0), np.finfo(float).max)
    scale = 1.0 if sample.step else 2.0 ** int(np.frexp(spread)[1] - 1)
    points = _Points(values, center, scale)
    cuts = _cuts(points, below)
    edges, cell_masses = _cells(points, masses, cuts, sample)
    size = sample.size
    if not sample.counted or len(values) < size:
        size = _effective_size(edges, cell_masses, sample)
    return Histogram(edges, cell_masses, size, sample.step, center, scale)


def _cuts(points: _Points, below: Array) -> NDArray[np.intp]:
    """Return the index of each cell's first point, and then the number of points."""
    count = len(points)
    cells = int(40 * count**0.2)
    if count <= cells:
        return np.arange(count + 1)
    shares = np.arange(1, cells) / cells * (1 - 1e-9)  # off the ties that round-off would decide
    cuts = np.unique(np.concatenate([[0], np.searchsorted(below, shares), [count]]))
    found, total, start, stop = [cuts], len(cuts), cuts[:-1], cuts[1:]
    while total < MOST_CELLS:
        several = stop - start > 1
        start, stop = start[several], stop[several]
        if not start.size:
            break
        mass = below[stop] - below[start]
        middle = np.searchsorted(below, below[start] + 0.499999 * mass)
        middle = np.minimum(np.maximum(middle, start + 1), stop - 1)
        around = np.array([start, middle, stop]) - [[[1]], [[0]]]
        pairs = points[np.minimum(np.maximum(around, 0), count - 1)]
        left, _, right = (pairs[0] + pairs[1]) / 2
        # Twice the log-likelihood ratio against an even density, with the cut at either end of
        # the middle spacing.
        p = (below[middle] - below[start]) / mass
        u = (pairs[:, 1] - left) / (right - left)
        divergence = (p * np.log(p / u) + (1 - p) * np.log((1 - p) / (1 - u))).max(axis=0)
        split = ~(2 * (stop - start) * divergence < UNEVEN) & (mass > 0) & (right > left)
        split |= mass > 2 / cells
        start, middle, stop = start[split], middle[split], stop[split]
        found.append(middle)
        total += len(middle)
        start, stop = np.concatenate([start, middle]), np.concatenate([middle, stop])
    return np.sort(np.concatenate(found))


def _cells(
    points: _Points, masses: Array, cuts: NDArray[np.intp], sample: Sample
) -> tuple[Array, Array]:
    """Return the cells' edges and masses, with an empty cell in each wide gap."""
    inner = cuts[1:-1]
    before, after = points[inner - 1], points[inner]
    spacing = after - before
    sides = _usual_spacings(points, inner)
    usual = np.maximum(sides.max(axis=0), sample.step)
    wide = (spacing > GAP * usual) & (usual > 0)

    starts, stops = np.empty((2, len(cuts) - 1))
    middle = before + spacing / 2
    reach = np.maximum(np.where(sides, sides, usual) / 2, 4 * np.spacing(np.abs([before, after])))
    stops[:-1] = np.where(wide, np.minimum(before + reach[0], middle), middle)
    starts[1:] = np.where(wide, np.maximum(after - reach[1], middle), middle)
    starts[0] = points[0] - _overhang(points[:3], masses[:3], sample)
    stops[-1] = points[-1] + _overhang(points[:-4:-1], masses[:-4:-1], sample)

    edges = np.column_stack([starts, stops]).ravel()
    if sample.step:
        edges = np.floor(edges) + 1
        edges[0], edges[-1] = points[0], points[-1] + 1
        edges[2::2] = np.minimum(edges[2::2], after)
    cell_masses = np.zeros(len(edges) - 1)
    cell_masses[::2] = np.add.reduceat(masses, cuts[:-1])
    kept = np.flatnonzero(np.diff(edges) > 0)
    firsts = np.append(0, kept[1:])  # a cell without width joins the one before
    return np.append(edges[kept], edges[-1]), np.add.reduceat(cell_masses, firsts)


def _usual_spacings(points: _Points, cuts: NDArray[np.intp]) -> Array:
    """Return two rows: the median spacing just before and just after each cut, or else 0."""
    around = cuts[:, None] + np.arange(-NEARBY - 1, NEARBY + 1)
    spacings = np.diff(points[around.clip(0, len(points) - 1)])
    sides = np.sort([spacings[:, :NEARBY], spacings[:, -NEARBY:]])
    middle = NEARBY - 1 - np.count_nonzero(sides, axis=2) // 2
    return np.take_along_axis(sides, middle[..., None], axis=2)[..., 0]


def _overhang(points: Array, masses: Array, sample: Sample) -> float:
    """Return how far the first of three outermost values reaches outward.

    A rounded value at the end may stand for a whole interval or for half of one, as 0 does for
    rounded waiting times. It reaches as far as it must to continue its neighbours' trend.
    """
    if len(points) < 3 or (sample.counted and masses[0] * sample.size < 1.5):
        return 0.0
    spacing = np.abs(np.diff(points)).min()
    whole = masses[1] * max(masses[1] / masses[2], 1)
    return float(spacing * np.clip(masses[0] / whole - 0.5, 0, 0.5))


def _effective_size(edges: Array, masses: Array, sample: Sample) -> float:
    """Return the number of independent observations that would leave the histogram this rough.

    Repeated draws, heaped values and uneven weights are all noisier than their count suggests.
    A table of probabilities is smoother.
    """
    full = masses > 0
    masses, logs = masses[full], np.log(masses[full] / np.diff(edges)[full])
    if len(masses) < TABLE_CELLS:
        return sample.size
    variances = np.convolve(1 / masses, [1, 16, 36, 16, 1], "valid")
    squares = np.diff(logs, 4) ** 2 / variances  # fourth differences hardly see the law's shape
    order = squares.argsort()
    weight = np.cumsum(1 / variances[order])
    median = squares[order[np.searchsorted(weight, weight[-1] / 2)]]
    size = 0.455 / max(median, 1e-9)  # the median of a chi-square on one degree of freedom
    is_table = not sample.counted and size > TABLE * len(sample.values)
    is_rougher = size < sample.size and weight[-1] * variances.min() >= ROUGHNESS_CELLS
    return float(size) if is_table or is_rougher else sample.size
