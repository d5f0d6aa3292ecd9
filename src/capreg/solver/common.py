"""CAP-C (Zhao et al. 2021): choose among the common principal components instead of searching.

Those components ignore the covariates, so every permutation, fold and bootstrap draw has the same
ones to choose from.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.solver.covariates import Designs
from capreg.solver.flury import Axes, common_axes
from capreg.solver.gamma import floored
from capreg.solver.newton import Minimum
from capreg.solver.objective import unit
from capreg.solver.problem import Problem
from capreg.solver.search import Searcher

_SHORTLIST = 4


@dataclass(frozen=True)
class Chooser(Searcher):
    """Takes the candidate with the lowest F that is not an earlier component."""

    candidates: Floats = field(kw_only=True)  # (m, r), of unit length
    variances: Floats = field(kw_only=True)  # (m, n)
    converged: bool = field(kw_only=True)

    def best(self, designs: Designs, earlier: Floats, moments: Floats | None = None) -> Minimum:
        chosen, values = self._choose(designs, earlier[None], len(self.candidates))
        return Minimum(self.candidates[chosen[0]], float(values[0]), self.converged)

    def quick(
        self, designs: Designs, earlier: Floats, budget: tuple[int, ...]
    ) -> tuple[Floats, Floats]:
        chosen, values = self._choose(designs, earlier, _SHORTLIST)
        return self.candidates[chosen], values

    def _choose(self, designs: Designs, earlier: Floats, count: int) -> tuple[Ints, Floats]:
        """Each design's (b,) choice and its F, from the `count` with the best first-order F."""
        null = designs.null.fit(self.variances[None])
        offsets = np.zeros_like(null.value) if self.pooled else null.value
        guesses = offsets - np.square(null.shares @ designs.tested.mT).sum(axis=-1) / 2
        taken = np.abs(earlier @ self.candidates.T).argmax(axis=-1)
        np.put_along_axis(guesses, taken, np.inf, axis=1)
        listed = np.argsort(guesses)[:, : min(count, len(self.candidates) - earlier.shape[1])]
        values = designs.full.fit(self.variances[listed]).value
        values -= np.take_along_axis(null.value - offsets, listed, axis=1)
        return listed[np.arange(len(listed)), values.argmin(axis=1)], values.min(axis=1)


@dataclass(frozen=True)
class CommonProblem(Problem):
    """A problem whose directions are common principal components, and so orthogonal."""

    @cached_property
    def axes(self) -> Axes:
        return common_axes(self.raw, self.covariates.weights, self.pooled, self.span)

    @cached_property
    def searcher(self) -> Searcher:
        free = super().searcher
        candidates = unit(np.linalg.lstsq(self._basis, self.axes.directions.T)[0].T)
        return Chooser(
            free.stack,
            free.pooled,
            candidates=candidates,
            variances=floored(free.stack.variances(candidates)),
            converged=self.axes.converged,
        )

    @cached_property
    def uncorrelated(self) -> Problem:
        """Itself: `orthogonality` has nothing to decide."""
        return self
