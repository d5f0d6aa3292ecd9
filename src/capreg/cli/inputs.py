"""The arguments and options that say what to read, shared by every command that reads."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from capreg.errors import InputError

_FILES, _MODEL = "Reading", "Covariates"

Paths = Annotated[
    list[str],
    Argument(
        metavar="PATTERN... TABLE",
        help="Series or matrices (a quoted pattern, a folder or files), then the covariate table.",
        show_default=False,
    ),
]
Patterns = Annotated[
    list[str],
    Argument(
        metavar="PATTERN...",
        help="Series or matrices: a quoted pattern, a folder or files.",
        show_default=False,
    ),
]


def _option(text: str, panel: str, *names: str, metavar: str | None = None) -> object:
    return Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


Formula = Annotated[
    str | None, _option("The terms to test, such as 'age * sex'. Default: every column.", _MODEL)
]
Adjust = Annotated[str | None, _option("The terms to control for, such as 'site + fd'.", _MODEL)]
AdjustModel = Annotated[
    str,
    _option(
        "flexible (the default) adds curves and slopes by group; literal adds nothing.",
        _MODEL,
        metavar="flexible|literal",
    ),
]
IdColumn = Annotated[
    str | None, _option("The column of ids. Default: the one that matches the files.", _MODEL)
]
VisitColumn = Annotated[
    str | None, _option("The column of visits, or a BIDS entity such as task.", _MODEL)
]
Cluster = Annotated[str | None, _option("The column that names the person or family.", _MODEL)]
Within = Annotated[bool, _option("Use only change within a subject.", _MODEL, "--within")]
NaValues = Annotated[
    list[str] | None,
    _option("Cells that mean a missing value, as in --na-values=-999,unknown.", _MODEL),
]
Standardize = Annotated[
    str | None,
    _option(
        "How to scale each matrix. Unset keeps the scales, but refuses mixed ones.",
        _FILES,
        metavar="none|correlation|trace",
    ),
]
Missing = Annotated[
    str | None,
    _option(
        "What to do about constant or missing regions. Unset drops regions that over 5% lack, "
        "then the subjects still affected.",
        _FILES,
        metavar="drop-subjects|drop-regions|error",
    ),
]
TimeAxis = Annotated[
    str | None,
    _option("Where time runs, if the files leave it open.", _FILES, metavar="rows|columns"),
]
NSamples = Annotated[
    str | None,
    _option("For matrices: the time points behind each.", _FILES, metavar="NUMBER|COLUMN"),
]
FisherZ = Annotated[
    bool | None, _option("Whether matrices hold Fisher z.", _FILES, "--fisher-z/--no-fisher-z")
]
Variable = Annotated[
    str | None, _option("The array to use from .mat or .npz files that hold several.", _FILES)
]
SubjectAxis = Annotated[
    str | None,
    _option("Where subjects lie in one stack of series.", _FILES, metavar="first|last"),
]


def split_paths(paths: list[str]) -> tuple[list[str], str]:
    """The files and the table in PATTERN... TABLE. A pattern that catches the table skips it."""
    if len(paths) < 2:
        raise InputError("Give the series files or a pattern for them, then the covariate table.")
    *patterns, table = paths
    return without(patterns, table), table


def without(patterns: list[str], table: str) -> list[str]:
    """The files that patterns name, other than the table."""
    from capreg.data.filenames import expand

    skipped = Path(table).resolve()
    files = expand(patterns)
    return [str(file) for file in files if file.name != skipped.name or file.resolve() != skipped]


def lengths(n_samples: str | None) -> float | str | None:
    """--n-samples as `capreg.read` takes it: a number, or else the name of a column."""
    try:
        return None if n_samples is None else float(n_samples)
    except ValueError:
        return n_samples


def missing_codes(na_values: list[str] | None) -> list[str] | None:
    """--na-values as a list. The option may be repeated, or list values with commas."""
    return [code for value in na_values for code in value.split(",")] if na_values else None
