"""A file is replaced whole, or not at all."""

import os
import stat
import subprocess
import sys

import pytest

from hnr.atomic import check_writable, replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, contents=b"new"):
    with replacing(path) as file:
        file.write(contents)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    return path


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, OSError])
def test_failure_leaves_the_old_file_and_no_litter(old, error):
    with pytest.raises(error), replacing(old) as file:
        file.write(b"half")
        file.flush()
        assert old.read_bytes() == b"old"
        raise error
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", ["out"])


@posix
def test_links_and_modes_survive(old):
    old.chmod(0o640)
    (link := old.with_name("link")).symlink_to(old.name)
    write(link)
    assert link.is_symlink()
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", 0o640)


def test_a_new_file_has_the_usual_mode(old):
    write(new := old.with_name("n" * 120))
    assert new.stat().st_mode == old.stat().st_mode


def test_errors_name_the_users_path(tmp_path):
    for path, error in (
        (tmp_path / "no" / "out", FileNotFoundError),
        (tmp_path, IsADirectoryError),
    ):
        for attempt in (check_writable, write):
            with pytest.raises(error) as caught:
                attempt(path)
            assert caught.value.filename == str(path)
    check_writable(tmp_path / "out")
    assert not os.listdir(tmp_path)


@posix
def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert os.read(reader, 9) == b"new"
    os.close(reader)


@posix
def test_standard_output_that_appends_to_a_file(old):
    code = "from hnr.atomic import replacing\nwith replacing('/dev/stdout') as f: f.write(b'+')"
    with open(old, "ab") as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, check=True)
    assert old.read_bytes() == b"old+"
