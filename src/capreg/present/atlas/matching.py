"""Pair the entries of an atlas with the regions of a study."""

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.errors import InputError
from capreg.files.labels import distinct, is_counter, label_key
from capreg.messages import count, listing


def match(
    columns: dict[str, list[str]], size: int, regions: pd.Index, all_regions: pd.Index
) -> tuple[Ints, str]:
    """(p,) entries of an atlas of `size`, by a column of labels or else by order, and which."""
    in_order = {len(regions): np.arange(len(regions))}.get(size)
    if size == len(all_regions):
        in_order = all_regions.get_indexer(regions)
    wanted = [label_key(region) for region in regions]
    is_numbered = is_counter(list(all_regions))
    if is_numbered:  # positions are labels only in an atlas that counts in the same way
        numbers = [str(number) for number in range(1, len(all_regions) + 1)]
        wanted = [numbers[place] for place in all_regions.get_indexer(regions)]
        columns = {
            name: cells
            for name, cells in columns.items()
            if set(cells) == set(numbers)
            or (in_order is None and set(cells) - {"0"} == set(numbers))
        }
    found = {
        name: pd.Index([label_key(x) for x in distinct(cells)]).get_indexer(wanted)
        for name, cells in columns.items()
    }
    best = max(found, key=lambda name: (found[name] >= 0).sum(), default="")
    rows = found.get(best, np.full(len(regions), -1))
    if (known := rows >= 0).all():
        return rows, f"The atlas was matched to the regions by {best!r}."
    if known.mean() > 0.5 and (in_order is None or (rows != in_order)[known].any()):
        raise InputError(f"The atlas has no {best!r} for the regions {listing(regions[~known])}.")
    if in_order is None:
        raise InputError(
            f"The atlas has {count(size, 'region')} and the series have {len(all_regions)}, with "
            f"labels ({listing(all_regions, 3)}) that it does not share. Use the atlas that the "
            "series were made with."
        )
    return in_order, "The atlas was matched to the regions by order."
