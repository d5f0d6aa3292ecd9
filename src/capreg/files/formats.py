"""Choose the parser for a file."""

from dataclasses import dataclass
from pathlib import Path

from capreg.errors import InputError
from capreg.files.binary import load_matlab, load_numpy, read_cifti, scans_in
from capreg.files.opening import naming
from capreg.files.scan import Scan
from capreg.files.text import read_delimited


@dataclass(frozen=True)
class Parser:
    """Reads files, given the user's answers to what a file may leave open."""

    variable: str | None = None
    subject_axis: str | None = None
    id_column: str | None = None
    visit_column: str | None = None

    def one(self, source: Path | Scan) -> Scan:
        """The only scan in a file, or a scan that has been read already."""
        scan, *others = [source] if isinstance(source, Scan) else self(source)
        if others:
            raise InputError(f"{source} holds many scans, among files that hold one.")
        return scan

    def __call__(self, path: Path) -> list[Scan]:
        """The scans in a file: usually one, or a whole cohort's."""
        name = path.name.lower()
        with naming(path):
            if name.endswith((".npy", ".npz")):
                axis = self.subject_axis or "first"
                return scans_in(str(path), load_numpy(path), self.variable, axis)
            if name.endswith(".mat"):
                axis = self.subject_axis or "last"
                return scans_in(str(path), load_matlab(path), self.variable, axis)
            if name.endswith((".ptseries.nii", ".pconn.nii")):
                return [read_cifti(path)]
            if name.endswith((".nii", ".nii.gz")):
                raise InputError("it is an image of voxels or vertices, not of parcels.")
            if name.endswith((".pkl", ".pickle", ".joblib")):
                raise InputError("a pickle could run code. Save the arrays as .npy or .npz.")
            if name.endswith((".xlsx", ".xls")):
                raise InputError("series are not read from workbooks. Save the sheet as CSV.")
            return read_delimited(path, self.id_column, self.visit_column)
