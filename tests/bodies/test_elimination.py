"""The elimination kernel, against NumPy's rank and plain products."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hnr.bodies.hull import Solutions
from hnr.bodies.system import dense


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.booleans())
def test_rank_and_solutions_do_not_depend_on_scale(seed, as_sparse):
    rng = np.random.default_rng(seed)
    count, rank, size = rng.integers(1, 25, 3)
    left, right = (
        rng.integers(-3, 4, s) * (rng.random(s) < 0.3) for s in [(count, rank), (rank, size)]
    )
    columns = 10 ** rng.uniform(-6, 6, size)
    matrix = (left @ right) * 10 ** rng.uniform(-20, 20, (count, 1)) / columns
    x = rng.normal(size=size) * columns
    found = Solutions.of(sparse.csr_array(matrix) if as_sparse else matrix, matrix @ x, columns)
    assert size - found.dim == len(found.independent) == np.linalg.matrix_rank(left @ right)
    assert np.array_equal(dense(found.basis)[found.free], np.eye(found.dim))
    assert np.array_equal(dense(found.basis).any(axis=1), found.varies)
    assert np.allclose(found.place(x) / columns, x / columns, rtol=0, atol=1e-9)


def test_the_soundest_rows_are_the_pivots():
    rows = np.random.default_rng(0).normal(size=(2, 4))
    matrix = np.array([rows[0], rows[0] + 1e-9 * rows[1], rows[1]])
    found = Solutions.of(matrix, np.zeros(3), np.ones(4))
    assert found.independent.tolist() == [0, 2]
    assert np.abs(matrix @ found.basis).max() < 1e-14
