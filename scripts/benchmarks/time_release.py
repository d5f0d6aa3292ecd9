"""Time `capreg fit` with all defaults against another version, turn about and in new processes.

python -m scripts.benchmarks.time_release OTHER/src [--repeats 3]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import capreg
from scripts.benchmarks.timing import command_seconds
from scripts.cohorts import ABIDE_COMMAND, DATA


def simulated(folder, n, p):
    """Write text series with two planted effects. Return the command's arguments."""
    folder.mkdir()
    study = capreg.simulate(n, p, 200, effects=["0.02 * age", "0.4 * (sex == 'F')"])
    for subject, series in zip(study.table["participant_id"], study.series, strict=True):
        np.savetxt(folder / f"{subject}.txt", series, "%.6f")
    study.table.to_csv(table := folder / "participants.csv", index=False)
    return folder / "sub-*.txt", table, "--adjust", "site"


def compare(name, arguments, scratch, other, repeats):
    def seconds(source):
        with TemporaryDirectory(dir=scratch) as out:
            return command_seconds("fit", *arguments, "--out", Path(out, "out"), source=source)

    theirs, ours = np.median([(seconds(other), seconds(None)) for _ in range(repeats)], axis=0)
    print(f"| {name} | {theirs:.1f} s | {ours:.1f} s | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the src folder of the other version")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        given = scratch, options.other, options.repeats
        if DATA.is_dir():
            compare("ABIDE", ABIDE_COMMAND, *given)
        for n, p in ((1000, 200), (150, 400)):
            study = simulated(Path(scratch, str(n)), n, p)
            for formula in ("age", "age * sex"):
                compare(f"{n:,} × {p}, `{formula}`", (*study, "--formula", formula), *given)
