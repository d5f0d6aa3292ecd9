"""Sentences on what is odd about scans that can nevertheless be used."""

from collections.abc import Iterable, Sequence

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.messages import count, listing


def fingerprint(matrix: Floats) -> int | None:
    """A number that is the same for copies of a matrix. A matrix of zeros has none."""
    rows = matrix[:: 1 + len(matrix) // 6]
    return hash(rows.tobytes()) if rows.any() else None


def on_copies(fingerprints: Iterable[int | None], names: Iterable[str]) -> list[str]:
    """Name the scans that are the same as an earlier one."""
    seen: dict[int, str] = {}
    pairs = []
    for mark, name in zip(fingerprints, names, strict=True):
        if mark in seen:
            pairs.append(f"{seen[mark]} and {name}")
        elif mark is not None:
            seen[mark] = name
    note = f"These scans are identical, so one of each pair is a copy: {listing(pairs, 5, '; ')}."
    return [note] if pairs else []


def on_censoring(n_censored: int) -> list[str]:
    """Count the time points that were not data."""
    what = count(n_censored, "time point")
    note = f"Left out {what} with missing values, an outlier flag or only zeros."
    return [note] if n_censored else []


def on_spikes(spikes: Sequence[tuple[float, int, str]]) -> list[str]:
    """Name time points, given each one's share of its run's variance, its place and its run."""
    shown = [f"{t + 1} of {name} ({share:.0%})" for share, t, name in sorted(spikes, reverse=True)]
    note = (
        f"One time point holds much of the variance in {count(len(spikes), 'run')}: time point "
        f"{listing(shown, 5)}. If it is an artefact, set it to NaN."
    )
    return [note] if spikes else []


def on_correlations(matrices: Floats) -> list[str]:
    """Say so if (n, p, p) matrices all have unit variances."""
    variances = np.einsum("ijj->ij", matrices)
    if not has_unit_variances(variances[:1]).all() or not has_unit_variances(variances).all():
        return []
    return ["The matrices are correlations, so they cannot show a change in a region's variance."]


def has_unit_variances(variances: Floats) -> Bools:
    """Which rows of (n, p) variances are those of z-scores, with divisor T or T - 1."""
    high = variances.max(axis=1)
    low = np.where(variances > 0, variances, high[:, None]).min(axis=1)
    return np.asarray((high == 0) | ((low > 0.9) & (high < 1.002) & (high - low < 2e-3)))
