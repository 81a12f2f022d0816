"""``hnr fit``: a log-concave law, or a mixture of them, for one column of a CSV file."""

import json
from argparse import Namespace
from typing import IO, Any

import numpy as np

import hnr
from hnr.cli import common
from hnr.errors import InputError
from hnr.io.column import Column, read_column
from hnr.io.rows import quoted
from hnr.io.writers import WRITERS

TITLES = ("knots", "log_values", "component", "weight")


def run(options: Namespace) -> None:
    suffix = common.output_format(options.output, (".csv", ".json", ".npy", ".npz"))
    if options.eps is not None and options.components > 1:
        raise InputError("--eps belongs to the method dks, which fits no mixtures")
    common.check_outputs(options)
    column = read_column(options.file, options.column, options.decimal)
    settings: dict[str, Any] = {"discrete": options.discrete, "method": options.method}
    fit: Any
    if options.components == 1:
        fit = hnr.fit_logconcave(column.values, eps=options.eps, **settings)
        parts = [(1.0, fit)]
    else:
        fit = hnr.fit_logconcave_mixture(column.values, options.components, **settings)
        parts = list(zip(fit.weights, fit.components, strict=True))
    with common.opened(options.output) as file:
        if suffix == ".json":
            _write_json(file, column, fit, parts)
        else:
            _write_table(file, suffix, parts)
        if options.plot:
            from hnr import plot

            file.flush()
            plot.save(plot.fit_figure(fit, column.values, column.name), options.plot)

    common.tell(
        options,
        f"{quoted([column.name])}: {common.plural(len(column.values), 'value')}; "
        f"skipped {common.plural(column.missing, 'missing value')}",
    )
    if column.others and options.column is None:
        common.tell(options, f"--column chooses another: {quoted(column.others)}")
    common.tell(options, f"{_moments(fit)}; distance {fit.distance:.3f} from the data")
    if len(parts) > 1:
        for number, (weight, part) in enumerate(parts, 1):
            common.tell(options, f"component {number}: weight {weight:.3f}, {_moments(part)}")


def _moments(law: Any) -> str:
    return f"mean {law.mean():.6g}, sd {law.std():.4g}"


def _write_table(file: IO[bytes], suffix: str, parts: list[tuple[float, Any]]) -> None:
    """Write a row for each knot of each component."""
    table = np.vstack(
        [
            np.column_stack(np.broadcast_arrays(part.knots, part.log_values, number, weight))
            for number, (weight, part) in enumerate(parts, 1)
        ]
    )
    if suffix == ".npz":
        np.savez(file, **dict(zip(TITLES, table.T, strict=True)))
    else:
        WRITERS[suffix](file, [table], TITLES, len(table))


def _write_json(file: IO[bytes], column: Column, fit: Any, parts: list[tuple[float, Any]]) -> None:
    record = {
        "column": column.name,
        "values": len(column.values),
        "missing": column.missing,
        "discrete": bool(fit.discrete),
        "distance": float(fit.distance),
        "components": [
            {"weight": weight, "knots": part.knots.tolist(), "log_values": part.log_values.tolist()}
            for weight, part in parts
        ],
    }
    file.write(f"{json.dumps(record, indent=2)}\n".encode())
