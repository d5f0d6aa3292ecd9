"""Does one subject decide a component?"""

from dataclasses import dataclass

import numpy as np

from capreg.arrays import Floats
from capreg.solver.components import Components
from capreg.solver.problem import Problem

_N_SUSPECTS = 5
_WORTH_A_REFIT = 0.15  # of the component's depth
_DECISIVE_LOSS = 0.5
_SAME_COMPONENT = 0.7  # correlation between signals


@dataclass(frozen=True)
class Deciding:
    """A subject without whom a component loses half its depth, or gives way to another."""

    component: int
    subject: int
    objective: float  # F of the refit without the subject
    correlation: float  # between the signals of the component and of the refit


def contributions(problem: Problem, variances: Floats) -> Floats:
    """(k, n) shares of each component's depth: what the tested terms do for each subject's fit."""
    designs = problem.covariates.designs
    full, null = designs.full.fit(variances[None]), designs.null.fit(variances[None])
    log_ratios = np.log(full.precisions / null.precisions)
    gains = (designs.weights * log_ratios + null.shares - full.shares)[0]
    return gains / gains.sum(axis=-1, keepdims=True)


def deciding_subjects(problem: Problem, components: Components) -> list[Deciding]:
    """For each component, refit without the subject that it leans on most."""
    designs, found = problem.covariates.designs, []
    shares = contributions(problem, components.variances)
    for index, variances in enumerate(components.variances):
        suspects = np.argsort(-shares[index])[:_N_SUSPECTS]
        factors = (np.arange(len(variances)) != suspects[:, None]).astype(float)
        whole, without = (
            (
                batch.null.fit(variances[None, None]).value
                - batch.full.fit(variances[None, None]).value
            )[:, 0]
            for batch in (designs, designs.reweighted(factors))
        )
        worst = without.argmin()
        loss = 1 - without[worst] / whole[0]
        if not loss > _WORTH_A_REFIT:
            continue
        refit = problem.searcher.best(designs.reweighted(factors[[worst]]), problem.vectors(index))
        correlation = abs(float(refit.vector @ problem.component(index).vector))
        if loss > _DECISIVE_LOSS or correlation < _SAME_COMPONENT:
            found.append(Deciding(index, int(suspects[worst]), refit.value, correlation))
    return found
