"""Reproduce docs/validation.md and the comparisons in power.md and calibration.md, on one core."""

import argparse
import time
from importlib import import_module
from pathlib import Path

from capreg.parallel import one_blas_thread

PARTS = ("picture", "published", "theory", "level", "power", "cohorts")

parser = argparse.ArgumentParser("python -m scripts.simulations.validation", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all")
parser.add_argument("--runs", type=int, help="of each simulation, in place of its own number")
parser.add_argument("--images", type=Path, default=Path(__file__).parents[3] / "docs" / "images")
parser.add_argument("--no-real", dest="real", action="store_false", help="skip the real cohorts")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()!r}")

for part in options.parts or PARTS:
    module, start = import_module(f"{__package__}.{part}"), time.process_time()
    print(f"## {module.__doc__.splitlines()[0]}\n")
    with one_blas_thread():
        module.main(options)
    print(f"({time.process_time() - start:.0f} s of CPU time)\n", flush=True)
