"""Open images: 4D NIfTI within a mask, and dense or parcellated CIFTI."""

import gzip
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.geometry import Grayordinates, Volume
from capreg.files.opening import naming, require_plausible
from capreg.files.outliers import blank_flagged, find_flags
from capreg.files.scan import Scan

_LARGEST = 10**9  # bytes that a compressed image may hold, however small it is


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
        image = source if is_image else load_image(path)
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


def read_cifti(path: Path) -> Scan:
    """Read parcel series (.ptseries.nii) or a parcel matrix (.pconn.nii)."""
    from nibabel.cifti2.cifti2 import Cifti2Image
    from nibabel.cifti2.cifti2_axes import ParcelsAxis

    image = Cifti2Image.from_bytes(path.read_bytes())
    rows, columns = (
        tuple(map(str, axis.name)) if isinstance(axis, ParcelsAxis) else None
        for axis in map(image.header.get_axis, (0, 1))
    )
    if rows is None and columns is None:
        raise InputError("it has no parcels.")
    values = _restore_zeros(np.asarray(image.dataobj), image.dataobj)
    return Scan(str(path), values, rows, columns, "rows" if columns else "columns")


def read_grayordinates(path: Path) -> Grayordinates:
    """The layout of a dense CIFTI series."""
    with naming(path):
        axis = _dense_axis(load_image(path))
    return Grayordinates(len(axis), axis)


@dataclass(frozen=True)
class Images:
    """Opens files that must share a geometry."""

    geometry: Volume | Grayordinates
    labels = None

    @property
    def width(self) -> int:
        return self.geometry.size

    def inspect(self, path: Path) -> tuple[list[int], np.dtype[Any]]:
        """A file's length and type, from its header, which is checked against the geometry."""
        with naming(path):
            image = load_image(path)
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
        return [length], dtype

    def load(self, path: Path, dtype: np.dtype[Any]) -> list[Floats]:
        """The (T, p) series of a file's one run."""
        flags = find_flags(path)
        with naming(path):
            stored = load_image(path).dataobj
            if isinstance(self.geometry, Volume):
                series = _masked(path, stored, self.geometry, dtype)
            else:
                series = np.asarray(stored)
            return [blank_flagged(_restore_zeros(series, stored), flags)]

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


def load_image(path: Path) -> Any:
    """Open an image, unless it is compressed and would expand beyond the limit."""
    import nibabel

    path.stat()  # nibabel's own error for an absent file gives no reason
    if path.suffix.lower() != ".gz":
        image: Any = nibabel.load(path)
        if path.suffix.lower() == ".mgz":  # FreeSurfer's format is always compressed
            size = image.get_data_dtype().itemsize * prod(map(int, image.shape))
            require_plausible(path, size, _LARGEST)
        return image
    with gzip.open(path) as file:  # nibabel would read all that lies before the values
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = nibabel.Nifti2Header if start[4:7] == b"n+2" else nibabel.Nifti1Header
    header = kind(start[: kind.sizeof_hdr], check=False)
    size = header.get_data_dtype().itemsize * prod(header.get_data_shape())
    require_plausible(path, header.get_data_offset() + size, _LARGEST)
    return nibabel.load(path)


def _restore_zeros(series: Floats, stored: Any) -> Floats:
    """Scaled integers store a volume of zeros as one value that is within a step of zero."""
    if stored.dtype.kind in "iu" and stored.inter:
        for time in np.flatnonzero(np.abs(series[:, 0]) <= abs(stored.slope)):
            if not np.ptp(series[time]):
                series[time] = 0
    return series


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
