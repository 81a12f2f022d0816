"""One column of numbers from a table, as R, pandas, a spreadsheet or a person saves it."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from hnr import limits
from hnr.checks import Array, StrPath
from hnr.errors import InputError
from hnr.io.cells import MISSING, is_missing, is_number, to_numbers
from hnr.io.rows import quoted
from hnr.io.source import as_text, blaming, check_lines, quote, read_bytes

Row = tuple[int, list[str]]

WHOLE_LINE = "\ud800"  # a separator that no decoded text holds
SEPARATORS = ("\t", ";", "|", ",", WHOLE_LINE, " ")  # the first of those that fit best is taken
# The layout is worked out from the first rows: as many as hold this much text, and at least these.
SAMPLED_CHARACTERS, SAMPLED_ROWS = 20_000, 30
COMMENT = re.compile(r"#(?![,;\t]|N/A|DIV/|NAME|NULL|NUM|REF|VALUE)")  # not a title or an error
# A bad value, not a title: an error code, infinity, digits with no word, or a remark and a decimal.
SPOILED = re.compile(r"#[A-Z/0]+[!?]|[-+]?(?i:inf|infinity)|\W*\d[\W\d]*|.*\s\d+[.,]\d+")
UNIT = re.compile(r"\s*([(\[].*[)\]]|-?)\s*")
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
    above: list[list[str]]  # the title, the header and so on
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
        cells = [row[column] for _, row in self.rows if column < len(row)]
        cells = [cell.strip() for cell in cells if is_number(cell)]
        try:
            numbers = to_numbers(cells, range(len(cells)), ".,")
        except InputError:
            return False
        return bool(cells and (numbers % 1 == 0).all() and (numbers[1:] > numbers[:-1]).all())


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
        check_lines(data, 10 * limits.ROWS)
        layout = _best_layout(data, decimal)
        chosen = _choose(layout, column)
        name, missing = layout.name(chosen), 0
        values = _read_plain(data, layout, chosen, decimal)
        if values is None:
            cells, lines, missing = _collect(data, layout, chosen)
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


def _first_rows(data: bytes, separator: str) -> list[Row]:
    rows, size = [], 0
    for number, row in _rows(data, separator):
        rows.append((number, row))
        size += len(row) + sum(map(len, row))
        if size > SAMPLED_CHARACTERS and len(rows) >= SAMPLED_ROWS:
            break
    return rows


def _best_layout(data: bytes, decimal: str | None) -> _Layout:
    """Split at the separator that gives the most rows of numbers."""
    layouts, failures = {}, []
    for separator in SEPARATORS:
        try:
            layouts[separator] = _layout(separator, _first_rows(data, separator))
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
    table = [row for _, row in rows]
    narrowest = 1 if separator == WHOLE_LINE else 2
    numbered = [row for row in table if len(row) >= narrowest and any(map(is_number, row))]
    width = max(Counter(map(len, numbered)).items(), key=lambda pair: pair[::-1], default=[0])[0]
    columns = zip(*(row for row in numbered if len(row) == width), strict=True)
    numeric = [j for j, cells in enumerate(columns) if _mostly_numbers(cells)]
    start = _first_data(table, numeric, width)
    layout = _Layout(separator, table[:start], [], rows[start:], width, numeric, len(numbered))
    below = replace(layout, rows=rows[start + 1 :])
    if width > 1 and not table[start][0] and not start and below.counts_rows(0):
        # pandas heads unnamed columns with numbers, and its index with nothing.
        layout = replace(below, above=table[:1])
    titles = [row for row in layout.above if not all(map(UNIT.fullmatch, row))]
    header = [cell.strip() for cell in titles[-1]] if titles else []
    if len(header) == width - 1 and separator in " \t" and layout.counts_rows(0):
        header.insert(0, "")  # R's write.table gives no title to its row names
    if len(header) <= numeric[-1] or len(header) < narrowest:
        return layout
    return replace(layout, header=header, width=max(width, len(header)))


def _mostly_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return bool(present) and 2 * sum(map(is_number, present)) >= len(present)


def _first_data(table: list[list[str]], numeric: list[int], width: int) -> int:
    """Return the place of the first row of data, given the columns that hold numbers."""

    def slots(place: int) -> list[str]:
        row = table[place] if place >= 0 and len(table[place]) >= min(width, 2) else []
        return [row[j].strip() for j in numeric if j < len(row)]

    def is_clean(cells: list[str]) -> bool:
        return any(cells) and all(is_number(cell) or is_missing(cell) for cell in cells)

    def is_header(cells: list[str]) -> bool:
        return len(cells) == len(numeric) and all(cells) and not any(map(is_number, cells))

    for start in range(len(table)):
        if is_clean(slots(start)) and any(map(is_number, slots(start))):
            break
    else:
        raise InputError("it holds no column of numbers")
    # Rows at the top with missing or spoiled values must not pass for the header.
    while cells := slots(start - 1):
        spoiled = any(cells) and all(SPOILED.fullmatch(c) or is_missing(c) for c in cells)
        if not (
            spoiled
            or is_clean(cells)
            or (any(map(is_number, cells)) and is_header(slots(start - 2)))
        ):
            break
        start -= 1
    return start


def _choose(layout: _Layout, column: str | None) -> int:
    if column is None:
        return next((j for j in layout.numeric if not layout.counts_rows(j)), layout.numeric[-1])
    # A line of units may lie between the names and the data.
    headers = [layout.header, *(row for row in layout.above[-2:] if len(row) == layout.width)]
    for header, fold in product(headers, (str.strip, lambda name: name.strip().casefold())):
        matches = [j for j, name in enumerate(header) if fold(name) == fold(column)]
        if len(matches) > 1:
            raise InputError(f"several columns are called {quote(column)}; give a position")
        if matches:
            return matches[0]
    if column in map(str, range(1, layout.width + 1)):
        return int(column) - 1
    names = [layout.name(j) for j in range(layout.width)]
    raise InputError(f"there is no column {quote(column)}, only {quoted(names)}")


def _read_plain(data: bytes, layout: _Layout, column: int, decimal: str | None) -> Array | None:
    """Return a column at NumPy's speed, if every row is whole and its numbers plain; else None."""
    if decimal == "," or layout.separator == ";":  # a point may then group thousands
        return None
    # A number in the first cell rules out comments and totals.
    kinds = [(f"f{j}", float if j in (0, column) else "U1") for j in range(layout.width)]
    try:
        table = np.loadtxt(
            as_text(data),
            kinds,
            comments=None,
            delimiter=None if layout.separator in (" ", WHOLE_LINE) else layout.separator,
            skiprows=layout.rows[0][0] - 1,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    values = table[f"f{column}"].copy()
    return values if np.isfinite(values).all() else None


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
