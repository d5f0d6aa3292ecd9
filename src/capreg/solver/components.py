"""What is reported of the components: directions, patterns, scores and coefficients."""

from dataclasses import dataclass

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.solver.degenerate import collapsed
from capreg.solver.gamma import floored
from capreg.solver.problem import Problem
from capreg.solver.stack import Stack

_DFD_LIMIT = 2  # Zhao et al. (2021)


@dataclass(frozen=True)
class Components:
    """The first k components of a problem."""

    directions: Floats  # (k, p), of unit length
    patterns: Floats  # (k, p)
    variances: Floats  # (k, n): γ'S_iγ
    coefficients: Floats  # (k, 1 + q + a)
    objective: Floats  # (k,)
    dfd: Floats  # (k,)
    converged: Bools  # (k,)


def solve(problem: Problem, count: int, observed: Stack) -> Components:
    """Find the first `count` components and describe them on the `observed` covariances."""
    minima = [problem.component(index) for index in range(count)]
    directions = problem.directions(problem.vectors(count))
    projected = observed.times(directions).transpose(1, 0, 2) @ directions.T  # Γ'S_iΓ
    variances = floored(np.diagonal(projected, axis1=1, axis2=2).T)
    regressors = problem.regressors
    coefficients = regressors.coefficients(variances)[0]
    columns = np.hstack([regressors.tested, regressors.adjusted])
    fitted = np.exp(coefficients[:, :1] + coefficients[:, 1:] @ columns.T)
    converged = [
        not collapsed(variances[index], fitted[index], problem.groups) and minimum.converged
        for index, minimum in enumerate(minima)
    ]
    return Components(
        directions=directions,
        patterns=patterns(directions, directions @ problem.pooling[1]),
        variances=variances,
        coefficients=coefficients,
        objective=np.array([minimum.value for minimum in minima]),
        dfd=_deviation_from_diagonality(projected, variances, regressors.weights),
        converged=np.array(converged),
    )


def count_by_dfd(problem: Problem, most: int) -> int:
    """How many components the published rule keeps: those before DfD reaches 2."""
    for count in range(2, most + 1):
        if not solve(problem, count, problem.raw).dfd[-1] < _DFD_LIMIT:
            return count - 1
    return most


def patterns(directions: Floats, images: Floats) -> Floats:
    """Hγ / γ'Hγ, from γ and Hγ: where a component is expressed (Haufe et al. 2014)."""
    return images / np.vecdot(images, directions)[..., None]


def _deviation_from_diagonality(projected: Floats, variances: Floats, weights: Floats) -> Floats:
    """Π [det diag(M_i) / det M_i]^w_i for each leading block of the (n, k, k) matrices M_i."""
    log_diagonals = np.log(variances).cumsum(axis=0)
    logs = [
        log_diagonals[k - 1] - np.linalg.slogdet(projected[:, :k, :k]).logabsdet
        for k in range(2, len(variances) + 1)
    ]
    return np.exp([0, *(log @ weights for log in logs)])
