"""Time sgsim and its peers in one run, check that their answers agree, and print the ratios."""

import argparse
from importlib import import_module

GROUPS = [
    "exact",
    "rules",
    "population",
    "sweeps",
    "sampling",
    "spectral",
    "tables",
    "tune",
    "processes",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("groups", nargs="*", help=f"some of {', '.join(GROUPS)}; by default all")
chosen = parser.parse_args().groups or GROUPS
if unknown := set(chosen) - set(GROUPS):
    parser.error(f"unknown group {unknown.pop()!r}")
print("| job | ours, ms | beside | its ms | ratio |\n|---|--:|---|--:|---|")
for group in chosen:
    for row in import_module(f"benchmarks.{group}").rows():
        print(row, flush=True)
