"""Standardised effect sizes, from the held-out scores."""

import numpy as np
import pandas as pd

from capreg.inference.prediction import auc
from capreg.result.result import Result
from capreg.solver.groups import Groups


def effect_sizes(result: Result) -> pd.DataFrame:
    """A row for each component and each term that has one column, given the other terms."""
    design, q, rows = result.study.design, len(result.encoder.terms), []
    scores, owners = result.held_out_scores, design.owners[:q]
    weights = np.full((1, len(scores)), 1 / len(scores))
    levels = Groups.of(design.persons)
    for j in (j for j in range(q) if owners.count(owners[j]) == 1):
        # A main effect is measured without the interactions that contain it.
        others = [i for i in range(q) if not set(owners[i]) >= set(owners[j])]
        column = design.tested[:, j]
        nuisance = levels.centre(
            np.hstack([design.tested[:, others], design.adjusted]).T, weights
        ).T
        nuisance /= np.abs(nuisance).max(axis=0) + 1e-300
        left = levels.centre(np.vstack([column, scores.to_numpy().T]), weights).T
        left -= nuisance @ np.linalg.lstsq(nuisance, left)[0]
        x, n_free = left[:, 0], len(column) - levels.count - nuisance.shape[1] - 1
        for name, y in zip(scores, left.T[1:], strict=True):
            slope = x @ y / (x @ x)
            residuals, d, area = y - slope * x, np.nan, np.nan
            if len(np.unique(column)) == 2:
                d = slope * np.ptp(column) / np.sqrt(residuals @ residuals / n_free)
                area = auc(residuals + slope * column, column == column.max())
            rows.append((name, design.terms[j], np.corrcoef(x, y)[0, 1], d, area))
    table = pd.DataFrame(rows, columns=["component", "term", "correlation", "cohens_d", "auc"])
    return table.sort_values(
        "component", key=lambda x: x.map(scores.columns.get_loc), kind="stable", ignore_index=True
    )
