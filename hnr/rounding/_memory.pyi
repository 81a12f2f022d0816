import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array

def moments(values: NDArray[np.float32], batch: int, cap: float, out: Array) -> None: ...
