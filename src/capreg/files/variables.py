"""Pick the scans out of a file's named arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.conn import conn_matrices, conn_series, holds_conn_series
from capreg.files.labels import label_key, role
from capreg.files.scan import Scan, is_matrix, vector_sizes
from capreg.messages import listing

_REGION_NAMES = ("regions", "labels", "region_names", "roi_names", "ch_names")


def scans_in(
    name: str, arrays: dict[str, Any], variable: str | None, subject_axis: str
) -> list[Scan]:
    """Pick the scans out of a file's named arrays: one, a stack of them, or one for each name."""
    if variable in (None, "data") and holds_conn_series(arrays):
        return [conn_series(name, arrays)]
    if variable in (None, "Z") and {"Z", "names"} <= arrays.keys():
        arrays = conn_matrices(arrays)
    data = {key: array for key, array in arrays.items() if _holds_scans(array)}
    if not data or (variable and variable not in data):
        data |= {key: array[None] for key, array in arrays.items() if _is_vector(array)}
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
    elif len(data) == 1 and _has_row_for_each(next(iter(data.values())), ids):
        parts = [row[None] for array in data.values() for row in array]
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
            np.asarray(part),
            row_labels=regions if regions and part.shape[0] in (1, len(regions)) else None,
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


def _is_vector(array: Any) -> bool:
    return _is_real(array, 1) and bool(vector_sizes(array.size)) and array.dtype.kind == "f"


def _has_row_for_each(array: Any, ids: tuple[str, ...] | None) -> bool:
    """Whether an array has a row for each id, and that could be a matrix as a vector."""
    return len(array) == len(ids or ()) and bool(vector_sizes(array.shape[1]))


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
