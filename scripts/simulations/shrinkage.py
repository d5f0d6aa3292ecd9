"""What do rank and shrinkage gain? On ABIDE, and on short simulated scans."""

import numpy as np
import pandas as pd

import capreg
from scripts.cohorts import DATA, abide, subset
from scripts.simulations import settings

CHOICES = {
    "none": {"method": "cap"},
    "rank 50": {"rank": 50, "method": "cap"},
    "shrinkage 0.15": {"shrinkage": 0.15},
    "shrinkage cv": {"shrinkage": "cv"},
}


def held_out_correlation(seed, options):
    """Fit on two thirds of ABIDE. In the rest, correlate scores with age, given site and motion."""
    cohort, table = abide()
    training, held = np.split(np.random.default_rng(seed).permutation(len(table)), [176])
    parts = [subset(cohort, rows) for rows in (training, held)]
    adjust = "site + motion"
    fit = capreg.fit(
        parts[0], table.iloc[training], "age", adjust=adjust, n_components=1, **options
    )
    predicted = fit.transform(parts[1])["C1"] * np.sign(fit.coefficients.loc["age", "C1"])
    rows = table.iloc[held]
    nuisance = np.column_stack([pd.get_dummies(rows["site"]), rows["motion"]]).astype(float)
    pair = np.column_stack([predicted, rows["age"]])
    return np.corrcoef((pair - nuisance @ np.linalg.lstsq(nuisance, pair)[0]).T)[0, 1]


def cosine_with_truth(seed, options):
    case = settings.short_scans(seed, slope=0.5, **options)
    return abs(case.fit(n_components=1).directions["C1"] @ case.truth.directions["C1"])


if __name__ == "__main__":
    for name, options in {**CHOICES, "rank 10": {"rank": 10, "method": "cap"}}.items():
        cosine = np.mean([cosine_with_truth(seed, options) for seed in range(10)])
        line = f"{name:15} short scans: cosine {cosine:.3f}"
        if DATA.is_dir():
            values = [held_out_correlation(seed, options) for seed in range(10)]
            line += f"   ABIDE: held-out correlation {np.mean(values):.3f}"
        print(line, flush=True)
