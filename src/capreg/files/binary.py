"""Parse NumPy, MATLAB and CIFTI files. No pickle is ever loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.labels import label_key, role
from capreg.files.scan import Scan
from capreg.messages import listing

_REGION_NAMES = ("regions", "labels", "region_names", "roi_names", "ch_names")


def load_numpy(path: Path) -> dict[str, Any]:
    """The arrays of a .npy or .npz file, by name."""
    try:
        if path.suffix.lower() == ".npy":
            return {path.stem: np.lib.format.open_memmap(path, mode="r")}
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return dict(archive)
    except ValueError as error:
        if "object" not in str(error).casefold():
            raise
    raise InputError(
        "it holds pickled Python objects, which could run code. Save plain arrays: "
        "numpy.savez(path, **series_by_id), with any labels as numpy.array(labels, dtype=str)."
    )


def load_matlab(path: Path) -> dict[str, Any]:
    """The variables of a .mat file by name, with the fields of a struct as `name.field`."""
    from scipy.io import loadmat

    try:
        with path.open("rb") as file:
            variables = loadmat(file, simplify_cells=True)
    except NotImplementedError:
        raise InputError("it is a MATLAB 7.3 file. Save it again with save(..., '-v7').") from None
    found = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            found.update({f"{name}.{field}": item for field, item in value.items()})
        elif not name.startswith("__"):
            found[name] = value
    return found


def scans_in(
    name: str, arrays: dict[str, Any], variable: str | None, subject_axis: str
) -> list[Scan]:
    """Pick the scans out of a file's named arrays: one, a stack of them, or one for each name."""
    arrays = {key: np.asarray(value) for key, value in arrays.items()}
    data = {key: array for key, array in arrays.items() if _holds_scans(array)}
    if variable is not None:
        if variable not in data:
            raise InputError(f"it has no array {variable!r}, only {listing(data) or 'vectors'}.")
        data = {variable: data[variable]}
    if not data:
        raise InputError("it holds no array of real numbers with two or three dimensions.")
    extras = {key: array.ravel() for key, array in arrays.items() if array.ndim < 2}
    regions = _texts(extras, _REGION_NAMES)
    ids = _texts(extras, [key for key in extras if role(key.removesuffix("s")) == "subject"])
    visits = _texts(extras, [key for key in extras if role(key.removesuffix("s")) == "visit"])

    stacks = [array for array in data.values() if array.ndim != 2]
    if len(stacks) == 1:
        parts = _unstack(stacks[0], subject_axis, ids)
    elif len(data) == 1:
        parts, ids, visits = list(data.values()), None, None
    elif not stacks and all(any(map(str.isdigit, key)) for key in data):
        parts = list(data.values())
        ids = None if all(key.startswith("arr_") for key in data) else tuple(data)
    else:
        raise InputError(f"it holds {listing(data)}. Choose one with variable (--variable).")

    lengths = extras.get("n_samples")
    for what, labels in (("ids", ids), ("visits", visits)):
        if labels is not None and len(labels) != len(parts):
            raise InputError(f"it has {len(labels)} {what} for {len(parts)} subjects.")
    if lengths is not None and len(lengths) not in (1, len(parts)):
        raise InputError(f"it has {len(lengths)} values of n_samples for {len(parts)} subjects.")
    return [
        Scan(
            name if len(parts) == 1 else f"{ids[i] if ids else f'subject {i + 1}'} in {name}",
            part,
            row_labels=regions if regions and len(regions) == part.shape[0] else None,
            column_labels=regions if regions and len(regions) == part.shape[1] else None,
            subject=ids[i] if ids else None,
            visit=visits[i] if visits else None,
            n_samples=None if lengths is None else float(lengths[i % len(lengths)]),
        )
        for i, part in enumerate(parts)
    ]


def _holds_scans(array: Any) -> bool:
    if array.dtype == object:  # a MATLAB cell array
        return array.ndim == 1 and array.size > 0 and all(_is_real(cell, 2) for cell in array)
    return _is_real(array, 2) or _is_real(array, 3)


def _is_real(array: Any, ndim: int) -> bool:
    return np.ndim(array) == ndim and array.dtype.kind in "fiu" and array.size > 0


def _texts(extras: dict[str, Any], names: Sequence[str]) -> tuple[str, ...] | None:
    for key, array in extras.items():
        if key in names or label_key(key) in names:
            items = array.astype(str) if array.dtype.kind == "S" else array
            return tuple(str(item).strip().removesuffix(".0") for item in items)
    return None


def _unstack(stack: Any, subject_axis: str, ids: tuple[str, ...] | None) -> list[Floats]:
    """Split a stack along its subjects, which symmetry or the ids may locate."""
    if stack.ndim == 1:
        return list(stack)
    stacks = {"first": stack, "last": np.moveaxis(stack, -1, 0)}
    symmetric = [axis for axis, parts in stacks.items() if is_matrix(parts[0])]
    counted = [axis for axis, parts in stacks.items() if ids and len(parts) == len(ids)]
    settled = symmetric if len(symmetric) == 1 else counted
    return list(stacks[settled[0] if len(settled) == 1 else subject_axis])


def is_matrix(values: Floats) -> bool:
    """Whether an array is meant as a matrix: square, and near symmetric or triangular."""
    if values.shape[0] != values.shape[1] or len(values) < 2:
        return False
    stride = 1 + len(values) // 32
    values = values[::stride, ::stride]
    known = np.where(np.isfinite(values), values, 0).astype(np.float64)
    known /= np.abs(known).max() or 1
    if not np.tril(known, -1).any() or not np.triu(known, 1).any():
        return True
    return bool(np.linalg.norm(known - known.T) <= 0.7 * np.linalg.norm(known - known.mean()))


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
    values = np.asarray(image.dataobj)
    return Scan(str(path), values, rows, columns, "rows" if columns else "columns")
