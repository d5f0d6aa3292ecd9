"""Components found again on reweighted subjects, and matched to the reported ones."""

import numpy as np

from capreg.arrays import Floats
from capreg.parallel import Workers
from capreg.solver.problem import Problem, Search
from capreg.solver.regressors import Batch
from capreg.solver.vectors import unit

_SPARE = 1  # a refit may find components in another order, so it looks for a few more
_WORTH_SHARING = 1_000_000  # entries; a larger stack gets two batches at least, for two cores


def refit(
    problem: Problem, factors: Floats, reported: Floats, workers: Workers, label: str
) -> Floats:
    """The (b, k, p) directions that match (k, p) `reported` ones, for (b, n) weight factors."""
    found = search(problem, factors, len(reported) + _SPARE, workers, label)
    return problem.aligned(match(found, reported, problem.pooling[1]), factors, reported)


def search(
    problem: Problem,
    factors: Floats,
    count: int,
    workers: Workers,
    label: str,
    signs: Floats | None = None,
) -> Floats:
    """The first `count` directions, (b, count, p), for each row of (b, n) weight factors, and of
    any (b, n) signs on the tested columns."""
    batch = problem.batch
    size = problem.search.batch_size(batch)
    if len(problem.covariances) * problem.span.rank**2 > _WORTH_SHARING:
        size = min(size, -(-len(factors) // 2))
    parts = np.array_split(np.arange(len(factors)), -(-len(factors) // size))
    batches = [(factors[x], None if signs is None else signs[x]) for x in parts]
    workers = workers.holding(problem.search.batch_bytes)
    vectors = workers.map(_sequence, batches, problem.search, batch, count, label=label)
    return problem.directions(np.vstack(list(vectors)))


def match(found: Floats, reported: Floats, pooled: Floats) -> Floats:
    """Give each reported direction, in order, the (b, j, p) found one most correlated with it."""
    variances = np.vecdot(found @ pooled, found)
    correlations = unit(reported @ pooled) @ found.mT / np.sqrt(variances)[:, None]  # (b, k, j)
    free, rows = np.abs(correlations), np.arange(len(found))
    matched = np.empty((len(found), *reported.shape))
    for index in range(len(reported)):
        chosen = free[:, index].argmax(axis=-1)
        matched[:, index] = (
            np.copysign(1, correlations[rows, index, chosen, None]) * found[rows, chosen]
        )
        free[rows, :, chosen] = -1
    return matched


def _sequence(
    task: tuple[Floats, Floats | None], search: Search, batch: Batch, count: int
) -> Floats:
    factors, signs = task
    if signs is not None:
        batch = batch.with_tested(batch.tested * signs[:, None])
    return search.sequence(batch.reweighted(factors), count)
