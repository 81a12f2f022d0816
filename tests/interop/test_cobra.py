import inspect
import pickle

import numpy as np
import pytest
from scipy import stats

import hnr
from hnr.interop.cobra import FluxSampler, sample

cobra = pytest.importorskip("cobra")


def network(**reactions):
    """Build a model from ``name=(stoichiometry, lb, ub)``."""
    model = cobra.Model("network")
    metabolites = {key: cobra.Metabolite(key) for row, *_ in reactions.values() for key in row}
    for name, (row, lb, ub) in reactions.items():
        reaction = cobra.Reaction(name, lower_bound=lb, upper_bound=ub)
        reaction.add_metabolites({metabolites[key]: value for key, value in row.items()})
        model.add_reactions([reaction])
    return model


def chain(lb=-1, ub=1):
    return network(a=({"x": 1}, lb, ub), b=({"x": -1, "y": 1}, lb, ub), c=({"y": -1}, lb, ub))


def fork():
    return network(a=({"x": 1}, -4, 4), b=({"x": -1}, -1, 1), c=({"x": -1}, 0, 2))


def constrain(model, expression, **limits):
    model.add_cons_vars(model.problem.Constraint(expression, **limits))


def assert_uniform(x, low, high):
    assert low <= x.min() and x.max() <= high
    assert stats.kstest(x, stats.uniform(low, high - low).cdf).statistic < 3 / np.sqrt(len(x))


@pytest.fixture(scope="module")
def textbook():
    return cobra.io.load_model("textbook")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (sample, cobra.sampling.sample),
        (FluxSampler, cobra.sampling.OptGPSampler),
        (FluxSampler.sample, cobra.sampling.OptGPSampler.sample),
        (FluxSampler.batch, cobra.sampling.ACHRSampler.batch),
        (FluxSampler.validate, cobra.sampling.ACHRSampler.validate),
    ],
)
def test_arguments_are_cobras_in_cobras_order(ours, theirs):
    def names(function):
        return [name for name in inspect.signature(function).parameters if name != "kwargs"]

    assert names(ours) == names(theirs)


@pytest.mark.parametrize("method", ["auto", "optgp", "achr", "chrr"])
def test_net_flux_of_a_reversible_chain_is_uniform(method):
    frame = sample(chain(), 4000, method, thinning=1, seed=1)
    assert list(frame.columns) == ["a", "b", "c"]
    assert_uniform(frame["b"], -1, 1)


def test_cobra_accepts_the_draws_and_the_model_is_unchanged(textbook):
    before = cobra.io.to_json(textbook), str(textbook.solver)
    ours, theirs = FluxSampler(textbook, seed=0), cobra.sampling.ACHRSampler(textbook, 1, seed=0)
    for fluxes in (True, False):
        frame = ours.sample(200, fluxes)
        assert frame.columns.equals(theirs.sample(1, fluxes).columns)
        assert set(theirs.validate(frame)) == set(ours.validate(frame)) == {"v"}
        noise = np.random.default_rng(0).normal(size=frame.shape) * np.logspace(-3, 2, 200)[:, None]
        assert (ours.validate(frame + noise) == theirs.validate(frame + noise)).all()
    assert (ours.fwd_idx == theirs.fwd_idx).all() and (ours.rev_idx == theirs.rev_idx).all()
    assert (cobra.io.to_json(textbook), str(textbook.solver)) == before


def test_added_constraint_is_obeyed_and_outlives_its_context():
    model = fork()
    with model:
        constrain(model, model.reactions.b.flux_expression, lb=-0.25, ub=0.5)
        sampler = FluxSampler(model, seed=0)
    assert_uniform(sampler.sample(4000)["b"], -0.25, 0.5)
    rows = [[1, 0, 1], [0.5, -0.5, 1], [1.75, 0.75, 1], [0, 0, 1], [3, 0.75, -1]]
    assert sampler.validate(rows).tolist() == ["v", "l", "u", "e", "lue"]


def test_split_variables_and_added_ones():
    model = fork()
    total = model.problem.Variable("total", lb=-10, ub=10)
    model.add_cons_vars(total)
    constrain(model, total - 2 * model.reactions.b.flux_expression, lb=1, ub=1)
    model.add_reactions([cobra.Reaction("late", lower_bound=-3, upper_bound=-1)])
    sampler = FluxSampler(model, seed=3)
    split, net = sampler.sample(500, fluxes=False), sample(model, 500, seed=3)
    assert list(split.columns) == [variable.name for variable in model.variables]
    assert list(net.columns) == ["a", "b", "c", "late"]
    for reaction in model.reactions:
        assert split[reaction.id].equals(net[reaction.id].clip(lower=0))
        assert split[reaction.reverse_id].equals((-net[reaction.id]).clip(lower=0))
    np.testing.assert_allclose(split["total"], 1 + 2 * net["b"], atol=1e-12)
    assert set(sampler.validate(split)) == set(sampler.validate(net)) == {"v"}
    assert set(sampler.validate(split.assign(total=5.0))) == {"e"}


def test_model_already_split_into_irreversible_reactions():
    model = network(a=({"x": 1}, 0, 1), back=({"x": -1}, 0, 1), c=({"x": -1}, -1, 1))
    assert_uniform(sample(model, 4000, seed=0)["back"], 0, 1)


def test_seed_fixes_the_draws_however_they_are_asked_for():
    whole = sample(fork(), 21, processes=1, seed=-5)
    assert sample(fork(), 21, processes=2, seed=np.int64(-5)).equals(whole)
    sampler = pickle.loads(pickle.dumps(FluxSampler(fork(), nproj=10, seed=-5)))
    np.testing.assert_array_equal(np.vstack(list(sampler.batch(7, 3))), whole)
    assert sampler.n_samples == 21 and repr(sampler) == "FluxSampler(reactions=3, dim=2)"
    assert not sample(fork(), 21).equals(sample(fork(), 21))


def test_fixed_and_infinite_bounds():
    model = chain(-np.inf, np.inf)
    with pytest.raises(hnr.UnboundedError):
        sample(model, 1)
    model.reactions.a.bounds = 2, 2
    sampler = FluxSampler(model)
    np.testing.assert_allclose(sampler.sample(3), 2)
    assert set(sampler.validate(sampler.sample(3, fluxes=False))) == {"v"}


def test_bad_input_is_named():
    model = fork()
    for name, value in ("method", "gibbs"), ("processes", 0), ("seed", "x"), ("n", -1):
        with pytest.raises(ValueError, match=name):
            sample(model, **{"n": 1, name: value})
    with pytest.raises(ValueError, match="3 reactions"):
        FluxSampler(model).validate(np.zeros((2, 4)))
    model.add_cons_vars(model.problem.Variable("switch", type="binary"))
    with pytest.raises(ValueError, match="switch"):
        sample(model, 1)
