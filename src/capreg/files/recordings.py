"""Read EEG and MEG recordings and epochs, through MNE."""

import re
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.scan import Scan
from capreg.files.tables import read_table
from capreg.messages import listing

SUFFIX = r"\.(fif(\.gz)?|[ebg]df|[va]hdr|set|cnt|eeg|nxe|cdt|nedf|lay|ns3|sqd|con|ds|mff|mefd)"

_NAME = re.compile(rf".+{SUFFIX}", re.IGNORECASE)
_FOLDERS = (".ds", ".mff", ".mefd")
_COMPANION = re.compile(
    r".*(\.(vmrk|amrk|fdt)|_(channels|electrodes|scans)\.tsv|_split-(?!0*1_)\d+_.*\.fif)"
)
# Formats that store no types, such as EDF, call every channel EEG.
_NOT_BRAIN = re.compile(r"(eeg )?([hvlr]?eog|e[ckm]g|resp|trig|status|marker|event)", re.IGNORECASE)
_BAD = re.compile(r"(.*/)?bad", re.IGNORECASE)
_JOIN = re.compile(r"(.*/)?(edge|boundary)|new segment", re.IGNORECASE)
_ONE_AT_A_TIME = threading.Lock()  # MNE changes the process's log level and warning filters


def has_mne() -> bool:
    """Whether the optional package is installed."""
    return find_spec("mne") is not None


def is_recording(path: Path) -> bool:
    """Whether a file, or a folder such as CTF's, is named like a recording."""
    return bool(_NAME.fullmatch(path.name)) and (path.suffix in _FOLDERS or not path.is_dir())


def is_companion(path: Path) -> bool:
    """Whether a file is a part of another recording, which is read along with that."""
    name = path.name
    main = re.sub(r"\.eeg$", ".vhdr", re.sub(r"(?<=raw|epo|eeg|meg|sss)-\d+(?=\.fif)", "", name))
    return bool(_COMPANION.fullmatch(name)) or (main != name and path.with_name(main).exists())


def require_mne(path: Path) -> None:
    """Refuse a recording if the package that reads it is absent."""
    if not has_mne():
        raise InputError(f"Reading {path} needs MNE. Install it with: pip install 'capreg[eeg]'")


def read_recording(path: Path, channel_type: str | None) -> Scan:
    """One type of channel, with zeros for a bad channel and NaN in a bad segment."""
    import mne

    path.stat()  # MNE's own error for an absent file would be taken for damage
    with _ONE_AT_A_TIME, mne.use_log_level("error"):
        data = _open(path)
        listed = _sidecar(path, "channels", ["name", "type", "status"]).set_index("name")
        names, kind = _choose(data, listed["type"], channel_type)
        bad = {*data.info["bads"], *listed.index[listed["status"].str.casefold() == "bad"]}
        data.info["bads"] = [x for x in data.ch_names if x in bad]  # or a projector spreads them
        values = data.apply_proj().get_data([data.ch_names.index(name) for name in names])
    values[..., [name in bad for name in names], :] = 0
    runs, rate = None, float(data.info["sfreq"])
    if values.ndim == 3:
        runs = np.arange(len(values)).repeat(values.shape[2])
        series = np.concatenate(values.swapaxes(1, 2))
    else:
        series = _blank_bad(values.T, data, path)
    notes = [f"Read {kind} channels at {rate:g} Hz. One that is marked bad counts as missing."]
    if others := [name for name in data.ch_names if name not in names]:
        notes.append(f"Left out these channels, which are not {kind}: {listing(others)}.")
    return Scan(str(path), series, None, names, "rows", runs=runs, rate=rate, notes=tuple(notes))


def _open(path: Path) -> Any:
    """Only its content says whether a FIF or EEGLAB file is continuous."""
    import mne

    try:
        return mne.io.read_raw(path, preload=True)
    except (ValueError, TypeError) as error:
        if ".fif" in path.suffixes and "No raw data" in str(error):
            return mne.read_epochs(path)
        if path.suffix.lower() == ".set" and "trials" in str(error):
            return mne.read_epochs_eeglab(path)
        raise


def _sidecar(path: Path, kind: str, columns: list[str]) -> pd.DataFrame:
    """These columns of the BIDS table beside a recording, with no rows if there is none."""
    name = re.sub(r"(_split-\d+)?_(i?eeg|meg)\..*", f"_{kind}.tsv", path.name)
    beside = path.with_name(name)
    has_rows = name != path.name and beside.exists() and b"\n" in beside.read_bytes().strip()
    table = read_table(beside) if has_rows else pd.DataFrame()
    return table.reindex(columns=columns).fillna("n/a").astype(str)


def _choose(data: Any, listed: pd.Series, wanted: str | None) -> tuple[tuple[str, ...], str]:
    """The names of the data channels of one type, and that type. `listed` has BIDS's types."""
    measured = set(data.get_channel_types(only_data_chs=True)) - {"ref_meg"}
    groups: dict[str, list[str]] = {}
    for name, kind in zip(data.ch_names, data.get_channel_types(), strict=True):
        if kind == "eeg":
            kind = "other" if _NOT_BRAIN.match(name) else kind
            kind = listed.get(name, "n/a").casefold().replace("n/a", kind)
        if kind in measured | {"ecog", "seeg", "dbs"}:
            groups.setdefault(kind, []).append(name)
    if wanted is None and len(groups) == 1:
        (wanted,) = groups
    if wanted is None or wanted not in groups:
        found = listing(f"{len(names)} {kind}" for kind, names in groups.items())
        why = f"none is {wanted}" if wanted else "types with different units cannot be pooled"
        raise InputError(
            f"its data channels are {found}, and {why}. Choose one type with channel_type "
            "(--channel-type)."
            if groups
            else "it has no EEG or MEG channel."
        )
    return tuple(groups[wanted]), wanted


def _blank_bad(series: Floats, raw: Any, path: Path) -> Floats:
    """(T, p) series with NaN in bad segments, and at each join so that no filter crosses it."""
    marks = raw.annotations
    spans = [*zip(marks.onset - raw.first_time, marks.duration, marks.description, strict=True)]
    spans += _sidecar(path, "events", ["onset", "duration", "trial_type"]).to_numpy().tolist()
    for onset, duration, text in spans:
        if (is_bad := _BAD.match(text)) or (_JOIN.match(text) and float(onset) > 0):
            seconds = float(duration) if is_bad and duration != "n/a" else 0
            start, stop = (round((float(onset) + x) * raw.info["sfreq"]) for x in (0, seconds))
            series[max(start, 0) : max(stop, start + 1, 0)] = np.nan
    return series
