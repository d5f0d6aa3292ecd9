"""Sums within groups of observations, without a column for each group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capreg.arrays import TINY, Floats, Ints

_FEW = 48  # up to this many groups, a matrix product is the fastest way to sum


@dataclass(frozen=True)
class Groups:
    """A partition of the last axis by `codes`, (n,) from 0 with no gaps. None is one group."""

    codes: Ints | None = None

    @classmethod
    def of(cls, labels: Ints | None) -> "Groups":
        """Group by any integer labels."""
        return cls(None if labels is None else np.unique(labels, return_inverse=True)[1])

    @property
    def count(self) -> int:
        return 1 if self.codes is None else len(self._runs[1])

    def select(self, kept: Ints) -> "Groups":
        """The partition of some observations."""
        return self if self.codes is None else Groups.of(self.codes[kept])

    def sum(self, values: Floats) -> Floats:
        """(..., n) to (..., groups)."""
        if self.codes is None:
            return np.add.reduce(values, -1, keepdims=True)
        if self.count <= _FEW:
            sums = values.reshape(-1, len(self.codes)) @ self._members.astype(values.dtype)
            return sums.reshape(*values.shape[:-1], self.count)
        order, firsts = self._runs
        return np.add.reduceat(values[..., order], firsts, axis=-1)

    def weighted_sum(self, rows: Floats, weights: Floats) -> Floats:
        """(..., k, n) rows and (..., 1, n) weights to (..., k, groups)."""
        return rows @ weights.mT if self.codes is None else self.sum(rows * weights)

    def spread(self, values: Floats) -> Floats:
        """(..., groups) to an array that broadcasts against (..., n)."""
        return values if self.codes is None else values.take(self.codes, axis=-1)

    def centre(self, rows: Floats, weights: Floats) -> Floats:
        """Subtract each group's weighted mean. A group without weight is left as it is."""
        return rows - self.spread(ratio(self.weighted_sum(rows, weights), self.sum(weights)))

    @cached_property
    def _members(self) -> Floats:
        return np.eye(self.count, dtype=np.float32)[self.codes]

    @cached_property
    def _runs(self) -> tuple[Ints | slice, Ints]:
        assert self.codes is not None
        order = np.argsort(self.codes, kind="stable")
        firsts = np.flatnonzero(np.diff(self.codes[order], prepend=-1))
        return (slice(None) if (np.diff(self.codes) >= 0).all() else order), firsts


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide by a non-negative array, with 0 / 0 = 0."""
    return numerator / (denominator + TINY[denominator.dtype])
