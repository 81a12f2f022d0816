"""Time reading, converting, writing and diagnostics: python bench/files.py DATA_FOLDER"""

import gzip
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cobra
import numpy as np

import hnr
from hnr.diagnostics import ess_and_rhat
from hnr.io.column import read_column
from hnr.io.writers import write_csv


def report(job, work, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    print(f"| {job} | {1000 * min(times):,.1f} |", flush=True)


def main(data, scratch):
    import arviz
    import pandas

    rng = np.random.default_rng(0)
    print("| Job | CPU ms |\n|---|---|")
    models = ["e_coli_core.json.gz", "e_coli_core.xml.gz", "iJO1366.json.gz", "Recon3D.mat"]
    for path in [*(data / "metabolic" / name for name in models), data / "mps" / "degen2.mps"]:
        report(f"Read {path.name}", partial(hnr.read, path))
    rows = rng.normal(size=(100_000, 11))
    ine = scratch / "rows.ine"
    np.savetxt(ine, rows, "%.9g", header="begin\n100000 11 real", footer="end", comments="")
    report("Read an .ine file of 100,000 x 11", partial(hnr.read, ine))
    table = scratch / "table.csv"
    np.savetxt(table, rng.normal(size=(10**6, 2)), "%.6f", ",", header="x,y", comments="")
    report("Read a column of a million rows", partial(read_column, table))

    with gzip.open(data / "metabolic" / "iJO1366.json.gz", "rt") as file:
        model = cobra.io.load_json_model(file)
    report("`from_cobra` on iJO1366", partial(hnr.Polytope.from_cobra, model))

    draws = rng.normal(size=(10_000, 100))
    with open(os.devnull, "wb") as file:
        report("Write a million values as CSV", partial(write_csv, file, [draws], ["x"] * 100, 0))
        report("The same by pandas", partial(pandas.DataFrame(draws).to_csv, file), 1)

    for shape in [(16, 200, 95), (16, 200, 2583), (16, 60_000, 5)]:
        report(f"ESS and R-hat of {shape}", partial(ess_and_rhat, rng.normal(size=shape), 1))
    posterior = hnr.Trace(rng.normal(size=(16, 200, 95))).to_arviz()
    report(
        "The first by ArviZ",
        lambda: (arviz.ess(posterior), arviz.ess(posterior, method="tail"), arviz.rhat(posterior)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
