"""The regression of an outcome on its mediators, and the product of two paths."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.inference.sandwich import Estimates, LinearSandwich, average
from capreg.inference.units import Units
from capreg.solver.regressors import Regressors

_MOST_STEPS = 25
_QUANTILES = ndtri((np.arange(300) + 0.5) / 300) / ndtri(0.975)
_LEAST_NOISE = 0.1  # less shrinks a path too little to matter
_MOST_NOISE = 0.5  # of a score's variance; a larger correction would rest on the noise's estimate


def regress(outcome: Floats, regressors: Regressors, units: Units, is_binary: bool) -> Estimates:
    """(1, q) slopes of an (n,) outcome, by least squares or by logistic regression."""
    if is_binary:
        outcome, weights = _logistic(outcome, regressors)
        regressors = replace(regressors, weights=weights / weights.sum())
    return average([LinearSandwich(outcome[None], regressors, units)], np.eye(regressors.n_tested))


def product(first: Estimates, second: Estimates) -> Estimates:
    """The indirect effects of (k,) independent paths.

    The interval is from the distribution of the product. The p-value is the larger of the paths',
    because either path at zero makes the null true.
    """
    draws = (_quantiles(first)[:, :, None] * _quantiles(second)[:, None]).reshape(len(first[0]), -1)
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    p_value = np.maximum(first.p_value, second.p_value)
    return Estimates(first.estimate * second.estimate, draws.std(axis=1), low, high, p_value)


def denoised(
    scores: Floats, regressors: Regressors, n_samples: Floats, always: bool
) -> tuple[Floats, Floats]:
    """Regression calibration: what (k, n) log variances predict of their values in endless scans,
    and the (k,) shares of their variance that were taken out as noise.

    The log variance of T independent time points has a sampling variance of 2 / (T - 1).
    """
    batch = regressors.batch
    residuals = (batch.residuals(scores[None]) - batch.trends(scores[None]))[0]
    n_free = scores.shape[1] - batch.tested.shape[1] - batch.adjusted.shape[1] - batch.levels.count
    noise = np.mean(2 / (n_samples - 1)) * n_free / np.square(residuals).sum(axis=1)
    if always and noise.max() > _MOST_NOISE:
        raise InputError(
            f"Sampling noise is {min(noise.max(), 1):.0%} of a score's variance, which is too much "
            "to correct. Leave out correct_noise."
        )
    noise *= always | ((noise > _LEAST_NOISE) & (noise <= _MOST_NOISE))
    return scores - noise[:, None] * residuals, noise


def _quantiles(path: Estimates) -> Floats:
    """(k, m) values of normal halves that meet at each estimate and fit its interval."""
    estimate, _, low, high, _ = (x[:, None] for x in path)
    return estimate + _QUANTILES * np.where(_QUANTILES < 0, estimate - low, high - estimate)


def _logistic(outcome: Floats, regressors: Regressors) -> tuple[Floats, Floats]:
    """The working outcome and weights at which least squares gives the logistic regression.

    Only the tested slopes must settle. That of a site without cases never does, and need not.
    """
    columns = np.hstack([regressors.tested, regressors.adjusted])
    columns = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)
    columns = np.column_stack([columns, np.ones(len(columns))])
    slopes = np.zeros(columns.shape[1])
    for _ in range(_MOST_STEPS):
        linear = (columns @ slopes).clip(-30, 30)
        weights = expit(linear) * expit(-linear)
        working, root = linear + (outcome - expit(linear)) / weights, np.sqrt(weights)
        before, slopes = slopes, np.linalg.lstsq(columns * root[:, None], working * root)[0]
        if np.abs(slopes - before)[: regressors.n_tested].max() < 1e-7:
            return working, weights
    raise InputError(
        "The terms and the scores predict the outcome perfectly in some subjects, so its log odds "
        "have no estimate. Use fewer terms or components, or a continuous outcome."
    )
