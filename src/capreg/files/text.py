"""Parse series and matrices in delimited text, with whatever header and label columns they have."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.cells import MISSING, decimal_mark, number, read_text, split, usual_width
from capreg.files.labels import is_counter, label_key, role
from capreg.files.numbers import parse_block
from capreg.files.scan import Scan, TimeAxis

_BLANK = re.compile(r'[\s,;"]*')
_WHOLE = re.compile(r"\d{1,9}")
_CONFOUNDS = {"framewise_displacement", "trans_x", "rot_x", "std_dvars", "a_comp_cor_00"}


@dataclass(frozen=True)
class _Grid:
    """The lines that hold values, with their line numbers, and how to cut them into cells."""

    header: list[str] | None
    lines: list[str]
    numbers: list[int]
    width: int
    delimiter: str
    decimal: str


def read_delimited(path: Path, id_column: str | None, visit_column: str | None) -> list[Scan]:
    """Read one scan, or every scan of a long table."""
    grid = _find_grid(read_text(path))
    names = [label_key(name) for name in grid.header or ()]
    if _CONFOUNDS.intersection(names):
        raise InputError("it holds confounds, not series. Narrow the pattern to leave it out.")
    named = {label_key(id_column): "subject", label_key(visit_column): "visit"}
    named.pop("none", None)
    roles = [named.get(name) or role(name) for name in names]
    if "subject" in roles:
        return _long_table(str(path), grid, roles)
    return [_one_scan(str(path), grid)]


def _find_grid(text: str) -> _Grid:
    rows = [(i, line) for i, line in enumerate(_lines(text), 1) if not _BLANK.fullmatch(line)]
    body = [row for row in rows if not row[1].lstrip('" ').startswith("#") or "#N/A" in row[1][:5]]
    if not body:
        raise InputError("it holds no values.")
    sample = [line for _, line in body[len(body) // 2 :: max(1, len(body) // 6)]]
    delimiter = _delimiter(sample)
    cells = [split(line, delimiter) for line in sample]
    width = usual_width(cells)
    decimal = decimal_mark(cell for row in cells for cell in row[:6] + row[-6:])
    decimal = decimal or ("," if delimiter != "," and "," in sample[0] else ".")

    start = next((i for i, row in enumerate(body) if _holds_values(row[1], delimiter, decimal)), -1)
    if start < 0:
        raise InputError("it has no rows of numbers. Is it the covariate table, or another file?")
    if _is_numeric_header(split(body[start][1], delimiter), cells, decimal):
        start += 1
    above = [line for i, line in rows if start == len(body) or i < body[start][0]]
    header = _header(above[-1], delimiter, width) if above else None
    if start and header is None and len(split(above[-1], delimiter)) > max(3, width / 2):
        if delimiter != " ":
            raise InputError(f"its header does not have the {width} cells that its rows have.")
    body = body[start:]
    if not body:
        raise InputError("it has a header and no values.")
    # A delimiter at the end of every line is not a region, unless the header names one there.
    while width > 1 and not (header and header[width - 1]) and _ends_blank(cells, width):
        width -= 1
    lines, numbers = [line for _, line in body], [i for i, _ in body]
    return _Grid(header and header[:width], lines, numbers, width, delimiter, decimal)


def _lines(text: str) -> list[str]:
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def _ends_blank(rows: list[list[str]], width: int) -> bool:
    return not any(any(row[width - 1 :]) for row in rows)


def _delimiter(lines: list[str]) -> str:
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line.strip() for line in lines) > len(lines):
            return delimiter
    line = max(lines, key=len)[:400]
    decimal_commas = re.search(r",\d+([eE][+-]?\d+)? +[+-]?\d+,\d", line) and "." not in line
    return "," if "," in line and not decimal_commas else " "


def _holds_values(line: str, delimiter: str, decimal: str) -> bool:
    """Whether a line is a row of values, however damaged, and not a title or a row of names."""
    cells = [cell for cell in split(line, delimiter) if cell]
    cells = cells[:10] + cells[10:][-10:]
    numeric = [number(cell, decimal) is not None for cell in cells]
    fractions = sum(is_number and decimal in c for c, is_number in zip(cells, numeric, strict=True))
    return any(numeric) and (all(numeric[1:]) or 3 * fractions >= len(cells) or all(numeric[-4:]))


def _is_numeric_header(first: list[str], rows: list[list[str]], decimal: str) -> bool:
    """Whether a first row of numbers is labels: distinct whole numbers, unlike the rows below."""
    labels = [cell for cell in first[1:] if cell]
    if len(set(labels)) < len(labels) or not labels or not all(map(_WHOLE.fullmatch, labels)):
        return False
    if decimal in first[0] and number(first[0], decimal) is not None:
        return False
    below = [cell for row in rows for cell in row[1:20] if cell.casefold() not in MISSING]
    whole = sum(cell.lstrip("-").isdigit() for cell in below)
    return 4 * whole < len(below) or (len(labels) > 3 and (is_counter(first) or is_counter(labels)))


def _header(line: str, delimiter: str, width: int) -> list[str] | None:
    """The labels on the line above the values, or None if that is a title or a comment."""
    is_comment = line.count("#") == 1 and line.lstrip().startswith("#")
    cells = split(line.lstrip().removeprefix("#") if is_comment else line, delimiter)
    if len(cells) == width - 1 and not is_comment:
        cells = ["", *cells]  # R gives its row names no header cell
    if any(cells[width:]) or len(cells) < width or 2 * sum(map(bool, cells)) <= width:
        return None
    return cells


def _one_scan(name: str, grid: _Grid) -> Scan:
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
    counts_time = bool(header) and any(role(cell) == "time" for cell in (header or [])[:n_text])
    axis = "rows" if counts_time else labelled_time_axis(row_labels, column_labels)
    return Scan(name, values, row_labels, column_labels, axis)


def labelled_time_axis(
    row_labels: tuple[str, ...] | None, column_labels: tuple[str, ...] | None
) -> TimeAxis | None:
    """Regions have names and time points only count, so names on one axis settle the other."""
    rows, columns = (bool(x) and not _count_time(x or ()) for x in (row_labels, column_labels))
    return None if rows == columns else "columns" if rows else "rows"


def _count_time(labels: tuple[str, ...]) -> bool:
    """Whether labels could be times: numbers that rise in even steps, after any prefix."""
    try:
        steps = np.diff([float(re.sub(r"^[^\d.-]*", "", label)) for label in labels])
    except ValueError:
        return False
    return bool(np.allclose(steps, steps[:1], rtol=0.01))


def _heads_labels(header: list[str]) -> bool:
    """Whether the first cell of a header stands over row labels and not over a region."""
    corner = label_key(header[0])
    words = ("", "unnamed: 0", "index", "node", "region", "roi", "label", "parcel")
    return corner in words or (
        not _WHOLE.fullmatch(corner) and is_counter(header[1:]) and len(header) > 3
    )


def _starts_with_labels(values: Floats) -> bool:
    """Whether the first column is rising whole numbers, beside values that are not whole."""
    first, rest = values[:, 0], values[:, 1:3]
    if len(first) < 4 or not rest.size or not (first[1:] > first[:-1]).all():
        return False
    return bool((first == first.round()).all() and (rest != rest.round()).mean() > 0.5)


def _parse_with_keys(grid: _Grid, key_columns: list[int]) -> tuple[list[tuple[str, ...]], Floats]:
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


def _long_table(name: str, grid: _Grid, roles: list[str | None]) -> list[Scan]:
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
