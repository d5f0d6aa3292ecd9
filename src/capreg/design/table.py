"""The covariate table: loading it, finding its columns, and typing those that a model uses."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats
from capreg.errors import InputError
from capreg.files.cells import MISSING, decimal_mark, number
from capreg.files.labels import label_key
from capreg.files.tables import read_table
from capreg.messages import Names, Problems, complain, listing, nearest

Column: TypeAlias = Floats | pd.Categorical
"""A cleaned column: numbers with NaN where missing, or a factor."""

_NEGATIVE_CODES = (-99999, -9999, -999)
_OTHER_CODES = (-888, -777, -99, 777, 888, 999, 9999, 99999)


def load_table(table: Any) -> pd.DataFrame:
    """A DataFrame with text column names, from a path, a DataFrame, a dict or an array."""
    if isinstance(table, str | os.PathLike):
        return read_table(Path(table).expanduser())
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
        array = np.asarray(table)
        array = array[:, None] if array.ndim == 1 else array
        return pd.DataFrame(array, columns=array_columns(array.shape[1]))
    except (ValueError, IndexError):
        raise InputError(
            "The table must be a path, a DataFrame, or an array with a row for each subject."
        ) from None


@cache
def array_columns(q: int) -> pd.Index:
    """The names of an array's columns: x1, x2..."""
    return pd.Index([f"x{j + 1}" for j in range(q)])


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's spelling of a column, whatever its case and padding."""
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


def as_texts(values: Iterable[Any]) -> list[str]:
    """Cells as unpadded text, with whole numbers free of decimals and missing values empty."""
    cells = values.tolist() if hasattr(values, "tolist") else values
    return [cell.strip() if isinstance(cell, str) else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if pd.isna(cell) is True:
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


class Cleaner:
    """Types the columns of a table whose rows messages call `names`."""

    def __init__(
        self,
        table: pd.DataFrame,
        names: Names,
        na_values: Any,
        problems: Problems = None,
    ) -> None:
        self._table, self._names, self._problems = table, names, problems
        is_many = isinstance(na_values, Iterable) and not isinstance(na_values, str)
        codes = as_texts(na_values if is_many else [na_values])
        self._missing = MISSING | {code.casefold() for code in codes}
        self._codes = [value for code in codes if code and (value := number(code)) is not None]

    def column(self, name: str, *, as_factor: bool = False, as_number: bool = False) -> Column:
        """A column as numbers if it holds numbers, and otherwise as a factor."""
        series = self._table[find_column(self._table, name)]
        if series.dtype.kind in "mMc":
            raise InputError(f"Column {name!r} holds {series.dtype}. Convert it to plain numbers.")
        if series.dtype.kind in "fiub":
            values = self._screen(name, series.to_numpy(np.float64, na_value=np.nan))
            return _numeric_factor(values) if as_factor else values
        texts = as_texts(series)
        present = [cell for cell in dict.fromkeys(texts) if cell.casefold() not in self._missing]
        if isinstance(series.dtype, pd.CategoricalDtype) and not as_number:
            declared = series.cat.categories
            factor = self._factor(name, texts, present, as_texts(declared))
            original = dict(zip(as_texts(declared), declared.tolist(), strict=True))
            return factor.rename_categories(original) if declared.dtype.kind in "iu" else factor
        parsed = self._parse(name, present)
        words = {cell for cell, value in parsed.items() if value is None}
        if words and not as_number and (as_factor or not _is_mostly_numbers(texts, parsed)):
            if not as_factor:
                self._refuse_measurements(name, present)
            return self._factor(name, texts, present)
        if words:
            advice = "If they mean a missing value, list them in na_values (--na-values)"
            advice += "" if as_number else f"; if the column is a factor, write C({_quoted(name)})"
            self._report(name, np.array([cell in words for cell in texts]), texts, advice)
        values = self._screen(name, np.array([parsed.get(cell) for cell in texts], np.float64))
        return _numeric_factor(values) if as_factor else values

    def labels(self, name: str) -> list[str]:
        """A column of ids as text, empty where missing."""
        texts = as_texts(self._table[find_column(self._table, name)])
        return ["" if cell.casefold() in self._missing else cell for cell in texts]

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

    def _screen(self, name: str, values: Floats) -> Floats:
        if self._codes:
            values = np.where(np.isin(values, self._codes), np.nan, values)
        if (odd := find_codes(values)) is not None:
            codes = ",".join(f"{code:g}" for code in np.unique(values[odd]))
            advice = f"If that marks a missing value, pass na_values (--na-values={codes})"
            self._report(name, odd, as_texts(values), advice)
            values = np.where(odd, np.nan, values)
        return values

    def _report(self, name: str, odd: Bools, texts: list[str], advice: str) -> None:
        cells = listing((f"{texts[i]!r} for {self._names[i]}" for i in np.flatnonzero(odd)), 5)
        complain(self._problems, f"Column {name!r} has {cells}, among ordinary numbers. {advice}.")

    def _refuse_measurements(self, name: str, levels: list[str]) -> None:
        if sum(bool(re.match(r"\W{0,2}\d", level)) for level in levels) > max(8, len(levels) / 2):
            raise InputError(
                f"Column {name!r} has values such as {levels[0]!r}, which are not plain numbers. "
                f"Remove any units, or write C({_quoted(name)}) if it is a factor."
            )

    def _factor(
        self, name: str, texts: list[str], present: list[str], order: list[str] | None = None
    ) -> pd.Categorical:
        """Merge levels that differ in case or padding, under their most common spelling."""
        if codes := [cell for cell in present if number(cell) in _NEGATIVE_CODES]:
            complain(
                self._problems,
                f"Column {name!r} has the level {codes[0]}. If that marks a missing value, pass "
                f"na_values (--na-values={codes[0]}).",
            )
        times = Counter(texts)
        by_use = sorted(present, key=lambda cell: (times[cell], cell.istitle(), cell.isupper()))
        spelling = {level_key(cell): cell for cell in by_use}
        keys = [key for key in dict.fromkeys(map(level_key, order or [])) if key in spelling]
        places = {key: i for i, key in enumerate(keys or sorted(spelling))}
        code_of = {cell: places[level_key(cell)] for cell in present}
        levels = pd.Index([spelling[key] for key in places], dtype=object)
        return pd.Categorical.from_codes([code_of.get(cell, -1) for cell in texts], levels)


def level_key(level: object) -> str:
    """The form in which factor levels are compared."""
    return " ".join(str(level).casefold().split())


def find_codes(values: Floats) -> Bools | None:
    """Which values are infinite, or are codes such as -999 that lie far from the rest."""
    if not (np.abs(values) >= 99).any():
        return None
    coded = np.isin(values, _NEGATIVE_CODES + _OTHER_CODES)
    odd, rest = np.isinf(values), values[~coded & np.isfinite(values)]
    low, high = (rest.min(), rest.max()) if rest.size else (0, 0)
    for code in np.unique(values[coded]):
        is_far = max(low - code, code - high) > 3 * (high - low) and abs(code) > 2 * abs(high)
        if is_far or (code in _NEGATIVE_CODES and low > code / 2):
            odd |= values == code
    return odd if odd.any() else None


def _is_mostly_numbers(texts: list[str], parsed: dict[str, float | None]) -> bool:
    numeric = [parsed[cell] is not None for cell in texts if cell in parsed]
    return 2 * sum(numeric) >= len(numeric) or sum(x is not None for x in parsed.values()) > 8


def _numeric_factor(values: Floats) -> pd.Categorical:
    codes, levels = pd.factorize(values, sort=True)
    is_whole = (levels == levels.round()).all() and (np.abs(levels) < 2**53).all()
    return pd.Categorical.from_codes(codes, levels.astype(np.int64) if is_whole else levels)


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
