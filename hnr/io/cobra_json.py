"""COBRA models in JSON, as cobrapy and the BiGG database write them."""

import json
import math
import re
from typing import Any

from hnr import limits
from hnr.bodies.polytope import Polytope
from hnr.errors import InputError
from hnr.io.rows import between, positions, quoted, sparse_matrix
from hnr.io.source import as_text, quote

# JSON has no comments, but people add them. No line of true JSON can start as these do.
COMMENT = re.compile(r"^[ \t]*+(?://|#).*", re.MULTILINE)
# Where forks of cobrapy keep constraints beyond S v = 0. To drop them would change the set.
FOREIGN_CONSTRAINTS = ("constraints", "variables", "user_defined_constraints")


def parse(data: bytes) -> Polytope:
    """Return the fluxes ``S v = 0``, ``lb <= v <= ub`` of a COBRA ``.json`` file."""
    if len(data) > limits.ROWS:  # each item costs Python about 70 bytes, however short its text
        limits.check("the number of items", sum(map(data.count, b",[{")), 3 * limits.ROWS)
    try:
        model = json.loads(COMMENT.sub("", as_text(data).read()), parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a COBRA model") from None
    reactions = _records(model, "reactions")
    names = list(positions("reaction", (reaction["id"] for reaction in reactions)))
    metabolites = _records(model, "metabolites")
    row_of = positions("metabolite", (metabolite["id"] for metabolite in metabolites))
    if foreign := [key for key in FOREIGN_CONSTRAINTS if model.get(key)]:
        raise InputError(
            f"hnr cannot read the model's {quoted(foreign)}; load it with the package that "
            "wrote it, and use Polytope.from_cobra"
        )

    entries, lb, ub = [], [], []
    for column, (name, reaction) in enumerate(zip(names, reactions, strict=True)):
        try:
            lb.append(_number("lower_bound", reaction.get("lower_bound"), infinite=True))
            ub.append(_number("upper_bound", reaction.get("upper_bound"), infinite=True))
            if not isinstance(reaction.get("metabolites"), dict):
                raise InputError("'metabolites' must map ids to coefficients")
            for metabolite, value in reaction["metabolites"].items():
                if metabolite not in row_of:
                    raise InputError(f"{quote(metabolite)} is not in the list of metabolites")
                entries.append((row_of[metabolite], column, _number(metabolite, value)))
        except InputError as error:
            raise InputError(f"reaction {quote(name)}: {error}") from None
    return between(sparse_matrix(entries, len(row_of), len(names)), 0, 0, lb, ub, names)


def _records(model: Any, key: str) -> list[dict[str, Any]]:
    records = model.get(key) if isinstance(model, dict) else None
    if not isinstance(records, list):
        raise InputError(f"there is no list of {key!r}, so this is not a COBRA model")
    for index, record in enumerate(records):
        if not isinstance(record, dict) or not isinstance(record.get("id"), str):
            raise InputError(f"{key}[{index}] has no text as its 'id'")
    return records


def _number(name: str, value: Any, *, infinite: bool = False) -> float:
    """Return a number, which may be text: that is how cobrapy writes an infinite bound."""
    try:
        number = float(value) if isinstance(value, float | str) else math.nan
    except ValueError:
        number = math.nan
    if math.isfinite(number) or (infinite and math.isinf(number)):
        return number
    found = "missing" if value is None else quote(value)
    raise InputError(
        f"{quote(name)} must be a{'' if infinite else ' finite'} number, but is {found}"
    )
