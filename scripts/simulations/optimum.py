"""Does the solver reach the best optimum? Compare it with 200 random starts of SciPy's L-BFGS.

The search here shares no code with capreg's.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import minimize

import capreg


def problem(seed):
    """1 to 6 covariates; null, weak or opposite-signed effects; half with two to adjust for."""
    rng = np.random.default_rng([seed, 3])
    q, adjusting, kind = 1 + seed % 6, seed // 6 % 2, seed // 12 % 3
    n, p = rng.choice([50, 100, 150]), rng.choice([4, 6, 10, 20])
    tested = rng.normal(size=(n, q))
    tested[:, 1::2] = tested[:, 1::2] > 0
    adjusted = (rng.normal(size=(n, 2)) + 0.4 * tested[:, :1])[:, : 2 * adjusting]
    signal = tested @ rng.normal(size=q) / np.sqrt(q)
    effects = np.outer([[0, 0, 0], [0.1, 0, 0], [0.3, -0.3, 0]][kind], signal)
    effects += 0.4 * rng.normal(size=(3, adjusted.shape[1])) @ adjusted.T
    names = [f"x{j}" for j in range(q)] + ["a0", "a1"][: 2 * adjusting]
    table = pd.DataFrame(np.hstack([tested, adjusted]), columns=names)
    options = {"scatter": rng.choice([0, 0.2, 0.5]), "mixing": rng.normal(size=(p, p))}
    cohort = capreg.simulate(n, p, 100, effects=effects, table=table, seed=seed, **options).cohort
    fit = capreg.fit(
        cohort,
        table,
        " + ".join(names[:q]),
        adjust=" + ".join(names[q:]) or None,
        adjust_model="literal",
        method="cap",
        n_components=1,
    )
    return fit.objective.iloc[0], cohort.covariances, tested, adjusted


def gamma_regression(variances, design):
    """The mean fitted log variance, and the fitted precisions. The design is orthonormal."""
    fitted = design @ (design.T @ np.log(variances))
    for _ in range(50):
        ratios = variances * np.exp(-fitted)
        step = design @ np.linalg.solve(design.T * ratios @ design, design.T @ (ratios - 1))
        fitted = fitted + step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-5:
            break
    return fitted.mean(), np.exp(-fitted)


def brute_force(covariances, tested, adjusted, n_starts):
    n, p, _ = covariances.shape
    whitener = np.linalg.inv(np.linalg.cholesky(covariances.mean(axis=0)))
    matrices = whitener @ covariances @ whitener.T
    full = np.linalg.qr(np.column_stack([np.ones(n), adjusted, tested])).Q
    null = full[:, : 1 + adjusted.shape[1]]

    def objective(direction):
        images = matrices @ direction
        (g1, precisions1), (g0, precisions0) = (
            gamma_regression(images @ direction, x) for x in (full, null)
        )
        return g1 - g0, 2 * (precisions1 - precisions0) @ images / n

    options = {"ftol": 1e-11, "gtol": 1e-7}
    starts = np.random.default_rng(0).normal(size=(n_starts, p)) / np.sqrt(p)
    return min(
        minimize(objective, x, jac=True, method="L-BFGS-B", options=options).fun for x in starts
    )


def gap(seed, n_starts=200):
    """How far capreg's F is above the brute-force one."""
    ours, *arrays = problem(seed)
    return ours - brute_force(*arrays, n_starts)


if __name__ == "__main__":
    gaps = np.array(Parallel(-1)(delayed(gap)(seed) for seed in range(100)))
    print(f"Within 1e-6 of the best in {np.sum(gaps < 1e-6)} of {len(gaps)} problems.")
    print(f"The largest gap is {gaps.max():.2g}, and the smallest {gaps.min():.2g}.")
