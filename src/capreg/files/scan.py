"""What every parser returns, and what its shape allows it to be."""

from dataclasses import dataclass
from math import isqrt
from typing import Any, Literal

import numpy as np

from capreg.arrays import Bools, Floats

TimeAxis = Literal["rows", "columns"]


@dataclass(frozen=True, eq=False)
class Scan:
    """The series or the matrix of one scan, laid out as it was stored.

    Attributes
    ----------
    name : what messages call it.
    values : (rows, columns), with NaN where a value is missing.
    row_labels, column_labels : where the file has them.
    time_axis : where time runs, if the file itself settles that.
    subject, visit, n_samples : set where a file of many subjects gives them.
    runs : the run of each time point, where the file tells them apart.
    rate : the sampling rate in Hz, where the file has it.
    flags : the time points that a file beside it flags as outliers.
    notes : sentences on what was done in parsing.
    """

    name: str
    values: Floats
    row_labels: tuple[str, ...] | None = None
    column_labels: tuple[str, ...] | None = None
    time_axis: TimeAxis | None = None
    subject: str | None = None
    visit: str | None = None
    n_samples: float | None = None
    runs: Any = None
    rate: float | None = None
    flags: Bools | None = None
    notes: tuple[str, ...] = ()


def is_matrix(values: Floats) -> bool:
    """Whether an array is meant as a matrix: square, and near symmetric or triangular."""
    if values.shape[0] != values.shape[1] or len(values) < 2:
        return False
    stride = 1 + len(values) // 32
    values = values[::stride, ::stride]
    known = np.where(np.isfinite(values), values, 0).astype(np.float64)
    known /= np.abs(known).max() or 1
    if not np.tril(known, -1).any() or not np.triu(known, 1).any():
        return True
    return bool(np.linalg.norm(known - known.T) <= 0.7 * np.linalg.norm(known - known.mean()))


def vector_sizes(m: int) -> dict[str, int]:
    """The regions of a matrix with m values in its "square", or in a "triangle" off its diagonal.

    >>> vector_sizes(36), vector_sizes(7)
    ({'square': 6, 'triangle': 9}, {})
    """
    side, p = isqrt(m), isqrt(2 * m) + 1
    fits = {"square": (side, side * side), "triangle": (p, p * (p - 1) // 2)}
    return {shape: n for shape, (n, size) in fits.items() if size == m > 2}
