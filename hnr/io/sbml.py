"""Flux models in SBML, with bounds from the fbc package or from COBRA's older kinetic laws."""

import math
import re
from typing import Any
from xml.parsers import expat

from hnr import extras
from hnr.bodies.polytope import Polytope
from hnr.errors import InputError
from hnr.io.rows import between, positions, sparse_matrix
from hnr.io.source import as_text, quote

ESCAPE = re.compile(r"__(\d{1,5})__")  # how COBRA writes a character that an SBML id cannot hold
DEEPEST = 200  # libSBML recurses on elements, and would overflow its stack
REMARKS = ("annotation", "notes")


def parse(data: bytes) -> Polytope:
    """Return the steady-state fluxes of an SBML file, named as cobrapy names them."""
    libsbml = extras.require("libsbml", "sbml")
    document = libsbml.readSBMLFromString(_bare(as_text(data).read().lstrip()))
    model = document.getModel()
    if model is None:
        raise InputError("it holds no SBML model")
    _check_numbers(document, libsbml)
    fbc = model.getPlugin("fbc")
    if fbc and fbc.getPackageVersion() > 2 and fbc.getNumUserDefinedConstraints():
        raise InputError("hnr cannot read fbc's user-defined constraints")

    reactions, species = list(model.getListOfReactions()), list(model.getListOfSpecies())
    column_of = positions("reaction", (reaction.getId() for reaction in reactions))
    row_of = positions("species", (one.getId() for one in species))
    # A species on the boundary need not be in balance.
    slack = [math.inf if one.getBoundaryCondition() else 0.0 for one in species]
    parameters = {one.getId(): one.getValue() for one in model.getListOfParameters()}
    computed = {one.getSymbol() for one in model.getListOfInitialAssignments()}
    computed |= {rule.getVariable() for rule in model.getListOfRules()}
    computed.discard("")
    parameters = {name: value for name, value in parameters.items() if name not in computed}

    entries, bounds = [], [_bounds(reaction, parameters) for reaction in reactions]
    for column, reaction in enumerate(reactions):
        for sign, side in ((-1, reaction.getListOfReactants()), (1, reaction.getListOfProducts())):
            for term in side:
                name, value = term.getSpecies(), term.getStoichiometry()
                formula = term.isSetStoichiometryMath() or (computed and term.getId() in computed)
                if name not in row_of or formula or not math.isfinite(value):
                    cause = "has no plain coefficient" if name in row_of else "is not a species"
                    raise InputError(f"line {term.getLine()}: {quote(name)} {cause}")
                entries.append((row_of[name], column, sign * value))
    for bound in fbc.getListOfFluxBounds() if fbc else ():  # fbc version 1
        if bound.getReaction() not in column_of or math.isnan(bound.getValue()):
            raise InputError(f"line {bound.getLine()}: the bound needs a reaction and a value")
        pair = bounds[column_of[bound.getReaction()]]
        if not bound.getOperation().startswith("less"):
            pair[0] = bound.getValue()
        if not bound.getOperation().startswith("greater"):
            pair[1] = bound.getValue()

    names = [ESCAPE.sub(lambda m: chr(int(m[1])), name).removeprefix("R_") for name in column_of]
    matrix = sparse_matrix(entries, len(species), len(reactions))
    lb, ub = ([pair[side] for pair in bounds] for side in (0, 1))
    return between(matrix, [-limit for limit in slack], slack, lb, ub, names)


def _bare(text: str) -> str:
    """Return the XML with its remarks emptied, since libSBML spends most of its time on them.

    XML that is malformed, or could exhaust libSBML's stack or memory, is refused.
    """
    data, parser = text.encode(), expat.ParserCreate("utf-8")
    kept: list[bytes] = []
    depth = copied = remark = 0  # `remark` is the depth of the one that is open, if any
    first = None  # where the first element inside that remark starts

    def refuse(cause: str) -> None:
        raise InputError(f"line {parser.CurrentLineNumber}: {cause}")

    def enter(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, remark, first
        depth += 1
        if depth > DEEPEST:
            refuse(f"elements are nested more than {DEEPEST} deep")
        if remark:
            first = first or parser.CurrentByteIndex
        elif name in REMARKS:
            remark = depth

    def leave(name: str) -> None:
        nonlocal depth, remark, first, copied
        if depth == remark:
            if first:
                last = parser.CurrentByteIndex
                kept.append(data[copied:first] + b"\n" * data.count(b"\n", first, last))
                copied = last
            remark, first = 0, None
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.EntityDeclHandler = lambda *_: refuse("SBML may not declare entities")
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise InputError(f"line {error.lineno}: bad XML: {expat.ErrorString(error.code)}") from None
    return b"".join([*kept, data[copied:]]).decode()


def _check_numbers(document: Any, libsbml: Any) -> None:
    """Refuse a value that libSBML replaced by a default. Published models break harmless rules."""
    for error in map(document.getError, range(document.getNumErrors())):
        text = " ".join(error.getMessage().split())
        unread = error.getErrorId() == libsbml.XMLAttributeTypeMismatch
        if error.isFatal() or (unread and re.search("stoichiometry|value|boundary|revers", text)):
            raise InputError(f"line {error.getLine()}: {text}")


def _bounds(reaction: Any, parameters: dict[str, float]) -> list[float]:
    """Return a reaction's bounds. Where none is stated, only its reversibility limits it."""
    bounds = [-math.inf if reaction.getReversible() else 0.0, math.inf]
    fbc, law = reaction.getPlugin("fbc"), reaction.getKineticLaw()
    references = (fbc.getLowerFluxBound(), fbc.getUpperFluxBound()) if fbc else ("", "")
    for side, (name, local) in enumerate(
        zip(references, ("LOWER_BOUND", "UPPER_BOUND"), strict=True)
    ):
        if name:
            bounds[side] = parameters.get(name, math.nan)
        elif law is not None and (parameter := law.getParameter(local)) is not None:
            bounds[side] = parameter.getValue() if parameter.isSetValue() else math.nan
        if math.isnan(bounds[side]):
            raise InputError(
                f"line {reaction.getLine()}: the bound {quote(name or local)} of "
                f"{quote(reaction.getId())} is not a parameter with a plain value"
            )
    return bounds
