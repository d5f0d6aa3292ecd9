"""Is a change in occipital alpha found in 20 people's EEG? The groups are drawn at random.

python -m scripts.simulations.eeg_power
"""

import numpy as np

import capreg
from capreg.inference.permutation import LEVEL
from scripts.cohorts import eeg_alpha
from scripts.planting import scaled, typical
from scripts.simulations.calibrate import measure

OCCIPITAL = ("O1", "O2", "OZ", "PO1", "PO2", "PO7", "PO8", "POZ")


def found(setting, seed):
    """Whether each search finds that one group has `factor` times the variance of a signal.

    The signal is the mean of the occipital channels or, if it `is_faint`, the part of it that no
    other channel can predict.
    """
    (factor, is_faint), cohort = setting, eeg_alpha()
    group = np.random.default_rng([seed, 6]).permutation(20) % 2
    pattern = np.isin(cohort.regions, OCCIPITAL) * 1.0
    direction = np.linalg.solve(typical(cohort), pattern) if is_faint else pattern
    planted = scaled(cohort, pattern, direction, np.log(factor) * group)
    options = {"n_components": 1, "n_permutations": 199, "n_jobs": 1}
    fits = {x: capreg.fit(planted, group, method=x, **options) for x in ("robust", "cap")}
    return {method: fit.test()["p_value"].item() <= LEVEL for method, fit in fits.items()}


if __name__ == "__main__":
    for setting in [(1, False), (3, False), (30, False), (3, True), (10, True)]:
        rates = measure(found, setting, 100)
        print(f"| {setting} | {' | '.join(f'{x} {rate:.0%}' for x, rate in rates.items())} |")
