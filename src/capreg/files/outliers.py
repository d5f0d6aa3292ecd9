"""Find the time points that a pipeline kept in a series but flagged in a file beside it."""

from pathlib import Path

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.errors import InputError
from capreg.files.cells import read_text
from capreg.files.opening import naming

# The BIDS entities that name an acquisition. The others name what was derived from it.
_ACQUISITION = ("sub-", "ses-", "task-", "acq-", "ce-", "rec-", "dir-", "run-", "echo-")


def find_flags(path: Path) -> Bools | None:
    """The flags in the `*_outliers.tsv` of this file's acquisition, as XCP-D writes it."""
    if not path.name.startswith("sub-"):
        return None
    parts = [part for part in path.name.split("_")[:-1] if part.startswith(_ACQUISITION)]
    sidecar = path.with_name("_".join([*parts, "outliers.tsv"]))
    if not sidecar.is_file():
        return None
    with naming(sidecar):
        header, *lines = read_text(sidecar).strip().splitlines()
        names = header.split("\t")
        column = names.index("framewise_displacement") if len(names) > 1 else 0
        flags = np.array([line.split("\t")[column] for line in lines], float)
        if not np.isin(flags, (0, 1)).all():
            raise InputError("it should flag each time point with 0 or 1.")
    return flags == 1


def blank_flagged(series: Floats, flags: Bools | None) -> Floats:
    """(T, p) series with NaN at the flagged time points, unless those were removed already."""
    if flags is None or len(series) == (~flags).sum():
        return series
    if len(series) != len(flags):
        raise InputError(
            f"it has {len(series)} time points, but the outliers.tsv beside it lists {len(flags)} "
            f"and flags {flags.sum()}. Move that file away if it is not about this series."
        )
    return np.where(flags[:, None], np.nan, series)
