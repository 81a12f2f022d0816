"""Effective sample size (ESS) and R-hat of each coordinate, as ArviZ defines them."""

from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from hnr import _diagnostics, checks, threads
from hnr.checks import Array
from hnr.errors import InputError

FEWEST_DRAWS = 4  # each half of a chain needs two for a variance
BLOCK_VALUES = 2**16  # coordinates are copied out in blocks that stay in cache
THREAD_VALUES = 2**18  # a thread pays for itself from about this much work


def as_chains(draws: ArrayLike) -> Array:
    """Return `draws` as a float64 array ``(chain, draw, coordinate)``, copying only if need be."""
    ready = isinstance(draws, np.ndarray) and draws.dtype == np.float64 and draws.flags.aligned
    array = np.asarray(draws) if ready else checks.floats("draws", draws)
    if array.ndim != 3:
        raise InputError(f"draws must have shape (chain, draw, coordinate), not {array.shape}")
    return array


def ess_and_rhat(draws: ArrayLike, workers: int | None = None) -> tuple[Array, Array]:
    """Return the ESS and the R-hat of each coordinate, for little more than the cost of one.

    Parameters
    ----------
    draws
        An array ``(chain, draw, coordinate)``.
    workers
        The most threads to use. The result does not depend on it.

    Returns
    -------
    ess : ndarray
        The lesser of the bulk and the tail ESS.
    rhat : ndarray
        The rank-normalised split R-hat, or NaN if there is one chain. Both are NaN for a
        coordinate that is fixed or not finite, and for chains of under four draws.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 1000, 2))
    >>> size, ratio = ess_and_rhat(draws)
    >>> bool(size.min() > 3000 and ratio.max() < 1.01)
    True
    """
    array = as_chains(draws)
    chains, length, coordinates = array.shape
    most = threads.count_workers(workers)
    sizes, ratios = np.full((2, coordinates), np.nan)
    if length < FEWEST_DRAWS or not array.size:
        return sizes, ratios
    scores = _diagnostics.normal_scores(2 * chains * (length // 2))
    width = max(1, BLOCK_VALUES // (chains * length))
    blocks = deque(slice(start, start + width) for start in range(0, coordinates, width))

    def work() -> None:
        space = _diagnostics.Workspace(chains, length, scores)
        with suppress(IndexError):  # no block is left
            while block := blocks.popleft():
                space.measure(array[:, :, block], sizes[block], ratios[block])

    if array.size < THREAD_VALUES:
        work()
        return sizes, ratios
    try:
        threads.in_threads([work] * min(most, len(blocks), array.size // THREAD_VALUES))
    finally:
        blocks.clear()  # after Ctrl-C, this stops the threads
    return sizes, ratios


def ess(draws: ArrayLike) -> Array:
    """Return the lesser of the bulk and the tail ESS of each coordinate; see `ess_and_rhat`.

    Examples
    --------
    >>> ess(np.zeros((4, 100, 1)))
    array([nan])
    """
    return ess_and_rhat(draws)[0]


def rhat(draws: ArrayLike) -> Array:
    """Return the rank-normalised split R-hat of each coordinate; see `ess_and_rhat`.

    Examples
    --------
    >>> bool(rhat(np.arange(400.0).reshape(4, 100, 1))[0] > 2)
    True
    """
    return ess_and_rhat(draws)[1]
