"""A fixed number of gradient steps on the unit sphere, for many vectors at once."""

from collections.abc import Sequence

import numpy as np

from capreg.arrays import Bools, Floats, Ints
from capreg.solver.likelihood.objective import Objective, Point
from capreg.solver.vectors import lengths, unit

_FIRST_ANGLE = 0.3
_LARGEST_ANGLE = 0.6
_MET = 0.95  # cosine


def descend(
    objective: Objective, vectors: Floats, point: Point, schedule: Sequence[int]
) -> tuple[Floats, Floats]:
    """Step from (b, m, r) vectors, at which F is `point`. Returns the best seen, with its F.

    `schedule` says how many of each design's vectors take each step. Step lengths follow
    Barzilai and Borwein (1988), which needs no line search: a step costs one evaluation.
    """
    best, least, gradient, slopes = vectors, point.value, point.gradient, point.slopes
    # Near no effect, the curvature of F is about four times its depth.
    rate = 1 / (4 * np.abs(least)[..., None] + lengths(gradient) / _FIRST_ANGLE + 1e-12)
    for index, count in enumerate(schedule):
        if count < vectors.shape[1]:
            kept = np.arange(len(vectors))[:, None], ranking(best, least)[:, :count]
            vectors, best, least, gradient, slopes, rate = (
                array[kept] for array in (vectors, best, least, gradient, slopes, rate)
            )
        moved = unit(vectors - rate * gradient)
        point = objective(moved, slopes, rough=True)
        best = np.where((point.value < least)[..., None], moved, best)
        least = np.fmin(point.value, least)

        step, change = moved - vectors, point.gradient - gradient
        bend = np.abs(np.vecdot(step, change))
        if index % 2:
            rate = bend / (np.vecdot(change, change) + 1e-20)
        else:
            rate = np.vecdot(step, step) / (bend + 1e-20)
        vectors, gradient, slopes = moved, point.gradient, point.slopes
        rate = np.minimum(rate[..., None], _LARGEST_ANGLE / (lengths(gradient) + 1e-12))
    return best, least


def repeats(vectors: Floats, values: Floats, cosine: float = _MET) -> Bools:
    """Which of (..., m, r) unit vectors have met one with a lower value."""
    lower = values[..., None, :] < values[..., None]
    return np.logical_or.reduce((np.abs(vectors @ vectors.mT) > cosine) & lower, axis=-1)


def ranking(vectors: Floats, values: Floats) -> Ints:
    """Each design's vectors from best to worst, with the repeats last."""
    return np.lexsort((values, repeats(vectors, values)))
