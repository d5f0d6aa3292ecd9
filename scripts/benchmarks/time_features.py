"""Time each step of an analysis on awkward studies, from Python and from the command line.

python -m scripts.benchmarks.time_features [NAME ...]
"""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import capreg
from scripts.benchmarks.timing import command_seconds, timed

STEPS = ("read", "fit", "test", "effects", "stability", "save", "report", "compare", "command")


@dataclass
class Study:
    n: int
    p: int
    formula: str = "x1"
    options: dict = field(default_factory=dict)
    n_samples: int = 200
    n_components: int = 2
    mixing: np.ndarray | None = None

    def write(self, folder):
        rng = np.random.default_rng(7)
        table = pd.DataFrame({f"x{j + 1}": rng.normal(size=self.n) for j in range(15)})
        table["site"] = [f"site {code}" for code in rng.integers(20, size=self.n)]
        table["motion"] = rng.lognormal(size=self.n)
        table["participant_id"] = [f"sub-{i:05}" for i in range(self.n)]
        effects = [f"{(-1) ** j * (0.5 - 0.02 * j)} * x1" for j in range(self.n_components)]
        simulated = capreg.simulate(
            self.n, self.p, self.n_samples, effects=effects, table=table, mixing=self.mixing
        )
        for subject, series in zip(table["participant_id"], simulated.series, strict=True):
            np.save(folder / f"{subject}.npy", series)
        table.to_csv(folder / "table.csv", index=False)


def mixing(p, scales):
    return np.linalg.qr(np.random.default_rng(p).normal(size=(p, len(scales)))).Q * scales


STUDIES = {
    "Small": Study(40, 8),
    "15 covariates": Study(400, 60, " + ".join(f"x{j + 1}" for j in range(15))),
    "20 sites": Study(900, 60, options={"adjust": "site + motion"}),
    "10 components": Study(300, 60, n_components=10),
    "Condition 1e10": Study(300, 90, mixing=mixing(90, np.logspace(0, -5, 90))),
    "Rank 50": Study(300, 150, n_samples=60, mixing=mixing(150, np.ones(50))),
    "Many subjects": Study(5000, 25, n_samples=60),
    "Many regions": Study(150, 400, n_samples=300),
    "Shrinkage by cv": Study(200, 60, options={"shrinkage": "cv"}),
    "CAP-C": Study(200, 60, options={"method": "common"}),
}


def seconds_of_steps(study, folder):
    """Each step reuses what those before it computed, as in a user's session."""
    files, table = folder / "*.npy", folder / "table.csv"
    options = {"n_components": study.n_components, **study.options}
    reading, cohort = timed(lambda: capreg.read(files))
    fitting, fit = timed(lambda: capreg.fit(cohort, table, study.formula, **options))
    given = {name: x for name, x in study.options.items() if name == "adjust"}
    methods = (capreg.baselines.pca, capreg.baselines.common_pca, capreg.baselines.edgewise)
    steps = [
        fit.test,
        fit.effects,
        fit.stability,
        lambda: fit.save(folder / "model.npz"),
        lambda: fit.report(folder / "report.html"),
        lambda: [method(cohort, table, study.formula, **given) for method in methods],
    ]
    seconds = [reading, fitting, *(timed(step)[0] for step in steps)]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = ("fit", files, table, "--formula", study.formula, *flags, "--out", folder / "out")
    return [*seconds, command_seconds(*command)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STUDIES))
    print(f"| Study | Size | {' | '.join(STEPS)} |\n|{' --- |' * (len(STEPS) + 2)}")
    for name in parser.parse_args().names:
        with TemporaryDirectory() as scratch:
            study = STUDIES[name]
            study.write(Path(scratch))
            cells = " | ".join(f"{x:.2f}" for x in seconds_of_steps(study, Path(scratch)))
            print(f"| {name} | {study.n:,} × {study.p} | {cells} |", flush=True)
