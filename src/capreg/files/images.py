"""Open series of voxels: 4D NIfTI within a mask, and dense CIFTI."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.geometry import Grayordinates, Volume
from capreg.files.opening import naming


def is_dense(path: Path) -> bool:
    """Whether a file is named like a dense CIFTI series."""
    return path.name.lower().endswith(".dtseries.nii")


def is_volume(path: Path) -> bool:
    """Whether a file is named like a NIfTI image."""
    name = path.name.lower()
    is_cifti = name.endswith((".dtseries.nii", ".ptseries.nii", ".pconn.nii"))
    return name.endswith((".nii", ".nii.gz")) and not is_cifti


def read_mask(source: Any) -> Volume:
    """The non-zero voxels of an image, or of the file at a path."""
    import nibabel

    is_image = hasattr(source, "affine")
    if not is_image and not isinstance(source, str | Path):
        raise InputError(f"mask must be a path or a nibabel image; got {type(source).__name__}.")
    path = Path("the mask" if is_image else source).expanduser()
    with naming(path):
        image = source if is_image else _load(path)
        values = np.nan_to_num(np.asarray(nibabel.squeeze_image(image).dataobj))
        if values.ndim != 3:
            raise InputError(f"a mask has three dimensions, and this has {values.ndim}.")
        inside = values != 0
        if not inside.any():
            raise InputError("the mask is empty.")
        if np.ptp(values[inside]) and np.abs(values - values.round()).max() > 1e-3:
            raise InputError("it has fractions, so its edge is unclear. Threshold it to 0 and 1.")
        space = int(image.header.get("sform_code", 0) or image.header.get("qform_code", 0))
    return Volume(int(inside.sum()), inside, np.array(image.affine), space)


def read_grayordinates(path: Path) -> Grayordinates:
    """The layout of a dense CIFTI series."""
    with naming(path):
        axis = _dense_axis(_load(path))
    return Grayordinates(len(axis), axis)


@dataclass(frozen=True)
class Images:
    """Opens files that must share a geometry."""

    geometry: Volume | Grayordinates
    labels = None

    @property
    def width(self) -> int:
        return self.geometry.size

    def inspect(self, path: Path) -> tuple[int, np.dtype[Any]]:
        """A file's length and type, from its header, which is checked against the geometry."""
        with naming(path):
            image = _load(path)
            if isinstance(self.geometry, Volume):
                length = self._check_volumes(image, self.geometry)
            elif _dense_axis(image) == self.geometry.axis:
                length = image.shape[0]
            else:
                raise InputError("its grayordinates are not those of the first file.")
            dtype = image.get_data_dtype()
            if dtype.kind not in "fiu":
                raise InputError(f"it holds {dtype} values, not real numbers.")
            size = image.dataobj.offset + dtype.itemsize * int(np.prod(image.shape))
            if path.suffix.lower() != ".gz" and path.stat().st_size < size:
                raise InputError("it is shorter than its header says. Check that it is complete.")
        return length, dtype

    def load(self, path: Path, dtype: np.dtype[Any]) -> Floats:
        """(T, p) series. A volume of zeros is how images mark censoring, so it becomes NaN."""
        with naming(path):
            stored = _load(path).dataobj
            if isinstance(self.geometry, Volume):
                series = _masked(path, stored, self.geometry, dtype)
            else:
                series = np.asarray(stored)
        suspects = np.flatnonzero(~series[:, :: 1 + series.shape[1] // 100].any(axis=1))
        if blank := [time for time in suspects if not series[time].any()]:
            series = np.asarray(series, dtype)  # a mapped file is copied on writing, not changed
            series[blank] = np.nan
        return series

    @staticmethod
    def _check_volumes(image: Any, mask: Volume) -> int:
        if len(image.shape) != 4 or not hasattr(image, "affine"):
            raise InputError(
                f"its shape is {image.shape}, and a series of volumes has four dimensions. Narrow "
                "the pattern to leave it out."
            )
        if difference := mask.difference(image.shape[:3], image.affine):
            raise InputError(
                f"it is not on the mask's grid: {difference}. Resample the images and the mask to "
                "one space."
            )
        return image.shape[3]


def _load(path: Path) -> Any:
    import nibabel

    path.stat()  # nibabel's own error for an absent file gives no reason
    return nibabel.load(path)


def _dense_axis(image: Any) -> Any:
    from nibabel.cifti2.cifti2_axes import BrainModelAxis

    is_cifti = hasattr(image, "nifti_header") and len(image.shape) == 2
    if not is_cifti or not isinstance(axis := image.header.get_axis(1), BrainModelAxis):
        raise InputError("it is not a dense CIFTI series.")
    return axis


def _masked(path: Path, stored: Any, mask: Volume, dtype: np.dtype[Any]) -> Floats:
    """Read a volume at a time, so that only the voxels in the mask are ever held."""
    from nibabel.openers import ImageOpener

    series = np.empty((stored.shape[3], mask.size), dtype)
    size = mask.inside.size * stored.dtype.itemsize
    with ImageOpener(str(path)) as file:
        file.seek(stored.offset)
        for row in series:
            row[:] = np.frombuffer(file.read(size), stored.dtype, mask.inside.size)[mask.offsets]
        file.read(1)  # gzip verifies its checksum on reaching the end
    if (stored.slope, stored.inter) != (1, 0):
        series *= stored.slope
        series += stored.inter
    return series
