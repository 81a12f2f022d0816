"""What every reader needs: a file's bytes within the size limit, and its text."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper

from hnr import limits
from hnr.checks import StrPath
from hnr.errors import InputError

CHUNK_BYTES = 2**20
GZIP_MAGIC = b"\x1f\x8b"
QUOTED_CHARACTERS = 40


@contextmanager
def blaming(path: StrPath) -> Iterator[None]:
    """Put the file's name in front of any complaint about its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fsdecode(path)}: {error}") from None


def check_size(size: int) -> None:
    """Refuse a file of which `size` bytes have been unpacked so far, if that is too many."""
    if size > limits.FILE_BYTES:
        raise InputError(f"unpacked, it is past hnr's limit of {limits.FILE_BYTES:,} bytes")


def read_bytes(path: StrPath) -> bytes:
    """Return the contents of a file, which may be gzipped."""
    contents = BytesIO()
    with open(path, "rb") as file:
        # Browsers unpack downloads and keep the name, so the suffix is no guide.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        try:
            while chunk := stream.read(CHUNK_BYTES):
                check_size(contents.tell() + len(chunk))
                contents.write(chunk)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip data are cut short or damaged: {error}") from None
    if not contents.tell():
        raise InputError("the file is empty")
    return contents.getvalue()


def check_lines(data: bytes, limit: int) -> None:
    """Refuse at once a text that would take minutes to go through line by line."""
    if len(data) > limit:
        limits.check("the number of lines", max(data.count(b"\n"), data.count(b"\r")), limit)


def as_text(data: bytes) -> TextIOWrapper:
    """Return a stream of the lines of `data`, whatever ends them."""
    if b"\0" in data:
        raise InputError("it holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return TextIOWrapper(BytesIO(data), encoding="utf-8-sig", errors="replace")


def quote(value: object) -> str:
    """Return a piece of a user's file, short enough for a message of one line."""
    text = repr(value)
    return text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}..."
