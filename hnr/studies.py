"""What `hnr.localization` and `hnr.mixing` both need: independent draws, and users' statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hnr import checks
from hnr.bodies.base import Body
from hnr.checks import Array
from hnr.errors import InputError
from hnr.sampler import Sampler

SPACING = 3  # a sampler's draws are about 0.1 correlated, so those this far apart are 0.001
BLOCK_VALUES = 2**21

Statistic = Callable[[Array], Any]


def independent_draws(sampler: Sampler, count: int) -> Array:
    """Return `count` draws that a standard error may take to be independent."""
    chains, size = sampler.chains, sampler.body.ambient_dim
    x = np.empty((-(-count // chains), chains, size))
    rounds = max(BLOCK_VALUES // (SPACING * chains * size), 1)
    for block in np.split(x, range(rounds, len(x), rounds)):
        found = sampler.sample(SPACING * len(block) * chains)
        block[:] = found.reshape(-1, chains, size)[SPACING - 1 :: SPACING]
    return x.reshape(-1, size)[:count]


def values_of(name: str, f: Statistic, x: Array) -> Array:
    """Return the user's function `f` at each row of `x`."""
    if not callable(f):
        raise InputError(f"{name} must be a function of rows of points, not {f!r}")
    values = checks.floats(f"the result of {name}", f(x.copy()))
    if values.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"{name} must return one value for each row, but returned shape {values.shape} "
            f"for points of shape {x.shape}"
        )
    return values.ravel()


def members(name: str, subset: Body | Statistic, x: Array) -> Array:
    """Return 1 for each row of `x` in `subset`, a body or a test of rows, and 0 for the others."""
    values = values_of(name, subset.contains if isinstance(subset, Body) else subset, x)
    if ((values != 0) & (values != 1)).any():
        raise InputError(f"{name} must return True or False for each row")
    return values
