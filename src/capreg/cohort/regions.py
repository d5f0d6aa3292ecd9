"""Line up the regions of one scan, or of new subjects, with a cohort's."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.errors import InputError
from capreg.files.labels import distinct, is_counter, label_key

Labels = tuple[str, ...]


class RegionOrder:
    """The regions of a cohort: those of its usual scan, then any that only other scans have."""

    def __init__(self, sample: Sequence[tuple[Labels | None, int]]) -> None:
        self.width = Counter(width for _, width in sample).most_common(1)[0][0]
        usual = Counter(labels for labels, width in sample if labels and width == self.width)
        self.labels = list(distinct(usual.most_common(1)[0][0])) if usual else []
        self._is_counter = is_counter(self.labels)
        self._places = {label_key(label): i for i, label in enumerate(self.labels)}

    @property
    def size(self) -> int:
        return max(self.width, len(self.labels))

    def place(self, labels: Labels | None, width: int) -> Ints | None:
        """Where a scan's regions go, or None if they are the usual ones in the usual order."""
        keys, counts = _keys(labels) if labels else ((), True)
        if not keys or not self.labels or (counts and self._is_counter):
            if width != self.width:
                raise InputError(f"{width} unlabelled regions")
            return None
        if 2 * sum(key in self._places for key in keys) <= max(width, self.width):
            raise InputError(f"{width} regions with other labels")
        for key, label in zip(keys, _distinct(labels), strict=True):
            if key not in self._places:
                self._places[key] = len(self.labels)
                self.labels.append(label)
        places = [self._places[key] for key in keys]
        return None if places == list(range(self.width)) else np.array(places)


_distinct = lru_cache(maxsize=16)(distinct)


@lru_cache(maxsize=16)
def _keys(labels: Labels) -> tuple[Labels, bool]:
    return tuple(map(label_key, _distinct(labels))), is_counter(labels)


def locate(labels: Labels | None, width: int, wanted: pd.Index, original: pd.Index) -> Ints:
    """The positions, among `width` new regions, of those that a model was fitted on.

    `original` is what the training files held before any region was dropped.
    """
    if not labels and len(original) == width:
        return original.get_indexer(wanted)  # comparing a million voxels as text would be slow
    keys = [label_key(region) for region in wanted]
    before = [label_key(region) for region in original]
    if labels and not (is_counter(labels) and is_counter(before)):
        places = {label_key(label): i for i, label in enumerate(labels)}
        absent = [str(x) for x, key in zip(wanted, keys, strict=True) if key not in places]
        if not absent:
            return np.array([places[key] for key in keys])
        if not is_counter(before) and not is_counter(labels):
            raise InputError(
                f"The new data lack {len(absent)} of the model's {len(keys)} regions, such as "
                f"{absent[0]!r}. Use the same atlas as for the fit."
            )
    if width == len(before):
        places = {key: i for i, key in enumerate(before)}
        return np.array([places[key] for key in keys])
    if width == len(keys):
        return np.arange(width)
    raise InputError(
        f"The new data have {width} regions and the model's had {len(before)}, with no labels "
        "in common to align them. Use the same atlas as for the fit."
    )
