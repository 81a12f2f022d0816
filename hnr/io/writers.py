"""Write draws as CSV, ``.npy`` or ``.npz``, block by block and in constant memory."""

import csv
from collections.abc import Callable, Iterable, Sequence
from io import StringIO
from typing import IO, TypeAlias

import numpy as np

from hnr.checks import Array
from hnr.io._decimal import format_rows

# Each writer takes the file, the blocks of rows, the names of the columns and the count of rows.
Writer: TypeAlias = Callable[[IO[bytes], Iterable[Array], Sequence[str], int], None]

TEXT_VALUES = 2**14  # formatted at a time, so that the text stays in cache
FORMULA_STARTS = ("=", "+", "-", "@")


def csv_header(names: Sequence[str]) -> bytes:
    """Return a line of names that a spreadsheet will take as text, never as formulas."""
    cells = [f"'{name}" if name.lstrip().startswith(FORMULA_STARTS) else name for name in names]
    # Some spreadsheets split at semicolons or tabs, which could lay a formula bare.
    risky = any(";" in name or not name.isprintable() for name in names)
    line = StringIO()
    writer = csv.writer(
        line, quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL, lineterminator="\n"
    )
    writer.writerow(cells)
    return line.getvalue().encode(errors="backslashreplace")


def write_csv(file: IO[bytes], blocks: Iterable[Array], names: Sequence[str], rows: int) -> None:
    """Write a header of names, then each value with the fewest digits that give it exactly."""
    file.write(csv_header(names))
    step = max(1, TEXT_VALUES // len(names))
    for block in blocks:
        for start in range(0, len(block), step):
            file.write(format_rows(np.ascontiguousarray(block[start : start + step], dtype=float)))


def write_npy(file: IO[bytes], blocks: Iterable[Array], names: Sequence[str], rows: int) -> None:
    """Write one array, ``(rows, len(names))``."""
    header = {"descr": "<f8", "fortran_order": False, "shape": (rows, len(names))}
    np.lib.format.write_array_header_1_0(file, header)
    for block in blocks:
        file.write(np.ascontiguousarray(block, dtype="<f8").ravel().view(np.uint8).data)


def write_npz(file: IO[bytes], blocks: Iterable[Array], names: Sequence[str], rows: int) -> None:
    """Write an archive of the arrays ``draws`` and ``names``."""
    from zipfile import ZipFile

    with ZipFile(file, "w") as archive:
        with archive.open("draws.npy", "w", force_zip64=True) as member:
            write_npy(member, blocks, names, rows)
        with archive.open("names.npy", "w", force_zip64=True) as member:
            np.save(member, np.array(names, dtype=str))


WRITERS: dict[str, Writer] = {".csv": write_csv, ".npy": write_npy, ".npz": write_npz}
