"""``hnr volume``: the volume of a polytope, or its mass under a normal law."""

import math
from argparse import Namespace

import hnr
from hnr import checks
from hnr.cli import common
from hnr.integrals.estimate import exp_text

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
    ('1e-400', '8')
    """
    digits = min(MOST_DIGITS, 3 - int(math.log10(min(stderr, 1)))) if stderr else MOST_DIGITS
    return exp_text(log_value, digits)
