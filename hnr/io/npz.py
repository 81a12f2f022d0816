"""Polytopes as NumPy archives, whose arrays are named as the arguments of `Polytope`."""

from io import BytesIO
from typing import Any

import numpy as np

from hnr import limits
from hnr.bodies.polytope import Polytope
from hnr.bodies.storage import compressed_rows
from hnr.errors import InputError
from hnr.io.rows import quoted
from hnr.io.source import check_size

ARGUMENTS = ("A", "b", "A_eq", "b_eq", "lb", "ub", "names")
SPARSE_PARTS = ("data", "indices", "indptr")
# An objective, and what `hnr round` and `Polytope.to_arrays` add. Any other array could be a
# constraint under a wrong name, such as Aeq.
IGNORED = ("c", "kind", "log_det", "matrix", "original_names", "shift")


def parse(data: bytes) -> Polytope:
    """Return the polytope of an ``.npz`` file."""
    arrays = _load(data)
    sparse = {
        key: [arrays.pop(f"{key}.{part}") for part in SPARSE_PARTS]
        for key in ("A", "A_eq")
        if key not in arrays and all(f"{key}.{part}" in arrays for part in SPARSE_PARTS)
    }
    if sparse and "lb" not in arrays:
        raise InputError("a sparse matrix needs the vector lb, whose length gives its width")
    if unknown := [key for key in arrays if key not in ARGUMENTS + IGNORED]:
        raise InputError(f"it holds {quoted(unknown)}, but a polytope has {', '.join(ARGUMENTS)}")
    arguments: dict[str, Any] = {key: arrays[key] for key in ARGUMENTS if key in arrays}
    if "names" in arguments:
        names = arguments["names"].ravel().tolist()
        arguments["names"] = [n.decode(errors="replace") if type(n) is bytes else n for n in names]
    for key, (values, columns, starts) in sparse.items():
        arguments[key] = compressed_rows(key, values, columns, starts, np.size(arrays["lb"]))
    return Polytope(**arguments)


def _load(data: bytes) -> dict[str, np.ndarray]:
    if not data.startswith(b"PK"):
        raise InputError("it is not an archive as numpy.savez writes them")
    try:
        with np.load(BytesIO(data), allow_pickle=False) as archive:
            check_size(sum(member.file_size for member in archive.zip.infolist()))
            arrays = {key: np.asarray(archive[key]) for key in archive if key not in IGNORED}
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have errors of their own
        if "allow_pickle" in str(error):
            raise InputError(
                "it holds Python objects; save plain arrays of numbers or str"
            ) from None
        raise InputError(f"the archive is damaged: {error}") from None
    for key, array in arrays.items():
        # An array of empty items takes no room in the file, however many it claims.
        if not array.nbytes:
            limits.check(
                f"the length of {quoted([key])}", max(array.size, *array.shape, 0), limits.VARIABLES
            )
    return arrays
