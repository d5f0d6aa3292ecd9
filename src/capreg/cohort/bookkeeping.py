"""Find the columns of a series that count, keep time or name runs, and so are not regions."""

from functools import lru_cache

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.cohort.regions import Labels
from capreg.files.labels import role

_HEAD, _MOST_COLUMNS = 32, 2000  # the corner in which unnamed columns are looked for
_SHORTEST = 8  # time points; in fewer, a region may well rise evenly by chance


def find_bookkeeping(series: Floats, labels: Labels | None) -> tuple[list[int], Ints | None]:
    """Those columns of (T, p) series, and the (T,) run of each time point if they show it."""
    named = _named(labels) if labels else {}
    head = series[:_HEAD, :_MOST_COLUMNS]
    seldom_falls = 4 * (head[1:] < head[:-1]).sum(axis=0) < len(head)
    suspects = np.flatnonzero(seldom_falls & (head[0] != series[-1, :_MOST_COLUMNS])).tolist()
    columns, marks, clocks = [], [], []
    for place in sorted({*named, *suspects}):
        column, kind = np.asarray(series[:, place], np.float64), named.get(place)
        known = column[np.isfinite(column)]
        if _keeps_time(known, is_named=kind == "time"):
            columns.append(place)
            clocks.append(np.cumsum(np.diff(column, prepend=column[0]) < 0))
        elif kind != "time" and _names_parts(known, is_named=kind is not None):
            columns.append(place)
            marks += [np.nan_to_num(column)] if kind in ("run", "visit") else []
    if not columns or len(columns) == series.shape[1]:
        return [], None
    if not marks and not clocks:
        return columns, None
    return columns, np.unique(np.column_stack(marks + clocks), axis=0, return_inverse=True)[
        1
    ].ravel()


def is_numbering(row: Floats) -> bool:
    """Whether a time point only numbers the regions, from 0 or 1."""
    return len(row) > 3 and row[0] in (0, 1) and bool((np.diff(row) == 1).all())


@lru_cache(maxsize=16)
def _named(labels: Labels) -> dict[int, str | None]:
    kinds = ("time", "run", "visit", "condition")
    return {i: role(label) for i, label in enumerate(labels) if role(label) in kinds}


def _keeps_time(column: Floats, is_named: bool) -> bool:
    """Whether values rise by one step, but for gaps and restarts or for rounding and jitter."""
    steps = np.diff(column)
    if len(column) < (2 if is_named else _SHORTEST) or (step := np.median(steps)) <= 0:
        return False
    errors = np.abs(steps / step - 1)
    if is_named and ((steps > 0).all() or (errors < 0.35).mean() > 0.7):
        return True
    return bool((errors < 0.01).mean() >= 0.8 or errors.max() < 0.35)


def _names_parts(column: Floats, is_named: bool) -> bool:
    """Whether values are whole and, if no name says what they are, count long stretches."""
    if not column.size or (column != column.round()).any():
        return False
    steps = np.diff(column)
    counts = np.isin(steps, (0, 1)).all() and 0 < _SHORTEST * steps.sum() <= len(column)
    return is_named or bool(counts)
