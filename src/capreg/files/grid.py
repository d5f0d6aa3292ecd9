"""Find the header and the rows of values in delimited text."""

import re
from dataclasses import dataclass
from itertools import chain

from capreg.errors import InputError
from capreg.files.cells import MISSING, decimal_mark, find_delimiter, number, split, usual_width
from capreg.files.labels import is_counter

_BLANK = re.compile(r'[\s,;"]*')
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])')  # but not a spreadsheet's #DIV/0!
_WHOLE = re.compile(r"\d{1,9}")


@dataclass(frozen=True)
class Grid:
    """The lines that hold values, with their line numbers, and how to cut them into cells."""

    header: list[str] | None
    lines: list[str]
    numbers: list[int]
    width: int
    delimiter: str
    decimal: str


def find_grid(text: str) -> Grid:
    """Skip titles, comments and blank lines, and learn the delimiter and decimal mark."""
    lines = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")
    rows = [(i, line) for i, line in enumerate(lines, 1) if not _BLANK.fullmatch(line)]
    body = [row for row in rows if not _COMMENT.match(row[1])]
    if not body:
        raise InputError("it holds no values.")
    sample = [line for _, line in body[len(body) // 2 :: max(1, len(body) // 6)]]
    delimiter = find_delimiter(sample)
    cells = [split(line, delimiter) for line in sample]
    width = usual_width(cells)
    decimal = decimal_mark(cell for row in cells for cell in row[:2] + row[-2:])
    decimal = decimal or ("," if delimiter != "," and "," in sample[0] else ".")

    # The rows of a long table may be mostly words. They are then known by being alike.
    is_wordy = not _holds_values(cells[-1], width, decimal) and any(_numeric(cells[-1], decimal))
    is_values = (
        _holds_values(row, width, decimal) or (is_wordy and _are_alike(row, cells[-1], decimal))
        for row in (split(line, delimiter) for _, line in body)
    )
    start = next((i for i, holds in enumerate(is_values) if holds), -1)
    if start < 0:
        raise InputError("it has no rows of numbers. Is it the covariate table, or another file?")
    if _is_numeric_header(split(body[start][1], delimiter), cells, decimal):
        start += 1
    above = [line for i, line in rows if start == len(body) or i < body[start][0]]
    headers = filter(None, (_header(line, delimiter, width) for line in above[:-4:-1]))
    header = max(headers, key=lambda cells: len(set(cells)), default=None)  # names, over units
    is_title = not start or delimiter == " " or sum(map(bool, split(above[-1], delimiter))) < 4
    if header is None and not is_title:
        raise InputError(f"its header does not have the {width} cells that its rows have.")
    body = body[start:]
    if not body:
        raise InputError("it has a header and no values.")
    # A delimiter at the end of every line is not a region, unless the header names one there.
    while width > 1 and not (header and header[width - 1]) and _ends_blank(cells, width):
        width -= 1
    if text.endswith(body[-1][1]):
        _refuse_cut_number([line for _, line in body], delimiter, decimal)
    lines, numbers = [line for _, line in body], [i for i, _ in body]
    return Grid(header and header[:width], lines, numbers, width, delimiter, decimal)


def _refuse_cut_number(lines: list[str], delimiter: str, decimal: str) -> None:
    """Refuse an unfinished last line that ends in fewer decimals than any other cell has."""

    def decimals(cell: str) -> int:
        return len(cell.partition(decimal)[2])

    *cells, last = split(lines[-1], delimiter)
    above = split(lines[-2], delimiter)[-1] if len(lines) > 1 else last
    if last.casefold() in MISSING - {"", "-", "."} or decimals(last) >= decimals(above):
        return
    others = chain(cells, (cell for line in lines[1:-1] for cell in split(line, delimiter)))
    if not last or all(decimals(cell) > decimals(last) for cell in others if decimal in cell):
        raise InputError(
            f"it stops at {last!r}, as if cut short. If it is complete, end it with a line break."
        )


def _ends_blank(rows: list[list[str]], width: int) -> bool:
    return not any(any(row[width - 1 :]) for row in rows)


def _are_alike(row: list[str], usual: list[str], decimal: str) -> bool:
    is_filled = 2 * sum(map(bool, row)) > len(row)
    return is_filled and _numeric(row, decimal) == _numeric(usual, decimal)


def _numeric(row: list[str], decimal: str) -> list[bool]:
    """Which of a row's first cells are numbers or missing."""
    return [number(cell, decimal) is not None for cell in row[:20]]


def _holds_values(row: list[str], width: int, decimal: str) -> bool:
    """Whether a line is a row of values, however damaged, and not a title or a row of names."""
    cells = [cell for cell in row if cell]
    if not cells or (2 * len(cells) <= width and number(cells[0], decimal) is None):
        return False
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
