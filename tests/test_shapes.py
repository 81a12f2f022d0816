"""The standard polytopes."""

import numpy as np
import pytest

from hnr import shapes

POINTS = np.random.default_rng(0).uniform(-1.2, 1.2, (2000, 3))


def test_each_shape_is_its_definition():
    assert np.array_equal(shapes.cube(3).contains(POINTS), np.abs(POINTS).max(axis=1) <= 1)
    assert np.array_equal(shapes.cross_polytope(3).contains(POINTS), np.abs(POINTS).sum(1) <= 1)
    in_simplex = (POINTS >= 0).all(axis=1) & (POINTS.sum(axis=1) <= 1)
    assert np.array_equal(shapes.simplex(3).contains(POINTS), in_simplex)
    assert shapes.birkhoff(3).contains(np.eye(3)[[1, 2, 0]].ravel())
    assert not shapes.birkhoff(3).contains(np.eye(3)[[1, 1, 0]].ravel())


@pytest.mark.parametrize("n", [1, 2, 7])
def test_dimensions(n):
    assert shapes.cube(n).dim == shapes.simplex(n).dim == shapes.cross_polytope(n).dim == n
    assert shapes.birkhoff(n).dim == (n - 1) ** 2


@pytest.mark.parametrize(
    "shape", [shapes.cube, shapes.simplex, shapes.cross_polytope, shapes.birkhoff]
)
@pytest.mark.parametrize("n", [0, 2.5, 10**9])
def test_a_bad_size_is_refused(shape, n):
    with pytest.raises(ValueError, match=r"^n "):
        shape(n)
