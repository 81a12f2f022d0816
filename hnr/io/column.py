"""One column of numbers from a table, as R, pandas, a spreadsheet or a person saves it."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hnr.checks import Array
from hnr.errors import InputError
from hnr.io.cells import MISSING, is_missing, is_number, to_numbers
from hnr.io.rows import quoted
from hnr.io.source import StrPath, as_text, blaming, quote, read_bytes

Row = tuple[int, list[str]]

WHOLE_LINE = "\ud800"  # a separator that no decoded text holds
SEPARATORS = ("\t", ";", "|", ",", WHOLE_LINE, " ")  # the first of those that fit best is taken
SAMPLED_ROWS = 1000  # the layout is worked out from these
COMMENT = re.compile(r"#(?![,;\t]|N/A|DIV/|NAME|NULL|NUM|REF|VALUE)")  # not a title or an error
SPOILED = re.compile(r"[\W_]*\d[\W\d_]*")
TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """The `values` of a column, and the count of `missing` ones that were skipped.

    `others` names the table's other columns of numbers.
    """

    name: str
    values: Array
    missing: int
    others: list[str]


@dataclass(frozen=True)
class _Layout:
    """Where the data start, what the columns are called, and which hold numbers."""

    separator: str
    header: list[str]
    rows: list[Row]
    width: int
    numeric: list[int]
    score: int  # the rows that hold a number

    def name(self, column: int) -> str:
        title = self.header[column] if column < len(self.header) else ""
        return title or f"column {column + 1}"

    def counts_rows(self, column: int) -> bool:
        """Tell whether a column only numbers the rows."""
        cells = [row[column].strip() for _, row in self.rows if column < len(row)]
        if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
            return False
        numbers = list(map(int, cells))
        return numbers == sorted(set(numbers))


def read_column(path: StrPath, column: str | None = None, decimal: str | None = None) -> Column:
    """Read one column of a CSV file, skipping titles, comments, blank rows and missing values.

    Parameters
    ----------
    path
        The file, which may be gzipped.
    column
        A name from the header, or a position from 1. By default it is the first column of
        numbers that does not just number the rows.
    decimal
        ``"."`` or ``","``. It is needed only where the file could be read both ways.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rain.csv")
    ...     _ = path.write_text("day;mm\\nMon;0,5\\nTue;NA\\nWed;12\\n")
    ...     read_column(path)
    Column(name='mm', values=array([ 0.5, 12. ]), missing=1, others=[])
    """
    with blaming(path):
        data = read_bytes(path)
        layout = _best_layout(data, decimal)
        chosen = _choose(layout, column)
        cells, lines, missing = _collect(data, layout, chosen)
        name = layout.name(chosen)
        if not cells:
            raise InputError(f"{quote(name)} has no values")
        values = to_numbers(cells, lines, decimal or _marks(layout.separator, cells))
    return Column(name, values, missing, [layout.name(j) for j in layout.numeric if j != chosen])


def _rows(data: bytes, separator: str) -> Iterator[Row]:
    """Yield the line number and cells of each row that is not blank or a comment."""
    padding = " \n" if separator == "\t" else " \t\n"
    lines = (
        "" if line[0] == "#" and COMMENT.match(line) else line.strip(padding)
        for line in as_text(data)
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(row) or row == [""]:  # pandas writes a missing value of a lone column as ""
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _best_layout(data: bytes, decimal: str | None) -> _Layout:
    """Split at the separator that gives the most rows of numbers."""
    layouts, failures = {}, []
    for separator in SEPARATORS:
        try:
            layouts[separator] = _layout(
                separator, list(islice(_rows(data, separator), SAMPLED_ROWS))
            )
        except InputError as error:
            failures.append(error)
    if not layouts:
        raise failures[0]
    best = max(layouts.values(), key=lambda layout: layout.score)
    commas, whole = layouts.get(","), layouts.get(WHOLE_LINE)
    if not (
        commas and whole and best.separator in (",", WHOLE_LINE) and whole.score >= commas.score
    ):
        return best
    # Each line, such as 3,5, is one number or two. The header and the lines with no comma tell.
    one = whole.score > commas.score or (bool(whole.header) and not commas.header)
    two = bool(commas.header)
    if decimal == "," or (one and not two):
        return whole
    if decimal == "." or (two and not one):
        return commas
    number, row = commas.rows[0]
    raise InputError(
        f"line {number}: {quote(','.join(row))} could be one number or several; "
        "say which with --decimal , or --decimal ."
    )


def _layout(separator: str, rows: list[Row]) -> _Layout:
    """Find the table among the first rows of a file, below any title."""
    narrowest = 1 if separator == WHOLE_LINE else 2
    numbered = [row for _, row in rows if len(row) >= narrowest and any(map(is_number, row))]
    if not numbered:
        raise InputError("it holds no column of numbers")
    width = Counter(map(len, reversed(numbered))).most_common(1)[0][0]
    full = [row for row in numbered if len(row) == width]
    present = (
        [cell for cell in cells if not is_missing(cell)] for cells in zip(*full, strict=True)
    )
    numeric = [
        j
        for j, cells in enumerate(present)
        if cells and 2 * sum(map(is_number, cells)) >= len(cells)
    ]

    def is_data(row: list[str]) -> bool:
        cells = [row[j] for j in numeric if j < len(row)]
        known = [cell for cell in cells if not is_missing(cell)]
        return all(map(is_number, known)) and any(cells) and len(row) >= min(width, 2)

    start = next(
        (i for i, (_, row) in enumerate(rows) if is_data(row) and any(map(is_number, row))), None
    )
    if start is None:
        raise InputError("it holds no column of numbers")
    while start and is_data(rows[start - 1][1]):  # missing values at the top
        start -= 1
    # Above those may lie spoiled rows, which must not pass for the header.
    while start and _is_spoiled(rows[start - 1][1], numeric):
        start -= 1
    layout = _Layout(separator, [], rows[start + 1 :], width, numeric, len(numbered))
    if width > 1 and not rows[start][1][0] and layout.rows and layout.counts_rows(0):
        start += 1  # pandas heads unnamed columns with numbers, and its index with nothing
    header = [cell.strip() for cell in rows[start - 1][1]] if start else []
    if len(header) == width - 1 > 0 and layout.counts_rows(0) and separator in " \t":
        header.insert(0, "")  # R's write.table gives no title to its row names
    if len(header) <= max(numeric) or len(header) < min(width, 2):
        header = []
    return replace(layout, header=header, rows=rows[start:], width=max(width, len(header)))


def _is_spoiled(row: list[str], numeric: list[int]) -> bool:
    """Tell whether a row has, where numbers belong, some digits and never a word."""
    cells = [row[j] for j in numeric if j < len(row) and not is_missing(row[j])]
    return bool(cells) and len(row) > max(numeric) and all(map(SPOILED.fullmatch, cells))


def _choose(layout: _Layout, column: str | None) -> int:
    if column is None:
        return next((j for j in layout.numeric if not layout.counts_rows(j)), layout.numeric[-1])
    for fold in (str.strip, lambda name: name.strip().casefold()):
        matches = [j for j, name in enumerate(layout.header) if fold(name) == fold(column)]
        if len(matches) > 1:
            raise InputError(f"several columns are called {quote(column)}; give a position")
        if matches:
            return matches[0]
    if column.isdecimal() and 1 <= int(column) <= layout.width:
        return int(column) - 1
    names = [layout.name(j) for j in range(layout.width)]
    raise InputError(f"there is no column {quote(column)}, only {quoted(names)}")


def _collect(data: bytes, layout: _Layout, column: int) -> tuple[list[str], Sequence[int], int]:
    """Return a column's cells but for missing ones, their lines, and the count of missing ones."""
    cells, lines, missing = [], array("q"), 0
    first, width, header = layout.rows[0][0], layout.width, layout.header
    for number, row in _rows(data, layout.separator):
        if number < first or row == header:  # files that were joined repeat their header
            continue
        if len(row) != width:
            if any(row[width:]) or (len(row) < width and layout.separator == " "):
                raise InputError(f"line {number}: the row has {len(row)} cells, not {width}")
            row += [""] * (width - len(row))
        cell = row[column].strip()
        if cell.lower() in MISSING:
            missing += 1
        else:
            cells.append(cell)
            lines.append(number)
            last = row
    if (
        cells
        and TOTAL.fullmatch(last[0])
        and column
        and not any(TOTAL.fullmatch(row[0]) for _, row in layout.rows[:-1])
    ):
        raise InputError(
            f"line {lines[-1]}: {quote(last[0])} looks like a summary, not a value; delete the row"
        )
    return cells, lines, missing


def _marks(separator: str, cells: list[str]) -> str:
    """Return the decimal marks that the cells may use."""
    text = "".join(cells)
    if "," not in text:
        return ".," if separator == ";" else "."
    # Semicolons are the separator of the countries that write decimal commas.
    return "," if separator == ";" and "." not in text else ".,"
