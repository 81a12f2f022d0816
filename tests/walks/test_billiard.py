"""Trajectories against a plain float64 flight, and the choice of rows."""

import laws
import numpy as np
import pytest
from scipy import optimize

import hnr
from hnr import kernels
from hnr.frame import Frame
from hnr.rounding.guess import closed_form_guess
from hnr.walks import billiard
from hnr.walks.billiard import Billiard


def plain_flight(region, y, v, g, stiffness, time):
    """Find each hit on a fine grid of the true path, and then by bisection."""
    omega = np.sqrt(stiffness) + 1e-9

    def path(t):
        t = np.atleast_1d(t)[:, None]
        return y + v * np.sin(omega * t) / omega + g * 2 * (np.sin(omega * t / 2) / omega) ** 2

    def excess(t):
        value = path(t) @ region.A.T
        curved = [((path(t) @ M.T + q) ** 2).sum(axis=1) - 1 for M, q in region.quadrics]
        return np.column_stack([np.maximum(value - region.hi, region.lo - value), *curved])

    while True:
        grid = np.linspace(0, time, 4000)[1:]
        outside = np.flatnonzero(excess(grid).max(axis=1) > 0)
        if not outside.size:
            return path(time)[0]
        t = optimize.brentq(lambda t: excess(t).max(), grid[outside[0] - 1], grid[outside[0]])
        wall, point = excess(t).argmax() - len(region.A), path(t)[0]
        v = v * np.cos(omega * t) + g * np.sin(omega * t) / omega
        g, y, time = g - stiffness * (point - y), point, time - t
        if wall < 0:
            normal = region.A[wall]
        else:
            M, q = region.quadrics[wall]
            normal = (M @ y + q) @ M
        v = v - 2 * normal * (normal @ v) / (normal @ normal)


def fly(walk, y, v, g, time):
    table, y = walk.ready(), y.copy()
    omega = np.sqrt(table.stiffness)
    span = 2 * np.tan(omega * time / 2) / omega if omega else time
    values = kernels.load("hnr.walks._billiard").Flyer(table, False).trajectory(y, v, g, span)
    return y, values


@pytest.mark.parametrize("gram", [True, False])
@pytest.mark.parametrize(
    "make", [laws.simplex, laws.quarter_ball, laws.lens, laws.gaussian_box, laws.exponential_cone]
)
def test_trajectories_match_a_plain_flight(make, gram, build, monkeypatch):
    monkeypatch.setattr(billiard, "_gram_fits", lambda *_: gram)
    problem, rng = make(), np.random.default_rng(0)
    walk = Billiard(closed_form_guess(problem.body, problem.target or hnr.Uniform()))
    frame, bent = walk.frame, 0
    for _ in range(5):
        y, (v, g) = np.zeros(frame.dim), rng.normal(size=(2, frame.dim))
        g *= frame.is_tilted
        end, _ = fly(walk, y, v, g, 2.0)
        exact = plain_flight(frame.region, y, v, g, walk.ready().stiffness, 2.0)
        np.testing.assert_allclose(end, exact, atol=1e-3)
        bent += not np.allclose(end, 2 * v + 2 * g)
    assert bent


@pytest.mark.parametrize("n", [3, 30, 300])
def test_the_walls_are_widened_by_more_than_the_drift(n, build):
    """So the layer in which float32 could thin the law lies outside the body."""
    rng = np.random.default_rng(n)
    body = hnr.Polytope(rng.normal(size=(3 * n, n)), 1, lb=-1, ub=1)
    walk = Billiard(closed_form_guess(body, hnr.Uniform()))
    region, table, flown = walk.frame.region, walk.ready(), walk._flown
    y, drifts = np.zeros(n), []
    for _ in range(20):
        start = y
        y, values = fly(walk, y, rng.normal(size=n), np.zeros(n), table.spans[1])
        if (y != start).any():
            near = region.hi[flown] - region.A[flown] @ y < 1
            drifts.extend((values[table.place[flown]] - region.A[flown] @ y)[near])
    margin = (table.walls[1, table.place[flown]] - region.hi[flown]).min()
    assert 3.5 * np.std(drifts) < margin < 1e-4


def test_a_chain_stays_put_at_the_cap():
    walk = Billiard(Frame(hnr.shapes.cube(2).region(), hnr.Uniform()))
    y = np.array([0.1, 0.2])
    assert (fly(walk, y, np.array([1.0, 0.3]), np.zeros(2), 1e5)[0] == y).all()


def test_rarely_hit_rows_are_left_out_and_still_hold():
    problem = laws.polygon()
    sampler = hnr.Sampler(problem.body, walk="billiard", rng=0)
    assert len(sampler._plan.origin.walk.settings["flown"]) < 300
    laws.assert_feasible(problem.body, sampler.sample(20_000))


def test_the_law_holds_when_most_end_points_are_refused(monkeypatch):
    monkeypatch.setattr(billiard, "FEW_ROWS", 0)
    monkeypatch.setattr(Billiard, "adapted", lambda self, *_: (self, True))
    problem = laws.polygon()
    sampler = hnr.Sampler(problem.body, walk="billiard", rng=0)
    assert sampler.thin > 2
    laws.assert_law(problem, sampler.run(2000).draws)


def test_many_rows_that_all_matter_need_no_gram_matrix():
    body = hnr.shapes.cross_polytope(12)
    sampler = hnr.Sampler(body, walk="billiard", rng=0)
    assert not sampler._plan.origin.walk.ready().gram.size
    laws.assert_uniform(abs(sampler.run(500).draws).sum(axis=2, keepdims=True) ** 12)
