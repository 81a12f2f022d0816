"""Resume ``hnr sample`` after a kill.

PATH is a saved sampler with one more member, a record of the job and of the draws made so far.
Those lie in PATH.draws, which only grows, and reaches the disk before PATH is replaced. So at any
moment PATH describes a prefix of it.
"""

import hashlib
import json
import os
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from hnr import __version__
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import InputError
from hnr.sampler import Sampler

RECORD = "checkpoint.json"
RECORD_BYTES = 2**16
SAVE_SECONDS = 1.0  # the least time between saves
SAVE_SHARE = 0.05  # and the most of the run's time that they may take


def describe_job(
    body: Polytope, law: tuple[Array, Array] | None, settings: dict[str, Any]
) -> dict[str, Any]:
    """Return everything that decides the draws."""

    def digest(arrays: Any) -> str:
        total = hashlib.sha256()
        for array in arrays:
            total.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        return total.hexdigest()

    return {
        "polytope": digest(body.to_arrays().values()),
        "law": digest(law or ()),
        **{f"--{key}": value for key, value in settings.items()},
        "version of hnr": __version__,
    }


class Checkpoint:
    """The files of one job. `rows` counts the draws made so far."""

    def __init__(self, path: str) -> None:
        self._state, self._draws, self._draft = path, f"{path}.draws", f"{path}.hnr-tmp"
        self.paths = self._state, self._draws, self._draft
        self.rows = self._bytes = self._crc = 0
        self._job: dict[str, Any] = {}
        self._due = time.monotonic() + SAVE_SECONDS
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"{path}: a checkpoint must be an ordinary file")

    def start(self, job: dict[str, Any], sampler: Sampler) -> None:
        """Save a sampler that has just been set up."""
        self._job = job
        self._save(sampler)

    def resume(self, job: dict[str, Any], **options: Any) -> Sampler | None:
        """Return the saved sampler, or None if there is none yet."""
        if not os.path.exists(self._state) or not os.path.getsize(self._state):
            if os.path.exists(self._draws):
                raise InputError(f"{self._draws} belongs to no checkpoint; remove it to start anew")
            return None
        try:
            with zipfile.ZipFile(self._state) as archive, archive.open(RECORD) as member:
                record = json.loads(member.read(RECORD_BYTES))
            changed = [key for key, value in job.items() if record["job"][key] != value]
            self.rows, self._bytes, self._crc = map(int, record["draws"])
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
            raise InputError(
                f"{self._state} is not a checkpoint of hnr sample, or is damaged"
            ) from None
        if changed:
            raise InputError(
                f"{self._state} is the checkpoint of a job with another {', '.join(changed)}; "
                "repeat that job, or name another checkpoint"
            )
        self._job = job
        sampler = Sampler.load(self._state, **options)
        for _ in self._chunks(2**20):  # find damage now, not after the rest of the work
            pass
        with suppress(FileNotFoundError):
            os.truncate(self._draws, self._bytes)
        return sampler

    def add(self, block: Array, sampler: Sampler) -> None:
        """Store the draws that `sampler` has just made, and save it if that is due."""
        data = np.ascontiguousarray(block, dtype="<f8").data
        due = time.monotonic() >= self._due
        with open(self._draws, "ab") as file:
            file.write(data)
            if due:
                file.flush()
                os.fsync(file.fileno())
        self.rows += len(block)
        self._bytes += data.nbytes
        self._crc = zlib.crc32(data, self._crc)
        if due:
            self._save(sampler)

    def blocks(self, columns: int, rows: int) -> Iterator[Array]:
        """Yield all the stored draws, `rows` at a time."""
        for chunk in self._chunks(8 * columns * rows):
            yield np.frombuffer(chunk, "<f8").reshape(-1, columns)

    def remove(self) -> None:
        """Delete the files of a finished job."""
        for path in self.paths:
            with suppress(FileNotFoundError):
                os.unlink(path)

    def _save(self, sampler: Sampler) -> None:
        started = time.monotonic()
        record = {"job": self._job, "draws": [self.rows, self._bytes, self._crc]}
        try:
            sampler.save(self._draft)
            with open(self._draft, "r+b") as file:
                with zipfile.ZipFile(file, "a") as archive:
                    archive.writestr(RECORD, json.dumps(record))
                file.flush()
                os.fsync(file.fileno())
            os.replace(self._draft, self._state)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(self._draft)
        now = time.monotonic()
        self._due = now + max(SAVE_SECONDS, (now - started) / SAVE_SHARE)

    def _chunks(self, size: int) -> Iterator[bytes]:
        """Yield the bytes of the draws, and raise by the end if they are not those stored."""
        left, crc = self._bytes, 0
        with suppress(FileNotFoundError), open(self._draws, "rb") as file:
            while left and len(chunk := file.read(min(size, left))) == min(size, left):
                left, crc = left - len(chunk), zlib.crc32(chunk, crc)
                yield chunk
        if left or crc != self._crc:
            raise InputError(
                f"{self._draws} is missing, cut short or changed; remove it and {self._state} "
                "to start anew"
            )
