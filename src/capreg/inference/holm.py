"""Holm's correction, for tests that share no resampling."""

import numpy as np
from numpy.typing import ArrayLike

from capreg.arrays import Floats


def holm(p_values: ArrayLike) -> Floats:
    """(m,) family-wise p-values. A missing one stays so, and does not count as a test.

    >>> holm([0.04, 0.01, np.nan, 0.03]).round(2).tolist()
    [0.06, 0.03, nan, 0.06]
    """
    raw = np.asarray(p_values, float)
    order = np.argsort(raw)[: np.isfinite(raw).sum()]
    corrected = np.full(len(raw), np.nan)
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
