"""The shortest path of Theorem 10: the concave log-density nearest in L1 to a piecewise line."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.logconcave import _kernels
from hnr.logconcave.curves import Curve
from hnr.logconcave.pieces import Pieces

Edges: TypeAlias = tuple[NDArray[np.intp], NDArray[np.intp]]


def shortest_path(
    pieces: Pieces,
    knots: Array,
    levels: Array,
    batch: Callable[[int], Edges],
    batches: int,
    reward: float = 0.0,
) -> tuple[Curve, float]:
    """Return the concave path nearest to `pieces`, and its L1 distance. It is zero off its ends.

    Vertex v is the log-density `levels[v]` at `knots[v]`. `batch(i)` gives the tails and heads
    of some edges. Over all batches these come by falling slope, and then from left to right.
    A `reward` below 1 takes that share of the path's surplus of mass off the distance.

    The paper's vertices also carry a slope, with free edges from each slope to the next lower.
    Taking the edges in this order visits that graph slope by slope, so one distance for each
    knot and level is enough, and one bit for each edge to find the way back.
    """
    table = pieces.table(knots)
    places = np.searchsorted(table[:, 0], knots)
    below, heights = (1 + reward) * table[places, 3], np.exp(levels)
    best, marks = below.copy(), []
    for i in range(batches):
        tails, heads = batch(i)
        taken = np.empty(len(tails), np.uint8)
        _kernels.relax(
            table, pieces.step, reward, places, levels, heights, tails, heads, best, taken
        )
        marks.append(np.packbits(taken))

    totals = best - below
    path = [int((totals <= totals.min() + _kernels.TIE).argmax())]
    for i in reversed(range(batches)):
        tails, heads = batch(i)
        taken, stop = np.unpackbits(marks.pop()), len(heads)
        while (into := np.flatnonzero(heads[:stop] == path[-1])).size and taken[into].any():
            stop = into[taken[into] > 0][-1]
            path.append(tails[stop])
    distance = best[path[0]] - below[path[0]] + (1 + reward) * table[-1, 3]
    return Curve(knots[path[::-1]], levels[path[::-1]], pieces.step), float(distance)
