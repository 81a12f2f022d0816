"""Fixtures and settings for the whole suite."""

import signal
from pathlib import Path

import pytest
from hypothesis import settings

from hnr import kernels

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A shell starts background jobs with Ctrl-C ignored, and several tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Leave the checkout, where a subprocess would import hnr's uncompiled source."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of public models beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data are absent")
    return folder


@pytest.fixture(params=kernels.levels())
def build(request, monkeypatch):
    """Run the test on each build of the kernels that this CPU supports."""
    monkeypatch.setattr(kernels, "LEVEL", request.param)
