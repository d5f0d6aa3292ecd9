"""Newton's method on the unit sphere, which takes one design's starts to their minima."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from capreg.arrays import Floats
from capreg.solver.descent import repeats
from capreg.solver.objective import Objective, lengths, unit

_MAX_STEPS = 200
_LARGEST_ANGLE = 0.5
_LAST_ANGLE = 1e-5  # a step this short is taken unseen; the error left is far smaller
_FRESH_ANGLE = 0.02  # after shorter steps, the costly part of the Hessian is reused
_FLAT = 1e-15


class Minimum(NamedTuple):
    vector: Floats  # (r,)
    value: float
    converged: bool


def minimise(objective: Objective, starts: Floats, slopes: Floats | None = None) -> Minimum:
    """The lowest minimum reached from (m, r) starts, for a batch of one design."""
    best = Minimum(starts[0], np.inf, converged=False)
    vectors, steps = starts, np.zeros_like(starts)
    values, radii = np.full(len(starts), np.inf), np.full((len(starts), 1), _LARGEST_ANGLE)
    combined = None
    for _ in range(_MAX_STEPS):
        trials = unit(vectors + steps)
        point = objective(trials[None], slopes)
        if combined is None or lengths(steps).max() > _FRESH_ANGLE:
            combined = objective.stack.combine(point.contrast)
        hessians = objective.hessian(trials[None], point, combined)[0]
        newton = np.array([*map(_newton_step, hessians, point.gradient[0])])
        gains, angles = -0.5 * np.vecdot(newton, point.gradient[0]), lengths(newton)

        better = point.value[0] <= values + 1e-13
        radii = np.where(better[:, None], np.minimum(2 * radii, _LARGEST_ANGLE), lengths(steps) / 4)
        steps = np.where(better[:, None], newton, steps)
        steps *= np.minimum(1, radii / (lengths(steps) + 1e-300))
        vectors = np.where(better[:, None], trials, vectors)
        values = np.where(better, point.value[0], values)

        finished = better & ((angles[:, 0] < _LAST_ANGLE) | (gains < _FLAT))
        for index in np.flatnonzero(finished):
            if values[index] - gains[index] < best.value:
                vector = unit(vectors[index] + steps[index])
                best = Minimum(vector, float(values[index] - gains[index]), converged=True)
        hopeless = (
            better & (angles[:, 0] < 0.3) & (values - 10 * gains > min(values.min(), best.value))
        )
        going = ~(finished | hopeless | repeats(vectors, values, cosine=0.99))
        if not going.any():
            return best
        vectors, steps, values, radii = (array[going] for array in (vectors, steps, values, radii))
        slopes, combined = point.slopes[:, going], combined[:, going]
    lowest = values.argmin()
    return best if best.value <= values[lowest] else Minimum(vectors[lowest], values[lowest], False)


def _newton_step(hessian: Floats, gradient: Floats) -> Floats:
    _, step, failed = dposv(hessian.T, -gradient, lower=True)
    if not failed:
        return step
    # Taking each curvature as positive turns the step away from a saddle.
    curvatures, axes = np.linalg.eigh(hessian)
    return -axes @ (gradient @ axes / (np.abs(curvatures) + np.linalg.norm(gradient) + _FLAT))
