"""Fixtures for the readers."""

import pytest

import hnr

EXTRAS = {".lp": "highspy", ".mps": "highspy", ".xml": "libsbml"}


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as a file with the given suffix."""
    folder = tmp_path_factory.mktemp("files")

    def read(contents, suffix):
        if extra := EXTRAS.get(suffix.lower().removesuffix(".gz")):
            pytest.importorskip(extra)
        path = folder / f"model{suffix}"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return hnr.read(path)

    return read
