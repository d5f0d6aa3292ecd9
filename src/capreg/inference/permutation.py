"""Is a component real? Flip signs in the design, search again, and compare.

The observed design gets the same fixed search as the flipped ones, so the test is valid however
short that search is.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from capreg.arrays import Floats
from capreg.inference.units import Units, stream
from capreg.parallel import Workers
from capreg.solver.covariates import Designs
from capreg.solver.gamma import floored
from capreg.solver.problem import Problem
from capreg.solver.search import STATISTIC, Searcher

LEVEL = 0.05
MIN_UNITS = 8  # fewer have too few patterns of signs to resolve the level

_SURELY = 1e-4  # stop once so many exceedances are this unlikely at the level
_TIE = 1e-4  # relative; single precision must not break a tie in the observed design's favour


@dataclass(frozen=True)
class ComponentTest:
    """The test of one component, before the step down."""

    statistic: float
    p_value: float
    null: Floats  # the statistic of each draw that was made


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
    searchers = [problem.compact for problem in problems]
    earlier = [problem.vectors(index)[None] for problem in problems]
    designs = problems[0].covariates.designs
    size = problems[0].compact.batch_size(designs)
    tasks = [
        ((seed, index, first), min(size, n_permutations - first))
        for first in range(0, n_permutations, size)
    ]
    values, label = _search(designs, earlier, searchers), f"Testing component {index + 1}"
    workers = workers.holding(searchers[0].batch_bytes)
    batches = workers.map(_draw, tasks, designs, units, earlier, *searchers, label=label)
    with closing(batches):
        for batch in batches:
            values = np.vstack([values, batch])
            exceedances, made = _exceedances(values), len(values) - 1
            if bdtrc(exceedances - 1, made, LEVEL) < _SURELY:
                break
    return ComponentTest(values[0, 0], (1 + exceedances) / (1 + made), values[1:, 0])


def statistics(designs: Designs, variances: Floats) -> Floats:
    """(b,) geometric means of -F and its quadratic approximation, given (b, n) variances.

    Sign flips assume symmetric errors, and variances are skewed. In unbalanced groups -F alone
    rejects too often. The approximation, half the squared score, errs the other way and has less
    power on real covariances. Their geometric mean holds the level.
    """
    full, null = (
        x.fit(floored(variances)[:, None], None, 0.03) for x in (designs.full, designs.null)
    )
    scores = (null.shares @ designs.tested.mT)[:, 0]
    return np.sqrt(np.abs(null.value - full.value)[:, 0] * np.vecdot(scores, scores) / 2)


def _draw(
    task: tuple[tuple[int, ...], int],
    designs: Designs,
    units: Units,
    earlier: list[Floats],
    *searchers: Searcher,
) -> Floats:
    seed, size = task
    signs = units.signs(stream(*seed), size)
    return _search(designs.with_tested(designs.tested * signs[:, None]), earlier, searchers)


def _search(designs: Designs, earlier: list[Floats], searchers: Sequence[Searcher]) -> Floats:
    """(b, problems) statistics, each at the direction found for its design."""
    columns = []
    for searcher, vectors in zip(searchers, earlier, strict=True):
        variances = searcher.stack.variances(searcher.quick(designs, vectors, STATISTIC)[0])
        columns.append(statistics(designs.astype(variances.dtype), variances))
    return np.column_stack(columns).astype(float)


def _exceedances(values: Floats) -> int:
    """How many draws reach the observed first row, each at its best (standardised) column."""
    observed = values[0, 0] * (1 - _TIE) - 1e-7
    if values.shape[1] > 1:
        centres, spreads = values.mean(axis=0), values.std(axis=0) + 1e-12
        values = centres[0] + spreads[0] * (values - centres) / spreads
    return int(np.count_nonzero(~(values[1:].max(axis=1) < observed)))
