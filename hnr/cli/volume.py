"""``hnr volume``: the volume of a polytope, or its mass under a normal law."""

import math
import sys
from argparse import Namespace
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

import hnr
from hnr import checks
from hnr.cli import common

MOST_DIGITS = 12  # an exact answer has lost the rest on its way through logs


def run(options: Namespace) -> None:
    rtol = checks.positive("--rtol", options.rtol)
    body = hnr.read(options.file)
    law = common.normal_law(options, body.ambient_dim)
    settings = {"rtol": rtol, "rng": options.seed, "workers": options.workers}
    settings["progress"] = common.progress(options)
    if law is None:
        name, estimate = "volume", hnr.volume(body, **settings)
    else:
        name, estimate = "probability", hnr.gaussian_probability(body, *law, **settings)
    print(f"{name}: {exponential(estimate.log_value, estimate.stderr)}")
    print(f"log: {estimate.log_value:.{MOST_DIGITS}g}")
    print(f"relative standard error: {estimate.stderr:.2g}")


def exponential(log_value: float, stderr: float) -> str:
    """Return ``exp(log_value)``, even past float64's range, to two digits beyond its error.

    Examples
    --------
    >>> exponential(-400 * math.log(10), 0.05), exponential(math.log(8), 0)
    ('1.000e-400', '8')
    """
    digits = min(MOST_DIGITS, 3 - int(math.log10(min(stderr, 1)))) if stderr else MOST_DIGITS
    context = Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    value = context.exp(Decimal(log_value))
    if not value or abs(value.adjusted()) < sys.float_info.max_10_exp:
        return f"{float(value):.{digits}g}"
    return f"{value:e}"
