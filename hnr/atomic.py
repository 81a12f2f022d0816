"""Replace a file in one step, so that a failure or a kill leaves the old one as it was."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from hnr.checks import StrPath

# Names for a descriptor that the shell opened. Even if a file lies behind, it is not ours to swap.
DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)")


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Give a binary file whose contents take the place of `path` if the block succeeds.

    A symbolic link is followed, and an existing file keeps its permissions. A pipe or a device
    has no contents to lose, and is written directly.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with replacing(pathlib.Path(folder, "note")) as file:
    ...         _ = file.write(b"whole")
    ...     pathlib.Path(folder, "note").read_bytes()
    b'whole'
    """
    if (stream := _stream(path)) is not None:
        with open(os.dup(stream) if isinstance(stream, int) else stream, "wb") as file:
            yield file
        return
    target = os.path.realpath(path)
    with _draft(path) as draft:
        yield draft
        draft.flush()
        os.fsync(draft.fileno())
        draft.close()
        os.replace(draft.name, target)
    with suppress(OSError):  # makes the new name survive a power cut, where a folder can be synced
        folder = os.open(os.path.dirname(target), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_writable(path: StrPath) -> None:
    """Raise now, before long work, the error that `replacing` would raise on entry."""
    if _stream(path) is None:
        with _draft(path):
            pass


def _stream(path: StrPath) -> int | str | None:
    """Return the descriptor or name to write to directly, or None for an ordinary file."""
    name = os.fsdecode(path)
    if match := DESCRIPTOR.fullmatch(name):
        return int(match[2]) if match[2] else {"out": 1, "err": 2}[match[1]]
    if os.path.isdir(name) or not os.path.basename(name):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    return name if os.path.exists(name) and not os.path.isfile(name) else None


@contextmanager
def _draft(path: StrPath) -> Iterator[BinaryIO]:
    """Give a new file beside `path`, and remove it afterwards unless it has been renamed."""
    target = os.path.realpath(path)
    name = os.path.join(os.path.dirname(target), f".hnr-{os.urandom(8).hex()}.tmp")
    try:
        old = os.stat(target) if os.path.lexists(target) else None
        if old and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
        mode = 0o600 if old else 0o666  # never more open than the file that it replaces
        with open(name, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                with suppress(OSError, AttributeError):  # not every user or system can
                    os.chown(name, -1, old.st_gid)
                    os.chown(name, old.st_uid, -1)
                with suppress(OSError):  # some network drives have no modes
                    os.chmod(name, stat.S_IMODE(old.st_mode))
            yield file
    except OSError as error:
        if error.errno is None or error.filename not in (None, name):
            raise
        raise OSError(error.errno, error.strerror, os.fsdecode(path)) from None
    finally:
        with suppress(OSError):
            os.unlink(name)
