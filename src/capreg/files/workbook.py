"""Read the cells of a workbook's first sheet."""

import warnings
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

from capreg.errors import InputError

_MOST_BYTES = 500_000_000
_MOST_CELLS = 50_000_000
_ERRORS = frozenset(["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])


def sheet_rows(path: Path) -> list[list[str]]:
    """The rows that hold anything, as text. Each ends at its own last cell."""
    import openpyxl

    with ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_BYTES:
            raise InputError(f"it unpacks to over {_MOST_BYTES // 10**6} MB. Save it as CSV.")
    rows, n_cells = [], 0
    with (
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of styles that it skips
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        sheet = book.worksheets[0]
        sheet.reset_dimensions()  # or one far cell would make every row as wide as the sheet
        for row in sheet.iter_rows(values_only=True):
            if (n_cells := n_cells + len(row) + 1) > _MOST_CELLS:
                raise InputError(f"its rows span over {_MOST_CELLS:,} cells. Save it as CSV.")
            if any(cells := ["" if cell is None else _text(cell) for cell in row]):
                rows.append(cells)
    return rows


def _text(cell: object) -> str:
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
    return "" if text in _ERRORS else text
