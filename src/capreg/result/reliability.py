"""How well each component's score repeats between a person's visits."""

import numpy as np
import pandas as pd

from capreg.errors import InputError
from capreg.inference.intraclass import Variances, variances
from capreg.kinds import FLAG
from capreg.result.result import Result
from capreg.solver.groups import Groups


def reliability(result: Result, adjust: bool) -> pd.DataFrame:
    """A row for each component."""
    study, scores = result.study, result.scores
    if study.persons is None:
        raise InputError(
            "Reliability needs subjects with two or more scans, and there are none. Mark visits in "
            "the file names (ses-1, ses-2), or name the table's id_column and visit_column."
        )
    columns = np.hstack([study.design.tested, study.design.adjusted])
    columns = columns if FLAG.check("adjust", adjust) else columns[:, :0]
    rows = [np.ravel(variances(x, columns, Groups.of(study.persons))) for x in scores.to_numpy().T]
    names = [name + end for name in Variances._fields for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, scores.columns, names)
