"""An atlas as a table: the names, networks and coordinates of its regions."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.design.cleaner import Cleaner
from capreg.design.table import as_texts, load_table
from capreg.errors import InputError
from capreg.files.labels import label_key
from capreg.messages import listing

_AXES = (("x", "y", "z"), ("r", "a", "s"))
_NAME = re.compile(r"((region|roi|parcel)(name|label)?)|name|label")
_NETWORK = re.compile(r".*network.*|net(name)?|system|community|lobe")
_NUMBER = re.compile(r"(region|roi|parcel)?(index|id|number|label|value|key|)|column|unnamed0")


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of an atlas, in the file's order."""

    cells: pd.DataFrame
    keys: dict[str, list[str]]  # the columns that could tell which region a row is
    names: Any  # text for each row, or None
    networks: Any  # likewise
    grouping: str  # what the table calls its networks
    axes: list[str]  # the columns of x, y and z, if it has them

    @classmethod
    def read(cls, source: Any) -> "Table":
        """From a path, a DataFrame or a (p, 3) array."""
        table = load_table(source)
        if list(table.columns) == ["x1", "x2", "x3"]:
            table = table.set_axis(_AXES[0], axis="columns")
        if not isinstance(table.index, pd.RangeIndex):
            table = table.reset_index(allow_duplicates=True)
        plain = dict(reversed({_plain(name): name for name in table.columns[::-1]}.items()))
        axes = next(([plain[x] for x in xyz] for xyz in _AXES if plain.keys() >= set(xyz)), [])
        texts = {
            key: [re.sub(r"^(\d+)\.0+$", r"\1", cell) for cell in as_texts(table[name])]
            for key, name in plain.items()
            if np.ndim(table[name]) == 1
        }
        names, networks = (
            _first_words([cells for key, cells in texts.items() if pattern.fullmatch(key)])
            for pattern in (_NAME, _NETWORK)
        )
        if not axes and names is None and networks is None:
            raise InputError(
                "The atlas needs a header with the columns x, y and z, or name, or network. It has "
                f"{listing(table.columns)}."
            )
        keys = {
            plain[key]: cells
            for key, cells in texts.items()
            if plain[key] not in axes and (_NUMBER.fullmatch(key) or not are_numbers(cells))
        }
        grouping = "lobe" if list(filter(_NETWORK.fullmatch, texts)) == ["lobe"] else "network"
        return cls(table, keys, names, networks, grouping, axes)

    def coordinates(self, rows: Ints) -> Floats | None:
        """The (p, 3) coordinates of some rows, with NaN where a row has none."""
        if not self.axes:
            return None
        names = [f"row {row + 1} of the atlas" for row in rows]
        cleaner = Cleaner(self.cells.iloc[rows], names, None)
        coordinates = np.column_stack([cleaner.column(axis, as_number=True) for axis in self.axes])
        if (bad := np.flatnonzero((np.abs(coordinates) > 130).any(axis=1))).size:
            raise InputError(
                f"The coordinates of {listing((names[i] for i in bad), 3)} are outside the head. "
                "They must be millimetres in MNI space."
            )
        if len(rows) > 3 and 0 < np.abs(np.nan_to_num(coordinates)).max() <= 1:
            raise InputError(
                "No coordinate of the atlas exceeds 1, but they must be millimetres in MNI space. "
                "For electrodes, give a montage, or no atlas if they have standard names."
            )
        return coordinates


def are_numbers(cells: Any) -> bool:
    """Whether all the labels are whole numbers."""
    return all(label_key(cell).isdecimal() for cell in cells)


def _plain(name: str) -> str:
    """What a column's name stands for: "MNI X (mm)" is "x"."""
    return re.sub(r"[\W_]|mni|\bmm\b|coord\w*", "", label_key(name))


def _first_words(columns: list[list[str]]) -> Any:
    """The first of the columns that holds words, or else the first of numbers, or None."""
    return np.array(min(columns, key=are_numbers)) if columns else None
