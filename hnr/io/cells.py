"""Numbers as spreadsheets write them: with either decimal mark, grouped digits, or missing."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hnr.checks import Array
from hnr.errors import InputError
from hnr.io.source import quote

MISSING = frozenset(["", "-", ".", "?", "#n/a", "<na>", "n/a", "na", "nan", "none", "null"])
# Currency signs say nothing about the value. Typeset minus signs and spaces become plain ones.
TIDY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '", "$€£¥")
NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
UNGROUPED = {mark: re.compile(rf"[-+eE0-9{mark}\n]*") for mark in ".,"}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either decimal mark."""
    text = cell.translate(TIDY).strip()
    return any(pattern.fullmatch(text) for pattern in NUMBER.values())


def to_numbers(cells: list[str], lines: Sequence[int], marks: str) -> Array:
    """Return the values of cells that are not missing, read with whichever of `marks` fits all.

    `lines` holds the line number of each cell. If both marks fit, they must agree.
    """
    readings = {mark: _read(cells, mark) for mark in marks}
    fitting = [values for values in readings.values() if len(values) == len(cells)]
    if not fitting:
        at = max(map(len, readings.values()))
        others = " written like those above it" if is_number(cells[at]) and at else ""
        raise InputError(f"line {lines[at]}: {quote(cells[at])} is not a number{others}")
    values, other = fitting[0], fitting[-1]
    if (values != other).any():
        at = int(np.argmax(values != other))
        raise InputError(
            f"line {lines[at]}: {quote(cells[at])} could be {values[at]:g} or {other[at]:g}; "
            "say which with --decimal . or --decimal ,"
        )
    if not np.isfinite(values).all():
        at = int(np.argmin(np.isfinite(values)))
        raise InputError(f"line {lines[at]}: {quote(cells[at])} is too large for float64")
    return values


def _read(cells: list[str], mark: str) -> Array:
    """Return the values of the cells up to the first that is no number with this decimal mark."""
    if UNGROUPED[mark].fullmatch("\n".join(cells)):  # the usual case, at the speed of float()
        plain = cells if mark == "." else (cell.replace(",", ".") for cell in cells)
        with suppress(ValueError):
            return np.fromiter(map(float, plain), float, len(cells))
    values = []
    for cell in cells:
        text = cell.translate(TIDY).strip()
        if not NUMBER[mark].fullmatch(text):
            break
        values.append(float(text.translate(PLAIN[mark])))
    return np.array(values)
