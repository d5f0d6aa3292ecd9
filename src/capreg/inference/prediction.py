"""How well do the whole matrices predict a covariate in subjects who were held out?

This is ridge regression in its dual form. The adjusted terms enter it all but unpenalised, and one
inverse gives the fit without each fold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats, Ints, slices
from capreg.inference.units import Units, stream
from capreg.solver.regressors import Regressors
from capreg.solver.robust.bounding import square_weights
from capreg.solver.robust.problem import RobustProblem
from capreg.solver.vectors import unit

MOST_SCANS = 1500  # of a larger study, a random part of this size is used

_N_FOLDS, _N_DEALS = 10, 5
_RIDGE = 0.1  # of a scan's mean similarity to itself
_UNPENALISED = 1e5
_AT_ONCE = 2_000_000  # entries


class Kernel(NamedTuple):
    """The similarity of the bounded matrices of some scans, which no covariate enters."""

    scans: Ints  # (m,)
    values: Floats  # (m, m)

    @classmethod
    def of(cls, problem: RobustProblem, units: Units, seed: int) -> "Kernel":
        """The sum of the two weightings' inner products, each scaled to a mean diagonal of one."""
        triangles = problem.bounded.triangles
        scans = np.flatnonzero(units.folds(stream(seed), -(-len(triangles) // MOST_SCANS)) == 0)
        weights = square_weights(problem.scales)
        sizes = weights @ np.einsum("ij,ij->j", triangles, triangles, dtype=float) / len(triangles)
        roots = np.sqrt((1 / (sizes + 1e-30)) @ weights / len(weights))
        values = np.zeros((len(scans), len(scans)))
        for part in slices(len(roots), _AT_ONCE // len(scans)):
            block = triangles[scans, part] * roots[part].astype(np.float32)
            values += block @ block.T
        return cls(scans, values)


def held_out_accuracy(
    kernel: Kernel, regressors: Regressors, units: Units, seed: int
) -> tuple[float, float]:
    """The correlation of one tested column with its prediction, given the adjusted columns, and
    the area under the ROC curve if the column has two values. Both are means over several deals."""
    m, units = len(kernel.scans), units.select(kernel.scans)
    regressors = replace(regressors.select(kernel.scans), weights=np.full(m, 1 / m))
    batch, covariate = regressors.batch, regressors.tested[:, 0]
    target = batch.tested[0, 0] * np.sign(batch.tested[0, 0] @ covariate)
    nuisance = np.eye(m) - batch.residuals(np.eye(m)[None])[0]
    inverse = np.linalg.inv(kernel.values + _RIDGE * np.eye(m) + _UNPENALISED * nuisance)
    whole, rng, scores = inverse @ target, stream(seed, _N_FOLDS), np.empty((_N_DEALS, m))
    for row in scores:
        folds = units.folds(rng, _N_FOLDS)
        for held in (folds == fold for fold in range(_N_FOLDS)):
            columns = inverse[:, held]
            row[held] = kernel.values[held] @ (
                whole - columns @ np.linalg.solve(columns[held], whole[held])
            )
    scores = batch.residuals(scores[None])[0]
    correlation = float(np.mean(unit(scores) @ unit(target)))
    if len(np.unique(covariate)) != 2:
        return correlation, np.nan
    return correlation, float(np.mean([auc(row, covariate == covariate.max()) for row in scores]))


def auc(scores: Floats, is_case: Bools) -> float:
    """The chance that a case scores above a control."""
    controls = np.sort(scores[~is_case])
    below = sum(np.searchsorted(controls, scores[is_case], side) for side in ("left", "right"))
    return float(np.mean(below) / 2 / len(controls))
