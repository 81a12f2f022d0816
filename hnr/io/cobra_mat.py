"""COBRA models in MATLAB files, with the COBRA Toolbox's coupling rows and extra variables.

The set is ``[S E; C D] @ [v; e]`` compared with ``[b; d]`` as `csense` and `dsense` say.
"""

from typing import Any

import numpy as np
from scipy import sparse

from hnr import checks
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import InputError
from hnr.io.matfile import Variable, variables
from hnr.io.rows import between, quoted

Fields = dict[str, Variable]


def parse(data: bytes) -> Polytope:
    """Return the fluxes of a COBRA ``.mat`` file, followed by any extra variables."""
    model = _model(data)
    # Before the Toolbox had C and d, it kept S and the coupling rows together in A.
    main = "A" if "A" in model and "C" not in model else "S"
    matrix = _matrix(model, main)
    rows, fluxes = matrix.shape
    low, high = _sides(model, "b", "csense", rows)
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
    contents = variables(data)
    structs = {name: variable.fields() for name, variable in contents.items()}
    structs["the top level"] = contents
    models = [name for name, fields in structs.items() if "S" in fields]
    if not models:
        raise InputError("there is no struct with a field S, so this is not a COBRA model")
    # Published files pair a model with the reconstruction behind it: Recon3DModel and Recon3D.
    models = [name for name in models if name.lower().endswith("model")] or models
    if len(models) > 1:
        raise InputError(f"it holds several models, {quoted(models)}; save one on its own")
    return {key: field for key, field in structs[models[0]].items() if field.size or key == "S"}


def _field(model: Fields, key: str) -> Variable:
    if key not in model:
        raise InputError(f"the model has no field {key}")
    return model[key]


def _matrix(model: Fields, key: str, rows: int | None = None, columns: int | None = None) -> Any:
    matrix = sparse.csc_array(_field(model, key).matrix())
    wanted = (matrix.shape[0] if rows is None else rows, columns or matrix.shape[1])
    if matrix.shape != wanted:
        raise InputError(f"{key} must have shape {wanted}, but has shape {matrix.shape}")
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{key} holds NaN or infinite values")
    return matrix


def _vector(model: Fields, key: str, size: int) -> Array:
    field = _field(model, key)
    if field.size != size:
        raise InputError(f"{key} must have length {size}, but has shape {field.shape}")
    value = field.matrix()
    dense = value.toarray() if sparse.issparse(value) else value
    return checks.vector(key, dense, size, infinite=True)


def _names(model: Fields, key: str, size: int) -> list[str]:
    names = model[key].texts() if key in model else [f"{key}{i + 1}" for i in range(size)]
    if len(names) != size:
        raise InputError(f"{key} must hold {size} names, but holds {len(names)}")
    return names


def _sides(model: Fields, key: str, sense_key: str, size: int) -> tuple[Array, Array]:
    """Return the least and greatest value of each row. For S alone, the default is ``= 0``."""
    side = np.zeros(size) if key == "b" and key not in model else _vector(model, key, size)
    if key == "b" and sense_key not in model:
        return side, side
    letters = "".join(_field(model, sense_key).texts()).upper()
    if len(letters) != size or set(letters) - set("ELG"):
        raise InputError(f"{sense_key} must hold one of E, L and G for each of {size} rows")
    sense = np.array(list(letters))
    return np.where(sense == "L", -np.inf, side), np.where(sense == "G", np.inf, side)
