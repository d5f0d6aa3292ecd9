"""The search for one direction: spectral starts, a thinning descent, then Newton's method.

A fit runs all three stages. Permutations, folds and bootstrap draws stop after the second,
with a budget that is the same for every design.
"""

from dataclasses import dataclass, replace

import numpy as np

from capreg.arrays import Floats
from capreg.solver.gamma import floored
from capreg.solver.likelihood.descent import descend, ranking, repeats
from capreg.solver.likelihood.newton import minimise
from capreg.solver.likelihood.objective import Objective
from capreg.solver.likelihood.starts import most_promising, spectral_starts
from capreg.solver.problem import Minimum
from capreg.solver.regressors import Batch
from capreg.solver.stack import Stack

_ALL = 1_000_000
# How many starts take each step of the descent.
_STATISTIC = (_ALL, 2, 2, 2, 1, 1, 1, 1)  # enough to know the depth of the minimum
_DIRECTION = (_ALL, _ALL, 3, 3, 3, *[1] * 12)  # enough to know where it is
_THOROUGH = (_ALL,) * 10

_FAR_BEHIND = 0.2  # of the depth of the best start
_FINALISTS = 4
_QUICK_STARTS = 6  # as many as three tested columns give
_BATCH_BYTES = 80_000_000


@dataclass(frozen=True)
class LikelihoodSearch:
    """Searches one stack for any design, in coordinates where the constraint is u'u = 1."""

    stack: Stack
    is_pooled: bool = True
    metric: Floats | None = None  # (r, r): in which components are orthogonal, if not the identity

    def best(self, batch: Batch, earlier: Floats, moments: Floats | None = None) -> Minimum:
        """The lowest minimum for one design, after its (k, r) `earlier` components."""
        objective = self._objective(batch, earlier[None])
        moments = self.moments(batch) if moments is None else moments
        vectors = spectral_starts(objective, moments, depth=2)
        point = objective(vectors)
        values = point.value[0]
        # Only the pooled F is zero at no effect, so only it says how far behind a start is.
        behind = self.is_pooled & (values > _FAR_BEHIND * values.min()) & (values > values.min())
        going = ~(behind | repeats(vectors[0], values))
        vectors, point = vectors[:, going], point.select(going)
        if going.sum() > _FINALISTS:
            vectors, values = descend(objective, vectors, point, _THOROUGH)
            count = min(_FINALISTS, int((~repeats(vectors, values)).sum()))
            vectors = vectors[:, ranking(vectors, values)[0, :count]]
            point = objective(vectors)
        return minimise(objective, vectors[0], point)

    def quick(
        self, batch: Batch, earlier: Floats, budget: tuple[int, ...]
    ) -> tuple[Floats, Floats]:
        """Each design's (b, r) vector and (b,) F within a budget, after (b, k, r) `earlier`."""
        dtype = self.stack.matrices.dtype
        objective = self._objective(batch.astype(dtype), earlier)
        moments = self.moments(objective.batch)
        starts = spectral_starts(objective, moments, depth=1)
        if starts.shape[1] > self._most_starts:
            starts = most_promising(starts, moments, self._most_starts)
        vectors, values = descend(objective, starts, objective(starts, rough=True), budget)
        return vectors[:, 0], values[:, 0]

    def sequence(self, batch: Batch, count: int) -> Floats:
        """The first `count` components of each design, (b, count, r)."""
        found = np.empty((len(batch), 0, self.stack.size))
        for _ in range(min(count, self.stack.size)):
            found = np.hstack([found, self.quick(batch, found, _DIRECTION)[0][:, None]])
        return found

    def statistics(self, batch: Batch, earlier: Floats) -> Floats:
        """(b, 1) statistics, each at the direction found for its design."""
        variances = self.stack.variances(self.quick(batch, earlier[None], _STATISTIC)[0])
        return evidence(batch.astype(variances.dtype), variances)[:, None]

    def moments(self, batch: Batch) -> Floats:
        """The (b, j, r, r) matrices whose extreme eigenvectors are the starts."""
        factors = batch.tested * batch.weights
        if not self.is_pooled:  # F then also rewards a small pooled variance
            factors = np.hstack([factors, np.broadcast_to(batch.weights, factors[:, :1].shape)])
        return self.stack.combine(factors)

    def compact(self) -> "LikelihoodSearch":
        """A copy for repeated quick searches. Whitened data lose nothing in single precision."""
        return replace(
            self, stack=self.stack.explicit(np.float32 if self.is_pooled else np.float64)
        )

    @property
    def batch_bytes(self) -> int:
        """The working memory of a batch. Each step reads the whole stack, so a large one must be
        shared by enough designs to repay that."""
        return max(_BATCH_BYTES, self.stack.matrices.nbytes)

    def batch_size(self, batch: Batch) -> int:
        """How many designs like these to search at once, within `batch_bytes`."""
        (_, q, n), size = batch.tested.shape, self.stack.size
        n_starts = min(2 * q, self._most_starts)
        entries = n_starts * n * (size + batch.full.columns.shape[1] + 10) + q * size**2
        return int(np.clip(self.batch_bytes // (4 * entries), 1, 50))

    @property
    def _most_starts(self) -> int:
        """Of a quick search. The approximation that ranks them is of the pooled F alone."""
        return _QUICK_STARTS if self.is_pooled else _ALL

    def _objective(self, batch: Batch, earlier: Floats) -> Objective:
        if self.metric is not None and earlier.size:
            earlier = np.linalg.qr(self.metric @ earlier.mT).Q.mT
        return Objective(
            self.stack, batch, earlier.astype(self.stack.matrices.dtype), self.is_pooled
        )


def evidence(batch: Batch, variances: Floats) -> Floats:
    """(b,) geometric means of -F and its quadratic approximation, given (b, n) variances.

    Sign flips assume symmetric errors, and variances are skewed. In unbalanced groups -F alone
    rejects too often. The approximation, half the squared score, errs the other way and has less
    power on real covariances. Their geometric mean holds the level.
    """
    full, null = (x.fit(floored(variances)[:, None], None, 0.03) for x in (batch.full, batch.null))
    scores = (null.shares @ batch.tested.mT)[:, 0]
    return np.sqrt(np.abs(null.value - full.value)[:, 0] * np.vecdot(scores, scores) / 2)
