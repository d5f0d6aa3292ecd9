"""Text as people save it: lines, cells and the spelling of numbers."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from capreg.errors import InputError

MISSING = frozenset({"", "n/a", "na", "nan", "-nan", "null", "#n/a", "<na>", ".", "-"})
"""Cells that mean "no value", in lower case. "None" is not one: it is a common factor level."""

_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d*)?"
_GROUPED_NUMBER = {
    ".": re.compile(_GROUPED.format(",'’ \u00a0\u202f", ".")),
    ",": re.compile(_GROUPED.format(".'’ \u00a0\u202f", ",")),
}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_text(path: Path) -> str:
    """The text of a file, which may be gzipped."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    readings = from_bytes(data, steps=1, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Valid UTF-8 is no accident, though the library's ranking may take its signs for noise.
    text = max(readings, key=lambda reading: reading.encoding == "utf_8", default=None)
    if text is None or "\0" in str(text):
        raise InputError("it is not text. Save it as UTF-8, or give it the right extension.")
    return str(text)


def split(line: str, delimiter: str) -> list[str]:
    """The cells of a line, unquoted and unpadded. A space stands for any run of blanks."""
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    if '"' not in line:
        return line.split() if delimiter == " " else [c.strip() for c in line.split(delimiter)]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """The most common number of cells in a row; the larger one in a tie."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def number(cell: str, decimal: str = ".") -> float | None:
    """The value of a cell: NaN if it is missing, and None if it is not a number.

    >>> number("1.234,5", decimal=","), number("n/a"), number("twelve")
    (1234.5, nan, None)
    """
    if cell.casefold() in MISSING:
        return float("nan")
    cell = cell.replace("−", "-")
    if _GROUPED_NUMBER[decimal].fullmatch(cell):
        cell = re.sub(rf"[^\d{decimal}-]", "", cell)
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most cells prove, or None. "1,234" proves nothing.

    >>> decimal_mark(["1,234", "0,5"]), decimal_mark(["1,234", "12"])
    (',', None)
    """
    votes = Counter(
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell
        and cell != "."
        and not _EITHER.fullmatch(cell)
        and number(cell, mark) is not None
        and number(cell, ".,".replace(mark, "")) is None
    )
    return votes.most_common(1)[0][0] if votes else None
