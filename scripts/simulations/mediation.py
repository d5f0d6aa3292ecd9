"""Measure mediation and reliability, and print the figures of docs/calibration.md.

python -m scripts.simulations.mediation nulls|effects|reliability [--runs 2000]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import capreg
from scripts.simulations.calibrate import FEW, LEVEL, covers
from scripts.simulations.coupling import print_means

N_SUBJECTS, N_REGIONS, N_POINTS = 100, 6, 200
OPTIONS = {"n_components": 1, "n_permutations": FEW, "n_jobs": 1}


def draw(seed, a=0.5, b=1.0, source=0, scatter=0.5, is_binary=False, n=N_SUBJECTS):
    """A fit in which x moves the first source by a, and this `source` moves y by b."""
    rng = np.random.default_rng([seed, 4])
    x, logs = rng.standard_normal(n), scatter * rng.standard_normal((N_REGIONS, n))
    logs[0] += a * x
    y = 0.3 * x + b * logs[source]
    y = rng.random(n) < expit(y) if is_binary else y + 0.5 * rng.standard_normal(n)
    table = pd.DataFrame({"x": x, "y": y})
    options = {"table": table, "effects": list(logs), "scatter": 0, "seed": seed}
    study = capreg.simulate(n, N_REGIONS, N_POINTS, **options)
    return capreg.fit(study.cohort, table, "x", **OPTIONS)


def null(seed, **settings):
    table = draw(seed, **settings).mediation("y")
    return {"rejects": table["p_value"].item() <= LEVEL, "covers": covers(table, 0)}


def effect(seed, **settings):
    """The true indirect effect is 0.5."""
    fit, results = draw(seed, **settings), {}
    for name, correct_noise in {"": None, "uncorrected ": False}.items():
        table = fit.mediation("y", correct_noise=correct_noise)
        results[f"{name}bias"] = table["indirect"].item() / 0.5 - 1
        results[f"{name}covers"] = covers(table, 0.5)
    return results


def reliability(seed):
    """The variance between people is 0.09, and that within them is 0.04 and the sampling noise."""
    import statsmodels.formula.api as smf

    study = capreg.simulate(60, N_REGIONS, n_visits=[1, 2, 3], subject_scatter=0.3, seed=seed)
    fit = capreg.fit(study.cohort, study.table, "age", **OPTIONS)
    row, within = fit.reliability().loc["C1"], 0.04 + 2 / (N_POINTS - 1)
    truth = {"between": 0.09, "within": within, "icc": 0.09 / (0.09 + within)}
    results = {f"{x} covers": row[f"{x}_low"] <= y <= row[f"{x}_high"] for x, y in truth.items()}
    if seed < 20:
        table = study.table.assign(score=fit.scores["C1"].to_numpy())
        mixed = smf.mixedlm("score ~ age", table, groups="participant_id").fit(gtol=1e-8)
        theirs = 1 / (1 + mixed.scale / mixed.cov_re.iloc[0, 0])
        results["ICC from MixedLM's, in millionths"] = 1e6 * abs(row["icc"] - theirs)
    return results


TABLES = {
    "nulls": {
        "no first path": (partial(null, a=0), 1),
        "no second path": (partial(null, b=0), 1),
        "different sources": (partial(null, source=1), 1),
        "no second path, binary": (partial(null, b=0, is_binary=True), 0.5),
    },
    "effects": {
        "scatter of 0.5": (effect, 0.25),
        "scatter of 0.2": (partial(effect, scatter=0.2), 0.25),
        "scatter of 0.5, binary": (partial(effect, is_binary=True), 0.25),
    },
    "reliability": {"60 people": (reliability, 0.25)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--runs", type=int, default=2000)
    arguments = parser.parse_args()
    print_means(TABLES[arguments.table], arguments.runs)
