"""``hnr round``: a polytope in isotropic position, with the map back to its own coordinates."""

from argparse import Namespace
from typing import IO, cast

import numpy as np

from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.cli import common
from hnr.errors import InputError
from hnr.io import read
from hnr.io._decimal import format_rows
from hnr.progress import Progress
from hnr.rounding import Rounding, round_isotropic


def run(options: Namespace) -> None:
    suffix = common.output_format(options.output, (".ine", ".npz"))
    common.check_outputs(options)
    body = read(options.file)
    target = common.target(common.normal_law(options, body.ambient_dim))
    with Progress(common.progress(options), "presolve"):
        if not body.dim:
            raise InputError("the polytope is a single point, so there is nothing to round")
    rounding = round_isotropic(
        body, target, rng=options.seed, workers=options.workers, progress=common.progress(options)
    )
    rounded = cast(Polytope, rounding.body)
    with common.opened(options.output) as file:
        if suffix == ".ine":
            _write_ine(file, rounded.A, rounded.b, rounding)
        else:
            np.savez(
                file,
                A=rounded.A,
                b=rounded.b,
                matrix=rounding.matrix,
                shift=rounding.shift,
                log_det=rounding.log_det,
                original_names=body.names,
            )
    common.tell(
        options,
        f"{common.plural(len(rounded.b), 'row')} in dimension {body.dim:,}; "
        f"log_det {rounding.log_det:.6g}",
    )


def _write_ine(file: IO[bytes], A: Array, b: Array, rounding: Rounding) -> None:
    """Write the rounded body for cdd, lrs or volesti, and the map as comments after it."""

    def write_rows(start: bytes, first: Array, rest: Array) -> None:
        for constant, row in zip(first, rest, strict=True):
            file.write(start + bytes(format_rows(np.r_[constant, row][None])).replace(b",", b" "))

    file.write(f"rounded\nH-representation\nbegin\n{len(b)} {A.shape[1] + 1} real\n".encode())
    write_rows(b"", b, -A)
    file.write(f"end\n* log_det {rounding.log_det}\n".encode())
    file.write(b"* x = shift + matrix @ y, with a line of shift and matrix for each x:\n")
    write_rows(b"* ", rounding.shift, rounding.matrix)
