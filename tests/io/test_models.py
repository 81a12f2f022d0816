"""What is particular to COBRA files, linear programs and archives."""

import json
import struct
import zipfile
from io import BytesIO

import numpy as np
import pytest
from sample_files import (
    FILES,
    JSON,
    LB,
    LP,
    MODEL,
    MPS,
    NAMES,
    UB,
    XML,
    S,
    assert_is_the_model,
    mat,
    npz,
)
from scipy.sparse import csc_array, issparse

import hnr
from hnr import limits
from hnr.errors import InputError

LEVEL_2 = """<sbml xmlns="http://www.sbml.org/sbml/level2" level="2" version="1"><model>
<listOfSpecies><species id="m"/><species id="out" boundaryCondition="true"/></listOfSpecies>
<listOfReactions><reaction id="R_EX_a__40__e__41__" reversible="false">
<listOfReactants><speciesReference species="m" stoichiometry="2"/></listOfReactants>
<listOfProducts><speciesReference species="out"/></listOfProducts>
<kineticLaw>
<listOfParameters><parameter id="UPPER_BOUND" value="7"/></listOfParameters></kineticLaw>
</reaction></listOfReactions></model></sbml>"""
FBC_1 = """<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1"
xmlns:fbc="http://www.sbml.org/sbml/level3/version1/fbc/version1" fbc:required="false"><model>
<listOfReactions><reaction id="a" reversible="true"/><reaction id="b" reversible="true"/>
</listOfReactions><fbc:listOfFluxBounds>
<fbc:fluxBound fbc:reaction="a" fbc:operation="lessEqual" fbc:value="3"/>
<fbc:fluxBound fbc:reaction="a" fbc:operation="greaterEqual" fbc:value="-1"/>
<fbc:fluxBound fbc:reaction="b" fbc:operation="equal" fbc:value="2"/>
</fbc:listOfFluxBounds></model></sbml>"""
CAP = """<fbc:listOfUserDefinedConstraints><fbc:userDefinedConstraint/>
</fbc:listOfUserDefinedConstraints>"""


@pytest.mark.parametrize(
    ("suffix", "contents", "message"),
    [
        (".json", JSON.replace('"left"', '"right"'), "more than one reaction is called 'right'"),
        (".json", JSON.replace('"id": "m"', '"id": "n"'), "'uptake': 'm' is not in the list"),
        (".json", JSON.replace("-2.0", "NaN"), "'left': 'lower_bound' must be a number"),
        (".json", JSON.replace('"m": 1.0', '"m": 1e999999999'), "'m' must be a finite number"),
        (".json", JSON.replace('"m": 1.0', '"m": ' + "9" * 5000), "'m' must be a finite number"),
        (".json", JSON.replace("upper_", ""), "'upper_bound' must be a number, but is missing"),
        (".json", JSON.replace("-2.0", "-2,0"), r"line \d+, column"),
        (".json", json.dumps(json.loads(JSON) | {"constraints": [1]}), "from_cobra"),
        (".json", "[" * 100_000, "nested too deeply"),
        (".mps", MPS.replace("UP set left 6", "BV set right"), "non-convex: 'right'"),
        (".mps", MPS.replace("RHS\n", "RHS\n set balanc 1\n"), "would be lost.*balanc"),
        (".mps", MPS.replace("left balance -1", "left balance 1e-14"), "would be lost"),
        (".lp", LP.replace("end", "general\n left\nend"), "non-convex: 'left'"),
        (".xml", XML.replace('value="6"', 'value="6,5"'), "line 14: .*value"),
        (".xml", XML.replace('stoichiometry="1"', 'stoichiometry="x"'), "line 20"),
        (".xml", XML.replace('species="m"', 'species="n"'), "line 20: 'n' is not a species"),
        (".xml", XML.replace('Bound="ten"', 'Bound="nine"'), "line 18: the bound 'nine'"),
        (".xml", XML.replace("version2", "version3").replace("</model>", CAP + "</model>"), "user"),
        (".xml", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "may not declare entities"),
        (".xml", "<a>" * 100_000, "nested more than"),
        (".mat", mat(a=MODEL, b=MODEL), "several models, 'a', 'b'"),
        (".mat", mat(x=[1]), "no struct with a field S"),
        (".mat", mat(model=MODEL | {"lb": [0, 0]}), "lb must have length 3"),
        (".mat", mat(model=MODEL | {"S": [[1j, 0, 0]]}), "S must be a matrix of real numbers"),
        (".mat", mat(model=MODEL | {"C": [[1, 0, 0]], "d": 1}), "no field dsense"),
        (".mat", mat(model=MODEL | {"csense": "X"}), "csense must hold one of E, L and G"),
        (".mat", b"MATLAB 7.3 MAT-file".ljust(600), "save -v7"),
        (".npz", npz(Aeq=S, beq=0, lb=LB), "it holds 'Aeq', 'beq'"),
        (".npz", npz(lb=LB, names=np.array(NAMES, dtype=object)), "Python objects"),
        (".npz", npz(A=np.empty((10**12, 0)), b=0), "past hnr's limit"),
        (
            ".npz",
            npz(lb=LB, b=0, **{"A.data": [1], "A.indices": [9], "A.indptr": [0, 1]}),
            "damaged",
        ),
    ],
    ids=lambda value: value if len(value) < 50 and isinstance(value, str) else "",
)
def test_faults_are_named(read, suffix, contents, message):
    with pytest.raises(InputError, match=message):
        read(contents, suffix)


def test_linear_programs_keep_ranges_and_extreme_coefficients(read):
    text = MPS.replace("BOUNDS", "RANGES\n set balance 2\nBOUNDS")
    body = read(text.replace("balance 1", "balance 1e-10").replace("-1\nRHS", "1e18\nRHS"), ".mps")
    assert body.A.toarray().tolist() == [[1e-10, -1, 1e18], [-1e-10, 1, -1e18]]
    assert body.b.tolist() == [2, 0]


def test_older_sbml(read):
    body = read(LEVEL_2, ".xml")
    assert (body.names, body.A_eq.toarray().tolist(), len(body.b)) == (["EX_a(e)"], [[-2]], 0)
    assert (body.lb.tolist(), body.ub.tolist()) == ([0], [7])
    body = read(FBC_1, ".xml")
    assert (body.lb.tolist(), body.ub.tolist()) == ([-1, 2], [3, 2])


@pytest.mark.parametrize(
    "contents",
    [
        mat(True, model=MODEL),
        mat(**MODEL),
        mat(Fork=MODEL | {"ub": [1, 1, 1]}, ForkModel=MODEL),
        mat(m=MODEL | {"S": np.int8(S), "lb": csc_array([LB]), "rxns": NAMES, "C": [], "x": {}}),
    ],
    ids=["compressed", "no struct", "beside its reconstruction", "other types"],
)
def test_mat_layouts(read, contents):
    body = read(contents, ".mat")
    assert_is_the_model(body)
    assert body.names == NAMES


def test_mat_coupling_rows_and_extra_variables(read):
    coupled = {"C": [[0, 1, 0], [0, 0, 1]], "d": [5, 1], "dsense": "LG", "D": [[1], [0]]}
    extra = {"E": [[2]], "evarlb": 0, "evarub": 4, "evars": "spare", "b": 3, "csense": "E"}
    body = read(mat(model=MODEL | coupled | extra), ".mat")
    assert body.names == [*NAMES, "spare"]
    assert (body.A_eq.toarray().tolist(), body.b_eq.tolist()) == ([[1, -1, -1, 2]], [3])
    assert (body.A.toarray().tolist(), body.b.tolist()) == ([[0, 1, 0, 1], [0, 0, -1, 0]], [5, -1])
    old = read(mat(model=MODEL | {"A": [*S, [0, 1, 0]], "b": [0, 5], "csense": "EL"}), ".mat")
    assert (old.A.toarray().tolist(), old.b.tolist()) == ([[0, 1, 0]], [5])


@pytest.mark.filterwarnings("error")
def test_no_damaged_size_or_type_crashes_the_mat_reader(read):
    whole, refused = FILES[".mat"], 0
    for place in range(128, len(whole), 4):
        try:
            read(whole[:place] + struct.pack("<i", 2**31 - 1) + whole[place + 4 :], ".mat")
        except InputError:
            refused += 1
    assert refused > 50


def test_bombs_inside_mat_and_npz(read, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10**5)
    np.savez_compressed(archive := BytesIO(), lb=np.zeros(10**5))
    bombs = {".mat": mat(True, model=MODEL, x=np.zeros(10**5)), ".npz": archive.getvalue()}
    for suffix, bomb in bombs.items():
        with pytest.raises(InputError, match="unpacked, it is past"):
            read(bomb, suffix)


def test_npz_header_that_claims_too_much(read):
    with zipfile.ZipFile(file := BytesIO(), "w") as archive, archive.open("A.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 3)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match="damaged"):
        read(file.getvalue(), ".npz")


@pytest.mark.parametrize("starts", [[0, 10**9, 0], [0, 0, -1], [1, 1], [0, 2], [], [0.0, 1.0]])
def test_sparse_parts_that_would_crash_scipy(read, starts):
    parts = {"A.data": [1.0], "A.indices": [0], "A.indptr": starts}
    with pytest.raises(InputError, match="the sparse matrix A is damaged"):
        read(npz(lb=LB, b=0, **parts), ".npz")


def test_sparse_npz_round_trip(read):
    original = hnr.Polytope(A_eq=csc_array(S), b_eq=0, lb=LB, ub=UB, names=NAMES)
    body = read(npz(**original.to_arrays()), ".npz")
    assert_is_the_model(body)
    assert issparse(body.A_eq)
