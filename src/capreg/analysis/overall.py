"""Does connectivity change at all? For the formula, and for each term given the others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from capreg.analysis.detrending import detrend
from capreg.analysis.posing import regressors_of, robust_problem
from capreg.design.formula import Term
from capreg.errors import InputError
from capreg.inference import heldout
from capreg.inference.permutation import ComponentTest, assess
from capreg.inference.prediction import Kernel, held_out_accuracy
from capreg.inference.units import Units
from capreg.options import Options
from capreg.solver.robust.problem import RobustProblem
from capreg.study.study import Study


class Change(NamedTuple):
    """One test of the whole matrices. What has no meaning, or could not be made, is NaN."""

    statistic: float = np.nan
    p_value: float = np.nan
    n_permutations: int = 0
    correlation: float = np.nan
    auc: float = np.nan


@dataclass(frozen=True, eq=False)
class Overall:
    """The tests of one study, with one number of permutations and one seed."""

    study: Study
    options: Options
    problem: RobustProblem
    units: Units

    def changes(self, test: ComponentTest | None) -> dict[Term | None, Change]:
        """For all the terms together, under None, and then for each. `test` is that of the
        problem's first component, if it has been made."""
        whole, design = self._change(self.problem, test), self.study.design
        terms = list(dict.fromkeys(design.owners[: len(design.terms)]))
        return {None: whole} | {
            x: self._given_others(x) if len(terms) > 1 else whole for x in terms
        }

    def _given_others(self, term: Term) -> Change:
        """A main effect is tested without the interactions that contain it."""
        encoder = self.study.design.encoder
        others = [x for x in encoder.tested if not set(x) >= set(term)]
        try:
            study = self.study.testing((term,), (*encoder.adjusted, *others))
        except InputError:  # the term adds nothing to the others
            return Change()
        problem = replace(self.problem, regressors=regressors_of(study))
        study = detrend(study, self.options, problem)
        if study.detrended is not problem.covariances:
            problem = robust_problem(study, self.options)
        return self._change(problem)

    def _change(self, problem: RobustProblem, test: ComponentTest | None = None) -> Change:
        n_permutations, seed, units = self.options.n_permutations, self.options.seed, self.units
        test = test or assess([problem], 0, units, n_permutations, seed, problem.workers)
        assert test.overall is not None
        change = Change(*test.overall, len(test.null))
        if problem.regressors.n_tested > 1 or units.count < heldout.MIN_UNITS:
            return change
        is_shared = problem.bounded is self.problem.bounded
        kernel = self._kernel if is_shared else Kernel.of(problem, units, seed)
        correlation, auc = held_out_accuracy(kernel, problem.regressors, units, seed)
        return change._replace(correlation=correlation, auc=auc)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel.of(self.problem, self.units, self.options.seed)
