"""Plant a known effect in real covariances."""

import numpy as np

import capreg


def typical(cohort):
    """The mean matrix, with every scan at one total variance."""
    totals = np.einsum("ijj->i", cohort.covariances)
    return np.tensordot(1 / totals / len(totals), cohort.covariances, 1)


def network(mean, rng):
    """A random region and the nine that it goes with most, once the global signal is removed."""
    values, axes = np.linalg.eigh(mean)
    local = (axes[:, :-1] * values[:-1]) @ axes[:, :-1].T
    spreads = np.sqrt(local.diagonal())
    members = np.argsort(local[rng.integers(len(mean))] / spreads)[-10:]
    return np.where(np.isin(np.arange(len(mean)), members), spreads, 0)


def axis(mean, rng):
    """One of the second to eighth principal axes."""
    return np.linalg.eigh(mean).eigenvectors[:, -rng.integers(2, 9)]


def faint(mean, rng):
    """A random mixture of the 60 weakest principal axes."""
    return np.linalg.eigh(mean).eigenvectors[:, :60] @ rng.normal(size=60)


def scaled(cohort, pattern, direction, log_variances):
    """The cohort with the variance of the signal that has this pattern and direction changed."""
    projector = np.outer(pattern, direction) / (pattern @ direction)
    scaling = np.eye(len(pattern)) + np.expm1(log_variances / 2)[:, None, None] * projector
    matrices = scaling @ cohort.covariances @ scaling.mT
    return capreg.Cohort.from_covariances(matrices, cohort.n_samples, n_jobs=1)


def plant(sample, population, shape, log_variances, rng):
    """The sample with one signal's variance scaled, and a function that gives the correlation of
    any direction's signal with that one."""
    mean = typical(population)
    pattern = shape(mean, rng)
    direction = np.linalg.solve(mean, pattern)

    def correlation(found):
        return abs(found @ pattern) / np.sqrt(found @ mean @ found * (pattern @ direction))

    return scaled(sample, pattern, direction, log_variances), correlation
