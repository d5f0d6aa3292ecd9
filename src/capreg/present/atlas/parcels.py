"""An atlas as an image: a whole number for each voxel, or for each grayordinate of a CIFTI file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.errors import InputError
from capreg.files.geometry import Geometry, Grayordinates, Volume
from capreg.files.images import load_image
from capreg.files.labels import distinct, label_key
from capreg.files.opening import naming
from capreg.messages import count
from capreg.present.atlas.table import Table, are_numbers

_SCHAEFER = re.compile(r"\d+Networks_[LR]H_([A-Za-z]+)")


@dataclass(frozen=True, eq=False)
class Parcels:
    """The k regions of an image, from the lowest value up."""

    geometry: Geometry
    members: Ints  # for each of the geometry's places, its region from 0, or -1 for none
    values: Ints  # (k,)
    names: Any = None  # (k,) text, which a CIFTI file has

    @classmethod
    def read(cls, source: Any) -> "Parcels":
        """From a path or a nibabel image."""
        is_image = hasattr(source, "dataobj")
        with naming(Path("the atlas" if is_image else source)):
            image: Any = source if is_image else load_image(Path(source).expanduser())
            parcels = _volume(image) if hasattr(image, "affine") else _grayordinates(image)
            if not len(parcels.values):
                raise InputError("it has no region, since every value is 0.")
        return parcels

    @property
    def keys(self) -> dict[str, list[str]]:
        """The labels that could tell which region is which."""
        keys = {f"{self.geometry.noun} value": list(map(str, self.values))}
        return keys if self.names is None else keys | {"parcel name": list(self.names)}

    @property
    def networks(self) -> Any:
        """The (k,) networks that the names of a Schaefer atlas spell out, or None."""
        found = [] if self.names is None else [_SCHAEFER.match(name) for name in self.names]
        return np.array([x[1] if x else "" for x in found]) if any(found) else None

    @property
    def centres(self) -> Floats | None:
        """The (k, 3) mean position of each region of a volume."""
        if not isinstance(grid := self.geometry, Volume):
            return None
        means = pd.DataFrame(grid.voxels).groupby(self.members).mean().to_numpy()
        return means @ grid.affine[:3, :3].T + grid.affine[:3, 3]

    def rows_of(self, table: Table) -> tuple[Ints, str]:
        """The (k,) rows of a table that describe these regions, and how they were told."""
        for name, cells in table.keys.items():
            known = pd.Index([label_key(cell) for cell in distinct(cells)])
            for labels in self.keys.values():
                if (rows := known.get_indexer([label_key(x) for x in labels])).min() >= 0:
                    return rows, f"The table was matched to the image by {name!r}."
        numbers = [[int(label_key(x)) for x in y] for y in table.keys.values() if are_numbers(y)]
        if len(table.cells) != len(self.values) or any(x != sorted(x) for x in numbers):
            raise InputError(
                f"The atlas image has {count(len(self.values), 'region')}, with values from "
                f"{self.values[0]} to {self.values[-1]}, and its table has "
                f"{count(len(table.cells), 'row')}. Give the table a column named index that holds "
                "every value, or one row for each value in rising order."
            )
        return np.arange(len(self.values)), "The table was matched to the image by order."


def _volume(image: Any) -> Parcels:
    import nibabel

    data = np.nan_to_num(np.asarray(nibabel.squeeze_image(image).dataobj))
    if data.ndim != 3 or np.abs(data - data.round()).max() > 1e-3:
        raise InputError(
            "an atlas image needs three dimensions and a whole number for each region. For "
            "probabilistic maps, give a table of coordinates."
        )
    voxels = data.round().astype(np.int32)
    values, members = np.unique(voxels[voxels != 0], return_inverse=True)
    return Parcels(Volume(len(members), voxels != 0, image.affine, 0), members, values)


def _grayordinates(image: Any) -> Parcels:
    from nibabel.cifti2.cifti2_axes import BrainModelAxis, LabelAxis

    maps, places = (image.header.get_axis(axis) for axis in range(2))
    if not (isinstance(maps, LabelAxis) and isinstance(places, BrainModelAxis)):
        raise InputError("a CIFTI atlas must be a file of dense labels, a .dlabel.nii.")
    if len(maps) > 1:
        raise InputError(f"it holds {len(maps)} maps of labels. Save the one to use by itself.")
    data = np.asarray(image.dataobj)[0].round().astype(np.int32)
    values = np.setdiff1d(data, [0])
    names = np.array([maps.label[0].get(value, [str(value)])[0] for value in values])
    members = pd.Index(values).get_indexer(data)
    return Parcels(Grayordinates(len(places), places), members, values, names)
