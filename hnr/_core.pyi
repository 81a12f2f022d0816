import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array

class LineWalker:
    def __init__(
        self,
        stack: Array,
        columns: Array | None,
        bounds: Array,
        limits: Array,
        linear: int,
        quadrics: int,
        curved: int,
        tilted: int,
        radius: float,
        lazy: bool,
    ) -> None: ...
    def advance(
        self, points: Array, streams: NDArray[np.uint64], thin: int, out: Array
    ) -> None: ...

def map_points(points: Array, panels: Array, limits: Array, out: Array, first: int) -> None: ...
def truncated_quantiles(mean: Array, sd: Array, low: Array, high: Array, u: Array) -> None: ...
def find_chord(A: Array, b: Array, x: Array, direction: Array) -> tuple[float, float]: ...
