"""The robust problem: the directions along which the bounded matrices follow the covariates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from capreg.arrays import Floats, slices
from capreg.solver.gamma import floored
from capreg.solver.problem import Minimum, Problem
from capreg.solver.regressors import Batch
from capreg.solver.robust.bounding import Bounded, square_weights, weighted_sums
from capreg.solver.robust.search import RobustSearch

_N_FLIPPED = 40
_PRIOR_ENTRIES = 200  # with this many, a scan's own noise counts as much as that of its like
_AT_ONCE = 200_000  # entries


@dataclass(frozen=True, kw_only=True)
class RobustProblem(Problem):
    """`bounded` depends on no covariate, so problems with other covariates can share it."""

    bounded: Bounded

    @property
    def basis(self) -> Floats:
        return self.bounded.basis

    @property
    def pooling(self) -> tuple[Floats, Floats]:
        return self.bounded.shares, self.bounded.mean

    @cached_property
    def batch(self) -> Batch:
        """Scans are weighted by their precision. With few dimensions a scan says little of its
        own, and that of others of its length counts for more."""
        levels, lengths = self._noise[:, 0] / self._noise[:, 0].mean(), self.regressors.weights
        trend = np.column_stack([np.ones(len(levels)), lengths.mean() / lengths])
        expected = np.maximum(trend @ np.linalg.lstsq(trend, levels, rcond=1e-6)[0], 0.1)
        precisions = 1 / (levels + expected * _PRIOR_ENTRIES / self.bounded.triangles.shape[1])
        return replace(self.regressors, weights=precisions / precisions.sum()).batch

    @cached_property
    def search(self) -> RobustSearch:
        # Signs go by rank of noise, so that the order of the subjects decides nothing.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_N_FLIPPED, 1, len(self._noise)))
        signs = signs[..., self._noise[:, 0].argsort().argsort()]
        return self._search_of(
            self.bounded.triangles,
            self.bounded.gains.astype(np.float32),
            self.scales,
            self._noise.astype(np.float32),
            self.batch,
            self.batch.with_tested(self.batch.tested * signs),
            self.workers,
        )

    @property
    def trust(self) -> Floats:
        """Bounding has muted the outliers already."""
        return np.ones(len(self.covariances))

    @cached_property
    def scales(self) -> Floats:
        """(2, r) diagonals of the weightings: none, and one that turns down faint dimensions."""
        strengths = self.bounded.strengths
        return np.sqrt([np.ones_like(strengths), strengths / (strengths + 1)])

    def best(self, batch: Batch, earlier: Floats) -> Minimum:
        vector, converged = self.search.best(batch, earlier)
        variances = floored(self.raw.variances(self.directions(vector)))[None, None]
        weights = self.regressors.batch.reweighted((batch.weights / self.batch.weights)[0])
        value = weights.full.fit(variances).value - weights.null.fit(variances).value
        return Minimum(vector, value.item(), converged)

    def depths(self, batch: Batch, index: int) -> Floats:
        return np.square((batch.tested * batch.weights) @ self._along(index)).sum(axis=-1)

    def contributions(self, index: int) -> Floats:
        residuals = self.batch.residuals(self._along(index)[None, None])[0]
        parts = (self.batch.tested * self.batch.weights)[0] * residuals
        return parts.sum(axis=1) @ parts

    def _search_of(self, *fields: Any) -> RobustSearch:
        return RobustSearch(*fields)

    @property
    def _square_weights(self) -> Floats:
        return square_weights(self.scales)

    def _along(self, index: int) -> Floats:
        """(n,) each scan's u'Pu for a component, less its mean over the dimensions left."""
        forms = self.search.forms(self.component(index).vector, self.vectors(index))
        return weighted_sums(forms, self.bounded.triangles.T)

    @cached_property
    def _noise(self) -> Floats:
        """(n, 2) each scan's ‖DPD‖² about its fit on the adjusted terms.

        A scan that pulls that fit towards itself is credited with the mean noise for the part lost.
        """
        triangles, weights = self.bounded.triangles, self._square_weights.T
        n = len(triangles)
        plain = replace(self.regressors, weights=np.full(n, 1 / n)).batch

        def squares_of(part: slice) -> Floats:
            rows = triangles[:, part].T.astype(float, order="C")
            return np.square(plain.residuals(rows[None])[0]).T @ weights[part]

        parts = slices(len(weights), max(16, _AT_ONCE // n))
        squares = sum(self.workers.split(squares_of, parts), np.full((n, 2), 1e-30))
        sizes = plain.levels.spread(plain.levels.sum(np.ones(n)))
        leverage = 1 / sizes + np.square(plain.adjusted[0]).sum(axis=0) / n
        return squares + leverage[:, None] * squares.sum(axis=0) / (n - leverage.sum())
