"""Family-wise error of the baselines and of `fit.networks`, with no effect of the tested term."""

from functools import partial

import numpy as np
import pandas as pd

import capreg
from capreg.present.connectivity import networks
from scripts.simulations.validation.reporting import print_table

N_SUBJECTS, N_REGIONS = 100, 20
INDEPENDENT = np.diag(np.geomspace(1, 5, N_REGIONS))  # every edge is null, whatever the scatter
SMALL_GROUP = np.arange(N_SUBJECTS) < 20


def plain(rng, seed):
    return capreg.simulate(N_SUBJECTS, N_REGIONS, 100, effects=[], seed=seed), "age * sex", {}


def unequal(rng, seed, tails=np.inf):
    """The small group has three times the scatter, in log variances and in edges."""
    shape = N_REGIONS, N_SUBJECTS
    noise = rng.standard_normal(shape) if np.isinf(tails) else rng.standard_t(tails, shape) / 2
    study = capreg.simulate(
        n_samples=np.where(SMALL_GROUP, 25, 200),
        effects=list(noise.clip(-10, 10) * np.where(SMALL_GROUP, 0.6, 0.2)),
        table=pd.DataFrame({"x": SMALL_GROUP * 1.0}),
        scatter=0,
        mixing=INDEPENDENT,
        seed=seed,
    )
    return study, "x", {"standardize": "none"}


def heavy(rng, seed):
    return unequal(rng, seed, tails=3)


def confounded(rng, seed):
    """Site and a skewed motion move the networks and the scatter, and x follows both."""
    site, motion = rng.integers(4, size=N_SUBJECTS), rng.lognormal(0, 0.5, N_SUBJECTS)
    x = site + 2 * motion + 2 * rng.standard_normal(N_SUBJECTS)
    study = capreg.simulate(
        n_regions=N_REGIONS,
        n_samples=np.array([30, 60, 120, 200])[site],
        effects=[0.5 * site, 0.5 * motion, -1.0 * (site == 1)],
        table=pd.DataFrame({"x": x, "site": np.array([*"ABCD"])[site], "motion": motion}),
        seed=seed,
    )
    return study, "x", {"adjust": "site + motion"}


def visits(rng, seed):
    study = capreg.simulate(
        40, N_REGIONS, 100, effects=[], n_visits=[2, 3], subject_scatter=0.6, seed=seed
    )
    return study, "age", {}


def within(rng, seed):
    return visits(rng, seed)[0], "time", {"within": True}


SETTINGS = {
    "`age * sex`": plain,
    "Groups of 20 and 80; the small one has three times the scatter": unequal,
    "The same, with t₃ scatter in log variance": heavy,
    "Confounded with an adjusted site and a skewed motion": confounded,
    "40 subjects with 2 or 3 visits": visits,
    "The same, `within=True`": within,
}


def baseline(function, *given, **options):
    return function(*given, **options).effects


def five_networks(*given, **options):
    """The test of networks does not depend on the components, so the quickest fit serves."""
    fit = capreg.fit(*given, method="cap", n_components=1, rank=1, **options)
    return networks(fit, atlas=pd.DataFrame({"network": [*"abcde"] * (N_REGIONS // 5)}))


METHODS = {
    "`pca`": partial(baseline, capreg.baselines.pca),
    "`edgewise`": partial(baseline, capreg.baselines.edgewise),
    "`nbs`": partial(baseline, capreg.baselines.nbs),
    "`nbs`, threshold 2": partial(baseline, capreg.baselines.nbs, threshold=2),
    "`fit.networks`": five_networks,
}


def main(options):
    runs, rows = options.runs or 500, []
    for name, setting in SETTINGS.items():
        least = {method: [] for method in METHODS}
        for seed in range(runs):
            study, formula, given = setting(np.random.default_rng([1, seed]), seed)
            for method, function in METHODS.items():
                table = function(
                    study.cohort,
                    study.table,
                    formula,
                    n_permutations=199,
                    seed=seed,
                    n_jobs=1,
                    **given,
                )
                least[method].append(table["p_fwe"].min())
        rates = {method: f"{np.mean(np.array(p) <= 0.05):.1%}" for method, p in least.items()}
        rows.append({"Setting": name} | rates)
    print(f"{runs} runs, 199 permutations\n")
    print_table(rows)
