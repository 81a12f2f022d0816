"""Rebuild a body from the plain arrays of its `to_arrays`."""

from collections.abc import Mapping
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from hnr.bodies.base import Body
from hnr.bodies.ellipsoid import Ball, Ellipsoid
from hnr.bodies.polytope import Polytope
from hnr.bodies.system import Matrix
from hnr.errors import InputError


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Body:
    """Return the body that `arrays` describe. They may come from a file, so all are checked."""
    try:
        return _build(arrays)
    except KeyError as error:
        raise InputError(f"the saved body lacks the array {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"the saved body is malformed: {error}") from None


def _build(arrays: Mapping[str, np.ndarray]) -> Body:
    kind = str(arrays["kind"])
    if kind == "ball":
        return Ball(arrays["center"], float(arrays["radius"]))
    if kind == "ellipsoid":
        return Ellipsoid(arrays["center"], arrays["shape"])
    if kind == "polytope":
        return Polytope(
            _matrix(arrays, "A"),
            arrays["b"],
            A_eq=_matrix(arrays, "A_eq"),
            b_eq=arrays["b_eq"],
            lb=arrays["lb"],
            ub=arrays["ub"],
            names=arrays.get("names"),
        )
    if kind == "intersection":
        return reduce(and_, (_build(under(arrays, f"{i}.")) for i in range(int(arrays["parts"]))))
    raise InputError(f"its kind, {kind!r}, is unknown")


def under(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def _matrix(arrays: Mapping[str, np.ndarray], key: str) -> Matrix:
    if key in arrays:
        return arrays[key]
    data, indices, indptr = (arrays[f"{key}.{part}"] for part in ("data", "indices", "indptr"))
    return compressed_rows(key, data, indices, indptr, len(arrays["lb"]))


def compressed_rows(name: str, values: Any, columns: Any, starts: Any, width: int) -> Any:
    """Return a CSR matrix from the parts in a file. SciPy trusts them, and bad ones crash it."""
    from scipy.sparse import csr_array

    flat = values.ndim == columns.ndim == starts.ndim == 1 and values.dtype.kind in "biuf"
    if flat and starts.size and {columns.dtype.kind, starts.dtype.kind} <= set("iu"):
        count = starts[-1]  # the other parts may have room to spare
        rising = starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
        values, columns = values[:count], columns[:count]
        inside = ((columns >= 0) & (columns < width)).all()
        if rising and inside and len(values) == len(columns) == count:
            return csr_array((values.astype(float), columns, starts), (len(starts) - 1, width))
    raise InputError(f"the sparse matrix {name} is damaged: its indices do not fit its shape")
