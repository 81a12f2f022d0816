"""An outside extension builds against the shipped _core.pxd."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import hnr

SOURCE = """
from hnr._core cimport chord, truncated_normal_step, uniform_step

def steps(const double[:, ::1] A, const double[::1] b, const double[::1] x, const double[::1] d):
    cdef double low, high, flat, normal
    with nogil:
        low, high = chord(A, b, x, d)
        flat = uniform_step(low, high, 0.25)
        normal = truncated_normal_step(0, 1, low, high, 0.25)
    return low, high, flat, normal
"""
PROGRAM = """
import numpy as np, outside
print(outside.steps(np.array([[1.0], [-1]]), np.array([3.0, 1]), np.zeros(1), np.ones(1)))
"""


def test_an_outside_extension_cimports_the_core():
    Path("outside.pyx").write_text(SOURCE)
    subprocess.run(
        [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "outside.pyx"], check=True
    )
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert ast.literal_eval(printed) == pytest.approx((-1, 3, 0, stats.truncnorm.ppf(0.25, -1, 3)))


def test_types_are_shipped():
    folder = Path(hnr.__file__).parent
    assert (folder / "py.typed").exists() and (folder / "_core.pyi").exists()
