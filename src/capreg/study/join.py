"""Pair each observation of a cohort with its row of the table."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.cohort.cohort import Cohort
from capreg.design.table import as_texts, find_column
from capreg.errors import InputError
from capreg.files.labels import label_key, role
from capreg.files.long import Columns, by_scan
from capreg.messages import Problems, complain, count, listing, nearest
from capreg.study.ids import id_key, visit_key
from capreg.study.matching import INDEX, id_cells, match_columns
from capreg.study.visits import check_folder_visit, find_visit_column, require_same_visits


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
    n_rows = len(table)
    if cohort.run_lengths and cohort.ids:
        keys_given, shortest = Columns(id_column, visit_column), min(map(sum, cohort.run_lengths))
        table = by_scan(table, keys_given, shortest, cohort.visits is not None)
    columns = table.columns.tolist()
    id_column = id_column or next((x for x in columns if label_key(x) == "participant_id"), None)
    if cohort.ids is None:
        id_column = id_column or next((x for x in columns if role(x) == "subject"), None)
        return _by_position(len(cohort), table, id_column or next(iter(named), None), visit_column)

    visit_column, is_guess = find_visit_column(cohort, table, visit_column), visit_column is None
    visits = as_texts(table[visit_column]) if visit_column in columns else None
    matches = match_columns(cohort, table, id_column, visits if cohort.visits is None else None)
    column, candidates = matches[0].column, matches[0].rows
    if cohort.visits is not None and visits is not None:
        keys = [visit_key(visit) for visit in visits]
        by_visit = [
            [row for row in rows if keys[row] == visit_key(visit)]
            for rows, visit in zip(candidates, cohort.visits, strict=True)
        ]
        if any(by_visit) or not is_guess or max(map(len, candidates)) > 1:
            candidates = by_visit
        elif any(candidates):  # each subject has one row, and the visits may be named in two ways
            found = table.iloc[[row for rows in candidates for row in rows]]
            require_same_visits(found, str(visit_column), cohort.visits)
            visit_column, visits = None, None
    rows = _single_rows(cohort, candidates, id_cells(table, column), column, visit_column, problems)

    observations = np.flatnonzero(rows >= 0)
    rows = rows[observations]
    paired = table.iloc[rows]
    if cohort.visits is None and is_guess:
        check_folder_visit(cohort, paired)
    subjects = _spelling(table.index[rows] if column == INDEX else paired[column], id_key)
    labels = None if visits is None else paired[visit_column].tolist()
    key_columns = [match.column for match in matches]
    if labels is None and cohort.visits is not None:
        labels = [cohort.visits[i] for i in observations]
        if (visit_column := visit_column or "session") not in columns:
            paired = paired.assign(**{visit_column: labels})  # so that a formula can compare visits
    if len(set(subjects)) == len(subjects):
        labels = None
        could_name_scans = role(column) != "subject" or label_key(column) == "id"
        if could_name_scans and (person := _repeated_person(paired)):
            subjects, labels = _spelling(paired[person], id_key), subjects
            key_columns.append(person)
    spare = len(table) - len(set(rows.tolist()))
    note = f"Joined to the table by {column}" + ("" if visits is None else f" and {visit_column}")
    note += f", ignoring {count(spare, 'row')} without a scan." if spare else "."
    if len(table) < n_rows:
        note += f" It is a long table, whose columns for a whole scan are {listing(columns)}."
    key_columns += [visit_column] if visit_column and visit_column in paired else []
    return Pairing(
        observations, paired.set_axis(_index(subjects, labels)), (*key_columns,), (note,)
    )


def _repeated_person(table: pd.DataFrame) -> str | None:
    """A complete column, named like the subject's id, in which some subject has two rows."""
    for place, name in enumerate(table.columns):
        if role(name) == "subject":
            ids = set(as_texts(table.iloc[:, place]))
            if ids.isdisjoint({"", "n/a"}) and 2 < len(ids) < len(table):
                return str(name)
    return None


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
    subjects = _spelling(table[id_column], str.casefold)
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


def _spelling(ids: pd.Series | pd.Index, key: Callable[[str], str]) -> list[object]:
    """Ids as the table has them, with one spelling for the rows that have the same `key`."""
    first: dict[str, object] = {}
    values = [x.strip() if isinstance(x, str) else x for x in ids.tolist()]
    return [first.setdefault(key(text), x) for text, x in zip(as_texts(ids), values, strict=True)]


def _index(subjects: list[object], visits: list[object] | None) -> pd.Index:
    if visits is None:
        return pd.Index(subjects, name="subject")
    return pd.MultiIndex.from_arrays([subjects, visits], names=["subject", "visit"])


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
            "(--id-column). To analyse some subjects, give the whole table and use --where.",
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
