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
