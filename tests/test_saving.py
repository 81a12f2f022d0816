import zipfile
from pathlib import Path

import laws
import numpy as np
import pytest

import hnr

SAVED = Path(__file__).parent / "saved"
POINT = laws.Problem(hnr.Polytope(lb=[1, 2], ub=[1, 2]), None, None)


@pytest.fixture
def path(tmp_path):
    hnr.Sampler(laws.polygon().body, walk="billiard", rng=0).save(tmp_path / "sampler.npz")
    return tmp_path / "sampler.npz"


@pytest.mark.parametrize(
    "options", [{}, {"walk": "ball", "lazy": True, "thin": 3, "rounding": False}]
)
@pytest.mark.parametrize("make", [*laws.CLOSED_FORM, lambda: POINT])
def test_a_loaded_sampler_continues_exactly(make, options):
    problem = make()
    sampler = hnr.Sampler(problem.body, problem.target, rng=0, **options)
    sampler.sample(5)
    sampler.save("state")
    loaded = hnr.Sampler.load("state")
    assert repr(loaded) == repr(sampler)
    assert (loaded.sample(100) == sampler.sample(100)).all()
    assert (loaded.spawn(1)[0].sample(3) == sampler.spawn(1)[0].sample(3)).all()
    if sampler.rounding:
        scale = abs(sampler.rounding.matrix).max(initial=0)
        np.testing.assert_allclose(
            loaded.rounding.matrix, sampler.rounding.matrix, atol=1e-9 * scale
        )


@pytest.mark.parametrize("walk", ["billiard", "coordinate"])
def test_version_1_still_opens(walk):
    """Each file holds laws.gaussian_box, with three draws of its last round to come."""
    sampler = hnr.Sampler.load(SAVED / f"version1_{walk}.npz")
    assert sampler.walk == walk
    with np.load(SAVED / f"version1_{walk}.npz") as saved:
        assert (sampler.sample(3) == saved["spare"]).all()
        assert (sampler.target.cov == saved["target.cov"]).all()
        assert (saved["body.A"] == sampler.body.A).all()
    laws.assert_law(laws.gaussian_box(), sampler.run(2000).draws)


def test_the_file_holds_no_pickle(path):
    with np.load(path, allow_pickle=False) as saved:
        assert saved["version"] == 1 and all(saved[key].dtype != object for key in saved)


def test_a_newer_file_is_refused(path):
    np.savez(path, **dict(np.load(path)) | {"version": 2})
    with pytest.raises(ValueError, match="version 2, newer"):
        hnr.Sampler.load(path)


def test_foreign_files_are_refused():
    np.savez("arrays.npz", x=np.ones(3))
    np.savez("pickled.npz", format=np.array([{}], dtype=object))
    np.save("array.npy", np.ones(3))
    Path("text").write_text("hello")
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("format", "hnr.Sampler")
    for name in "arrays.npz", "pickled.npz", "array.npy", "text", "other.zip":
        with pytest.raises(ValueError, match="not a saved sampler"):
            hnr.Sampler.load(name)


def test_damage_is_refused_or_harmless(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    expected = hnr.Sampler.load(path).sample(20)
    for place in rng.integers(len(whole), size=30):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="cut"):
            hnr.Sampler.load(path)
    for place in [*rng.integers(len(whole), size=100), *(len(whole) - rng.integers(1, 2500, 200))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert (hnr.Sampler.load(path).sample(20) == expected).all()
        except hnr.Error as error:
            assert path.name in str(error)


@pytest.mark.parametrize(
    "key", ["points", "streams", "region.A", "region.lo", "region.matrix", "origin", "seed"]
)
def test_arrays_that_do_not_fit_never_reach_a_kernel(path, key):
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {key: arrays[key][:-1]})
    with pytest.raises(ValueError, match="malformed"):
        hnr.Sampler.load(path)


@pytest.mark.parametrize("make", [laws.oracle_ball, laws.dirichlet])
def test_a_function_cannot_be_saved_and_the_old_file_stays(make, path):
    problem, before = make(), path.read_bytes()
    with pytest.raises(ValueError, match="function"):
        hnr.Sampler(problem.body, problem.target, rng=0).save(path)
    assert path.read_bytes() == before
