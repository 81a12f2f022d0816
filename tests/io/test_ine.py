"""The quirks of cdd and lrs files."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_files import INE, assert_is_the_model

from hnr.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        INE.replace("linearity 1 1\n", "") + "linearity 1 1\n",
        INE.replace("linearity 1 1", "linearity 1\n1"),
        INE.replace("linearity", "equality"),
        INE.replace("fork", "equality of flows\nbegin here\n*linearity 1 2"),
        INE.replace("6 4 rational", "5 4 integer"),
        INE.replace("6 4 rational", "***** 4 rational"),
        INE.replace("begin\n", "begin "),
        INE.replace("0 1 -1 -1", "0 1\n-1 -1 # wrapped"),
        INE.replace("0 1 0 0\n", "0 1 0 0 "),
        INE.replace("5 -1/2", "+.5E1\t-0.5"),
        INE.upper(),
        INE + "maximize\n0 1 1 1\n",
    ],
)
def test_spellings(read, text):
    assert_is_the_model(read(text, ".ine"))


def test_nonnegative(read):
    assert read("nonnegative\n" + INE, ".ine").lb.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6 4", "1000000000000 4", "line 5: the number of rows is 1,000,000,000,000, past"),
        ("6 4", "6 1000000000000", "line 5: the number of variables"),
        ("6 4", "7 4", "line 5: the header says 7 rows, but there are 6"),
        ("6 4", "6 3", "line 6: the row has 4 numbers, not 3"),
        ("6 4", "six 4", "line 5: expected the rows"),
        ("0 1 0 0\n5", "0 1 0\n0 5", "line 7: the row has 3 numbers, not 4"),
        ("0 0 0 1", "0 0 1", "line 11: the row has 3 numbers, not 4"),
        ("-1/2", "1e999999999", "line 8: '1e999999999' is too large"),
        ("-1/2", "9" * 400 + "/1", "line 8: .* is too large"),
        ("-1/2", "nan", "line 8: 'nan' is not a number"),
        ("-1/2", "1/0", "line 8: '1/0' is not a number"),
        ("-1/2", "-0,5", "line 8: '-0,5' is not a number"),
        ("-1/2", "1_0", "line 8: '1_0' is not a number"),
        ("linearity 1 1", "linearity 1 7", "line 3: there is no row 7"),
        ("linearity 1 1", "linearity 2 1", "line 3: linearity takes a count"),
        ("H-", "V-", "line 2: the file lists vertices"),
        ("end\n", "", "line 11: the file stops with no line 'end'"),
        ("end\n", "end\n" + INE, "line 16: a second 'begin'"),
    ],
)
def test_faults_name_their_line(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(INE.replace(old, new), ".ine")


@given(
    st.lists(
        st.builds(Fraction, st.integers(-(10**400), 10**400), st.integers(10**390)), min_size=2
    )
)
def test_fractions_are_rounded_once(read, row):
    body = read(f"begin\n1 {len(row)} rational\n{' '.join(map(str, row))}\nend", ".ine")
    assert np.r_[body.b, -body.A[0]].tolist() == list(map(float, row))
