"""Measure how often tests reject and intervals cover, and print the tables of docs/calibration.md.

python -m scripts.simulations.calibrate nulls [--runs 2000] [--only NAME ...] [--jobs 2]
"""

import argparse
import time

import numpy as np
from joblib import Parallel, delayed

from capreg.inference.permutation import LEVEL
from scripts.simulations import settings

FEW = 199  # permutations, where nearly every run would otherwise make all 999


def covers(row, value):
    return row["ci_low"] <= value <= row["ci_high"]


def null(case):
    """With all defaults: does the test reject, and how many intervals cover zero?"""
    fit = case.fit(max_components=1)
    effects = fit.effects()
    return {
        "rejects": fit.test()["p_value"].iloc[0] <= LEVEL,
        "covers": np.mean([covers(row, 0) for _, row in effects.iterrows()]),
    }


def rejection(case):
    fit = case.fit(n_components=1, n_permutations=FEW)
    return {"rejects": fit.test()["p_value"].iloc[0] <= LEVEL}


def one_effect(case):
    """With one true component: is a second declared, and is the true slope covered?"""
    fit = case.fit(max_components=2, n_permutations=FEW)
    declared = (fit.test()["p_value"] <= LEVEL).sum()
    effect = fit.effects().iloc[0]
    return {"first": declared > 0, "second": declared > 1, "covers": covers(effect, case.slope)}


def bias(case):
    """The relative error of the in-sample and held-out slopes."""
    fit = case.fit(n_components=1, n_permutations=19)
    effect = fit.effects().iloc[0]
    return {
        "in-sample bias": fit.coefficients.iloc[1, 0] / case.slope - 1,
        "held-out bias": effect["estimate"] / case.slope - 1,
        "covers": covers(effect, case.slope),
    }


def patterns(case):
    """The share of regions whose interval covers the true pattern, at the same length."""
    table = case.fit(n_components=1).stability()
    found, truth = table["pattern"].to_numpy(), case.truth.patterns["C1"].to_numpy()
    truth = truth * np.sign(truth @ found) * np.linalg.norm(found) / np.linalg.norm(truth)
    return {"covers": np.mean((table["ci_low"] <= truth) & (truth <= table["ci_high"]))}


def measure(check, setting, n_runs, n_jobs=1):
    """The mean of each of a check's results, over seeds from 0."""
    runs = Parallel(n_jobs)(delayed(_run)(check, setting, seed) for seed in range(n_runs))
    return {name: np.mean([run[name] for run in runs]) for name in runs[0]}


def _run(check, setting, seed):
    return check(setting(seed))


TABLES = {
    "nulls": (null, settings.NULLS, 2000),
    "unclustered": (rejection, settings.UNCLUSTERED, 500),
    "short-scans": (rejection, settings.SHORT_SCANS, 500),
    "effects": (one_effect, settings.EFFECTS, 2000),
    "within": (bias, {"opposite slopes": settings.opposite_slopes}, 300),
    "patterns": (patterns, settings.EFFECTS | settings.WEAK_EFFECTS, 100),
}
FEWER_RUNS = {"100 regions": 500, "ABIDE": 1000}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    check, table, default_runs = TABLES[arguments.table]
    for name in arguments.only or table:
        if name == "ABIDE" and not settings.ABIDE.is_dir():
            print("ABIDE is not at ../shared/data/abide, and is skipped.")
            continue
        n_runs, start = arguments.runs or FEWER_RUNS.get(name, default_runs), time.perf_counter()
        rates = measure(check, table[name], n_runs, arguments.jobs)
        cells = " | ".join(f"{key} {rate:.1%}" for key, rate in rates.items())
        print(f"| {name} | {n_runs} | {cells} | {time.perf_counter() - start:.0f} s |", flush=True)
