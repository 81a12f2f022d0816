"""Files: a reader for each format of polytope, and writers of draws."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from hnr.checks import StrPath
from hnr.errors import InputError
from hnr.io.source import blaming, read_bytes

if TYPE_CHECKING:
    from hnr.bodies.polytope import Polytope

__all__ = ["read"]

# The module and function that turn the bytes of each kind of file into a Polytope.
READERS = {
    ".ine": ("ine", "parse"),
    ".json": ("cobra_json", "parse"),
    ".mat": ("cobra_mat", "parse"),
    ".xml": ("sbml", "parse"),
    ".sbml": ("sbml", "parse"),
    ".mps": ("highs", "parse_mps"),
    ".lp": ("highs", "parse_lp"),
    ".npz": ("npz", "parse"),
}


def read(path: StrPath) -> "Polytope":
    """Read a polytope from a file, whose suffix gives the format.

    Parameters
    ----------
    path
        A cdd or lrs ``.ine`` file, a linear program (``.mps``, ``.lp``), arrays (``.npz``), or
        a COBRA model (``.json``, ``.mat``, ``.xml``). Each may be gzipped, as in ``.json.gz``.

    Returns
    -------
    Polytope
        The feasible set, with the file's names for its variables. Objectives are ignored.

    Raises
    ------
    ValueError
        If the file is malformed, too large, or has variables that are not continuous.

    Examples
    --------
    >>> import pathlib, tempfile, hnr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "triangle.ine")
    ...     _ = path.write_text("begin\\n3 3 integer\\n0 1 0\\n0 0 1\\n1 -1 -1\\nend\\n")
    ...     hnr.read(path).dim
    2
    """
    with blaming(path):
        suffix = Path(os.fsdecode(path).lower().removesuffix(".gz")).suffix
        if suffix not in READERS:
            os.stat(path)  # a mistyped name is the likelier cause
            raise InputError(f"the name must end in one of {', '.join(READERS)}, or that and .gz")
        module, function = READERS[suffix]
        return getattr(import_module(f"hnr.io.{module}"), function)(read_bytes(path))
