"""Parse series and matrices in delimited text, with whatever header and label columns they have."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.cells import number, read_text, split
from capreg.files.grid import Grid, find_grid
from capreg.files.labels import is_counter, label_key, role
from capreg.files.numbers import parse_block
from capreg.files.scan import Scan, TimeAxis

_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?")
_TIME_PREFIX = re.compile(r"^(time(point)?|vol(ume)?|var|frame|tr|tp|[tvx])[ _]?", re.IGNORECASE)
_REGION_WORDS = ("node", "node/volume", "region", "roi", "label", "parcel")
_CONFOUNDS = {"framewise_displacement", "trans_x", "rot_x", "std_dvars", "a_comp_cor_00"}


def read_delimited(path: Path, id_column: str | None, visit_column: str | None) -> list[Scan]:
    """Read one scan, or every scan of a long table."""
    grid = find_grid(read_text(path))
    names = [label_key(name) for name in grid.header or ()]
    if _CONFOUNDS.intersection(names):
        raise InputError("it holds confounds, not series. Narrow the pattern to leave it out.")
    given = ((id_column, "subject"), (visit_column, "visit"))
    named = {label_key(column): kind for column, kind in given if column}
    roles = [named.get(name) or role(name) for name in names]
    if "subject" in roles:
        first = split(grid.lines[0], grid.delimiter)[roles.index("subject") :][:1]
        if not _FRACTION.fullmatch("".join(first)):  # Sub may be the subiculum
            return _long_table(str(path), grid, roles)
    return [_one_scan(str(path), grid)]


def _one_scan(name: str, grid: Grid) -> Scan:
    sample = [split(line, grid.delimiter)[:3] for line in (grid.lines[0], grid.lines[-1])]
    n_text = 0
    while n_text < min(2, grid.width - 1) and all(
        len(row) > n_text and number(row[n_text], grid.decimal) is None for row in sample
    ):
        n_text += 1
    header, row_labels = grid.header, None
    if header and not n_text and _heads_labels(header):
        n_text = 1
    if n_text:
        keys, values = _parse_with_keys(grid, list(range(n_text)))
        row_labels = tuple(key[-1] for key in keys)
    else:
        values = parse_block(grid.lines, grid.numbers, grid.width, grid.delimiter, grid.decimal)
        if _starts_with_labels(values):
            n_text, row_labels = 1, tuple(f"{label:.0f}" for label in values[:, 0])
            values = values[:, 1:]
    if row_labels and not header and 2 * len(set(row_labels)) < len(row_labels):
        raise InputError(
            "its first column repeats. A long table needs a header with participant_id."
        )
    if header and role(header[n_text]) == "time" and (np.diff(values[:, 0]) > 0).all():
        n_text, values = n_text + 1, values[:, 1:]
    if header and n_text == 1 and row_labels and 1 < len(set(row_labels)) < len(row_labels) / 4:
        raise InputError(f"if {header[0]!r} holds the ids of a long table, name it as id_column.")
    column_labels = tuple(header[n_text:]) if header else None
    corner = header[:n_text] if header else []
    axis = _labelled_time_axis(row_labels, column_labels)
    if any(role(cell) == "time" for cell in corner):
        axis = "rows"
    elif any(label_key(cell) in _REGION_WORDS for cell in corner) or name.endswith(".netts"):
        axis = "columns"
    return Scan(name, values, row_labels, column_labels, axis)


def _labelled_time_axis(
    row_labels: tuple[str, ...] | None, column_labels: tuple[str, ...] | None
) -> TimeAxis | None:
    """Regions have names and time points only count, so names on one axis settle the other."""
    rows, columns = (bool(x) and not _count_time(x or ()) for x in (row_labels, column_labels))
    return None if rows == columns else "columns" if rows else "rows"


def _count_time(labels: tuple[str, ...]) -> bool:
    """Whether labels could be times: evenly spaced numbers, bare or as in V1 and t1."""
    try:
        steps = np.diff([float(_TIME_PREFIX.sub("", label)) for label in labels])
    except ValueError:
        return False
    return bool(np.allclose(steps, steps[:1], rtol=0.01))


def _heads_labels(header: list[str]) -> bool:
    """Whether the first cell of a header stands over row labels and not over a region."""
    corner = label_key(header[0])
    return corner in ("", "unnamed: 0", "index", *_REGION_WORDS) or (
        not corner.isdigit() and is_counter(header[1:]) and len(header) > 3
    )


def _starts_with_labels(values: Floats) -> bool:
    """Whether the first column is rising whole numbers, beside values that are not whole."""
    first, rest = values[:, 0], values[:, 1:3]
    if len(first) < 4 or not rest.size or not (first[1:] > first[:-1]).all():
        return False
    return bool((first == first.round()).all() and (rest != rest.round()).mean() > 0.5)


def _parse_with_keys(grid: Grid, key_columns: list[int]) -> tuple[list[tuple[str, ...]], Floats]:
    """The text in `key_columns` of each line, and the values in the other columns."""
    keys, lines = [], []
    for line, where in zip(grid.lines, grid.numbers, strict=True):
        cells = split(line, grid.delimiter)
        if len(cells) <= key_columns[-1]:
            raise InputError(f"line {where} is cut short.")
        keys.append(tuple(cells[i] for i in key_columns))
        for i in reversed(key_columns):
            del cells[i]
        lines.append("\t".join(cells))
    width = grid.width - len(key_columns)
    return keys, parse_block(lines, grid.numbers, width, "\t", grid.decimal)


def _long_table(name: str, grid: Grid, roles: list[str | None]) -> list[Scan]:
    header = grid.header or []
    key_columns = [i for i, kind in enumerate(roles) if kind or not header[i]]
    kinds = [roles[i] for i in key_columns]
    keys, values = _parse_with_keys(grid, key_columns)
    regions = tuple(label for i, label in enumerate(header) if i not in key_columns)
    places = [kinds.index(kind) if kind in kinds else None for kind in ("subject", "visit", "run")]
    runs: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
    for row, key in enumerate(keys):
        runs[tuple(None if place is None else key[place] for place in places)].append(row)
    scans = []
    for (subject, visit, _), rows in runs.items():
        if not subject:
            raise InputError(f"line {grid.numbers[rows[0]]} has no id.")
        if len(runs) == len(keys):
            raise InputError("it has one row for each subject. Is it the covariate table?")
        times = [tuple(keys[row]) for row in rows]
        if "time" in kinds and len(set(times)) < len(times):
            raise InputError(
                f"time points repeat for {subject}. Tell runs apart in a column named run, "
                "and visits in one named session."
            )
        part = f"{subject} in {name}"
        scans.append(Scan(part, values[rows], None, regions, "rows", subject, visit))
    return scans
