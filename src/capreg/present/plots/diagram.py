"""The path diagram of a mediation."""

import pandas as pd
from matplotlib.axes import Axes

from capreg.errors import InputError
from capreg.inference.permutation import LEVEL
from capreg.kinds import choice
from capreg.present.paths import path
from capreg.present.plots.canvas import BLUE, GREY, canvas, literal
from capreg.present.plots.parameters import documented
from capreg.present.text import p_phrase, signed

_PLACES = (0.13, 0.27), (0.5, 0.92), (0.87, 0.27)  # of the exposure, the score and the outcome
_ARROWS = {  # from, to, and the place and alignment of the label
    "path_a": (0, 1, 0.29, 0.68, "right"),
    "path_b": (1, 2, 0.71, 0.68, "left"),
    "direct": (0, 2, 0.5, 0.14, "center"),
    "indirect": (0, 0, 0.5, 0.47, "center"),
}


@documented
def mediation(table: pd.DataFrame, component: str | int = "C1", *, ax: Axes | None = None) -> Axes:
    """Draw the paths from the exposure to the outcome. A path with p > 0.05 is dashed.

    Parameters
    ----------
    table : DataFrame
        The result of `fit.mediation`.
    {component}
    {ax}

    {returns}
    """
    if "indirect" not in getattr(table, "columns", ()):
        raise InputError("A path diagram needs the table from fit.mediation.")
    name = choice(*table.index).check("component", f"C{str(component).removeprefix('C')}")
    row, ax = table.loc[name], canvas(ax)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "white"}
    labels = row["exposure"], f"Score of {name}", row["outcome"]
    boxes = [
        ax.text(*place, literal(label, 14, 3), ha="center", va="center", bbox=frame)
        for place, label in zip(_PLACES, labels, strict=True)
    ]
    for key, (start, end, x, y, side) in _ARROWS.items():
        size, low, high, p = path(row, key).values()
        title = f"{key.capitalize()} " if key.endswith("direct") else ""
        text = f"{title}{signed(size)}\n{signed(low)} to {signed(high)}\n{p_phrase(p)}"
        ax.text(x, y, text, ha=side, va="center", fontsize="small")
        if start != end:
            style = {"color": BLUE, "lw": 1.8} if p <= LEVEL else {"color": GREY, "ls": "--"}
            ends = {"patchA": boxes[start].get_bbox_patch(), "patchB": boxes[end].get_bbox_patch()}
            arrow = {"arrowstyle": "-|>", **style, **ends}
            ax.annotate("", _PLACES[end], _PLACES[start], arrowprops=arrow)
    return ax
