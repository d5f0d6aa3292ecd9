"""Choose the parser for a file."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from capreg.errors import InputError
from capreg.files.cells import read_text
from capreg.files.connectomes import BIOBANK, from_biobank, read_netcc
from capreg.files.containers import load_matlab, load_numpy, load_r
from capreg.files.images import read_cifti
from capreg.files.long import Columns, frame_scans
from capreg.files.opening import naming
from capreg.files.outliers import find_flags
from capreg.files.recordings import is_recording, read_recording
from capreg.files.scan import Scan
from capreg.files.text import read_delimited
from capreg.files.variables import scans_in
from capreg.messages import listing


@dataclass(frozen=True)
class Parser:
    """Reads files, given the user's answers to what a file may leave open."""

    variable: str | None = None
    subject_axis: str | None = None
    id_column: str | None = None
    visit_column: str | None = None
    channel_type: str | None = None

    def one(self, source: Path | Scan) -> Scan:
        """The only scan in a file, or a scan that has been read already."""
        scan, *others = [source] if isinstance(source, Scan) else self(source)
        if others:
            raise InputError(f"{source} holds many scans, among files that hold one.")
        return scan

    def __call__(self, path: Path) -> list[Scan]:
        """The scans in a file: usually one, or a whole cohort's."""
        with naming(path):
            scans = self._parse(path)
        flags = find_flags(path) if len(scans) == 1 else None
        return scans if flags is None else [replace(scans[0], flags=flags)]

    def _parse(self, path: Path) -> list[Scan]:
        name = path.name.lower()
        if is_recording(path):
            return [read_recording(path, self.channel_type)]
        if name.endswith((".npy", ".npz")):
            return scans_in(
                str(path), load_numpy(path), self.variable, self.subject_axis or "first"
            )
        if name.endswith(".mat"):
            return scans_in(
                str(path), load_matlab(path), self.variable, self.subject_axis or "last"
            )
        if name.endswith((".rda", ".rdata", ".rds")):
            return self._parse_r(path)
        if name.endswith((".ptseries.nii", ".pconn.nii")):
            return [read_cifti(path)]
        if name.endswith((".nii", ".nii.gz")):
            raise InputError("it is an image of voxels or vertices, not of parcels.")
        if name.endswith((".pkl", ".pickle", ".joblib")):
            raise InputError("a pickle could run code. Save the arrays as .npy or .npz.")
        if name.endswith((".xlsx", ".xls")):
            raise InputError("series are not read from workbooks. Save the sheet as CSV.")
        text = read_text(path)
        if name.endswith(".netcc") or "Number of netcc matrices" in text[:200]:
            return [read_netcc(str(path), text)]
        columns = Columns(self.id_column, self.visit_column, self.variable)
        scans = read_delimited(str(path), text, columns)
        if biobank := BIOBANK.fullmatch(name):
            return [from_biobank(str(path), biobank[1], scans[0].values)]
        return scans

    def _parse_r(self, path: Path) -> list[Scan]:
        """Arrays, or else a long table. `variable` names an object, or that table's values."""
        objects, variable = load_r(path), self.variable
        if variable is not None and isinstance(objects.get(variable), pd.DataFrame):
            objects, variable = {variable: objects[variable]}, None
        arrays = {key: x for key, x in objects.items() if not isinstance(x, pd.DataFrame)}
        if arrays:
            return scans_in(str(path), arrays, variable, self.subject_axis or "last")
        if len(objects) != 1:
            raise InputError(f"it holds {listing(objects)}. Choose one with variable (--variable).")
        columns = Columns(self.id_column, self.visit_column, variable)
        return frame_scans(str(path), next(iter(objects.values())), columns)
