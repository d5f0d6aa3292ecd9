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
from capreg.solver.regressors import Regressors

_TAILS = np.array([0.025, 0.975])
_JACKKNIFE_GROUPS = 1000  # larger samples leave out several units at a time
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
) -> Estimates:
    """Resample units at fixed directions. Intervals are percentile, or Efron's (1987) BCa."""
    rng, estimates = stream(seed), components.coefficients
    refit = partial(_refit, components, regressors)
    draws = np.sort(refit(n_draws, lambda rows: units.bootstrap(rng, len(rows))), axis=0)
    bias = acceleration = np.zeros_like(estimates)
    if bca:
        n_groups = min(units.count, _JACKKNIFE_GROUPS)
        groups = units.folds(rng, n_groups)
        jackknife = refit(n_groups, lambda rows: 1.0 * (groups != rows[:, None]))
        pulls = jackknife.mean(axis=0) - jackknife
        acceleration = (pulls**3).sum(axis=0) / (6 * (pulls**2).sum(axis=0) ** 1.5)
        bias = ndtri(_share_below(draws, estimates))
    shifted = bias + ndtri(_TAILS)[:, None, None]
    levels = ndtr(bias + shifted / (1 - acceleration * shifted))
    low, high = np.take_along_axis(draws, np.rint(levels * (len(draws) - 1)).astype(int), axis=0)
    # The p-value is the level at which the same kind of interval reaches zero.
    at_zero = ndtri(_share_below(draws, 0.0)) - bias
    p_value = 2 * ndtr(-np.abs(at_zero / (1 + acceleration * at_zero) - bias))
    return Estimates(estimates, draws.std(axis=0, ddof=1), low, high, p_value)


def _share_below(draws: Floats, value: Floats | float) -> Floats:
    return ((draws < value).sum(axis=0) + 1) / (len(draws) + 2)


def _refit(
    components: Components, regressors: Regressors, count: int, factors_of: Callable[[Ints], Floats]
) -> Floats:
    """Coefficients under `count` reweightings, less any that miss a level and so lose a term."""
    size = max(1, _BATCH_ENTRIES // (components.variances.size * components.coefficients.shape[1]))
    batches = []
    for first in range(0, count, size):
        factors = factors_of(np.arange(first, min(first + size, count)))
        weights = (regressors.weights * factors)[:, None]
        columns = regressors.levels.centre(regressors.regression.columns, weights)
        full_rank = np.linalg.eigvalsh((columns * weights) @ columns.mT)[:, 0] > 1e-9
        batches.append(regressors.coefficients(components.variances, factors)[full_rank])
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
