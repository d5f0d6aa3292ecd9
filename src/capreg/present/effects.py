"""Any table of effects, with every cell as text."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from capreg.present.findings import is_unsupported
from capreg.present.text import p_cell, percent, signed
from capreg.result.model import Model


class Scale(NamedTuple):
    """How the effects on a model's scores are put to a reader."""

    score: str
    changing: str  # what a table of cells gives the change in
    show: Callable[[float], str]
    regression: str

    @staticmethod
    def of(model: Model) -> "Scale":
        if model.sets is None:
            return Scale("log variance", "variance", percent, "Gamma regression")
        return Scale("Fisher’s z", "Fisher’s z", signed, "least squares")


def change_cells(
    effects: pd.DataFrame, n_permutations: int = 0, show: Callable[[float], str] = percent
) -> pd.DataFrame:
    """Each row's change, by default as a percent of variance, with its interval and p-value."""
    columns = {
        "Component": effects["component"],
        "Term": effects["term"],
        "Change": effects["estimate"].map(show),
        "95% interval": intervals(effects, show),
        "p": [p_cell(p, n_permutations) for p in effects["p_value"]],
    }
    if "share_estimate" in effects:
        columns["In its share"] = effects["share_estimate"].map(show)
        columns["Share’s p"] = [p_cell(p, 0) for p in effects["share_p_value"]]
    return pd.DataFrame(columns | ({"Scans": effects["n_scans"]} if "n_scans" in effects else {}))


def intervals(effects: pd.DataFrame, show: Callable[[float], str] = percent) -> list[str]:
    """Each row's interval, by default as percent changes. One that could mislead is marked."""
    limits = effects[["ci_low", "ci_high"]].to_numpy()
    cells = ["n/a" if pd.isna(x).any() else " to ".join(map(show, x)) for x in limits]
    marks = is_unsupported(effects)
    return [cell + " (fails the test)" * mark for cell, mark in zip(cells, marks, strict=True)]
