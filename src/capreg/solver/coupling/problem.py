"""The problem of two sets: atanh corr(u'Y₁, v'Y₂) = x'β.

The search regresses C = A₁₁^(-1/2) A₁₂ A₂₂^(-1/2), for each scan's matrix A in coordinates where
each set's mean matrix is I. The plain A₁₂ would grow with the variance of a coupled source, and
C does not. Its singular values are at most one, so it also bounds what a scan can contribute.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from capreg.arrays import Bools, Floats, slices
from capreg.parallel import Workers
from capreg.solver.components import Components, patterns
from capreg.solver.coupling.search import CouplingSearch, block_weights
from capreg.solver.groups import ratio
from capreg.solver.problem import Minimum
from capreg.solver.regressors import Batch, Regressors
from capreg.solver.robust.bounding import Bounded, principal_axes
from capreg.solver.robust.problem import RobustProblem
from capreg.solver.span import Span
from capreg.solver.stack import Stack
from capreg.solver.vectors import signed, unit

_RIDGE = 1e-3  # of the mean eigenvalue: enough for a singular block, too little to let variance in
_CHUNK = 200_000  # entries handled at a time
_PERFECT = 1 - 1e-6


@dataclass(frozen=True, kw_only=True)
class CouplingProblem(RobustProblem):
    """A direction covers the regions of both sets. `bounded` holds each scan's C."""

    sets: Bools  # (2, p): the regions of each set
    split: int  # how many of the coordinates belong to the first
    blocks: list[Stack]  # each set's own covariances
    cross: Floats  # (n, p₁, p₂): those between the sets

    @classmethod
    def of(
        cls,
        covariances: Floats,
        sets: Bools,
        regressors: Regressors,
        precision: float,
        rank: int | None,
        workers: Workers,
    ) -> Self:
        """`rank` limits each set."""
        n, p, _ = covariances.shape
        pooled = Stack(covariances, workers=workers).combine(regressors.weights)
        bases, strengths, mean, n_real = [], [], np.zeros((p, p)), 0
        blocks = [covariances.compress(x, axis=1).compress(x, axis=2) for x in sets]
        for members, block in zip(sets, blocks, strict=True):
            own = np.ix_(members, members)
            span = Span.of(pooled[own], precision, rank)
            axes = principal_axes(block, pooled[own], span, span.rank < span.n_real, workers)
            bases.append(np.zeros((p, span.rank)))
            bases[-1][members], mean[own], n_real = axes[0], axes[3], n_real + span.n_real
            strengths.append(axes[1])
        basis, split = np.hstack(bases), bases[0].shape[1]
        rows = _rows(covariances, basis, split, workers)
        return cls(
            covariances=covariances,
            regressors=regressors,
            pooled=pooled,
            span=Span(basis, n_real, np.nan),
            workers=workers,
            bounded=Bounded(basis, np.hstack(strengths), axes[2], mean, rows, np.zeros(n)),
            sets=sets,
            split=split,
            blocks=[Stack(block, workers=workers) for block in blocks],
            cross=covariances.compress(sets[0], axis=1).compress(sets[1], axis=2),
        )

    def searching(self, covariances: Floats) -> Self:
        """This problem with its search run on other matrices, and its scores still on its own."""
        rows = _rows(covariances, self.basis, self.split, self.workers)
        return replace(self, bounded=replace(self.bounded, triangles=rows))

    @property
    def most_components(self) -> int:
        return min(self.split, self.span.rank - self.split)

    @property
    def pooling(self) -> tuple[Floats, Floats]:
        """Of the first set alone, so that the sign of v cannot hide a refit's match."""
        return self.bounded.shares, self.bounded.mean * self.sets[0]

    @property
    def has_singular_block(self) -> bool:
        """Whether a scan lacks a dimension of a set. Whitening cannot free it of all variance."""
        bases = np.split(self.basis, [self.split], axis=1)
        for members, block, basis in zip(self.sets, self.blocks, bases, strict=True):
            values = np.linalg.eigvalsh(basis[members].T @ block.matrices @ basis[members])
            if (values[:, 0] < _RIDGE * values.mean(axis=1)).any():
                return True
        return False

    def best(self, batch: Batch, earlier: Floats) -> Minimum:
        vector, converged = self.search.best(batch, earlier)
        return Minimum(vector, np.nan, converged)

    def outcomes(self, directions: Floats) -> Floats:
        """Fisher's z of the correlation between the two signals."""
        flat = directions.reshape(-1, len(self.pooled))
        first, second = (flat[:, members] for members in self.sets)
        variances = map(Stack.variances, self.blocks, (first, second))
        return fisher_z(np.vecdot(first @ self.cross, second).T, *variances).reshape(
            *directions.shape[:-1], -1
        )

    def aligned(self, directions: Floats, factors: Floats, reported: Floats) -> Floats:
        """Turn v so that the subjects who found it show the reported effect. Its likeness to the
        reported v must not decide, because the held-out subjects helped to choose that."""
        whole = self.regressors.batch
        trends = whole.reweighted(factors).trends(self.outcomes(directions))
        target = whole.trends(self.outcomes(reported)[None])
        return self._turned(
            directions, np.vecdot(trends, target * whole.weights * factors[:, None])
        )

    def solve(self, count: int) -> Components:
        """The first components. Each set's weights have unit length, and the second set's have the
        sign that makes the mean correlation positive. `variances` holds Fisher's z."""
        found, regressors = self.directions(self.vectors(count)), self.regressors
        directions = np.add(*(signed(unit(found * members).T).T for members in self.sets))
        directions = self._turned(directions, self.outcomes(directions) @ regressors.weights)
        halves, scores = directions * self.sets[:, None], self.outcomes(directions)
        return Components(
            directions=directions,
            patterns=patterns(halves, halves @ self.bounded.mean).sum(axis=0),
            variances=scores,
            coefficients=regressors.least_squares(scores),
            objective=np.full(count, np.nan),
            dfd=np.full(count, np.nan),
            converged=np.array([self.component(index).converged for index in range(count)]),
        )

    def _turned(self, directions: Floats, signs: Floats) -> Floats:
        return np.where((signs[..., None] < 0) & self.sets[1], -directions, directions)

    def _search_of(self, *fields: Any) -> CouplingSearch:
        return CouplingSearch(*fields, split=self.split)

    @property
    def _square_weights(self) -> Floats:
        return block_weights(self.scales, self.split)


def fisher_z(cross: Floats, first: Floats, second: Floats) -> Floats:
    """From two signals' covariance and their variances."""
    correlations = ratio(cross, np.sqrt(np.abs(first * second)))
    return np.arctanh(correlations.clip(-_PERFECT, _PERFECT))


def _rows(covariances: Floats, basis: Floats, split: int, workers: Workers) -> Floats:
    chunks = [covariances[x] for x in slices(len(covariances), _CHUNK // covariances[0].size)]
    rows = workers.split(lambda x: _whitened(basis.T @ x @ basis, split), chunks)
    return np.vstack(rows, dtype=np.float32)


def _whitened(matrices: Floats, split: int) -> Floats:
    """(m, r₁ r₂) the C of each of (m, r, r) matrices."""
    left, right = map(_inverse_root, (matrices[:, :split, :split], matrices[:, split:, split:]))
    return (left @ matrices[:, :split, split:] @ right).reshape(len(matrices), -1)


def _inverse_root(blocks: Floats) -> Floats:
    values, axes = np.linalg.eigh(blocks)
    values = np.abs(values) + _RIDGE * values.mean(axis=1, keepdims=True)
    return (axes / np.sqrt(values)[:, None]) @ axes.mT
