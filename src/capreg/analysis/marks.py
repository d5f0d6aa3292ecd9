"""Recognise the scans that a model was fitted on, without keeping any id or score.

A scan's mark is its first score from the second decimal place on. Those digits say nothing about
the subject, and in new scans they fall anywhere.
"""

import numpy as np
from scipy.special import bdtrc

from capreg.arrays import Floats

_MODULUS = 0.1
_TOLERANCES = (1e-12, 1e-9, 1e-7, 1e-5)  # the same numbers, down to the same in single precision
_CERTAIN = 1e-6


def marks_of(scores: Floats) -> Floats:
    """The marks of (n,) scores, in an order that tells nothing of the subjects'."""
    return np.sort(scores % _MODULUS)


def count_seen(marks: Floats, scores: Floats) -> int:
    """About how many of some scores are those of training scans; 0 unless that is beyond chance."""
    if not len(marks):
        return 0
    new = marks_of(scores)
    above = np.searchsorted(marks, new)
    gaps = np.minimum(*(np.abs(marks[x.clip(0, len(marks) - 1)] - new) for x in (above - 1, above)))
    counts = [0]
    for tolerance in _TOLERANCES:
        chance = -np.expm1(-2 * tolerance * len(marks) / _MODULUS)
        n_close = int((gaps <= tolerance).sum())
        if bdtrc(n_close - 1, len(new), chance) < _CERTAIN:
            counts.append(round((n_close - chance * len(new)) / (1 - chance)))
    return max(counts)
