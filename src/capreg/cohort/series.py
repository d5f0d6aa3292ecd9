"""Reduce one run's series to its covariance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.errors import InputError

_SPIKE, _LONG_ENOUGH = 1 / 3, 30  # a share of the variance that is no chance in this many points


class Covariance(NamedTuple):
    """One run, reduced."""

    matrix: Floats  # (p, p), with divisor T
    length: int  # the T that was kept
    spike: tuple[float, int] | None  # a large share of the variance, and the time point that has it


def covariance(series: Floats, name: str) -> Covariance:
    """Reduce (T, p) series. Unusable and constant regions get exact zeros."""
    if len(series) < 2:
        raise InputError(f"{name} has fewer than two time points. Check that it is complete.")
    kept = censor(blank_zeros(np.asarray(series, np.float64)), name)
    with np.errstate(over="ignore", invalid="ignore"):
        centred = kept - kept[0]  # exact for a constant region, which its mean may not be
        centred -= centred.mean(axis=0)
        matrix, powers = centred.T @ centred, np.vecdot(centred, centred)
        total, peak, spike = powers.sum(), powers.argmax(), None
    require_finite(matrix.diagonal(), name)
    if len(kept) >= _LONG_ENOUGH and powers[peak] > _SPIKE * total:
        time = (series == kept[peak]).sum(axis=1).argmax()  # its place before any censoring
        spike = float(powers[peak] / total), int(time)
    matrix /= len(kept)
    return Covariance(matrix, len(kept), spike)


def blank_zeros(series: Floats) -> Floats:
    """(T, p) series with NaN at the time points that are zero in every region.

    That is how AFNI and others censor. In counts so sparse that it could be chance, they stay.
    """
    probe = np.abs(series[:, :: 1 + series.shape[1] // 100]) > 0
    suspects = np.flatnonzero(~probe.any(axis=1))
    times = [time for time in suspects if not (np.abs(series[time]) > 0).any()]
    if not 0 < len(times) < len(series):
        return series
    shares = 1 - ((series > 0) | (series < 0)).sum(axis=0) / (len(series) - len(times))
    if len(series) * shares.prod() > 0.01:
        return series
    series = np.array(series, np.result_type(series.dtype, np.float32))
    series[times] = np.nan
    return series


def censor(series: Floats, name: str) -> Floats:
    """(T, p) series without the time points that have a missing value.

    A region that is missing at over a tenth of them is unusable instead, and becomes zeros. If
    fewer than two are left, the result is one time point of zeros.
    """
    if np.isfinite(series).all():
        return series
    gaps, unusable = find_gaps(series, name)
    series = series[~gaps]
    series[:, unusable] = 0
    return series if len(series) > 1 else np.zeros((1, series.shape[1]), series.dtype)


def find_gaps(series: Floats, name: str) -> tuple[Bools, Bools]:
    """The (T,) time points that `censor` leaves out, and the (p,) regions that it gives up."""
    if np.isinf(series).any():
        raise InputError(f"{name} has infinite values. Write a missing value as NaN or n/a.")
    missing = np.isnan(series)
    blank = np.asarray(missing.all(axis=1))
    unusable = missing.sum(axis=0) - blank.sum() > (~blank).sum() / 10
    missing[:, unusable] = False
    return blank | missing.any(axis=1), unusable


def shorten(runs: Sequence[tuple[str, Floats]], n_runs: int, length: int) -> dict[int, Floats]:
    """The first `length` kept time points of the `n_runs` longest named runs, by their places."""
    kept = {i: censor(blank_zeros(series), name) for i, (name, series) in enumerate(runs)}
    live = [i for i, series in kept.items() if (series != series[0]).any()]
    return {i: kept[i][:length] for i in sorted(live, key=lambda i: -len(kept[i]))[:n_runs]}


def require_finite(squares: Floats, name: str) -> None:
    """Refuse a run whose sums of squares overflowed."""
    if not np.isfinite(squares).all():
        raise InputError(f"{name} has values too large to square. Check that it is not damaged.")
