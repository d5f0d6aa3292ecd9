"""Parse a block of delimited numbers."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.cells import number, split
from capreg.messages import count


def parse_block(
    lines: Sequence[str], numbers: Sequence[int], width: int, delimiter: str, decimal: str
) -> Floats:
    """The (len(lines), width) values in `lines`, whose line `numbers` serve for messages."""
    plain = [(x.replace("n/a", "nan") if "/" in x else x).rstrip(delimiter) for x in lines]
    if decimal == ",":  # a point there groups thousands, which only the loop below understands
        plain = [line.replace(".", "?").replace(",", ".") for line in plain]
    with suppress(ValueError):
        if all(plain):
            separator = None if delimiter == " " else delimiter
            values = np.loadtxt(plain, delimiter=separator, comments=None, ndmin=2)
            if values.shape == (len(lines), width):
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
