"""Load the named arrays of NumPy, MATLAB and R files. No pickle is ever loaded."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capreg.errors import InputError


def load_numpy(path: Path) -> dict[str, Any]:
    """The arrays of a .npy or .npz file, by name."""
    try:
        if path.suffix.lower() == ".npy":
            return {path.stem: np.lib.format.open_memmap(path, mode="r")}
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return dict(archive)
    except ValueError as error:
        if "object" not in str(error).casefold():
            raise
    raise InputError(
        "it holds pickled Python objects, which could run code. Save plain arrays: "
        "numpy.savez(path, **series_by_id), with any labels as numpy.array(labels, dtype=str)."
    )


def load_matlab(path: Path) -> dict[str, Any]:
    """The variables of a .mat file by name, with the fields of a struct as `name.field`."""
    from scipy.io import loadmat

    try:
        with path.open("rb") as file:
            return _flatten(loadmat(file, simplify_cells=True))
    except NotImplementedError:  # version 7.3, which is HDF5
        if not find_spec("pymatreader"):
            raise InputError(
                "MATLAB 7.3 files need pymatreader. Install it with pip install 'capreg[matlab]', "
                "or save the file with -v7."
            ) from None
        from pymatreader import read_mat

        return _flatten(read_mat(path))


def load_r(path: Path) -> dict[str, Any]:
    """The objects of an .rda or .rds file by name. A data frame stays one."""
    import rdata

    if path.suffix.lower() == ".rds":
        return _flatten({"data": rdata.read_rds(path, default_encoding="utf8")})
    return _flatten(rdata.read_rda(path, default_encoding="utf8"))


def _flatten(variables: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            found.update({f"{name}.{field}": _as_array(item) for field, item in value.items()})
        elif not name.startswith("__"):
            found[str(name)] = _as_array(value)
    return found


def _as_array(value: Any) -> Any:
    """An array, in which the items of a list stay apart as those of a cell array do."""
    if isinstance(value, list):
        return np.fromiter(value, object, len(value))
    return value if isinstance(value, pd.DataFrame) else np.asarray(value)
