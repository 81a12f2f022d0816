"""Paths of the process in equations 5 to 7.

Draw a point X of the body, and watch it through noise: ``dc = C^2 X dt + C dW``. Given the path so
far, X has the law of equation 5, so `c` solves the paper's equation (El Alaoui and Montanari,
2022). While C is constant, that is integrated exactly, and needs no mean.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits, threads
from hnr.bodies.base import Body
from hnr.checks import Array, Seed
from hnr.errors import InputError
from hnr.localization.controls import Rule, ThreeStage, checked_matrix, stepwise
from hnr.localization.state import State, TiltSampler
from hnr.progress import Progress
from hnr.sampler import Sampler
from hnr.studies import independent_draws
from hnr.targets import Tilted

STEPS = 64  # by default, up to the last time or the horizon
MOST_STEPS = 10**7  # of one path: each costs at least tens of microseconds

Control = ArrayLike | Callable[[float, State], ArrayLike] | ThreeStage | None


@dataclass(frozen=True, eq=False, repr=False)
class Localization:
    """Paths of stochastic localization, as `localize` returns them.

    Attributes
    ----------
    times
        As they were given.
    c, B
        The tilt ``exp(c @ x - x @ B @ x / 2)`` of equation 5, with shapes ``(paths, times, n)`` and
        ``(paths, times, n, n)``.
    mean, cov
        Estimates of the tilted law's mean b and covariance A (equation 7), in the same shapes.
    """

    times: Array
    c: Array
    B: Array
    mean: Array
    cov: Array

    def target(self, path: int, k: int) -> Tilted:
        """Return the law of one path at ``times[k]``, as a target for `Sampler`."""
        return Tilted(self.c[path, k], self.B[path, k])

    def __repr__(self) -> str:
        return "Localization(paths={}, times={}, n={})".format(*self.c.shape)


def _checked_times(times: ArrayLike, ends: bool) -> Array:
    array = checks.vector("times", times, infinite=ends)
    if not array.size:
        raise InputError("times must hold at least one time")
    if array.min() < 0:
        raise InputError(f"times must not be negative, but holds {array.min():g}")
    if (array[1:] < array[:-1]).any():
        raise InputError("times must be in increasing order")
    return array


def _rule(control: Control, size: int, last: float, step: float | None) -> Rule:
    span = control.horizon if isinstance(control, ThreeStage) else last
    step = span / STEPS if step is None else checks.positive("step", step)
    if isinstance(control, ThreeStage) or callable(control):
        limits.check("the number of time steps", span // step if span else 0, MOST_STEPS)
        return control.rule(step) if isinstance(control, ThreeStage) else stepwise(control, step)
    matrix = checked_matrix("control", 1.0 if control is None else control, size)
    return lambda now, until, state: (matrix, np.inf)


def _path(
    x: Array, times: Array, rule: Rule, draw: Callable[[Tilted], Array], rng: np.random.Generator
) -> Iterator[State]:
    """Yield the state at each of `times`, on the path that localizes at `x`."""
    now, state = 0.0, State(np.zeros(len(x)), np.zeros((len(x), len(x))), draw)
    for until in times:
        while now < until:
            matrix, hold = rule(now, until, state)
            hold, now = (until - now, until) if hold >= until - now else (hold, now + hold)
            if matrix.any():
                gain = hold * matrix @ matrix
                noise = np.sqrt(hold) * matrix @ rng.standard_normal(len(x))
                state = State(state.c + gain @ x + noise, state.B + (gain + gain.T) / 2, draw)
        yield state


def localize(
    body: Body,
    times: ArrayLike,
    *,
    paths: int = 1,
    control: Control = None,
    rng: Seed = None,
    step: float | None = None,
    ess: int = 200,
    progress: bool | None = None,
) -> Localization:
    """Run stochastic localization from the uniform law on a bounded `body`.

    Parameters
    ----------
    times
        When to record each path, in increasing order.
    paths
        How many independent paths to run.
    control
        The matrix C_t, not its square. None is the identity. A constant may be a scalar, a diagonal
        or a positive semidefinite matrix, and its paths are exact. A function ``control(t, state)``
        returns the same, from the `State`'s ``c``, ``B``, ``mean``, ``cov`` or ``draws``.
        `hnr.localization.ThreeStage` is the control of section 4.1.
    step
        The longest time for which a varying control is held; by default 1/64 of the last time. A
        path is exact for the control so held, so its law is still a martingale. The error in `B`
        is of the order of `step`, or of its square if the control reads only the time.
    ess
        The least number of effective draws behind each mean and covariance.
    rng, progress
        As for `Sampler`.

    Examples
    --------
    >>> import hnr
    >>> result = hnr.localize(hnr.shapes.cube(3), [0, 1, 100], paths=5, rng=0)
    >>> result
    Localization(paths=5, times=3, n=3)
    >>> bool(abs(result.mean[:, 2] - result.c[:, 2] / 100).max() < 0.3)
    True
    >>> hnr.sample(hnr.shapes.cube(3), 10, result.target(0, 2), rng=0).shape
    (10, 3)
    """
    times = _checked_times(times, isinstance(control, ThreeStage))
    paths, ess = checks.count("paths", paths, 1), checks.count("ess", ess, 1)
    size = getattr(body, "ambient_dim", 1)
    limits.check("the size of the result", paths * len(times) * size**2, limits.ARRAY_VALUES)
    limits.check("ess times the number of coordinates", ess * size, limits.ARRAY_VALUES)
    rule = _rule(control, size, times[-1], step)
    generator = checks.generator(rng)
    sampler = Sampler(body, rng=generator, progress=progress)
    rounding = sampler.rounding
    assert rounding is not None
    # A stream of its own, so that reading a mean does not change the noise of the path.
    tilts = TiltSampler(rounding.region, ess, checks.generator(generator))

    c, mean = (np.empty((paths, len(times), size)) for _ in range(2))
    B, cov = (np.empty((paths, len(times), size, size)) for _ in range(2))
    with threads.serial_blas(), Progress(progress, "localizing", paths, "path") as bar:
        for i, x in enumerate(independent_draws(sampler, paths)):
            draw = partial(tilts, rounding.to_rounded(x))
            for k, state in enumerate(_path(x, times, rule, draw, generator)):
                c[i, k], B[i, k], mean[i, k], cov[i, k] = state.c, state.B, state.mean, state.cov
            bar.done += 1
    return Localization(times, c, B, mean, cov)
