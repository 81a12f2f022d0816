"""Interior-point iterations: find a point strictly inside, then move it to the centre."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hnr.bodies.constraints import Constraints, Sides
from hnr.bodies.hull import Solutions
from hnr.bodies.newton import Newton
from hnr.checks import Array

SEARCH_STEPS = 150  # each gains about a digit, and bounds of 1e30 sit beside widths of 1e-10
CENTRING_STEPS = 300
TO_BOUNDARY = 0.95  # the share of the way to the nearest face that one step may go
CLEAR_STEP = 0.7  # a predictor that gets this far has told the tight rows from the loose
STALLED_STEP = 1e-6
LOST_ULPS = 0.01  # a relaxed slack this far below its round-off no longer guides the search
CENTRED = 0.1  # the Newton decrement at which to stop; one more step is taken, which squares it
VISIBLE_ULPS = 1e6  # a smaller slack says nothing of the body's size
IMBALANCE = 1e3  # the most that a dual may stray from the reciprocal of its slack
FULL_STEP = 0.3  # a step that changes no slack by a larger share needs no line search
LONGEST_STEP = 1e3  # in Newton steps
LINE_STEPS = 30


class Guess(NamedTuple):
    """A point, and unless it is strictly inside, `duals` that are positive where sides seem tight.

    `clear` tells whether every side leans plainly one way, and `closing` whether the worst miss
    is still shrinking fast, far above its round-off.
    """

    x: Array
    duals: Array | None = None
    clear: bool = True
    closing: bool = False


def search(
    constraints: Constraints, hull: Solutions, sides: Sides, newton: Newton, x: Array, boost: float
) -> Iterator[Guess]:
    """Yield a guess at each step, until a point is strictly inside or round-off ends the search.

    This is Mehrotra's predictor-corrector on the homogeneous self-dual form. Its limit is strictly
    complementary (Goldman and Tucker): every side gets a positive slack or a positive dual, which
    shows it to be tight. The last entries of `s` and `z` are the form's tau and kappa. Each step
    moves the origin to `x` and rescales tau to 1.
    """
    slack, noise, miss = constraints.slack(sides, x), constraints.noise(sides, x), np.inf
    visible = slack[slack > VISIBLE_ULPS * noise]
    margin = max(-slack.min(), visible.min() if len(visible) else 0.0) or 1.0
    s = np.append(np.maximum(slack, 0) + boost * margin, 1.0)
    z = 1 / s
    for _ in range(SEARCH_STEPS):
        direction = _linearise(newton, s, z, slack)
        step, tau, ds, dz = direction(1.0, -s * z)
        length = _reach(ds, dz)
        worst = slack.argmin()
        closing, miss = VISIBLE_ULPS * noise[worst] < -slack[worst] < miss / 2, -slack[worst]
        yield Guess(x, (z * (ds < dz))[:-1], length > CLEAR_STEP, closing)
        centring = (1 - min(length, 1)) ** 2
        step, tau, ds, dz = direction(1 - centring, centring - s * z * (1 + length * ds * dz))
        length = min(1.0, TO_BOUNDARY * _reach(ds, dz))
        if not length > STALLED_STEP:
            return
        x = hull.place(x + step * (length / (1 + length * tau)))
        s = s * (1 + length * ds) / (1 + length * tau)
        z = z * (1 + length * dz)
        z *= len(s) / (s @ z)
        slack = constraints.slack(sides, x)
        noise = constraints.noise(sides, x)
        if (slack > noise).all():
            yield Guess(x)
            return
        if (s[:-1] < LOST_ULPS * noise).any():
            return


def _linearise(
    newton: Newton, s: Array, z: Array, slack: Array
) -> Callable[[float, Array], tuple[Array, float, Array, Array]]:
    """Return a function that gives the steps in `x` and tau, and the relative ones in `s` and `z`.

    Its step removes the share `eta` of the residuals, and changes ``s * z`` by `target`.
    """
    weights = np.sqrt(z) / np.sqrt(s)
    newton.factor(weights[:-1])
    # `b` is tau's column, made orthogonal to the others so that the two solve apart.
    b = np.append(slack, 1.0)
    residual = s - b
    pull, rate = newton.solve(weights[:-1] * (weights[:-1] * slack))
    b[:-1] -= rate
    stiffness = (weights * b) @ (weights * b)

    def direction(eta: float, target: Array) -> tuple[Array, float, Array, Array]:
        force = eta * (z + weights * (weights * residual)) + target / s
        step, rate = newton.solve(force[:-1])
        tau = (b @ force) / stiffness
        ds = tau * b - eta * residual
        ds[:-1] += rate
        return tau * pull - step, tau, ds / s, (target - z * ds) / (s * z)

    return direction


def is_inside(constraints: Constraints, sides: Sides, x: Array, slack: Array) -> bool:
    return bool(slack.min(initial=1) > 0 and (slack > constraints.noise(sides, x)).all())


def _reach(*changes: Array) -> float:
    """Return the step, up to a little over 1, at which some relative change first reaches -1."""
    return 1 / max(TO_BOUNDARY, *(-change.min() for change in changes))


def centre(
    constraints: Constraints,
    hull: Solutions,
    sides: Sides,
    newton: Newton,
    x: Array,
    tilt: Array | float = 0.0,
) -> Iterator[tuple[Array, Array, bool]]:
    """Minimise ``tilt @ slack - sum(log(slack))``, from an `x` strictly inside.

    Yields each point, its slacks, and whether it is the minimum. With no tilt, a minimum proves
    the body bounded. The steps are primal-dual, as those need few even when rows are many.
    """
    slack = constraints.slack(sides, x)
    balance: Array = np.ones(sides.size)  # slack * dual, which is 1 at the centre
    for _ in range(CENTRING_STEPS):
        newton.factor(np.sqrt(balance) / slack)
        pull = 1 - tilt * slack
        step, rate = newton.solve(pull / slack)
        change = rate / slack
        done = bool(pull @ change < CENTRED**2 and is_balanced(balance, change))
        length = line_search(change, float((1 - pull) @ change))
        moved = hull.place(x - length * step)
        new_slack = constraints.slack(sides, moved)
        if not new_slack.min() > 0:
            return
        balance = rebalance(balance, change, new_slack / slack)
        x, slack = moved, new_slack
        yield x, slack, done
        if done:
            return


def is_balanced(balance: Array, change: Array) -> bool:
    """Tell whether the full step keeps every dual well above zero, and so is near the minimum."""
    return bool(np.abs(1 / balance - 1 - change).max() < 0.5)


def rebalance(balance: Array, change: Array, growth: Array) -> Array:
    """Return each slack times its dual, after a step.

    The full step would change the slacks by the share `change`, and the one taken multiplied them
    by `growth`.
    """
    dual_change = 1 / balance - 1 - change
    length = min(1.0, TO_BOUNDARY * _reach(dual_change))
    return (balance * (1 + length * dual_change) * growth).clip(1 / IMBALANCE, IMBALANCE)


def line_search(change: Array, slope: float, weights: Array | float = 1.0) -> float:
    """Return a `t` that nearly minimises ``slope * t - sum(weights * log(1 + t * change))``."""
    least = change.min()
    if least > -FULL_STEP and change.max() < FULL_STEP:
        return 1.0
    low, high = 0.0, TO_BOUNDARY / max(-least, 1 / LONGEST_STEP)
    t = min(1.0, high)
    for _ in range(LINE_STEPS):
        rate = change / (1 + t * change)
        weighted = weights * rate
        descent, curvature = weighted.sum() - slope, weighted @ rate
        if descent * descent < CENTRED * curvature or (descent > 0 and t == high):
            break
        low, high = (t, high) if descent > 0 else (low, t)
        newton = t + descent / curvature
        t = min(newton, high) if newton > low else (low + high) / 2
    return t
