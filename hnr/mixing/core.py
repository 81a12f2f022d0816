"""The core K_r of a body: the points whose ball of radius 2r lies almost wholly inside."""

import math

import numpy as np

from hnr import checks
from hnr.bodies.base import Body
from hnr.checks import Array, Seed
from hnr.mixing.measurement import Measurement, checked_law, checked_size, hull_basis
from hnr.sampler import Sampler
from hnr.studies import independent_draws

OUTSIDE = 1 / 64  # the most of its ball that a point of the core has outside the body
PROBES = [256 * 2**k for k in range(8)]  # the totals after which a point's ball may be judged
CLEAR = 3.0  # standard errors from OUTSIDE, at which it is


def _score(body: Body, x: Array, offsets: Array, rng: np.random.Generator) -> float:
    """Return by how many standard errors the ball about `x` is inside enough.

    `offsets` maps the unit ball to the ball.
    """
    done = misses = 0
    dim = offsets.shape[1]
    for total in PROBES:
        z = rng.standard_normal((total - done, dim))
        z *= (rng.random(len(z)) ** (1 / dim) / np.linalg.norm(z, axis=1))[:, None]
        misses += int(np.sum(~body.contains(x + z @ offsets.T)))
        done = total
        score = (total * OUTSIDE - misses) / math.sqrt(total * OUTSIDE * (1 - OUTSIDE))
        if abs(score) > CLEAR:
            break
    return score


def core_share(body: Body, r: float, *, draws: int = 1000, rng: Seed = None) -> Measurement:
    """Estimate the share of the body's volume in K_r (equation 3).

    A point is in K_r if 63/64 of the ball of radius ``2 r`` about it is in the body. On a flat
    body the ball lies in the affine hull. Each of `draws` points is probed until that is clear, and
    the standard error allows for those where it never is. Compare `core_share_bound`.

    Examples
    --------
    >>> import hnr
    >>> share = hnr.mixing.core_share(hnr.shapes.cube(1), 0.1, rng=0)
    >>> abs(share.value - (1 - 0.2 * 31 / 32)) < 4 * share.stderr
    True
    """
    draws, r = checked_size("draws", draws), checks.positive("r", r)
    checked_law(body, None)
    generator, offsets = checks.generator(rng), 2 * r * hull_basis(body)
    points = independent_draws(Sampler(body, rng=generator), draws)
    scores = np.array([_score(body, x, offsets, generator) for x in points])
    # Points in doubt are misjudged about equally each way. Allow as if a tenth did not cancel.
    doubt = sum(math.erfc(abs(score) / math.sqrt(2)) / 2 for score in scores[abs(scores) < CLEAR])
    inside = np.count_nonzero(scores >= 0)
    padded = (inside + 1) / (draws + 2)  # so that a share of 0 or 1 does not claim to be exact
    stderr = math.hypot(math.sqrt(padded * (1 - padded) / draws), doubt / draws / 10)
    return Measurement(float(inside / draws), stderr)
