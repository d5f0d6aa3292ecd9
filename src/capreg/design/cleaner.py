"""Type the columns that a model uses, and ask about any doubtful cell."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats
from capreg.design.suspects import (
    NEGATIVE_CODES,
    find_codes,
    find_negative_codes,
    find_respelt,
    find_wild,
    require_ordinary_units,
)
from capreg.design.table import Column, as_texts, find_column, level_key, quoted
from capreg.errors import InputError
from capreg.files.cells import MISSING, decimal_mark, number
from capreg.messages import Names, Problems, complain, listing

_KEEP = "keep"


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
