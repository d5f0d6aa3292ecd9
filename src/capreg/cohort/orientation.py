"""Settle whether time runs down the rows or along the columns of a cohort's series."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.scan import Scan, TimeAxis

_CROP = 120


def settle_time_axis(sample: Sequence[Scan]) -> TimeAxis:
    """Decide from a sample of the scans, or ask. Time is in rows unless something says not."""
    stated = {scan.time_axis for scan in sample}
    if None not in stated:
        return sample[0].time_axis or "rows"
    sample = [scan for scan in sample if scan.time_axis is None]
    heights, widths = (Counter(scan.values.shape[axis] for scan in sample) for axis in (0, 1))
    evidence = _evidence([scan.values for scan in sample])
    if len(heights) == 1 and len(widths) > 1:
        # One file that lacks a region has this shape too, so a lone odd width proves nothing.
        odd = len(sample) - max(widths.values())
        if evidence == "columns" or (evidence is None and odd > 2):
            return "columns"
    elif evidence == "columns":
        rows, columns = sample[0].values.shape
        raise InputError(
            f"{sample[0].name} has {rows} rows and {columns} columns, and the values suggest that "
            'the rows are regions. If so, set time_axis="columns" (--time-axis columns); if the '
            'rows are time points, set time_axis="rows".'
        )
    return "rows"


def _evidence(arrays: list[Floats]) -> TimeAxis | None:
    """Which axis behaves like time, if either clearly does."""
    height, width = (min(array.shape[axis] for array in arrays) for axis in (0, 1))
    if min(height, width) < 2:
        return None
    crops = [_finite(array[: min(height, 4 * _CROP), : min(width, 4 * _CROP)]) for array in arrays]
    rows, columns = _shared_structure(crops), _shared_structure([crop.T for crop in crops])
    if max(rows, columns) > max(0.1, 2 * min(rows, columns)):
        return "rows" if rows > columns else "columns"
    down, along = _smoothness(crops), _smoothness([crop.T for crop in crops])
    if down > max(along, 0) + 0.3:
        return "rows"
    is_wide = width > height and along > max(down, 0) + 0.3
    return "columns" if is_wide or (height < 20 and width > 4 * height) else None


def _finite(array: Floats) -> Floats:
    """A copy of unit size, with each missing value at the mean of the rest."""
    known = np.isfinite(array)
    scaled = np.where(known, array, 0) / np.float64(np.abs(array[known]).max(initial=0) or 1)
    return np.where(known, scaled - scaled.sum() / max(1, known.sum()), 0)


def _shared_structure(arrays: list[Floats]) -> float:
    """How alike the subjects' covariances between columns are, beyond their dependence on lag.

    Subjects share the pattern of covariance between regions. Between time points they share
    only autocorrelation, which is constant along each diagonal and is removed here.
    """
    p = min(arrays[0].shape[1], _CROP)
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p))).ravel()
    total, m = np.zeros(p * p), len(arrays)
    for array in arrays:
        centred = array[:, :p] - array[:, :p].mean(axis=0)
        gram = (centred.T @ centred).ravel()
        gram -= (np.bincount(lags, gram) / np.bincount(lags))[lags]
        total += gram / (np.linalg.norm(gram) or 1)
    pairs = m * (m - 1) / 2
    if not pairs:
        return 0.0
    mean_cosine = (total @ total - m) / (2 * pairs)
    chance = 3 / np.sqrt(pairs * min(p * (p - 1) / 2, 50))
    return float(mean_cosine) if mean_cosine > chance else 0.0


def _smoothness(arrays: list[Floats]) -> float:
    """The mean correlation of each row with the next."""
    centred = [array - array.mean(axis=0) for array in arrays]
    return float(np.mean([np.vdot(x[1:], x[:-1]) / (np.vdot(x, x) or 1) for x in centred]))
