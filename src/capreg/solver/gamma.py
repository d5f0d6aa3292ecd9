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

from capreg.arrays import TINY, Bools, Floats
from capreg.solver.groups import Groups, ratio

_MAX_STEPS = 60
_MAX_EXPONENT = 60  # keeps a subject without weight, whose η nothing holds, from overflowing


class GammaFit(NamedTuple):
    """Regressions of m variance vectors on each of b designs."""

    value: Floats  # (b, m): G
    slopes: Floats  # (b, m, k)
    precisions: Floats  # (b, m, n): exp(-η_i), the inverse of the fitted variance
    shares: Floats  # (b, m, n): w_i s_i exp(-η_i), which sum to one
    # These two are from before the last step.
    sums: Floats  # (b, m, k, levels): of the columns under the shares, over √W_c
    information: Floats  # (b, m, k, k): the Hessian of G in the slopes

    def select(self, kept: Bools) -> "GammaFit":
        return GammaFit(*(array[:, kept] for array in self))


@dataclass(frozen=True)
class GammaRegression:
    """A batch of b designs. A leading axis of length one is shared by the whole batch."""

    columns: Floats  # (b, k, n), of order one, without the intercept
    weights: Floats  # (b, 1, n)
    levels: Groups

    def fit(
        self, variances: Floats, start: Floats | None = None, tolerance: float = 1e-6
    ) -> GammaFit:
        """Fit (b, m, n) variances by Newton's method, from (b, m, k) slopes if given.

        It stops after a step that moves no η_i by `tolerance`, whose square is the error left.
        """
        weighted = self.weights * variances
        if not self.columns.size:
            none = weighted[..., :0]
            return self._profile(weighted, none, np.zeros_like(self.weights), none, none)
        slopes = self._least_squares(variances) if start is None else start
        linear = slopes @ self.columns
        for _ in range(_MAX_STEPS):
            shares = weighted * np.exp(np.minimum(-linear, _MAX_EXPONENT))
            shares *= self.levels.spread(self._scales(shares))
            descent = (shares - self.weights) @ self.columns.mT
            sums, information = self._information(shares)
            step = _solve(information, descent[..., None])[..., 0]
            change = step @ self.columns
            longest = np.abs(change).max()
            if longest > 1:
                # G is self-concordant in the sense of Bach (2010): a logarithmic step is safe.
                reach = np.ptp(change, axis=-1, keepdims=True)
                damping = np.where(reach > 1, ratio(np.log1p(reach), reach), 1)
                step, change = step * damping, change * damping
            slopes, linear = slopes + step, linear + change
            if not longest > tolerance:
                break
        return self._profile(weighted, slopes, linear, sums, information)

    def curvature(self, fit: GammaFit, jacobian: Floats) -> Floats:
        """What refitting β takes from the Hessian of G, given the (b, m, n, r) Jacobian of s."""
        pulls = (self.weights * fit.precisions)[:, :, None]
        by_level = self.levels.weighted_sum(jacobian.mT, pulls) * self._root_inverse_weights
        if not self.columns.size:
            return by_level @ by_level.mT
        by_slope = (self.columns[:, None] * pulls) @ jacobian - fit.sums @ by_level.mT
        solved = _solve(fit.information, by_slope)
        return by_level @ by_level.mT + by_slope.mT @ solved

    def _least_squares(self, variances: Floats) -> Floats:
        """A start: slopes of log s, taking the columns as orthonormal. Zeros must not lead it."""
        logs = np.log(variances + 0.01 * (variances @ self.weights.mT))
        return (self.levels.centre(logs, self.weights) * self.weights) @ self.columns.mT

    def _profile(
        self, weighted: Floats, slopes: Floats, linear: Floats, sums: Floats, information: Floats
    ) -> GammaFit:
        """The fit with these slopes and the best intercepts."""
        tilt = np.exp(np.minimum(-linear, _MAX_EXPONENT))
        scales = self._scales(weighted * tilt)
        precisions = tilt * self.levels.spread(scales)
        log_scales = np.log(scales + TINY[scales.dtype])
        value = np.vecdot(self.weights, linear) - np.vecdot(self._level_weights, log_scales)
        return GammaFit(value, slopes, precisions, weighted * precisions, sums, information)

    def _scales(self, shares: Floats) -> Floats:
        """exp(-intercept) of each level, which makes its shares sum to its weight."""
        return ratio(self._level_weights, self.levels.sum(shares))

    def _information(self, shares: Floats) -> tuple[Floats, Floats]:
        """A fit's `sums` and `information` at these shares."""
        columns = self.columns[:, None]
        weighted = columns * shares[:, :, None]
        if self.levels.codes is None:  # `weighted_sum` would form `weighted` again for levels
            sums = columns @ shares[..., None]
        else:
            sums = self.levels.sum(weighted) * self._root_inverse_weights
        return sums, weighted @ columns.mT - sums @ sums.mT + self._ridge

    @cached_property
    def _level_weights(self) -> Floats:
        return self.levels.sum(self.weights)

    @cached_property
    def _root_inverse_weights(self) -> Floats:
        return ratio(np.sqrt(self._level_weights), self._level_weights)[:, None]

    @cached_property
    def _ridge(self) -> Floats:
        return ridge(self.columns)


def _solve(matrices: Floats, columns: Floats) -> Floats:
    """With one term, division is many times faster than a call to LAPACK for each matrix."""
    return columns / matrices if matrices.shape[-1] == 1 else np.linalg.solve(matrices, columns)


def ridge(columns: Floats) -> Floats:
    """Just enough on the diagonal to solve for (b, k, n) columns when a resample empties one."""
    dtype = columns.dtype
    return np.eye(columns.shape[1], dtype=dtype) * np.finfo(dtype).eps ** 0.75


def floored(variances: Floats) -> Floats:
    """Lift (..., n) variances that a singular or rounded matrix put at zero or just below."""
    floor = np.finfo(variances.dtype).eps * variances.max(axis=-1, keepdims=True)
    return np.maximum(variances, floor)
