"""The H-representation of cdd and lrs: each row ``b -a`` stands for ``a @ x <= b``."""

import math
import re
from array import array
from collections.abc import Iterator

import numpy as np

from hnr import limits
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import InputError
from hnr.io.source import as_text, check_lines, quote

Line = tuple[int, str]

# lrs writes stars for a count of rows that it does not know yet; any other star starts a comment.
COMMENT = re.compile(r"(?!^\s*\*+\s+\d+\s+(?:integer|rational|real)\s*$)(?:^\s*\*|\s\*|[#%]).*")
HEADER = re.compile(r"(\d{1,30}|\*+)\s+(\d{1,30})(?:\s+(?:integer|rational|real))?", re.ASCII)
LONGEST_LINE = 32 * limits.VARIABLES
EQUALITY_OPTIONS = ("linearity", "equality", "partial_enum")


def parse(data: bytes) -> Polytope:
    """Return the polytope of a ``.ine`` file."""
    check_lines(data, 2 * limits.ROWS)  # rows may wrap
    lines = _lines(data)
    options: list[Line] = []
    for number, line in lines:
        keyword, *rest = line.split(maxsplit=1)
        if keyword == "begin" and (not rest or HEADER.fullmatch(rest[0])):
            header = (number, rest[0]) if rest else next(lines, (number, ""))
            break
        options.append((number, line))
    else:
        raise InputError("there is no line 'begin', so this is not a cdd or lrs file")
    rows = _matrix(header, lines)
    options.extend(lines)

    for number, line in options:
        if line in ("v-representation", "hull"):
            raise InputError(
                f"line {number}: the file lists vertices, not inequalities; "
                "convert it with cdd or lrs"
            )
        if line == "begin":
            raise InputError(f"line {number}: a second 'begin'; a file may hold one polytope")
    equal = _equalities(options, len(rows))
    A, b = 0.0 - rows[:, 1:], rows[:, 0]
    lb = 0 if any(line == "nonnegative" for _, line in options) else None
    if not equal.any():
        return Polytope(A, b, lb=lb)
    return Polytope(A[~equal], b[~equal], A_eq=A[equal], b_eq=b[equal], lb=lb)


def _lines(data: bytes) -> Iterator[Line]:
    """Yield the number and the lower-case text of each line that says something."""
    for number, line in enumerate(as_text(data), 1):
        if len(line) > LONGEST_LINE:
            limits.check(f"the length of line {number}", len(line), LONGEST_LINE)
        if "*" in line or "#" in line or "%" in line:
            line = COMMENT.sub("", line)
        if line := line.strip():
            yield number, line.lower()


def _matrix(header: Line, lines: Iterator[Line]) -> Array:
    """Read the rows up to 'end'. A row may wrap, but the next then starts on a new line."""
    first, text = header
    match = HEADER.fullmatch(text)
    if not match or int(match[2]) < 2:
        raise InputError(
            f"line {first}: expected the rows, columns (2 or more) and number type, "
            f"such as '6 4 integer', but found {quote(text)}"
        )
    stated, width = int(match[1].strip("*") or 0), int(match[2])
    limits.check(f"line {first}: the number of rows", stated, limits.ROWS)
    limits.check(f"line {first}: the number of variables", width - 1, limits.VARIABLES)

    values = array("d")
    start = number = first
    for number, line in lines:
        held = len(values) % width
        if line == "end" and not held:
            break
        numbers = [] if line == "end" else _numbers(number, line)
        if held and not 0 < len(numbers) <= width - held:
            raise InputError(f"line {start}: the row has {held} numbers, not {width}")
        if not held:
            start = number
            if len(numbers) > width and len(numbers) % width:
                raise InputError(f"line {start}: the row has {len(numbers)} numbers, not {width}")
        values.fromlist(numbers)
    else:
        raise InputError(f"line {number}: the file stops with no line 'end'")
    rows = np.frombuffer(values).reshape(-1, width)
    # Published files undercount their rows, and mean them all. Too few means that some are lost.
    if len(rows) < stated:
        raise InputError(f"line {first}: the header says {stated} rows, but there are {len(rows)}")
    return rows


def _numbers(number: int, line: str) -> list[float]:
    try:
        numbers = list(map(float, line.split()))
        if math.isfinite(sum(numbers)) and "_" not in line:
            return numbers
    except ValueError:
        pass
    return [_number(number, word) for word in line.split()]


def _number(number: int, word: str) -> float:
    """Return the float nearest to a decimal or a fraction."""
    top, slash, bottom = word.partition("/")
    try:
        value = int(top) / int(bottom) if slash else float(word)
    except OverflowError:
        value = math.inf
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if math.isnan(value) or "_" in word:
        raise InputError(f"line {number}: {quote(word)} is not a number such as 2, -0.5 or 1/3")
    if math.isinf(value):
        raise InputError(f"line {number}: {quote(word)} is too large for float64")
    return value


def _equalities(options: list[Line], rows: int) -> np.ndarray:
    """Return a mask of the rows that options such as ``linearity 2 1 5`` make equalities."""
    equal = np.zeros(rows, dtype=bool)
    for place, (number, line) in enumerate(options):
        keyword, *words = line.split()
        # Free text before 'begin' is a title, even if its first word is an option's.
        if keyword not in EQUALITY_OPTIONS or (words and words[0].isalpha()):
            continue
        for _, more in map(options.__getitem__, range(place + 1, len(options))):  # it may wrap
            if not "".join(more.split()).isdecimal():
                break
            words += more.split()
        listed = [_number(number, word) for word in words]
        if not listed or listed[0] != len(listed) - 1:
            raise InputError(f"line {number}: {keyword} takes a count, then that many row numbers")
        for row in listed[1:]:
            if not (row.is_integer() and 1 <= row <= rows):
                raise InputError(f"line {number}: there is no row {row:g}; the file has {rows}")
            equal[int(row) - 1] = True
    return equal
