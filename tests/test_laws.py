"""The table of walk x body x target."""

import laws
import numpy as np
import pytest

import hnr
from hnr import walks

WALKS = ["auto", *dict.fromkeys(kind.name for kind in walks.WALKS)]
NO_BILLIARD = {laws.gaussian_in_a_ball, laws.exponential_ball, laws.oracle_ball}


def check(make, walk, count, **options):
    problem = make()
    if walk == "billiard" and make in NO_BILLIARD:
        with pytest.raises(ValueError, match=r"does not apply.*'hit_and_run'"):
            hnr.Sampler(problem.body, problem.target, walk=walk)
        return
    sampler = hnr.Sampler(problem.body, problem.target, walk=walk, rng=1, **options)
    laws.assert_law(problem, sampler.run(count // sampler.chains).draws)


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("make", laws.CLOSED_FORM)
def test_closed_form_laws(make, walk, build):
    check(make, walk, 20_000)


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("make", laws.CALLING_BACK)
def test_laws_of_users_functions(make, walk):
    check(make, walk, 5000)


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("option", [{"lazy": True}, {"rounding": False}, {"chains": 50}])
@pytest.mark.parametrize("make", [laws.flat_simplex, laws.quarter_ball, laws.gaussian_wide])
def test_options_keep_the_law(make, option, walk):
    check(make, walk, 20_000, **option)


@pytest.mark.parametrize("walk", WALKS[1:])
@pytest.mark.parametrize("make", [laws.simplex, laws.quarter_ball, laws.gaussian_box])
def test_single_steps_keep_the_law(make, walk, build):
    problem = make()
    sampler = hnr.Sampler(problem.body, problem.target, walk=walk, thin=1, chains=4000, rng=2)
    laws.assert_law(problem, sampler.run(40).draws[None, :, -1])


def test_a_sampler_that_stops_half_a_percent_short_fails():
    problem = laws.simplex()
    draws = hnr.Sampler(problem.body, rng=1).run(625).draws
    with pytest.raises(AssertionError, match="the law is wrong"):
        laws.assert_law(problem, 0.995 * draws)


def test_a_stuck_sampler_fails():
    problem = laws.simplex()
    draws = np.repeat(hnr.Sampler(problem.body, rng=1).run(50).draws, 10, axis=1)
    with pytest.raises(AssertionError, match="too few"):
        laws.assert_law(problem, draws)
