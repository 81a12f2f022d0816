"""Saved samplers: plain arrays in an ``.npz`` file. docs/saving.md gives the format."""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hnr import limits, targets
from hnr.atomic import replacing
from hnr.bodies import storage
from hnr.bodies.base import Body
from hnr.bodies.region import Region
from hnr.chains import Chains
from hnr.checks import StrPath
from hnr.errors import InputError
from hnr.frame import Frame
from hnr.kernels import LANES
from hnr.plan import Plan
from hnr.state import State
from hnr.walks import WALKS
from hnr.walks.base import Walk
from hnr.walks.still import Still

FORMAT, VERSION = "hnr.Sampler", 1
REGION_ARRAYS = ("matrix", "shift", "A", "lo", "hi")


def _prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{key}": value for key, value in arrays.items()}


def write_sampler(
    path: StrPath, body: Body, target: targets.Target, plan: Plan, state: State
) -> None:
    chains = state.chains
    frame = chains.walk.frame
    region, n = frame.region, frame.dim
    arrays = {
        "format": FORMAT,
        "version": VERSION,
        **_prefixed("body", body.to_arrays()),
        **_prefixed("target", target.to_arrays()),
        **_prefixed("region", {key: getattr(region, key) for key in REGION_ARRAYS}),
        "region.log_det": region.log_det,
        "region.M": np.reshape([M for M, _ in region.quadrics], (len(region.quadrics), n, n)),
        "region.q": np.reshape([q for _, q in region.quadrics], (len(region.quadrics), n)),
        "inner_scale": frame.inner_scale,
        "walk": chains.walk.name,
        **_prefixed("settings", chains.walk.settings),
        **({} if chains.basis is None else {"basis": chains.basis}),
        "lazy": chains.lazy,
        "thin": plan.thin,
        "rewarm": plan.rewarm,
        "rounded": plan.rounded,
        "origin": plan.origin.points,
        "points": chains.points,
        "streams": chains.streams,
        "spare": state.spare,
        "seed": state.seed,
    }
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_sampler(path: StrPath) -> tuple[Body, targets.Target, Plan, State]:
    name = os.fspath(path)
    with open(path, "rb") as file:
        try:
            # Saved samplers are not compressed, so one that unpacks to far more is not ours.
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            limit = max(limits.FILE_BYTES, os.path.getsize(path))
            limits.check("its size after decompression", size, limit)
            with np.lib.npyio.NpzFile(file) as saved:
                if "format" not in saved or str(saved["format"]) != FORMAT:
                    raise InputError("it holds other arrays")
                version = int(saved["version"])
                if version <= VERSION:
                    return _rebuild(dict(saved))
        except KeyError as error:
            raise InputError(f"{name} is not a whole saved sampler: it lacks {error}") from None
        except Exception as error:  # zipfile, zlib and NumPy each have errors of their own
            raise InputError(f"{name} is cut, damaged or not a saved sampler: {error}") from None
    raise InputError(
        f"{name} has format version {version}, newer than this hnr's {VERSION}; upgrade hnr"
    )


def _rebuild(arrays: dict[str, np.ndarray]) -> tuple[Body, targets.Target, Plan, State]:
    """The kernels trust every shape, so check each."""

    def take(key: str, *shape: int | None, dtype: type = np.float64) -> np.ndarray:
        array = arrays[key]
        fits = array.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        if not fits or array.dtype != dtype or np.isnan(array).any():
            raise InputError(f"its array {key!r} is malformed")
        return array

    body = storage.from_arrays(storage.under(arrays, "body."))
    target = targets.from_arrays(storage.under(arrays, "target."))
    size = body.ambient_dim
    n = take("region.matrix", size, None).shape[1]
    m, count = len(take("region.A", None, n)), len(take("points", None, n))
    quadrics = zip(take("region.M", None, n, n), take("region.q", None, n), strict=True)
    region = Region(
        arrays["region.matrix"],
        take("region.shift", size),
        float(take("region.log_det")),
        arrays["region.A"],
        take("region.lo", m),
        take("region.hi", m),
        tuple(quadrics),
    )
    frame = Frame(region, target, float(take("inner_scale")), raw=not arrays["rounded"])
    kinds: list[type[Walk]] = [*WALKS, Still]
    kind = {kind.name: kind for kind in kinds if not kind.obstacle(frame)}[str(arrays["walk"])]
    walk = kind(frame, storage.under(arrays, "settings."))
    chains = Chains(
        walk,
        take("basis", n, n) if "basis" in arrays else None,
        np.ascontiguousarray(arrays["points"]),
        np.ascontiguousarray(take("streams", -(-count // kind.group), 4, LANES, dtype=np.uint64)),
        bool(arrays["lazy"]),
    )
    thin, rewarm = int(arrays["thin"]), int(arrays["rewarm"])
    if not (count and 0 < thin <= limits.STEPS and 0 <= rewarm <= 100 * limits.STEPS):
        raise InputError("its counts of chains or steps are out of range")
    origin = replace(chains, points=np.ascontiguousarray(take("origin", count, n)))
    plan = Plan(origin, thin, 0, rewarm, bool(arrays["rounded"]))
    walk.ready()  # which fails on settings that do not fit
    return (
        body,
        target,
        plan,
        State(chains, take("spare", None, size), take("seed", 8, dtype=np.uint32)),
    )
