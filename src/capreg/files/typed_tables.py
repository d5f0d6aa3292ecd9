"""Read the tables that statistics programs save, whose columns have types."""

import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from capreg.errors import InputError
from capreg.messages import listing

_NO_ANSWER = re.compile(r"refus|declin|know|missing|answer|applicable|^n/?a$", re.IGNORECASE)


def _read_labelled(reader: str, path: Path) -> pd.DataFrame:
    import pyreadstat

    table, about = getattr(pyreadstat, reader)(str(path))
    labelled = {
        x: _with_labels(table[x], labels) for x, labels in about.variable_value_labels.items()
    }
    return pd.DataFrame(dict(table.items()) | labelled)


def _with_labels(column: pd.Series, labels: dict[Any, str]) -> Any:
    """A factor, if every value has a label. Otherwise labels only mark a scale's ends, or codes."""
    if column.dropna().isin(labels).all():
        levels = dict.fromkeys(labels[code] for code in sorted(labels, key=_numbers_first))
        return pd.Categorical(column.map(labels), list(levels))
    # A code becomes its label, so that it is asked about as any word among numbers is.
    codes = {code: label for code, label in labels.items() if _NO_ANSWER.search(label)}
    return column.map(lambda value: codes.get(value, value))


def _numbers_first(code: Any) -> tuple[bool, Any]:
    """Stata's codes for missing values are letters."""
    return isinstance(code, str), code


def _read_r(path: Path) -> pd.DataFrame:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # it warns of each class that it reads plainly
        saved = rdata.read_rds(path)
    objects = saved if isinstance(saved, dict) else {path.stem: saved}
    tables = {name: x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
    if len(tables) != 1:
        found = f"the data frames {listing(tables)}" if tables else "no data frame"
        raise InputError(f"it holds {found}. Save the one table with saveRDS().")
    table = next(iter(tables.values())).rename(columns=str)
    return table.reset_index(drop=True) if isinstance(table.index, pd.RangeIndex) else table


READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".sav": partial(_read_labelled, "read_sav"),
    ".zsav": partial(_read_labelled, "read_sav"),
    ".dta": partial(_read_labelled, "read_dta"),
    ".sas7bdat": partial(_read_labelled, "read_sas7bdat"),
    ".xpt": partial(_read_labelled, "read_xport"),
    ".rds": _read_r,
    ".rda": _read_r,
    ".rdata": _read_r,
    ".parquet": pd.read_parquet,
}
"""How to read each extension."""
