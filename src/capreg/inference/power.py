"""The power of the first component's test in a study of another size.

The pilot's evidence is read as a noncentral chi-square with a degree of freedom for each entry of
the matrices and each tested column. Its noncentrality grows in proportion to the sample. Evidence
beyond what the permutations can measure is first diluted, by mixing the design with sign-flipped
copies, which acts as a smaller sample would.
"""

import numpy as np
from scipy.special import chdtri, chndtr, chndtrinc

from capreg.arrays import Floats
from capreg.inference.permutation import LEVEL, ComponentTest
from capreg.inference.units import Units, stream
from capreg.solver.problem import Problem

_MEASURABLE = 0.02  # the least p-value that is read from the permutations
_N_MIXED = 48
_DILUTIONS = 0.7 ** np.arange(1, 30)
_QUANTILES = np.array([0.5, 0.975, 0.025])  # the estimate, and the ends of its 95% interval


def power(problem: Problem, test: ComponentTest, units: Units, seed: int, ratios: Floats) -> Floats:
    """(3, m) the power and its interval, in samples that are (m,) `ratios` of the pilot's size."""
    df = problem.regressors.n_tested * problem.span.rank * (problem.span.rank + 1) / 2
    share, p_value = 1.0, test.p_value
    for smaller in _DILUTIONS:
        if p_value >= max(_MEASURABLE, 2 / len(test.null)):
            break
        share, statistic = smaller, _diluted(problem.uncorrelated, units, seed, smaller)
        p_value = (0.5 + np.count_nonzero(test.null >= statistic)) / (1 + len(test.null))
    middle = chdtri(df, 0.5)
    evidence = max(middle + (chdtri(df, p_value) - middle) / share, 1e-9)
    is_positive = chndtr(evidence, df, 0) > _QUANTILES
    noncentrality = np.where(is_positive, chndtrinc(evidence, df, _QUANTILES), 0)
    n, spent = problem.regressors.adjusted.shape  # each adjusted column costs any study one scan
    growth = np.maximum(ratios * n - spent, 0) / (n - spent)
    return 1 - chndtr(chdtri(df, LEVEL), df, noncentrality[:, None] * growth)


def _diluted(problem: Problem, units: Units, seed: int, share: float) -> float:
    """The median statistic of designs that keep this share of the evidence."""
    batch, search = problem.batch, problem.search
    factors = np.sqrt(share) + np.sqrt(1 - share) * units.signs(stream(seed, _N_MIXED), _N_MIXED)
    statistics = [
        search.statistics(batch.with_tested(batch.tested * part[:, None]), problem.vectors(0))[:, 0]
        for part in np.array_split(factors, -(-_N_MIXED // search.batch_size(batch)))
    ]
    return float(np.median(np.concatenate(statistics)))
