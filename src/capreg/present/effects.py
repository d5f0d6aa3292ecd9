"""Any table of effects, with every cell as text."""

import pandas as pd

from capreg.present.text import p_cell, percent


def change_cells(effects: pd.DataFrame, n_permutations: int = 0) -> pd.DataFrame:
    """Each row's percent change in variance, with its interval and p-value."""
    columns = {
        "Component": effects["component"],
        "Term": effects["term"],
        "Change": effects["estimate"].map(percent),
        "95% interval": intervals(effects),
        "p": [p_cell(p, n_permutations) for p in effects["p_value"]],
    }
    return pd.DataFrame(columns | ({"Scans": effects["n_scans"]} if "n_scans" in effects else {}))


def intervals(effects: pd.DataFrame) -> list[str]:
    """Each row's interval, as percent changes."""
    limits = effects[["ci_low", "ci_high"]].to_numpy()
    return ["n/a" if pd.isna(x).any() else " to ".join(map(percent, x)) for x in limits]
