"""Measure how often tests reject and intervals cover, and print the tables of docs/calibration.md.

python -m scripts.simulations.calibrate TABLE [--runs 2000] [--only NAME ...] [--jobs 2]
"""

import argparse
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import capreg
from capreg.inference.permutation import LEVEL
from scripts.cohorts import DATA
from scripts.simulations import settings, traps

FEW = 99  # permutations. A test's level does not depend on how many there are
N_INTERVALS = 300  # of the runs of a null setting, this many also estimate effects


def covers(effects, value):
    """The share of a table's intervals that cover a value."""
    return np.mean((effects["ci_low"] <= value) & (value <= effects["ci_high"]))


def passes(fit):
    return fit.test()["p_value"].to_numpy() <= LEVEL


def rejection(setting, seed, **options):
    return {
        "component": passes(setting(seed).fit(n_components=1, n_permutations=FEW, **options))[0]
    }


def null(setting, seed):
    """Do the two tests reject, and do the intervals cover zero?"""
    case = setting(seed)  # one of gain alone has a slope in every direction
    fit = case.fit(n_components=1, n_permutations=FEW)
    has_intervals = seed < N_INTERVALS and not (case.slope or fit.analysis.why_no_intervals)
    return {
        "component": passes(fit)[0],
        "overall": fit.analysis.test(0, FEW, 0).overall[1] <= LEVEL,
        "covers": covers(fit.effects(), 0) if has_intervals else np.nan,
    }


def others(setting, seed):
    """Do the other searches, the baselines and the test of total variance reject?"""
    case = setting(seed)
    fit = case.fit(n_components=1, n_permutations=FEW, method="cap")
    given = case.cohort, case.table, case.formula
    options = case.options | {"n_permutations": FEW, "n_jobs": 1}
    baselines = {name: getattr(capreg.baselines, name) for name in ("pca", "edgewise")}
    return {
        "cap": passes(fit)[0],
        "common": rejection(lambda _: case, seed, method="common")["component"],
        **{x: f(*given, **options).effects["p_fwe"].min() <= LEVEL for x, f in baselines.items()},
        "total variance": fit.total_variance()["p_value"].min() <= LEVEL,
    }


def terms(setting, seed):
    """Does a term's own row of the overall test reject, when the formula holds every term?"""
    case = setting(seed)
    formula = f"{case.options['adjust']} + {case.formula}"
    fit = capreg.fit(case.cohort, case.table, formula, n_components=1, n_permutations=FEW, n_jobs=1)
    return {"term": fit.overall()["p_value"][case.formula] <= LEVEL}


def one_effect(setting, seed):
    """With one true component: is it found, is a second declared, and is the slope covered?"""
    case = setting(seed)
    fit = case.fit(max_components=2, n_permutations=FEW)
    found = passes(fit).sum()
    covered = covers(fit.effects()[:1], case.slope) if found and seed < N_INTERVALS else np.nan
    return {"first": found > 0, "second": found > 1, "covers": covered}


def interval(setting, seed):
    """Where a component passes: does its interval cover the slope, and how wide is it?"""
    case = setting(seed)
    fit = case.fit(n_components=1, n_permutations=FEW)
    effect = fit.effects()[:1] if passes(fit)[0] else None
    return {
        "passes": effect is not None,
        "covers": np.nan if effect is None else covers(effect, case.slope),
        "width": np.nan if effect is None else effect.eval("ci_high - ci_low").item(),
        "held-out bias": np.nan if effect is None else effect["estimate"].item() / case.slope - 1,
    }


def patterns(setting, seed):
    """The share of regions whose interval covers the true pattern, at the same length."""
    case = setting(seed)
    table = case.fit(n_components=1).stability()
    found, truth = table["pattern"].to_numpy(), case.truth.patterns["C1"].to_numpy()
    truth = truth * np.sign(truth @ found) * np.linalg.norm(found) / np.linalg.norm(truth)
    return {"covers": covers(table, truth)}


def power(setting, seed):
    case = setting(seed)
    fits = {x: case.fit(n_components=1, n_permutations=199, method=x) for x in ("robust", "cap")}
    return {method: passes(fit)[0] for method, fit in fits.items()}


def measure(check, setting, n_runs, n_jobs=1):
    """The mean of each of a check's results where it has one, over seeds from 0."""
    runs = Parallel(n_jobs)(delayed(check)(setting, seed) for seed in range(n_runs))
    columns = {name: np.array([run[name] for run in runs], float) for name in runs[0]}
    return {name: np.nanmean(x) for name, x in columns.items() if not np.isnan(x).all()}


def _some(table, *words):
    return {name: x for name, x in table.items() if any(word in name for word in words)}


POWERED = settings.WEAK_EFFECTS | {
    "three spiked scans": traps.hidden_by_spikes,
    "interaction": partial(traps.interaction, slope=0.2),
}
TABLES = {
    "nulls": (null, settings.NULLS, 2000),
    "traps": (null, traps.TRAPS | traps.INTERACTIONS, 1000),
    "traps-20": (null, traps.WIDER, 1000),
    "pairs": (null, traps.PAIRS, 1000),
    "real": (null, traps.REAL, 500),
    "others": (others, _some(traps.TRAPS, "inter", "factors", "length", "sites", "conf"), 300),
    "terms": (terms, _some(traps.TRAPS, "inter", "factors", "conf"), 300),
    "limits": (null, traps.LIMITS, 500),
    "unclustered": (rejection, settings.UNCLUSTERED, 500),
    "short-scans": (rejection, settings.SHORT_SCANS, 500),
    "effects": (one_effect, settings.EFFECTS, 2000),
    "intervals": (interval, settings.SLOPES, 500),
    "patterns": (patterns, settings.EFFECTS, 100),
    "power": (power, POWERED, 1000),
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
        if (name == "ABIDE" or table is traps.REAL) and not DATA.is_dir():
            print(f"ABIDE is not at ../shared/data, so {name} is skipped.")
            continue
        n_runs = arguments.runs or FEWER_RUNS.get(name, default_runs)
        rates = measure(check, table[name], n_runs, arguments.jobs)
        cells = (
            f"{x} {rate:.3f}" if x == "width" else f"{x} {rate:.1%}" for x, rate in rates.items()
        )
        print(f"| {name} | {n_runs:,} | {' | '.join(cells)} |", flush=True)
