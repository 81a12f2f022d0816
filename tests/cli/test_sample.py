"""hnr sample writes the library's draws, and fails without harm."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import hnr
from hnr.cli import checkpoint, sample

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
EXAMPLE = Path(__file__).parents[2] / "examples" / "blend.ine"


def expected(n, target=None, **options):
    return hnr.sample(hnr.read("model.json"), n, target, rng=7, **options)


def table(source):
    return np.loadtxt(source, delimiter=",", skiprows=1)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.005)


def is_writing():
    with suppress(FileNotFoundError):  # the probe for a writable folder comes and goes
        return any(path.stat().st_size > 10**5 for path in Path().iterdir())


def test_every_format_holds_the_librarys_draws(run):
    draws = expected(3001)
    result = run("sample model.json -n 3001 --seed 7")
    assert result.out.startswith("uptake,left,right\n")
    assert "3,001 draws of 3 variables" in result.err
    assert "dimension 2" in result.err
    np.testing.assert_array_equal(table(result.out.splitlines()), draws)
    loaders = {"out.csv": table, "a.npy": np.load, "a.NPZ": lambda path: np.load(path)["draws"]}
    for name, load in loaders.items():
        result = run(f"sample model.json -n 3.001e3 --seed 7 -q --workers 2 -o {name}")
        assert result.out == result.err == ""
        np.testing.assert_array_equal(load(name), draws)


def test_tuning_and_a_normal_law(run):
    Path("cov.txt").write_text("# a comment\n2, 1, 0\n1 2 0\n\n0 0 3\n")
    run(
        "sample model.json -n 5 --seed 7 -o out.csv --mean=-1,2,3 --cov cov.txt "
        "--walk coordinate --chains 3 --thin 4 --warmup 9"
    )
    target = hnr.Gaussian([-1, 2, 3], [[2, 1, 0], [1, 2, 0], [0, 0, 3]])
    draws = expected(5, target, walk="coordinate", chains=3, thin=4, warmup=9)
    np.testing.assert_array_equal(table("out.csv"), draws)


def test_ess(run):
    result = run("sample model.json --ess 3000 --seed 7 -o a.npy")
    draws = np.load("a.npy")
    np.testing.assert_array_equal(draws, expected(len(draws)))
    assert int(result.err.split("least ESS ")[1].split()[0].replace(",", "")) >= 3000


def test_the_example_and_its_plot(run):
    pytest.importorskip("matplotlib")
    Path("blend.ine").write_bytes(EXAMPLE.read_bytes())
    run("sample blend.ine -o out.csv --plot a.png --show x0 --show x3")
    np.testing.assert_allclose(table("out.csv").sum(axis=1), np.ones(1000))
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_a_single_point(run):
    np.savez("point.npz", lb=[1, 2], ub=[1, 2])
    assert run("sample point.npz -n 2").out == "x0,x1\n1.0,2.0\n1.0,2.0\n"


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        ("absent.ine -o out.csv", "absent.ine: No such file", 1),
        ("model.json -n 1e15 -o out.csv", "past hnr's limit", 1),
        ("model.json -n 2.5", "whole number", 2),
        ("model.json -n 5 --ess 5", "not allowed with", 2),
        ("model.json -o out.xlsx", "must end in one of .csv, .npy, .npz", 1),
        ("model.json --walk stroll -o out.csv", "stroll", 1),
        ("model.json --mean 1,2 -o out.csv", "--mean must be a vector of length 3", 1),
        ("model.json --cov absent.npy -o out.csv", "--cov takes numbers", 1),
        ("model.json -o out.csv --checkpoint out.csv", "named twice", 1),
        ("open.npz -o open.npz", "named twice", 1),
        ("open.npz -o out.csv", "unbounded", 1),
        ("open.npz -o absent/out.csv", "absent/out.csv: No such file", 1),
    ],
)
def test_failures(run, arguments, message, status):
    np.savez("open.npz", lb=[0, 0])
    assert message in run(f"sample {arguments}", status).err
    assert sorted(os.listdir()) == ["model.json", "open.npz", "out.csv"]


@posix
def test_a_closed_pipe_ends_it_quietly(start):
    process = start("sample model.json -n 1e9")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)


@posix
@pytest.mark.parametrize("output", ["-o out.csv", "-o out.npz", ""])
def test_a_full_disk(start, output):
    import resource

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    with open("stdout", "w") as file:
        process = start(f"sample model.json {output}", preexec_fn=fill, stdout=file)
    (line,) = process.stderr.readlines()
    assert ("too large" in line, process.wait()) == (True, 1)
    assert sorted(os.listdir()) == ["model.json", "out.csv", "stdout"]
    assert Path("out.csv").read_text() == "old"


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_output(start, number):
    process = start(
        "sample model.json -n 1e9 -o out.csv",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(is_writing, process)
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (["model.json", "out.csv"], "old")


def test_a_checkpoint_survives_a_kill(start, run):
    job = "sample model.json -n 2e5 --seed 7 --walk coordinate --thin 100 -o a.npy --checkpoint ck"
    process = start(job)
    wait_for(lambda: os.path.exists("ck.draws"), process)
    process.kill()
    process.wait()
    assert "resuming" in run(job).err
    np.testing.assert_array_equal(np.load("a.npy"), expected(200_000, walk="coordinate", thin=100))


JOB = "sample model.json -n 1000 --seed 7 -o out.csv --checkpoint ck"


@pytest.fixture
def broken_off(run, monkeypatch):
    """A job that saved 300 draws, and wrote more before it stopped."""
    add = checkpoint.Checkpoint.add

    def add_until_stopped(self, block, sampler):
        self._due = 0 if self.rows < 300 else np.inf
        add(self, block, sampler)
        if self.rows == 500:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(sample, "BLOCK_VALUES", 300)
        patch.setattr(checkpoint.Checkpoint, "add", add_until_stopped)
        run(f"{JOB} --chains 7", 130)


def test_resuming_gives_the_unbroken_draws_and_tidies_up(run, broken_off):
    assert "resuming after 300 draws" in run(f"{JOB} --chains 7 --workers 2").err
    np.testing.assert_array_equal(table("out.csv"), expected(1000, chains=7))
    assert sorted(os.listdir()) == ["model.json", "out.csv"]


def test_another_job_is_refused(run, broken_off):
    saved = Path("ck").read_bytes()
    assert "another --chains" in run(JOB, 1).err
    assert "another law, --seed" in run(f"{JOB} --chains 7 --seed 8 --cov 2", 1).err
    Path("model.json").write_text(Path("model.json").read_text().replace("-2.0", "-3.0"))
    assert "another polytope" in run(f"{JOB} --chains 7", 1).err
    assert Path("ck").read_bytes() == saved


@pytest.mark.parametrize("name", ["ck", "ck.draws"])
@pytest.mark.parametrize("spoil", [lambda data: data[:999], lambda data: data[::-1]])
def test_a_damaged_checkpoint_is_refused(run, broken_off, name, spoil):
    Path(name).write_bytes(spoil(Path(name).read_bytes()))
    assert f"error: {name} is " in run(f"{JOB} --chains 7", 1).err
