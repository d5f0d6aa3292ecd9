"""Gather the tables of a BIDS dataset into one, with a row for each visit."""

import glob
import os
from pathlib import Path

import pandas as pd

from capreg.errors import InputError
from capreg.files.tables import read_table

_ID = "participant_id"


def is_bids(path: Path) -> bool:
    """Whether a path names a dataset's folder, or one or more of its tables of sessions."""
    return path.name.rpartition("_")[2] == "sessions.tsv" or os.path.isdir(path)  # noqa: PTH112


def read_bids(path: Path) -> pd.DataFrame:
    """The sessions, each beside its subject's row of participants.tsv."""
    if path.is_dir():
        files = [*path.glob("sub-*/sub-*_sessions.tsv")] or [*path.glob("sessions.tsv")]
        if not files:
            return read_table(path / "participants.tsv")
    else:
        found = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
        files = [*map(Path, found)] or [path]
    sessions = pd.concat(map(_read_sessions, sorted(files)), ignore_index=True)
    folder = files[0].absolute().parent
    shared = (folder.parent if folder.name.startswith("sub-") else folder) / "participants.tsv"
    if not shared.exists() or _ID not in sessions:
        return sessions
    subjects = read_table(shared)
    if _ID not in subjects:
        raise InputError(f"{shared} has no column {_ID}, so it cannot be joined to the sessions.")
    # A column in both, such as age, holds for the subject's first visit at best.
    subjects = subjects.drop(columns=sessions.columns.drop(_ID), errors="ignore")
    return sessions.merge(subjects, how="left", on=_ID)


def _read_sessions(path: Path) -> pd.DataFrame:
    table = read_table(path)
    if not table.columns.is_unique:
        raise InputError(f"Cannot read {path}: two of its columns have one name.")
    if path.name.startswith("sub-") and _ID not in table:
        table.insert(0, _ID, path.name.removesuffix("_sessions.tsv"))
    return table
