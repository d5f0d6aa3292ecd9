"""The derivatives against finite differences, and the search against a brute-force one."""

import numpy as np
import pytest

from capreg.solver.groups import Groups
from capreg.solver.likelihood.objective import Objective
from capreg.solver.regressors import Regressors
from capreg.solver.stack import Stack
from capreg.solver.vectors import unit
from scripts.simulations.optimum import gap


@pytest.mark.parametrize(("n_adjusted", "n_levels"), [(0, 1), (2, 1), (0, 7), (2, 60)])
def test_gradient_and_hessian(n_adjusted, n_levels):
    rng = np.random.default_rng(0)
    series = rng.normal(size=(180, 12, 5))
    matrices, weights = series.mT @ series, rng.dirichlet(np.full(180, 9))
    basis = np.linalg.inv(np.linalg.cholesky(np.tensordot(weights, matrices, 1))).T
    levels = Groups.of(np.arange(180) % n_levels if n_levels > 1 else None)
    regressors = Regressors(
        rng.normal(size=(180, 2)), rng.normal(size=(180, n_adjusted)), weights, levels
    )
    vector, held, tangent = np.linalg.qr(rng.normal(size=(5, 3))).Q.T
    objective = Objective(Stack(matrices, basis), regressors.batch, held[None, None])

    step = 1e-3
    vectors = unit(vector + np.array([[-step], [0], [step]]) * tangent)[None]
    point = objective(vectors)
    hessian = objective.hessian(vectors, point, objective.stack.combine(point.contrast))[0, 1]
    before, here, after = point.value[0]
    assert point.gradient[0, 1] @ tangent == pytest.approx((after - before) / (2 * step), rel=1e-3)
    assert tangent @ hessian @ tangent == pytest.approx(
        (after - 2 * here + before) / step**2, rel=1e-3
    )


@pytest.mark.parametrize("seed", [0, 9, 16, 23, 26, 35])
def test_the_first_component_is_the_best_that_random_starts_find(seed):
    assert gap(seed, n_starts=12) < 1e-6
