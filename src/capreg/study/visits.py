"""Find a table's column of visits, and keep a scan from the row of another visit."""

import re
from collections.abc import Iterable

import pandas as pd

from capreg.cohort.cohort import Cohort
from capreg.design.table import as_texts, find_column
from capreg.errors import InputError
from capreg.files.cells import MISSING
from capreg.files.labels import label_key, role
from capreg.messages import listing
from capreg.study.ids import visit_key

_ALSO_VISITS = re.compile(r"time_?point|viscode|redcap_event_name|instance", re.IGNORECASE)
_IN_PATH = re.compile(r"(?<![a-z0-9])(?:ses|session|visit)[-_]?\d+(?![a-z0-9])", re.IGNORECASE)
_FIRST = re.compile(r"[a-z]*[01]\.|bl|pre|first|baseline.*")
_LATER = re.compile(r"follow|post|after|retest|second|year|month|week|\d")


def find_visit_column(cohort: Cohort, table: pd.DataFrame, name: str | None) -> str | None:
    """The table's column of visits, or else a name that only the files have, such as task."""
    if name is None:
        return _guess(table, cohort.visits) if cohort.visits else None
    in_files = role(name) == "visit" and bool(cohort.visits or _shared_visit(cohort))
    in_files = in_files or any(x.startswith(f"{name}-") for x in cohort.visits or ())
    if in_files and label_key(name) not in map(label_key, table.columns):
        return name
    return find_column(table, name)


def _guess(table: pd.DataFrame, visits: Iterable[str]) -> str | None:
    """Of the columns that are named or filled like visits, the one that best fits the files."""
    wanted = set(map(visit_key, visits))
    top = table.iloc[0].tolist() if len(table) else [""] * table.shape[1]
    named = [
        name
        for name, cell in zip(table.columns, top, strict=True)
        if role(name) == "visit" or _ALSO_VISITS.fullmatch(name) or str(cell).startswith("ses-")
    ]

    def fit(name: str) -> tuple[bool, int]:
        cells = set(as_texts(table[find_column(table, name)]))
        return _are_bids(cells), len(wanted & set(map(visit_key, cells)))

    return max(named, key=fit, default=None)


def require_same_visits(table: pd.DataFrame, column: str, scans: Iterable[str]) -> None:
    """Refuse rows whose visits are not the scans' under another name."""
    cells = {cell for cell in as_texts(table[column]) if cell.casefold() not in MISSING}
    scans = sorted(set(scans))
    ours, theirs = set(map(visit_key, scans)), set(map(visit_key, cells))
    if cells and ours != theirs and (_are_bids(cells) or not _are_one_visit(ours, theirs)):
        taken = set(map(label_key, table.columns))
        spare = next((x for x in ("ses", "session") if x not in taken), "ses_id")
        raise InputError(
            f"The scans are of {listing(scans)}, but their rows are of {column} "
            f"{listing(sorted(cells))}. Give the rows of the scans' own visit. If these rows do "
            f"hold for them, take the visits from the files alone, with visit_column={spare!r} "
            f"(--visit-column {spare})."
        )


def _are_one_visit(scans: set[str], rows: set[str]) -> bool:
    """Whether two sets of keys end in one number, as 2 and V2 do, or both mean a first visit."""
    numbers = {"".join(re.findall(r"\d+\.$", key)) for key in scans | rows}
    if "" not in numbers:
        return len(numbers) == 1
    is_first = all(_FIRST.fullmatch(key) or not _LATER.search(key) for key in scans)
    return is_first and all(map(_FIRST.fullmatch, rows))


def check_folder_visit(cohort: Cohort, table: pd.DataFrame) -> None:
    """Check rows against a visit that every file's path names, and that so tells none apart."""
    if (scans := _shared_visit(cohort)) and (column := _guess(table, scans)):
        require_same_visits(table, column, scans)


def _shared_visit(cohort: Cohort) -> set[str]:
    marks = {"".join(_IN_PATH.findall(file)[-1:]) for file in cohort.files}
    return marks - {""} if len(marks) == 1 else set()


def _are_bids(cells: Iterable[str]) -> bool:
    return any(cell.startswith("ses-") for cell in cells)
