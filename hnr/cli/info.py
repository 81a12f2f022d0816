"""``hnr info``: the size and the geometry of a polytope."""

from argparse import Namespace

import numpy as np

from hnr.cli import common
from hnr.cli.arguments import one_line
from hnr.io import read
from hnr.progress import Progress


def run(options: Namespace) -> None:
    body = read(options.file)
    with Progress(common.progress(options), "presolve"):
        direction = body.ray()
    facts = {
        "variables": body.ambient_dim,
        "inequalities": len(body.b),
        "equalities": len(body.b_eq),
        "finite bounds": np.isfinite([body.lb, body.ub]).sum(),
        "fixed variables": np.sum(~body.region().matrix.any(axis=1)),
        "dimension": body.dim,
        "bounded": "yes" if direction is None else "no",
    }
    if direction is not None:
        facts["unbounded along"] = one_line(body.describe_direction(direction))
    for key, value in facts.items():
        print(f"{key}: {value}")
