"""Pool the effects that each level of a factor shows along directions found on the other levels.

This is DerSimonian and Laird's (1986) random-effects mean, with a wider error. Each level helps to
choose the directions of the others, so their estimates rise and fall together. Where there is no
effect to find, that doubles the sampling variance of their mean.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from capreg.arrays import Floats
from capreg.inference.sandwich import Estimates


class Heterogeneity(NamedTuple):
    """How much the true effect differs between levels."""

    tau: Floats  # its standard deviation
    i_squared: Floats  # the share of the estimates' variance that is beyond chance
    p_heterogeneity: Floats  # from Cochran's Q


def pool(estimates: Floats, errors: Floats) -> tuple[Estimates, Heterogeneity]:
    """Pool over the first axis. Levels with NaN are passed over, and two must remain."""
    is_known = errors > 0
    variances, values = np.where(is_known, errors**2, np.inf), np.where(is_known, estimates, 0)
    df = np.where(is_known.sum(axis=0) > 1, is_known.sum(axis=0) - 1, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        centre, sampling = _weighted_mean(values, variances)
        q = (np.square(values - centre) / variances).sum(axis=0)
        excess = np.maximum(q - df, 0)
        between = excess / (1 / sampling - sampling * (variances**-2).sum(axis=0))
        mean, variance = _weighted_mean(values, variances + between)
        total = variance + sampling
        # Satterthwaite's degrees of freedom, since `variance` rests on few levels.
        pooled = Estimates.wald(mean, np.sqrt(total), df * (total / variance) ** 2)
        return pooled, Heterogeneity(np.sqrt(between), excess / np.maximum(q, df), chdtrc(df, q))


def _weighted_mean(values: Floats, variances: Floats) -> tuple[Floats, Floats]:
    variance = 1 / (1 / variances).sum(axis=0)
    return variance * (values / variances).sum(axis=0), variance
