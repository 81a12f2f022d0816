import math

import pytest

from hnr import Estimate


@pytest.mark.parametrize(
    ("log_value", "value", "shown"),
    [
        (math.log(8), 8, "8"),
        (-math.inf, 0, "0"),
        (-400 * math.log(10), 0, "1e-400"),
        (-math.lgamma(201), 0, "1.26798e-375"),
        (1000, math.inf, "1.97007e+434"),
    ],
)
def test_value_and_repr_at_any_size(log_value, value, shown):
    estimate = Estimate(log_value, 0.05)
    assert float(estimate) == estimate.value == pytest.approx(value)
    assert repr(estimate).startswith(f"Estimate(value={shown}, log_value=")
