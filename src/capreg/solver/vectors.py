"""Lengths and signs of vectors, in batches."""

import numpy as np

from capreg.arrays import Floats
from capreg.solver.groups import ratio


def lengths(vectors: Floats) -> Floats:
    """Lengths along the last axis, which is kept."""
    return np.sqrt(np.vecdot(vectors, vectors))[..., None]


def unit(vectors: Floats) -> Floats:
    """Scale to length one along the last axis. Zero stays zero."""
    return ratio(vectors, lengths(vectors))


def signed(columns: Floats) -> Floats:
    """Flip each column so that its largest entry is positive."""
    largest = columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])]
    return columns * np.sign(largest)
