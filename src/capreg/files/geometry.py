"""Where the columns of wide series lie: in a volume, on CIFTI structures, or just in a row."""

import gzip
import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats, Ints
from capreg.errors import InputError

_MILLIMETRES = 0.01  # headers store affines in single precision, and programs round them


@dataclass(frozen=True, eq=False)
class Geometry:
    """The p numbered columns of a plain array. Subclasses know where in the brain they are."""

    size: int
    noun: ClassVar[str] = "region"
    suffix: ClassVar[str] = ".npy"

    @property
    def mask(self) -> Any:
        """The image that picks these columns from a volume, if they come from one."""
        return None

    def name(self, place: int) -> str:
        """What text calls the column at `place`, from 0."""
        return str(place + 1)

    def locate(self, other: "Geometry") -> Ints:
        """The places here of the columns of a model's geometry, or -1 for any that is absent."""
        if other.size != self.size or Geometry not in (type(self), type(other)):
            raise InputError(
                f"The new data have {self.size:,} {self.noun}s, and the model's had "
                f"{other.size:,} {other.noun}s. Prepare them in the same way as for the fit."
            )
        return np.arange(self.size)

    def paint(self, maps: pd.DataFrame) -> Any:
        """Maps, in the columns of a table, as an image or else as a (k, p) array."""
        return self.fill(maps)

    def fill(self, maps: pd.DataFrame) -> Floats:
        """(k, p) values of a table whose rows are numbered from 1. An absent row gives zeros."""
        values = np.zeros((maps.shape[1], self.size), np.float32)
        values[:, maps.index - 1] = maps.to_numpy().T
        return values

    def encode(self, maps: pd.DataFrame) -> bytes:
        """The content of a file of `paint`'s result, whose name ends in `suffix`."""
        buffer = io.BytesIO()
        np.save(buffer, self.paint(maps))
        return buffer.getvalue()

    def to_arrays(self) -> dict[str, Any]:
        """What `from_arrays` needs, for a saved model."""
        return {"n_columns": self.size}


@dataclass(frozen=True, eq=False)
class Volume(Geometry):
    """The voxels of a mask, in the order of `data[mask]`."""

    inside: Bools  # (x, y, z)
    affine: Floats
    space: int  # NIfTI's code for what the affine maps to, such as 4 for MNI
    noun = "voxel"
    suffix = ".nii.gz"

    @cached_property
    def voxels(self) -> Ints:
        """(p, 3) indices."""
        return np.argwhere(self.inside).astype(np.int32)

    @cached_property
    def offsets(self) -> Ints:
        """(p,) positions in a stored volume, where x runs fastest."""
        return np.ravel_multi_index(self.inside.nonzero(), self.inside.shape, order="F")

    @property
    def mask(self) -> Any:
        return self.image(self.inside.astype(np.uint8))

    def name(self, place: int) -> str:
        x, y, z = np.round(self.affine[:3] @ [*self.voxels[place], 1]).astype(int)
        return f"({x}, {y}, {z}) mm"

    def difference(self, shape: tuple[int, ...], affine: Floats) -> str | None:
        """How another grid differs from this one, if it does."""
        if shape != self.inside.shape:
            theirs, ours = (" × ".join(map(str, x)) for x in (shape, self.inside.shape))
            return f"{theirs} voxels against {ours}"
        if not (gap := np.abs(affine - self.affine).max()) <= _MILLIMETRES:
            return f"the affines differ by up to {gap:.3g} mm"
        return None

    def locate(self, other: Geometry) -> Ints:
        if not isinstance(other, Volume):
            return super().locate(other)
        if difference := other.difference(self.inside.shape, self.affine):
            raise InputError(
                f"The new images are not on the model's grid: {difference}. Resample them to the "
                "space of the fit."
            )
        places = np.full(self.inside.shape, -1)
        places[self.inside] = np.arange(self.size)
        return places[other.inside]

    def paint(self, maps: pd.DataFrame) -> Any:
        volumes = np.zeros((*self.inside.shape, maps.shape[1]), np.float32)
        volumes[self.inside] = self.fill(maps).T
        return self.image(volumes)

    def encode(self, maps: pd.DataFrame) -> bytes:
        return gzip.compress(self.paint(maps).to_bytes(), compresslevel=1, mtime=0)

    def image(self, values: Any) -> Any:
        """A NIfTI image of values on this grid."""
        from nibabel.nifti1 import Nifti1Image

        image = Nifti1Image(values, self.affine)
        image.set_sform(self.affine, self.space or "aligned")
        image.header.set_xyzt_units("mm")
        return image

    def to_arrays(self) -> dict[str, Any]:
        return {"mask": self.inside, "affine": self.affine, "space": self.space}


@dataclass(frozen=True, eq=False)
class Grayordinates(Geometry):
    """The surface vertices and subcortical voxels of a dense CIFTI file."""

    axis: Any  # nibabel's BrainModelAxis
    noun = "grayordinate"
    suffix = ".dscalar.nii"

    @cached_property
    def structures(self) -> Any:
        """(p,) names such as "cortex left"."""
        names, codes = np.unique(self.axis.name, return_inverse=True)
        plain = [x.removeprefix("CIFTI_STRUCTURE_").replace("_", " ").lower() for x in names]
        return np.array(plain, object)[codes]

    def name(self, place: int) -> str:
        vertex, voxel = self.axis.vertex[place], tuple(self.axis.voxel[place].tolist())
        return f"{self.structures[place]} {f'vertex {vertex}' if vertex >= 0 else f'voxel {voxel}'}"

    def locate(self, other: Geometry) -> Ints:
        if isinstance(other, Grayordinates) and self.axis == other.axis:
            return np.arange(self.size)
        return super().locate(other)

    def paint(self, maps: pd.DataFrame) -> Any:
        from nibabel.cifti2.cifti2 import Cifti2Image
        from nibabel.cifti2.cifti2_axes import ScalarAxis

        image = Cifti2Image(self.fill(maps), (ScalarAxis(list(maps.columns)), self.axis))
        image.nifti_header.set_intent("ConnDenseScalar")
        return image

    def encode(self, maps: pd.DataFrame) -> bytes:
        return self.paint(maps).to_bytes()

    def to_arrays(self) -> dict[str, Any]:
        content = self.encode(pd.DataFrame({"mask": 1.0}, pd.RangeIndex(1, self.size + 1)))
        return {"cifti": np.frombuffer(content, np.uint8)}


def from_arrays(arrays: dict[str, Any], size: int) -> Geometry | None:
    """The geometry of `size` columns that `to_arrays` described, if any."""
    geometry: Geometry
    if "mask" in arrays:
        inside, affine = arrays["mask"].astype(bool), arrays["affine"].reshape(4, 4)
        geometry = Volume(int(inside.sum()), inside, affine, int(arrays["space"]))
    elif "cifti" in arrays:
        from nibabel.cifti2.cifti2 import Cifti2Image

        axis = Cifti2Image.from_bytes(arrays["cifti"].tobytes()).header.get_axis(1)
        geometry = Grayordinates(len(axis), axis)
    elif "n_columns" in arrays:
        geometry = Geometry(int(arrays["n_columns"]))
    else:
        return None
    if geometry.size != size:
        raise InputError(f"it is damaged: it places {geometry.size:,} of {size:,} regions.")
    return geometry
