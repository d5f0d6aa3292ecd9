"""The table of effects with each level of a column left out in turn."""

import numpy as np
import pandas as pd

from capreg.analysis import leaving
from capreg.design.table import as_texts
from capreg.errors import InputError
from capreg.inference.permutation import MIN_UNITS
from capreg.kinds import NAME
from capreg.result.contrasts import Contrasts, contrast_matrix
from capreg.result.result import Result
from capreg.result.tables import effects_table
from capreg.study.rows import factor_of

POOLED = "pooled"

_MOST_LEVELS = 100


def leave_out(result: Result, column: str, contrasts: Contrasts | None) -> pd.DataFrame:
    """A row for each component, term and level, and one that pools the levels."""
    factor = factor_of(result.study.table, NAME.check("column", column), result.options.na_values)
    labels = as_texts(factor.categories)
    if not 2 <= len(labels) <= _MOST_LEVELS or POOLED in labels:
        raise InputError(
            f"The column to leave out needs 2 to {_MOST_LEVELS} levels, none of them called "
            f"{POOLED}. In these subjects {column} has {len(labels)}."
        )
    names, matrix = contrast_matrix(contrasts, result.encoder)
    members = factor.codes == np.arange(len(labels))[:, None]
    found = leaving.leave_out(result.analysis, members, matrix)
    if np.isnan(found.pooled.estimate).all():
        raise InputError(
            f"Fewer than two levels of {column} can estimate an effect. A level needs at least "
            f"{MIN_UNITS} subjects or clusters, and the tested terms must vary within it."
        )
    tables = [
        effects_table(estimates, names).assign(
            level=label, n_scans=mask.sum(), similarity=similarity.repeat(len(names))
        )
        for label, mask, estimates, similarity in zip(
            labels, members, found.levels, found.similarity, strict=True
        )
    ]
    used = sum(x["n_scans"] * x["estimate"].notna() for x in tables)
    spread = {name: x.ravel() for name, x in found.heterogeneity._asdict().items()}
    tables.append(effects_table(found.pooled, names).assign(level=POOLED, n_scans=used, **spread))
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    table.insert(2, "level", table.pop("level"))
    return table
