import inspect
import pickle

import numpy as np
import pytest
from scipy import stats

import hnr
from hnr.interop import botorch as ours

pytest.importorskip("botorch")

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.exceptions.errors import BotorchError, InfeasibilityError
from botorch.optim import initializers, optimize_acqf
from botorch.utils import sampling as theirs

both_dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def box(size, low=0.0, high=1.0, dtype=torch.float64):
    return torch.tensor([[low] * size, [high] * size], dtype=dtype)


def sparse(indices, coefficients, rhs, dtype=torch.float64):
    return torch.tensor(indices), torch.tensor(coefficients, dtype=dtype), rhs


def assert_law(x, law):
    assert stats.kstest(x.double().numpy(), law.cdf).statistic < 3 / np.sqrt(len(x))


@pytest.mark.parametrize("name", ours.__all__)
def test_arguments_are_botorchs(name):
    original = getattr(theirs, name, None) or getattr(initializers, name)
    mine, wanted = (inspect.signature(f).parameters for f in (getattr(ours, name), original))
    assert list(mine) == list(wanted)
    assert all(p.default in (p.empty, mine[key].default) for key, p in wanted.items())


@both_dtypes
@pytest.mark.filterwarnings("ignore:.*bounds")
def test_signs_shapes_and_dtypes_agree_with_botorch(dtype):
    bounds, above = box(2, dtype=dtype), [sparse([0, 1], [1, 1], 1.5, dtype)]
    below = torch.ones(1, 2, dtype=dtype), torch.full((1, 1), 0.5, dtype=dtype)
    A = torch.cat([below[0], -torch.eye(2, dtype=dtype)])
    b, x0 = torch.tensor([[0.5], [0], [0]], dtype=dtype), torch.full((2, 1), 0.1, dtype=dtype)
    for call in (
        lambda m: m.get_polytope_samples(300, bounds, above, seed=0, n_burnin=9, n_thinning=3),
        lambda m: m.HitAndRunPolytopeSampler(below, None, bounds, x0, 9, 3, 0).draw(300),
        lambda m: m.HitAndRunPolytopeSampler((A, b), n_thinning=3, seed=0).draw(300),
        lambda m: m.sample_polytope(A, b, x0, 300, 9, 3, 0),
    ):
        x, y = call(ours), call(theirs)
        assert (x.shape, x.dtype, x.device) == (y.shape, y.dtype, y.device)
        assert torch.allclose(x.mean(0), y.mean(0), atol=0.06)


@both_dtypes
def test_mixture_is_dirichlet(dtype):
    mixture = [sparse(range(6), [1] * 6, torch.tensor(1.0), dtype)]
    x = ours.get_polytope_samples(4000, box(6, high=np.inf, dtype=dtype), [], mixture, 0)
    assert x.min() >= 0 and torch.allclose(x.sum(1), torch.ones(1, dtype=dtype))
    assert_law(x[:, 2], stats.beta(1, 5))


def test_implied_equality_and_fixed_feature():
    bounds = torch.tensor([[0, 0, 0, 7], [2, 2, 2, 7]])
    x = ours.get_polytope_samples(4000, bounds, [sparse([0, -3], [1, 1], 4)], seed=0)
    assert x.dtype == torch.get_default_dtype() and (x[:, [0, 1, 3]] == bounds[1, [0, 1, 3]]).all()
    assert_law(x[:, 2], stats.uniform(0, 2))


def test_float32_round_off_neither_empties_nor_flattens():
    bounds = box(11, 0.1, dtype=torch.float32)
    x = ours.get_polytope_samples(2000, bounds, None, [sparse(range(10), [1] * 10, 1)], 0)
    assert (x >= bounds[0]).all() and (x[:, :10] < 0.100001).all()
    assert_law(x[:, 10], stats.uniform(0.1, 0.9))

    C = torch.tensor([[0.1, 0.7, 0.0], [0.3, 2.1, 0.0]])
    sampler = ours.HitAndRunPolytopeSampler(None, (C, C[:, 1]), box(3, 0, 9, C.dtype), seed=0)
    assert_law(sampler.draw(2000)[:, 0], stats.uniform(0, 7))


def test_seeds():
    def draw(seed=None):
        return ours.get_polytope_samples(7, box(3), seed=seed)

    torch.manual_seed(1)
    first, second = draw(), draw()
    sampler = ours.HitAndRunPolytopeSampler(bounds=box(3))
    torch.manual_seed(1)
    assert torch.equal(sampler.draw(7), first) and not torch.equal(first, second)

    state = torch.get_rng_state()
    sampler = ours.HitAndRunPolytopeSampler(bounds=box(3), seed=torch.tensor(-4))
    head = sampler.draw(3)
    assert torch.equal(torch.cat([head, pickle.loads(pickle.dumps(sampler)).draw(4)]), draw(-4))
    assert torch.equal(torch.get_rng_state(), state) and sampler.num_samples_generated == 3


@both_dtypes
def test_points_may_be_flat_on_the_boundary_or_off_by_round_off(dtype):
    mixture = torch.ones(1, 7, dtype=dtype, requires_grad=True), torch.ones(1, dtype=dtype)
    for point in torch.full((7, 1), 1 / 7, dtype=dtype), torch.eye(7, dtype=dtype)[0]:
        sampler = ours.HitAndRunPolytopeSampler(None, mixture, box(7, dtype=dtype), point)
        assert sampler.feasible(sampler.draw()[0]) and not sampler.feasible(1.001 * point)
    assert sampler.feasible(sampler.find_interior_point()) and sampler.draw(0).shape == (0, 7)


def test_constraints_that_span_the_points_of_a_batch():
    ordered = [sparse([[0, 1], [1, 1]], [1, -1], 0), sparse([0], [1], 0.5)]
    x = ours.sample_q_batches_from_polytope(4000, 3, box(2), 0, 1, 0, ordered)
    assert x.shape == (4000, 3, 2) and (x[:, 0, 1] >= x[:, 1, 1]).all()
    assert_law(x[:, 0, 1], stats.beta(2, 1))
    assert_law(x[:, 2, 0], stats.uniform(0.5, 0.5))
    flat = initializers.transform_constraints(ordered, q=3, d=2)
    assert_law(ours.get_polytope_samples(4000, box(6), flat, seed=0)[:, 3], stats.beta(1, 2))


class Closeness(AcquisitionFunction):
    def forward(self, X):
        return -((X - torch.tensor([0.6, 0.4, 0.3])) ** 2).sum(dim=(-2, -1))


def test_feeds_optimize_acqf():
    constraints = {
        "equality_constraints": [sparse([0, 1, 2], [1, 1, 1], 1)],
        "inequality_constraints": [sparse([[0, 0], [1, 0]], [1, -1], 0.2)],
    }

    def generator(n, q, seed):
        return ours.sample_q_batches_from_polytope(n, q, box(3), seed=seed, **constraints)

    best, _ = optimize_acqf(
        Closeness(None), box(3), 2, 2, 16, {"seed": 0}, generator=generator, **constraints
    )
    np.testing.assert_allclose(best, [[0.6, 0.25, 0.15], [0.4, 0.35, 0.25]], atol=1e-3)


@both_dtypes
def test_errors_are_caught_as_botorchs_and_as_ours(dtype):
    with pytest.raises(InfeasibilityError) as caught:
        ours.get_polytope_samples(1, box(2, dtype=dtype), [sparse([0, 1], [1, 1], 2.001)])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, hnr.EmptyError) and copy.rows == caught.value.rows
    with pytest.raises(InfeasibilityError, match="x0"):
        ours.sample_polytope(torch.tensor([[1.0], [-1.0]]), torch.ones(2), torch.tensor([2.0]))
    with pytest.raises(BotorchError):
        ours.HitAndRunPolytopeSampler()
    with pytest.raises(hnr.UnboundedError):
        ours.get_polytope_samples(1, box(2, high=np.inf, dtype=dtype))


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        (sparse([0, 2], [1, 1], 0), "indices"),
        (sparse([0.5], [1], 0), "indices"),
        (sparse([[0, 0], [1, 0]], [1, 1], 0), "sample_q_batches"),
        (sparse([0, 1], [1, 1, 1], 0), "coefficients"),
        (sparse([0], [1], np.nan), "rhs"),
        (torch.ones(2), "must be"),
    ],
)
def test_bad_constraint_is_named(constraint, cause):
    with pytest.raises(ValueError, match=rf"inequality_constraints\[0\].*{cause}"):
        ours.get_polytope_samples(1, box(2), [constraint])
