"""Simulated studies, written as the files that a user would have."""

import numpy as np

import capreg

MODEL = ("--formula", "age * sex", "--adjust", "site")


def write_study(folder, n, p, n_samples=200):
    """Text series with two planted effects, and their table. Returns the command's arguments."""
    if not (table := folder / "participants.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        effects = ["0.02 * age", "0.4 * (sex == 'F')"]
        study = capreg.simulate(n, p, n_samples, effects=effects)
        for subject, series in zip(study.table["participant_id"], study.series, strict=True):
            np.savetxt(folder / f"{subject}.txt", series, "%.6f")
        study.table.to_csv(table, sep="\t", index=False)
    return folder / "sub-*.txt", table, *MODEL
