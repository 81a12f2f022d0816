"""Public models and polytopes: their dimensions, and the certificates for them."""

import numpy as np
import pytest
from scipy import sparse

import hnr

# The dimension, and how many reactions vary. The certificate checks both.
MODELS = {
    "e_coli_core": (24, 87),
    "iAB_RBC_283": (130, 453),
    "iLJ478": (59, 385),
    "iSB619": (83, 450),
    "iJN746": (122, 652),
    "iAT_PLT_636": (289, 1008),
    "iJO1366": (582, 1705),
    "RECON1": (931, 2467),
}
BOUNDED = {
    "cc_8_7": 8, "ccp_5": 10, "cross_8": 8, "cube_14": 14, "Fm_4": 6, "Fm_5": 10, "rh_8_20": 8,
    "rh_10_20": 10, "rv_8_10": 8, "rv_8_11": 8, "origin": 0, "sampleh5": 2, "samplelp1": 3,
    "cross6": 6, "cubocta": 3, "reg24-5": 4, "dodeca": 3, "cube": 3, "diamond": 2, "in0": 5,
    "mp5": 5, "ep": 3, "perm4": 3, "birk3": 4, "birk4": 9, "birk5": 16, "birk10": 81,
    "cross_10": 10, "cube10": 10, "prod_simplex_10_10": 20, "simplex10": 10, "skinny_cube10": 10,
    "polytope_e_coli": 24, "afiro": 24, "sc50a": 28, "share2b": 66, "degen2": 138,
}  # fmt: skip
UNBOUNDED = {
    "allzero": 3, "ex1": 2, "nonfull": 2, "sampleh1": 3, "lcube": 5, "adlittle": 82, "blend": 40,
    "israel": 142,
}  # fmt: skip


def assert_certified(body):
    """Check the certificate against the user's arrays alone."""
    blocks = [body.A, body.A_eq, sparse.eye_array(body.ambient_dim)]
    G = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    lo = np.concatenate([np.full(len(body.b), -np.inf), body.b_eq, body.lb])
    hi = np.concatenate([body.b, body.b_eq, body.ub])
    point, matrix = body.certificate.point, body.region().matrix
    level = np.where(lo == hi, hi, np.nan)
    for z in body.certificate.duals:
        level = np.where(np.isnan(level) & (z != 0), np.where(z > 0, hi, lo), level)
        used = z != 0
        assert (np.abs(z @ G) <= 1e-10 * (np.abs(z) @ abs(G))).all()
        assert abs(z[used] @ level[used]) <= 1e-12 * (np.abs(z[used]) @ np.abs(level[used]))
    moves = np.abs(G @ matrix).max(axis=1, initial=0) > 1e-11 * (abs(G) @ np.abs(matrix)).max(
        axis=1, initial=0
    )
    assert not moves[~np.isnan(level)].any()
    assert ((lo < G @ point) & (G @ point < hi))[moves].all()
    assert body.contains(point)
    return G[~np.isnan(level)]


@pytest.mark.parametrize("name", MODELS)
def test_a_metabolic_model(data, name):
    body = hnr.read(data / "metabolic" / f"{name}.json.gz")
    region = body.region()
    assert (body.dim, region.matrix.any(axis=1).sum()) == MODELS[name]
    assert body.is_bounded
    flat = assert_certified(body)
    if body.ambient_dim < 1100:
        assert np.linalg.matrix_rank(flat.toarray()) == body.ambient_dim - body.dim
    ways = np.random.default_rng(0).normal(size=(20, body.dim))
    rates = ways @ region.A.T
    ways /= np.maximum(rates / region.hi, rates / region.lo).max(axis=1, keepdims=True)
    x = region.shift + ways @ region.matrix.T
    body.clip(x)
    assert body.contains(x).all()


def test_a_model_keeps_its_dimension_in_other_forms(data):
    body = hnr.read(data / "metabolic" / "iJN746.json.gz")
    S, eye = sparse.csr_array(body.A_eq), sparse.eye_array(body.ambient_dim)
    units = 10 ** np.random.default_rng(0).uniform(-3, 3, body.ambient_dim)
    right = np.concatenate([body.b_eq, -body.b_eq, body.ub, -body.lb])
    as_rows = hnr.Polytope(sparse.vstack([S, -S, eye, -eye]), right)
    rescaled = hnr.Polytope(
        A_eq=S @ sparse.diags_array(units), b_eq=0, lb=body.lb / units, ub=body.ub / units
    )
    lb, ub = np.where(body.lb < -999, -np.inf, body.lb), np.where(body.ub > 999, np.inf, body.ub)
    unbounded = hnr.Polytope(A_eq=S, b_eq=0, lb=lb, ub=ub)
    assert as_rows.dim == rescaled.dim == unbounded.dim == 122
    assert as_rows.is_bounded
    assert not unbounded.is_bounded


@pytest.mark.parametrize("name", BOUNDED | UNBOUNDED)
def test_a_public_polytope(data, name):
    path = next(data.glob(f"*/{name}.[im][np][es]"))
    if path.suffix == ".mps":
        pytest.importorskip("highspy")
    body = hnr.read(path)
    assert (body.dim, body.is_bounded) == ((BOUNDED | UNBOUNDED)[name], name in BOUNDED)
    assert_certified(body)


def test_public_polytopes_that_have_no_float64_interior(data):
    with pytest.raises(hnr.EmptyError):
        hnr.read(data / "ine" / "infeas.ine").region()
    # Its slab is one unit wide, between rows whose terms reach 4e15.
    with pytest.raises(hnr.PrecisionError) as caught:
        hnr.read(data / "ine" / "kkd18_4.ine").region()
    assert caught.value.rows == ("A[0]", "A[17]")
