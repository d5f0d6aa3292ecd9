"""Where the regions are and what they are called, from a table or an atlas image."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.design.table import Cleaner, as_texts, load_table
from capreg.errors import InputError
from capreg.files.geometry import Geometry, Grayordinates, Volume
from capreg.files.labels import distinct, is_counter, label_key
from capreg.files.opening import naming
from capreg.messages import count, listing
from capreg.result.model import Model
from capreg.study.study import Study

_IMAGES = (".nii", ".nii.gz", ".mgz", ".img", ".hdr")
_AXES = (("x", "y", "z"), ("r", "a", "s"))
_NAME = re.compile(r"((region|roi|parcel)(name|label)?)|name|label")
_NETWORK = re.compile(r".*network.*|net(name)?|system|community|lobe")
_NUMBER = re.compile(r"(region|roi|parcel)?(index|id|number|label|)|column|unnamed0")


@dataclass(frozen=True, eq=False)
class Atlas:
    """What is known of a model's p regions, in the model's order."""

    names: pd.Index
    networks: Any = None  # (p,) text
    coordinates: Floats | None = None  # (p, 3) in MNI space
    image: Any = None  # a label for each voxel
    labels: Ints | None = None  # (p,) the regions' values in the image
    note: str = ""
    grouping: str = "network"  # what the atlas calls its networks
    geometry: Geometry | None = None  # for streamed series, whose `names` count columns from 1

    @classmethod
    def of(cls, source: Any, owner: Model | Study) -> "Atlas":
        """Match a table, a (p, 3) array, a label image or None to the owner's regions."""
        return cls.match(source, owner.regions, owner.all_regions, owner.geometry)

    @classmethod
    def match(
        cls, source: Any, regions: pd.Index, all_regions: pd.Index, geometry: Geometry | None
    ) -> "Atlas":
        """The same for `regions`, which are those left of `all_regions` after any were dropped."""
        if isinstance(source, Atlas):
            return source
        if source is None:
            return cls(regions, geometry=geometry)
        if isinstance(geometry, Volume | Grayordinates):
            raise InputError(f"Leave out the atlas: {geometry.noun}s are mapped without one.")
        if hasattr(source, "affine") or str(source).lower().endswith(_IMAGES):
            return _from_image(source, regions, all_regions)
        return _from_table(source, regions, all_regions)

    @property
    def has_map(self) -> bool:
        return any(x is not None for x in (self.coordinates, self.image, self.geometry))

    def named(self, places: Ints) -> list[str]:
        """What text calls the regions at these places. A voxel goes by its position."""
        if self.geometry:
            return [self.geometry.name(number - 1) for number in self.names[places]]
        return list(map(str, self.names[places]))

    def paint(self, values: Floats) -> Any:
        """A NIfTI image of (p,) values, or with a volume for each column of (p, k) values."""
        import nibabel

        if self.image is None:
            raise InputError("An image of the components needs an atlas image, such as a .nii.gz.")
        voxels = np.asarray(self.image.dataobj)
        places = pd.Index(self.labels).get_indexer(voxels.ravel())  # -1, the zeros, if absent
        palette = np.concatenate([values, np.zeros_like(values[:1])]).astype(np.float32)
        painted = palette[places].reshape(voxels.shape + values.shape[1:])
        return nibabel.Nifti1Image(painted, self.image.affine)


def _from_image(source: Any, regions: pd.Index, all_regions: pd.Index) -> Atlas:
    import nibabel

    with naming(Path("the atlas" if hasattr(source, "affine") else source)):
        image: Any = source if hasattr(source, "affine") else nibabel.load(source)
        values = np.nan_to_num(np.asarray(nibabel.squeeze_image(image).dataobj))
        if values.ndim != 3 or np.abs(values - values.round()).max() > 1e-3:
            raise InputError(
                "an atlas image needs three dimensions and a whole number for each region. For "
                "probabilistic maps, give a table of coordinates."
            )
    voxels = values.round().astype(np.int32)
    labels = np.setdiff1d(pd.unique(voxels.ravel()), [0])
    rows, note = _match({"voxel value": as_texts(labels)}, len(labels), regions, all_regions)
    image = nibabel.Nifti1Image(voxels, image.affine)
    return Atlas(regions, image=image, labels=labels[rows], note=note)


def _from_table(source: Any, regions: pd.Index, all_regions: pd.Index) -> Atlas:
    table = load_table(source)
    if list(table.columns) == ["x1", "x2", "x3"]:
        table = table.set_axis(_AXES[0], axis="columns")
    if not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True)
    # The column that each plain name stands for: "MNI X (mm)" is "x".
    plain = {re.sub(r"[\W_]|mni|\bmm\b|coord\w*", "", label_key(x)): x for x in table.columns[::-1]}
    plain = dict(reversed(plain.items()))
    axes = next(([plain[x] for x in names] for names in _AXES if plain.keys() >= set(names)), [])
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
        if plain[key] not in axes and (_NUMBER.fullmatch(key) or not _are_numbers(cells))
    }
    rows, note = _match(keys, len(table), regions, all_regions)
    coordinates = _coordinates(table, axes, rows) if axes else None
    if coordinates is not None and (lost := np.isnan(coordinates).any(axis=1)).any():
        note += f" The maps leave out regions without coordinates: {listing(regions[lost])}."
    is_named = names is not None and (_are_numbers(regions) or is_counter(list(all_regions)))
    return Atlas(
        pd.Index(distinct(names[rows])) if is_named else regions,
        None if networks is None else np.where(networks == "", "n/a", networks)[rows],
        coordinates,
        note=note,
        grouping="lobe" if list(filter(_NETWORK.fullmatch, texts)) == ["lobe"] else "network",
    )


def _are_numbers(cells: Any) -> bool:
    return all(label_key(cell).isdecimal() for cell in cells)


def _first_words(columns: list[list[str]]) -> Any:
    """The first of the columns that holds words, or else the first of numbers, or None."""
    return np.array(min(columns, key=_are_numbers)) if columns else None


def _coordinates(table: pd.DataFrame, axes: list[str], rows: Ints) -> Floats:
    names = [f"row {row + 1} of the atlas" for row in rows]
    cleaner = Cleaner(table.iloc[rows], names, None)
    coordinates = np.column_stack([cleaner.column(axis, as_number=True) for axis in axes])
    if (bad := np.flatnonzero((np.abs(coordinates) > 130).any(axis=1))).size:
        raise InputError(
            f"The coordinates of {listing((names[i] for i in bad), 3)} are outside the head. "
            "They must be millimetres in MNI space."
        )
    return coordinates


def _match(
    columns: dict[str, list[str]], size: int, regions: pd.Index, all_regions: pd.Index
) -> tuple[Ints, str]:
    """(p,) entries of an atlas of `size`, by a column of labels or else by order, and which."""
    in_order = {len(regions): np.arange(len(regions))}.get(size)
    if size == len(all_regions):
        in_order = all_regions.get_indexer(regions)
    wanted = [label_key(region) for region in regions]
    is_numbered = is_counter(list(all_regions))
    if is_numbered:  # positions are labels only in an atlas that counts in the same way
        numbers = [str(number) for number in range(1, len(all_regions) + 1)]
        wanted = [numbers[place] for place in all_regions.get_indexer(regions)]
        columns = {
            name: cells
            for name, cells in columns.items()
            if set(cells) == set(numbers)
            or (in_order is None and set(cells) - {"0"} == set(numbers))
        }
    found = {
        name: pd.Index([label_key(x) for x in distinct(cells)]).get_indexer(wanted)
        for name, cells in columns.items()
    }
    best = max(found, key=lambda name: (found[name] >= 0).sum(), default="")
    rows = found.get(best, np.full(len(regions), -1))
    if (known := rows >= 0).all():
        return rows, f"The atlas was matched to the regions by {best!r}."
    if known.mean() > 0.5 and (in_order is None or (rows != in_order)[known].any()):
        raise InputError(f"The atlas has no {best!r} for the regions {listing(regions[~known])}.")
    if in_order is None:
        raise InputError(
            f"The atlas has {count(size, 'region')} and the series have {len(all_regions)}, with "
            f"labels ({listing(all_regions, 3)}) that it does not share. Use the atlas that the "
            "series were made with."
        )
    return in_order, "The atlas was matched to the regions by order."
