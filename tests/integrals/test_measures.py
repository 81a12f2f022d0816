"""The two public calls, against closed forms and published volumes."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from scipy.spatial import ConvexHull

import hnr
from hnr import Ball, ConvexBody, Polytope, shapes

NOTHING = hnr.Estimate(-math.inf, 0.0)


def log_ball(n):
    return n / 2 * math.log(math.pi) - math.lgamma(n / 2 + 1)


def log_cross(n):
    return n * math.log(2) - math.lgamma(n + 1)


def equicorrelated(n, rho=0.5):
    return rho + (1 - rho) * np.eye(n)


def log_tail(n, low, rho=0.5):
    z, step = np.linspace(-60, 60, 60_001, retstep=True)
    given_z = special.log_ndtr((math.sqrt(rho) * z - low) / math.sqrt(1 - rho))
    return special.logsumexp(stats.norm.logpdf(z) + n * given_z) + math.log(step)


def ordered(n, **bounds):
    return Polytope(np.diff(np.eye(n), axis=0), 0, **bounds)


def stretch(n):
    """Return a rotated map whose axes range from 1 to a million, and its log-determinant."""
    left, right = np.linalg.qr(np.random.default_rng(n).normal(size=(2, n, n)))[0]
    axes = np.geomspace(1, 1e6, n)
    return left * axes @ right, np.log(axes).sum()


def assert_meets(estimate, truth, rtol=0.05):
    assert 0 < estimate.stderr <= rtol
    assert abs(estimate.log_value - truth) <= 4 * estimate.stderr


@pytest.mark.parametrize("n", [2, 30, 200])
def test_closed_forms_survive_a_stretch(n):
    matrix, log_det = stretch(n)
    rows = np.linalg.inv(matrix)
    bodies = {
        Polytope(np.r_[rows, -rows], 1): n * math.log(2),
        Polytope(np.r_[-rows, [rows.sum(axis=0)]], np.eye(n + 1)[n]): -math.lgamma(n + 1),
        hnr.Ellipsoid(np.ones(n), matrix @ matrix.T): log_ball(n),
    }
    for body, truth in bodies.items():
        assert_meets(hnr.volume(body), truth + log_det, rtol=1e-2)


SCALES = np.array([1e16, 1, 1e-16, 1e16, 1e-16])
VOLUMES = {
    "negative": (Polytope([1, 1], -7, lb=-5), math.log(4.5)),
    "tiny": (Polytope(lb=0, ub=[1e-10, 1]), math.log(1e-10)),
    "scaled rows": (Polytope(np.diag(SCALES), 10 * SCALES, lb=0), math.log(1e5)),
    "implied equality": (Polytope([-1, -1, 0], -4, lb=0, ub=2), math.log(2)),
    "flat simplex": (Polytope(A_eq=[1, 1, 1], b_eq=1, lb=0), math.log(3**0.5 / 2)),
    "birkhoff": (shapes.birkhoff(4), math.log(176 / 2835)),
    "stretched cross": (
        Polytope(shapes.cross_polytope(12).A @ np.linalg.inv(stretch(12)[0]), 1),
        log_cross(12) + stretch(12)[1],
    ),
    "half cube": (Polytope(np.ones(60), 0, lb=-1, ub=1), 59 * math.log(2)),
    "ball": (Ball(np.full(200, 1e9), 2), log_ball(200) + 200 * math.log(2)),
    "slice of a ball": (
        Ball([0, 0, 0], 1) & Polytope(A_eq=[1, 0, 0], b_eq=0.6),
        math.log(0.64 * math.pi),
    ),
    "orthant of a ball": (
        Ball(np.zeros(20), 1) & Polytope(lb=np.zeros(20)),
        log_ball(20) - 20 * math.log(2),
    ),
    "lens": (Ball([0, 0], 1) & Ball([1, 0], 1), math.log(2 * math.pi / 3 - 3**0.5 / 2)),
    "oracle": (ConvexBody(lambda x: abs(x - 5).sum() <= 1, [5, 5, 5.5], 100), log_cross(3)),
    "flat oracle": (
        ConvexBody(lambda x: x @ x <= 1, [0, 0, 0], 9) & Polytope(A_eq=[1, 1, 1], b_eq=0),
        math.log(math.pi),
    ),
}


@pytest.mark.parametrize("name", VOLUMES)
def test_volume(name):
    body, truth = VOLUMES[name]
    assert_meets(hnr.volume(body, rng=0), truth)


@pytest.mark.parametrize(
    ("name", "value"),
    [("rv_8_11", 3.04772402937e18), ("Fm_5", 7109.485714286), ("birk10", 8.782005031e-55)],
)
def test_published_volume(data, name, value):
    assert_meets(hnr.volume(hnr.read(data / "ine" / f"{name}.ine"), rng=0), math.log(value))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 5), st.integers(1, 8), st.integers(0, 2**32))
def test_volume_of_a_hull_agrees_with_qhull(n, extra, seed):
    hull = ConvexHull(np.random.default_rng(seed).normal(size=(n + extra, n)))
    body = Polytope(hull.equations[:, :-1], -hull.equations[:, -1])
    assert_meets(hnr.volume(body, rng=seed), math.log(hull.volume))


AXIS = np.eye(10)[0]
PROBABILITIES = {
    "orthant": (Polytope(lb=np.zeros(100)), 0, equicorrelated(100), -math.log(101)),
    "free coordinate": (Polytope(ub=[1, np.inf, 3]), [1, 2, 3], equicorrelated(3), -math.log(3)),
    "tail": (Polytope(lb=np.full(50, 6)), 0, equicorrelated(50), log_tail(50, 6)),
    "past float64": (Polytope(ub=np.full(50, -30)), 0, equicorrelated(50), log_tail(50, 30)),
    "ordered": (ordered(200), 3, 2, -math.lgamma(201)),
    "ordered and positive": (ordered(15, lb=0), 0, 1, -math.lgamma(16) - 15 * math.log(2)),
    "half-space": (Polytope([1, 1], -100), 0, [1, 3], special.log_ndtr(-50)),
    "independent": (Polytope(lb=np.zeros(5000)), 0, 2, -5000 * math.log(2)),
    "everything": (Polytope(lb=[-np.inf, -1e308]), 0, equicorrelated(2), 0),
    "narrow box": (
        Polytope(lb=[1, 1], ub=1 + 2**-40),
        0,
        equicorrelated(2),
        stats.multivariate_normal.logpdf([1, 1], cov=equicorrelated(2)) - 80 * math.log(2),
    ),
    "nearly singular": (Polytope(lb=[0, 0, 0]), 0, 1 + 1e-11 * np.eye(3), -math.log(2)),
    "ball": (Ball(np.zeros(10), 6), 0, 4, stats.chi2.logcdf(9, 10)),
    "distant ball": (Ball(8 * AXIS, 2), 0, 1, stats.ncx2.logcdf(4, 10, 64)),
    "wide law": (shapes.cross_polytope(4), 0, 1e20, log_cross(4) - 2 * math.log(math.tau * 1e20)),
    "narrow law": (shapes.cross_polytope(4), 0, 1e-20, 0),
    "oracle": (ConvexBody(lambda x: x @ x <= 4, [0, 0], 9), [6, 0], 1, stats.ncx2.logcdf(4, 2, 36)),
}


@pytest.mark.parametrize("name", PROBABILITIES)
def test_gaussian_probability(name):
    *problem, truth = PROBABILITIES[name]
    estimate = hnr.gaussian_probability(*problem, rng=0)
    assert_meets(estimate, truth)
    assert estimate.value <= 1


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 8), st.integers(0, 2**32))
def test_the_two_methods_agree_on_a_box(n, seed):
    rng = np.random.default_rng(seed)
    root, (mean, lb) = rng.normal(size=(n, n + 1)), rng.normal(size=(2, n))
    box = Polytope(lb=lb, ub=lb + rng.choice([0.1, 2, np.inf], n))
    first, second = (
        hnr.gaussian_probability(body, mean, root @ root.T, rng=rng)
        for body in (box, box & Ball(mean, 1e3))
    )
    assert abs(first.log_value - second.log_value) < 4 * math.hypot(first.stderr, second.stderr)


@pytest.mark.parametrize(
    ("body", "law", "rtol", "truth"),
    [
        (shapes.cross_polytope(3), None, 0.05, log_cross(3)),
        (Polytope(np.kron(np.eye(2), np.ones(10)), 1, lb=0), None, 0.1, -2 * math.lgamma(11)),
        (Ball(8 * AXIS, 2), (0, 1), 0.05, stats.ncx2.logcdf(4, 10, 64)),
        (Polytope(lb=np.zeros(5)), (0, equicorrelated(5)), 1e-4, -math.log(6)),
        (Polytope(lb=np.full(50, 6)), (0, equicorrelated(50)), 0.05, log_tail(50, 6)),
        # Here the weights are constant but for dips, which most runs never see.
        (Polytope(lb=np.full(5, -4)), (0, equicorrelated(5, 0.9)), 0.05, log_tail(5, -4, 0.9)),
        (Polytope(lb=[0, 0]), (0, equicorrelated(2, 1 - 1e-6)), 0.05, math.log(0.49977492)),
    ],
)
def test_error_bar_is_honest(body, law, rtol, truth):
    call = hnr.gaussian_probability if law else hnr.volume
    runs = [call(body, *law or (), rtol=rtol, rng=seed, workers=1) for seed in range(100)]
    errors, stderrs = np.array([(run.log_value - truth, run.stderr) for run in runs]).T
    assert stderrs.max() <= rtol
    assert np.sum(np.abs(errors) <= 2 * stderrs) >= 88  # the 95 expected, less three deviations
    assert np.sqrt(np.mean(errors**2)) <= 1.3 * stderrs.mean()


def test_empty_flat_and_unbounded_bodies():
    for empty in (
        Polytope([-1, -1], -3, lb=0, ub=1),
        Polytope(lb=[1, 0], ub=0.5),
        Ball([0, 0], 1) & Ball([3, 0], 1),
    ):
        assert hnr.volume(empty) == hnr.gaussian_probability(empty, 0, 1) == NOTHING
    point = Polytope([-1, -1], -2, lb=0, ub=1)
    assert hnr.volume(point) == hnr.Estimate(0, 0)
    for flat in point, Polytope(lb=[0, 0], ub=[0, 1]), shapes.birkhoff(3):
        assert hnr.gaussian_probability(flat, 0, 1) == NOTHING
    with pytest.raises(hnr.UnboundedError):
        hnr.volume(Polytope(lb=[0, 0]))


CALLS = [
    lambda **options: hnr.volume(shapes.birkhoff(5), **options),
    lambda **options: hnr.gaussian_probability(Ball(AXIS, 1), 0, 1, **options),
    lambda **options: hnr.gaussian_probability(Ball(AXIS, 3), 0, 1, **options),
    lambda **options: hnr.gaussian_probability(ordered(60), 0, 1, **options),
]


@pytest.mark.parametrize("call", CALLS)
def test_a_seed_fixes_the_answer(call, capsys):
    first = call(rtol=0.005, rng=1, workers=1)
    assert first == call(rtol=0.005, rng=1, workers=3)
    assert first != call(rng=1) != call(rng=2)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("rtol", [0, -1, math.nan, "fine", 1e-11, 1e-320])
def test_bad_or_hopeless_rtol_is_refused(call, rtol):
    with pytest.raises(ValueError, match="rtol"):
        call(rtol=rtol, rng=0)


def test_rtol_below_round_off_is_refused():
    with pytest.raises(hnr.PrecisionError, match="rtol"):
        hnr.volume(shapes.cube(3), rtol=1e-17)


def test_a_tail_past_float64_is_refused():
    with pytest.raises(hnr.PrecisionError, match="standard deviations"):
        hnr.gaussian_probability(Polytope(lb=[1e200, 0]), 0, 1)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="mean"):
        hnr.gaussian_probability(shapes.cube(2), [0, 0, 0], 1)
    with pytest.raises(ValueError, match="cov"):
        hnr.gaussian_probability(shapes.cube(2), 0, [[1, 2], [2, 1]])
    with pytest.raises(ValueError, match="body"):
        hnr.volume(np.eye(2))


def test_memory_does_not_grow_as_rtol_shrinks():
    def peak(rtol):
        tracemalloc.start()
        try:
            hnr.volume(shapes.cross_polytope(3), rtol=rtol, rng=0, workers=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4e-4) < 1.2 * peak(1.2e-3)


@pytest.mark.parametrize("call", CALLS)
def test_progress_shows_when_asked(call, capsys):
    call(rng=0, progress=True)
    assert "ing: " in capsys.readouterr().err
