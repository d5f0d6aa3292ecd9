"""The covariate table: loading it, and finding and naming its columns and cells."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.labels import label_key
from capreg.files.sessions import is_bids, read_bids
from capreg.files.tables import read_table
from capreg.messages import listing, nearest

Column: TypeAlias = Floats | pd.Categorical
"""A cleaned column: numbers with NaN where missing, or a factor."""


def load_table(table: Any) -> pd.DataFrame:
    """A DataFrame with text column names, from a path, a DataFrame, a dict or an array."""
    if isinstance(table, str | os.PathLike):
        path = Path(os.path.expanduser(table))  # noqa: PTH111 (Path's own may raise)
        table = read_bids(path) if is_bids(path) else read_table(path)
    if isinstance(table, pd.Series):
        table = table.to_frame("x1" if table.name is None else table.name)
    try:
        if isinstance(table, Mapping) or getattr(getattr(table, "dtype", None), "names", None):
            table = pd.DataFrame(table)
        if isinstance(table, pd.DataFrame):
            if isinstance(table.columns, pd.RangeIndex):
                return table.set_axis(array_columns(table.shape[1]), axis=1)
            names = [str(name).strip() for name in table.columns]
            return table if names == list(table.columns) else table.set_axis(names, axis=1)
        if hasattr(type(table), "columns"):
            return load_table(_foreign_columns(table))
        array = np.asarray(table)
        array = array[:, None] if array.ndim == 1 else array
        return pd.DataFrame(array, columns=array_columns(array.shape[1]))
    except (ValueError, IndexError, TypeError):
        raise InputError(
            "The table must be a path, a DataFrame, or an array with a row for each subject."
        ) from None


def _foreign_columns(table: Any) -> dict[str, Any]:
    """The columns of a polars or Arrow table. Their own conversions to pandas need pyarrow."""
    import narwhals

    frame = narwhals.from_native(table).lazy().collect()
    return {
        x.name: pd.Categorical(x.to_list(), x.dtype.categories)
        if isinstance(x.dtype, narwhals.Enum)
        else x.to_list()
        for x in frame.iter_columns()
    }


@cache
def array_columns(q: int) -> pd.Index:
    """The names of an array's columns: x1, x2..."""
    return pd.Index([f"x{j + 1}" for j in range(q)])


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's spelling of a column, whatever its case and padding."""
    if table.columns.is_unique and name in table.columns:
        return name
    columns = table.columns.tolist()
    found = [column for column in columns if column == name]
    found = found or [column for column in columns if label_key(column) == label_key(name)]
    if len(found) > 1:
        raise InputError(f"The table has {len(found)} columns named {name!r}. Rename all but one.")
    if found:
        return found[0]
    if (close := nearest(name, columns)) is None:
        raise InputError(f"The table has no column {name!r}. It has {listing(columns, 30)}.")
    raise InputError(f"The table has no column {name!r}. Did you mean {close!r}?{quoting(close)}")


def quoting(column: str) -> str:
    """Advice on writing an awkward name in a formula, or nothing for a plain one."""
    return "" if column.isidentifier() else f" In a formula, put it in backticks: `{column}`."


def quoted(name: str) -> str:
    """A column's name as a formula needs it."""
    return name if name.isidentifier() else f"`{name}`"


def require_quoting(code: str, columns: Iterable[str]) -> None:
    """Refuse an awkward name without backticks: IQ-verbal would silently mean IQ less verbal."""
    unquoted, known = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "", code), set(columns)
    for name in known:
        if name in unquoted and re.search(r"\w.*[^\w.]|[^\w.].*\w", name):
            is_interaction = ":" in name and set(name.split(":")) <= known
            if not is_interaction and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", unquoted):
                raise InputError(f"The column name {name!r} needs quoting.{quoting(name)}")


def as_texts(values: Iterable[Any]) -> list[str]:
    """Cells as unpadded text, with whole numbers free of decimals and missing values empty."""
    cells = values.tolist() if hasattr(values, "tolist") else values
    return [cell.strip() if isinstance(cell, str) else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if pd.isna(cell) is True:
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def level_key(level: object) -> str:
    """The form in which factor levels are compared."""
    return " ".join(str(level).casefold().split())
