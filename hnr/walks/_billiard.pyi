import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.walks.billiard import Table

class Flyer:
    hits: NDArray[np.int64]
    def __init__(self, table: Table, lazy: bool) -> None: ...
    def advance(
        self, points: Array, streams: NDArray[np.uint64], thin: int, out: Array
    ) -> None: ...
    def trajectory(
        self, point: Array, velocity: Array, acceleration: Array, span: float
    ) -> Array: ...
