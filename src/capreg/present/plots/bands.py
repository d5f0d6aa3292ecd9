"""Plots of a line with a band about it: a held-out curve, and power."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from capreg.errors import InputError
from capreg.present.plots.canvas import BLUE, COLOURS, GREY, canvas, component_name, legend, literal
from capreg.present.plots.loadings import caveat
from capreg.present.plots.parameters import documented
from capreg.present.plots.subjects import split_of
from capreg.result.planning import TOO_SMALL
from capreg.result.questions import Questions

_MOST_TICKS = 500


@documented
def curve(
    fit: Questions,
    variable: str | None = None,
    component: str | int = "C1",
    *,
    by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a component's held-out log variance along a variable, with a pointwise 95% band.

    Parameters
    ----------
    fit : Fit
        A fit whose formula has a spline or another term in the variable.
    variable : str, optional
        A continuous column that the formula uses. The default is the first that has a spline.
    {component}
    by : str, optional
        A tested factor that gets a curve for each level. The default is one that interacts with
        the variable.
    {ax}

    Returns
    -------
    Axes
        The plot. Ticks along its foot mark the subjects' values.
    """
    name, variable = component_name(fit, component), fit.curve(variable)["term"].iloc[0]
    split = split_of(fit, fit.encoder.variables[variable], by)
    split = split if split and (by or split.role == "tested") else None
    ax = canvas(ax, xlabel=variable, ylabel=f"Log variance of {name}, held out")
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    for code, level in enumerate(split.levels if split else [None]):
        rows = fit.curve(variable, at={split.name: level} if split else None)
        rows = rows[rows["component"] == name]
        label, colour = split and literal(split.group(code), 20), COLOURS[code]
        ax.fill_between(rows["value"], rows["ci_low"], rows["ci_high"], fc=colour, alpha=0.2, lw=0)
        ax.plot(rows["value"], rows["estimate"], color=colour, linewidth=2, label=label)
    values = np.sort(np.asarray(fit.study.design.data[variable]))
    ticks = values[:: 1 + len(values) // _MOST_TICKS]
    ax.vlines(ticks, 0, 0.025, color=GREY, linewidth=0.5, transform=ax.get_xaxis_transform())
    if split:
        legend(ax, title=caveat(fit, name))
    else:
        ax.set_title(caveat(fit, name), fontsize="medium")
    return ax


@documented
def power(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw power against the number of subjects, with its interval.

    Parameters
    ----------
    table : DataFrame
        The result of `fit.power`.
    {ax}

    Returns
    -------
    Axes
        The plot. A hollow point marks a size for which the pilot is too small to tell.
    """
    if "power_low" not in getattr(table, "columns", ()):
        raise InputError("A plot of power needs the table from fit.power.")
    table = table.sort_index()
    ax = canvas(ax, xlabel="Subjects in the next study", ylabel="Power to find a component")
    band = table.index, table["power_low"], table["power_high"]
    ax.fill_between(*band, color=BLUE, alpha=0.2, linewidth=4 * (len(table) == 1))
    ax.axhline(0.8, color=GREY, linewidth=0.8, linestyle="--")
    ax.plot(table["power"], "o-", color=BLUE, clip_on=False)
    if len(doubted := table["power"][table["remark"] == TOO_SMALL]):
        ax.plot(doubted, "o", color=BLUE, mfc="white", clip_on=False, label=TOO_SMALL)
        legend(ax)
    ax.set_ylim(0, 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
