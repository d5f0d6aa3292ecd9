"""Norms: the score to expect of a new subject, and how far from it new subjects fall.

A direction is chosen to fit its own subjects, so their slopes are too steep and their residuals
too small. Cross-validating the whole fit, search included, measures both errors.
"""

from dataclasses import dataclass

import numpy as np

from capreg.analysis.analysis import Analysis
from capreg.analysis.crossing import cross, ten_folds
from capreg.arrays import Floats
from capreg.inference import heldout
from capreg.parallel import one_blas_thread
from capreg.solver.gamma import floored

TOO_FEW = (
    "There are no deviation scores: they are calibrated on held-out subjects, which needs "
    f"capreg.fit on a sample large enough to split (at least {heldout.MIN_UNITS} subjects)."
)


@dataclass(frozen=True)
class Norms:
    """The mean and standard deviation of each component's score in new subjects."""

    coefficients: Floats  # (k, 1 + q + a)
    spread: Floats  # (k,)

    def z_scores(self, scores: Floats, columns: Floats) -> Floats:
        """(k, m) deviations, from (k, m) scores and (m, q + a) design columns."""
        expected = self.coefficients[:, :1] + self.coefficients[:, 1:] @ columns.T
        return (scores - expected) / self.spread[:, None]


@one_blas_thread()
def calibrate(analysis: Analysis) -> Norms | None:
    """The norms of an analysis, or None if its sample is too small to split."""
    if analysis.why_no_intervals:
        return None
    problem, components = analysis.problem, analysis.components
    # The curves and slopes of flexible adjustment guard the search, but extrapolate wildly to a new
    # subject with, say, extreme motion. Norms use the formulas as written.
    encoder = analysis.study.design.encoder
    literal = problem.regressors.adjusted[:, : len(encoder.literal_terms)]
    columns = np.hstack([problem.regressors.tested, literal])
    means, sds = columns.mean(axis=0), columns.std(axis=0)
    design = np.column_stack([np.ones(len(columns)), (columns - means) / sds])

    training = ten_folds(analysis)
    crossed = cross(analysis, training.astype(float), "Norms")
    logs = np.log(floored(analysis.observed.variances(crossed.directions)))
    errors = np.empty(components.variances.T.shape)  # (n, k)
    for kept, scores, signs in zip(training, logs.mT, crossed.signs, strict=True):
        expected = design[~kept] @ _least_squares(design[kept], scores[kept])
        errors[~kept] = signs * (scores[~kept] - expected)

    optimism = _least_squares(design, errors)
    standard = (_least_squares(design, np.log(components.variances).T) + optimism).T
    slopes = standard[:, 1:] / sds
    unused = np.zeros((len(slopes), len(encoder.adjusted_terms) - len(encoder.literal_terms)))
    coefficients = np.column_stack([standard[:, 0] - slopes @ means, slopes, unused])
    return Norms(coefficients, np.std(errors - design @ optimism, axis=0, ddof=1))


def _least_squares(design: Floats, values: Floats) -> Floats:
    """Coefficients for a design that starts with ones. A column that a fold empties gets zero."""
    centres, level = design[:, 1:].mean(axis=0), values.mean(axis=0)
    slopes = np.linalg.lstsq(design[:, 1:] - centres, values - level, rcond=1e-9)[0]
    return np.vstack([level - centres @ slopes, slopes])
