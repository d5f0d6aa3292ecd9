"""The simulation of Zhao et al. (2021)."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import capreg
from scripts.simulations.validation.reporting import print_table

AXES = np.full((5, 5), 1 / (5 + 5**0.5)) - np.eye(5)
AXES[0] = AXES[:, 0] = 5**-0.5
INTERCEPTS, SLOPES = np.array([5, 4, 1, -1, -2]), np.array([0, -1, 1, 0, 0])
PLANTED = np.flatnonzero(SLOPES)
FEW = {"n_permutations": 39}


def draw(seed, n_subjects=100, n_samples=100):
    """The arguments for a fit of one run."""
    rng = np.random.default_rng([2, seed])
    x = rng.integers(2, size=n_subjects).astype(float)
    scatter = rng.normal(0, 0.5, (n_subjects, 5)) * (SLOPES == 0)
    study = capreg.simulate(
        n_samples=n_samples,
        effects=list((INTERCEPTS + np.outer(x, SLOPES) + scatter).T),
        table=pd.DataFrame({"x": x}),
        scatter=0,
        mixing=AXES,
        seed=seed,
    )
    return study.cohort, study.table, "x"


def pair(directions):
    """Which components stand for the two planted ones, and their cosines with them."""
    cosines = np.abs(AXES[:, PLANTED].T @ directions.to_numpy())
    planted, components = linear_sum_assignment(cosines, maximize=True)
    if len(planted) < len(PLANTED):
        raise RuntimeError("A run found fewer than two components.")
    return components, cosines[planted, components]


def covers(effects):
    return ((effects["ci_low"] <= SLOPES[PLANTED]) & (effects["ci_high"] >= SLOPES[PLANTED])).array


def cap(given, **options):
    fit = capreg.fit(*given, n_jobs=1, **options)
    components, cosines = pair(fit.directions)
    published = fit.classical().query("term == 'x'").iloc[components]
    held_out = fit.effects().iloc[components]
    return published["estimate"], cosines, covers(held_out), held_out["estimate"], covers(published)


def baseline(given, method):
    result = method(*given, n_permutations=0, n_jobs=1)
    components, cosines = pair(result.directions)
    effects = result.effects.iloc[components]
    return effects["estimate"], cosines, covers(effects), *np.full((2, 2), np.nan)


METHODS = {
    "CAP": lambda given: cap(given, n_permutations=99),
    "CAP, likelihood": lambda given: cap(given, method="cap", **FEW),
    "CAP, orthogonal": lambda given: cap(given, orthogonality="orthogonal", n_components=2, **FEW),
    "CAP-C": lambda given: cap(given, method="common", **FEW),
    "PCA": lambda given: baseline(given, capreg.baselines.pca),
    "Common PCA": lambda given: baseline(given, capreg.baselines.common_pca),
}
COLUMNS = ("Bias", "SD", "Cosine", "Coverage", "Held-out bias", "Published coverage")


def main(options):
    runs, rows = options.runs or 500, []
    results = np.array(
        [[method(given) for method in METHODS.values()] for given in map(draw, range(runs))], float
    )
    for place, slope in enumerate(SLOPES[PLANTED]):
        for name, result in zip(METHODS, results[..., place].transpose(1, 2, 0), strict=True):
            estimate, cosine, covered, held_out, published = result.mean(axis=1)
            values = estimate - slope, result[0].std(), cosine, covered, held_out - slope, published
            cells = ["" if np.isnan(value) else f"{value:.3f}" for value in values]
            rows.append(
                {"Slope": f"{slope:+}", "Method": name} | dict(zip(COLUMNS, cells, strict=True))
            )
    print(f"{runs:,} runs\n")
    print_table(rows)
