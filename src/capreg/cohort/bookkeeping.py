"""Find the columns of a series that count, keep time or name runs, and so are not regions."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.cohort.regions import Labels
from capreg.files.labels import role

Counters = frozenset[str | int]
"""Columns that count although no name says so, by label or else by position."""

_HEAD, _MOST_COLUMNS = 32, 2000  # the corner in which such columns are looked for
_SHORTEST = 8  # time points; in fewer, a region may well rise evenly by chance
_MOST_COUNTERS = 4  # in one scan; more are slow or cumulative signals
_LONG = 30  # time points; no region rises at every one of this many


def find_counters(sample: Sequence[tuple[Floats, Labels | None]]) -> Counters:
    """The columns that count in most of some (T, p) series. In one, a region may by chance."""
    votes: Counter[str | int] = Counter()
    for series, labels in sample:
        head = series[:_HEAD, :_MOST_COLUMNS]
        turns = np.minimum((head[1:] < head[:-1]).sum(axis=0), (head[1:] > head[:-1]).sum(axis=0))
        is_suspect = (4 * turns < len(head)) & (head[0] != series[-1, :_MOST_COLUMNS])
        suspects = {i: _known(series[:, i]) for i in np.flatnonzero(is_suspect).tolist()}
        found = [
            labels[place] if labels else place
            for place, x in suspects.items()
            if len(x) >= _SHORTEST and (_keeps_time(x) or _counts_stretches(x))
        ]
        if len(found) <= _MOST_COUNTERS:
            votes.update(found)
    return frozenset(column for column, n in votes.items() if 2 * n > len(sample))


def find_bookkeeping(
    series: Floats, labels: Labels | None, counters: Counters
) -> tuple[list[int], Ints | None]:
    """Those columns of (T, p) series, and the (T,) run of each time point if they show it."""
    p, named = series.shape[1], _named(labels) if labels else {}
    places = [labels.index(x) for x in counters if x in labels] if labels else counters
    columns = {place for place in places if isinstance(place, int) and place < p}
    marks = []
    for place in columns | set(named):
        column, kind = _known(series[:, place]), named.get(place)
        steps = np.diff(column)
        if steps.size and np.median(steps) > 0 and (kind == "time" or place in columns):
            if (steps > 0).all() or _keeps_time(column):
                columns.add(place)
                marks.append(np.cumsum(np.diff(series[:, place], prepend=-np.inf) < 0))
        elif kind not in (None, "time") and column.size and (column == column.round()).all():
            columns.add(place)
            marks += [] if kind == "condition" else [np.nan_to_num(series[:, place])]
    if len(columns) == p:
        return [], None
    runs = np.unique(np.column_stack(marks), axis=0, return_inverse=True)[1] if marks else None
    return sorted(columns), None if runs is None else runs.ravel()


def is_numbering(row: Floats) -> bool:
    """Whether a time point only numbers the regions, from 0 or 1."""
    return len(row) > 3 and row[0] in (0, 1) and bool((np.diff(row) == 1).all())


@lru_cache(maxsize=16)
def _named(labels: Labels) -> dict[int, str | None]:
    kinds = ("time", "run", "visit", "condition")
    return {i: role(label) for i, label in enumerate(labels) if role(label) in kinds}


def _known(column: Floats) -> Floats:
    return np.asarray(column[np.isfinite(column)], np.float64)


def _keeps_time(column: Floats) -> bool:
    """Whether values move by one step, but for gaps, restarts and rounding, or never turn."""
    steps = np.diff(column)
    if not (step := np.median(steps)):
        return False
    errors = np.abs(steps / step - 1)
    is_even = (errors < 0.01).mean() >= 0.8 or errors.max() < 0.35 or (errors < 0.35).mean() > 0.95
    return bool(is_even or (len(column) >= _LONG and (steps / step > 0).all()))


def _counts_stretches(column: Floats) -> bool:
    """Whether values go up by one now and then, as the numbers of runs do."""
    steps = np.diff(column)
    return bool(np.isin(steps, (0, 1)).all() and 0 < _SHORTEST * steps.sum() <= len(column))
