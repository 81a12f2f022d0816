"""Piecewise exponential functions, the form that every method's answer takes."""

from typing import NamedTuple

import numpy as np

from hnr.checks import Array
from hnr.logconcave import _kernels


class Curve(NamedTuple):
    """A function whose logarithm takes `logs` at `nodes`, and is linear between them.

    `step` is 0 on the reals. On the integers it is 1, and the last node lies just past the support.
    """

    nodes: Array
    logs: Array
    step: float

    def moments(self) -> Array:
        """Return four rows: each segment's mass, E[1 - t], E[t] and Var[t], for t in [0, 1]."""
        out = np.empty((4, len(self.nodes) - 1))
        _kernels.segment_moments(self.nodes, self.logs, self.step, out)
        return out

    def mass(self) -> float:
        return float(self.moments()[0].sum())

    def trimmed(self, drop: float) -> "Curve":
        """Return the part that lies within `drop` of the highest log-value."""
        floor = self.logs.max() - drop
        kept = np.flatnonzero(self.logs >= floor)
        span = slice(max(kept[0] - 1, 0), kept[-1] + 2)
        nodes, logs = self.nodes[span].copy(), self.logs[span].copy()
        for end, inner in ((0, 1), (-1, -2)):
            if logs[end] < floor:
                length = nodes[end] - nodes[inner]
                slope = (logs[end] - logs[inner]) / length
                reach = (floor - logs[inner]) / slope
                reach = np.sign(length) * np.floor(abs(reach) + 1) if self.step else reach
                if 0 < abs(reach) < abs(length):
                    nodes[end], logs[end] = nodes[inner] + reach, logs[inner] + slope * reach
        return Curve(nodes, logs, self.step)

    def concave(self) -> "Curve":
        """Return the least concave majorant, which mends what round-off has bent the wrong way."""
        hull: list[tuple[float, float]] = []
        for x, y in zip(self.nodes.tolist(), self.logs.tolist(), strict=True):
            if hull and x == hull[-1][0]:
                y = max(y, hull.pop()[1])
            while len(hull) > 1:
                (u, a), (v, b) = hull[-2:]
                if (b - a) * ((x - v) / (v - u)) > y - b:
                    break
                hull.pop()
            hull.append((x, y))
        nodes, logs = np.array(hull).T.copy()
        return Curve(nodes, logs, self.step)
