"""Gamma regression at a fixed direction, with errors that take the unit as the sample.

The errors are the leave-one-unit-out sandwich: HC3 for subjects, and Mancl and DeRouen's (2001)
for clusters. Degrees of freedom are Satterthwaite's, as in Bell and McCaffrey (2002).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from capreg.arrays import Floats
from capreg.inference.units import Units
from capreg.solver.covariates import Covariates
from capreg.solver.gamma import GammaRegression, floored
from capreg.solver.objective import unit

_NEGLIGIBLE = 1e-8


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


@dataclass(frozen=True)
class Sandwich:
    """The regression of (m, n) variances on a design whose columns may be empty or collinear."""

    variances: Floats
    covariates: Covariates
    units: Units

    def contrasts(self, contrasts: Floats) -> tuple[Floats, Floats, Floats]:
        """Estimates, errors and degrees of freedom, each (m, c), of (c, q) tested contrasts."""
        basis, to_slopes, identified = self._design
        slopes, residuals = self._fit
        loadings = contrasts @ to_slopes  # (c, k)
        pulls = self._leave_out(loadings)  # (c, n)
        errors = np.linalg.norm(self.units.sum(residuals[:, None] * pulls), axis=-1)

        own = self.units.sum(pulls**2)  # (c, units)
        shared = self.units.sum(pulls[:, None] * basis)  # (c, k, units)
        overlap = np.square(shared).sum(axis=1)
        squares = (own * (own - 2 * overlap)).sum(axis=-1) + np.square(shared @ shared.mT).sum(
            (1, 2)
        )
        df = np.square((own - overlap).sum(axis=-1)) / np.maximum(squares, np.finfo(float).tiny)

        # A contrast that rests on a single unit has no error to estimate.
        supported = own.sum(axis=-1) < 1e6 * np.square(loadings).sum(axis=-1)
        usable = np.where(supported & self._within(contrasts, identified), 1, np.nan)
        return slopes @ loadings.T * usable, errors * usable, np.tile(df * usable, (len(slopes), 1))

    @cached_property
    def _design(self) -> tuple[Floats, Floats, Floats]:
        """An orthonormal (k, n) basis of the weighted design, the (q, k) map from its coordinates
        to the tested slopes, and (j, q) rows that span the contrasts that can be estimated."""
        weights, levels = self.covariates.weights, self.covariates.levels
        adjusted, tested = (
            levels.centre(columns.T, weights[None]) * np.sqrt(weights)
            for columns in (self.covariates.adjusted, self.covariates.tested)
        )
        scales = _sizes(self.covariates.adjusted)
        _, singular, rows = np.linalg.svd(adjusted / scales[:, None], full_matrices=False)
        nuisance = rows[singular > _NEGLIGIBLE]
        tested = (tested - tested @ nuisance.T @ nuisance) / self._scales[:, None]
        left, singular, rows = np.linalg.svd(tested, full_matrices=False)
        real = singular > _NEGLIGIBLE
        to_slopes = left[:, real] / singular[real] / self._scales[:, None]
        padding = np.zeros((len(tested), len(nuisance)))
        return np.vstack([nuisance, rows[real]]), np.hstack([padding, to_slopes]), left[:, real].T

    @cached_property
    def _scales(self) -> Floats:
        return _sizes(self.covariates.tested)

    def _within(self, contrasts: Floats, identified: Floats) -> Floats:
        scaled = unit(contrasts / self._scales)
        return np.square(scaled @ identified.T).sum(axis=-1) > 1 - _NEGLIGIBLE

    @cached_property
    def _fit(self) -> tuple[Floats, Floats]:
        """(m, k) slopes on the basis, and (m, n) weighted Pearson residuals."""
        weights, root = self.covariates.weights, np.sqrt(self.covariates.weights)
        columns = self._design[0] / root
        regression = GammaRegression(columns[None], weights[None, None], self.covariates.levels)
        fit = regression.fit(floored(self.variances)[None])
        return fit.slopes[0], (fit.shares[0] - weights) / root

    def _leave_out(self, loadings: Floats) -> Floats:
        """(c, n): how far each residual moves each contrast when its unit is left out."""
        basis = self._design[0]
        if self.units.clusters is None:
            return loadings @ basis / (1 + _NEGLIGIBLE**1.5 - np.square(basis).sum(axis=0))
        leverage = np.stack([self.units.sum(row * basis) for row in basis]).T  # (units, k, k)
        remaining = (1 + _NEGLIGIBLE**1.5) * np.eye(len(basis)) - leverage
        solved = np.linalg.solve(remaining, loadings.T[None])[self.units.clusters.codes]
        return np.einsum("nkc,kn->cn", solved, basis)


def _sizes(columns: Floats) -> Floats:
    """The range of each of (n, k) columns, or 1 for a constant one."""
    ranges = np.ptp(columns, axis=0)
    return np.where(ranges > 0, ranges, 1)


def average(sandwiches: list[Sandwich], contrasts: Floats) -> Estimates:
    """Estimates of (c, q) contrasts, averaged with their errors over the fits that have them.

    The mean error is at least the error of the mean, however the fits depend on each other.
    """
    parts = np.ma.masked_invalid([sandwich.contrasts(contrasts) for sandwich in sandwiches])
    return Estimates.wald(*parts.mean(axis=0).filled(np.nan))
