"""The design as the solver sees it: weights, and columns that are free of units."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from capreg.arrays import Floats, Ints
from capreg.solver.gamma import GammaRegression, ridge
from capreg.solver.groups import Groups


@dataclass(frozen=True)
class Regressors:
    """One design, in the user's units and without its intercept."""

    tested: Floats  # (n, q)
    adjusted: Floats  # (n, a)
    weights: Floats  # (n,), summing to one
    levels: Groups = field(default_factory=Groups)  # each has an intercept of its own
    factor: tuple[list[int], Ints] | None = None  # the adjusted columns of a factor, and its codes

    @property
    def n_tested(self) -> int:
        return self.tested.shape[1]

    @cached_property
    def batch(self) -> "Batch":
        """This design as a batch of one, for the search.

        An adjusted factor becomes levels, whose intercepts cost far less than its columns.
        """
        if self.factor is not None and self.levels.codes is None:
            dummies, codes = self.factor
            adjusted = np.delete(self.adjusted, dummies, axis=1)
            return Regressors(self.tested, adjusted, self.weights, Groups.of(codes)).batch
        columns, a = self._orthonormal[0][None], self.adjusted.shape[1]
        return Batch(columns[:, a:], columns[:, :a], self.weights[None, None], self.levels)

    @cached_property
    def regression(self) -> GammaRegression:
        """The regression on every column, made orthonormal."""
        return GammaRegression(self._orthonormal[0][None], self.weights[None, None], self.levels)

    def select(self, kept: Ints) -> "Regressors":
        """The design of some subjects."""
        weights = self.weights[kept] / self.weights[kept].sum()
        return Regressors(self.tested[kept], self.adjusted[kept], weights, self.levels.select(kept))

    def coefficients(self, variances: Floats, factors: Floats | None = None) -> Floats:
        """Regress (m, n) variances, once or for each row of (b, n) factors on the weights.

        Returns (b, m, 1 + q + a): the intercept, then the tested and the adjusted terms. With
        several levels, the intercept is their weighted mean.
        """
        regression = self.regression
        if factors is not None:
            regression = replace(regression, weights=_reweigh(regression.weights, factors))
        fit = regression.fit(variances[None])
        slopes = np.linalg.solve(self._orthonormal[1], fit.slopes.mT).mT
        adjusted, tested = np.split(slopes, [self.adjusted.shape[1]], axis=-1)
        weights = regression.weights
        means = np.vecdot(adjusted, weights @ self.adjusted) + np.vecdot(
            tested, weights @ self.tested
        )
        return np.concatenate([(fit.value - means)[..., None], tested, adjusted], axis=-1)

    def least_squares(self, outcomes: Floats) -> Floats:
        """(m, 1 + q + a) the same coefficients for a linear model of (m, n) outcomes."""
        columns, triangle = self._orthonormal
        slopes = np.linalg.solve(triangle, (columns * self.weights) @ outcomes.T)
        slopes = np.roll(slopes, self.n_tested, axis=0)
        means = self.weights @ np.hstack([self.tested, self.adjusted])
        return np.column_stack([outcomes @ self.weights - means @ slopes, slopes.T])

    @cached_property
    def _orthonormal(self) -> tuple[Floats, Floats]:
        """Weighted Gram-Schmidt on [adjusted, tested]: the (a + q, n) columns and the triangle."""
        root = np.sqrt(self.weights)
        columns = np.vstack([self.adjusted.T, self.tested.T])
        basis, triangle = np.linalg.qr((self.levels.centre(columns, self.weights[None]) * root).T)
        return basis.T / root, triangle


@dataclass(frozen=True)
class Batch:
    """A batch of b designs, such as permutations or folds. An axis of length one is shared.

    Under each design's weights its tested columns are orthonormal, and orthogonal to the rest.
    """

    tested: Floats  # (b, q, n)
    adjusted: Floats  # (1, a, n)
    weights: Floats  # (b, 1, n)
    levels: Groups
    is_reweighted: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the null model is just the pooled variance, which whitening has set to one."""
        return not (self.is_reweighted or self.adjusted.size) and self.levels.codes is None

    def __len__(self) -> int:
        return len(self.tested)

    @cached_property
    def full(self) -> GammaRegression:
        adjusted = self.adjusted.repeat(len(self), axis=0)
        return GammaRegression(np.hstack([adjusted, self.tested]), self.weights, self.levels)

    @cached_property
    def null(self) -> GammaRegression:
        return GammaRegression(self.adjusted, self.weights, self.levels)

    def residuals(self, rows: Floats) -> Floats:
        """What the levels and the adjusted columns leave of (b, m, n) rows."""
        rows = self.levels.centre(rows, self.weights)
        if not self.adjusted.size:
            return rows
        adjusted = self.levels.centre(self.adjusted, self.weights)
        overlap = (adjusted * self.weights) @ rows.mT
        rows -= np.linalg.solve(self._gram(adjusted), overlap).mT @ adjusted
        return rows

    def trends(self, rows: Floats) -> Floats:
        """What each design's tested columns predict of (b, m, n) rows."""
        return (rows * self.weights) @ self.tested.mT @ self.tested

    def with_tested(self, tested: Floats) -> "Batch":
        """The batch that has these (b, q, n) columns to test."""
        tested = self.residuals(tested)
        inverse_root = np.linalg.inv(np.linalg.cholesky(self._gram(tested)))
        return replace(self, tested=inverse_root @ tested)

    def reweighted(self, factors: Floats) -> "Batch":
        """One design for each row of (b, n) factors on the weights. Zero leaves a subject out."""
        return replace(
            self, weights=_reweigh(self.weights, factors), is_reweighted=True
        ).with_tested(self.tested)

    def astype(self, dtype: DTypeLike) -> "Batch":
        tested, adjusted, weights = (
            array.astype(dtype, order="C") for array in (self.tested, self.adjusted, self.weights)
        )
        return replace(self, tested=tested, adjusted=adjusted, weights=weights)

    def _gram(self, columns: Floats) -> Floats:
        return (columns * self.weights) @ columns.mT + ridge(columns)


def _reweigh(weights: Floats, factors: Floats) -> Floats:
    scaled = weights * factors[:, None]
    return scaled / scaled.sum(axis=-1, keepdims=True)
