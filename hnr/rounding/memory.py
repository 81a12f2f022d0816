"""How many steps a walk needs to forget where it was."""

from collections.abc import Iterator

import numpy as np

from hnr.checks import Array
from hnr.frame import Frame

# Draws this correlated have an ESS of 0.8 n, so its noisy estimate stays over the promised n / 2.
RESIDUAL = 0.11
TRUSTED = 0.6  # a correlation above this is too near 1 to extrapolate from
BLOCK = 256  # directions studied at a time, which bounds the memory


def _statistics(frame: Frame, y: Array) -> Iterator[Array]:
    """Yield blocks of the statistics that users look at, and of those that are known to be slow.

    They are each coordinate (the frame's and the user's) and its distance from its mean, the
    distance from the centre, the depth below the nearest walls, and the potential.
    """
    region, (factor, slope) = frame.region, frame.potential
    centred = y - y.mean(axis=0)
    single = centred.astype(np.float32)
    length = np.abs(region.matrix).max(axis=1)
    varying = np.flatnonzero(length)
    user = (
        single @ (region.matrix[rows] / length[rows, None]).astype(np.float32).T
        for rows in np.split(varying, range(BLOCK, len(varying), BLOCK))
    )
    near = np.argsort(np.minimum(region.hi, -region.lo), kind="stable")[: 2 * BLOCK]
    value = y @ region.A[near].T
    slack = np.minimum(region.hi[near] - value, value - region.lo[near])
    overall = [
        np.sqrt(np.einsum("ij,ij->i", centred, centred)),
        np.log(slack.clip(1e-9).astype(np.float32)).sum(axis=1),
        y @ slope + np.sum((y @ factor.T) ** 2, axis=1) / 2,
    ]
    yield np.array([(s - s.mean()) / (s.std() or 1) for s in overall], np.float32).T
    for blocks in (np.split(single, range(BLOCK, frame.dim, BLOCK), axis=1), user):
        for block in blocks:
            yield block
            folded = np.abs(block)
            yield folded - folded.mean(axis=0)


def steps_to_forget(frame: Frame, draws: Array) -> tuple[float, bool]:
    """Return the gap, in draws, after which the slowest statistic is RESIDUAL correlated.

    `draws` is (draws, chains, dim). Also tell whether they were far enough apart to trust that.
    """
    count, chains, dim = draws.shape
    lags = (1, 2, 4)
    found: list[list[Array]] = [[] for _ in lags]
    for block in _statistics(frame, draws.reshape(-1, dim)):
        variance = np.einsum("ij,ij->j", block, block) / len(block)
        for lag, correlations in zip(lags, found, strict=True):
            # From the mean squared jump, which stays accurate as the correlation nears 1.
            jump = block[lag * chains :] - block[: -lag * chains]
            square = np.einsum("ij,ij->j", jump, jump) / len(jump)
            correlations.append(1 - square[variance > 0] / variance[variance > 0].astype(float) / 2)
    gaps, worst = [], []
    for lag, correlations in zip(lags, found, strict=True):
        rho = np.concatenate(correlations)
        if not rho.size:  # nothing has moved
            return np.inf, False
        # The greatest of many estimates is high by luck, more so at lags that only confirm.
        luck = np.sqrt(2 * np.log(rho.size + 1)) - (1.5 if lag == 1 else 0)
        error = np.sqrt(lag) / np.sqrt((count - lag) * chains)
        worst.append(min(rho.max() - luck * error * (1 - rho.max() ** 2), 1 - 1e-12))
        if worst[-1] > (1e-3 if lag == 1 else RESIDUAL):
            gaps.append(lag * np.log(RESIDUAL) / np.log(worst[-1]))
    return max(gaps, default=1 / 3), worst[0] <= TRUSTED
