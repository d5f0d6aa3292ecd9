"""Parse a covariate table, keeping every cell as text so that ids keep their zeros."""

import csv
import io
from pathlib import Path

import pandas as pd

from capreg.errors import InputError
from capreg.files.cells import decimal_mark, find_delimiter, read_text
from capreg.files.opening import naming
from capreg.files.typed_tables import READERS
from capreg.files.workbook import sheet_rows
from capreg.messages import count


def read_table(path: Path) -> pd.DataFrame:
    """Read a table from text, a workbook, or the file of a statistics program.

    `attrs["decimal"]` is the file's decimal mark, or None if unknown. `attrs["is_decimal_proven"]`
    says whether its numbers show that mark, or only its delimiter suggests it.
    """
    suffix = path.suffix.lower()
    with naming(path):
        if suffix in READERS:
            path.stat()  # not every reader says plainly that a file is absent
            return READERS[suffix](path)
        if suffix in (".xlsx", ".xlsm"):
            rows, delimiter = sheet_rows(path), ""
        elif suffix in (".xls", ".ods", ".numbers"):
            raise InputError("this format is not read. Save the table as CSV, TSV or xlsx.")
        else:
            rows, delimiter = _text_rows(read_text(path))
        header, body = _header_and_body(rows, delimiter)
    table = pd.DataFrame(body, columns=header, dtype=object)
    mark = decimal_mark({cell for row in body[:200] for cell in row})
    table.attrs["decimal"] = mark or {";": ",", ",": ".", "": "."}.get(delimiter)
    table.attrs["is_decimal_proven"] = mark is not None
    return table


def _text_rows(text: str) -> tuple[list[list[str]], str]:
    lines = io.StringIO(text, newline=None).readlines()
    if (delimiter := find_delimiter(lines)) == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows], delimiter


def _header_and_body(rows: list[list[str]], delimiter: str) -> tuple[list[str], list[list[str]]]:
    """A workbook has no `delimiter`, and its rows may have any length."""
    numbered = [(line, row) for line, row in enumerate(rows, 1) if any(row)]
    filled = [sum(map(bool, row)) for _, row in numbered]
    if len(numbered) < 2:
        raise InputError("it needs a header and at least one row.")
    # A title fills fewer cells than the header, which may lack only the name of a row index.
    typical = sorted(filled)[len(filled) // 2]
    start = next(i for i, cells in enumerate(filled) if cells >= max(typical - 1, min(typical, 2)))
    if start + 1 < len(filled) and filled[start] < filled[start + 1] and _is_title(numbered, start):
        start += 1
    header, body = numbered[start][1], numbered[start + 1 :]
    if not body:
        raise InputError("it has a header and no rows.")
    if delimiter and all(len(row) == len(header) + 1 and row[-1] for _, row in body):
        header = ["", *header]  # R gives its row names no header cell
    width = max(i for i, name in enumerate(header) if name) + 1
    for line, row in body if delimiter else ():
        is_remark = sum(map(bool, row)) == 1
        if (len(row) < width and not is_remark) or any(row[len(header) :]):
            raise InputError(
                f"line {line} has {count(len(row), 'cell')} where the header has {width}. "
                f"Check that the file is complete, and quote any cell that holds {delimiter!r}."
            )
    names = [name or f"Unnamed: {i}" for i, name in enumerate(header[:width])]
    padded = (row[:width] + [""] * (width - len(row)) for _, row in body)
    return names, [row for row in padded if any(row) and row != header[:width]]


def _is_title(numbered: list[tuple[int, list[str]]], index: int) -> bool:
    """Whether the row after this short one is all words, as a header is."""
    following = numbered[index + 1][1]
    return bool(numbered[index][1][0]) and all(cell[:1].isalpha() for cell in following if cell)
