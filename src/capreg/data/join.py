"""Pair each observation of a cohort with its row of the table."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.data.cohort import Cohort
from capreg.data.ids import id_key, readings, visit_key
from capreg.data.table import as_texts, find_column
from capreg.errors import InputError
from capreg.files.labels import label_key, role
from capreg.files.messages import Problems, complain, count, listing, nearest

_INDEX = "the index"


@dataclass(frozen=True, eq=False)
class Pairing:
    """Observations of the cohort beside their table rows.

    Attributes
    ----------
    observations : (m,) positions in the cohort, in its order.
    table : the m rows, indexed by subject, or by subject and visit.
    key_columns : the columns that hold ids and visits, and so are not covariates by default.
    """

    observations: Ints
    table: pd.DataFrame
    key_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Match:
    """For each observation, the rows whose id in `column` is its own."""

    column: str
    rows: list[list[int]]

    @property
    def found(self) -> int:
        return sum(map(bool, self.rows))


def join(
    cohort: Cohort,
    table: pd.DataFrame,
    id_column: str | None = None,
    visit_column: str | None = None,
    problems: Problems = None,
) -> Pairing:
    """Join by id and visit, or by position if the cohort has no ids."""
    named = [name for name in table.index.names if name and name not in table.columns]
    if named:
        table = table.reset_index(named)
    id_column = id_column and find_column(table, id_column)
    columns = table.columns.tolist()
    id_column = id_column or next((x for x in columns if label_key(x) == "participant_id"), None)
    if cohort.ids is None:
        id_column = id_column or next((x for x in columns if role(x) == "subject"), None)
        return _by_position(len(cohort), table, id_column or next(iter(named), None), visit_column)

    if visit_column and (
        cohort.visits is None or label_key(visit_column) in map(label_key, columns)
    ):
        visit_column = find_column(table, visit_column)
    elif cohort.visits is not None and not visit_column:
        visit_column = next((x for x in columns if role(x) == "visit"), None)
    visits = as_texts(table[visit_column]) if visit_column in columns else None
    if visits is None and visit_column and not _is_entity(cohort, visit_column):
        find_column(table, visit_column)
    matches = _match_columns(cohort, table, id_column, visits if cohort.visits is None else None)
    match = matches[0]
    candidates = match.rows
    if cohort.visits is not None and visits is not None:
        keys = [visit_key(visit) for visit in visits]
        candidates = [
            [row for row in rows if keys[row] == visit_key(visit)]
            for rows, visit in zip(match.rows, cohort.visits, strict=True)
        ]
    ids = _cells(table, match.column)
    rows = _single_rows(cohort, candidates, ids, match.column, visit_column, problems)

    observations = np.flatnonzero(rows >= 0)
    rows = rows[observations]
    paired = table.iloc[rows]
    subjects = _spelling(table.index[rows] if match.column == _INDEX else paired[match.column])
    labels = None if visits is None else paired[visit_column].tolist()
    if labels is None and cohort.visits is not None:
        labels = [cohort.visits[i] for i in observations]
        visit_column = visit_column or "session"
        paired = paired.assign(**{visit_column: labels})  # so that a formula can compare visits
    by = match.column + (f" and {visit_column}" if visits is not None else "")
    spare = len(table) - len(set(rows.tolist()))
    note = f"Joined to the table by {by}"
    note += f", ignoring {count(spare, 'row')} without a scan." if spare else "."
    key_columns = (*(one.column for one in matches), *filter(None, [visit_column]))
    return Pairing(observations, paired.set_axis(_index(subjects, labels)), key_columns, (note,))


def _is_entity(cohort: Cohort, name: str) -> bool:
    """Whether `name` is what the file names call a visit, as in ses-1 or task-rest."""
    return role(name) == "visit" or any(x.startswith(f"{name}-") for x in cohort.visits or ())


def _by_position(
    n: int, table: pd.DataFrame, id_column: str | None, visit_column: str | None
) -> Pairing:
    if len(table) != n:
        raise InputError(
            f"The cohort has {count(n, 'subject')} and the table has {count(len(table), 'row')}. "
            "Without ids they are paired in order, so the numbers must agree. If one file holds "
            "all the series, check subject_axis (--subject-axis)."
        )
    visit_column = visit_column and find_column(table, visit_column)
    if id_column is None:
        index = table.index if table.index.is_unique and table.index.nlevels == 1 else range(n)
        return Pairing(np.arange(n), table.set_axis(pd.Index(index, name="subject")))
    if "" in (texts := as_texts(table[id_column])):
        raise InputError(f"Row {texts.index('') + 1} of the table has no {id_column}.")
    subjects = _spelling(table[id_column])
    visits = None
    if len(set(subjects)) < n:
        visit_column = visit_column or next((x for x in table.columns if role(x) == "visit"), None)
        numbered = table.groupby(np.array(texts)).cumcount() + 1
        visits = (table[visit_column] if visit_column else numbered).tolist()
    index = _index(subjects, visits)
    if not index.is_unique:
        raise InputError(f"The table repeats {listing(index[index.duplicated()].unique())}.")
    keys = (id_column, *filter(None, [visit_column]))
    return Pairing(np.arange(n), table.set_axis(index), keys)


def _spelling(ids: pd.Series | pd.Index) -> list[object]:
    """Ids as the table has them, with one spelling for a subject who has several rows."""
    first: dict[str, object] = {}
    values = [x.strip() if isinstance(x, str) else x for x in ids.tolist()]
    return [
        first.setdefault(text.casefold(), x) for text, x in zip(as_texts(ids), values, strict=True)
    ]


def _index(subjects: list[object], visits: list[object] | None) -> pd.Index:
    if visits is None:
        return pd.Index(subjects, name="subject")
    return pd.MultiIndex.from_arrays([subjects, visits], names=["subject", "visit"])


def _cells(table: pd.DataFrame, column: str) -> list[str]:
    return as_texts(table.index if column == _INDEX else table[find_column(table, column)])


def _match_columns(
    cohort: Cohort, table: pd.DataFrame, id_column: str | None, suffixes: list[str] | None
) -> list[_Match]:
    """The columns that match the cohort's ids, best first. Refuse if they disagree."""
    ids = cohort.ids or ()
    n_subjects = len(set(ids))
    lookups = {}
    unique = table.columns[~table.columns.duplicated(keep=False)]
    for column in [id_column] if id_column else [*unique, _INDEX]:
        cells = _cells(table, column)
        if id_column or _could_be_ids(column, cells, n_subjects, table):
            lookups[column] = _lookup(cells, suffixes)

    best: dict[str, _Match] = {}
    shared: list[str] = []
    for attempt, keys in enumerate(readings(ids, cohort.aliases)):
        owners = dict(zip(keys, ids, strict=True))
        if len(owners) < n_subjects:
            clash = [x for key, x in zip(keys, ids, strict=True) if owners[key] != x][:1]
            is_matched = any(owners.keys() <= lookup.keys() for lookup in lookups.values())
            if not shared and (attempt == 0 or (is_matched and 8 * len(owners) > n_subjects > 8)):
                shared = [clash[0], owners[keys[ids.index(clash[0])]]]
            continue
        for column, lookup in lookups.items():
            match = _Match(column, [lookup.get(key, []) for key in keys])
            if match.found > (best[column].found if column in best else 0):
                best[column] = match
        if id_column in best and best[id_column].found == len(ids):
            break
    if shared and not any(2 * match.found > len(ids) for match in best.values()):
        raise InputError(
            f"{shared[0]} and {shared[1]} have the same id, but are not named as runs of one scan. "
            "Narrow the pattern to one kind of file, name runs with run-1 and run-2, or, if they "
            "are visits, name the table's visit_column (--visit-column)."
        )
    return _agreeing(list(best.values()), ids, table, id_column)


def _could_be_ids(column: str, cells: list[str], n_subjects: int, table: pd.DataFrame) -> bool:
    if _is_unnamed(column) and all(cell.isdigit() for cell in cells):
        return len(table) == n_subjects  # otherwise they are row numbers that match by chance
    is_measured = sum(bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", x)) for x in cells[:20]) > 10
    return (2 * len(set(cells)) >= n_subjects and not is_measured) or _is_named_as_id(column)


def _is_unnamed(column: str) -> bool:
    return column == _INDEX or column.startswith("Unnamed: ")


def _is_named_as_id(column: str) -> bool:
    return role(column) == "subject" or bool(
        re.search(r"(?<![A-Za-z])(ID|id)$|[a-z]I[Dd]$", column)
    )


def _lookup(cells: list[str], suffixes: list[str] | None) -> dict[str, list[int]]:
    """The rows of each id, and of each id followed by its visit, as in 01_before."""
    rows = defaultdict(list)
    for row, cell in enumerate(cells):
        if key := id_key(cell):
            rows[key].append(row)
            if suffixes and suffixes[row]:
                rows[key + id_key(suffixes[row])].append(row)
    return rows


def _agreeing(
    matches: list[_Match], ids: Sequence[str], table: pd.DataFrame, id_column: str | None
) -> list[_Match]:
    if id_column:
        return matches or [_Match(id_column, [[] for _ in ids])]
    rivals = [
        match
        for match in matches
        if match.found == len(ids)
        or (_is_named_as_id(match.column) and 2 * match.found >= len(ids))
    ]
    rivals = [x for x in rivals if not _is_unnamed(x.column)] or rivals
    rivals = (
        rivals or [x for x in matches if 2 * x.found >= len(ids) and not _is_unnamed(x.column)][:1]
    )
    if not rivals:
        raise InputError(
            f"No column of the table matches the ids of the scans ({listing(ids, 3)}). Its columns "
            f"are {listing(table.columns)}. Add participant_id, or name the id_column "
            "(--id-column)."
        )
    rivals.sort(
        key=lambda x: (-x.found, role(x.column) != "subject", not _is_named_as_id(x.column))
    )
    for other in rivals[1:]:
        if any(a and b and a != b for a, b in zip(rivals[0].rows, other.rows, strict=True)):
            raise InputError(
                f"Both {rivals[0].column!r} and {other.column!r} match the ids of the scans, but "
                "they pair them with different rows. Choose one as id_column (--id-column)."
            )
    return rivals


def _single_rows(
    cohort: Cohort,
    candidates: list[list[int]],
    ids: list[str],
    column: str,
    visit_column: str | None,
    problems: Problems,
) -> Ints:
    """(n,) each observation's one row, or -1 after a complaint."""
    names = cohort.names
    if lost := [i for i, rows in enumerate(candidates) if not rows]:
        taken = Counter(row for rows in candidates for row in rows)
        spare = [name for row, name in enumerate(ids) if row not in taken]
        close = {i: nearest(names[i], spare) for i in lost[:8]}
        shown = [names[i] + (f" (nearest: {close[i]})" if close.get(i) else "") for i in lost]
        by = column + (f" and {visit_column}" if visit_column and cohort.visits else "")
        complain(
            problems if len(lost) < len(names) else None,
            f"The table has no row for {count(len(lost), 'scan')}, going by {by}: "
            f"{listing(shown)}. Add the rows, leave out the files, or choose another id_column "
            "(--id-column).",
        )
    if clashes := {tuple(rows): i for i, rows in enumerate(candidates) if len(rows) > 1}:
        shown = [f"{names[i]} ({listing(ids[row] for row in rows)})" for rows, i in clashes.items()]
        complain(
            problems if len(clashes) < len(set(cohort.ids or ())) else None,
            f"Several rows of the table have the same {column}: {listing(shown, 5)}. Keep one row "
            "for each scan. If they are visits, name the visit_column (--visit-column) and put "
            "the visit in each file's name, as in sub-01_ses-2.",
        )
    return np.array([rows[0] if len(rows) == 1 else -1 for rows in candidates])
