"""Newton's method on the unit sphere, which takes one design's starts to their minima."""

import numpy as np
from scipy.linalg.lapack import dposv

from capreg.arrays import Floats
from capreg.solver.likelihood.descent import repeats
from capreg.solver.likelihood.objective import Objective, Point
from capreg.solver.problem import Minimum
from capreg.solver.vectors import lengths, unit

_MAX_STEPS = 200
_LARGEST_ANGLE = 0.5
_LAST_ANGLE = 1e-4  # a step this short is taken unseen; the error left is far smaller
_FRESH_ANGLE = 0.02  # after shorter steps, the costly part of the Hessian is reused
_TRUSTED_ANGLE = 0.3  # within this, a step's predicted gain says where a start will end
_MARGIN = 10  # a start is dropped if this many such gains would not put it in the lead
_FLAT = 1e-14
_STALLED = 1e-7  # rounding may stop the steps; with less than this left to gain, that is a minimum


def minimise(objective: Objective, starts: Floats, point: Point) -> Minimum:
    """The lowest minimum reached from (m, r) starts, at which F is `point`, for one design."""
    best = Minimum(starts[0], np.inf, converged=False)
    vectors = trials = starts
    steps, angles = np.zeros_like(starts), np.full(len(starts), _LARGEST_ANGLE)
    values, combined = point.value[0], None
    for _ in range(_MAX_STEPS):
        if combined is None or angles.max() > _FRESH_ANGLE:
            combined = objective.stack.combine(point.contrast)
        hessians = objective.hessian(trials[None], point, combined)[0]
        newton = np.array([*map(_newton_step, hessians, point.gradient[0])])
        gains = -0.5 * np.vecdot(newton, point.gradient[0])

        # A step that raised F is taken back and cut to a quarter.
        better = point.value[0] <= values + _FLAT
        vectors = np.where(better[:, None], trials, vectors)
        values = np.where(better, point.value[0], values)
        steps = np.where(better[:, None], newton, steps)
        limits = np.where(better, np.minimum(4 * angles, _LARGEST_ANGLE), angles / 4)
        angles = np.minimum(lengths(steps)[:, 0], limits)
        steps = unit(steps) * angles[:, None]

        settled = (angles < _LAST_ANGLE) & (gains < _STALLED)
        finished = settled | (angles < _LAST_ANGLE**2) | (better & (gains < _FLAT))
        leader = np.where(finished, values, np.inf).argmin()
        if finished[leader] and values[leader] < best.value:
            vector = unit(vectors[leader] + steps[leader])
            gain = gains[leader]
            value = values[leader] - (gain if gain < _STALLED else 0)
            best = Minimum(vector, float(value), converged=bool(gain < _STALLED))
        behind = values - _MARGIN * gains > min(values.min(), best.value)
        hopeless = better & behind & (lengths(newton)[:, 0] < _TRUSTED_ANGLE)
        going = ~(finished | hopeless | repeats(vectors, values, cosine=0.99))
        if not going.any():
            return best
        vectors, steps, values, angles = (
            array[going] for array in (vectors, steps, values, angles)
        )
        trials, combined = unit(vectors + steps), combined[:, going]
        point = objective(trials[None], point.slopes[:, going])
    lowest = values.argmin()
    return best if best.value <= values[lowest] else Minimum(vectors[lowest], values[lowest], False)


def _newton_step(hessian: Floats, gradient: Floats) -> Floats:
    _, step, failed = dposv(hessian.T, -gradient, lower=True)
    if not failed:
        return step
    # Taking each curvature as positive turns the step away from a saddle.
    curvatures, axes = np.linalg.eigh(hessian)
    return -axes @ (gradient @ axes / (np.abs(curvatures) + np.linalg.norm(gradient) + _FLAT))
