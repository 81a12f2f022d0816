from hnr.bodies.system import Indices, Mask
from hnr.checks import Array

ZERO: float
REAL: float

def eliminate(
    indptr: Indices,
    indices: Indices,
    data: Array,
    right: Array,
    scale: Array,
    order: Indices,
    junk: bool,
) -> tuple[Indices, Indices, Indices, Mask, Indices, Indices, Array, Array]: ...
