"""CAP-C (Zhao et al. 2021): choose among the common principal components instead of searching.

Those components ignore the covariates, so every permutation, fold and bootstrap draw has the same
ones to choose from.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.solver.flury import Axes, common_axes
from capreg.solver.gamma import floored
from capreg.solver.likelihood.problem import LikelihoodProblem
from capreg.solver.likelihood.search import LikelihoodSearch
from capreg.solver.problem import Minimum, Problem
from capreg.solver.regressors import Batch
from capreg.solver.vectors import unit

_SHORTLIST = 4


@dataclass(frozen=True)
class Chooser(LikelihoodSearch):
    """Takes the candidate with the lowest F that is not an earlier component."""

    candidates: Floats = field(kw_only=True)  # (m, r), of unit length
    variances: Floats = field(kw_only=True)  # (m, n)
    converged: bool = field(kw_only=True)

    def best(self, batch: Batch, earlier: Floats, moments: Floats | None = None) -> Minimum:
        chosen, values = self._choose(batch, earlier[None], len(self.candidates))
        return Minimum(self.candidates[chosen[0]], float(values[0]), self.converged)

    def quick(
        self, batch: Batch, earlier: Floats, budget: tuple[int, ...]
    ) -> tuple[Floats, Floats]:
        chosen, values = self._choose(batch, earlier, _SHORTLIST)
        return self.candidates[chosen], values

    def _choose(self, batch: Batch, earlier: Floats, count: int) -> tuple[Ints, Floats]:
        """Each design's (b,) choice and its F, from the `count` with the best first-order F."""
        null = batch.null.fit(self.variances[None])
        offsets = np.zeros_like(null.value) if self.is_pooled else null.value
        guesses = offsets - np.square(null.shares @ batch.tested.mT).sum(axis=-1) / 2
        taken = np.abs(earlier @ self.candidates.T).argmax(axis=-1)
        np.put_along_axis(guesses, taken, np.inf, axis=1)
        listed = np.argsort(guesses)[:, : min(count, len(self.candidates) - earlier.shape[1])]
        values = batch.full.fit(self.variances[listed]).value
        values -= np.take_along_axis(null.value - offsets, listed, axis=1)
        return listed[np.arange(len(listed)), values.argmin(axis=1)], values.min(axis=1)


@dataclass(frozen=True, kw_only=True)
class CommonProblem(LikelihoodProblem):
    """A problem whose directions are common principal components, and so orthogonal."""

    @cached_property
    def axes(self) -> Axes:
        return common_axes(self.raw, self.regressors.weights, self.pooled, self.span)

    @cached_property
    def exact(self) -> LikelihoodSearch:
        free = super().exact
        candidates = unit(np.linalg.lstsq(self.basis, self.axes.directions.T)[0].T)
        return Chooser(
            free.stack,
            free.is_pooled,
            candidates=candidates,
            variances=floored(free.stack.variances(candidates)),
            converged=self.axes.converged,
        )

    @cached_property
    def uncorrelated(self) -> Problem:
        """Itself: `orthogonality` has nothing to decide."""
        return self
