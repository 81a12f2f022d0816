"""What holds for every format."""

import gzip
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_files import FILES, NAMES, TEXTS, assert_is_the_model
from scipy.sparse import issparse

import hnr
from hnr import limits
from hnr.errors import InputError

COMMENTS = {
    ".json": " // café",
    ".ine": "* café",
    ".mps": "* café",
    ".lp": "\\ café",
    ".xml": "<!-- café -->",
}


@pytest.mark.parametrize("suffix", FILES)
def test_plain_gzipped_and_upper_case(read, suffix):
    body = read(FILES[suffix], suffix)
    assert_is_the_model(body)
    assert suffix == ".ine" or body.names == NAMES
    assert suffix in (".ine", ".npz") or issparse(body.A_eq)
    assert_is_the_model(read(gzip.compress(FILES[suffix]), f"{suffix}.gz".upper()))
    assert_is_the_model(read(FILES[suffix], f"{suffix}.gz"))


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n\n", " \n \n"])
def test_line_endings_blank_lines_and_byte_order_mark(read, suffix, ending):
    assert_is_the_model(read("\ufeff\n" + TEXTS[suffix].strip().replace("\n", ending), suffix))


@pytest.mark.parametrize("suffix", COMMENTS)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_comments(read, suffix, encoding):
    text = re.sub(r"\n(?! (?:xmlns|fbc|has))", lambda _: f"\n{COMMENTS[suffix]}\n", TEXTS[suffix])
    assert_is_the_model(read(text.encode(encoding), suffix))


@pytest.mark.parametrize("suffix", FILES)
def test_empty_cut_and_foreign_files(read, suffix):
    whole = FILES[suffix]
    for contents in (b"", whole[: len(whole) // 2], gzip.compress(whole)[:-9], b"hello\n"):
        with pytest.raises(InputError, match=rf"model\{suffix}: "):
            read(contents, suffix)


@pytest.mark.parametrize("suffix", TEXTS)
def test_utf16_is_named(read, suffix):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(TEXTS[suffix].encode("utf-16"), suffix)


def test_unknown_suffix_and_missing_file(read, tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.ine"):
        read("x", ".txt")
    with pytest.raises(FileNotFoundError):
        hnr.read(tmp_path / "absent.txt")


def test_gzip_bomb(read, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10**6)
    with pytest.raises(InputError, match="past hnr's limit of 1,000,000 bytes"):
        read(gzip.compress(b" " * 10**6) * 5000, ".json.gz")


@pytest.mark.parametrize(
    ("suffix", "text", "what"), [(".ine", "\n" * 999, "lines"), (".json", "[]," * 999, "items")]
)
def test_a_flood_of_tiny_parts_is_refused_unread(read, monkeypatch, suffix, text, what):
    monkeypatch.setattr(limits, "ROWS", 100)
    with pytest.raises(InputError, match=f"the number of {what} is .* past hnr's limit"):
        read(text, suffix)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", FILES)
@settings(max_examples=60)
@given(
    place=st.floats(0, 1),
    cut=st.integers(0, 3),
    patch=st.binary(max_size=3) | st.sampled_from([b"1e999999999", b"nan", b"\n", b"/0", b"null"]),
)
def test_damage_gives_a_polytope_or_an_input_error(read, suffix, place, cut, patch):
    contents = bytearray(FILES[suffix])
    start = int(place * len(contents))
    contents[start : start + (cut if suffix in TEXTS else len(patch))] = patch
    try:
        assert isinstance(read(bytes(contents), suffix), hnr.Polytope)
    except InputError as error:
        assert f"model{suffix}: " in str(error)


@pytest.mark.parametrize(
    ("name", "dim", "bounded"),
    [
        ("ine/allzero.ine", 3, False),
        ("ine/diamond.ine", 2, True),
        ("ine/ep.ine", 3, True),
        ("ine/mp5.ine", 5, True),
        ("ine/perm4.ine", 3, True),
        ("ine/prod_simplex_10_10.ine", 20, True),
        ("ine/rv_8_10.ine", 8, True),
        ("metabolic/e_coli_core.json.gz", 24, True),
        ("metabolic/e_coli_core.mat", 24, True),
    ],
)
def test_public_files(data, name, dim, bounded):
    body = hnr.read(data / name)
    assert (body.dim, body.is_bounded) == (dim, bounded)


def test_a_public_model_is_the_same_in_three_formats(data):
    pytest.importorskip("libsbml")
    first, *others = (
        hnr.read(data / "metabolic" / f"e_coli_core.{suffix}")
        for suffix in ("json.gz", "mat", "xml.gz")
    )
    for body in others:
        order = [body.names.index(name) for name in first.names]
        assert (body.lb[order] == first.lb).all()
        assert (body.ub[order] == first.ub).all()
        A, B = body.A_eq[:, order], first.A_eq
        assert abs(A.T @ A - B.T @ B).max() < 1e-9
