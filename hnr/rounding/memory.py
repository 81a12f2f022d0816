"""How many steps a walk needs to forget where it was."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array
from hnr.frame import Frame

# Draws this correlated have an ESS of 0.8 n, so its noisy estimate stays over the promised n / 2.
RESIDUAL = 0.1
TRUSTED = 0.6  # a correlation above this is too near 1 to extrapolate from
TAIL = 9.0  # squares are capped at this many variances, so that no one draw sways them
BLOCK = 256  # directions studied at a time, which bounds the memory
BATCH = 16  # draws in a batch mean: several times the memory of a walk whose lag is trusted
VARIES = 1e-9  # a statistic whose spread is under this share of its size is round-off


def _overall(frame: Frame, y: Array, centred: Array, near: NDArray[np.intp]) -> Array:
    """Return the statistics of the whole point, in which a slow mode of any kind tends to show."""
    region, (factor, slope) = frame.region, frame.potential
    value = y @ region.A[near].T
    slack = np.minimum(region.hi[near] - value, value - region.lo[near])
    halves = [half.sum(axis=0) for half in np.array_split(region.matrix, 2)]
    found = np.array(
        [
            np.sqrt(np.einsum("ij,ij->i", centred, centred)),
            np.log(slack.clip(1e-9, 1e3)).sum(axis=1),
            y @ slope + np.sum((y @ factor.T) ** 2, axis=1) / 2,
            *(y @ (total / (np.abs(total).max() or 1)) for total in (halves[0], sum(halves))),
        ]
    )
    found = found[found.std(axis=1) > VARIES * np.abs(found).max(axis=1)]
    return (found - found.mean(axis=1, keepdims=True)).T


def _statistics(frame: Frame, y: Array) -> Iterator[Array]:
    """Yield blocks of centred statistics: the overall ones, and then many single directions.

    Those are the frame's axes, the user's and the nearest rows, each with its capped square.
    """
    region = frame.region
    centred = y - y.mean(axis=0)
    near = region.nearest[:BLOCK]
    yield _overall(frame, y, centred, near)
    single = centred.astype(np.float32)
    directions = np.vstack([np.eye(frame.dim), region.matrix, region.A[near]])
    for first in range(0, len(directions), BLOCK):
        rows = directions[first : first + BLOCK]
        length = np.abs(rows).max(axis=1)
        block = single @ (rows[length > 0] / length[length > 0, None]).astype(np.float32).T
        yield block
        square = np.square(block)
        np.minimum(square, TAIL * square.mean(axis=0), out=square)
        yield square - square.mean(axis=0)


def _mean_square(block: Array) -> Array:
    return np.einsum("ij,ij->j", block, block).astype(float) / len(block)


def _memory(block: Array, chains: int) -> Array:
    """Return each column's correlation at lag 1, and its integrated time by batch means."""
    variance = _mean_square(block)
    # From the mean squared jump, which stays accurate as the correlation nears 1.
    jumps = _mean_square(block[chains:] - block[:-chains]) / 2
    batches = len(block) // (BATCH * chains)
    means = block[: batches * BATCH * chains].reshape(batches, BATCH, -1).mean(axis=1)
    times = BATCH * _mean_square(means.reshape(batches * chains, len(variance)))
    moved = variance > 0
    return np.array([variance - jumps, times])[:, moved] / variance[moved]


def _luck(count: int) -> float:
    """By about how many standard errors the greatest of `count` estimates is too high."""
    return float(np.sqrt(2 * np.log(max(count, 1))))


def steps_to_forget(frame: Frame, draws: Array) -> tuple[float, bool]:
    """Return the gap, in draws, after which the slowest statistic is RESIDUAL correlated.

    `draws` is (draws, chains, dim). Also tell whether they were far enough apart to trust that.
    """
    count, chains, dim = draws.shape
    blocks = [_memory(block, chains) for block in _statistics(frame, draws.reshape(-1, dim))]
    rhos, times = np.concatenate(blocks, axis=1)
    if not rhos.size:  # nothing has moved
        return np.inf, False
    rho = min(rhos.max(), 1 - 1e-12)
    rho -= max(_luck(rhos.size) - 1.5, 0) * (1 - rho**2) / np.sqrt((count - 1) * chains)
    geometric = np.log(RESIDUAL) / np.log(max(rho, 1e-3))

    # Correlations can fall more slowly than a geometric series, as when corners trap a chain.
    error = np.sqrt(2 / (count // BATCH * chains))
    time = max(
        times.max() * np.exp(-(_luck(times.size) + 1) * error),
        blocks[0][1].max(initial=0) * np.exp(-2 * error),
    )
    # A geometric series of time (1 + r) / (1 - r) needs the gap below. Batches read a little low.
    time *= 1 + (time - 1) / BATCH
    integrated = np.log(RESIDUAL) / np.log(max((time - 1) / (time + 1), 1e-3))
    return float(max(geometric, integrated)), bool(rho <= TRUSTED and time <= BATCH / 2)
