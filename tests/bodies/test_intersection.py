"""Intersections: their hulls and centres, and when they are empty or a point."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hnr
from hnr import Ball, ConvexBody, Ellipsoid, Polytope


def diamond(centre, radius=1.0, bound=3.0):
    return ConvexBody(lambda x: np.abs(x - centre).sum() <= radius, centre, bound)


def assert_region_is_body(body, region=None):
    """Points just inside the region are in the body, and points just outside are not."""
    region = region or body.region()
    for way in np.random.default_rng(0).normal(size=(20, region.dim)):
        rates = region.A @ way
        ends = list(np.where(rates > 0, region.hi, region.lo) / rates)
        for M, q in region.quadrics:
            assert M.shape == (region.dim, region.dim)
            v = M @ way
            ends.append((np.sqrt((q @ v) ** 2 + (v @ v) * (1 - q @ q)) - q @ v) / (v @ v))
        step = min(ends) * region.matrix @ way
        assert min(ends) > 0
        assert body.contains(region.shift + 0.99 * step)
        assert not body.contains(region.shift + 1.01 * step)


def test_two_polytopes_give_a_polytope():
    body = hnr.shapes.cube(2) & Polytope([[1, 1]], 0, lb=[0, -np.inf], names=["a", "b"])
    assert isinstance(body, Polytope)
    assert body.names == ["a", "b"]
    assert body.lb.tolist() == [0, -1]
    assert body.chord([0, -0.5], [1, 0]) == (0, 0.5)


def test_mismatched_bodies_are_refused():
    with pytest.raises(ValueError, match="2 and 3 variables"):
        Ball([0, 0], 1) & hnr.shapes.cube(3)
    with pytest.raises(ValueError, match="names differ"):
        Polytope(lb=0, names=["a", "b"]) & Polytope(lb=0, names=["b", "a"])


@pytest.mark.parametrize(
    ("body", "dim"),
    [
        (Ball([0, 0], 1) & Ball([1.99, 0], 1), 2),
        (Polytope(lb=[0, 0, 0]) & Ball([0, 0, 0], 1e9), 3),
        (Polytope(lb=[0, 0], ub=1e12) & Ball([0, 0], 1), 2),
        (Polytope(lb=[0, 0], ub=[1e-10, 1]) & Ball([0, 1], 0.5), 2),
        (Polytope([[1, 0]], -0.999) & Ball([0, 0], 1), 2),
        (Polytope(A_eq=[1, 1, 1], b_eq=1, lb=0) & Ellipsoid([1, 1, 0], [1, 4, 0.25]), 2),
        (Polytope(A_eq=[1, 1, -1], b_eq=0, lb=0, ub=[1, 1e12, 1e12]) & Ball([0, 5, 5], 2), 2),
        (Polytope([[1, 1, 0], [-1, -1, 0]], [1, -1]) & Ball([0, 0, 7], 1), 2),
        (Ball([0, 0], 1) & hnr.shapes.cube(2) & Ball([1, 1], 1) & Polytope([[1, 0]], 0.5), 2),
    ],
)
def test_the_region_is_the_intersection(body, dim):
    assert body.dim == dim
    assert body.is_bounded
    assert_region_is_body(body)
    region = body.region()
    moved = body.region(region.shift + 0.3 * region.matrix[:, 0])
    assert moved.matrix is region.matrix
    assert_region_is_body(body, moved)
    assert region.log_det == pytest.approx(
        np.log(np.abs(np.linalg.qr(region.matrix)[1].diagonal())).sum()
    )


@pytest.mark.parametrize(
    ("body", "point"),
    [
        (Ball([0, 0], 1) & Ball([2, 0], 1), [1, 0]),
        (Ball([0.1, 0.1], 0.2) & Ball([0.4, 0.5], 0.3), [0.22, 0.26]),
        (Ball([0, 0], 1) & Polytope(lb=[1, -np.inf]), [1, 0]),
        (Ball([0, 0], 5) & Polytope(lb=[3, 4]), [3, 4]),
        (Ball([0, 0], 1) & Polytope(lb=[1, 0]), [1, 0]),
        (Ball([0, 0], 2**0.5) & Polytope(A_eq=[1, 1], b_eq=2), [1, 1]),
        (Ball([0, 0], 2) & Polytope(lb=[1, 1], ub=1), [1, 1]),
        (diamond(np.zeros(2)) & Polytope(lb=[0.25, 0.25], ub=0.25), [0.25, 0.25]),
    ],
)
def test_touching_bodies_share_one_point(body, point):
    assert body.dim == 0
    assert body.interior_point() == pytest.approx(point, abs=1e-6)
    assert body.contains(body.interior_point())


@pytest.mark.parametrize(
    "body",
    [
        Ball([0, 0], 1) & Ball([2 + 1e-9, 0], 1),
        Ball([0, 0], 1) & Ball([1e9, 0], 1),
        Ball([0, 0], 1) & Polytope(lb=[0.8, 0.8]),
        Ball([0, 0], 1) & Polytope(A_eq=[1, 1], b_eq=2),
        Ball([0, 0], 1) & Polytope(lb=[1, 1], ub=1),
        Ball([0, 0], 1) & Polytope(lb=[1, 1], ub=0),
        diamond(np.zeros(2)) & Polytope(lb=[0.6, 0.6]),
        diamond(np.zeros(3)) & diamond(np.full(3, 0.7)),
        diamond(np.zeros(2)) & Polytope(lb=[1, 1], ub=1),
    ],
)
def test_bodies_that_miss_are_empty(body):
    with pytest.raises(hnr.EmptyError):
        body.interior_point()


def test_an_empty_intersection_names_the_rows_that_press():
    with pytest.raises(hnr.EmptyError) as caught:
        (Ball([0, 0], 1) & Polytope(lb=[1.01, -50], ub=100)).region()
    assert "lb[0] (x0)" in caught.value.rows
    assert "ub[1] (x1)" not in caught.value.rows


def test_a_thin_lens_is_not_flattened():
    assert (Ball([0, 0], 1) & Ball([2 - 1e-10, 0], 1)).dim == 2
    with pytest.raises(hnr.PrecisionError):
        (Ball([0, 0], 1) & Ball([2 - 4e-14, 0], 1)).region()


@pytest.mark.parametrize(
    ("body", "dim"),
    [
        (diamond(np.zeros(3)) & hnr.shapes.cube(3), 3),
        (diamond(np.zeros(3), bound=1e3) & Polytope(lb=[0.9, -5, -1]), 3),
        (diamond(np.zeros(4)) & Polytope(A_eq=[1, 0.2, 0.1, 0], b_eq=0.95), 3),
        (diamond(np.zeros(3)) & Ball([1.5, 0.3, 0], 0.7), 3),
        (diamond(np.zeros(3)) & diamond(np.array([1.2, 0.4, 0.3])), 3),
    ],
)
def test_a_point_is_found_inside_oracles(body, dim):
    region = body.region()
    assert region.dim == dim
    assert region.oracles
    assert body.contains(region.shift + 1e-7 * region.matrix.T).all()


def test_an_oracle_that_only_touches_is_undecided():
    with pytest.raises(hnr.PrecisionError, match="only touch"):
        (diamond(np.zeros(2)) & Polytope(lb=[1, -3])).region()


@given(st.integers(0, 10**6))
def test_random_ellipsoids_that_share_a_point_have_a_region(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 8)
    point, A = rng.normal(size=size) * 100, rng.normal(size=(rng.integers(1, 30), size))
    body = Polytope(A, A @ point + 0.01)
    for _ in range(rng.integers(1, 4)):
        axes = rng.normal(size=(size, size)) * 10 ** rng.uniform(-2, 2, size)
        way = rng.normal(size=size)
        body &= Ellipsoid(point + 0.9 * axes @ way / np.linalg.norm(way), axes @ axes.T)
    assert body.dim == size
    assert_region_is_body(body)
