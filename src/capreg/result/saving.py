"""A model without its subjects, and its file: NumPy arrays and JSON in one .npz archive."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capreg.analysis.norms import Norms
from capreg.arrays import Floats
from capreg.cohort.bands import parse_bands
from capreg.design.encoder import Encoder
from capreg.errors import InputError
from capreg.files.geometry import Geometry, from_arrays
from capreg.files.opening import naming
from capreg.messages import count
from capreg.options import Options, Stage
from capreg.output import write_file
from capreg.result.model import Model
from capreg.result.questions import Questions
from capreg.solver.components import Components

FORMAT, VERSION = "capreg model", 2

_ARRAYS = ("directions", "patterns", "coefficients", "objective", "dfd", "converged")
_OF_A_FIT = ("analysis", "report", "connectivity", "networks")
_MOST_EXPANSION = 100  # we do not compress, so a file that unpacks to far more is not a model


class NeedsSubjectsError(InputError, AttributeError):
    """A saved model was asked for something that only the training data can give."""


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel(Model):
    """What `capreg.load` returns: a fit's tables and findings, with nothing about any subject.

    Anything that needs the subjects, such as `scores`, `stability` or `report`, raises
    `InputError`. The plots `patterns`, `networks`, `brain`, `image`, `dfd` and `replication` accept
    a saved model.
    """

    text: str
    tables: Mapping[str, pd.DataFrame]
    calibration: Norms | None
    training_marks: Floats

    @property
    def marks(self) -> Floats:
        """The digits of the scores by which `replicate` recognises the training scans."""
        return self.training_marks

    @cached_property
    def norms(self) -> Norms | None:
        """The mean and spread of new subjects' scores, or None if the sample was too small."""
        return self.calibration

    def summary(self) -> str:
        """Give the fit's summary, without the names of subjects.

        Returns
        -------
        str
            The text as it was saved.
        """
        return self.text

    def test(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Give the fit's permutation test.

        Parameters
        ----------
        *arguments, **options
            Any argument is refused, because another result would need the training data.

        Returns
        -------
        DataFrame
            The table of `Fit.test`, as it was saved.
        """
        return self._table("test", bool(arguments or options))

    def overall(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Give the fit's tests of the whole matrices.

        Parameters
        ----------
        *arguments, **options
            Any argument is refused, because another result would need the training data.

        Returns
        -------
        DataFrame
            The table of `Fit.overall`, as it was saved.
        """
        return self._table("overall", bool(arguments or options))

    def effects(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Give the fit's held-out effects.

        Parameters
        ----------
        *arguments, **options
            Any argument is refused, because another result would need the training data.

        Returns
        -------
        DataFrame
            The table of `Fit.effects`, as it was saved.
        """
        return self._table("effects", bool(arguments or options))

    def save(self, path: str | Path) -> Path:
        """Write the model, whole or not at all.

        Parameters
        ----------
        path : str or Path
            Where to write the file.

        Returns
        -------
        Path
            The file that was written.
        """
        return write_file(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        """Encode the model without writing it.

        Returns
        -------
        bytes
            The content of the model's file.
        """
        arrays = {name: getattr(self.components, name) for name in _ARRAYS}
        arrays["marks"] = self.marks
        for name in ("regions", "all_regions"):
            arrays[name] = np.array(getattr(self, name).tolist())
        if self.sets is not None:
            arrays["sets"] = self.sets
        if self.geometry:
            arrays |= self.geometry.to_arrays()
        if self.norms is not None:
            arrays |= {f"norm_{name}": array for name, array in vars(self.norms).items()}
        header = {
            "format": FORMAT,
            "version": VERSION,
            "design": json.loads(self.encoder.to_json()),
            "standardize": self.standardize,
            "within": self.within,
            "band": self.band and [self.band.low, self.band.high],
            "summary": self.text,
            "tables": {name: table.to_dict("tight") for name, table in self.tables.items()},
        }
        buffer = io.BytesIO()
        np.savez(buffer, header=json.dumps(header), **arrays)
        return buffer.getvalue()

    def __repr__(self) -> str:
        noun = (self.geometry or Geometry).noun
        sizes = count(self.n_components, "component"), count(len(self.regions), noun)
        return f"<SavedModel: {', '.join(sizes)}>"

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in (*dir(Questions), *_OF_A_FIT):
            raise NeedsSubjectsError(
                f"This needs the training data ({name}), which a saved model does not hold. Fit "
                "again, or use transform, deviations or replicate on new subjects."
            )
        raise AttributeError(f"A saved model has no attribute {name!r}")

    def _table(self, name: str, is_varied: bool) -> pd.DataFrame:
        if is_varied or name not in self.tables:
            held = "only the result with the fit's own options" if is_varied else "no such result"
            raise NeedsSubjectsError(
                f"Running {name}() needs the training data, and this saved model holds {held}."
            )
        return self.tables[name].copy()


def read_model(path: Path) -> SavedModel:
    """Read a model's file, or refuse it with the reason."""
    with naming(path), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise InputError("it is truncated, or is not a capreg model.")
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            unpacked = sum(entry.file_size for entry in archive.zip.infolist())
            if unpacked > _MOST_EXPANSION * path.stat().st_size:
                raise InputError(f"it unpacks to {unpacked:,} bytes, so is not a capreg model.")
            header = json.loads(archive["header"].item()) if "header" in archive else {}
            if header.get("format") != FORMAT:
                raise InputError("it is not a capreg model.")
            if header["version"] not in range(1, VERSION + 1):
                raise InputError(
                    f"it has format version {header['version']}, and this capreg reads up to "
                    f"{VERSION}. Install a newer capreg."
                )
            arrays = dict(archive)
        if header["version"] == 1:
            _migrate_from_1(header, arrays)
        return _assemble(header, arrays)


def _migrate_from_1(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Version 1 never adjusted for scan length, and kept no marks of its training scans."""
    header["design"]["length_terms"] = []
    arrays["marks"] = np.empty(0)


def _assemble(header: dict[str, Any], arrays: dict[str, Any]) -> SavedModel:
    encoder = Encoder.from_json(json.dumps(header["design"]))
    options = Options.of(Stage.SCREENING, {"standardize": header["standardize"]})
    encoder.try_out()
    k, p = len(arrays["objective"]), len(arrays["regions"])
    by_term = (k, 1 + len(encoder.terms) + len(encoder.adjusted_terms))
    shapes = dict(zip(_ARRAYS, [(k, p), (k, p), by_term, (k,), (k,), (k,)], strict=True))
    shapes["marks"], norms = (arrays["marks"].size,), None
    if "norm_spread" in arrays:
        shapes |= {"norm_coefficients": by_term, "norm_spread": (k,)}
        norms = Norms(arrays["norm_coefficients"], arrays["norm_spread"])
    if (sets := arrays.get("sets")) is not None:
        shapes["sets"], sets = (2, p), sets.astype(bool)
    for name, shape in shapes.items():
        if arrays[name].shape != shape or arrays[name].dtype.kind not in "fb":
            raise InputError(f"it is damaged: {name} should be numbers of shape {shape}.")
    return SavedModel(
        components=Components(variances=np.empty((k, 0)), **{x: arrays[x] for x in _ARRAYS}),
        encoder=encoder,
        regions=pd.Index(arrays["regions"], name="region"),
        all_regions=pd.Index(arrays["all_regions"], name="region"),
        geometry=from_arrays(arrays, len(arrays["all_regions"])),
        standardize=options.standardize,
        within=bool(header["within"]),
        sets=sets,
        band=next(iter(parse_bands(header.get("band"))), None),
        text=str(header["summary"]),
        tables={name: pd.DataFrame.from_dict(x, "tight") for name, x in header["tables"].items()},
        calibration=norms,
        training_marks=arrays["marks"],
    )
