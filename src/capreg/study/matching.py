"""Find the column of a table that holds a cohort's ids."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from capreg.cohort.cohort import Cohort
from capreg.design.table import as_texts, find_column
from capreg.errors import InputError
from capreg.files.labels import role
from capreg.messages import listing
from capreg.study.ids import id_key, readings

INDEX = "the index"


@dataclass(frozen=True)
class Match:
    """For each observation, the rows whose id in `column` is its own."""

    column: str
    rows: list[list[int]]

    @property
    def found(self) -> int:
        return sum(map(bool, self.rows))


def id_cells(table: pd.DataFrame, column: str) -> list[str]:
    """The text of a column, or of the index."""
    return as_texts(table.index if column == INDEX else table[find_column(table, column)])


def match_columns(
    cohort: Cohort, table: pd.DataFrame, id_column: str | None, suffixes: list[str] | None
) -> list[Match]:
    """The columns that match the cohort's ids, best first. Refuse if they disagree."""
    ids = cohort.ids or ()
    n_subjects = len(set(ids))
    lookups = {}
    unique = table.columns[~table.columns.duplicated(keep=False)]
    for column in [id_column] if id_column else [*unique, INDEX]:
        cells = id_cells(table, column)
        if id_column or _could_be_ids(column, cells, n_subjects, table):
            lookups[column] = _lookup(cells, suffixes)

    best: dict[str, Match] = {}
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
            match = Match(column, [lookup.get(key, []) for key in keys])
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
    return column == INDEX or column.startswith("Unnamed: ")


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
    matches: list[Match], ids: Sequence[str], table: pd.DataFrame, id_column: str | None
) -> list[Match]:
    if id_column:
        return matches or [Match(id_column, [[] for _ in ids])]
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
