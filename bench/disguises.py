"""Count what hnr makes of polytopes of known law in disguise (see tests/disguise.py).

usage: python bench/disguises.py [--count 10000] [--draws 1000] [--first 0]
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import hnr

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from disguise import disguise, judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=1000, help="0 checks the geometry alone")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    seeds = defaultdict(list)
    for seed in range(options.first, options.first + options.count):
        try:
            verdict = judge(disguise(seed), options.draws)
        except hnr.Error as error:
            verdict = f"{type(error).__name__} in sampling"
        seeds[verdict].append(seed)
    print("| Verdict | Bodies | First seeds |\n|---|---|---|")
    for verdict, found in sorted(seeds.items(), key=lambda item: -len(item[1])):
        print(f"| {verdict} | {len(found):,} | {', '.join(map(str, found[:8]))} |")
    return bool(seeds.keys() - {"right", "refused"})


if __name__ == "__main__":
    sys.exit(main())
