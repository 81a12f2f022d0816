"""Rebuild a body from the plain arrays of its `to_arrays`."""

from collections.abc import Mapping
from functools import reduce
from operator import and_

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
        return reduce(and_, (_build(_under(arrays, f"{i}.")) for i in range(int(arrays["parts"]))))
    raise InputError(f"its kind, {kind!r}, is unknown")


def _under(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def _matrix(arrays: Mapping[str, np.ndarray], key: str) -> Matrix:
    if key in arrays:
        return arrays[key]
    from scipy import sparse

    data, indices, indptr = (arrays[f"{key}.{part}"] for part in ("data", "indices", "indptr"))
    matrix = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, len(arrays["lb"])))
    matrix.check_format()
    return matrix
