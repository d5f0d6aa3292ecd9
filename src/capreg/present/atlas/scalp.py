"""Where EEG or MEG channels lie on the head, through MNE."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Ints
from capreg.errors import InputError
from capreg.files.labels import label_key
from capreg.files.opening import naming
from capreg.files.recordings import has_mne
from capreg.messages import listing

NEEDS_MNE = "Scalp maps need MNE. Install it with: pip install 'capreg[eeg]'"
_STANDARD = re.compile(r"(fp|af|f|fc|ft|c|t|cp|tp|p|po|o)(z|[1-9]|10)")
_DECORATION = re.compile(r"^eeg[ _-]?(?=[a-z])|[ _-](ref|le|avg|[am][12])$|\.+$")
_RENAMED = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}  # the 10-20 system's older names
_FEWEST = 4  # channels, between which a map can be interpolated


@dataclass(frozen=True, eq=False)
class Scalp:
    """The channels that have a position."""

    places: Ints  # among the regions
    info: Any  # MNE's account of them, in the same order
    note: str

    @classmethod
    def of(cls, source: Any, regions: pd.Index) -> "Scalp":
        """Place the regions by a montage, its name or file, or a recording's `info`.

        With None, the regions' names are looked up in the 10-05 system.
        """
        if not has_mne():
            raise InputError(NEEDS_MNE)
        import mne

        with mne.use_log_level("error"):
            info = _sensors(source)
            known = {_key(name): place for place, name in enumerate(info.ch_names)}
            known |= {old: known[new] for old, new in _RENAMED.items() if new in known}
            found = pd.Series([known.get(_key(name), -1) for name in regions]).drop_duplicates()
            if len(found := found[found >= 0]) < _FEWEST:
                raise InputError(
                    f"The montage places {len(found)} of the channels, too few for a map. It has "
                    f"{listing(info.ch_names, 3)}, and the series have {listing(regions, 3)}."
                )
            info = mne.pick_info(info, found.to_numpy())
        how = "their standard names" if source is None else "the montage"
        note = f"The channels were placed on the scalp by {how}."
        if len(lost := regions.delete(found.index)):
            note += f" The maps leave out those that have no place there: {listing(lost)}."
        return cls(found.index.to_numpy(), info, note)


def are_channels(regions: pd.Index) -> bool:
    """Whether most regions have standard EEG names, from several rows of the cap.

    >>> are_channels(pd.Index(["Fp1", "EEG Cz-REF", "O1.", "O2", "EOG"]))
    True
    >>> are_channels(pd.Index(["C1", "C2", "C3", "C4"]))
    False
    """
    if pd.api.types.is_numeric_dtype(regions):
        return False
    rows = [found[1] for name in set(map(_key, regions)) if (found := _STANDARD.fullmatch(name))]
    return len(rows) >= max(_FEWEST, len(regions) / 2) and len(set(rows)) >= 3


def is_montage_name(source: Any) -> bool:
    """Whether this names one of the montages that come with MNE, such as "biosemi64"."""
    if not isinstance(source, str | Path) or Path(source).exists() or not has_mne():
        return False
    from mne.channels import get_builtin_montages

    return str(source) in get_builtin_montages()


def _key(name: object) -> str:
    return _DECORATION.sub("", label_key(name)).replace(" ", "")


def _sensors(source: Any) -> Any:
    """An `Info` of the channels of one type that have a position."""
    import mne

    if source is None:  # MNE has renamed its montages
        builtin = mne.channels.get_builtin_montages()
        source = "spherical_1005" if "spherical_1005" in builtin else "standard_1005"
    if is_montage_name(source):
        source = mne.channels.make_standard_montage(str(source))
    elif isinstance(source, str | Path):
        with naming(path := Path(source).expanduser()):
            path.stat()  # MNE's own error for an absent file would be taken for damage
            is_recording = ".fif" in path.suffixes
            source = (mne.io.read_info if is_recording else mne.channels.read_custom_montage)(path)
    if isinstance(source, mne.channels.DigMontage):
        source = mne.create_info(source.ch_names, 1, "eeg").set_montage(source)
    info = getattr(source, "info", source)
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    is_placed = np.nan_to_num(positions).any(axis=1)
    # Planar gradiometers share their positions in pairs, so that a signed map of them has no sense.
    types = np.array(info.get_channel_types())
    picks = max((np.flatnonzero(is_placed & (types == x)) for x in ("eeg", "mag")), key=len)
    if not len(picks):
        raise InputError("The montage has no EEG channel or magnetometer with a position.")
    return mne.pick_info(info, picks)
