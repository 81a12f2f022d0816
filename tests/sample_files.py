"""One small flux model, in every format that hnr reads.

The fluxes are uptake = left + right, with uptake in [0, 10], left in [-2, 6] and right >= 0.
"""

import json
from io import BytesIO

import numpy as np
from scipy.io import savemat
from scipy.sparse import csc_array

NAMES = ["uptake", "left", "right"]
S, LB, UB = [[1.0, -1.0, -1.0]], [0.0, -2.0, 0.0], [10.0, 6.0, np.inf]

INE = """\
fork
H-representation
linearity 1 1
begin
6 4 rational
0 1 -1 -1
0 1 0 0
5 -1/2 0 0
2 0 1 0
6 0 -1 0
0 0 0 1
end
"""
MPS = """\
NAME fork
ROWS
 N cost
 E balance
COLUMNS
 uptake cost 1 balance 1
 left balance -1
 right balance -1
RHS
BOUNDS
 UP set uptake 10
 LO set left -2
 UP set left 6
ENDATA
"""
LP = """\
minimize
 cost: uptake
subject to
 balance: uptake - left - right = 0
bounds
 uptake <= 10
 -2 <= left <= 6
end
"""
JSON = json.dumps(
    {
        "genes": [],
        "metabolites": [{"id": "m", "compartment": "c"}],
        "reactions": [
            {"id": name, "metabolites": {"m": s}, "lower_bound": lb, "upper_bound": str(ub)}
            for name, s, lb, ub in zip(NAMES, S[0], LB, UB, strict=True)
        ],
    },
    indent=1,
)


def _reaction(name, side, lower, upper):
    return f"""\
<reaction id="R_{name}" reversible="true" fast="false"
 fbc:lowerFluxBound="{lower}" fbc:upperFluxBound="{upper}">
<listOf{side}><speciesReference species="m" stoichiometry="1" constant="true"/></listOf{side}>
</reaction>"""


XML = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1"
 xmlns:fbc="http://www.sbml.org/sbml/level3/version1/fbc/version2" fbc:required="false">
<model id="fork" fbc:strict="true">
<notes><p>a<br/>
</p></notes><annotation/><listOfSpecies>
<species id="m" compartment="c" boundaryCondition="false" constant="false"
 hasOnlySubstanceUnits="false"/>
</listOfSpecies>
<listOfParameters>
<parameter id="zero" value="0" constant="true"/>
<parameter id="ten" value="10" constant="true"/>
<parameter id="back" value="-2" constant="true"/>
<parameter id="six" value="6" constant="true"/>
<parameter id="free" value="INF" constant="true"/>
</listOfParameters>
<listOfReactions>
{_reaction("uptake", "Products", "zero", "ten")}
{_reaction("left", "Reactants", "back", "six")}
{_reaction("right", "Reactants", "zero", "free")}
</listOfReactions>
</model>
</sbml>
"""
MODEL = {"S": csc_array(S), "lb": LB, "ub": UB, "rxns": np.array(NAMES, dtype=object)}
TEXTS = {".ine": INE, ".mps": MPS, ".lp": LP, ".json": JSON, ".xml": XML}


def mat(compressed=False, **variables):
    savemat(file := BytesIO(), variables, do_compression=compressed)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := BytesIO(), **arrays)
    return file.getvalue()


FILES = {
    **{suffix: text.encode() for suffix, text in TEXTS.items()},
    ".mat": mat(model=MODEL),
    ".npz": npz(A_eq=S, b_eq=0, lb=LB, ub=UB, names=NAMES),
}


def assert_is_the_model(body):
    inside = [[0, 0, 0], [10, 6, 4], [10, -2, 12], [0, -2, 2]]
    outside = [[1, 0, 0], [10.1, 6, 4.1], [10, 6.1, 3.9], [0, -2.1, 2.1], [1, 2, -1], [-1, -2, 1]]
    assert body.contains(inside).all()
    assert not body.contains(outside).any()
