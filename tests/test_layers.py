"""Imports point only down the layers, and importing hnr loads nothing heavy."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import hnr

PACKAGE = Path(hnr.__file__).parent
LAYERS = [
    ["errors", "_cpu", "_diagnostics", "progress", "__version__"],
    ["checks", "extras", "kernels", "limits"],
    ["atomic", "threads"],
    ["bodies", "diagnostics", "logconcave", "truncated"],
    ["shapes", "targets", "trace"],
    ["density", "frame"],
    ["walks"],
    ["chains"],
    ["rounding", "state"],
    ["plan"],
    ["saving"],
    ["sampler"],
    ["integrals", "studies"],
    ["localization", "mixing"],
    ["interop", "io", "plot"],
    ["cli"],
    ["__init__", "__main__"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
# Polytope.from_cobra and the plot methods hand over to the edge, from inside the method.
DOORS = {("bodies", "io"), ("logconcave", "plot"), ("trace", "plot")}
OPTIONAL = {"arviz", "botorch", "cobra", "highspy", "libsbml", "matplotlib", "pandas", "torch"}


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: path.stem)
def test_imports_point_down(path):
    here, tree = (
        path.relative_to(PACKAGE).parts[0].removesuffix(".py"),
        ast.parse(path.read_bytes()),
    )
    assert here in LEVEL
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, _, rest in (module.partition(".") for module in modules):
            there, lazy = rest.partition(".")[0], node not in tree.body
            assert lazy or package not in OPTIONAL
            if (
                package == "hnr"
                and there not in ("", here)
                and not (lazy and (here, there) in DOORS)
            ):
                assert LEVEL[there] < LEVEL[here], f"{here} imports {there}"


def test_a_small_job_needs_only_numpy():
    program = "import sys, hnr; hnr.sample(hnr.shapes.simplex(3), 9); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"scipy", "tqdm", *OPTIONAL} & set(loaded)
