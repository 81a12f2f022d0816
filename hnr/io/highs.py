"""The feasible sets of linear programs in MPS and LP files, which HiGHS reads."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csc_array

from hnr import extras
from hnr.bodies.polytope import Polytope
from hnr.errors import InputError
from hnr.io.rows import between, refuse_integers
from hnr.io.source import as_text
from hnr.threads import interruptible

# By default HiGHS drops coefficients under 1e-9, and refuses those over 1e15. These are its widest.
OPTIONS = {"small_matrix_value": 1e-12, "large_matrix_value": np.inf, "log_to_console": False}
COMPLAINT = re.compile(r"^(ERROR|WARNING): +(.*)(?:\n --> .*:(\d+):\d+$)?", re.MULTILINE)
ABOUT_OBJECTIVE = re.compile(r"objective|hessian|\bcost\b", re.IGNORECASE)


def parse_mps(data: bytes) -> Polytope:
    """Return the feasible set of a fixed or free ``.mps`` file."""
    return _parse(data, ".mps")


def parse_lp(data: bytes) -> Polytope:
    """Return the feasible set of a CPLEX ``.lp`` file."""
    return _parse(data, ".lp")


def _parse(data: bytes, suffix: str) -> Polytope:
    highspy = extras.require("highspy", "lp")
    solver = highspy.Highs()
    # HiGHS reads only named files, and knows nothing of byte order marks.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model, log = Path(folder, f"model{suffix}"), Path(folder, "log")
        model.write_text(as_text(data).read() + "\n", encoding="utf-8", newline="\n")
        for option, value in {**OPTIONS, "log_file": str(log)}.items():
            solver.setOptionValue(option, value)
        status = interruptible(lambda: solver.readModel(str(model)))
        solver.setOptionValue("log_file", "")
        report = log.read_text(encoding="utf-8", errors="replace").replace(str(model), "the file")
    failed = status == highspy.HighsStatus.kError
    for level, text, line in COMPLAINT.findall(report):
        where = f"line {line}: " if line else ""
        if level == "ERROR":
            raise InputError(where + text)
        if not failed and "ignored" in text and not ABOUT_OBJECTIVE.search(text):
            raise InputError(f"{where}part of the model would be lost: {text}")
    if failed:
        raise InputError(f"HiGHS cannot read it as an {suffix} file")

    program = solver.getLp()
    names, columns = program.col_names_, program.a_matrix_
    continuous = highspy.HighsVarType.kContinuous
    refuse_integers([names[j] for j, kind in enumerate(program.integrality_) if kind != continuous])
    shape = (program.num_row_, program.num_col_)
    matrix = csc_array((columns.value_, columns.index_, columns.start_), shape=shape)
    bounds = program.col_lower_, program.col_upper_
    return between(matrix, program.row_lower_, program.row_upper_, *bounds, names or None)
