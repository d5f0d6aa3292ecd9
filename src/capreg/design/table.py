"""The covariate table: loading it, finding its columns, and typing those that a model uses."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats
from capreg.design.sessions import is_bids, read_bids
from capreg.design.suspects import (
    NEGATIVE_CODES,
    find_negative_codes,
    find_respelt,
    find_wild,
    require_ordinary_units,
)
from capreg.design.suspects import find_codes as find_codes
from capreg.errors import InputError
from capreg.files.cells import MISSING, decimal_mark, number
from capreg.files.labels import label_key
from capreg.files.tables import read_table
from capreg.messages import Names, Problems, complain, listing, nearest

Column: TypeAlias = Floats | pd.Categorical
"""A cleaned column: numbers with NaN where missing, or a factor."""

_KEEP = "keep"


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


class Cleaner:
    """Types the columns of a table whose rows messages call `names`.

    An entry of `na_values` holds for every column, or for one if it is written as "age:-1". With
    "age:keep", no number or level of that column is doubted.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        names: Names,
        na_values: Any,
        problems: Problems = None,
    ) -> None:
        self._table, self._names, self._problems = table, names, problems
        if isinstance(na_values, Mapping):
            na_values = [f"{name}:{x}" for name, cells in na_values.items() for x in _list(cells)]
        self._entries = [entry.casefold() for entry in _list(na_values) if entry]

    def column(
        self,
        name: str,
        *,
        as_factor: bool = False,
        as_number: bool = False,
        doubt: bool | None = None,
    ) -> Column:
        """A column as numbers if it holds numbers, and otherwise as a factor.

        `doubt` asks about negative codes, wild values and respelt levels. It is for covariates, so
        by default it is off for what must be a number, such as a coordinate.
        """
        series = self._table[find_column(self._table, name)]
        doubt = (not as_number if doubt is None else doubt) and not self._is_kept(name)
        if series.dtype.kind in "mMc":
            raise InputError(f"Column {name!r} holds {series.dtype}. Convert it to plain numbers.")
        if series.dtype.kind in "fiub":
            values = series.to_numpy(np.float64, na_value=np.nan)
            return self._numbers(name, values, as_factor, doubt)
        texts, missing = as_texts(series), MISSING.union(self._codes(name))
        present = [cell for cell in dict.fromkeys(texts) if cell.casefold() not in missing]
        if isinstance(series.dtype, pd.CategoricalDtype) and not as_number:
            declared = series.cat.categories
            factor = self._factor(name, texts, present, doubt, as_texts(declared))
            original = dict(zip(as_texts(declared), declared.tolist(), strict=True))
            return factor.rename_categories(original) if declared.dtype.kind in "iu" else factor
        parsed = self._parse(name, present)
        words = {cell for cell, value in parsed.items() if value is None}
        if words and not as_number and (as_factor or not _is_mostly_numbers(texts, parsed)):
            if not as_factor:
                self._refuse_measurements(name, present)
            return self._factor(name, texts, present, doubt)
        if words:
            advice = "If they mean a missing value, list them in na_values (--na-values)"
            advice += "" if as_number else f"; if the column is a factor, write C({quoted(name)})"
            self._report(name, np.array([cell in words for cell in texts]), texts, advice)
        values = np.array([parsed.get(cell) for cell in texts], np.float64)
        return self._numbers(name, values, as_factor, doubt)

    def labels(self, name: str) -> list[str]:
        """A column of ids as text, empty where missing."""
        texts = as_texts(self._table[find_column(self._table, name)])
        missing = MISSING.union(self._codes(name))
        return ["" if cell.casefold() in missing else cell for cell in texts]

    def _codes(self, name: str) -> list[str]:
        """The cells that the user says are missing in this column."""
        own = f"{name.casefold()}:"
        return [entry.removeprefix(own) for entry in self._entries if entry != own + _KEEP]

    def _is_kept(self, name: str) -> bool:
        return f"{name.casefold()}:{_KEEP}" in self._entries

    def _parse(self, name: str, cells: list[str]) -> dict[str, float | None]:
        mark = decimal_mark(cells[:200])
        if mark is None:
            marked = [cell for cell in cells if re.fullmatch(r"[+-]?\d+[.,]\d{3}", cell)]
            mark = "," if marked and "," in marked[0] else "."
            usual = self._table.attrs.get("decimal") or "."
            is_proven = self._table.attrs.get("is_decimal_proven", False)
            if marked and mark != usual and (mark == "," or is_proven):
                raise InputError(
                    f"Column {name!r} has {marked[0]!r}, where {mark!r} could mark decimals or "
                    "thousands. Save the table without thousands separators."
                )
        return {cell: number(cell, mark) for cell in cells}

    def _numbers(self, name: str, values: Floats, as_factor: bool, doubt: bool) -> Column:
        if codes := [value for code in self._codes(name) if (value := number(code)) is not None]:
            values = np.where(np.isin(values, codes), np.nan, values)
        if (odd := np.isinf(values)).any():
            self._report(name, odd, as_texts(values), _if_missing(values[odd]))
            values = np.where(odd, np.nan, values)
        # A code such as -1 may be real in another column, so its advice names this one.
        finders = [] if self._is_kept(name) else [(find_codes, "")]
        if doubt:
            finders.append((find_negative_codes, f"{name}:"))
        if doubt and not as_factor:
            finders.append((find_wild, f"{name}:"))
        for find, scope in finders:
            if (found := find(values)) is not None:
                advice = f"{_if_missing(values[found], scope)}. {_if_real(name)}"
                self._report(name, found, as_texts(values), advice, values[~found])
                values = np.where(found, np.nan, values)
        if as_factor:
            return _numeric_factor(values)
        require_ordinary_units(values[:, None], [name])
        return values

    def _report(
        self, name: str, odd: Bools, texts: list[str], advice: str, rest: Floats | None = None
    ) -> None:
        cells = listing((f"{texts[i]!r} for {self._names[i]}" for i in np.flatnonzero(odd)), 5)
        among = "ordinary numbers"
        if rest is not None and not np.isnan(rest).all():
            among = f"numbers from {np.nanmin(rest):g} to {np.nanmax(rest):g}"
        complain(self._problems, f"Column {name!r} has {cells}, among {among}. {advice}.")

    def _refuse_measurements(self, name: str, levels: list[str]) -> None:
        if sum(bool(re.match(r"\W{0,2}\d", level)) for level in levels) > max(8, len(levels) / 2):
            raise InputError(
                f"Column {name!r} has values such as {levels[0]!r}, which are not plain numbers. "
                f"Remove any units, or write C({quoted(name)}) if it is a factor."
            )

    def _factor(
        self,
        name: str,
        texts: list[str],
        present: list[str],
        doubt: bool,
        order: list[str] | None = None,
    ) -> pd.Categorical:
        """Merge levels that differ in case or padding, under their most common spelling."""
        codes = [cell for cell in present if number(cell) in NEGATIVE_CODES]
        if codes and not self._is_kept(name):
            advice = f"{_if_missing(codes)}. {_if_real(name)}"
            complain(self._problems, f"Column {name!r} has the level {codes[0]}. {advice}.")
        times = Counter(texts)
        by_use = sorted(present, key=lambda cell: (times[cell], cell.istitle(), cell.isupper()))
        spelling = {level_key(cell): cell for cell in by_use}
        if doubt and (pair := find_respelt({key: times[cell] for key, cell in spelling.items()})):
            rare, usual = sorted((spelling[key] for key in pair), key=times.__getitem__)
            complain(
                self._problems,
                f"Column {name!r} has {rare!r}, as for {self._names[texts.index(rare)]}, and also "
                f"{usual!r}. If they are one level, spell it in one way in the table. If they "
                f"differ, pass na_values ({_option([f'{name}:{_KEEP}'])}).",
            )
        keys = [key for key in dict.fromkeys(map(level_key, order or [])) if key in spelling]
        places = {key: i for i, key in enumerate(keys or sorted(spelling))}
        code_of = {cell: places[level_key(cell)] for cell in present}
        levels = pd.Index([spelling[key] for key in places], dtype=object)
        return pd.Categorical.from_codes([code_of.get(cell, -1) for cell in texts], levels)


def level_key(level: object) -> str:
    """The form in which factor levels are compared."""
    return " ".join(str(level).casefold().split())


def _list(cells: Any) -> list[str]:
    return as_texts(
        cells if isinstance(cells, Iterable) and not isinstance(cells, str) else [cells]
    )


def _option(entries: list[str]) -> str:
    return f"--na-values={shlex.quote(','.join(entries))}"


def _if_missing(cells: Any, scope: str = "") -> str:
    entries = [scope + cell for cell in as_texts(np.unique(cells)[:10])]
    return f"If that is a mistake or marks a missing value, pass na_values ({_option(entries)})"


def _if_real(name: str) -> str:
    return f"If it is real, pass {_option([f'{name}:{_KEEP}'])}"


def _is_mostly_numbers(texts: list[str], parsed: dict[str, float | None]) -> bool:
    numeric = [parsed[cell] is not None for cell in texts if cell in parsed]
    return 2 * sum(numeric) >= len(numeric) or sum(x is not None for x in parsed.values()) > 8


def _numeric_factor(values: Floats) -> pd.Categorical:
    codes, levels = pd.factorize(values, sort=True)
    is_whole = (levels == levels.round()).all() and (np.abs(levels) < 2**53).all()
    return pd.Categorical.from_codes(codes, levels.astype(np.int64) if is_whole else levels)
