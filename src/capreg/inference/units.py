"""The independent units of a study, and every way in which they are resampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from capreg.arrays import Floats, Ints
from capreg.solver.groups import Groups


def stream(seed: int, *purpose: int) -> Generator:
    """Random numbers of our own. `default_rng(seed)` would repeat those of a user's simulation,
    and could flip signs exactly by its simulated sex."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xCA9, *purpose)))


@dataclass(frozen=True)
class Units:
    """Subjects, or the clusters (people, families) that hold several observations each."""

    strata: Ints  # (n,): the factor levels to balance across folds
    clusters: Groups | None = None

    @property
    def count(self) -> int:
        return len(self.strata) if self.clusters is None else self.clusters.count

    def signs(self, rng: Generator, size: int) -> Floats:
        """(size, n) random signs, one for each unit."""
        return self._spread(rng.integers(2, size=(size, self.count)) * 2.0 - 1)

    def bootstrap(self, rng: Generator, size: int) -> Floats:
        """(size, n): how often each observation's unit is drawn, with replacement."""
        draws = rng.integers(self.count, size=(size, self.count))
        cells = draws + self.count * np.arange(size)[:, None]
        counts = np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape)
        return self._spread(counts.astype(float))

    def folds(self, rng: Generator, n_folds: int) -> Ints:
        """(n,) folds from 0, which keep units whole and share out each stratum evenly."""
        order = np.lexsort((rng.random(self.count), self._unit_strata))
        folds = np.empty(self.count, int)
        folds[order] = rng.permutation(n_folds)[np.arange(self.count) % n_folds]
        return folds if self.clusters is None else folds[self.clusters.codes]

    def sum(self, values: Floats) -> Floats:
        """(..., n) to (..., units)."""
        return values if self.clusters is None else self.clusters.sum(values)

    def select(self, kept: Ints) -> "Units":
        """The units of some observations."""
        if self.clusters is None:
            return Units(self.strata[kept])
        return Units(self.strata[kept], self.clusters.select(kept))

    def _spread(self, values: Floats) -> Floats:
        return values if self.clusters is None else self.clusters.spread(values)

    @cached_property
    def _unit_strata(self) -> Ints:
        if self.clusters is None:
            return self.strata
        return self.strata[np.unique(np.asarray(self.clusters.codes), return_index=True)[1]]
