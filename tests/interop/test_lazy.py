import subprocess
import sys

import pytest

from hnr import interop


def test_importing_the_stand_ins_imports_neither_library():
    code = "import sys, hnr.interop; print({'torch', 'botorch', 'cobra'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("cobra", "cobra", interop.cobra.sample),
        ("torch", "botorch", interop.botorch.get_polytope_samples),
    ],
)
def test_missing_library_gives_the_install_command(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install .hnr\[{extra}\]"):
        call(1, 1)
