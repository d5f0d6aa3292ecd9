"""What either kind of cohort hands to a study."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats, Ints
from capreg.cohort.screening import Exclusion


class Resampled(NamedTuple):
    """Patterns found again in resampled subjects, beside the reported components."""

    directions: Floats  # (k, r)
    patterns: Floats  # (k, r)
    draws: Floats  # (draws, k, r)
    cosines: Floats  # (k,) between the patterns of two halves of the sample


@dataclass(frozen=True, eq=False)
class Space:
    """The r coordinates of a study's matrices. Here they are its p regions themselves."""

    totals: Floats  # (n,) each observation's variance, summed over the regions
    has_edges: ClassVar[bool] = True  # whether an entry of a matrix is a pair of regions

    def expand(self, directions: Floats, patterns: Floats) -> tuple[Floats, Floats]:
        """(k, r) directions and patterns as (k, p) ones."""
        return directions, patterns

    def pattern_intervals(
        self, resampled: Resampled, covariances: Floats, clusters: Ints | None
    ) -> tuple[Floats, Floats, Floats]:
        """The (k, p) limits of 95% intervals for the patterns, and their (k,) reproducibility."""
        low, high = np.quantile(resampled.draws, [0.025, 0.975], axis=0)
        return low, high, resampled.cosines

    def describe(self) -> list[str]:
        """Sentences on how the coordinates were chosen."""
        return []


@dataclass(frozen=True, eq=False)
class Measured:
    """The standardised matrices of the n observations that can be used, out of m."""

    usable: Bools  # (m,)
    covered: Bools  # which of the cohort's regions are used
    covariances: Floats  # (n, r, r)
    lengths: Floats | None  # (n,)
    space: Space
    exclusions: list[Exclusion]
    notes: tuple[str, ...] = ()
