"""Choose the build of the kernels for this CPU, and lay out arrays as they expect."""

import math
import os
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hnr.errors import InputError

try:
    from hnr._cpu import levels
except ModuleNotFoundError as error:
    raise ImportError(
        f"{os.path.dirname(__file__)} holds hnr's uncompiled source. Run Python from another "
        "folder to use the installed package, or build this one with: pip install -e ."
    ) from error

LANES = 16  # as in _lanes.pxd
CACHE_LINE = 64


def _choose_level() -> str:
    available = levels()
    level = os.environ.get("HNR_CPU") or available[-1]
    if level not in available:
        raise InputError(f"HNR_CPU is {level!r}, but this CPU can run only {', '.join(available)}")
    return level


LEVEL = _choose_level()


@cache
def _build(name: str, level: str) -> ModuleType:
    return import_module(name if level == "baseline" else f"{name}_{level}")


def load(name: str) -> ModuleType:
    """Return the chosen build of the kernel module called `name`."""
    return _build(name, LEVEL)


def padded(size: int) -> int:
    """Round `size` up to whole vectors."""
    return -(-size // LANES) * LANES


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray:
    """Return zeros that begin on a cache line, since a vector load across two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def panels(matrix: NDArray, dtype: DTypeLike = np.float64) -> NDArray:
    """Cut `matrix` into bands of LANES rows, each transposed: the right factor of a product."""
    rows, columns = matrix.shape
    whole = rows // LANES
    packed = aligned((padded(rows) // LANES, columns, LANES), dtype)
    packed[:whole] = matrix[: whole * LANES].reshape(whole, LANES, columns).transpose(0, 2, 1)
    if rows % LANES:
        packed[whole, :, : rows % LANES] = matrix[whole * LANES :].T
    return packed
