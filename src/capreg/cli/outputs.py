"""What the commands write: each file by name, and the record of a run."""

import gzip
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import pandas as pd

from capreg.present.atlas import Atlas
from capreg.present.findings import Findings
from capreg.present.sharing import shareable
from capreg.result.result import Result

Outputs = dict[str, pd.DataFrame | str | bytes]
"""What to write, by file name."""

_LIBRARIES = ("capreg", "numpy", "scipy", "pandas", "formulaic")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def tables(result: Result) -> Outputs:
    """The tables of `capreg fit`. One that could not be estimated is left out."""
    findings = Findings.of(result)
    tables = {
        "components.tsv": findings.components,
        "coefficients.tsv": result.coefficients,
        "effects.tsv": findings.effects,
        "total_variance.tsv": findings.total,
        "directions.tsv": result.directions,
        "patterns.tsv": result.patterns,
        "scores.tsv": result.scores,
        "excluded.tsv": result.excluded,
    }
    return {name: table for name, table in tables.items() if table is not None}


def model(result: Result) -> Outputs:
    """The file for `capreg apply`."""
    return {"model.npz": shareable(result).to_bytes()}


def images(result: Result, atlas: Atlas) -> Outputs:
    """For an atlas image, the patterns and the directions with a volume for each component."""
    if atlas.image is None:
        return {}
    maps = {"patterns.nii.gz": result.patterns, "directions.nii.gz": result.directions}
    return {
        name: gzip.compress(atlas.paint(table.to_numpy()).to_bytes(), compresslevel=3, mtime=0)
        for name, table in maps.items()
    }


def report(result: Result, atlas: Atlas) -> Outputs:
    """The page, each of its figures as a file, and the pattern intervals that it shows."""
    from capreg.present.report.page import pictures
    from capreg.present.report.sections import Report

    page = Report(result, atlas)
    outputs: Outputs = {"report.html": page.html()}
    if page.stability is not None:
        outputs["stability.tsv"] = page.stability
    return outputs | {f"figures/{x.name}.svg": x.svg for x in pictures(page.sections)}


def encode(outputs: Mapping[str, pd.DataFrame | str | bytes]) -> dict[str, bytes]:
    """Each output as the bytes of its file."""
    texts = {name: _tsv(x) if isinstance(x, pd.DataFrame) else x for name, x in outputs.items()}
    return {name: x.encode() if isinstance(x, str) else x for name, x in texts.items()}


def record(options: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What `run.json` says of a run."""
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    options = {name: value for name, value in options.items() if name != "paths"}
    return {"versions": versions, "options": options, "inputs": inputs}


def _tsv(table: pd.DataFrame) -> str:
    table = table.reset_index(drop=table.index.names == [None]).rename(columns=_as_text)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_as_text)
    return table.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def _as_text(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running a label as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
