"""Parse a block of delimited numbers quickly."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.cells import number, split
from capreg.messages import count

_END_OF_ROW = -1e300
_LEADING_ZEROS = re.compile(r"[.,]0{9,}[1-9]")  # pandas 2 counts them among its 17 digits


def parse_block(
    lines: Sequence[str], numbers: Sequence[int], width: int, delimiter: str, decimal: str
) -> Floats:
    """The (len(lines), width) values in `lines`, whose line `numbers` serve for messages."""
    values = _parse_plain(lines, width, delimiter, decimal)
    if values is not None:
        return values
    values = np.empty((len(lines), width))
    for row, (line, where) in enumerate(zip(lines, numbers, strict=True)):
        cells = split(line, delimiter)
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"line {where} has {count(len(cells), 'value')} where the others have {width}. "
                "Check that the file is complete."
            )
        parsed = [number(cell, decimal) for cell in cells[:width]]
        if None in parsed:
            raise InputError(
                f"line {where} has {cells[parsed.index(None)][:40]!r} in place of a number. "
                "Write a missing value as n/a."
            )
        values[row] = parsed
    return values


def _parse_plain(lines: Sequence[str], width: int, delimiter: str, decimal: str) -> Floats | None:
    """Parse regular lines, or return None.

    pandas converts numbers without the interpreter's lock but is slow to set up each column.
    So the block goes in as one long column, with a marker to show where each row ended.
    """
    if _LEADING_ZEROS.search(lines[0]):
        return None
    ending = f"{delimiter}{_END_OF_ROW:.0e}{delimiter}"
    try:
        values = pd.read_csv(
            io.BytesIO(ending.join([*lines, ""]).encode()),
            lineterminator=delimiter,
            sep="\x1f",
            header=None,
            dtype=np.float64,
            decimal=decimal,
            skip_blank_lines=delimiter == " ",
            low_memory=False,
        ).to_numpy()
    except ValueError:
        return None
    if values.shape != (len(lines) * (width + 1), 1):
        return None
    values = values.reshape(len(lines), width + 1)
    return values[:, :-1] if (values[:, -1] < _END_OF_ROW / 2).all() else None
