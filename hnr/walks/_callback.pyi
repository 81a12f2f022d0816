from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.walks.base import Streams, Tally

WALL_INSET: float
WINDOW_PARTS: float

class Native:
    def __init__(self, capsule: Any, takes_data: bool) -> None: ...
    def __call__(self, points: Array) -> Array: ...

class Asker:
    def __init__(
        self,
        table: Any,
        windows: Array,
        radius: float,
        on_axes: bool,
        lazy: bool,
        ask: Callable[[Array], Array],
        heights: Callable[[Array], Array],
        native: Native | None,
    ) -> None: ...
    def advance(
        self,
        points: Array,
        streams: Streams,
        thin: int,
        out: Array,
        refuse: Callable[[Array, Array], None],
    ) -> Tally: ...

def metropolis(
    points: Array,
    excess: Array,
    streams: Streams,
    proposals: Array,
    moved: NDArray[np.intp],
    heights: Array,
    model: Array,
) -> int: ...
