"""Draws come back exactly, and names stay text."""

import csv
import tracemalloc
from io import BytesIO, StringIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hnr.io._decimal import format_rows
from hnr.io.writers import WRITERS, csv_header

RNG = np.random.default_rng(0)
POWERS_OF_TWO = 2.0 ** np.arange(-1074, 1024)


def assert_formats_as_repr(values):
    words = bytes(format_rows(np.array(values, dtype=float)[:, None])).decode().split()
    assert words == [repr(float(value)) for value in values]


@given(st.lists(st.floats()))
def test_any_float(values):
    assert_formats_as_repr(values)


@pytest.mark.parametrize(
    "values",
    [
        RNG.integers(2**64, size=50_000, dtype=np.uint64).view(float),
        np.arange(2000, dtype=np.uint64).view(float),
        np.r_[POWERS_OF_TWO, np.nextafter(POWERS_OF_TWO, 0), np.nextafter(POWERS_OF_TWO, np.inf)],
        [float(f"{digits}e{power}") for digits in (1, -5, 9.5) for power in range(-325, 310)],
        np.arange(-5000, 5000) / 100,
        2.0**53 + 2 * np.arange(-1000, 1000),
    ],
    ids=["bits", "subnormal", "powers of two", "powers of ten", "short", "whole"],
)
def test_hard_floats(values):
    assert_formats_as_repr(values)


@pytest.mark.parametrize("suffix", WRITERS)
def test_blocks_round_trip(suffix):
    draws = np.asfortranarray(np.random.default_rng(1).normal(size=(7000, 3)))
    WRITERS[suffix](file := BytesIO(), np.split(draws, [1, 1, 6500]), ["a", "b", "é"], len(draws))
    file.seek(0)
    if suffix == ".csv":
        assert file.readline().decode() == "a,b,é\n"
        found = np.loadtxt(file, delimiter=",")
    elif suffix == ".npz":
        archive = np.load(file)
        assert archive["names"].tolist() == ["a", "b", "é"]
        found = archive["draws"]
    else:
        found = np.load(file)
    np.testing.assert_array_equal(found, draws)


@pytest.mark.parametrize("suffix", WRITERS)
def test_memory_is_constant(suffix, tmp_path):
    block = np.zeros((1000, 10))
    with open(tmp_path / "out", "wb") as file:
        tracemalloc.start()
        WRITERS[suffix](file, (block.copy() for _ in range(100)), list("abcdefghij"), 100_000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 10 * block.nbytes


def test_names_stay_text():
    plain = ["a,b", 'say "x"', "two\nlines", "cr\rhere", "a-b"]
    formulas = ["=1+1", "+x", "-x", "@SUM(A1)", "\t=x"]
    (cells,) = csv.reader(StringIO(csv_header(plain + formulas).decode(), newline=""))
    assert cells == plain + [f"'{name}" for name in formulas]
    assert csv_header(["a;=1", "\ud800"]) == b'"a;=1","\\ud800"\n'
