"""Time and accuracy of the log-concave learner beside its peers, on the same data in one run.

usage: python bench/logconcave_peers.py [N ...] [--without PEER ...]

Each peer takes part if it is installed: gibbus from PyPI, and R's cnmlcd and logcondens.
"""

import argparse
import importlib.util
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from logconcave import SIX, draw, grid, show, timed, variation

import hnr

R_SECONDS = 60
# How each R package fits, and gives its distribution function.
R_PEERS = {
    "cnmlcd": ("cnmlcd(x)", "plcd(pmin(pmax(q, min(x)), max(x)), fit$lcd)"),
    "logcondens": ("logConDens(x, smoothed = FALSE)", "evaluateLogConDens(q, fit, 3)[, 'CDF']"),
}
R_SCRIPT = """
suppressMessages(library({name}))
read <- function(name) readBin(name, "double", file.size(name) / 8)
q <- read("q"); data <- read("x")
x <- tail(data, 200); for (i in 1:3) {fit}  # so that R compiles the code first
x <- data; start <- Sys.time(); fit <- {fit}
writeBin(c(as.numeric(Sys.time() - start, units = "secs"), {cdf}), "out")
"""

Peer = Callable[[np.ndarray, Any], tuple[np.ndarray, float]]


def in_python(fit: Callable[[np.ndarray, Any], Any], x: np.ndarray, law: Any) -> Any:
    """Return the fit's distribution function on the law's grid, and its time in milliseconds."""
    fit(x[-200:], law)
    result, ms = timed(partial(fit, x, law))
    return result.cdf(grid(law)), ms


def in_r(name: str, x: np.ndarray, law: Any) -> Any:
    script = R_SCRIPT.format(name=name, fit=R_PEERS[name][0], cdf=R_PEERS[name][1])
    with tempfile.TemporaryDirectory() as folder:
        x.tofile(Path(folder, "x"))
        grid(law).tofile(Path(folder, "q"))
        Path(folder, "fit.R").write_text(script)
        command = ["Rscript", "fit.R"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=R_SECONDS)
        out = np.fromfile(Path(folder, "out"))
    return out[1:], 1e3 * out[0]


def installed() -> dict[str, Peer]:
    peers: dict[str, Peer] = {
        "hnr": partial(in_python, lambda x, _: hnr.fit_logconcave(x)),
        "hnr, mle": partial(in_python, lambda x, _: hnr.fit_logconcave(x, method="mle")),
    }
    if importlib.util.find_spec("gibbus"):
        from gibbus import Distribution

        # It alone is told the true support, without which it fits edges badly.
        peers["gibbus"] = partial(
            in_python, lambda x, law: Distribution().fit(x, support=law.support())
        )
    for name in R_PEERS if shutil.which("Rscript") else ():
        if not subprocess.run(
            ["Rscript", "-e", f"library({name})"], capture_output=True
        ).returncode:
            peers[name] = partial(in_r, name)
    return peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=float, default=[1e3, 1e4, 1e5])
    parser.add_argument("--without", nargs="*", default=[], metavar="PEER")
    arguments = parser.parse_args()
    peers = {name: peer for name, peer in installed().items() if name not in arguments.without}
    show("Median ms; mean total variation", list(peers))
    for n in map(int, arguments.sizes):
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in peers}
        for seed, law in enumerate(SIX.values()):
            x = draw(law, n, "clean", seed)
            for name, peer in peers.items():
                try:
                    below, ms = peer(x, law)
                except (subprocess.SubprocessError, ValueError, RuntimeError):
                    continue  # the count of finished fits shows it
                runs[name].append((ms, variation(below, law.cdf(grid(law)))))
        cells = [
            f"{np.median(done, 0)[0]:.1f}; {np.mean(done, 0)[1]:.4f} ({len(done)} fits)"
            if done
            else "failed"
            for done in runs.values()
        ]
        show(f"n = {n:,}", cells)


if __name__ == "__main__":
    main()
