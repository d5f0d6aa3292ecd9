"""The variance between and within people, by restricted maximum likelihood (REML).

The model is y = x'β + b + e, with one b for each person. Intervals hold every value whose profile
likelihood is within the 95% limit of the best.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import lambertw

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.solver.groups import Groups

_LIMIT = 3.841459  # the 95th percentile of χ² with one degree of freedom
_HIGHEST = 1 - 1e-9


class Variances(NamedTuple):
    """Each is an estimate followed by the two limits of its interval."""

    between: Floats
    within: Floats
    icc: Floats


def variances(scores: Floats, columns: Floats, persons: Groups) -> Variances:
    """Of (n,) scores, given an intercept and (n, m) columns of full rank."""
    from scipy.optimize import brentq, minimize_scalar  # slow to import

    n = len(scores)
    fixed = np.linalg.qr(np.column_stack([np.ones(n), columns - columns.mean(axis=0)])).Q.T
    rows, sizes = np.vstack([fixed, scores - fixed @ scores @ fixed]), persons.sum(np.ones(n))
    means, n_free = persons.sum(rows) / sizes, n - len(fixed)
    changes = rows - persons.spread(means)
    n_changing = np.linalg.matrix_rank(changes[:-1], tol=1e-8)
    if min(n - len(sizes) - n_changing, len(sizes) - len(fixed) + n_changing) < 2:
        raise InputError(
            "The terms leave too few subjects or repeated visits to tell the variance between "
            "people from that within them. Use more visits, or adjust=False."
        )
    inside = changes @ changes.T

    def profile(icc: float) -> tuple[float, float]:
        """The deviance at this ICC, and the variance within people that goes with it."""
        factors = 1 + sizes * icc / (1 - icc)
        pivots = np.linalg.cholesky(inside + (means * sizes / factors) @ means.T).diagonal() ** 2
        deviance = np.log(factors).sum() + np.log(pivots[:-1]).sum() + n_free * np.log(pivots[-1])
        return deviance, pivots[-1] / n_free

    found = minimize_scalar(lambda x: profile(x)[0], bounds=(0, _HIGHEST), options={"xatol": 1e-9})
    best = min(0.0, found.x, key=profile)

    def slack(icc: float) -> float:
        return found.fun + _LIMIT - profile(icc)[0]

    low, high = (end if slack(end) >= 0 else brentq(slack, end, best) for end in (0, _HIGHEST))
    grid = np.append(best, np.linspace(low, high, 200))
    deviances, within = np.transpose([profile(icc) for icc in grid])
    # At t times its best value, the variance adds n_free (log t + 1/t - 1) to the deviance.
    spare = np.maximum(found.fun + _LIMIT - deviances, 1e-6) / n_free
    limits = [within / -lambertw(-np.exp(-1 - spare), branch).real for branch in (-1, 0)]

    def bounded(factors: Floats) -> Floats:
        least, most = (factors * limit for limit in limits)
        return np.array([factors[0] * within[0], least.min(), most.max()])

    return Variances(
        bounded(grid / (1 - grid)), bounded(np.ones_like(grid)), np.array([best, low, high])
    )
