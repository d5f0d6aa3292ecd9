"""The published problem: the directions that maximise the likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.solver import degenerate
from capreg.solver.gamma import GammaFit, floored
from capreg.solver.likelihood.search import LikelihoodSearch
from capreg.solver.problem import Minimum, Problem
from capreg.solver.regressors import Batch
from capreg.solver.stack import Stack

_SMALL_STACK = 20_000  # entries; below this, whitening the matrices costs less than the calls saved


@dataclass(frozen=True, kw_only=True)
class LikelihoodProblem(Problem):
    """Minimises F, under the options that define the published components."""

    constraint: str = "pooled"
    orthogonality: str = "uncorrelated"

    @cached_property
    def basis(self) -> Floats:
        """On it, the constraint's matrix is the identity."""
        if self.constraint == "pooled" and not self.shrinkage:
            return self.span.axes
        identity = np.eye(len(self.pooled))
        if self.constraint == "identity":
            return np.linalg.qr(self.span.axes).Q
        plain = self.pooled if self.constraint == "pooled" else self.covariances.mean(axis=0)
        return self.span.whitening((1 - self.shrinkage) * plain + self._target * identity)

    @cached_property
    def exact(self) -> LikelihoodSearch:
        """The search in double precision."""
        basis, offset = self.basis, None
        if self.shrinkage:
            offset = self._target * basis.T @ basis
            basis = basis * np.sqrt(1 - self.shrinkage)
        stack = Stack(self.covariances, basis, offset, self.workers)
        if self.covariances.size < _SMALL_STACK or 2 * self.span.rank < len(basis):
            stack = stack.explicit(np.float64)
        metric = basis.T @ basis if self.orthogonality == "orthogonal" else None
        return LikelihoodSearch(stack, self.constraint == "pooled", metric)

    @cached_property
    def search(self) -> LikelihoodSearch:
        return self.exact.compact()

    @cached_property
    def trust(self) -> Floats:
        """Distance is measured without the covariates, where the constraint is the identity."""
        flat = self.search.stack.matrices.reshape(len(self.covariances), -1)
        distances = np.vecdot(flat, flat).astype(float)
        return np.minimum(1, 4 * np.median(distances) / distances)

    @cached_property
    def uncorrelated(self) -> Problem:
        if self.orthogonality == "uncorrelated":
            return self
        return replace(self, orthogonality="uncorrelated")

    def best(self, batch: Batch, earlier: Floats) -> Minimum:
        moments = self._moments if batch is self.regressors.batch else None
        return self.exact.best(batch, earlier, moments)

    def depths(self, batch: Batch, index: int) -> Floats:
        full, null = self._fits(batch, index)
        return (null.value - full.value)[:, 0]

    def contributions(self, index: int) -> Floats:
        """What the tested terms do for each subject's likelihood."""
        batch = self.regressors.batch
        full, null = self._fits(batch, index)
        log_ratios = np.log(full.precisions / null.precisions)
        return (batch.weights * log_ratios + null.shares - full.shares)[0, 0]

    def singular_groups(self, suspects: Mapping[str, Bools]) -> dict[str, Bools]:
        """Those of these groups that have no variance in some direction of the span."""
        whitened = Stack(self.covariances, self.span.axes, workers=self.workers)
        return degenerate.singular_groups(whitened, suspects)

    def _fits(self, batch: Batch, index: int) -> tuple[GammaFit, GammaFit]:
        direction = self.directions(self.component(index).vector)
        variances = floored(self.raw.variances(direction))[None, None]
        return batch.full.fit(variances), batch.null.fit(variances)

    @property
    def _target(self) -> float:
        """αμ, which shrinkage adds to each diagonal."""
        return self.shrinkage * np.trace(self.pooled) / len(self.pooled)

    @cached_property
    def _moments(self) -> Floats:
        return self.exact.moments(self.regressors.batch)
