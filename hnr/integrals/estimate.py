"""A result with its error bar, and the rules that every method's error bar follows."""

import math
import sys
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from hnr import limits
from hnr.errors import InputError

LARGEST_LOG = math.log(sys.float_info.max)
ROUND_OFF = 4 * sys.float_info.epsilon  # the relative error of one term in a sum of logs


@dataclass(frozen=True)
class Estimate:
    """A volume or a probability, held as its logarithm.

    Attributes
    ----------
    log_value
        The natural log of the result, which is -inf for zero.
    stderr
        The standard error of `log_value`, and so the relative error of `value`. For a closed form
        it is an allowance for round-off.

    Examples
    --------
    >>> Estimate(-1000.0, 0.05)
    Estimate(value=5.07596e-435, log_value=-1000, stderr=0.05)
    """

    log_value: float
    stderr: float

    @property
    def value(self) -> float:
        """``exp(log_value)``, which is 0 or inf past the range of float64."""
        return math.exp(self.log_value) if self.log_value < LARGEST_LOG else math.inf

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        value = exp_text(self.log_value, 6)
        return f"Estimate(value={value}, log_value={self.log_value:.8g}, stderr={self.stderr:.2g})"


def exp_text(log_value: float, digits: int) -> str:
    """Return ``exp(log_value)`` to `digits` figures, however far past the range of float64."""
    wide = Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
    value = wide.exp(Decimal(log_value)).normalize(wide)
    ordinary = abs(value.adjusted()) < sys.float_info.max_10_exp
    return f"{float(value):.{digits}g}" if ordinary else f"{value:e}"


def cautious(variance: float, freedom: float) -> float:
    """Return a standard error from a `variance` that has `freedom` degrees of freedom.

    A run stops when its error looks small, which favours variances that are low by luck. So this
    raises the estimate by its own standard error.
    """
    return math.sqrt(variance) * (1 + 1 / math.sqrt(2 * freedom))


def check_cost(log_cost: float, rtol: float) -> None:
    """Refuse an `rtol` whose forecast cost is past all patience."""
    if log_cost > math.log(limits.COST):
        raise InputError(
            f"rtol={rtol:g} would take weeks or more on this body; "
            "ten times the rtol needs about a hundredth of the work"
        )
