"""The arguments and options that say what to read, shared by every command that reads."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from capreg.cli.options import option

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


Formula = Annotated[
    str | None, option("The terms to test, such as 'age * sex'. Default: every column.", _MODEL)
]
Adjust = Annotated[str | None, option("The terms to control for, such as 'site + fd'.", _MODEL)]
AdjustModel = Annotated[
    str,
    option(
        "flexible (the default) adds curves and slopes by group; literal adds nothing.",
        _MODEL,
        metavar="flexible|literal",
    ),
]
IdColumn = Annotated[
    str | None, option("The column of ids. Default: the one that matches the files.", _MODEL)
]
VisitColumn = Annotated[
    str | None, option("The column of visits, or a BIDS entity such as task.", _MODEL)
]
Cluster = Annotated[str | None, option("The column that names the person or family.", _MODEL)]
Within = Annotated[bool, option("Use only change within a subject.", _MODEL, "--within")]
NaValues = Annotated[
    list[str] | None,
    option("Cells that mean a missing value, as in --na-values=-999,unknown.", _MODEL),
]
Mask = Annotated[
    Path | None,
    option("For 4D NIfTI files: the image of the voxels to use.", _FILES, metavar="FILE"),
]
Standardize = Annotated[
    str | None,
    option(
        "How to scale each matrix. Unset keeps the scales, but refuses mixed ones.",
        _FILES,
        metavar="none|correlation|trace",
    ),
]
Missing = Annotated[
    str | None,
    option(
        "What to do about constant or missing regions. Unset drops regions that over 5% lack, "
        "then the subjects still affected.",
        _FILES,
        metavar="drop-subjects|drop-regions|error",
    ),
]
TimeAxis = Annotated[
    str | None,
    option("Where time runs, if the files leave it open.", _FILES, metavar="rows|columns"),
]
NSamples = Annotated[
    str | None,
    option("For matrices: the time points behind each.", _FILES, metavar="NUMBER|COLUMN"),
]
FisherZ = Annotated[
    bool | None, option("Whether matrices hold Fisher z.", _FILES, "--fisher-z/--no-fisher-z")
]
Variable = Annotated[
    str | None, option("The array to use from .mat or .npz files that hold several.", _FILES)
]
SubjectAxis = Annotated[
    str | None,
    option("Where subjects lie in one stack of series.", _FILES, metavar="first|last"),
]
