"""One column of a table, however it was saved."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hnr.errors import InputError
from hnr.io.column import read_column

VALUES = [3.5, -1.0, 1200.25]


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def column(text, *options):
        path.write_bytes(text.encode())
        return read_column(path, *options)

    return column


@pytest.mark.parametrize(
    "text",
    [
        "x\n3.5\n-1\n1200.25",
        "x\n3,5\n-1\n1200,25\n",
        'x\n"3,5"\n"-1,0"\n"1.200,25"\n',
        '\ufeff"x","y"\r\n3.5,1\r\n\r\n-1,2\r\n,\r\n"1,200.25",3\r\n',
        "Results, 2024\n\nx;y\n3,5;a,b\n-1;c\n1 200,25;d\n;\n",
        "Results;;\n;;\nx;y;z\n3,5;1;\n\u22121;2;\n1'200,25;3;\n",
        "sep=;\nx;y\n3,5;1\n-1;1\n1200,25;1\n",
        "Run 7\n# a note, 5\nx\n3.5\n# 4\n-1\n1.20025e3\n",
        "x\ty\n(cm)\t(kg)\n3,5\t1\n-1\t1\n1200,25\t1\n",
        "  x   y\n 3.5   1 \n  -1   1\n1200.25 1\n",
        '"x"\n"1" 3.5\n"2" -1\n"3" 1200.25\n',
        '"","x"\n"1",3.5\n"2",-1\n"3",1200.25\n',
        "#,day,x\n1,Mon,$3.5\n2,Tue,-$1\n3,Wed,$1200.25\n",
        "x, y\n3.5, 1\nx, y\n-1, 1\n1200.25, 1\n",
    ],
)
def test_spellings(column, text):
    for found in (column(text), column(text, "X")):
        assert (found.name, found.values.tolist(), found.missing) == ("x", VALUES, 0)


@pytest.mark.parametrize(
    "text", ["3.5\n-1\n1200.25", "3,5\n-1\n1200,25", ",0\n0,3.5\n1,-1\n2,1200.25"]
)
def test_no_names(column, text):
    assert column(text).values.tolist() == VALUES


def test_missing_values_are_counted(column):
    found = column("x,y\nNA,1\n,2\n3.5,3\n#N/A,4\n-1\nnan,5\n1200.25,7\n")
    assert (found.values.tolist(), found.missing, found.others) == (VALUES, 4, ["y"])
    assert column('x\nNA\n3.5\n""\n\n-1\n').missing == 2


def test_choice_of_column_and_decimal_mark(column):
    assert column("a,b\n5,2\n3,4\n", "2").values.tolist() == [2, 4]
    assert column("5,2\n3,4\n", None, ",").values.tolist() == [5.2, 3.4]
    assert column("5,2\n3,4\n", None, ".").values.tolist() == [5, 3]
    assert column("x;y\n1,234;1\n2,345;1\n").values.tolist() == [1.234, 2.345]
    assert column("x;y\n1.234;1\n345;1\n", None, ",").values.tolist() == [1234, 345]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,2\n3,4\n", "line 1: '5,2' could be one number or several"),
        ("length, cm\n5,2\n3\n", "could be one number or several"),
        ('x\n"1,234"\n5\n', "line 2: '1,234' could be 1234 or 1.234"),
        ("x;y\n1.234;1\n345;1\n", "line 2: '1.234' could be 1.234 or 1234"),
        ("x;y\n1,5;1\n2.5;1\n", "line 3: '2.5' is not a number written like those above"),
        ("x\n1\n2\noops\n", "line 4: 'oops' is not a number"),
        ("x\n#DIV/0!\n1\n2\n", "line 2: '#DIV/0!' is not a number"),
        ("x\ninf\n1\n2\n", "line 2: 'inf' is not a number"),
        ("x,y\nsome,1\n1.5,1\n2,1\n", "line 2: 'some' is not a number"),
        ("x\n1\n1e999999999\n", "line 3: '1e999999999' is too large"),
        ("x,y\n1.5,2\n3.5,4\n3,5,4\n", "line 4: the row has 3 cells, not 2"),
        ("day,x\nMon,2.5\nTue,4\nTotal,6.5\n", "line 4: 'Total' looks like a summary"),
        ("x,y\n", "no column of numbers"),
        ("x\n1\n" + "9" * 200_000, "line 3: field larger"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_are_named(column, text, message):
    with pytest.raises(InputError, match=message):
        column(text)


def test_unknown_column(column):
    with pytest.raises(InputError, match="no column 'z', only 'x', 'y'"):
        column("x,y\n1,2\n", "z")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ".")]),
)
def test_values_round_trip(column, values, style):
    separator, mark = style
    rows = [f"a{separator}{value!r}".replace(".", mark) for value in values]
    assert column("\n".join([f"k{separator}x", *rows])).values.tolist() == values


def test_public_table(data):
    found = read_column(data / "univariate" / "brightstar.csv")
    assert (found.name, len(found.values), found.missing) == ("rad", 9092, 18)
