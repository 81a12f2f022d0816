"""Run the command line in an empty folder."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from sample_files import JSON

import hnr
from hnr.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, which holds a flux model and an old output."""
    monkeypatch.chdir(tmp_path)
    Path("model.json").write_text(JSON)
    Path("out.csv").write_text("old")
    return tmp_path


@pytest.fixture
def run(capsys):
    """Run a command in this process, and check its status. A failure must be one line."""

    def run(command, status=0):
        try:
            found = main(command.split())
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        if status:
            assert err.startswith("hnr: error: ")
            assert err.count("\n") == 1
            assert Path("out.csv").read_text() == "old"
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def start():
    """Start a command as a process, which ends with the test."""
    processes = []
    environment = os.environ | {"PYTHONPATH": str(Path(hnr.__file__).parents[1])}

    def start(command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        arguments = [sys.executable, "-m", "hnr", *command.split()]
        processes.append(subprocess.Popen(arguments, env=environment, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
