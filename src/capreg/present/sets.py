"""Find the two sets of regions that a user names."""

import re
from collections.abc import Set
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from capreg.arrays import Bools
from capreg.cohort.cohort import Cohort, require_cohort
from capreg.errors import InputError
from capreg.files.labels import label_key
from capreg.messages import listing
from capreg.present.atlas import Atlas
from capreg.result.outcomes import NEEDS_MATRICES

_RANGE = re.compile(r"(\d+)-(\d+)")


def find_sets(cohort: Cohort, sets: Any, source: Any) -> Bools:
    """(2, p) masks of the cohort's regions. `source` is an atlas or None."""
    require_cohort(cohort)
    if sets is None:
        raise InputError("Name two sets of regions, with sets=(a, b) or --sets A --sets B.")
    if cohort.geometry:
        raise InputError(f"Covariate assisted SVD {NEEDS_MATRICES}")
    regions = cohort.region_index
    atlas = Atlas.match(source, regions, regions, None)
    kinds = [x for x in (regions, atlas.names, atlas.networks) if x is not None]
    keys = np.array([list(map(label_key, labels)) for labels in kinds])
    masks = np.array([_members(x, keys) for x in sets])
    if not masks.any(axis=1).all():
        raise InputError("Each of the two sets needs at least one region.")
    if len(shared := regions[masks.all(axis=0)]):
        raise InputError(f"No region may be in both sets, and these are: {listing(shared)}.")
    return masks


def _members(given: Any, keys: Any) -> Bools:
    entries = list(given) if isinstance(given, Set) else np.array(given, object).ravel().tolist()
    if all(isinstance(x, bool) for x in entries) and len(entries) == keys.shape[1]:
        return np.array(entries)
    members = np.zeros(keys.shape[1], bool)
    for entry in entries:
        if not (found := _matches(label_key(entry), keys)).any():
            networks = (
                f" The networks are {listing(dict.fromkeys(keys[2]))}." if keys[2:].size else ""
            )
            raise InputError(
                f"No region matches {entry!r} in sets. The regions are {listing(keys[1])}."
                + (networks or " To name a network, give an atlas that has them.")
            )
        members |= found
    return members


def _matches(entry: str, keys: Any) -> Bools:
    """A label comes before a name and a network, and all three before a range or a pattern."""
    for labels in keys:
        if entry in labels:
            return labels == entry
    if ends := _RANGE.fullmatch(entry):
        numbers = np.array([int(x) if x.isdecimal() else -1 for x in keys[0]])
        low, high = map(int, ends.groups())
        return (low <= numbers) & (numbers <= high) & (low in numbers and high in numbers)
    return np.array([any(fnmatchcase(x, entry) for x in labels) for labels in keys.T])
