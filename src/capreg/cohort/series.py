"""Reduce one run's series to its covariance."""

from collections.abc import Sequence

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError


def covariance(series: Floats, name: str) -> tuple[Floats, int]:
    """The (p, p) covariance of (T, p) series, with divisor T, and the T that was kept.

    Unusable and constant regions get exact zeros.
    """
    if len(series) < 2:
        raise InputError(f"{name} has fewer than two time points. Check that it is complete.")
    series = censor(np.asarray(series, np.float64), name)
    with np.errstate(over="ignore", invalid="ignore"):
        centred = series - series[0]  # exact for a constant region, which its mean may not be
        centred -= centred.mean(axis=0)
        matrix = centred.T @ centred
    require_finite(matrix.diagonal(), name)
    matrix /= len(series)
    return matrix, len(series)


def censor(series: Floats, name: str) -> Floats:
    """(T, p) series without the time points that have a missing value.

    A region that is missing at over a tenth of them is unusable instead, and becomes zeros. If
    fewer than two are left, the result is one time point of zeros.
    """
    if np.isfinite(series).all():
        return series
    if np.isinf(series).any():
        raise InputError(f"{name} has infinite values. Write a missing value as NaN or n/a.")
    series = series[~np.isnan(series).all(axis=1)]
    series[:, np.isnan(series).sum(axis=0) > len(series) / 10] = 0
    if (spoilt := np.isnan(series).any(axis=1)).any():
        series = series[~spoilt]
    return series if len(series) > 1 else np.zeros((1, series.shape[1]), series.dtype)


def shorten(runs: Sequence[tuple[str, Floats]], n_runs: int, length: int) -> dict[int, Floats]:
    """The first `length` kept time points of the `n_runs` longest named runs, by their places."""
    kept = {i: censor(series, name) for i, (name, series) in enumerate(runs)}
    live = [i for i, series in kept.items() if (series != series[0]).any()]
    return {i: kept[i][:length] for i in sorted(live, key=lambda i: -len(kept[i]))[:n_runs]}


def require_finite(squares: Floats, name: str) -> None:
    """Refuse a run whose sums of squares overflowed."""
    if not np.isfinite(squares).all():
        raise InputError(f"{name} has values too large to square. Check that it is not damaged.")
