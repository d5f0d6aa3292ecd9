"""How the tested columns depend on other covariates. No matrix is ever looked at for this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from capreg.arrays import Floats, Ints
from capreg.design.rank import centred

_REAL = 1e-7  # of a column's size, left after regression


@dataclass(frozen=True, eq=False)
class Dependence:
    """What some (n, a) `base` columns leave of the (n, q) tested ones, and what more would."""

    tested: Floats
    base: Floats
    persons: Ints | None  # each has a level of their own, if given
    n_free: int  # the independent units, less the levels

    @property
    def room(self) -> int:
        """How many more columns the design can take before it uses half the degrees of freedom."""
        return max(0, self.n_free // 2 - self.base.shape[1] - self.tested.shape[1])

    def left(self, columns: Floats) -> tuple[Floats, int]:
        """The (q,) shares of the residuals that further columns leave, and their rank."""
        basis = self._span(self._residuals(columns))
        explained = np.square(basis.T @ self._targets).sum(axis=0)
        shares = 1 - explained / np.square(self._targets).sum(axis=0)
        return np.maximum(shares, 1e-15), basis.shape[1]

    def left_by_each(self, columns: Floats) -> Floats:
        """The (m, q) shares of the residuals that each of (n, m) columns leaves by itself."""
        residuals = self._residuals(columns)
        sizes = np.outer(*(np.square(x).sum(axis=0) for x in (residuals, self._targets)))
        return np.maximum(1 - np.square(residuals.T @ self._targets) / (sizes + 1e-30), 1e-15)

    def p_value(self, columns: Floats) -> float:
        """The F test that further columns predict a tested one, corrected over those."""
        shares, rank = self.left(columns)
        if not rank or (free := self.n_free - self._basis.shape[1] - rank) < 1:
            return 1.0
        return len(shares) * float(fdtrc(rank, free, (1 / shares.min() - 1) * free / rank))

    @cached_property
    def _basis(self) -> Floats:
        return self._span(centred(self.base, self.persons))

    @cached_property
    def _targets(self) -> Floats:
        return self._residuals(self.tested)

    def _residuals(self, columns: Floats) -> Floats:
        columns = centred(columns, self.persons)
        return columns - self._basis @ (self._basis.T @ columns)

    @staticmethod
    def _span(columns: Floats) -> Floats:
        axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
        return axes[:, sizes > _REAL]
