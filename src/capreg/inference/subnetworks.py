"""The network-based statistic of Zalesky, Fornito and Bullmore (2010).

The edges whose |t| passes a threshold fall into connected subnetworks. The size of each, in edges,
is compared with that of the largest subnetwork in each draw of the sign flips.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats, Ints
from capreg.inference.maxt import Flips, family_wise

_BLOCK_ENTRIES = 2_000_000  # draws × edges that are held at once


class Subnetworks(NamedTuple):
    """Arrays of m edges × c contrasts."""

    t: Floats
    numbers: Ints  # of each edge's subnetwork, from 1 for the largest; 0 below the threshold
    p_fwe: Floats  # of each edge's subnetwork; 1 below the threshold, and NaN without draws

    @classmethod
    def of(
        cls, flips: Flips, edges: Sequence[Floats], pairs: Ints, threshold: float, df: int
    ) -> "Subnetworks":
        """For blocks of (m, n) edges at (2, m) pairs of regions, with `df` residual dimensions."""
        least = threshold / np.sqrt(threshold**2 + df)  # the same threshold as a correlation
        step = max(1, _BLOCK_ENTRIES // pairs.shape[1])
        statistics, numbers, sizes, largest = [], [], [], []
        for residuals, observed, flipped in flips.correlators(edges):
            r = (residuals @ observed).clip(-1, 1)
            with np.errstate(divide="ignore"):
                statistics.append(r * np.sqrt(df / (1 - r**2)))
            number, size = _numbered(np.abs(r) > least, pairs)
            numbers.append(number)
            sizes.append(size)
            single, draws = residuals.astype(np.float32).T, np.zeros(len(flipped), int)
            for start in range(0, len(flipped), step):
                passing = np.abs(flipped[start : start + step] @ single) > np.float32(least)
                graphs, _, labels = _connect(passing, pairs)
                np.maximum.at(draws, start + graphs, np.bincount(labels)[labels])
            largest.append(draws)
        null = np.max(largest, axis=0)
        raw = np.full((pairs.shape[1], len(sizes)), 0 if len(null) else np.nan)
        corrected = family_wise(np.column_stack(sizes), null, raw)
        return cls(np.column_stack(statistics), np.column_stack(numbers), corrected)


def _numbered(passing: Bools, pairs: Ints) -> tuple[Ints, Ints]:
    """The (m,) number and size of each edge's subnetwork in one graph, or 0 if it has none."""
    _, edges, labels = _connect(passing[None], pairs)
    counts, (numbers, sizes) = np.bincount(labels), np.zeros((2, len(passing)), int)
    numbers[edges] = 1 + np.argsort(np.argsort(-counts, kind="stable"))[labels]
    sizes[edges] = counts[labels]
    return numbers, sizes


def _connect(passing: Bools, pairs: Ints) -> tuple[Ints, Ints, Ints]:
    """The graph, the place and a label of the subnetwork, for each edge of (graphs, m) graphs.

    The graphs are laid side by side as one, so that one search serves them all.
    """
    from scipy.sparse import coo_array, csgraph  # slow to import

    graphs, edges = np.divmod(np.flatnonzero(passing), passing.shape[1])
    p = pairs.max() + 1
    first, second = pairs[:, edges] + p * graphs
    joined = coo_array((np.ones(len(edges)), (first, second)), (p * len(passing),) * 2)
    return graphs, edges, csgraph.connected_components(joined, directed=False)[1][first]
