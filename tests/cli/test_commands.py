"""hnr info, round, volume and fit."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hnr
from hnr.cli.volume import exponential


def facts(result):
    return dict(line.split(": ", 1) for line in result.out.splitlines())


def test_help_needs_no_numpy():
    code = "import sys, hnr.cli as c; c.build_parser().format_help(); exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("command", ["sample", "info", "round", "volume", "fit"])
def test_help(run, command):
    assert f"usage: hnr {command}" in run(f"{command} --help").out


def test_info(run):
    found = facts(run("info model.json"))
    assert (found["variables"], found["dimension"], found["bounded"]) == ("3", "2", "yes")
    np.savez("ray.npz", lb=[0, 1], ub=[np.inf, 1], names=["\x1b[2J\n", "y"])
    found = facts(run("info ray.npz"))
    assert (found["fixed variables"], found["unbounded along"]) == ("1", "(?[2J : 1)")
    np.savez("empty.npz", lb=[1], ub=[0])
    assert "empty" in run("info empty.npz", 1).err


def test_round(run):
    Path("rounded.ine").write_text(run("round model.json --seed 0").out)
    run("round model.json --seed 0 -o rounded.npz")
    first, second, arrays = hnr.read("rounded.ine"), hnr.read("rounded.npz"), np.load("rounded.npz")
    np.testing.assert_array_equal(np.c_[first.A, first.b], np.c_[second.A, second.b])
    y = hnr.sample(first, 2000, rng=0)
    assert np.abs(np.log2(np.linalg.eigvalsh(np.cov(y.T)))).max() < 1
    assert hnr.read("model.json").contains(y @ arrays["matrix"].T + arrays["shift"]).all()


def test_volume_and_probability(run):
    np.savez("tiny.npz", lb=0, ub=np.full(10, 1e-40))
    found = facts(run("volume tiny.npz --seed 0"))
    assert found["volume"].endswith(("e-400", "e-401"))
    assert float(found["log"]) == pytest.approx(-400 * math.log(10), abs=0.25)
    np.savez("orthant.npz", lb=[0, 0, 0])
    found = facts(run("volume orthant.npz --cov 4 --seed 0 --rtol 0.02"))
    assert float(found["probability"]) == pytest.approx(1 / 8, rel=0.1)
    assert "unbounded" in run("volume orthant.npz", 1).err
    assert "--rtol must be a positive" in run("volume tiny.npz --rtol 0", 1).err


@pytest.mark.parametrize(
    ("log_value", "stderr", "text"),
    [
        (-math.inf, 0, "0"),
        (math.log(1024), 1e-17, "1024"),
        (-math.lgamma(201), 0.05, "1.268e-375"),
        (1000 * math.log(10), 0.5, "1e+1000"),
    ],
)
def test_numbers_past_float64(log_value, stderr, text):
    assert exponential(log_value, stderr) == text


@pytest.fixture
def values():
    values = np.random.default_rng(0).poisson(np.repeat([5, 40], 200))
    Path("counts.csv").write_text(
        "day;count\n0;NA\n" + "".join(f"{i};{x}\n" for i, x in enumerate(values, 1))
    )
    return values


def test_fit_writes_the_librarys_fit(run, values):
    fit = hnr.fit_logconcave(values, method="mle")
    result = run("fit counts.csv --method mle")
    assert "'count': 400 values; skipped 1 missing value" in result.err
    table = np.genfromtxt(result.out.splitlines(), delimiter=",", names=True)
    run("fit counts.csv --method mle -o fit.npz")
    for found in (table, np.load("fit.npz")):
        np.testing.assert_array_equal(found["knots"], fit.knots)
        np.testing.assert_array_equal(found["log_values"], fit.log_values)


def test_fit_a_discrete_mixture_and_plot_it(run, values):
    pytest.importorskip("matplotlib")
    run("fit counts.csv -c count -k 2 --discrete -o fit.json --plot fit.pdf")
    record = json.loads(Path("fit.json").read_text())
    assert [part["weight"] for part in record["components"]] == pytest.approx([0.5, 0.5], abs=0.02)
    assert (record["discrete"], record["missing"]) == (True, 1)
    assert Path("fit.pdf").read_bytes().startswith(b"%PDF")
    assert "must end in a format" in run("fit counts.csv -o out.csv --plot fit.doc", 1).err


@pytest.mark.parametrize("name", ["brightstar", "discoveries", "faithful", "reliability"])
def test_fit_public_data(run, data, name):
    Path("data.csv").write_bytes((data / "univariate" / f"{name}.csv").read_bytes())
    assert "distance 0." in run("fit data.csv").err
