"""Reduce one run's series to its covariance."""

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError


def covariance(series: Floats, name: str) -> tuple[Floats, int]:
    """The (p, p) covariance of (T, p) series, with divisor T, and the T that was kept.

    Time points with a missing value are censored, except that a region which is missing at over
    a tenth of them is unusable instead. Unusable and constant regions get exact zeros.
    """
    if len(series) < 2:
        raise InputError(f"{name} has fewer than two time points. Check that it is complete.")
    series = np.asarray(series, np.float64)
    if not np.isfinite(series).all():
        if np.isinf(series).any():
            raise InputError(f"{name} has infinite values. Write a missing value as NaN or n/a.")
        series = series[~np.isnan(series).all(axis=1)]
        series = np.where(np.isnan(series).sum(axis=0) > len(series) / 10, 0, series)
        series = series[~np.isnan(series).any(axis=1)]
        if len(series) < 2:
            return np.zeros((series.shape[1],) * 2), 1
    with np.errstate(over="ignore", invalid="ignore"):
        centred = series - series[0]  # exact for a constant region, which its mean may not be
        centred -= centred.mean(axis=0)
        matrix = centred.T @ centred
    if not np.isfinite(matrix.diagonal()).all():
        raise InputError(f"{name} has values too large to square. Check that it is not damaged.")
    matrix /= len(series)
    return matrix, len(series)
