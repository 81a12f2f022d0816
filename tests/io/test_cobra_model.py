"""Polytope.from_cobra, against real cobrapy models."""

import pickle

import numpy as np
import pytest
from sample_files import JSON, NAMES, assert_is_the_model

import hnr
from hnr.errors import InputError

cobra = pytest.importorskip("cobra")


@pytest.fixture(params=["glpk", "scipy"])
def model(request):
    model = cobra.io.from_json(JSON)
    model.solver = request.param
    return model


def add(model, expression, name="added", **limits):
    model.add_cons_vars(model.problem.Constraint(expression, name=name, **limits))


def test_net_fluxes_and_an_unchanged_model(model):
    before = model.solver.to_json()
    body = hnr.Polytope.from_cobra(model)
    assert_is_the_model(body)
    assert body.names == NAMES
    assert model.solver.to_json() == before


def test_copies_and_removed_reactions():
    model = pickle.loads(pickle.dumps(cobra.io.from_json(JSON))).copy()
    model.remove_reactions([model.reactions.left])
    body = hnr.Polytope.from_cobra(model)
    assert (body.names, body.A_eq.toarray().tolist()) == (["uptake", "right"], [[1, -1]])


@pytest.mark.parametrize("bounds", [(-1, 1), (2, 3), (-3, -2), (-np.inf, 0), (0, 0)])
def test_bounds(model, bounds):
    model.reactions.left.bounds = bounds
    body = hnr.Polytope.from_cobra(model)
    assert (body.lb[1], body.ub[1]) == bounds
    assert body.A_eq.toarray().tolist() == [[1, -1, -1]]


def test_added_constraints_and_variables(model):
    spare = model.problem.Variable("spare", lb=1, ub=2)
    add(model, model.reactions.left.flux_expression + 2 * spare, lb=3, ub=4)
    model.constraints.m.ub = 5
    model.constraints.m.lb = 5
    body = hnr.Polytope.from_cobra(model)
    assert body.names == [*NAMES, "spare"]
    points = [[6, 1, 0, 1], [6, 1, 0, 2], [5, 0, 0, 1], [1, 1, 0, 1]]
    assert body.contains(points).tolist() == [True, False, False, False]


def test_one_half_of_an_irreversible_flux_is_the_flux(model):
    left, right = model.reactions.left, model.reactions.right
    left.bounds = (-2, 0)
    add(model, left.reverse_variable + 3 * right.forward_variable + right.reverse_variable, ub=1)
    assert hnr.Polytope.from_cobra(model).A.toarray().tolist() == [[0, -1, 3]]


def test_a_constraint_on_split_variables_is_refused_by_name(model):
    left = model.reactions.left
    add(model, left.forward_variable + left.reverse_variable, name="total", ub=1)
    with pytest.raises(InputError, match="'total' are not functions of the net fluxes"):
        hnr.Polytope.from_cobra(model)


def test_integer_variables_are_refused_by_name():
    model = cobra.io.from_json(JSON)
    model.add_cons_vars(model.problem.Variable("switch", type="binary"))
    with pytest.raises(InputError, match="non-convex: 'switch'"):
        hnr.Polytope.from_cobra(model)


def test_not_a_model():
    with pytest.raises(InputError, match=r"must be a cobra\.Model, not str"):
        hnr.Polytope.from_cobra("model.json")
