"""The public flux models sample with default options. bench/jobs.py runs the two largest."""

import laws
import numpy as np
import pytest

import hnr

MODELS = ["e_coli_core", "iAB_RBC_283", "iLJ478", "iSB619", "iJN746", "iAT_PLT_636", "iJO1366"]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_sampled_uniformly(name, data):
    body = hnr.read(data / "metabolic" / f"{name}.json.gz")
    one, other = (hnr.Sampler(body, rng=seed).run(ess=1000) for seed in (0, 1))
    x, varies = one.draws, ~np.isnan(one.ess)
    laws.assert_feasible(body, x.reshape(-1, body.ambient_dim))
    assert (varies == body.region().matrix.any(axis=1)).all()
    assert one.ess[varies].min() > x[..., 0].size / 2

    # The radial test, on the bounds as the file gives them.
    moves = x[..., varies] - (centre := body.interior_point()[varies])
    shares = np.maximum(moves / (body.ub[varies] - centre), moves / (body.lb[varies] - centre))
    laws.assert_uniform(shares.max(axis=2, keepdims=True) ** body.dim)

    gap = x.mean(axis=(0, 1)) - other.draws.mean(axis=(0, 1))
    error = x.std(axis=(0, 1)) * np.sqrt(1 / one.ess + 1 / other.ess)
    assert (abs(gap[varies]) < 5.5 * error[varies]).all()
