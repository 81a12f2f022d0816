import numpy as np
import pytest

import hnr
from hnr.targets import Tilted


@pytest.mark.parametrize(
    "spread",
    [{"cov": 4}, {"cov": [4, 4]}, {"precision": 0.25}, {"precision": np.eye(2) / 4}],
)
def test_each_way_to_give_a_spread_is_the_same_law(spread):
    matrix, shift = np.array([[1.0, 2], [0, 3]]), np.array([5.0, 1])
    factor, slope = hnr.Gaussian([[1], [2]], **spread).potential(matrix, shift)
    np.testing.assert_allclose(factor.T @ factor, matrix.T @ matrix / 4)
    np.testing.assert_allclose(slope, (shift - [1, 2]) @ matrix / 4)


@pytest.mark.parametrize(
    "spread, message",
    [
        ({"cov": [[1, 2], [2, 1]]}, "cov is not positive definite"),
        ({"precision": [1, 0]}, "precision is not positive definite"),
        ({"cov": [[1, 0.5], [0, 1]]}, "cov is not symmetric"),
        ({"cov": np.eye(3)}, "cov must have shape"),
        ({"cov": [1, np.nan]}, r"cov\[1\] is NaN"),
        ({"cov": 1, "precision": 1}, "not both"),
    ],
)
def test_bad_gaussians(spread, message):
    with pytest.raises(ValueError, match=message):
        hnr.Gaussian([0, 0], **spread)


@pytest.mark.parametrize(
    "target", [hnr.Exponential([1, 0]), hnr.Exponential([1, -1]), Tilted([0, 0], np.diag([1, 0]))]
)
def test_infinite_mass_is_refused_with_a_direction(target):
    with pytest.raises(hnr.UnboundedError, match="infinite mass") as caught:
        hnr.Sampler(hnr.Polytope(lb=[0, 0]), target)
    assert caught.value.direction[1] > 0


def test_repr():
    assert repr(hnr.Gaussian([0, 1], precision=2)) == "Gaussian(mean=[0. 1.], precision=2.0)"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "target", [hnr.Gaussian(-1e200, 1), hnr.Gaussian(2, 1e-320), hnr.Exponential(1e300)]
)
def test_a_law_thinner_than_float64_is_refused(target):
    with pytest.raises(hnr.PrecisionError, match="too thin"):
        hnr.Sampler(hnr.Polytope(lb=[1, 1], ub=3), target)
