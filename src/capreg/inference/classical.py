"""The tests of Zhao et al. (2021), for reproducing papers.

They hold the direction fixed although it was chosen to fit the covariates, so they find effects in
noise. Each returns components × terms, for the intercept, the tested and the adjusted terms.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from capreg.arrays import Floats, Ints
from capreg.inference.sandwich import Estimates
from capreg.inference.units import Units, stream
from capreg.solver.components import Components
from capreg.solver.groups import ratio
from capreg.solver.regressors import Regressors
from capreg.solver.vectors import unit

_TAILS = np.array([0.025, 0.975])
_JACKKNIFE_GROUPS = 1000  # larger samples leave out several units at a time
_MOST_LOST = 0.005  # of the draws
_UNSEEN = 1e-13
_ANCHOR = 1e7
_BATCH_ENTRIES = 5_000_000


def asymptotic(components: Components, regressors: Regressors, n_samples: float) -> Estimates:
    """The normal approximation, with variance 2 (Σ T_i x_i x_i')⁻¹. `n_samples` is ΣT."""
    root = np.sqrt(regressors.weights)
    design = np.column_stack([np.ones_like(root), regressors.tested, regressors.adjusted])
    triangle = np.linalg.qr(design * root[:, None], mode="r")
    errors = np.sqrt(2 / n_samples) * np.linalg.norm(np.linalg.inv(triangle), axis=1)
    estimates = components.coefficients
    return Estimates.wald(estimates, np.broadcast_to(errors, estimates.shape))


def likelihood_ratios(components: Components, regressors: Regressors, n_samples: float) -> Floats:
    """Twice the log likelihood lost when each coefficient in turn is set to zero."""
    variances, weights = components.variances, regressors.weights
    columns = np.hstack([regressors.tested, regressors.adjusted])

    def fitted_mean(columns: Floats) -> Floats:
        model = Regressors(columns, columns[:, :0], weights)
        return model.regression.fit(variances[None]).value[0]

    reduced = [fitted_mean(np.delete(columns, j, axis=1)) for j in range(columns.shape[1])]
    losses = np.column_stack([_through_origin(variances, columns, weights), *reduced])
    return n_samples * (losses - fitted_mean(columns)[:, None])


def likelihood_ratio(asymptotic: Estimates, ratios: Floats) -> Estimates:
    """The asymptotic intervals with the p-values of the likelihood ratios."""
    return asymptotic._replace(p_value=chdtrc(1, np.maximum(ratios, 0)))


def bootstrap(
    components: Components, regressors: Regressors, units: Units, n_draws: int, seed: int, bca: bool
) -> tuple[Estimates, Ints]:
    """Resample units at fixed directions. Intervals are percentile, or Efron's (1987) BCa.

    A draw that misses a level cannot estimate the terms that rest on it, and is counted as lost to
    those. The draws that remain of such a term are too alike, so it gets no interval.
    """
    rng, estimates = stream(seed), components.coefficients
    refit = partial(_refit, components, regressors)
    draws = np.sort(refit(n_draws, lambda rows: units.bootstrap(rng, len(rows))), axis=0)
    n_lost = np.isnan(draws).sum(axis=0)  # NaN is sorted last
    usable = n_lost <= _MOST_LOST * n_draws
    draws[:, ~usable] = np.linspace(-1, 1, n_draws)[:, None]
    bias = acceleration = np.zeros_like(estimates)
    if bca:
        n_groups = min(units.count, _JACKKNIFE_GROUPS)
        groups = units.folds(rng, n_groups)
        jackknife = refit(n_groups, lambda rows: 1.0 * (groups != rows[:, None]))
        pulls = np.nan_to_num(np.nanmean(jackknife, axis=0) - jackknife)
        acceleration = ratio((pulls**3).sum(axis=0), 6 * (pulls**2).sum(axis=0) ** 1.5)
        bias = ndtri(_share_below(draws, estimates))
    shifted = bias + ndtri(_TAILS)[:, None, None]
    places = ndtr(bias + shifted / (1 - acceleration * shifted)) * (n_draws - n_lost - 1)
    low, high = np.take_along_axis(draws, np.rint(places).astype(int), axis=0)
    # The p-value is the level at which the same kind of interval reaches zero.
    at_zero = ndtri(_share_below(draws, 0.0)) - bias
    p_value = 2 * ndtr(-np.abs(at_zero / (1 + acceleration * at_zero) - bias))
    parts = np.where(usable, [np.nanstd(draws, axis=0, ddof=1), low, high, p_value], np.nan)
    return Estimates(estimates, *parts), n_lost


def _share_below(draws: Floats, value: Floats | float) -> Floats:
    return ((draws < value).sum(axis=0) + 1) / (np.isfinite(draws).sum(axis=0) + 2)


def _refit(
    components: Components, regressors: Regressors, count: int, factors_of: Callable[[Ints], Floats]
) -> Floats:
    """Coefficients under `count` reweightings, with NaN for each that one cannot estimate."""
    columns = np.hstack([regressors.tested, regressors.adjusted])
    means, ranges = columns.mean(axis=0), np.ptp(columns, axis=0)
    design = np.column_stack([np.ones(len(columns)), (columns - means) / ranges])
    terms = np.eye(design.shape[1])
    terms[0, 1:] = -means / ranges  # the intercept is the fit where every column is zero
    size = max(1, _BATCH_ENTRIES // (components.variances.size * len(terms)))
    batches = []
    for first in range(0, count, size):
        factors = factors_of(np.arange(first, min(first + size, count)))
        values, vectors = np.linalg.eigh((design.T * (factors > 0)[:, None]) @ design)
        unseen = np.square(unit(terms) @ vectors) * (values < _UNSEEN * values[:, -1:])[:, None]
        is_lost = unseen.sum(axis=-1)[:, None] > 1e-8
        batches.append(
            np.where(is_lost, np.nan, regressors.coefficients(components.variances, factors))
        )
    return np.vstack(batches)


def _through_origin(variances: Floats, columns: Floats, weights: Floats) -> Floats:
    """Σ w_i [η_i + s_i exp(-η_i)] - 1 at the best fit without an intercept.

    The solver always fits one, so a heavy observation of variance 1 at x = 0 pins it to zero.
    """
    anchored = np.vstack([columns, np.zeros(columns.shape[1])])
    heavy = np.append(weights, _ANCHOR) / (1 + _ANCHOR)
    model = Regressors(anchored, anchored[:, :0], heavy)
    slopes = model.coefficients(np.hstack([variances, np.ones((len(variances), 1))]))[0, :, 1:]
    linear = slopes @ columns.T
    return (linear + variances * np.exp(-linear)) @ weights - 1
