"""Leave out each level of a factor, and estimate the effects in it."""

from typing import NamedTuple

import numpy as np

from capreg.analysis.analysis import Analysis
from capreg.analysis.crossing import cross, draws_of
from capreg.arrays import Bools, Floats
from capreg.errors import InputError
from capreg.inference import heldout, permutation
from capreg.inference.pooling import Heterogeneity, pool
from capreg.inference.sandwich import Estimates, average
from capreg.parallel import one_blas_thread
from capreg.solver.regressors import Regressors

_ABSORBED = 0.999


class LeftOut(NamedTuple):
    """The effects of c contrasts on k components, in b levels."""

    levels: list[Estimates]  # each (k, c)
    similarity: Floats  # (b, k)
    pooled: Estimates
    heterogeneity: Heterogeneity


@one_blas_thread()
def leave_out(analysis: Analysis, members: Bools, contrasts: Floats) -> LeftOut:
    """For (b, n) masks of the levels and (c, q) contrasts. A level takes its clusters with it."""
    problem, units = analysis.problem, analysis.units
    training = units.sum(members.astype(float)) == 0
    if (fewest := training.sum(axis=1).min()) < permutation.MIN_UNITS:
        raise InputError(
            f"Leaving out a level leaves only {fewest} subjects or clusters to search in, and "
            f"{permutation.MIN_UNITS} are needed. A cluster leaves with each level that it is in."
        )
    factors = training.astype(float)
    factors = factors if units.clusters is None else units.clusters.spread(factors)
    crossed = cross(analysis, factors, "Leaving out levels")
    variances = problem.raw.variances(crossed.directions)
    levels = [
        _in_level(analysis, *given, contrasts)
        for given in zip(members, variances, crossed.signs, strict=True)
    ]
    pooled, heterogeneity = pool(*np.swapaxes(levels, 0, 1)[:2])
    own = problem.raw.variances(analysis.components.directions)
    in_sample = average([analysis.regression(own)], contrasts)
    pooled = _doubted(heldout.widen(pooled, in_sample), analysis.p_values(*draws_of(analysis)))
    return LeftOut(levels, crossed.similarity, pooled, heterogeneity)


def _doubted(pooled: Estimates, p_values: Floats) -> Estimates:
    """A component that does not pass may have its sign from noise, so its intervals allow both."""
    floor, reach = p_values[:, None], np.maximum(-pooled.ci_low, pooled.ci_high)
    return pooled._replace(
        ci_low=np.where(floor > permutation.LEVEL, -reach, pooled.ci_low),
        ci_high=np.where(floor > permutation.LEVEL, reach, pooled.ci_high),
        p_value=np.maximum(pooled.p_value, floor),
    )


def _in_level(
    analysis: Analysis, members: Bools, variances: Floats, signs: Floats, contrasts: Floats
) -> Estimates:
    kept = np.flatnonzero(members)
    kept = kept[_leverage(analysis.problem.regressors.select(kept)) < _ABSORBED]
    nothing = Estimates(*np.full((5, len(signs), len(contrasts)), np.nan))
    if len(kept) < permutation.MIN_UNITS:
        return nothing
    units, regressors = analysis.units.select(kept), analysis.problem.regressors.select(kept)
    n_columns = np.linalg.matrix_rank(np.hstack([regressors.tested, regressors.adjusted]))
    if units.count < permutation.MIN_UNITS or len(kept) < n_columns + 3:
        return nothing
    sandwich = analysis.sandwich(variances[:, kept], regressors, units)
    estimates, errors, df = sandwich.contrasts(contrasts)
    return Estimates.wald(estimates * signs[:, None], errors, df)


def _leverage(regressors: Regressors) -> Floats:
    """(n,) under the adjusted terms. A scan that they fit exactly says nothing about the others,
    and has no residual to estimate an error from. In one level, a curve's far end may be such."""
    weights, columns = regressors.weights, regressors.adjusted
    ranges = np.ptp(columns, axis=0)
    varying = (columns[:, ranges > 0] / ranges[ranges > 0]).T
    rows = regressors.levels.centre(varying, weights[None]) * np.sqrt(weights)
    _, singular, basis = np.linalg.svd(rows, full_matrices=False)
    return weights + np.square(basis[singular > 1e-8]).sum(axis=0)
