"""The presolve: dimension, emptiness, rays, precision, and the region that it hands over."""

import subprocess
import sys

import numpy as np
import pytest
from disguise import disguise, judge
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hnr
from hnr import Polytope

INF = np.inf
TURN = np.array([[0.6, 0.8], [-0.8, 0.6]])
SCALES = np.array([1e16, 1e-16, 1, 1e16, 1e-16] * 2)
UNITS = np.vstack([np.eye(5), -np.eye(5)])


def ends(region):
    """Return the user's coordinates of the two ends of a one-dimensional region, in order."""
    points = region.shift + np.outer(
        [region.lo / region.A[:, 0], region.hi / region.A[:, 0]], region.matrix
    )
    return points[np.lexsort(points.T)]


@pytest.mark.parametrize(
    ("body", "dim", "centre"),
    [
        (Polytope([[-1, -1, 0]], -4, lb=0, ub=2), 1, [2, 2, 1]),
        (Polytope([[1, 1, 1]], 1, A_eq=[1, 1, 1], b_eq=1, lb=0), 2, [1 / 3] * 3),
        (
            Polytope(A_eq=[[1, 0, 0], [1, -1, -1]], b_eq=[4, 0], lb=[-INF, 0, 0], ub=[INF, 3, 3]),
            1,
            [4, 2, 2],
        ),
        (Polytope([[-1, -1]], -2, lb=0, ub=1), 0, [1, 1]),
        (Polytope([[1, 1]], 0.3, lb=[0.1, 0.2]), 0, [0.1, 0.2]),
        (Polytope([[1, 1]], 0.8, lb=[0.1, 0.7]), 0, [0.1, 0.7]),
        (Polytope(np.ones(100), sum([0.01] * 100), lb=0.01), 0, [0.01] * 100),
        (Polytope([[1, 1]], -7, lb=-5), 2, [-4, -4]),
        (
            Polytope(np.array([[-1, 0], [0, -1], [1e3, 1e-3]]) @ TURN, [0, 0, 1]),
            2,
            [1e-3 / 3, 1e3 / 3] @ TURN,
        ),
        (Polytope(lb=0, ub=[1e-10, 1]), 2, [5e-11, 0.5]),
        (Polytope([[1, 1]], 1e-100, lb=0), 2, [1e-100 / 3] * 2),
        (Polytope([[1, 1]], 1e100, lb=0), 2, [1e100 / 3] * 2),
        (Polytope(lb=0, ub=[1e-200, 1e200]), 2, [5e-201, 5e199]),
        (Polytope([[1, 1]], 1, lb=0, ub=np.finfo(float).max), 2, [1 / 3] * 2),
        (Polytope(UNITS, [1] * 5 + [0] * 5, lb=-1e30, ub=1e30), 5, [0.5] * 5),
        (Polytope(UNITS * SCALES[:, None], SCALES * ([10] * 5 + [0] * 5)), 5, [5] * 5),
        (Polytope([[1, 1]] * 5000, 1, lb=0), 2, [1 / 3] * 2),
        (Polytope([[0, 0], [1, 1]], [0, INF], lb=1e12, ub=1e12 + 2), 2, [1e12 + 1] * 2),
        (Polytope(A_eq=[1, 1, -1], b_eq=0, lb=0, ub=[1e-12, 1e8, INF]), 2, None),
        (Polytope(A_eq=[1, -1e-13], b_eq=0, lb=[0, -1], ub=[INF, 1]), 1, None),
    ],
)
def test_dimension_and_centre(body, dim, centre):
    assert body.dim == dim
    assert body.is_bounded
    assert body.contains(body.interior_point())
    if centre is not None:
        assert body.interior_point() == pytest.approx(np.array(centre), rel=0.01, abs=0)


def test_fixed_coordinates_are_exact_and_slight_ones_are_not():
    A_eq = [[1, 1, 1, 0], [0.3, 0.3, 0.1, 0], [1e-14, 0, 0, -1]]
    region = Polytope(A_eq=A_eq, b_eq=[1, 0.3, 0], lb=0).region()
    assert region.matrix.any(axis=1).tolist() == [True, True, False, True]
    assert region.shift[2] == 0


def test_parallel_rows_merge_and_constant_rows_go():
    A = [[1, 0, 0], [-2, 0, 0], [3, 0, 7], [0, 1, 1], [0, 0, 1]]
    region = Polytope(A, [1, 0, 100, 1, 9], A_eq=[0, 0, 1], b_eq=0, lb=-1).region()
    assert region.A.shape == (2, 2)
    assert np.isfinite(region.lo).all()
    assert np.linalg.norm(region.A, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "rows"),
    [
        (Polytope([[-1, -1]], -3, lb=0, ub=1), ["A[0]", "ub[0] (x0)", "ub[1] (x1)"]),
        (Polytope([[-1, -1]], -2 - 1e-10, lb=0, ub=1), ["A[0]", "ub[0] (x0)", "ub[1] (x1)"]),
        (Polytope(lb=[0, 2], ub=1, names=["a", "b"]), ["lb[1] (b)", "ub[1] (b)"]),
        (Polytope([[1, 0], [0, 0]], [1, -1]), ["A[1]"]),
        (Polytope([[1, 0]], -INF), ["A[0]"]),
        (Polytope(lb=[0, INF]), ["lb[1] (x1)"]),
        (Polytope(lb=[0, INF], ub=INF), ["lb[1] (x1)"]),
        (Polytope(A_eq=[[1, 1], [1, 0], [2, 2]], b_eq=[1, 0, 3]), ["A_eq[0]", "A_eq[2]"]),
        (Polytope(A_eq=[[0, 0]], b_eq=1), ["A_eq[0]"]),
        (Polytope([[1, 1]], 0, A_eq=[1, 1], b_eq=1), ["A[0]", "A_eq[0]"]),
        (Polytope([[1, 1, 0], [-1, -1, 0]], [0, -1], lb=[-INF, -INF, 0]), ["A[0]", "A[1]"]),
    ],
)
def test_an_empty_body_names_the_conflict(body, rows):
    with pytest.raises(hnr.EmptyError) as caught:
        body.region()
    assert list(caught.value.rows) == rows


@pytest.mark.parametrize(
    "body",
    [
        Polytope(lb=[1e15, 0], ub=[1e15 + 1, 1]),
        Polytope([TURN[0], -TURN[0]], [1e-17, 0], lb=-1, ub=1),
        Polytope(A_eq=[[1, 1, 0], [1, 1 + 5e-13, 0]], b_eq=1, lb=0, ub=1),
    ],
)
def test_what_float64_cannot_resolve_is_refused(body):
    with pytest.raises(hnr.PrecisionError) as caught:
        body.region()
    assert caught.value.rows


def test_equalities_with_stand_ins_for_zeros_keep_their_rank():
    body = Polytope(A_eq=[[1, 1, 1e-17], [2, 2, -3e-17]], b_eq=[1, 2], lb=0, ub=1)
    assert body.dim == 2


@pytest.mark.parametrize(
    ("body", "dim"),
    [
        (Polytope(lb=[0, 0]), 2),
        (Polytope(lb=[-INF] * 3), 3),
        (Polytope(A_eq=[1, 1, 1], b_eq=1), 2),
        (Polytope([[1, 1], [-1, -1]], [1, 0]), 2),
        (Polytope(np.array([[1, 0], [-1, 0], [0, -1]]) @ TURN * [[1], [3], [7]], [1, 0, 0]), 2),
        (Polytope([[1, -1, 0], [-1, 1, 0]], 0, lb=0, ub=[INF, INF, 1]), 2),
    ],
)
def test_an_unbounded_body_has_a_region_and_a_ray(body, dim):
    region, ray = body.region(), body.ray()
    assert region.dim == dim
    assert region.holds(np.zeros(dim))
    assert not body.is_bounded
    assert body.contains(region.shift + 1e6 * ray)
    assert region.log_det == pytest.approx(
        np.linalg.slogdet(region.matrix.T @ region.matrix)[1] / 2
    )


def test_rays_under_a_cost_or_a_null_space():
    orthant = Polytope(lb=[0, 0])
    assert orthant.ray(cost=np.array([1, 1e-12])) is None
    assert orthant.ray(cost=np.array([1.0, 0])).tolist() == [0, 1]
    assert orthant.ray(null=np.array([[1.0, 1]])) is None
    assert orthant.ray(null=np.array([[1.0, -2]])) == pytest.approx([1, 0.5])
    assert Polytope(lb=[-INF]).ray(cost=np.ones(1)).tolist() == [-1]
    assert orthant.describe_direction(np.array([-1.0, 2])) == "(x1: 1, x0: -0.5)"


def test_a_region_is_precise_about_its_origin():
    body = Polytope(lb=[0], ub=1e12)
    moved = body.region(np.array([1e-6]))
    assert moved.matrix is body.region().matrix
    assert ends(moved)[0, 0] == pytest.approx(0, abs=1e-20)


def test_an_origin_is_put_back_on_the_hull_by_the_variables_with_room():
    body = Polytope(A_eq=[1, 1, 1], b_eq=1e12, lb=0)
    shift = body.region(np.array([1e-6, 1e12 + 1, 1e-6])).shift
    assert shift.tolist() == [1e-6, 1e12, 1e-6]


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_a_disguise_keeps_its_geometry(seed):
    assert judge(disguise(seed)) in ("right", "refused")


@given(st.integers(0, 2**32))
def test_a_disguise_keeps_its_law(seed):
    assert judge(disguise(seed), draws=1000) in ("right", "refused")


def test_the_judge_sees_a_slightly_wrong_body():
    case = next(c for c in map(disguise, range(100)) if c.blur < 1e-9 and c.dim > 1)
    case.b = case.b + 1e-4
    assert judge(case) == "wrong chords"


def test_many_sparse_equalities_stay_sparse():
    steps = sparse.eye_array(29_997, 30_000, k=3) - sparse.eye_array(29_997, 30_000)
    region = Polytope(A_eq=steps, b_eq=0, lb=0, ub=1).region()
    assert region.A.shape == (3, 3)
    assert region.log_det == pytest.approx(
        np.linalg.slogdet(region.matrix.T @ region.matrix)[1] / 2
    )


def test_a_dimension_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"dimension .* is 900,000"):
        Polytope(lb=np.zeros(900_000), ub=1).region()


def test_a_small_body_needs_no_scipy():
    code = (
        "import hnr, sys; hnr.Polytope([[-1, -1, 0]], -1, A_eq=[1, 1, 1], b_eq=1, lb=0).dim;"
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("seed", [20, 33, 131, 178, 205, 239, 307, 527, 590, 715, 789, 868])
def test_a_long_ray_hides_no_width(seed):
    case = disguise(seed, bounded=False)
    assert (case.body.dim, case.body.is_bounded) == (case.dim, False)
