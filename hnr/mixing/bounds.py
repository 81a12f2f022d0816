"""The paper's bounds, as formulas."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks
from hnr.checks import Array
from hnr.errors import InputError
from hnr.mixing.measurement import in_range


def distance_bound(steps: ArrayLike, conductance: float, *, M: float, s: float) -> Array:
    """Return Lemma 3's bound on the total variation after `steps` steps from an `M`-warm start.

    It is ``M s + M (1 - conductance^2 / 2)^steps``, for a lazy reversible chain with that
    s-conductance. What `conductance` measures for one cut may be larger, so gives no guarantee.

    Examples
    --------
    >>> distance_bound([0, 1000], 0.1, M=2, s=0.01).round(3)
    array([2.02 , 0.033])
    """
    counts = checks.floats("steps", steps)
    if (counts < 0).any():
        raise InputError("steps must not be negative")
    rate = in_range("conductance", conductance, 0, 1) ** 2 / 2
    M, s = in_range("M", M, 1, np.inf), in_range("s", s, 0, 0.5)
    return M * s + M * np.exp(counts * math.log1p(-rate))


def mixing_time_bound(n: int, *, M: float, eps: float, C: float, psi: float, c: float = 1) -> float:
    """Return Theorem 2's bound, ``C (n / psi)^2 (M / eps)^11 log(M / eps)^5``.

    That many steps of lazy hit-and-run take an `M`-warm start to within `eps` of the uniform law on
    an isotropic body of dimension `n`, if ``n >= c log(M / eps)``. The paper gives no values for
    `C` and `c`, nor for the KLS constant `psi`.

    Examples
    --------
    >>> f"{mixing_time_bound(100, M=2, eps=0.1, C=1, psi=1):.2g}"
    '4.9e+20'
    """
    n, eps = checks.count("n", n, 1), checks.positive("eps", eps)
    if eps >= 1:
        raise InputError(f"eps must be under 1, not {eps:g}")
    log_ratio = math.log(in_range("M", M, 1, np.inf)) - math.log(eps)
    least = checks.positive("c", c) * log_ratio
    if n < least:
        raise InputError(f"Theorem 2 needs n >= c log(M / eps), which is {least:.3g}")
    scale = math.log(checks.positive("C", C)) + 2 * math.log(n / checks.positive("psi", psi))
    with np.errstate(over="ignore"):
        return float(np.exp(scale + 11 * log_ratio) * log_ratio**5)


def core_share_bound(n: int, r: float) -> float:
    """Return Lemma 6's least `core_share`, ``1 - 2 sqrt(n) r``, for a body that holds a unit ball.

    Examples
    --------
    >>> core_share_bound(25, 0.01)
    0.9
    """
    return max(1 - 2 * math.sqrt(checks.count("n", n, 1)) * checks.positive("r", r), 0.0)
