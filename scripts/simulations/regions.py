"""How often does a region outside the true network pass the corrected test of its pattern?

    python -m scripts.simulations.regions [RUNS]

Sixteen regions form four networks and share a global signal, which is what can bend the robust
search's pattern. The first network's variance differs between two groups of 30.
"""

import sys

import numpy as np
import pandas as pd

import capreg

N_REGIONS, SIZE = 16, 4
SLOPES = (0.25, 0.35, 0.6)


def run(slope, seed):
    """Whether the component passes, whether an outside region does, and the share inside."""
    members = np.arange(N_REGIONS)[:, None] // SIZE == np.arange(N_REGIONS // SIZE)
    mixing = np.hstack([members, np.full((N_REGIONS, 1), 0.7), np.eye(N_REGIONS)])
    table = pd.DataFrame({"group": np.arange(60) % 2})
    study = capreg.simulate(
        60, N_REGIONS, 150, effects=[f"{slope} * group"], table=table, mixing=mixing, seed=seed
    )
    options = {"n_components": 1, "n_permutations": 99, "n_jobs": 1, "seed": seed}
    fit = capreg.fit(study.cohort, study.table, "group", **options)
    passes = fit.stability(100)["p_fwe"].to_numpy() <= 0.05
    return fit.test()["p_value"].iloc[0] <= 0.05, passes[SIZE:].any(), passes[:SIZE].mean()


def main(n_runs=500):
    rates = [np.mean([run(slope, seed) for seed in range(n_runs)], axis=0) for slope in SLOPES]
    columns = ["component passes", "any region outside", "regions inside"]
    print((100 * pd.DataFrame(rates, pd.Index(SLOPES, name="slope"), columns)).round(1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
