"""How much would the patterns change in another sample?"""

import numpy as np

from capreg.arrays import Floats
from capreg.inference import refits
from capreg.inference.units import Units, stream
from capreg.parallel import Workers
from capreg.solver.components import Components
from capreg.solver.problem import Problem
from capreg.solver.vectors import lengths, unit

_N_SPLITS = 20


def bootstrap_patterns(
    problem: Problem,
    components: Components,
    units: Units,
    n_draws: int,
    seed: int,
    workers: Workers,
) -> Floats:
    """(draws, k, p) patterns, each scaled to the length of the reported one."""
    factors = units.bootstrap(stream(seed), n_draws)
    patterns = _patterns(problem, components, factors, workers, "Bootstrap of patterns")
    return patterns * lengths(components.patterns)


def split_half(
    problem: Problem, components: Components, units: Units, seed: int, workers: Workers
) -> Floats:
    """(k,) median absolute cosines between the patterns of two halves of the sample."""
    rng = stream(seed)
    halves = np.array([units.folds(rng, 2) for _ in range(_N_SPLITS)], float)
    factors = np.vstack([halves, 1 - halves])
    first, second = np.split(_patterns(problem, components, factors, workers, "Split halves"), 2)
    return np.median(np.abs(np.vecdot(first, second)), axis=0)


def _patterns(
    problem: Problem, components: Components, factors: Floats, workers: Workers, label: str
) -> Floats:
    """Unit patterns Hγ, with both H and γ from the reweighted sample."""
    directions = refits.refit(problem, factors, components.directions, workers, label)
    weights = factors * problem.pooling[0]
    size = max(1, 5_000_000 // problem.pooled.size)
    blocks = [slice(first, first + size) for first in range(0, len(weights), size)]
    return unit(
        np.vstack([directions[rows] @ problem.raw.combine(weights[rows]) for rows in blocks])
    )
