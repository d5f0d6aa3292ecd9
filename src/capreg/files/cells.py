"""Text as people save it: lines, cells and the spelling of numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from capreg.errors import InputError
from capreg.files.opening import read_bytes

MISSING = frozenset({"", "n/a", "na", "nan", "-nan", "null", "#n/a", "<na>", ".", "-"})
"""Cells that mean "no value", in lower case. "None" is not one: it is a common factor level."""

_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d*)?"
_GROUPED_NUMBER = {
    ".": re.compile(_GROUPED.format(",'’ \u00a0\u202f", ".")),
    ",": re.compile(_GROUPED.format(".'’ \u00a0\u202f", ",")),
}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMAS = re.compile(r"[^,]*\d,\d+([eE][+-]?\d+)?[ |]+[+-]?\d+,\d[^.]*$")
# Tables are not prose, so the library is told to judge no sample and take the first valid reading.
_UNRANKED: dict[str, Any] = {
    "steps": 1,
    "chunk_size": 1,
    "threshold": 10,
    "preemptive_behaviour": False,
}


def read_text(path: Path) -> str:
    """The text of a file, which may be gzipped."""
    data = read_bytes(path)
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], **_UNRANKED).best()
    if text is None or "\0" in str(text):
        raise InputError("it is not text. Save it as UTF-8, or give it the right extension.")
    return str(text)


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that cuts most lines into one number of cells. A space is any run of blanks.

    >>> find_delimiter(["a;b", "1,5;2,5"]), find_delimiter(["1,5 2,5"]), find_delimiter(["1, 2"])
    (';', ' ', ',')
    """
    lines = [_QUOTED.sub("x", line) for line in lines[:100] if line.strip(' \t\r\n;,"')]

    def regularity(delimiter: str) -> float:
        widths = [len(split(x, delimiter)) if delimiter in x.strip() else 1 for x in lines]
        width = max(sorted(set(widths), reverse=True), key=widths.count, default=1)
        return widths.count(width) / len(widths) if width > 1 else 0

    has_decimal_commas = 2 * sum(bool(_DECIMAL_COMMAS.match(x)) for x in lines) > len(lines)
    marks = "\t;|" if has_decimal_commas else "\t;,|"
    best = next((mark for mark in marks if regularity(mark) > 0.5), None)
    best = best or max(marks, key=regularity)
    return best if regularity(best) else " " if regularity(" ") else ","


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
