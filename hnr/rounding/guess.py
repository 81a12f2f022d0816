"""A first guess at isotropic position, with no sampling.

Newton's method on the barrier finds where the target's mass is. Expectation propagation (Minka,
2001) then replaces each row by the Gaussian factor that matches its effect on the mean and
variance. Unlike the barrier's ellipsoid, the result ignores rows that the mass never reaches.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from hnr.bodies.base import Body
from hnr.bodies.region import Region
from hnr.checks import Array
from hnr.errors import PrecisionError
from hnr.frame import Frame
from hnr.targets import Target
from hnr.threads import interruptible

NEWTON_STEPS = 2000  # each power of ten between the body's and the target's scales takes a few
ZOOM = 1e4  # this many widths from the anchor, slacks have lost four digits and are renewed
TRIALS = 0.99 * 0.6 ** np.arange(24)  # of the longest step, in the line search
SWEEPS = 40
SETTLED = 0.1  # of a standard deviation: a sweep that moves no row's moments more is the last
DROP = 18.0  # quadrature ignores densities under exp(-DROP) of the peak
_ANGLES = (np.arange(32) + 0.5) * np.pi / 32
NODES, WEIGHTS = (1 - np.cos(_ANGLES)) / 2, np.sin(_ANGLES)


def closed_form_guess(body: Body, target: Target) -> Frame:
    """Return a frame in which the target is roughly isotropic, with its origin well inside.

    A user's functions, in the body or the target, are not consulted.
    """
    frame = Frame(body.region(), target)
    if frame.is_tilted or frame.region.quadrics:
        with np.errstate(all="ignore"):  # a search that overflows ends in the error below
            centred = _centre(body, frame)
        if centred is None:
            raise PrecisionError(
                "the target's mass lies in too thin a layer of the body for float64 to resolve; "
                "move the origin nearer to it, or rescale"
            )
        frame = centred
    if not len(frame.region.A):
        return frame
    return frame.transform(*_propagate(frame))


def _inverse_root(precision: Array) -> Array:
    """Return W with W W' the inverse of `precision`."""
    return np.linalg.inv(np.linalg.cholesky(precision)).T


def _row_terms(region: Region) -> tuple[Array, Array]:
    """Each row's barrier at the origin: its curvature and slope along the row."""
    return (1 / region.hi) ** 2 + (1 / region.lo) ** 2, 1 / region.hi + 1 / region.lo


def _quadric_weight(region: Region) -> float:
    """With this weight the barrier of an ellipsoid has the curvature of its uniform law."""
    return region.dim / 2 + 1


def _smooth_terms(frame: Frame, heat: float) -> tuple[Array, Array]:
    """The Hessian and gradient at the origin of the tempered potential and quadric barriers."""
    factor, slope = frame.potential
    factor = np.sqrt(heat) * factor
    hessian, gradient = factor.T @ factor, heat * slope
    weight = _quadric_weight(frame.region)
    for M, q in frame.region.quadrics:
        room = 1 - q @ q
        push = 2 * q @ M / room
        hessian += weight * (2 * M.T @ M / room + np.outer(push, push))
        gradient += weight * push
    return hessian, gradient


def _best_length(frame: Frame, heat: float, step: Array) -> float:
    """Minimise the barrier and tempered potential along `step`, on a grid."""
    region, (factor, slope) = frame.region, frame.potential
    rate = region.A @ step
    shares = np.concatenate([rate / region.hi, (rate / region.lo)[np.isfinite(region.lo)]])
    lengths = TRIALS / max(shares.max(initial=0), 0.6**4)
    value = heat * lengths * (slope @ step + lengths * np.sum((factor @ step) ** 2) / 2)
    value -= np.log1p(-lengths[:, None] * shares).sum(axis=1)
    for M, q in region.quadrics:
        room = 1 - np.sum((q + lengths[:, None] * (M @ step)) ** 2, axis=1)
        value -= _quadric_weight(region) * np.log(
            room, out=np.full_like(room, -np.inf), where=room > 0
        )
    return float(lengths[value.argmin()]) if value.min() < np.inf else 0.0


def _newton(frame: Frame, heat: float) -> tuple[Array, Array, float]:
    """Return the root of the inverse Hessian, a damped Newton step, and the Newton decrement."""
    hessian, gradient = _smooth_terms(frame, heat)
    curvature, slope = _row_terms(frame.region)
    rows = frame.region.A * np.sqrt(curvature)[:, None]
    root = _inverse_root(hessian + rows.T @ rows + 1e-12 * np.eye(frame.dim))
    pull = -(gradient + slope @ frame.region.A) @ root
    step = root @ pull
    return root, step * _best_length(frame, heat, step), float(np.linalg.norm(pull))


def _centre(body: Body, frame: Frame) -> Frame | None:
    """Follow the minimum of barrier plus potential as the potential is turned on.

    Each step moves to coordinates in which the Hessian is the identity, so none is ill-conditioned.
    """
    factor, slope = frame.potential
    n = frame.dim
    heat = 1 / max(1, np.abs(slope).max() / 10, np.abs(factor).max(initial=0) ** 2 / 100)
    total: Array = np.eye(n)
    anchor: Array = np.zeros(n)
    for _ in range(NEWTON_STEPS):
        try:
            root, step, decrement = interruptible(partial(_newton, frame, heat), frame.flops)
        except np.linalg.LinAlgError:
            break
        frame, total = frame.transform(root, step), total @ root
        anchor = np.linalg.solve(root, anchor - step)
        if np.abs(anchor).max() > ZOOM:
            region = body.region(frame.region.shift).transform(total, np.zeros(n))
            frame, anchor = replace(frame, region=region), np.zeros(n)
        if not frame.region.holds(np.zeros(n)):
            break
        if decrement < 0.5 and heat == 1 and np.abs(root).max() < 10:
            return frame
        if decrement < 2:
            heat = min(1, 30 * heat)
    return None


def _moments(precision: Array, slope: Array, lo: Array, hi: Array) -> tuple[Array, Array]:
    """The mean and variance of exp(slope x - precision x^2 / 2) on each [lo, hi]."""
    mode = np.clip(slope / precision, lo, hi)
    slope = slope - precision * mode
    reach = 2 * DROP / (np.abs(slope) + np.sqrt(slope**2 + 2 * DROP * precision))
    first, last = np.maximum(lo - mode, -reach), np.minimum(hi - mode, reach)
    x = first[:, None] + (last - first)[:, None] * NODES
    mass = np.exp(x * (slope[:, None] - precision[:, None] / 2 * x))
    total, one, two = (mass @ (WEIGHTS * NODES ** np.arange(3)[:, None]).T).T
    mean = one / total
    return mode + first + (last - first) * mean, (last - first) ** 2 * (two / total - mean**2)


def _propagate(frame: Frame) -> tuple[Array, Array]:
    """Return the root of the covariance and the mean, by damped parallel sweeps over the rows.

    Row i stands in as the factor exp(nu_i z - tau_i z^2 / 2) of its value z, at first the
    quadratic model of its barrier.
    """
    region = frame.region
    hessian, gradient = _smooth_terms(frame, 1.0)
    tau, nu = _row_terms(region)
    nu = -nu

    def fit() -> tuple[Array, Array, Array]:
        rows = region.A * np.sqrt(tau)[:, None]
        root = _inverse_root(hessian + rows.T @ rows)
        rows = region.A @ root
        return root, root @ ((nu @ region.A - gradient) @ root), np.einsum("ij,ij->i", rows, rows)

    best: tuple[float, Array, Array] = np.inf, np.eye(frame.dim), np.zeros(frame.dim)
    damping, last_error = 0.7, np.inf
    for _ in range(SWEEPS):
        root, mean, variance = interruptible(fit, frame.flops)
        value = region.A @ mean
        # The cavity: the fit without the row's own factor. The floor keeps it a proper law.
        precision, slope = np.maximum(1 / variance - tau, 1e-4 / variance), tau * value - nu
        shift, narrowed = _moments(precision, slope, region.lo - value, region.hi - value)
        error = max(
            np.max(shift**2 / variance) ** 0.5, np.abs(np.log(narrowed / variance)).max() / 2
        )
        if (error < best[0] or error < 1) and region.holds(mean):
            best = error, root, mean
        if error < SETTLED:
            break
        damping, last_error = max(0.1, damping * 0.7) if error > last_error else damping, error
        new_tau = np.maximum(1 / narrowed - precision, 0)
        new_nu = new_tau * value + shift * (precision + new_tau) - slope
        tau, nu = tau + damping * (new_tau - tau), nu + damping * (new_nu - nu)
    return best[1], best[2]
