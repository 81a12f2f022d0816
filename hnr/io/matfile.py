"""The few kinds of array that a model needs from a MAT-file of versions 5 to 7.

`scipy.io.loadmat` can crash the interpreter on a damaged file, has no limit on what it unpacks,
and decodes every annotation. Here an array is decoded only on request, with each size checked.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from hnr import limits
from hnr.bodies.storage import compressed_rows
from hnr.errors import InputError
from hnr.io.source import CHUNK_BYTES, check_size, quote

Element = tuple[int, memoryview]

HEADER_BYTES = 128
# The types of data elements, and the classes of arrays, as MathWorks numbers them.
MATRIX, COMPRESSED = 14, 15
NUMBERS = dict(zip((1, 2, 3, 4, 5, 6, 7, 9, 12, 13), "bBhHiIfdqQ", strict=True))
ENCODINGS = {1: "latin-1", 2: "latin-1", 4: "utf-16", 16: "utf-8", 17: "utf-16", 18: "utf-32"}
CELL, STRUCT, CHARACTERS, SPARSE, NUMERIC, OPAQUE = 1, 2, 4, 5, range(6, 16), 17
COMPLEX_FLAG = 0x800
DEEPEST_CELL = 2  # names are at times wrapped in a cell once too often


def variables(data: bytes) -> dict[str, "Variable"]:
    """Return the variables of a file by name."""
    if data.startswith(b"MATLAB 7.3"):
        raise InputError("this is a version 7.3 (HDF5) MAT-file; save it again with save -v7")
    order = {b"IM": "<", b"MI": ">"}.get(data[HEADER_BYTES - 2 : HEADER_BYTES])
    if order is None:
        raise InputError("it is not a binary MAT-file, as save -v7 writes them")
    found, total = {}, 0
    for kind, body in _elements(memoryview(data)[HEADER_BYTES:], order):
        if kind == COMPRESSED:
            unpacked = _inflate(body, total)
            total += len(unpacked)
            kind, body = next(_elements(unpacked, order), (0, body))
        variable = Variable((kind, body), order)
        found[variable.name] = variable
    return found


def _damaged(cause: str) -> InputError:
    return InputError(f"the MAT-file is cut short or damaged: {cause}")


def _inflate(packed: memoryview, earlier: int) -> memoryview:
    stream, result = zlib.decompressobj(), bytearray()
    step = CHUNK_BYTES // 64  # zlib unpacks this to at most 16 chunks
    try:
        for start in range(0, len(packed), step):
            result += stream.decompress(packed[start : start + step])
            check_size(earlier + len(result))
            if stream.eof:
                break
    except zlib.error as error:
        raise _damaged(str(error)) from None
    return memoryview(result)


def _elements(data: memoryview, order: str) -> Iterator[Element]:
    """Yield the type and the contents of each data element."""
    position = 0
    while position + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, position)
        if kind >> 16:  # up to four bytes may share the tag
            kind, size, start, position = kind & 0xFFFF, kind >> 16, position + 4, position + 8
        else:
            start = position + 8
            position = start + size + (0 if kind == COMPRESSED else -size % 8)
        if start + size > min(position, len(data)):
            raise _damaged("an element runs past its end")
        yield kind, data[start : start + size]


class Variable:
    """An array whose `name`, `kind` and `shape` are known, and whose contents are not yet read."""

    def __init__(self, element: Element, order: str, name: str | None = None) -> None:
        if element[0] != MATRIX:
            raise _damaged(f"an element of type {element[0]} stands where an array belongs")
        self._data, self._order = element[1], order
        self.name, self.kind = name or "", 0
        self.shape: tuple[int, ...] = (0, 0)
        if not self._data:
            return
        flags, sizes, title = self._parts(0, 3)
        self._flags = int(self._numbers(flags, whole=True)[:1].sum())
        self.kind = self._flags & 0xFF
        if self.kind == OPAQUE:  # an object, such as a string or a table, has no sizes
            self.shape, title = (1, 1), sizes
        else:
            self.shape = tuple(self._numbers(sizes, whole=True)[:32].tolist())
        if len(self.shape) < 2 or min(self.shape) < 0:
            raise _damaged(f"an array has the shape {self.shape}")
        self.name = str(title[1], "latin-1") if name is None else name

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def fields(self) -> dict[str, "Variable"]:
        """Return the fields of a single struct, or none for any other array."""
        if self.kind != STRUCT or self.size != 1:
            return {}
        length, (_, text) = self._parts(3, 2)
        width = max(1, int(self._numbers(length, whole=True)[:1].sum()))
        members = self._members(5, len(text) // width)
        starts = range(0, len(text) - width + 1, width)
        names = (str(text[i : i + width], "latin-1").partition("\0")[0] for i in starts)
        pairs = zip(members, names, strict=True)
        return {name: Variable(member, self._order, name) for member, name in pairs}

    def matrix(self) -> Any:
        """Return a real matrix, which is sparse if it was saved so."""
        numeric = self.kind == SPARSE or self.kind in NUMERIC
        if not numeric or len(self.shape) != 2 or self._flags & COMPLEX_FLAG:
            raise InputError(f"{self.name} must be a matrix of real numbers")
        limits.check(f"the longer side of {self.name}", max(self.shape), limits.ROWS)
        if self.kind != SPARSE:
            values = self._numbers(self._parts(3, 1)[0])
            if len(values) != self.size:
                raise _damaged(f"{self.name} has {len(values)} values for the shape {self.shape}")
            return values.reshape(self.shape, order="F")
        *places, entries = self._parts(3, 3)
        rows, starts = (self._numbers(part, whole=True) for part in places)
        if len(starts) != self.shape[1] + 1:
            raise _damaged(f"{self.name} does not have {self.shape[1]} columns")
        return compressed_rows(self.name, self._numbers(entries), rows, starts, self.shape[0]).T

    def texts(self, depth: int = 0) -> list[str]:
        """Return the strings of a cell array, or the rows of a character matrix."""
        if not self.size:
            return []
        limits.check(f"the length of {self.name}", self.shape[0], limits.ROWS)
        if self.kind == CELL and depth < DEEPEST_CELL:
            cells = (Variable(cell, self._order, self.name) for cell in self._members(3, self.size))
            return ["".join(cell.texts(depth + 1)) for cell in cells]
        if self.kind != CHARACTERS:
            raise InputError(f"{self.name} must be text, as characters or a cell array of them")
        kind, data = self._parts(3, 1)[0]
        if kind not in ENCODINGS:
            raise _damaged(f"{self.name} has text of type {kind}")
        encoding = ENCODINGS[kind]
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if self._order == "<" else "-be"
        text, rows = str(data, encoding, "replace"), self.shape[0]
        return [text[row::rows].rstrip(" \0") for row in range(min(rows, len(text)))]

    def _parts(self, first: int, count: int) -> list[Element]:
        return list(self._members(first, count))

    def _members(self, first: int, count: int) -> Iterator[Element]:
        elements = islice(_elements(self._data, self._order), first, None)
        for _ in range(count):
            if (element := next(elements, None)) is None:
                raise _damaged(f"part of the array {quote(self.name)} is missing")
            yield element

    def _numbers(self, element: Element, *, whole: bool = False) -> np.ndarray:
        kind, data = element
        if kind not in NUMBERS or (whole and NUMBERS[kind] in "fd"):
            raise _damaged(f"the array {quote(self.name)} has numbers of type {kind}")
        dtype = np.dtype(self._order + NUMBERS[kind])
        values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return values.astype(np.int64 if whole else np.float64, copy=False)
