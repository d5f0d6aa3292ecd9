"""The analysis of two sets of regions. Tests and held-out effects are those of any analysis."""

from dataclasses import replace
from typing import Any

import numpy as np

from capreg.analysis.analysis import Analysis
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
        return [problem]

    def _solve(self, count: int) -> Components:
        return self.problem.solve(count)

    @property
    def _sandwich(self) -> type[Sandwich]:
        return LinearSandwich
