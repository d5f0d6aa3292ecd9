"""Measure the methods that follow a fit, and print figures of docs/calibration.md and power.md.

python -m scripts.simulations.questions TABLE [--runs 1000]
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd

import capreg
from scripts import cohorts

N_REGIONS, N_POINTS, N_SITES = 8, 60, 6


def draw(seed, slope=0.0, n=120, link=0.0, between=0.0, formula="x", **options):
    """A fit on x, whose slope varies `between` sites. z correlates with x, and has no effect."""
    rng = np.random.default_rng([seed, 1])
    x, noise = rng.standard_normal((2, n))
    site = np.arange(n) % N_SITES
    z = link * x + np.sqrt(1 - link**2) * noise
    table = pd.DataFrame({"x": x, "z": z, "site": np.array(list("ABCDEF"))[site]})
    slopes = slope + between * rng.standard_normal(N_SITES)[site]
    study = capreg.simulate(n, N_REGIONS, N_POINTS, table=table, effects=[slopes * x], seed=seed)
    options = {"n_components": 1, "n_permutations": 99, "n_jobs": 1} | options
    return capreg.fit(study.cohort, table, formula, **options)


def covers(row, value):
    return row["ci_low"] <= value <= row["ci_high"]


def correlations(fit):
    """Of the scores with x, counted as positive where they agree with the fitted slope."""
    x = fit.study.table["x"] * np.sign(fit.coefficients.loc["x", "C1"])
    return {"held out": fit.held_out_scores["C1"].corr(x), "in sample": fit.scores["C1"].corr(x)}


def rejections(fit, adjust=None):
    return {"rejects": fit.regress("z", adjust)["p_value"].item() <= 0.05}


def coverage(fit, slope=0.0):
    pooled, passes = fit.leave_out("site").iloc[-1], fit.test()["p_value"].item() <= 0.05
    return {
        "covers": covers(pooled, slope),
        "rejects": pooled["p_value"] <= 0.05,
        "component passes": passes,
        "passes and covers": passes and covers(pooled, slope),
    }


def curves(fit, slope=0.0):
    curve, centre = fit.curve("x", [-1, 1]), fit.study.table["x"].mean()
    return {
        "covers": np.mean([covers(x, slope * (x["value"] - centre)) for _, x in curve.iterrows()]),
        "rejects z": fit.joint_tests()["p_value"].iloc[1] <= 0.05,
    }


SPLINES = "cr(x, df=3) + cr(z, df=3)"
WEAK, STRONG = 0.07, 0.12
TABLES = {
    "scores": {
        "no effect": (correlations, draw),
        "no effect, three components": (correlations, partial(draw, n_components=3)),
    },
    "regress": {
        "no effect": (rejections, draw),
        "no effect, z follows x": (rejections, partial(draw, link=0.6)),
        "no effect, z follows x, x adjusted": (
            partial(rejections, adjust="x"),
            partial(draw, link=0.6),
        ),
        "effect of x, z follows x, x adjusted": (
            partial(rejections, adjust="x"),
            partial(draw, slope=0.3, link=0.6),
        ),
    },
    "leave-out": {
        f"slope {slope}, SD between sites {between}": (
            partial(coverage, slope=slope),
            partial(draw, slope=slope, between=between, adjust="site"),
        )
        for slope, between in [(0, 0), (WEAK, 0), (0.3, 0), (0.3, 0.1)]
    },
    "curves": {
        "slope 0.3": (partial(curves, slope=0.3), partial(draw, slope=0.3, formula=SPLINES)),
    },
}


def power(n_runs, n=120):
    """The estimates from pilots, against how often studies of each size find a component."""
    for slope in (WEAK, STRONG):
        pilots = pd.concat(draw(x, slope, n).power([n // 2, 2 * n]) for x in range(n_runs // 4))
        for size, rows in pilots.groupby("n_subjects"):
            tests = (draw(n_runs + x, slope, size).test() for x in range(n_runs))
            truth = np.mean([test["p_value"].item() <= 0.05 for test in tests])
            errors, is_open = (rows["power"] - truth).abs(), rows["remark"] != ""
            is_covered = (rows["power_low"] - 0.005 <= truth) & (
                truth <= rows["power_high"] + 0.005
            )
            print(
                f"| slope {slope}, {size} subjects | simulated {truth:.0%} | mean estimate "
                f"{rows['power'].mean():.0%} | median {rows['power'].median():.0%} | "
                f"one pilot within 15 points {(errors <= 0.15).mean():.0%} | "
                f"interval covers {is_covered.mean():.0%} | too small {is_open.mean():.0%} |"
            )


def real_power(n_runs):
    """The estimates from all of ABIDE's diagnosis, against random parts of it."""
    (cohort, table), rng = cohorts.abide(), np.random.default_rng(0)
    options = {"adjust": "site + age + motion", "n_components": 1, "n_jobs": 1}
    estimates = capreg.fit(cohort, table, "diagnosis", **options).power([66, 132])["power"]
    for size, estimate in estimates.items():
        parts = (np.sort(rng.permutation(len(table))[:size]) for _ in range(n_runs))
        fits = (capreg.fit(cohort[x], table.iloc[x], "diagnosis", **options) for x in parts)
        truth = np.mean([fit.test(99)["p_value"].item() <= 0.05 for fit in fits])
        print(f"| ABIDE, {size} subjects | in random parts {truth:.0%} | estimate {estimate:.0%} |")


def timing():
    """Processor time on ABIDE's diagnosis, with the scans read already."""
    cohort, table = cohorts.abide()
    start = time.process_time()
    fit = capreg.fit(cohort, table, "diagnosis", adjust="site + age + motion", n_jobs=1)
    fit.summary()
    middle = time.process_time()
    fit.leave_out("site")
    print(f"Fit and summary {middle - start:.2f} s; leave_out {time.process_time() - middle:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=[*TABLES, "power", "real-power", "time"])
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.table == "power":
        power(arguments.runs)
    elif arguments.table == "real-power":
        real_power(arguments.runs)
    elif arguments.table == "time":
        timing()
    for name, (check, setting) in TABLES.get(arguments.table, {}).items():
        rates = pd.DataFrame(check(setting(seed)) for seed in range(arguments.runs)).mean()
        print(f"| {name} |", *(f"{key} {rate:.3f} |" for key, rate in rates.items()), flush=True)
