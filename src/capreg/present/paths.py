"""A table of mediation, in words and in cells."""

import pandas as pd

from capreg.present.effects import change_cells
from capreg.present.text import signed

_ASSUMPTIONS = (
    "These effects are causal only if nothing unmeasured confounds the exposure, the scores and "
    "the outcome, if they act in that order, and if a score’s effect is the same at any exposure."
)


def caption(table: pd.DataFrame) -> str:
    """What was analysed, and what must be assumed."""
    first = table.iloc[0]
    return (
        f"Does {first['exposure']} act on {first['outcome']} through a component, in "
        f"{first['n_scans']:,} scans? Each change is for one unit, a score is a log variance, and "
        f"the p-values are not corrected for the number of components. {_ASSUMPTIONS}"
    )


def path(row: pd.Series, name: str) -> dict[str, float]:
    """One of a row's effects, under the usual names of the columns."""
    own = [name + end for end in ("", "_low", "_high", "_p")]
    usual = ["ci_low", "ci_high", "p_value"]
    values = row[[name, *usual] if name == "indirect" else own]
    return dict(zip(["estimate", *usual], values, strict=True))


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """Three rows for each component, and one for the direct effect."""
    titles = {"path_a": "Exposure on score", "path_b": "Score on outcome", "indirect": "Indirect"}
    rows = [
        {"component": component, "term": title, **path(row, name)}
        for component, row in table.iterrows()
        for name, title in titles.items()
    ]
    rows.append({"component": "(none)", "term": "Direct", **path(table.iloc[0], "direct")})
    return change_cells(pd.DataFrame(rows), show=signed).rename(columns={"Term": "Path"})
