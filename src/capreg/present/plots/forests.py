"""Plots that set estimates of one effect beside each other."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from capreg.errors import InputError
from capreg.kinds import choice
from capreg.present.effects import Scale
from capreg.present.findings import is_unsupported
from capreg.present.plots.canvas import BLUE, GREY, INK, canvas, clipped, legend, name_rows
from capreg.present.plots.parameters import documented
from capreg.result.levels import POOLED
from capreg.result.sensitivity import MAIN

_VAST = 15  # times the narrowest interval
_LIMITS = ["ci_low", "ci_high"]
_REMARK: dict[str, Any] = {"ha": "center", "va": "bottom", "size": "x-small", "color": INK}


@documented
def forest(
    table: pd.DataFrame,
    component: str | int = "C1",
    term: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw one effect in each left-out level, or under each variation, with its 95% interval.

    Parameters
    ----------
    table : DataFrame
        The result of `fit.leave_out` or of `fit.sensitivity`.
    {component}
    term : str, optional
        The term or contrast to draw. The default is the first.
    {ax}

    Returns
    -------
    Axes
        The plot. A diamond marks the pooled effect or the main fit. An interval that is far wider
        than the rest runs off the edges.
    """
    keys = [x for x in ("level", "label") if x in getattr(table, "columns", ())]
    if not keys:
        raise InputError("A forest plot needs the table from fit.leave_out or fit.sensitivity.")
    name = f"C{str(component).removeprefix('C')}"
    rows = _only(_only(table, "component", name), "term", term)
    xlabel, title = f"Change in log variance of {name}", rows["term"].iloc[0]
    ax = canvas(ax, max(2.4, 1.2 + 0.28 * len(rows)), xlabel=xlabel, title=title)
    is_chief = (rows[keys[0]] == (POOLED if keys[0] == "level" else MAIN)).to_numpy()
    places = np.arange(len(rows))
    _intervals(ax, rows[~is_chief], places[~is_chief], BLUE, "s")
    _intervals(ax, rows[is_chief], places[is_chief], INK, "D")
    for centre in rows["estimate"][is_chief].dropna():
        ax.axvline(centre, color=INK, linewidth=0.8, linestyle=":", zorder=0)
    for place in places[rows["estimate"].isna()]:
        ax.text(0.02, place, "no estimate", transform=ax.get_yaxis_transform(), va="center", c=GREY)
    # One level that can hardly estimate the effect must not squash the others.
    widths = (rows["ci_high"] - rows["ci_low"]).to_numpy()
    if np.isfinite(widths).any() and (is_vast := widths > _VAST * np.nanmin(widths)).any():
        limits = [0, *rows.loc[~is_vast, _LIMITS].dropna().to_numpy().ravel()]
        ax.set_xlim(min(limits) - 0.2 * np.ptp(limits), max(limits) + 0.2 * np.ptp(limits))
    labels = zip(rows[keys[0]], rows["n_scans"], strict=True)
    name_rows(ax, (f"{clipped(label)} ({n:,})" for label, n in labels))
    return ax


@documented
def replication(
    model: Any, table: pd.DataFrame, term: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a term's effects in a new cohort beside those in the training subjects.

    Parameters
    ----------
    model : Fit or loaded model
        The model that was replicated. Its held-out effects are drawn if it has them for this term.
    table : DataFrame
        The result of `model.replicate`.
    term : str, optional
        The term or contrast to draw. The default is the first.
    {ax}

    Returns
    -------
    Axes
        The plot, with a row for each component and 95% intervals.
    """
    new = _only(table, "term", term)
    old, title, places = new[:0], new["term"].iloc[0], np.arange(len(new))
    with suppress(InputError):  # the model has no held-out effects, or not for this term
        old = _only(model.effects(), "term", title).set_index("component").loc[new["component"]]
    xlabel = f"Change in {Scale.of(model).score} for {title}"
    ax = canvas(ax, max(2.2, 1.3 + 0.5 * len(new)), xlabel=xlabel)
    if len(old):
        _intervals(ax, old, places - 0.13, GREY, "D", label="Training, held out")
    _intervals(ax, new, places + 0.13 * bool(len(old)), BLUE, "o", label="New cohort")
    name_rows(ax, new["component"])
    legend(ax)
    return ax


def _only(table: pd.DataFrame, column: str, value: str | None) -> pd.DataFrame:
    known = table[column].unique()
    return table[table[column] == choice(*known).check(column, value or known[0])]


def _intervals(
    ax: Axes, rows: pd.DataFrame, places: Any, colour: str, marker: str, **style: Any
) -> None:
    ax.hlines(places, rows["ci_low"], rows["ci_high"], color=colour, linewidth=1.8)
    failed = is_unsupported(rows).to_numpy()
    for place, (low, high) in zip(places[failed], rows[failed][_LIMITS].to_numpy(), strict=True):
        middle = (low + high) / 2, place
        ax.annotate("fails the test", middle, (0, 4), textcoords="offset points", **_REMARK)
    ax.plot(rows["estimate"], places, marker, color=colour, markersize=5.5, **style)
