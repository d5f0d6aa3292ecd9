"""Parse series and matrices in delimited text, with whatever header and label columns they have."""

import re

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.cells import number, split
from capreg.files.connectomes import from_edges
from capreg.files.grid import Grid, find_grid
from capreg.files.labels import is_counter, label_key, role
from capreg.files.long import Columns, long_scans
from capreg.files.numbers import parse_block
from capreg.files.scan import Scan, TimeAxis

_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?")
_TIME_PREFIX = re.compile(r"^(time(point)?|vol(ume)?|var|frame|tr|tp|[tvx])[ _]?", re.IGNORECASE)
_REGION_WORDS = ("node", "node/volume", "region", "roi", "label", "parcel")
_WIDEST_EDGE = 6  # columns: two regions, a value and a few statistics
_CONFOUNDS = {"framewise_displacement", "trans_x", "rot_x", "std_dvars", "a_comp_cor_00"}


def read_delimited(name: str, text: str, columns: Columns) -> list[Scan]:
    """Read one scan, or every scan of a long table."""
    grid = find_grid(text)
    if _CONFOUNDS.intersection(map(label_key, grid.header or ())):
        raise InputError("it holds confounds, not series. Narrow the pattern to leave it out.")
    roles = columns.roles(grid.header or ())
    if not {"subject", "time"} & set(roles) and (edges := _edges(name, grid)):
        return [edges]
    if any(roles):
        lines = (grid.lines[0], grid.lines[len(grid.lines) // 2], grid.lines[-1])
        rows = [split(line, grid.delimiter) + [""] * grid.width for line in lines]
        sample = list(zip(*rows, strict=False))[: grid.width]
        is_text = [all(number(x, grid.decimal) is None for x in cells) for cells in sample]
        for i, cells in enumerate(sample):  # Sub may be the subiculum
            if roles[i] not in ("time", "value") and any(map(_FRACTION.fullmatch, cells)):
                roles[i] = None
        is_tall = "region" in roles and ("value" in roles or "time" in roles)
        has_words = any(is_text[i] for i, x in enumerate(roles) if x in ("run", "condition"))
        if "subject" in roles or is_tall or has_words:
            return _long_table(name, grid, roles, is_text)
    return [_one_scan(name, grid)]


def _edges(name: str, grid: Grid) -> Scan | None:
    """A list of edges, whose rows start with the names or numbers of two regions."""
    if not 3 <= grid.width <= _WIDEST_EDGE:
        return None

    def node(cell: str) -> str | None:
        value = number(cell, grid.decimal)
        return cell if value is None else f"{value:.0f}" if value.is_integer() else None

    rows = [split(line, grid.delimiter) for line in grid.lines[:3]]
    values = [number(cell, grid.decimal) for row in rows for cell in row[2:]]
    has_values = None not in values and any(x and x % 1 > 0 for x in values)
    if not has_values or not all(node(cell) for row in rows for cell in row[:2]):
        return None
    pairs, block = _parse_with_keys(grid, [0, 1])
    return from_edges(name, [[node(x) or x for x in pair] for pair in pairs], block)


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
        if _starts_with_labels(values, sample):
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
    """Whether labels could be times: evenly spaced but for a few gaps, bare or as in t1."""
    try:
        steps = np.diff([float(_TIME_PREFIX.sub("", label)) for label in labels])
    except ValueError:
        return False
    if np.allclose(steps, steps[:1], rtol=0.01):
        return True
    return bool(0 < steps.mean() < 3 * steps.min())


def _heads_labels(header: list[str]) -> bool:
    """Whether the first cell of a header stands over row labels and not over a region."""
    corner = label_key(header[0])
    return corner in ("", "unnamed: 0", "index", *_REGION_WORDS) or (
        not corner.isdigit() and is_counter(header[1:]) and len(header) > 3
    )


def _starts_with_labels(values: Floats, sample: list[list[str]]) -> bool:
    """Whether the first column is rising whole numbers, and unlike the columns beside it."""
    first, rest = values[:, 0], values[:, 1:3]
    if not rest.size or not (first[1:] > first[:-1]).all() or (first != first.round()).any():
        return False
    if all(row[0].isdigit() and not row[1].lstrip("-").isdigit() for row in sample):
        return len(first) > 1  # written as integers, where the values are not
    if (rest != rest.round()).mean() > 0.5:
        return len(first) > 3
    return len(first) > 9 and not (rest[1:, 0] > rest[:-1, 0]).all()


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


def _long_table(name: str, grid: Grid, roles: list[str | None], is_text: list[bool]) -> list[Scan]:
    header = grid.header or []
    key_columns = [
        i
        for i, kind in enumerate(roles)
        if kind not in (None, "value") or is_text[i] or not header[i]
    ]
    if len(key_columns) == grid.width:
        raise InputError("it has no column of values. Is it the covariate table?")
    keys, values = _parse_with_keys(grid, key_columns)
    return long_scans(
        name, header, roles, dict(zip(key_columns, np.array(keys, object).T, strict=True)), values
    )
