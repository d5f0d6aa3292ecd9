"""Reproduce the tables and figures of docs/validation.md and docs/baselines.md, on one core."""

import argparse
import time
from importlib import import_module
from pathlib import Path

from capreg.parallel import one_blas_thread

PARTS = ("picture", "published", "theory", "level", "power", "cohorts")

parser = argparse.ArgumentParser("python scripts/validation", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all")
parser.add_argument("--runs", type=int, help="of each simulation, in place of its own number")
parser.add_argument("--images", type=Path, default=Path(__file__).parents[2] / "docs" / "images")
parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()!r}")

for part in options.parts or PARTS:
    module, start = import_module(part), time.process_time()
    print(f"## {module.__doc__.splitlines()[0]}\n")
    with one_blas_thread():
        module.main(options)
    print(f"({time.process_time() - start:.0f} s of CPU time)\n", flush=True)
