"""Norms: the score to expect of a new subject, and how far from it new subjects fall.

A direction is chosen to fit its own subjects, so their slopes are too steep and their residuals
too small. Cross-validating the whole fit, search included, measures both errors.
"""

from dataclasses import dataclass

import numpy as np

from capreg.analysis.analysis import Analysis
from capreg.analysis.crossing import cross, ten_folds
from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.inference import heldout
from capreg.messages import Names, listing
from capreg.parallel import one_blas_thread
from capreg.solver.gamma import floored

TOO_FEW = (
    "There are no deviation scores: they are calibrated on held-out subjects, which needs "
    f"capreg.fit on a sample large enough to split (at least {heldout.MIN_UNITS} subjects)."
)
_FAR = np.log(30)  # ABIDE's sites lie up to 6 times from the others' norms, and its scans 70 times


@dataclass(frozen=True)
class Norms:
    """The mean and standard deviation of each component's score in new subjects."""

    coefficients: Floats  # (k, 1 + q + a)
    spread: Floats  # (k,)

    def expected(self, columns: Floats) -> Floats:
        """(k, m) scores, from (m, q + a) design columns."""
        return self.coefficients[:, :1] + self.coefficients[:, 1:] @ columns.T


def require_same_units(gaps: Floats, spread: Floats, names: Names) -> None:
    """Refuse scans whose (k, m) scores are further from those expected than people or sites are.

    Other units move every component alike. One scan may lie twice as far as the middle of many.
    """
    known = np.flatnonzero(np.isfinite(gaps).all(axis=0))
    if not known.size:
        return
    gaps, limit = gaps[:, known], np.maximum(_FAR, 3 * spread)
    is_far = (np.abs(gaps) > 2 * limit[:, None]).all(axis=0)
    if (np.abs(np.median(gaps, axis=1)) > limit * (1 + 1 / len(known))).all():
        who = "the new scans"
    elif is_far.any():
        who, gaps = listing((names[i] for i in known[is_far]), 5), gaps[:, is_far]
    else:
        return
    with np.errstate(over="ignore"):
        ratio = np.exp(np.quantile(gaps, 0.5, method="lower"))
    raise InputError(
        f"The variance of {who} is about {ratio:.2g} times what the model expects, which suggests "
        "other units. Give the scans and the covariates in the units of the training study, or "
        'fit again with standardize (--standardize) set to "correlation" or "trace".'
    )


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
