"""Turn the lists, dicts, arrays and frames of a Python user into the fields of a cohort."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.cohort import remarks
from capreg.cohort.assembly import assemble, spread
from capreg.cohort.layout import Layout, contains_matrix
from capreg.cohort.matrices import check_matrices
from capreg.cohort.regions import Labels
from capreg.cohort.sources import Sources
from capreg.cohort.triangles import settle_folding
from capreg.errors import InputError
from capreg.files.labels import distinct, role
from capreg.files.scan import Scan, is_matrix, vector_sizes
from capreg.memory import require_matrices
from capreg.options import Options
from capreg.parallel import SERIAL, Workers


def unpack(
    data: Any, ids: Iterable[object] | None, visits: Iterable[object] | None
) -> tuple[Any, Labels | None, Labels | None]:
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


def series_fields(
    items: Any,
    ids: Labels | None,
    visits: Labels | None,
    regions: Iterable[object] | None,
    options: Options,
) -> dict[str, Any]:
    """The fields of a cohort whose items are each a series, or several runs."""
    scans, owners = [], []
    for i, item in enumerate(items):
        nested = isinstance(item, list | tuple | np.ndarray) and len(item) > 0
        for run in item if nested and np.ndim(item[0]) == 2 else [item]:
            scans.append(_as_scan(run, _name(ids, i)))
            owners.append(i)
    sample = [scans[i] for i in spread(len(scans))]
    if options.time_axis is None and _are_tall([scan.values for scan in sample]):
        options = replace(options, time_axis="rows")
    layout = Layout.of(sample, options)
    if layout.time_axis is None:
        raise InputError("These are matrices, not series. Use Cohort.from_covariances.")
    stack = assemble(scans.__getitem__, owners, sample, layout, workers=SERIAL)
    runs = [[scans[i] for i in members] for members in stack.members]
    shapes = set(stack.run_lengths or ())
    may_be_cut = len(shapes) > 1 or any(len(set(lengths)) > 1 for lengths in shapes)
    return {
        "covariances": stack.covariances,
        "n_samples": stack.n_samples,
        "ids": ids,
        "visits": visits,
        "regions": stack.regions if regions is None else distinct(regions),
        "notes": stack.notes,
        "run_lengths": stack.run_lengths,
        "sources": Sources(runs, layout, stack.order) if may_be_cut else None,
    }


def matrix_fields(
    items: Any,
    ids: Labels | None,
    visits: Labels | None,
    regions: Iterable[object] | None,
    options: Options,
) -> dict[str, Any]:
    """The fields of a cohort whose items are each a matrix, or a vector that lists one."""
    items, notes = _fold_vectors(items, options)
    fisher_z = options.fisher_z
    if isinstance(items, np.ndarray) and items.dtype != object:
        stack, labels = _as_stack(items), None
        stack, precision = check_matrices(
            stack,
            partial(_name, ids),
            fisher_z=fisher_z,
            owned=not np.may_share_memory(stack, items),
            workers=Workers(options.n_jobs, progress=False),
        )
        notes += remarks.on_correlations(stack)
        if ids and len(ids) == len(stack):
            notes += remarks.on_copies(map(remarks.fingerprint, stack), ids)
    else:
        scans = [_as_scan(item, _name(ids, i)) for i, item in enumerate(items)]
        sample, owners = [scans[i] for i in spread(len(scans))], range(len(scans))
        whole = assemble(
            scans.__getitem__, owners, sample, Layout(None), fisher_z=fisher_z, workers=SERIAL
        )
        stack, precision, labels = whole.covariances, whole.precision, whole.regions
        notes += whole.notes
    column = options.n_samples if isinstance(options.n_samples, str) else None
    return {
        "covariances": stack,
        "n_samples": None if column else scan_lengths(options.n_samples, len(stack), ids),
        "ids": ids,
        "visits": visits,
        "regions": labels if regions is None else distinct(regions),
        "precision": precision,
        "notes": tuple(notes),
        "length_column": column,
    }


def scan_lengths(n_samples: Any, n: int, ids: Labels | None = None) -> Floats | None:
    """(n,) lengths from one number, one for each subject, or a mapping from ids."""
    if n_samples is None:
        return None
    if ids and isinstance(n_samples, Mapping | pd.Series):
        by_id = {str(key): length for key, length in n_samples.items()}
        if isinstance(n_samples, Mapping) or by_id.keys() >= set(ids):
            n_samples = [by_id.get(name, np.nan) for name in ids]
    try:
        lengths = np.full(n, np.ravel(n_samples), np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"n_samples must be one number, or one for each of {n} subjects."
        ) from None
    if not 1 <= lengths.min() <= lengths.max() < np.inf:
        bad = np.flatnonzero(~(lengths >= 1) | np.isinf(lengths))[0]
        who = _name(ids, int(bad))
        raise InputError(f"n_samples counts time points, but is {lengths[bad]:g} for {who}.")
    return lengths


def _name(ids: Labels | None, place: int) -> str:
    """The ids have not been counted yet, so there may be too few."""
    return ids[place] if ids and place < len(ids) else f"subject {place + 1}"


def _are_tall(arrays: list[Floats]) -> bool:
    """Whether arrays have one width and more rows than that, and are not padded matrices."""
    is_tall = len({x.shape[1] for x in arrays}) == 1 and all(len(x) > x.shape[1] for x in arrays)
    return is_tall and not all(map(contains_matrix, arrays))


def _as_scan(item: Any, name: str) -> Scan:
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


def _fold_vectors(items: Any, options: Options) -> tuple[Any, list[str]]:
    """The items as (n, p, p) matrices if they are vectors, with a note on how they were read."""
    if np.ndim(items[0]) == 1 and len({np.shape(item) for item in items}) == 1:
        vectors = _as_scan(items, "the vectors").values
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


def _as_stack(array: Any) -> Floats:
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
