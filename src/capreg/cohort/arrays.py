"""Check the lists, dicts, arrays and frames from which a cohort is built in Python."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.cohort.assembly import spread
from capreg.cohort.triangles import settle_folding
from capreg.errors import InputError
from capreg.files.labels import role
from capreg.files.scan import Scan, is_matrix, vector_sizes
from capreg.memory import require_matrices
from capreg.options import Options


def unpack(
    data: Any, ids: Iterable[object] | None, visits: Iterable[object] | None
) -> tuple[Any, tuple[str, ...] | None, tuple[str, ...] | None]:
    """The items of a list, array or dict, with their ids and visits as text."""
    if isinstance(data, Mapping):
        ids, data = list(data) if ids is None else ids, list(data.values())
        if data and all(isinstance(key, tuple) and len(key) == 2 for key in ids):
            ids, visits = zip(*ids, strict=True)
    elif isinstance(data, str | pd.DataFrame) or not np.iterable(data):
        raise InputError("Expected a list, dict or array of subjects. For files, use capreg.read.")
    elif not isinstance(data, np.ndarray):
        data = list(data)
    if not len(data):
        raise InputError("The cohort has no subjects.")
    texts = [None if x is None else tuple(map(str, x)) for x in (ids, visits)]
    return data, texts[0], texts[1]


def as_scan(item: Any, name: str) -> Scan:
    """One array or frame, with its labels."""
    if isinstance(item, pd.DataFrame):  # MNE's frames name each epoch's condition in words
        words = [role(x) == "condition" and y.kind == "O" for x, y in item.dtypes.items()]
        item = item.loc[:, ~np.array(words, bool)]
    try:
        values = np.ma.filled(item.astype(float), np.nan) if np.ma.isMA(item) else np.asarray(item)
        if values.dtype.kind not in "fc":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values of {name} are not an array of numbers ({error}).") from None
    if values.ndim != 2 or not values.size or values.dtype.kind == "c":
        raise InputError(
            f"Each subject needs a two-dimensional array of real numbers, but {name} has "
            f"{values.dtype} of shape {values.shape}."
        )
    if not isinstance(item, pd.DataFrame):
        return Scan(name, values)
    rows, columns = (
        None if isinstance(x, pd.RangeIndex) else tuple(map(str, x)) for x in item.axes
    )
    return Scan(name, values, rows, columns)


def fold_vectors(items: Any, options: Options) -> tuple[Any, list[str]]:
    """The items as (n, p, p) matrices if they are vectors, with a note on how they were read."""
    if np.ndim(items[0]) == 1 and len({np.shape(item) for item in items}) == 1:
        vectors = as_scan(items, "the vectors").values
        if vector_sizes(vectors.shape[1]) and not is_matrix(vectors):
            sample = np.asarray(vectors[spread(len(vectors))], np.float64)
            folding = settle_folding(sample, "Each row", options.triangle, options.fisher_z)
            require_matrices(len(vectors), folding.p)
            return folding.fold(vectors), [folding.describe()]
    if options.triangle:
        raise InputError(
            "triangle is for vectors of p (p - 1) / 2 or p (p + 1) / 2 values, one for each "
            f"subject, but the first subject has shape {np.shape(items[0])}."
        )
    return items, []


def as_stack(array: Any) -> Floats:
    """An (n, p, p) array as C-ordered float64, which is a copy only if it must be."""
    if array.ndim != 3 or array.shape[1] != array.shape[2] or not array.size:
        is_last = array.ndim == 3 and array.shape[0] == array.shape[1]
        advice = "Use numpy.moveaxis(S, -1, 0)" if is_last else "For series, use Cohort.from_series"
        raise InputError(f"Expected matrices of shape (n, p, p), but got {array.shape}. {advice}.")
    if array.dtype.kind not in "fiu":
        raise InputError(f"The matrices must hold real numbers, not {array.dtype}.")
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        require_matrices(*array.shape[:2])
    return np.ascontiguousarray(array, np.float64)
