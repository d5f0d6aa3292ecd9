"""One study under one set of options: what to compute, and what has been computed already."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from capreg.analysis.detrending import detrend
from capreg.analysis.overall import Change, Overall
from capreg.analysis.posing import pose, robust_problem, units_of
from capreg.arrays import Bools, Floats
from capreg.design.formula import Term
from capreg.errors import InputError
from capreg.inference import heldout, permutation
from capreg.inference.heldout import HeldOut
from capreg.inference.influence import Deciding, deciding_subjects
from capreg.inference.permutation import LEVEL, ComponentTest
from capreg.inference.sandwich import CappedSandwich, Estimates, Sandwich, average
from capreg.inference.units import Units
from capreg.options import Options
from capreg.parallel import Workers, one_blas_thread
from capreg.solver.components import Components, count_by_dfd, solve
from capreg.solver.problem import Problem
from capreg.solver.robust.problem import RobustProblem
from capreg.solver.stack import Stack
from capreg.study.study import Study


class Analysis:
    """Finds the components at once. Tests and held-out scores are made on demand, and kept."""

    sets: Bools | None = None  # (2, p), in an analysis of two sets of regions

    @one_blas_thread()
    def __init__(self, study: Study, options: Options) -> None:
        self.study, self.options = self._detrend(study, options), options
        self.workers = Workers.of(options)
        self.observed = Stack(study.covariances, workers=self.workers)  # the matrices as given
        self._tests: dict[tuple[int, int, int], ComponentTest] = {}
        self._overall: dict[tuple[int, int], dict[Term | None, Change]] = {}
        self._held_out: dict[int, list[HeldOut]] = {}
        self._regressions: dict[tuple[int, bool], list[Sandwich]] = {}
        self._candidates = self._pose()
        if len(self._candidates) > 1:
            self._choose_shrinkage()
        self.problem = self._candidates[0]
        self.components = self._solve(self._count_components())

    @cached_property
    def units(self) -> Units:
        return units_of(self.study)

    @property
    def why_no_test(self) -> str | None:
        """A sentence, if the sample cannot be tested."""
        if self.units.count >= permutation.MIN_UNITS:
            return None
        return (
            f"There is no test: it flips the signs of whole {self._unit}s, and needs at least "
            f"{permutation.MIN_UNITS} where this study has {self.units.count}."
        )

    @property
    def why_no_intervals(self) -> str | None:
        """A sentence, if the sample is too small to split."""
        return self.why_unsplit("intervals")

    def why_unsplit(self, lacking: str) -> str | None:
        """The same, for anything that is lacking without held-out subjects."""
        if heldout.can_split(self.problem.regressors, self.units):
            return None
        return (
            f"There are no {lacking}: they need held-out {self._unit}s, and "
            f"{self.units.count} are too few to split (at least {heldout.MIN_UNITS} are needed, "
            "and five for each term)."
        )

    @one_blas_thread()
    def test(self, index: int, n_permutations: int, seed: int) -> ComponentTest:
        """The test of one component, before the step down."""
        if self.why_no_test:
            raise InputError(self.why_no_test)
        if (key := (index, n_permutations, seed)) not in self._tests:
            self._tests[key] = permutation.assess(
                self._candidates, index, self.units, n_permutations, seed, self.workers
            )
        return self._tests[key]

    @one_blas_thread()
    def overall(self, n_permutations: int, seed: int) -> dict[Term | None, Change]:
        """The tests of the whole matrices. They are robust, whichever search the options name."""
        if self.why_no_test:
            raise InputError(self.why_no_test)
        if (key := (n_permutations, seed)) not in self._overall:
            options = replace(self.options, n_permutations=n_permutations, seed=seed)
            if isinstance(self.problem, RobustProblem):
                problem, test = self.problem, self.test(0, *key)
            else:
                problem, test = robust_problem(self.study, options), None
            self._overall[key] = Overall(self.study, options, problem, self.units).changes(test)
        return self._overall[key]

    def p_values(self, n_permutations: int, seed: int) -> Floats:
        """(k,) p-values. A component is no more certain than those that it was sought after."""
        indices = range(len(self.components.objective))
        return np.maximum.accumulate([self.test(i, n_permutations, seed).p_value for i in indices])

    @one_blas_thread()
    def regressions(self, seed: int, relative: bool) -> list[Sandwich]:
        """Of held-out variances, or of their shares of each subject's total."""
        if (key := (seed, relative)) not in self._regressions:
            deals = self.deals(seed)
            if relative:
                shares = [replace(x, variances=x.variances / self.study.totals) for x in deals]
                self._regressions[key] = [x for deal in shares for x in self._regress(deal)]
        return self._regressions[key]

    @one_blas_thread()
    def effects(self, contrasts: Floats, seed: int, relative: bool) -> Estimates:
        """(k, c) held-out estimates of (c, q) contrasts, with intervals for the true effects."""
        held_out = average(self.regressions(seed, relative), contrasts)
        variances = self.problem.outcomes(self.components.directions)
        variances = variances / self.study.totals if relative else variances
        in_sample = average([self.regression(variances)], contrasts)
        return heldout.widen(held_out, in_sample)

    @cached_property
    @one_blas_thread()
    def deciding(self) -> list[Deciding]:
        return deciding_subjects(self.problem, len(self.components.objective))

    def regression(self, variances: Floats) -> Sandwich:
        """Of (m, n) variances on the whole design."""
        return self.sandwich(variances, self.problem.regressors, self.units)

    def _detrend(self, study: Study, options: Options) -> Study:
        return detrend(study, options)

    def _pose(self) -> list[Problem]:
        return pose(self.study, self.options)

    def _solve(self, count: int) -> Components:
        return solve(self.problem, count, self.observed)

    def deals(self, seed: int) -> list[HeldOut]:
        """Variances along directions that were found without the subjects that they score.

        The robust search is cheap, so it gets more deals while a verdict could change with them.
        """
        if self.why_no_intervals:
            raise InputError(self.why_no_intervals)
        if seed not in self._held_out:
            design, directions = self.study.design, self.components.directions
            contrasts = np.vstack([np.eye(len(design.terms)), *design.contrasts.values()])
            deals: list[HeldOut] = []
            sandwiches: list[Sandwich] = []
            for deal in range(heldout.MOST_DEALS if self.options.search == "robust" else 1):
                if deal and heldout.is_steady(sandwiches, contrasts):
                    break
                deals.append(
                    heldout.hold_out(
                        self._candidates, directions, self.units, seed, self.workers, deal
                    )
                )
                sandwiches += self._regress(deals[-1])
            self._held_out[seed], self._regressions[seed, False] = deals, sandwiches
        return self._held_out[seed]

    def _regress(self, held_out: HeldOut) -> list[Sandwich]:
        return held_out.regressions(self.problem.regressors, self.units, self.sandwich)

    @property
    def sandwich(self) -> type[Sandwich]:
        return CappedSandwich if self.options.search == "robust" else Sandwich

    @property
    def _unit(self) -> str:
        return "subject" if self.study.clusters is None else "cluster"

    def _choose_shrinkage(self) -> None:
        """Put the best candidate first. Inference keeps the others, to repeat the choice."""
        best = heldout.best_problem(self._candidates, self.units, self.options.seed, self.workers)
        self._candidates.insert(0, self._candidates.pop(best))

    def _count_components(self) -> int:
        options = self.options
        most = min(options.max_components, self.problem.most_components)
        if options.n_components == "dfd":
            return count_by_dfd(self.problem, most)
        if options.n_components == "auto":
            for index in range(0 if self.why_no_test else most):
                if self.test(index, options.n_permutations, options.seed).p_value > LEVEL:
                    return max(1, index)
            return 1 if self.why_no_test else most
        return int(options.n_components)
