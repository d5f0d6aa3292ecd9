"""Plots with a mark for each subject."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from capreg.arrays import Floats, Ints
from capreg.design.table import as_texts
from capreg.design.variables import Variable
from capreg.errors import InputError
from capreg.messages import listing
from capreg.present.partial import (
    changing_variable,
    partial_scores,
    partner_of,
    residual_scores,
    shown_scores,
)
from capreg.present.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    MANY,
    MARKERS,
    RED,
    canvas,
    clipped,
    component_name,
    legend,
    literal,
)
from capreg.present.plots.parameters import documented
from capreg.result.result import Result

_MOST_PATHS = 100
_SLANT: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor", "size": "small"}


@documented
def scores(
    fit: Result,
    covariate: str | None = None,
    component: str | int = "C1",
    *,
    by: str | None = None,
    adjusted: bool = True,
    held_out: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the scores against a covariate, with the fitted line.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    covariate : str, optional
        A column that the model uses. The default is the first that is tested.
    {component}
    by : str, optional
        A factor of the model to split by. The default is one that interacts with the covariate.
    adjusted : bool, default True
        Whether to take the other terms' effects out of the scores.
    {held_out}
    {ax}

    {returns}
    """
    name = component_name(fit, component)
    variable = _variable(fit, covariate or next(iter(fit.encoder.variables)))
    split = split_of(fit, variable, by)
    raw, kind = shown_scores(fit, name, held_out)
    points, line = partial_scores(fit, raw, {variable.name, (split or variable).name})
    is_adjusted = adjusted and not np.allclose(points, raw)
    points = points if adjusted else raw
    ylabel = f"{name} score ({kind}{', adjusted' * is_adjusted})"
    ax = canvas(ax, xlabel=variable.name, ylabel=ylabel)
    x, groups = _positions(ax, fit, variable), _groups(fit, split)
    jitter = np.random.default_rng(0).uniform(-1, 1, len(x))
    for index, (label, members) in enumerate(groups.items()):
        style = _dots(len(x), index, label=label)
        colour, order = style["color"], members[np.argsort(x[members])]
        if not variable.levels:
            ax.plot(x[members], points[members], **style)
            ax.plot(x[order], line[order], color=colour, linewidth=2.2, zorder=3)
            continue
        half = 0.35 / len(groups)
        centres = x + half * (2 * index + 1 - len(groups))
        ax.plot((centres + 0.7 * half * jitter)[members], points[members], **style)
        cells = members[np.unique(x[members], return_index=True)[1]]
        ax.hlines(line[cells], centres[cells] - half, centres[cells] + half, INK, zorder=3)
    if split:
        legend(ax, 3 if len(groups) == 3 else 2)
    return ax


@documented
def trajectories(
    fit: Result,
    covariate: str | None = None,
    component: str | int = "C1",
    *,
    by: str | None = None,
    held_out: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the scores of up to 100 subjects, joined across visits, under the fitted line.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    covariate : str, optional
        A column that the model uses. The default is the first that changes within a subject, or
        else the visit's number.
    {component}
    by : str, optional
        A factor of the model to split by. The default is one that interacts with the covariate.
    {held_out}
    {ax}

    {returns}
    """
    name, persons = component_name(fit, component), fit.study.persons
    if persons is None:
        raise InputError("Trajectories need subjects with two or more scans, and there are none.")
    variable = _variable(fit, covariate) if covariate else changing_variable(fit)
    points, kind = shown_scores(fit, name, held_out)
    ax = canvas(ax, xlabel=variable.name if variable else "Visit", ylabel=f"{name} score ({kind})")
    if variable:
        x, split = _positions(ax, fit, variable), split_of(fit, variable, by)
        line = partial_scores(fit, points, {variable.name, (split or variable).name})[1]
    else:
        x = pd.Series(persons).groupby(persons).cumcount().to_numpy() + 1.0
        split = _factor(fit, by) if by else None
        ax.locator_params(axis="x", integer=True)
    groups = _groups(fit, split)
    repeated = np.flatnonzero(np.bincount(persons) > 1)
    drawn = np.random.default_rng(0).permutation(repeated)[:_MOST_PATHS]
    for index, (label, members) in enumerate(groups.items()):
        order, colour = members[np.argsort(x[members], kind="stable")], COLOURS[index]
        paths = [np.column_stack([x, points])[order[persons[order] == one]] for one in drawn]
        ax.add_collection(LineCollection(paths, colors=colour, linewidths=0.8, alpha=0.4))
        dots = _dots(len(x), index, markersize=2.5, label=None if variable else label)
        ax.plot(*np.vstack(paths).T, **dots)
        if variable:
            ax.plot(x[order], line[order], color=colour if split else INK, lw=2.5, label=label)
    if split:
        legend(ax)
    return ax


@documented
def residuals(fit: Result, component: str | int = "C1", *, ax: Axes | None = None) -> Axes:
    """Draw the residual against the fitted scores, and name any subject far from the rest.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {component}
    {ax}

    {returns}
    """
    name = component_name(fit, component)
    errors = residual_scores(fit, fit.scores[name].to_numpy())
    fitted = fit.scores[name].to_numpy() - errors
    ax = canvas(ax, 2.8, xlabel=f"Fitted {name} score", ylabel="Residual")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(fitted, errors, **_dots(len(errors)))
    _name_outliers(ax, fit, fitted, errors, np.abs(errors) / (3 * errors.std()))
    return ax


@documented
def influence(fit: Result, component: str | int = "C1", *, ax: Axes | None = None) -> Axes:
    """Draw each subject's share of a component's fit, and name any with a large share.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {component}
    {ax}

    {returns}
    """
    name = component_name(fit, component)
    shares = 100 * fit.influence[name].to_numpy()
    x = np.arange(1.0, len(shares) + 1)
    ax = canvas(ax, 2.8, xlabel="Scan, in the order read", ylabel=f"Share of {name}’s fit (%)")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.vlines(x, 0, shares, color=BLUE, linewidth=1, rasterized=len(x) > MANY)
    _name_outliers(ax, fit, x, shares, shares / max(5, 300 / len(x)))
    return ax


def _variable(fit: Result, name: str) -> Variable:
    variables = fit.encoder.variables
    if name not in variables:
        raise InputError(f"The model does not use {name!r}. It uses {listing(variables)}.")
    return variables[name]


def split_of(fit: Result, variable: Variable, by: str | None = None) -> Variable | None:
    """The factor that a plot against `variable` is split by."""
    return _factor(fit, by) if by else partner_of(fit, variable, len(COLOURS))


def _factor(fit: Result, by: str) -> Variable:
    if not 1 < len((split := _variable(fit, by)).levels) <= len(COLOURS):
        raise InputError(f"by must be a factor of 2 to {len(COLOURS)} levels, unlike {by!r}.")
    return split


def _groups(fit: Result, split: Variable | None) -> dict[str | None, Ints]:
    if split is None:
        return {None: np.arange(len(fit.scores))}
    codes = split.codes(fit.study.design.data[split.name])
    return {
        literal(split.group(code), 20): np.flatnonzero(codes == code)
        for code in range(len(split.levels))
    }


def _positions(ax: Axes, fit: Result, variable: Variable) -> Floats:
    """(n,) places along the x axis, which gets a tick for each level of a factor."""
    column = fit.study.design.data[variable.name]
    if not variable.levels:
        return np.asarray(column)
    labels = [clipped(level, 16) for level in as_texts(variable.levels)]
    is_crowded = len(labels) * max(map(len, labels)) > 40
    ticks = range(0, len(labels), 1 + len(labels) // 25)
    ax.set_xticks(ticks, [labels[tick] for tick in ticks], **_SLANT if is_crowded else {})
    return variable.codes(column).astype(float)


def _dots(n: int, index: int = 0, **others: Any) -> dict[str, Any]:
    return {
        "color": COLOURS[index],
        "marker": MARKERS[index],
        "markersize": 2.5 if n > MANY else 4.5,
        "markeredgewidth": 0,
        "linestyle": "none",
        "alpha": 0.55,
        "rasterized": n > MANY,
        **others,
    }


def _name_outliers(ax: Axes, fit: Result, x: Floats, y: Floats, excess: Floats) -> None:
    """Name up to three subjects whose `excess` is above 1, where the names will not collide."""
    heights: list[float] = []
    for i in np.argsort(-excess)[:3]:
        if excess[i] > 1 and all(abs(y[i] - other) > 0.08 * np.ptp(y) for other in heights):
            heights.append(y[i])
            side = 1 if x[i] < (x.min() + x.max()) / 2 else -1
            ax.plot(x[i], y[i], "o", color=RED, markersize=4.5)
            ax.annotate(
                clipped(fit.study.rows.names[i]),
                (x[i], y[i]),
                (5 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                fontsize="small",
            )
