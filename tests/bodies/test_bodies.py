"""What users see of bodies: arguments, membership, chords, and saving."""

import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import hnr
from hnr import Ball, ConvexBody, Ellipsoid, Polytope
from hnr.bodies.storage import from_arrays

INF = np.inf


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Polytope([[1, np.nan]], 1), r"A\[0, 1\] is NaN"),
        (lambda: Polytope(sparse.csr_array([[1, np.nan]]), 1), "A.* is NaN"),
        (lambda: Polytope([[1, 1]], [1, 2]), "b must be"),
        (lambda: Polytope([[1, 1]]), "without b"),
        (lambda: Polytope(b_eq=1, lb=[0]), "without A_eq"),
        (lambda: Polytope(A_eq=[[1, 1]], b_eq=INF), "b_eq is infinite"),
        (lambda: Polytope([[1, 1]], 1, A_eq=[[1]], b_eq=1), "columns"),
        (lambda: Polytope([[1, 1]], 1, lb=[0, 0, 0]), "lb must be"),
        (lambda: Polytope(np.ones((1, 1, 1)), 1), "A must be a matrix"),
        (lambda: Polytope(lb=0, ub=1), "number of variables"),
        (lambda: Polytope(lb=[0, 0], names=["a"]), "names must have length 2"),
        (lambda: Polytope(lb=[0, 0], names="ab"), "names must be a list"),
        (lambda: Polytope(sparse.coo_array((10**12, 2)), 0), "limit"),
        (lambda: Polytope.from_scipy({"type": "eq"}), "LinearConstraint"),
        (lambda: Ball([0, 0], 0), "radius"),
        (lambda: Ball([], 1), "center"),
        (lambda: Ellipsoid([0, 0], [[1, 2], [2, 1]]), "shape is not positive definite"),
        (lambda: ConvexBody(None, [0], 1), "contains must be a function"),
        (lambda: ConvexBody(lambda x: x[0] > 1, [0], 5), "interior_point is outside"),
        (lambda: ConvexBody(lambda x: np.nan, [0], 1), "NaN"),
        (lambda: ConvexBody(lambda x: x < 1, [0, 0], 1), "True or False"),
        (lambda: hnr.shapes.cube(2).contains([0, 0, 0]), "x must have 2"),
        (lambda: hnr.shapes.cube(2).chord([0, 0], [0, 0]), "direction"),
        (lambda: hnr.shapes.cube(2).chord([0, 2], [1, 0]), "misses"),
        (lambda: Ball([0, 0], 1).chord([0, 2], [1, 0]), "misses"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_arguments_are_copied_and_stay_readable():
    A = np.asfortranarray([[1, 1], [1, -1]])
    A.flags.writeable = False
    b = np.array([[1.0], [1.0]])
    body = Polytope(A, b, lb=[0, None])
    b[:] = -1
    assert body.dim == 2
    assert body.A.tolist() == [[1, 1], [1, -1]]
    assert (body.b.tolist(), body.lb.tolist(), body.names) == ([1, 1], [0, -INF], ["x0", "x1"])
    assert sparse.issparse(Polytope(sparse.coo_matrix(A), 1).A)
    assert repr(body) == "Polytope(variables=2, inequalities=2, equalities=0, bounds=1)"


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("bounds", [Bounds(0, 1), [(0, 1), (0, None), (0, 1)], (0, 1)])
def test_from_scipy(form, bounds):
    rows = LinearConstraint(form([[1.0, 1, 1], [1, 0, 0]]), [1, 0.1], [1, 0.5])
    body = Polytope.from_scipy([rows, LinearConstraint([0, 1, 0], ub=0.7)], bounds)
    assert body.dim == 2
    points = [[0.2, 0.4, 0.4], [0.05, 0.5, 0.45], [0.1, 0.8, 0.1], [0.2, 0.2, 0.2]]
    assert body.contains(points).tolist() == [True, False, False, False]


def test_chords():
    flat = Polytope(A_eq=[1, 1, 1], b_eq=1, lb=0)
    assert flat.chord([0.2, 0.3, 0.5], [0.1, 0.2, -0.3]) == pytest.approx((-1.5, 5 / 3))
    assert flat.chord([0.2, 0.3, 0.5], [1, 0, 0]) == pytest.approx((0, 0))
    assert Polytope(lb=[0, 0]).chord([1, 0], [2, 0]) == (-0.5, INF)
    assert Polytope(lb=0, ub=[1e-14, 1]).chord([5e-15, 0.5], [1e-13, 1]) == pytest.approx(
        (-0.05, 0.05)
    )
    assert hnr.shapes.cube(2).chord([3, 0], [-1, 0]) == (2, 4)
    assert Ellipsoid([1, 0], [4, 1]).chord([0, 0], [2, 0]) == (-0.5, 1.5)
    assert (Ball([0, 0], 5) & Polytope(lb=[-1, -9])).chord([0, 3], [1, 0]) == (-1, 4)
    disc = ConvexBody(lambda x: x @ x <= 25, [0, 0], 100)
    assert disc.chord([0, 3], [1, 0]) == pytest.approx((-4, 4), rel=1e-14)


def test_an_oracles_exception_and_argument_are_its_own():
    error = KeyError("mine")

    def contains(x):
        if x[0] > 0:
            raise error
        x[:] = 7
        return True

    body = ConvexBody(contains, [0, 0], 1)
    assert body.interior_point().tolist() == [0, 0]
    with pytest.raises(KeyError) as caught:
        body.contains([0.5, 0])
    assert caught.value is error
    with pytest.raises(ValueError, match="Python function"):
        body.to_arrays()


def test_an_ellipsoid_below_round_off_is_refused():
    with pytest.raises(hnr.PrecisionError):
        Ball([1e9, 0], 1e-7).region()


def test_clip_works_in_place():
    x = np.array([[-1.0, 5.0]])
    (Polytope(lb=0, ub=[1, 2]) & Ball([0, 0], 9)).clip(x)
    assert x.tolist() == [[0, 2]]


@pytest.mark.parametrize(
    "body",
    [
        Polytope(
            sparse.csr_array([[1, 1, 0]]), 1, A_eq=[0, 1, 1], b_eq=1, lb=0, names=["a", "b", "c"]
        ),
        Ellipsoid([0, 1], [[2, 1], [1, 2]]),
        Ball([0, 0], 1) & hnr.shapes.simplex(2) & Ball([1, 0], 1),
    ],
)
def test_saving_and_pickling_keep_the_region(body):
    arrays, region = body.to_arrays(), body.region()
    assert all(array.dtype != object for array in arrays.values())
    pickled = pickle.loads(pickle.dumps(body))
    assert "region" in pickled._cache
    for copy in (from_arrays(arrays), pickled):
        assert (repr(copy), copy.names) == (repr(body), body.names)
        assert np.array_equal(copy.region().matrix, region.matrix)


def test_malformed_arrays_are_refused():
    arrays = Polytope(sparse.csr_array([[1, 1]]), 1).to_arrays()
    with pytest.raises(ValueError, match="malformed"):
        from_arrays(arrays | {"A.indices": np.array([0, 99])})
    with pytest.raises(ValueError, match="lacks"):
        from_arrays({"kind": np.array("ball")})


def test_threads_share_one_presolve():
    body = hnr.shapes.birkhoff(8)
    with ThreadPoolExecutor(4) as pool:
        assert len({id(region) for region in pool.map(lambda _: body.region(), range(8))}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_during_the_presolve_does_not_hang():
    body, held, done = hnr.shapes.cube(2), threading.Event(), threading.Event()
    busy = threading.Thread(target=body._once, args=("busy", lambda: (held.set(), done.wait())))
    busy.start()
    held.wait()
    child = multiprocessing.get_context("fork").Process(target=body.region, daemon=True)
    child.start()
    child.join(30)
    done.set()
    assert child.exitcode == 0
