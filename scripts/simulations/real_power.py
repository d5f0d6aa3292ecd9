"""Power on real noise: effects planted in real covariances, and the cohort's own effects.

python -m scripts.simulations.real_power [--cohort abide] [--subjects 100] [--runs 100] [--jobs 2]
"""

import argparse

import numpy as np

import capreg
from capreg.inference.permutation import LEVEL
from scripts import cohorts, planting
from scripts.simulations.calibrate import measure

PLANTED = {"network": 0.25, "axis": 0.2, "faint": 0.25}  # slopes of log variance, for each SD
OWN = {"abide": ["age", "diagnosis"], "cni": ["age"]}
NUISANCES = {"abide": "site + motion", "cni": None}


def findings(setting, seed):
    """Which methods find the effect in a random sample, and how well the searches place it."""
    name, effect, n_subjects = setting
    (whole, table), rng = getattr(cohorts, name)(), np.random.default_rng([seed, 5])
    rows = rng.permutation(len(table))[:n_subjects]
    cohort, table, correlation = cohorts.subset(whole, rows), table.iloc[rows], None
    x = table[effect].to_numpy() if effect in table else rng.normal(size=n_subjects)
    if effect in PLANTED:
        shape = getattr(planting, effect)
        cohort, correlation = planting.plant(cohort, whole, shape, PLANTED[effect] * x, rng)
    given = cohort, table.assign(x=x), "x"
    options = {"adjust": NUISANCES[name], "n_permutations": 99, "n_jobs": 1}
    fits = {x: capreg.fit(*given, method=x, n_components=1, **options) for x in ("robust", "cap")}
    p_values = {method: fit.test()["p_value"].item() for method, fit in fits.items()}
    p_values["overall"] = fits["robust"].overall()["p_value"]["all"]
    for method in ("edgewise", "nbs", "pca"):
        p_values[method] = (
            getattr(capreg.baselines, method)(*given, **options).effects["p_fwe"].min()
        )
    signals = {
        f"{method} signal": correlation(fit.directions["C1"].to_numpy()) if correlation else np.nan
        for method, fit in fits.items()
    }
    return {method: p <= LEVEL for method, p in p_values.items()} | signals


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohort", choices=OWN, default="abide")
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    chosen = parser.parse_args()
    for effect in [*PLANTED, *OWN[chosen.cohort], "none"]:
        rates = measure(
            findings, (chosen.cohort, effect, chosen.subjects), chosen.runs, chosen.jobs
        )
        print(
            f"| {effect} | {' | '.join(f'{x} {rate:.2f}' for x, rate in rates.items())} |",
            flush=True,
        )
