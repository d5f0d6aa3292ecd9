"""How much would the patterns change in another sample?"""

import numpy as np
from scipy.special import ndtr, ndtri

from capreg.arrays import Floats
from capreg.inference import refits
from capreg.inference.holm import holm
from capreg.inference.units import Units, stream
from capreg.parallel import Workers
from capreg.solver.components import Components
from capreg.solver.groups import ratio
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
    found = refits.refit(problem, factors, components.directions, workers, "Bootstrap of patterns")
    return _patterns(problem, found, factors) * lengths(components.patterns)


def region_p_values(patterns: Floats, draws: Floats) -> Floats:
    """(k, p) family-wise p-values for the entries of (k, p) patterns, from (draws, k, p) refits.

    Each entry, over its error, is compared with the largest such deviation in each draw. Deviations
    are from the reported pattern and not from the draws' mean. A pattern that the search's
    weighting has bent lies off the centre of its draws, and so is given larger errors.
    """
    deviations = np.abs(draws - patterns)
    errors = np.sqrt(np.square(deviations).mean(axis=0)) + 1e-12 * lengths(patterns)
    largest = (deviations / errors).max(axis=-1, keepdims=True)
    return (1 + (largest >= np.abs(patterns) / errors).sum(axis=0)) / (1 + len(draws))


def interval_p_values(patterns: Floats, low: Floats, high: Floats) -> Floats:
    """The same from 95% intervals, by Holm's method, where the draws lack part of the error."""
    margins = np.maximum(high - patterns, patterns - low)
    return np.array([holm(2 * ndtr(ndtri(0.025) * z)) for z in ratio(np.abs(patterns), margins)])


def split_half(
    problem: Problem, components: Components, units: Units, seed: int, workers: Workers
) -> Floats:
    """(k,) median absolute cosines between the patterns of two halves of the sample."""
    factors = _halves(units, seed)
    found = refits.refit(problem, factors, components.directions, workers, "Split halves")
    return _agreement(_patterns(problem, found, factors))


def split_half_by_chance(
    problem: Problem, components: Components, units: Units, seed: int
) -> Floats:
    """The same with the design's signs flipped, afresh for each split.

    Halves agree even without an effect, since any search is drawn to the same few directions.
    """
    factors = _halves(units, seed)
    signs = np.tile(units.signs(stream(seed, 1), _N_SPLITS), (2, 1))
    count = len(components.directions) + 1
    found = refits.search(problem, factors, count, problem.workers, "Halves by chance", signs)
    matched = refits.match(found, components.directions, problem.pooling[1])
    return _agreement(_patterns(problem, matched, factors))


def _halves(units: Units, seed: int) -> Floats:
    """Weight factors for the first half of each split, and then for the second."""
    rng = stream(seed)
    halves = np.array([units.folds(rng, 2) for _ in range(_N_SPLITS)], float)
    return np.vstack([halves, 1 - halves])


def _agreement(patterns: Floats) -> Floats:
    return np.median(np.abs(np.vecdot(*np.split(patterns, 2))), axis=0)


def _patterns(problem: Problem, directions: Floats, factors: Floats) -> Floats:
    """Unit patterns Hγ, with both H and γ from the reweighted sample."""
    return unit(problem.raw.images(factors * problem.pooling[0], directions))
