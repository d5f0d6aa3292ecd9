"""Turn what a user puts in square brackets into positions in a cohort."""

from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.errors import InputError
from capreg.messages import count, listing, nearest


def positions(key: Any, n: int, ids: tuple[str, ...] | None) -> Ints:
    """The positions, among n observations, that a mask, ids, positions or a slice choose."""
    if isinstance(key, pd.Series) and key.dtype.kind == "b" and ids:
        key = _aligned(key, ids)
    if isinstance(key, slice):
        items: list[Any] = list(range(n)[key])
    else:
        items = [key] if isinstance(key, str) or not np.iterable(key) else list(key)
    if all(isinstance(item, bool | np.bool_) for item in items):
        if items and len(items) != n:
            raise InputError(f"The mask has {count(len(items), 'value')} for {count(n, 'scan')}.")
        chosen: Ints = np.flatnonzero(items)
    elif all(isinstance(item, str) for item in items):
        chosen = _by_id(items, ids)
    elif all(isinstance(item, int | np.integer) for item in items):
        if outside := [item for item in items if not -n <= item < n]:
            raise InputError(
                f"The cohort has {count(n, 'scan')}, so it has no position {outside[0]}. Whole "
                "numbers are positions from 0; give ids as text."
            )
        chosen = np.array(items) % n
    else:
        raise InputError(
            "Choose from a cohort with a mask of True and False, ids as text, positions or a "
            f"slice; got {listing(map(repr, items), 3)}."
        )
    if not chosen.size:
        raise InputError("That choice leaves no scan in the cohort.")
    return chosen


def _aligned(mask: pd.Series, ids: tuple[str, ...]) -> pd.Series:
    """A mask in the order of the ids, unless its index only numbers the rows or lists visits."""
    labels = mask.index.map(str)
    if labels.is_unique and set(ids) <= set(labels):
        return mask.set_axis(labels)[list(ids)]
    is_numbered = mask.index.name is None and mask.index.dtype.kind == "i"
    if is_numbered or mask.index.nlevels > 1 or tuple(labels) == ids:
        return mask
    raise InputError(
        f"The mask is indexed by {listing(labels, 3)}, and the cohort's ids are {listing(ids, 3)}. "
        "Index it by those ids, or pass mask.to_numpy() if it is in the cohort's order."
    )


def _by_id(wanted: list[str], ids: tuple[str, ...] | None) -> Ints:
    if ids is None:
        raise InputError("This cohort has no ids. Choose from it with a mask or with positions.")
    places: dict[str, list[int]] = {}
    for place, name in enumerate(ids):
        places.setdefault(name, []).append(place)
    if absent := [name for name in wanted if name not in places]:
        close = nearest(absent[0], places)
        advice = f"Did you mean {close}?" if close else f"Its ids are {listing(places, 3)}."
        raise InputError(f"The cohort has no subject {listing(absent)}. {advice}")
    return np.array([place for name in dict.fromkeys(wanted) for place in places[name]])
