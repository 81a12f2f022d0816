"""COBRA models in MATLAB files, with the COBRA Toolbox's coupling rows and extra variables.

The set is ``[S E; C D] @ [v; e]`` compared with ``[b; d]`` as `csense` and `dsense` say.
"""

import struct
import zlib
from io import BytesIO
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat, whosmat

from hnr import checks, limits
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import InputError
from hnr.io.rows import between, quoted
from hnr.io.source import CHUNK_BYTES, check_size
from hnr.threads import interruptible

Fields = dict[str, Any]

HEADER_BYTES = 128
COMPRESSED = 15  # the tag of a data element that holds a zlib stream
DEFLATE_RATIO = 1032  # the most that zlib can shrink its input


def parse(data: bytes) -> Polytope:
    """Return the fluxes of a COBRA ``.mat`` file, followed by any extra variables."""
    model = _model(data)
    # Before the Toolbox had C and d, it kept S and the coupling rows together in A.
    main = "A" if "A" in model and "C" not in model else "S"
    matrix = _matrix(model, main)
    rows, fluxes = matrix.shape
    low, high = _sides(model, "b", "csense", rows, default_sense="E")
    lb, ub = _vector(model, "lb", fluxes), _vector(model, "ub", fluxes)
    names = _names(model, "rxns", fluxes)
    coupled = 0
    if "C" in model:
        coupling = _matrix(model, "C", columns=fluxes)
        coupled = coupling.shape[0]
        matrix = sparse.vstack([matrix, coupling])
        low, high = np.hstack([(low, high), _sides(model, "d", "dsense", coupled)])
    if "E" in model or "D" in model:
        extra = _matrix(model, "E" if "E" in model else "D").shape[1]
        blocks = [
            _matrix(model, key, size, extra) if key in model else sparse.csc_array((size, extra))
            for key, size in (("E", rows), ("D", coupled))
        ]
        matrix = sparse.hstack([matrix, sparse.vstack(blocks)])
        lb = np.r_[lb, _vector(model, "evarlb", extra)]
        ub = np.r_[ub, _vector(model, "evarub", extra)]
        names += _names(model, "evars", extra)
    return between(matrix, low, high, lb, ub, names)


def _model(data: bytes) -> Fields:
    """Return the fields, but for empty ones, of the one model in the file."""
    if data.startswith(b"MATLAB 7.3"):
        raise InputError("this is a version 7.3 (HDF5) MAT-file; save it again with save -v7")
    try:
        _check_unpacked_size(data)
        contents = interruptible(lambda: _load(data))
    except InputError:
        raise
    except Exception as error:  # SciPy's reader has no one error for a bad file
        raise InputError(f"it is not a MAT-file, or is damaged: {error}") from None
    structs = {
        name: {field: value.flat[0][field] for field in value.dtype.names}
        for name, value in contents.items()
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1
    }
    structs["the top level"] = contents
    models = [name for name, fields in structs.items() if "S" in fields]
    if not models:
        raise InputError("there is no struct with a field S, so this is not a COBRA model")
    if len(models) > 1:
        raise InputError(f"it holds several models, {quoted(models)}; save one on its own")
    fields = structs[models[0]]
    return {key: value for key, value in fields.items() if key == "S" or 0 not in np.shape(value)}


def _load(data: bytes) -> Fields:
    """Load the struct that is called a model, if there is just one, or else everything.

    Published files pair a model with the reconstruction behind it: Recon3DModel and Recon3D.
    """
    structs = [name for name, _, kind in whosmat(BytesIO(data)) if kind == "struct"]
    models = [name for name in structs if name.lower().endswith("model")]
    return loadmat(BytesIO(data), variable_names=models if len(models) == 1 else None)


def _check_unpacked_size(data: bytes) -> None:
    """Apply the size limit to the compressed elements, which SciPy would unpack unchecked."""
    order = "<" if data[HEADER_BYTES - 2 : HEADER_BYTES] == b"IM" else ">"
    position, total, step = HEADER_BYTES, 0, 16 * CHUNK_BYTES // DEFLATE_RATIO
    while position + 8 <= len(data):
        tag, size = struct.unpack_from(f"{order}II", data, position)
        element = memoryview(data)[position + 8 : position + 8 + size]
        if tag == COMPRESSED:
            stream = zlib.decompressobj()
            for start in range(0, len(element), step):
                total += len(stream.decompress(element[start : start + step]))
                check_size(total)
        position += 8 + size


def _field(model: Fields, key: str) -> Any:
    if key not in model:
        raise InputError(f"the model has no field {key}")
    return model[key]


def _matrix(model: Fields, key: str, rows: int | None = None, columns: int | None = None) -> Any:
    value = _field(model, key)
    if np.ndim(value) != 2 or value.dtype.kind not in "biuf":
        raise InputError(f"{key} must be a matrix of real numbers")
    limits.check(f"the number of rows of {key}", value.shape[0], limits.ROWS)
    wanted = (value.shape[0] if rows is None else rows, columns or value.shape[1])
    if value.shape != wanted:
        raise InputError(f"{key} must have shape {wanted}, but has shape {value.shape}")
    try:
        matrix = sparse.csc_array(value, dtype=np.float64)
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"{key} is damaged: {error}") from None
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{key} holds NaN or infinite values")
    return matrix


def _vector(model: Fields, key: str, size: int) -> Array:
    value = _field(model, key)
    if sparse.issparse(value):
        value = _matrix(model, key, *((1, size) if value.shape[0] == 1 else (size, 1))).toarray()
    return checks.vector(key, value, size, infinite=True)


def _texts(value: Any) -> list[str]:
    """Return the strings of a cell array, or the padded rows of a character matrix."""
    return ["".join(map(str, np.ravel(cell))).rstrip() for cell in np.ravel(value)]


def _names(model: Fields, key: str, size: int) -> list[str]:
    names = _texts(model[key]) if key in model else [f"{key}{i + 1}" for i in range(size)]
    if len(names) != size:
        raise InputError(f"{key} must hold {size} names, but holds {len(names)}")
    return names


def _sides(
    model: Fields, key: str, sense_key: str, size: int, default_sense: str = ""
) -> tuple[Array, Array]:
    """Return the least and greatest value of each row."""
    if default_sense:
        model = {key: 0, sense_key: default_sense * size} | model
    side = _vector(model, key, size)
    sense = np.array(list("".join(_texts(_field(model, sense_key))).upper()), dtype="U1")
    if len(sense) != size or not np.isin(sense, list("ELG")).all():
        raise InputError(f"{sense_key} must hold one of E, L and G for each of {size} rows")
    return np.where(sense == "L", -np.inf, side), np.where(sense == "G", np.inf, side)
