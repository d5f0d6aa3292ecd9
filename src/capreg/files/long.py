"""Split a long table into scans. Its rows are time points, or one region at one time point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.errors import InputError
from capreg.files.labels import label_key, role
from capreg.files.scan import Scan, vector_sizes
from capreg.messages import listing

_LEAST_VECTOR = 6  # values; fewer beside an id are more likely covariates
_LEAST_ROWS = 10  # for one scan; fewer are more likely a mistake in a table of covariates


@dataclass(frozen=True)
class Columns:
    """The user's names for the columns of ids, of visits and of values."""

    subject: str | None = None
    visit: str | None = None
    value: str | None = None

    def roles(self, header: Sequence[str]) -> list[str | None]:
        """What each column is named like. A column that the user names displaces the others."""
        keys = [label_key(name) for name in header]
        given = {label_key(x): kind for kind, x in vars(self).items() if x and label_key(x) in keys}
        guesses = ["other" if role(key) in given.values() else role(key) for key in keys]
        return [given.get(key, guess) for key, guess in zip(keys, guesses, strict=True)]


def frame_scans(name: str, frame: pd.DataFrame, columns: Columns) -> list[Scan]:
    """The scans in a long table whose columns have types."""
    header = [str(label) for label in frame.columns]
    roles, keys = columns.roles(header), {}
    for i, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "fiu":
            keys[i] = column.astype(object).fillna("").astype(str).to_numpy(object)
        elif roles[i] == "time" or (roles[i] not in (None, "value") and not (column % 1).any()):
            keys[i] = column.astype(str).str.removesuffix(".0").fillna("").to_numpy(object)
    values = frame.iloc[:, [i for i in range(len(header)) if i not in keys]]
    return long_scans(name, header, roles, keys, values.to_numpy(float, na_value=np.nan))


def by_scan(frame: pd.DataFrame, columns: Columns, length: float, has_visits: bool) -> pd.DataFrame:
    """A row for each scan of a long table, with the columns that are constant within every scan.

    A table is long if it has as many rows for a scan as a series of this `length` would. Any
    other is returned as it is.
    """
    if len(frame) < (least := max(length, _LEAST_ROWS)):
        return frame
    roles = columns.roles([str(label) for label in frame.columns])
    kinds = ("subject", "visit") if has_visits else ("subject",)
    if not set(kinds) <= set(roles):
        return frame
    owners = _codes([frame.iloc[:, roles.index(kind)] for kind in kinds], len(frame))
    if np.median(np.bincount(owners)) < least:
        return frame
    is_constant = (frame.groupby(owners).nunique(dropna=False) == 1).all().to_numpy()
    return frame.iloc[np.unique(owners, return_index=True)[1], is_constant].reset_index(drop=True)


def long_scans(
    name: str, header: list[str], roles: list[str | None], keys: dict[int, Any], values: Floats
) -> list[Scan]:
    """A scan for each subject and visit. `keys` has the text of the columns not in `values`."""
    n, others = len(values), [i for i in range(len(header)) if i not in keys]
    labels = tuple(header[i] for i in others)
    first = {roles[i]: keys[i] for i in reversed(keys)}
    subjects, regions, times = first.get("subject"), first.get("region"), first.get("time")
    visits = None if subjects is None else first.get("visit")
    if subjects is not None and (subjects == "").any():
        raise InputError(f"row {(subjects == '').argmax() + 1} of its values has no id.")
    owners = _codes([subjects, visits], n)
    if owners.max() + 1 == n and not (len(labels) >= _LEAST_VECTOR and vector_sizes(len(labels))):
        raise InputError("it has one row for each subject. Is it the covariate table?")
    if regions is not None:
        values = values[:, _value_column(labels, [roles[i] for i in others], values)]

    marks = [keys[i] for i in keys if roles[i] in ("run", "visit")]
    runs = _codes([owners, *marks], n)
    clock = np.zeros(n) if times is None else _as_numbers(times)
    if _repeats([runs, regions], n).max() == 0:  # a trial for each row only counts the rows
        runs, times = owners, runs if times is None else _codes([runs, times], n)
        clock = np.zeros(n)
    repeats = _repeats([runs, regions, times], n)
    if times is None:
        times = repeats
    elif repeats.any():  # trials that share a number
        if subjects is not None and "run" not in first:
            raise InputError(
                f"time points repeat for {subjects[repeats.argmax()]}. Tell runs apart in a column "
                "named run, and visits in one named session."
            )
        runs = _codes([runs, repeats], n)

    ignored = [header[i] for i in keys if header[i] and roles[i] in (None, "condition", "other")]
    notes = (f"Left out these columns, which are not regions: {listing(ignored)}.",)
    scans = []
    for rows in np.split(np.lexsort((clock, runs, owners)), np.bincount(owners).cumsum()[:-1]):
        subject, visit = (None if x is None else x[rows[0]] for x in (subjects, visits))
        series, own, parts = values[rows], labels, runs[rows]
        if regions is not None:
            series, own, parts = _pivot(series, regions[rows], times[rows], parts)
        scans.append(
            Scan(
                name if subject is None else f"{subject} in {name}",
                series,
                column_labels=own,
                time_axis="rows",
                subject=subject,
                visit=visit,
                runs=parts,
                notes=notes if ignored else (),
            )
        )
    return scans


def _as_numbers(times: Any) -> Floats:
    """(n,) values to sort by, since a filter needs the order. Zeros keep that of the rows."""
    codes, texts = pd.factorize(times)
    numbers = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce").to_numpy(float)
    return numbers[codes] if np.isfinite(numbers).all() else np.zeros(len(times))


def _value_column(labels: tuple[str, ...], roles: list[str | None], values: Floats) -> int:
    named = [i for i, kind in enumerate(roles) if kind == "value"] or range(values.shape[1])
    if len(named) != 1:
        raise InputError(
            f"it names a region in each row, so it needs one column of values, and it has "
            f"{listing(labels) or 'none'}. Choose one with variable (--variable)."
        )
    return named[0]


def _pivot(
    values: Floats, regions: Any, times: Any, runs: Ints
) -> tuple[Floats, tuple[str, ...], Ints]:
    """One subject's values as (T, p) series, with their labels and each time point's run."""
    rows, (columns, labels) = _codes([runs, times], len(values)), pd.factorize(regions)
    series = np.full((rows.max() + 1, len(labels)), np.nan)
    series[rows, columns] = values
    return series, tuple(labels), runs[np.unique(rows, return_index=True)[1]]


def _codes(columns: Sequence[Any], n: int) -> Ints:
    """(n,) numbers for the distinct rows of some columns, in order of appearance."""
    codes = np.zeros(n, np.int64)
    for column in columns:
        if column is not None:
            codes = pd.factorize(codes * n + pd.factorize(column)[0])[0]
    return codes


def _repeats(columns: Sequence[Any], n: int) -> Ints:
    """(n,) how many earlier rows are the same in these columns."""
    codes = _codes(columns, n)
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()
