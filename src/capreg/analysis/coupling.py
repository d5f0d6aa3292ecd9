"""The analysis of two sets of regions. Tests and held-out effects are those of any analysis."""

from dataclasses import replace
from typing import Any

import numpy as np

from capreg.analysis.analysis import Analysis
from capreg.analysis.detrending import count_strong, scale_out
from capreg.analysis.posing import regressors_of
from capreg.arrays import Bools
from capreg.cohort.cohort import Cohort
from capreg.errors import InputError
from capreg.inference.sandwich import LinearSandwich, Sandwich
from capreg.messages import count
from capreg.options import Options
from capreg.solver.components import Components
from capreg.solver.coupling.problem import CouplingProblem
from capreg.solver.problem import Problem
from capreg.solver.robust.bounding import Bounded
from capreg.solver.robust.problem import RobustProblem
from capreg.solver.span import Span
from capreg.study.preparing import prepare
from capreg.study.study import Study


class CouplingAnalysis(Analysis):
    """`sets` is (2, p), and marks each set among the cohort's regions and then the study's."""

    problem: CouplingProblem
    sets: Bools

    def __init__(self, cohort: Cohort, table: Any, sets: Bools, options: Options) -> None:
        if options.n_components == "dfd":
            raise InputError('n_components="dfd" is for variances. Give a number, or "auto".')
        places = np.flatnonzero(sets.any(axis=0))
        labels = cohort.region_index[places]
        names = tuple(map(str, labels))

        def narrowed(cohort: Cohort) -> Cohort:
            """A fault in a region of neither set should cost no subject."""
            if len(places) == cohort.n_regions:
                return replace(cohort, regions=names)
            matrices = cohort.covariances[:, places[:, None], places]
            return replace(cohort, covariances=matrices, regions=names, sources=None)

        # A correlation does not depend on a scan's scale, so unequal scales need no refusal.
        screening = replace(options, standardize=options.standardize or "none")
        study = prepare(cohort, table, screening, through=narrowed)
        kept = study.all_regions.get_indexer(study.regions)
        self.sets = sets[:, places[kept]]
        if not self.sets.any(axis=1).all():
            raise InputError("Every region of one set is constant or missing in too many scans.")
        study = replace(study, regions=labels[kept], all_regions=cohort.region_index)
        super().__init__(study, options)

    def _detrend(self, study: Study, options: Options) -> Study:
        return study  # scaling a source would change no correlation of that source

    def _pose(self) -> list[Problem]:
        study, wanted = self.study, self.options.n_components
        given = regressors_of(study), study.precision, self.options.rank, self.workers
        problem = CouplingProblem.of(study.covariances, self.sets, *given)
        if isinstance(wanted, int) and wanted > problem.most_components:
            size = count(problem.most_components, "dimension")
            raise InputError(f"n_components is {wanted}, but the smaller set has only {size}.")
        return [self._without_variance_effects(problem) if problem.has_singular_block else problem]

    def _without_variance_effects(self, problem: CouplingProblem) -> CouplingProblem:
        """Whitening cannot free a singular block of a change in variance, so any strong one is
        found in each set and scaled out first."""
        scaled, workers = problem.covariances, self.workers
        for members, block in zip(self.sets, problem.blocks, strict=True):
            pooled = problem.pooled[np.ix_(members, members)]
            span = Span.of(pooled, self.study.precision, self.options.rank)
            own = RobustProblem(
                covariances=block.matrices,
                regressors=problem.regressors,
                pooled=pooled,
                span=span,
                workers=workers,
                bounded=Bounded.of(block.matrices, pooled, span, span.rank < span.n_real, workers),
            )
            if n_sources := count_strong(own):
                scaled = scale_out(scaled, own, n_sources, members)
        return problem if scaled is problem.covariances else problem.searching(scaled)

    def _solve(self, count: int) -> Components:
        return self.problem.solve(count)

    @property
    def sandwich(self) -> type[Sandwich]:
        return LinearSandwich
