"""The options that say how to search, how to run and what to write."""

from pathlib import Path
from typing import Annotated

from typer import Option

_SEARCH, _RUN, _OUTPUT = "Search", "Inference and running", "Output"


def _option(text: str, panel: str, *names: str, metavar: str | None = None) -> object:
    return Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


NComponents = Annotated[
    str,
    _option(
        "A number; auto keeps those that pass the test; dfd is the published rule.",
        _SEARCH,
        metavar="N|auto|dfd",
    ),
]
MaxComponents = Annotated[int, _option("The most that auto and dfd keep.", _SEARCH, metavar="N")]
Constraint = Annotated[
    str, _option("What fixes a direction's scale.", _SEARCH, metavar="pooled|mean|identity")
]
Orthogonality = Annotated[
    str, _option("How later components differ.", _SEARCH, metavar="uncorrelated|orthogonal")
]
Rank = Annotated[
    int | None, _option("Search only this many leading dimensions.", _SEARCH, metavar="N")
]
Shrinkage = Annotated[
    str, _option("Shrink the matrices for the search.", _SEARCH, metavar="FRACTION|cv")
]
Method = Annotated[
    str, _option("common picks among common principal components.", _SEARCH, metavar="cap|common")
]
NPermutations = Annotated[int, _option("For the test. 0 skips all inference.", _RUN, metavar="N")]
Seed = Annotated[int, _option("Of the permutations and folds.", _RUN, metavar="N")]
NJobs = Annotated[int | None, _option("Cores to use. Default: all.", _RUN, metavar="N")]
Progress = Annotated[
    bool | None, _option("Show bars. Default: in a terminal.", _RUN, "--progress/--no-progress")
]
Out = Annotated[Path, _option("A new or empty folder for the results.", _OUTPUT, metavar="FOLDER")]
Overwrite = Annotated[
    bool, _option("Replace an earlier result. Other files are kept.", _OUTPUT, "--overwrite")
]
Report = Annotated[bool, _option("Write report.html.", _OUTPUT, "--report/--no-report")]
Atlas = Annotated[
    Path | None,
    _option(
        "For brain maps: a table of the regions' x, y and z, or a NIfTI atlas.",
        _OUTPUT,
        metavar="FILE",
    ),
]


def number_or_word(text: str) -> int | float | str:
    """An option such as --n-components, as `capreg.fit` takes it."""
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
