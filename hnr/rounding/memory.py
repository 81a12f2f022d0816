"""How many steps a walk needs to forget where it was."""

from collections.abc import Iterator

import numpy as np

from hnr.checks import Array
from hnr.frame import Frame
from hnr.kernels import LANES, padded
from hnr.rounding._memory import moments

# Draws this correlated have an ESS of 0.8 n, so its noisy estimate stays over the promised n / 2.
RESIDUAL = 0.1
TRUSTED = 0.7  # a correlation above this is too near 1 to extrapolate from
TAIL = 9.0  # squares are capped at this many variances, so that no one draw sways them
BLOCK = 256  # the most directions studied at a time, which bounds the memory
BATCH = 16  # draws in a batch mean: several times the memory of a walk whose lag is trusted
VARIES = 1e-9  # a statistic whose spread is under this share of its size is round-off


def _overall(frame: Frame, y: Array, centred: Array) -> Array:
    """Return statistics of the whole point, in which a slow mode of any kind tends to show.

    They are the distance from the centre, the potential, and sums of the user's coordinates.
    """
    factor, slope = frame.potential
    halves = [half.sum(axis=0) for half in np.array_split(frame.region.matrix, 2)]
    stretched = y @ factor.T
    found = np.array(
        [
            np.sqrt(np.einsum("ij,ij->i", centred, centred)),
            y @ slope + np.einsum("ij,ij->i", stretched, stretched) / 2,
            *(y @ (total / (np.abs(total).max() or 1)) for total in (halves[0], sum(halves))),
        ]
    )
    spread = found.std(axis=1, keepdims=True)
    varies = spread[:, 0] > VARIES * np.abs(found).max(axis=1)
    block = np.zeros((len(y), LANES), np.float32)
    block[:, : varies.sum()] = (
        (found - found.mean(axis=1, keepdims=True))[varies] / spread[varies]
    ).T
    return block


def _projections(frame: Frame, centred: Array) -> Iterator[Array]:
    """Yield blocks of the values of the frame's axes, the user's, and the nearest rows."""
    region, n = frame.region, frame.dim
    parts = [np.eye(n), region.matrix, region.A[region.nearest[:BLOCK]]]
    directions = np.zeros((padded(sum(map(len, parts))), n), np.float32)
    count = 0
    for rows in parts:
        length = np.abs(rows).max(axis=1)
        scaled = rows[length > 0] / length[length > 0, None]
        directions[count : count + len(scaled)] = scaled
        count += len(scaled)
    width = min(padded(2 * n), BLOCK)
    for first in range(0, count, width):
        yield centred @ directions[first : first + width].T


def _memory(block: Array, chains: int) -> Array:
    """Return the correlation at lag 1, and the integrated time, of each column and its square."""
    found = np.empty((2, 3, block.shape[1]))
    moments(block.reshape(-1, chains, block.shape[1]), BATCH, TAIL, found)
    variance, jumps, batches = found.transpose(1, 0, 2).reshape(3, -1)
    moved = variance > 0
    # The mean squared jump gives a correlation that stays accurate as it nears 1.
    return np.array([variance - jumps, BATCH * batches])[:, moved] / variance[moved]


def _luck(count: int) -> float:
    """By about how many standard errors the greatest of `count` estimates is too high."""
    return float(np.sqrt(2 * np.log(max(count, 1))))


def steps_to_forget(frame: Frame, draws: Array) -> tuple[float, bool]:
    """Return the gap, in draws, after which the slowest statistic is RESIDUAL correlated.

    `draws` is (draws, chains, dim), in whole batches.
    Also tell whether they were far enough apart to trust that.
    """
    count, chains, dim = draws.shape
    y = draws.reshape(-1, dim)
    centred = np.subtract(y, y.mean(axis=0), out=np.empty(y.shape, np.float32))
    blocks = [_memory(_overall(frame, y, centred), chains)]
    blocks += [_memory(block, chains) for block in _projections(frame, centred)]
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
