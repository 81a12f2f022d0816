"""Time hnr.volume on polytope files, and compare it with published volumes.

Usage: python bench/volume.py FOLDER, for a folder that holds the .ine files named below,
or python bench/volume.py FILE [RTOL], for the time and peak memory of one body.
"""

import math
import resource
import sys
import time
from pathlib import Path

import hnr

# From the example list of Vinci, and the tests and tutorial of volesti.
PUBLISHED = {
    "cc_8_7": 27.5625,
    "ccp_5": 2.311675485009,
    "cross_8": 0.006349206349206,
    "cube_14": 16384,
    "Fm_4": 86.4,
    "Fm_5": 7109.485714286,
    "rh_8_20": 37576.30166,
    "rh_10_20": 13882.68294,
    "rv_8_10": 1.409639678063e19,
    "rv_8_11": 3.04772402937e18,
    "birk3": 0.125,
    "birk4": 0.000970018,
    "birk5": 2.25e-7,
    "birk10": 8.782005031e-55,
    "cross_10": 0.0002821869,
    "cube10": 1024,
    "simplex10": 1 / math.factorial(10),
    "skinny_cube10": 102400,
}


def timed(path: Path, rtol: float) -> tuple[hnr.Estimate, float]:
    start = time.process_time()
    estimate = hnr.volume(hnr.read(path), rtol=rtol, rng=0, workers=1)
    return estimate, time.process_time() - start


def main(where: str, rtol: str = "0.05") -> None:
    if Path(where).is_file():
        estimate, spent = timed(Path(where), float(rtol))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{estimate}: {spent:.3g} s, peak {peak:.0f} MB")
        return
    print("| File | Error of the log | stderr | ms |\n|---|---|---|---|")
    for name, value in PUBLISHED.items():
        estimate, spent = timed(Path(where, f"{name}.ine"), float(rtol))
        error = estimate.log_value - math.log(value)
        print(f"| {name} | {error:+.2g} | {estimate.stderr:.2g} | {spent * 1e3:.3g} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
