"""The truncated normal line step on its own."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, kernels, limits
from hnr.checks import Array, Seed
from hnr.errors import InputError

BLOCK = 2**16  # values at a time: they stay in cache, and Ctrl-C is heard


def truncated_normal(
    mean: ArrayLike,
    sd: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    size: int | tuple[int, ...] | None = None,
    *,
    rng: Seed = None,
) -> Array | float:
    """Draw from normal laws cut to ``[low, high]``, by inverse CDF.

    The draws stay right however far out or narrow an interval is. The four arguments broadcast
    with each other, and to `size` if it is given. `low` and `high` may be infinite.

    Examples
    --------
    >>> import hnr
    >>> float(hnr.truncated_normal(0, 1, 45, float("inf"), size=100_000, rng=0).mean().round(3))
    45.022
    """
    mean, sd = checks.floats("mean", mean), checks.floats("sd", sd)
    low, high = checks.floats("low", low, infinite=True), checks.floats("high", high, infinite=True)
    shapes = [part.shape for part in (mean, sd, low, high)]
    wanted = None if size is None else checks.shape("size", size)
    try:
        shape = np.broadcast_shapes(*shapes, wanted or ())
    except ValueError:
        shape = None
    if shape is None or wanted not in (None, shape):
        raise InputError(f"mean, sd, low and high have shapes {shapes}, which do not fit {size=}")
    limits.check_draws(math.prod(shape))
    if not (sd > 0).all():
        raise InputError("sd must be positive")
    if (low > high).any() or (low == np.inf).any() or (high == -np.inf).any():
        raise InputError("low must not exceed high, and the interval must hold a finite number")

    generator, kernel = checks.generator(rng), kernels.load("hnr._core")
    out = np.empty(shape)
    operands = np.nditer(
        [mean, sd, low, high, out],
        ["external_loop", "buffered", "zerosize_ok"],
        [["readonly"], ["readonly"], ["readonly"], ["readonly"], ["writeonly"]],
        order="C",
        buffersize=BLOCK,
    )
    with operands:
        for *parameters, block in operands:
            generator.random(out=block)
            kernel.truncated_quantiles(*parameters, block)
    return out if out.ndim or size is not None else float(out)
