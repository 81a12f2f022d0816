import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array

def describe(lo: Array, width: Array) -> Array: ...
def factorise(
    correlation: Array, lo: Array, width: Array, least_variance: float
) -> tuple[NDArray[np.intp], Array] | None: ...
def weigh(
    factor: Array,
    lo: Array,
    width: Array,
    tilt: Array,
    bound: float,
    multipliers: NDArray[np.uint64],
    shifts: NDArray[np.uint64],
    first: int,
    stop: int,
) -> Array: ...
