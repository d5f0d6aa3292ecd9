"""Is a component real? Resample the design, search again, and compare the depths of F.

The observed design gets the same fixed search as the resampled ones, which keeps the test exact
however short that search is.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import bdtrc

from capreg.arrays import Floats
from capreg.inference.units import Units, stream
from capreg.parallel import Workers
from capreg.solver.covariates import Designs
from capreg.solver.problem import Problem
from capreg.solver.search import STATISTIC, Searcher

LEVEL = 0.05
MIN_UNITS = 8  # fewer have too few patterns of signs to resolve the level

_SURELY = 1e-4  # stop once so many exceedances are this unlikely at the level
_TIE = 1e-4  # relative; single precision must not break a tie in the observed design's favour
_OUTLIER = 3  # times the expected variance

Scheme = Literal["flip", "shuffle"]
_Search = tuple[Searcher, Floats]  # with the (1, k, r) earlier components


@dataclass(frozen=True)
class ComponentTest:
    """The test of one component, before the step down."""

    p_value: float
    null: Floats  # -F under each draw that was made


def assess(
    problems: Sequence[Problem],
    index: int,
    units: Units,
    n_permutations: int,
    seed: int,
    workers: Workers,
) -> ComponentTest:
    """Test component `index` of the first problem, with the earlier ones held out of the search.

    Any further problems are the alternatives from which the first was chosen, such as other
    amounts of shrinkage. Every draw is given the same choice.
    """
    problems = [problem.uncorrelated for problem in problems]
    searches = [(problem.compact, problem.vectors(index)[None]) for problem in problems]

    def run(scheme: Scheme, designs: Designs) -> ComponentTest:
        size = problems[0].compact.batch_size(designs)
        tasks = [
            (scheme, (seed, index, first), min(size, n_permutations - first))
            for first in range(0, n_permutations, size)
        ]
        label = f"Testing component {index + 1}"
        depths = _depths(designs, searches)
        with closing(workers.map(_draw, tasks, searches, designs, units, label=label)) as batches:
            for batch in batches:
                depths = np.vstack([depths, batch])
                exceedances, made = _exceedances(depths), len(depths) - 1
                if bdtrc(exceedances - 1, made, LEVEL) < _SURELY:
                    break
        return ComponentTest((1 + exceedances) / (1 + made), depths[1:, 0])

    covariates = problems[0].covariates
    test = run("flip", covariates.designs)
    if test.p_value <= 2 * LEVEL and units.clusters is None and _has_outlier(problems[0], index):
        # Subjects are interchangeable only when they weigh the same.
        guard = run("shuffle", covariates.designs.reweighted(1 / covariates.weights[None]))
        return replace(test, p_value=max(test.p_value, guard.p_value))
    return test


def _draw(
    task: tuple[Scheme, tuple[int, ...], int],
    searches: Sequence[_Search],
    designs: Designs,
    units: Units,
) -> Floats:
    """(size, problems) statistics for one batch of resampled designs."""
    scheme, seed, size = task
    rng = stream(*seed)
    if scheme == "flip":
        signs = units.signs(rng, size)[:, None]
        return _depths(designs.with_tested(designs.tested * signs), searches)
    orders = rng.permuted(np.tile(np.arange(units.count), (size, 1)), axis=1)
    return _depths(designs.with_tested(designs.tested[0][:, orders].swapaxes(0, 1)), searches)


def _depths(designs: Designs, searches: Sequence[_Search]) -> Floats:
    values = [searcher.quick(designs, earlier, STATISTIC)[1] for searcher, earlier in searches]
    return -np.column_stack(values).astype(float)


def _exceedances(depths: Floats) -> int:
    """How many draws reach the observed first row, each at its best (standardised) column."""
    observed = depths[0, 0] - _TIE * abs(depths[0, 0]) - 1e-7
    if depths.shape[1] > 1:
        centres, spreads = depths.mean(axis=0), depths.std(axis=0) + 1e-12
        depths = centres[0] + spreads[0] * (depths - centres) / spreads
    return int(np.count_nonzero(~(depths[1:].max(axis=1) < observed)))


def _has_outlier(problem: Problem, index: int) -> bool:
    """Whether the component's variances have the long tail that sign flips cannot handle.

    Flips assume symmetric errors, and in unbalanced groups they mistake an outlier for an effect.
    Shuffles do not, so they must then agree.
    """
    vector = problem.component(index).vector
    variances = problem.searcher.stack.variances(vector)
    fit = problem.covariates.designs.null.fit(variances[None, None])
    return bool((variances * fit.precisions).max() > _OUTLIER)
