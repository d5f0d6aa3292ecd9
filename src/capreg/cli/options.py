"""The options that say how to search, how to run and what to write."""

from pathlib import Path
from typing import Annotated

from typer import Option

_SEARCH, _RUN, _OUTPUT = "Search", "Inference and running", "Output"


def option(text: str, panel: str, *names: str, metavar: str | None = None) -> object:
    """An option that `--help` lists under `panel`."""
    return Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


NComponents = Annotated[
    str,
    option(
        "A number; auto keeps those that pass the test; dfd is the published rule.",
        _SEARCH,
        metavar="N|auto|dfd",
    ),
]
MaxComponents = Annotated[int, option("The most that auto and dfd keep.", _SEARCH, metavar="N")]
Constraint = Annotated[
    str, option("What fixes a direction's scale.", _SEARCH, metavar="pooled|mean|identity")
]
Orthogonality = Annotated[
    str, option("How later components differ.", _SEARCH, metavar="uncorrelated|orthogonal")
]
Rank = Annotated[
    int | None, option("Search only this many leading dimensions.", _SEARCH, metavar="N")
]
Shrinkage = Annotated[
    str, option("Shrink the matrices for the search.", _SEARCH, metavar="FRACTION|cv")
]
Method = Annotated[
    str, option("common picks among common principal components.", _SEARCH, metavar="cap|common")
]
NPermutations = Annotated[int, option("For the test. 0 skips all inference.", _RUN, metavar="N")]
Seed = Annotated[int, option("Of the permutations and folds.", _RUN, metavar="N")]
NJobs = Annotated[int | None, option("Cores to use. Default: all.", _RUN, metavar="N")]
Scheduler = Annotated[
    str | None, option("Run on the workers of a Dask scheduler.", _RUN, metavar="ADDRESS")
]
Progress = Annotated[
    bool | None, option("Show bars. Default: in a terminal.", _RUN, "--progress/--no-progress")
]
Out = Annotated[Path, option("A new or empty folder for the results.", _OUTPUT, metavar="FOLDER")]
Overwrite = Annotated[
    bool, option("Replace an earlier result. Other files are kept.", _OUTPUT, "--overwrite")
]
Report = Annotated[bool, option("Write report.html.", _OUTPUT, "--report/--no-report")]
Compare = Annotated[
    bool, option("Add what PCA, common PCA and edgewise regression find.", _OUTPUT, "--compare")
]
Atlas = Annotated[
    Path | None,
    option(
        "For brain maps: a table of the regions' x, y and z, or a NIfTI atlas.",
        _OUTPUT,
        metavar="FILE",
    ),
]
