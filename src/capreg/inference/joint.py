"""Test several tested columns together, such as those of a spline or of a factor."""

import numpy as np
from scipy.special import fdtrc

from capreg.arrays import Floats
from capreg.inference.sandwich import Sandwich


def joint_test(sandwiches: list[Sandwich], contrasts: Floats) -> tuple[Floats, Floats]:
    """(k,) Hotelling's F that all of (c, q) contrasts are zero, and its p-value.

    Estimates and their covariances are averaged over the regressions that have them all.
    """
    c = len(contrasts)
    sums = (contrasts[:, None] + contrasts).reshape(c * c, -1)
    parts = np.array([x.contrasts(sums) for x in sandwiches])  # (fits, 3, k, c * c)
    parts = parts[np.isfinite(parts).all(axis=(1, 2, 3))]
    if not len(parts):
        return (np.full(len(sandwiches[0].variances), np.nan),) * 2
    parts[:, 1] **= 2
    doubled, of_sums, df = parts.mean(axis=0).reshape(3, -1, c, c)
    estimates, own = np.einsum("kcc->kc", doubled) / 2, np.einsum("kcc->kc", of_sums) / 4
    covariance = (of_sums - own[:, None] - own[..., None]) / 2
    scores = estimates / np.sqrt(own)
    correlation = covariance / np.sqrt(own[:, None] * own[..., None])
    wald = np.vecdot(scores, (np.linalg.pinv(correlation) @ scores[..., None])[..., 0])
    df = np.maximum(df.mean(axis=(1, 2)), c)
    statistic = wald * (df - c + 1) / (df * c)
    return statistic, fdtrc(c, df - c + 1, statistic)
