"""Measure covariate assisted SVD, and print the figures of docs/calibration.md.

python -m scripts.simulations.coupling simulated|abide|time [--runs 2000]
"""

import argparse
import time
from functools import cache, partial

import numpy as np
import pandas as pd

import capreg
from scripts import cohorts, planting
from scripts.simulations.calibrate import FEW, LEVEL, covers, passes

SETS = range(1, 11), range(11, 19)
BASELINE = 0.5  # Fisher's z of the coupled pair, so that a change in its variance could mislead


def draw(seed, slope=0.0, variance=0.0, lengths=(200, 200), n=100):
    """A cohort whose first sources in sets of 10 and 8 are coupled, its table, and the mixing."""
    rng = np.random.default_rng([seed, 2])
    table = pd.DataFrame({"x": rng.standard_normal(n), "group": np.arange(n) % 2})
    sources = rng.standard_normal((n, max(lengths), 18))
    rho = np.tanh(BASELINE + slope * table[["x"]].to_numpy() + 0.05 * rng.standard_normal((n, 1)))
    sources[..., 10] = rho * sources[..., 0] + np.sqrt(1 - rho**2) * sources[..., 10]
    logs = 0.2 * rng.standard_normal((n, 1, 18))
    logs[:, 0, [0, 10]] += variance * table[["x"]].to_numpy()
    mixing = np.zeros((18, 18))
    mixing[:10, :10], mixing[10:, 10:] = rng.normal(size=(10, 10)), rng.normal(size=(8, 8))
    series = (sources * np.exp(logs / 2)) @ mixing.T
    series = [x[: lengths[group]] for x, group in zip(series, table["group"], strict=True)]
    return capreg.Cohort.from_series(series, time_axis="rows"), table, mixing


def analyse(cohort, table, formula="x", sets=SETS, **options):
    options = {"n_components": 1, "n_permutations": FEW, "n_jobs": 1} | options
    return capreg.svd(cohort, table, formula, sets=sets, **options)


def null(seed, formula="x", **settings):
    return {"rejects": passes(analyse(*draw(seed, **settings)[:2], formula))[0]}


def effect(seed):
    cohort, table, mixing = draw(seed, slope=0.1)
    fit = analyse(cohort, table, n_components="auto", max_components=2)
    first, second = np.split(fit.directions["C1"].to_numpy() @ mixing, [10])
    likeness = [abs(x[0]) / np.linalg.norm(x) for x in (first, second)]
    return {
        "found": passes(fit)[0],
        "second found": fit.n_components > 1,
        "signal correlation": np.mean(likeness),
        "both over 0.9": min(likeness) >= 0.9,
        "covers": covers(fit.effects()[:1], 0.1),
    }


@cache
def hemispheres():
    """A mask of the left one among ABIDE's usable regions."""
    centres = pd.read_csv(cohorts.DATA / "atlases/abide_ho_centroids.csv")
    return centres.loc[centres["column"] != "#3455", "x"].to_numpy() < 0


def real(seed, shape=planting.axis, coupling=0.0, variance=0.0, rank=None):
    """ABIDE with a shuffled age. With it, a signal on the left changes its variance, or adds
    itself to one on the right."""
    rng, (cohort, table), left = np.random.default_rng([seed, 3]), cohorts.abide(), hemispheres()
    x = rng.permutation((table["age"] - table["age"].mean()) / table["age"].std())
    mean, maps, weights = planting.typical(cohort), *np.zeros((2, 2, len(left)))
    for side, members in enumerate((left, ~left)):
        block = mean[np.ix_(members, members)]
        pattern = shape(block, rng)
        direction = np.linalg.solve(block, pattern)
        scale = np.sqrt(pattern @ direction)
        maps[side, members], weights[side, members] = pattern / scale, direction / scale
    added = np.outer(np.expm1(variance * x / 2), maps[0]) + np.outer(coupling * x, maps[1])
    change = np.eye(len(left)) + added[..., None] * weights[0]
    matrices = change @ cohort.covariances @ change.mT if added.any() else cohort.covariances
    sets = [np.flatnonzero(members) + 1 for members in (left, ~left)]
    planted = capreg.Cohort(matrices, cohort.n_samples)
    fit = analyse(planted, table.assign(x=x), sets=sets, adjust="site", rank=rank)
    rejects = passes(fit)[0]
    return {"rejects": rejects, "effect too": rejects and fit.effects()["p_value"].item() <= LEVEL}


def timings():
    """CPU seconds for one component with its test of 999 permutations and its effects."""
    for n, p in ((100, 18), (264, 110), (500, 200)):
        study = capreg.simulate(n, p, effects=[])
        series = [x.copy() for x in study.series]
        for x, age in zip(series, study.table["age"], strict=True):
            x[:, -1] += (age - 50) / 50 * x[:, 0]
        given = capreg.Cohort.from_series(series, time_axis="rows"), study.table, "age"
        sets = np.array_split(np.arange(1, p + 1), 2)
        for name, run in {"fit": capreg.fit, "svd": partial(capreg.svd, sets=sets)}.items():
            seconds = []
            for _ in range(3):
                start = time.process_time()
                fit = run(*given, n_components=1, n_jobs=1)
                fit.test(), fit.effects()
                seconds.append(time.process_time() - start)
            print(f"{n} subjects, {p} regions, {name}: {min(seconds):.3f} s")


# Each setting has its share of the runs.
TABLES = {
    "simulated": {
        "no effect": (null, 1),
        "variance alone": (partial(null, variance=0.5), 1),
        "length tied to group": (partial(null, formula="group", lengths=(60, 200)), 1),
        "slope of 0.1": (effect, 0.25),
    },
    "abide": {
        "shuffled age": (real, 0.15),
        "variance of an axis": (partial(real, variance=0.5), 0.05),
        "the same at rank 20": (partial(real, variance=0.5, rank=20), 0.05),
        "variance of a network": (partial(real, shape=planting.network, variance=0.5), 0.05),
        "coupled axes": (partial(real, coupling=0.15), 0.02),
        "coupled networks": (partial(real, shape=planting.network, coupling=0.15), 0.02),
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=[*TABLES, "time"])
    parser.add_argument("--runs", type=int, default=2000)
    arguments = parser.parse_args()
    if arguments.table == "time":
        return timings()
    return print_means(TABLES[arguments.table], arguments.runs)


def print_means(settings, runs):
    """For each name, a function of the seed and its share of the runs."""
    for name, (run, share) in settings.items():
        results = pd.DataFrame(map(run, range(max(1, round(share * runs)))))
        means = ", ".join(f"{key} {value:.4f}" for key, value in results.mean().items())
        print(f"{name} ({len(results)} runs): {means}", flush=True)


if __name__ == "__main__":
    main()
