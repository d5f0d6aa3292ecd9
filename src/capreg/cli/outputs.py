"""What the commands write: each file by name, and the record of a run."""

import csv
import io
import platform
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import islice
from typing import TYPE_CHECKING, Any

import pandas as pd

from capreg.files.geometry import Geometry
from capreg.files.labels import distinct
from capreg.present.atlas import Atlas
from capreg.present.changes import shown_terms
from capreg.present.comparison import Comparison
from capreg.present.connectivity import connectivity, has_pairs, networks
from capreg.present.findings import Findings
from capreg.present.sharing import shareable
from capreg.result.analysed import Analysed
from capreg.result.questions import Questions
from capreg.result.result import Result
from capreg.result.saving import SavedModel

if TYPE_CHECKING:
    from capreg.present.report.sections import Report

Outputs = dict[str, pd.DataFrame | str | bytes]
"""What to write, by file name."""

_LIBRARIES = ("capreg", "numpy", "scipy", "pandas", "formulaic")
_MOST_CELLS = 2_000_000  # in all the files of connectivity, which are slow to write
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def tables(result: Questions) -> Outputs:
    """The tables of `capreg fit`. One that could not be estimated is left out."""
    findings = Findings.of(result)
    tables = {
        "overall.tsv": findings.overall,
        "components.tsv": findings.components,
        "coefficients.tsv": result.coefficients,
        "effects.tsv": findings.effects,
        "total_variance.tsv": findings.total,
        "scores.tsv": result.scores,
        "held_out_scores.tsv": None if findings.effects is None else result.held_out_scores,
        "effect_sizes.tsv": None if findings.effects is None else result.effect_sizes(),
        "sample.tsv": result.sample(),
        "excluded.tsv": result.excluded,
    }
    return {name: table for name, table in tables.items() if table is not None}


def model(result: Result) -> Outputs:
    """The file for `capreg apply`."""
    return {"model.npz": shareable(result).to_bytes()}


def maps(result: Analysed, atlas: Atlas) -> Outputs:
    """The patterns and directions, as tables and as images, and the change in connectivity."""
    tables = {"patterns": result.patterns, "directions": result.directions}
    if result.geometry:
        return _images(result.geometry, tables)
    outputs: Outputs = {f"{name}.tsv": table for name, table in tables.items()}
    if atlas.grid:
        outputs |= _images(atlas.grid, {name: atlas.spread(x) for name, x in tables.items()})
    if len((regions := atlas.annotate(result.regions.to_frame(False, "region"))).columns) > 1:
        values = [x.add_prefix(f"{name[:-1]}_") for name, x in tables.items()]
        outputs["regions.tsv"] = regions.join(pd.concat(values, axis=1), on="region")
    if (
        not isinstance(result, Result)
        or not result.study.space.has_edges
        or len(result.regions) < 2
    ):
        return outputs
    if has_pairs(atlas):
        outputs["networks.tsv"] = networks(result, atlas=atlas)
    most = _MOST_CELLS // len(result.regions) ** 2
    return outputs | dict(islice(_matrices(result, atlas), most))


def compared(comparison: Comparison, atlas: Atlas) -> Outputs:
    """The tables of `--compare`, with the names and networks of their regions."""
    return {f"{name}.tsv": atlas.annotate(table) for name, table in comparison.tables.items()}


def report(page: "Report") -> Outputs:
    """The page, each of its figures as a file, and the pattern intervals that it shows."""
    result, atlas = page.result, page.atlas
    outputs: Outputs = {"report.html": page.html()}
    if (stability := page.stability) is not None and result.geometry:
        limits = {
            f"patterns_{limit}": stability.pivot(index="region", columns="component", values=limit)
            for limit in ("ci_low", "ci_high")
        }
        outputs |= _images(result.geometry, limits)
    elif stability is not None:
        outputs["stability.tsv"] = atlas.annotate(stability)
    return outputs | figures(page.sections)


def application(
    model: SavedModel,
    lines: list[str],
    replication: pd.DataFrame | None,
    deviations: pd.DataFrame | None,
) -> Outputs:
    """The page of `capreg apply`, and each of its figures as a file."""
    from capreg.present.report.application import sections
    from capreg.present.report.page import render

    made = sections(model, lines, replication, deviations)
    return {"report.html": render(made, "A CAP model in a new cohort")} | figures(made)


def encode(outputs: Mapping[str, pd.DataFrame | str | bytes]) -> dict[str, bytes]:
    """Each output as the bytes of its file."""
    texts = {name: _tsv(x) if isinstance(x, pd.DataFrame) else x for name, x in outputs.items()}
    return {name: x.encode() if isinstance(x, str) else x for name, x in texts.items()}


def record(options: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What `run.json` says of a run."""
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    return {"versions": versions, "options": options, "inputs": inputs}


def _matrices(result: Result, atlas: Atlas) -> Iterator[tuple[str, str]]:
    """The overall change for each term, and then the change along each component that passed."""
    terms = shown_terms(result)
    stems = distinct(re.sub(r"[\W_]+", "-", term).strip("-")[:60] for term in terms)
    for component in (None, *Findings.of(result).passed):
        for term, stem in zip(terms, stems, strict=True):
            matrix = connectivity(result, term, component, atlas=atlas)
            yield f"connectivity_{component or 'overall'}_{stem}.tsv", _square_tsv(matrix)


def figures(sections: Any) -> Outputs:
    from capreg.present.report.page import pictures

    return {f"figures/{x.name}.svg": x.svg for x in pictures(sections)}


def _images(geometry: Geometry, tables: Mapping[str, pd.DataFrame]) -> Outputs:
    return {name + geometry.suffix: geometry.encode(table) for name, table in tables.items()}


def _tsv(table: pd.DataFrame) -> str:
    table = table.reset_index(drop=table.index.names == [None]).rename(columns=_as_text)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_as_text)
    return table.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def _square_tsv(matrix: pd.DataFrame) -> str:
    """To seven digits, which pandas is slow to write for so many cells."""
    text, labels = io.StringIO(), [_as_text(label) for label in matrix.index]
    writer, cells = csv.writer(text, delimiter="\t", lineterminator="\n"), "%.7g " * len(labels)
    writer.writerow([matrix.index.name, *labels])
    for label, row in zip(labels, matrix.to_numpy().tolist(), strict=True):
        writer.writerow([label, *(cells % tuple(row)).split()])
    return text.getvalue()


def _as_text(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running a label as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
