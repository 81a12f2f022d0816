import numpy as np
import pytest
from scipy import stats

import hnr


def test_arguments_broadcast():
    low = np.array([-1, 0, 40])
    x = hnr.truncated_normal([[0], [1]], 2, low, low + 1, size=(70_000, 2, 3), rng=0)
    mean = np.array([[0], [1]])
    u = stats.truncnorm((low - mean) / 2, (low + 1 - mean) / 2, mean, 2).cdf(x[::10])
    assert min(stats.kstest(column, "uniform").pvalue for column in u.reshape(-1, 6).T) > 1e-4
    assert ((x >= low) & (x <= low + 1)).all()


def test_shapes_and_seeds():
    assert isinstance(hnr.truncated_normal(0, 1, 0, 1), float)
    assert hnr.truncated_normal(0, 1, 0, 1, size=0).shape == (0,)
    assert hnr.truncated_normal(0, [1, 2], 3, 3).tolist() == [3, 3]
    one, other = (hnr.truncated_normal(0, 1, 0, 1, 5, rng=3) for _ in range(2))
    assert (one == other).all()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((np.nan, 1, 0, 1), "mean is NaN"),
        ((0, 0, 0, 1), "sd"),
        ((0, 1, 1, 0), "low"),
        ((0, 1, np.inf, np.inf), "finite"),
        (([0, 1], 1, 0, 1, 3), "shapes"),
        (([0, 1], 1, 0, 1, 1), "shapes"),
        ((0, 1, 0, 1, 10**15), "limit"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        hnr.truncated_normal(*arguments)
