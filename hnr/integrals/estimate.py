"""A result with its error bar, and the rules that every method's error bar follows."""

import math
import sys
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from hnr.errors import InputError

MOST_COST = 1e15  # of one job, in the walks' units: about twelve days of one core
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
        value = f"{self.value:.6g}"
        if -math.log(sys.float_info.min) < abs(self.log_value) < math.inf:
            wide = Context(prec=6, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
            value = f"{wide.exp(Decimal(self.log_value)).normalize(wide):e}"
        return f"Estimate(value={value}, log_value={self.log_value:.8g}, stderr={self.stderr:.2g})"


def cautious(variance: float, freedom: float) -> float:
    """Return a standard error from a `variance` that has `freedom` degrees of freedom.

    A run stops when its error looks small, which favours variances that are low by luck. So this
    raises the estimate by its own standard error.
    """
    return math.sqrt(variance) * (1 + 1 / math.sqrt(2 * freedom))


def check_cost(log_cost: float, rtol: float) -> None:
    """Refuse an `rtol` whose forecast cost is past all patience."""
    if log_cost > math.log(MOST_COST):
        raise InputError(
            f"rtol={rtol:g} would take weeks or more on this body; "
            "ten times the rtol needs about a hundredth of the work"
        )
