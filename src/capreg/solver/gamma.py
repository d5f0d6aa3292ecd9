"""Gamma regression with a log link: the fit of β at a fixed direction, in batches.

With weights w summing to one, and the intercept of each level c profiled out,

    G = min over b of  Σ_c W_c log( Σ_{i in c} w_i s_i exp(-x_i'b) / W_c ) + Σ w_i x_i'b,

where W_c is the level's weight. With one level and centred x, G = log Σ w_i s_i exp(-x_i'b).
At the minimum, G is the weighted mean of the fitted log variances η.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from capreg.arrays import Floats
from capreg.solver.groups import Groups, ratio

_MAX_STEPS = 60
_MAX_EXPONENT = 60  # keeps a subject without weight, whose η nothing holds, from overflowing


class GammaFit(NamedTuple):
    """Regressions of m variance vectors on each of b designs."""

    value: Floats  # (b, m): G
    slopes: Floats  # (b, m, k)
    precisions: Floats  # (b, m, n): exp(-η_i), the inverse of the fitted variance
    shares: Floats  # (b, m, n): w_i s_i exp(-η_i), which sum to one


@dataclass(frozen=True)
class GammaRegression:
    """A batch of b designs. A leading axis of length one is shared by the whole batch."""

    columns: Floats  # (b, k, n), of order one, without the intercept
    weights: Floats  # (b, 1, n)
    levels: Groups

    def fit(self, variances: Floats, start: Floats | None = None, rough: bool = False) -> GammaFit:
        """Fit (b, m, n) variances by Newton's method, from (b, m, k) slopes if given."""
        # The error left in η is about the square of the last step's largest change in it.
        tolerance = 0.3 if rough else 1e-5
        k = self.columns.shape[1]
        weighted = self.weights * variances
        slopes = np.zeros((*weighted.shape[:2], k), weighted.dtype) if start is None else start
        linear = slopes @ self.columns if k else np.zeros_like(self.weights)
        done = k == 0
        for _ in range(_MAX_STEPS):
            tilt = np.exp(np.minimum(-linear, _MAX_EXPONENT))
            scales = ratio(self._level_weights, self.levels.sum(weighted * tilt))
            precisions = tilt * self.levels.spread(scales)
            shares = weighted * precisions
            if done:
                break
            descent = (shares - self.weights) @ self.columns.mT
            step = np.linalg.solve(self._information(shares), descent[..., None])[..., 0]
            change = step @ self.columns
            longest = max(change.max(), -change.min())
            if longest > 1:
                # G is self-concordant in the sense of Bach (2010): a logarithmic step is safe.
                reach = np.abs(change).max(axis=-1, keepdims=True)
                damping = np.minimum(1, ratio(np.log2(1 + reach), reach))
                step, change = step * damping, change * damping
            slopes, linear, done = slopes + step, linear + change, not longest > tolerance
        log_scales = np.log(scales + np.finfo(scales.dtype).tiny)
        value = np.vecdot(self.weights, linear) - np.vecdot(self._level_weights, log_scales)
        return GammaFit(value, slopes, precisions, shares)

    def curvature(self, fit: GammaFit, jacobian: Floats) -> Floats:
        """What refitting β takes from the Hessian of G, given the (b, m, n, r) Jacobian of s."""
        pulls = (self.weights * fit.precisions)[:, :, None]
        by_level = self.levels.weighted_sum(jacobian.mT, pulls) * self._root_inverse_weights
        if not self.columns.size:
            return by_level @ by_level.mT
        centred = self.levels.centre(self.columns[:, None], fit.shares[:, :, None])
        by_slope = (centred * pulls) @ jacobian
        solved = np.linalg.solve(self._information(fit.shares), by_slope)
        return by_level @ by_level.mT + by_slope.mT @ solved

    def _information(self, shares: Floats) -> Floats:
        """The Hessian of G in the slopes, (b, m, k, k)."""
        columns, shares = self.columns[:, None], shares[:, :, None]
        sums = self.levels.weighted_sum(columns, shares) * self._root_inverse_weights
        return (columns * shares) @ columns.mT - sums @ sums.mT + self._ridge

    @cached_property
    def _level_weights(self) -> Floats:
        return self.levels.sum(self.weights)

    @cached_property
    def _root_inverse_weights(self) -> Floats:
        return ratio(np.sqrt(self._level_weights), self._level_weights)[:, None]

    @cached_property
    def _ridge(self) -> Floats:
        return ridge(self.columns)


def ridge(columns: Floats) -> Floats:
    """Just enough on the diagonal to solve for (b, k, n) columns when a resample empties one."""
    dtype = columns.dtype
    return np.eye(columns.shape[1], dtype=dtype) * np.finfo(dtype).eps ** 0.75


def floored(variances: Floats) -> Floats:
    """Lift (..., n) variances that a singular or rounded matrix put at zero or just below."""
    floor = np.finfo(variances.dtype).eps * variances.max(axis=-1, keepdims=True)
    return np.maximum(variances, floor)
