"""The table of power for the next study."""

from typing import Any

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL, MIN_UNITS
from capreg.inference.power import power
from capreg.kinds import SIZES, whole
from capreg.options import DEFAULTS
from capreg.parallel import one_blas_thread
from capreg.result.result import Result

TOO_SMALL = "The pilot is too small to tell."

_RATIOS = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
_WIDEST = 0.5  # of an interval that still says something


@one_blas_thread()
def power_table(result: Result, n_subjects: Any) -> pd.DataFrame:
    """The power to find a first component, for each number of subjects."""
    analysis, options, persons = result.analysis, result.options, result.study.persons
    n = len(result.study.covariances) if persons is None else int(persons.max()) + 1
    fewest = -(-MIN_UNITS * n // analysis.units.count)
    if n_subjects is None:
        n_subjects = [round(n * ratio) for ratio in _RATIOS if n * ratio >= fewest]
    sizes = np.atleast_1d(np.array(n_subjects, object)).tolist()
    sizes = [whole(fewest).check("n_subjects", x) for x in SIZES.check("n_subjects", sizes)]
    test = analysis.test(0, options.n_permutations or DEFAULTS.n_permutations, options.seed)
    estimate, low, high = power(
        analysis.problem, test, analysis.units, options.seed, np.r_[sizes] / n
    )
    is_open = (high - low > _WIDEST) | (test.p_value > LEVEL)
    columns = {"power": estimate, "power_low": low, "power_high": high}
    table = pd.DataFrame(columns, pd.Index(sizes, name="n_subjects"))
    return table.assign(remark=np.where(is_open, TOO_SMALL, ""))
