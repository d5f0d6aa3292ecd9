"""Tell apart the files that together make an atlas."""

import os
from typing import Any, NamedTuple

from capreg.errors import InputError
from capreg.messages import listing
from capreg.present.atlas.scalp import is_montage_name

_SUFFIXES = {
    "image": ".nii .nii.gz .mgz .img .hdr",
    "surface": ".gii .gii.gz",
    "montage": ".fif .fif.gz .loc .locs .eloc .sfp .elc .elp .csd .bvef",
}
_ATTRIBUTES = {"image": "dataobj", "surface": "darrays", "montage": "ch_names"}


class Sources(NamedTuple):
    """A path or an object of each kind, or None."""

    table: Any
    image: Any
    montage: Any
    surfaces: list[Any]

    @classmethod
    def of(cls, given: Any) -> "Sources":
        """From None, one source or a list of them. A list of rows is one table."""
        is_list = isinstance(given, list | tuple) and not any(map(_is_row, given))
        sources = [x for x in (given if is_list else [given]) if x is not None]
        kinds: dict[str, list[Any]] = {kind: [] for kind in ("table", *_SUFFIXES)}
        for source in sources:
            kinds[_kind(source)].append(source)
        surfaces = kinds.pop("surface")
        for kind, found in kinds.items():
            if len(found) > 1:
                names = listing(x if _is_path(x) else type(x).__name__ for x in found)
                raise InputError(f"The atlas has {len(found)} {kind}s ({names}). Give one.")
        table, image, montage = (found[0] if found else None for found in kinds.values())
        return cls(table, image, montage, surfaces)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", None) == 1


def _kind(source: Any) -> str:
    if not _is_path(source):
        return next((kind for kind, x in _ATTRIBUTES.items() if hasattr(source, x)), "table")
    for kind, suffixes in _SUFFIXES.items():
        if str(source).lower().endswith(tuple(suffixes.split())):
            return kind
    return "montage" if is_montage_name(source) else "table"
