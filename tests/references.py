"""The R packages' inputs and results, and independent computations to test against."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp

import capreg

FOLDER = Path(__file__).parent / "reference"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def fit_reference(case, **options):
    with np.load(FOLDER / f"{case}.npz") as data:
        series = np.split(data["series"].astype(float), np.cumsum(data["lengths"])[:-1])
        table = pd.DataFrame({key: data[key] for key in data if key not in ("series", "lengths")})
    options = {"n_components": 2, "orthogonality": "orthogonal", **options}
    return capreg.fit(
        capreg.Cohort.from_series(series), table, EXPECTED[case]["formula"], **options
    )


def misalignment(first, second):
    """1 - |cosine|."""
    first, second = np.ravel(first), np.ravel(second)
    return 1 - abs(first @ second) / np.linalg.norm(first) / np.linalg.norm(second)


def profiled(variances, columns, weights):
    """G by a general-purpose optimiser."""
    centred, logs = columns - weights @ columns, np.log(weights * variances)
    if not columns.size:
        return logsumexp(logs)
    return minimize(
        lambda b: logsumexp(logs - centred @ b), np.zeros(columns.shape[1]), tol=1e-10
    ).fun
