"""Does one subject decide a component?"""

from dataclasses import dataclass

import numpy as np

from capreg.arrays import Floats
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


def shares(problem: Problem, count: int) -> Floats:
    """(count, n) shares of each component's depth, which sum to one over subjects."""
    parts = np.array([problem.contributions(index) for index in range(count)])
    totals = parts.sum(axis=-1, keepdims=True)
    return parts / np.where(totals, totals, np.nan)


def deciding_subjects(problem: Problem, count: int) -> list[Deciding]:
    """For each component, refit without the subject that it leans on most."""
    batch, found = problem.batch, []
    for index, parts in enumerate(shares(problem, count)):
        suspects = np.argsort(-parts)[:_N_SUSPECTS]
        factors = (np.arange(len(parts)) != suspects[:, None]).astype(float)
        whole, without = (problem.depths(x, index) for x in (batch, batch.reweighted(factors)))
        worst = without.argmin()
        loss = 1 - without[worst] / whole[0] if whole[0] > 0 else 0
        if not loss > _WORTH_A_REFIT:
            continue
        refit = problem.best(batch.reweighted(factors[[worst]]), problem.vectors(index))
        correlation = abs(float(refit.vector @ problem.component(index).vector))
        if loss > _DECISIVE_LOSS or correlation < _SAME_COMPONENT:
            found.append(Deciding(index, int(suspects[worst]), refit.value, correlation))
    return found
