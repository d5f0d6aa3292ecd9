"""Gamma regression at a fixed direction, with errors that take the unit as the sample.

The errors are the leave-one-unit-out sandwich: HC3 for subjects, and Mancl and DeRouen's (2001)
for clusters. Degrees of freedom are Satterthwaite's, as in Bell and McCaffrey (2002).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from capreg.arrays import Bools, Floats
from capreg.inference.units import Units
from capreg.solver.gamma import GammaRegression, floored
from capreg.solver.regressors import Regressors
from capreg.solver.vectors import unit

_NEGLIGIBLE = 1e-8
_FAR, _LEAST_CAP = 5, np.log(3)  # in standard deviations of log variance, and in log variance
_JUST_OVER_ONE = 1 + 1e-10  # so that a leverage of one divides by something


class Estimates(NamedTuple):
    """Arrays of one shape, usually components × contrasts. NaN where nothing can be estimated."""

    estimate: Floats
    std_error: Floats
    ci_low: Floats
    ci_high: Floats
    p_value: Floats

    @classmethod
    def wald(cls, estimate: Floats, std_error: Floats, df: Floats | float = np.inf) -> "Estimates":
        """With 95% intervals and two-sided p-values from Student's t."""
        half = stdtrit(df, 0.975) * std_error
        with np.errstate(divide="ignore", invalid="ignore"):
            p_value = 2 * stdtr(df, -np.abs(estimate / std_error))
        return cls(estimate, std_error, estimate - half, estimate + half, p_value)


class _Basis(NamedTuple):
    rows: Floats  # (k, n): orthonormal, spanning the weighted design
    to_slopes: Floats  # (q, k): from coordinates on those rows to the tested slopes
    identified: Floats  # (j, q): spans the contrasts, of scaled columns, that can be estimated


@dataclass(frozen=True)
class Sandwich:
    """The regression of (m, n) variances on a design whose columns may be empty or collinear.

    Levels must lie within clusters, so that they leave with them.
    """

    variances: Floats
    regressors: Regressors
    units: Units

    def contrasts(self, contrasts: Floats) -> tuple[Floats, Floats, Floats]:
        """Estimates, errors and degrees of freedom, each (m, c), of (c, q) tested contrasts."""
        slopes, residuals = self._fit
        loadings = contrasts @ self._basis.to_slopes
        pulls = self._leave_out(loadings)
        errors = np.linalg.norm(self.units.sum(residuals[:, None] * pulls), axis=-1)
        # A contrast that rests on a single unit has no error to estimate.
        supported = np.square(pulls).sum(axis=-1) < 1e6 * np.square(loadings).sum(axis=-1)
        usable = np.where(supported & self._is_identified(contrasts), 1, np.nan)
        df = np.broadcast_to(self._degrees_of_freedom(pulls), errors.shape)
        return slopes @ loadings.T * usable, errors * usable, df * usable

    @cached_property
    def _basis(self) -> _Basis:
        weights, levels = self.regressors.weights, self.regressors.levels
        adjusted, tested = (
            levels.centre(columns.T, weights[None]) * np.sqrt(weights) / _ranges(columns)[:, None]
            for columns in (self.regressors.adjusted, self.regressors.tested)
        )
        _, singular, rows = np.linalg.svd(adjusted, full_matrices=False)
        nuisance = rows[singular > _NEGLIGIBLE]
        if levels.codes is None:  # the common intercept has leverage like any other column
            nuisance = np.vstack([np.sqrt(weights), nuisance])
        tested -= tested @ nuisance.T @ nuisance
        left, singular, rows = np.linalg.svd(tested, full_matrices=False)
        real = singular > _NEGLIGIBLE
        to_slopes = left[:, real] / singular[real] / _ranges(self.regressors.tested)[:, None]
        padded = np.pad(to_slopes, [(0, 0), (len(nuisance), 0)])
        return _Basis(np.vstack([nuisance, rows[real]]), padded, left[:, real].T)

    @cached_property
    def _fit(self) -> tuple[Floats, Floats]:
        """(m, k) slopes on the basis, and (m, n) weighted Pearson residuals."""
        weights, levels = self.regressors.weights, self.regressors.levels
        root = np.sqrt(weights)
        # Centring empties the intercept's row, along which Newton's steps would never settle.
        columns = levels.centre(self._basis.rows / root, weights[None])
        regression = GammaRegression(columns[None], weights[None, None], levels)
        fit = regression.fit(self._outcomes[None])
        return fit.slopes[0], (fit.shares[0] - weights) / root

    @property
    def _outcomes(self) -> Floats:
        return floored(self.variances)

    def _is_identified(self, contrasts: Floats) -> Bools:
        scaled = unit(contrasts / _ranges(self.regressors.tested))
        return np.square(scaled @ self._basis.identified.T).sum(axis=-1) > 1 - _NEGLIGIBLE

    def _leave_out(self, loadings: Floats) -> Floats:
        """(c, n): how far each residual moves each contrast when its unit is left out."""
        rows = self._basis.rows
        if self.units.clusters is None:
            return loadings @ rows / (_JUST_OVER_ONE - np.square(rows).sum(axis=0))
        leverage = np.stack([self.units.sum(row * rows) for row in rows]).T  # (units, k, k)
        solved = np.linalg.solve(_JUST_OVER_ONE * np.eye(len(rows)) - leverage, loadings.T[None])
        return np.einsum("nkc,kn->cn", solved[self.units.clusters.codes], rows)

    def _degrees_of_freedom(self, pulls: Floats) -> Floats:
        """(tr Ω)² / tr Ω², for the units × units covariance Ω = diag(own) - shared'shared."""
        own = self.units.sum(pulls**2)  # (c, units)
        shared = self.units.sum(pulls[:, None] * self._basis.rows)  # (c, k, units)
        overlap = np.square(shared).sum(axis=1)
        squares = np.vecdot(own, own - 2 * overlap) + np.square(shared @ shared.mT).sum(axis=(1, 2))
        return np.square((own - overlap).sum(axis=-1)) / np.where(squares > 0, squares, np.nan)


class CappedSandwich(Sandwich):
    """The same with any variance far above its fit brought down. A Gamma regression follows
    means, so one spike would otherwise decide both the estimate and its error."""

    @cached_property
    def _outcomes(self) -> Floats:
        weights, rows, levels = self.regressors.weights, self._basis.rows, self.regressors.levels
        logs = capped = np.log(floored(self.variances))
        for _ in range(3):
            centred = levels.centre(capped, weights[None]) * np.sqrt(weights)
            residuals = (centred - centred @ rows.T @ rows) / np.sqrt(weights)
            spreads = 1.48 * np.median(np.abs(residuals), axis=1, keepdims=True)
            capped = np.minimum(logs, capped - residuals + np.maximum(_FAR * spreads, _LEAST_CAP))
        return np.exp(capped)


class LinearSandwich(Sandwich):
    """The same errors for least squares, whose outcomes stand in place of the variances."""

    def weights(self, contrasts: Floats) -> Floats:
        """(c, n): what each observation's outcome adds to the estimates of (c, q) contrasts."""
        basis = self._basis
        return contrasts @ basis.to_slopes @ basis.rows * np.sqrt(self.regressors.weights)

    @cached_property
    def _fit(self) -> tuple[Floats, Floats]:
        weights, basis = self.regressors.weights, self._basis.rows
        outcomes = self.regressors.levels.centre(self.variances, weights[None]) * np.sqrt(weights)
        slopes = outcomes @ basis.T
        return slopes, outcomes - slopes @ basis


def _ranges(columns: Floats) -> Floats:
    """The range of each of (n, k) columns, or 1 for a constant one."""
    ranges = np.ptp(columns, axis=0)
    return np.where(ranges > 0, ranges, 1)


def average(sandwiches: list[Sandwich], contrasts: Floats) -> Estimates:
    """Estimates of (c, q) contrasts, averaged with their errors over the fits that have them.

    The mean error is at least the error of the mean, however the fits depend on each other.
    """
    parts = np.ma.masked_invalid([sandwich.contrasts(contrasts) for sandwich in sandwiches])
    return Estimates.wald(*parts.mean(axis=0).filled(np.nan))
