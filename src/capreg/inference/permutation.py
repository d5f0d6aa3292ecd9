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
from capreg.solver.problem import Problem, Search
from capreg.solver.regressors import Batch

LEVEL = 0.05
MIN_UNITS = 8  # fewer have too few patterns of signs to resolve the level

_SURELY = 1e-4  # stop once so many exceedances are this unlikely at the level
TIE = 1e-4  # relative; single precision must not break a tie in the observed design's favour


@dataclass(frozen=True)
class ComponentTest:
    """The test of one component, before the step down."""

    statistic: float
    p_value: float
    null: Floats  # the statistic of each draw that was made
    overall: tuple[float, float] | None = None  # the statistic and p-value of any change at all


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
    searches = [problem.search for problem in problems]
    earlier = [problem.vectors(index) for problem in problems]
    observed = problems[0].batch
    size = searches[0].batch_size(observed)
    tasks = [
        ((seed, index, first), min(size, n_permutations - first))
        for first in range(0, n_permutations, size)
    ]
    values, label = _statistics(observed, earlier, searches), f"Testing component {index + 1}"
    workers = workers.holding(searches[0].batch_bytes)
    batches = workers.map(_draw, tasks, observed, units, earlier, *searches, label=label)
    with closing(batches):
        for batch in batches:
            values = np.vstack([values, batch])
            exceedances = np.array([_exceedances(kind) for kind in values.swapaxes(0, 1)])
            if bdtrc(exceedances[-1] - 1, len(values) - 1, LEVEL) < _SURELY:
                break
    p_values = (1 + exceedances) / len(values)
    overall = (values[0, 1, 0], p_values[1]) if len(p_values) > 1 else None
    # A component is one kind of change, so it is no more certain than a change of any kind.
    return ComponentTest(values[0, 0, 0], p_values.max(), values[1:, 0, 0], overall)


def _draw(
    task: tuple[tuple[int, ...], int],
    batch: Batch,
    units: Units,
    earlier: list[Floats],
    *searches: Search,
) -> Floats:
    seed, size = task
    signs = units.signs(stream(*seed), size)
    return _statistics(batch.with_tested(batch.tested * signs[:, None]), earlier, searches)


def _statistics(batch: Batch, earlier: list[Floats], searches: Sequence[Search]) -> Floats:
    """(b, kinds, problems) statistics."""
    pairs = zip(searches, earlier, strict=True)
    return np.stack(
        [search.statistics(batch, vectors) for search, vectors in pairs], -1, dtype=float
    )


def _exceedances(values: Floats) -> int:
    """How many draws reach the observed first row, each at its best (standardised) column."""
    observed = values[0, 0] - TIE * abs(values[0, 0]) - 1e-7
    if values.shape[1] > 1:
        centres, spreads = values.mean(axis=0), values.std(axis=0) + 1e-12
        values = centres[0] + spreads[0] * (values - centres) / spreads
    return int(np.count_nonzero(~(values[1:].max(axis=1) < observed)))
