"""Plots of where a component is expressed, by region and by network."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from capreg.arrays import Floats, Ints
from capreg.errors import InputError
from capreg.kinds import whole
from capreg.present.atlas import Atlas
from capreg.present.plots.canvas import BLUE, INK, MANY, RED, canvas, clipped, legend, name_rows
from capreg.present.plots.loadings import Loadings, movement
from capreg.present.plots.panels import Width, inches
from capreg.present.plots.parameters import documented
from capreg.result.model import Model

_MOST_NETWORKS = 20


@documented
def patterns(
    fit: Model,
    component: str | int = "C1",
    *,
    atlas: Any = None,
    stability: pd.DataFrame | None = None,
    significant: bool = False,
    weights: bool = False,
    top: int = 15,
    width: Width = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the regions where a component is strongest, with their 95% intervals given `stability`.

    Parameters
    ----------
    {fit}
    {component}
    atlas : path, DataFrame or list, optional
        An atlas that gives names to regions which the series only number.
    {stability}
    {significant}
    {weights}
    top : int, default 15
        The most regions to draw.
    {width}
    {ax}

    {returns}
    """
    found = Loadings.of(fit, component, weights, stability, significant)
    xlabel, values, bounds = found.label, found.shown, found.bounds
    leading = _leading(values, whole(1).check("top", top))
    leading = leading[np.argsort(-values[leading])]
    if len(leading) < (total := np.isfinite(values).sum()):
        xlabel += " " + f"(top {len(leading)} of {total:,})".replace(" ", "\N{NO-BREAK SPACE}")
    ax = canvas(ax, 0.9 + 0.19 * max(len(leading), 6), inches(width), xlabel=xlabel)
    rows = np.arange(len(leading))
    _lollipops(ax, values[leading], rows, None if bounds is None else bounds[:, leading], 5)
    names = Atlas.of(atlas, fit).named(leading)
    name_rows(ax, map(clipped, names), "small")
    ax.set_ylabel("Region" if names and names[0].isdecimal() else "")
    ax.set_title(movement(fit, component), fontsize="small")
    return ax


@documented
def networks(
    fit: Model,
    component: str | int = "C1",
    *,
    atlas: Any,
    stability: pd.DataFrame | None = None,
    significant: bool = False,
    width: Width = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a component's pattern by network, with the regions' 95% intervals given `stability`.

    A bar marks the mean of all the regions in each network. At most 20 networks are drawn.

    Parameters
    ----------
    {fit}
    {component}
    atlas : path, DataFrame or list
        An atlas whose table has a column named network.
    {stability}
    {significant}
    {width}
    {ax}

    {returns}
    """
    found = Loadings.of(fit, component, False, stability, significant)
    values, groups = found.values, Atlas.of(atlas, fit).networks
    if groups is None:
        raise InputError("The atlas needs a column named network.")
    means = pd.Series(values).groupby(groups).mean()
    means = means.iloc[_leading(means.to_numpy(), _MOST_NETWORKS)].sort_values(ascending=False)
    rows = means.index.get_indexer(groups)
    shown = np.flatnonzero((rows >= 0) & np.isfinite(found.shown))
    by_row = pd.Series(values[shown]).groupby(rows[shown])
    offsets = 0.5 - (by_row.rank(method="first") - 0.5) / by_row.transform("size")
    heights = rows[shown] + 0.7 * offsets.to_numpy()
    ax = canvas(ax, max(3.3, 1 + 0.25 * len(means)), inches(width), xlabel=found.label)
    bounds = None if found.bounds is None else found.bounds[:, shown]
    _lollipops(ax, values[shown], heights, bounds, 3, stems=False)
    ax.plot(means, range(len(means)), "|", color=INK, ms=13, mew=2, label="Mean of the regions")
    name_rows(ax, map(clipped, means.index))
    legend(ax)
    return ax


def _leading(values: Floats, most: int) -> Ints:
    """The places of the largest values, of those that are not missing."""
    order = np.argsort(-np.abs(values), kind="stable")[:most]
    return order[np.isfinite(values[order])]


def _lollipops(
    ax: Axes, values: Floats, heights: Any, bounds: Floats | None, size: float, stems: bool = True
) -> None:
    """Dots coloured by sign, each on its interval if it has one."""
    colours, is_many = [BLUE if x < 0 else RED for x in values], len(values) > MANY
    if bounds is not None:
        low, high = bounds
        ax.hlines(heights, low, high, colours, lw=size / 3.5, alpha=size / 8, rasterized=is_many)
    elif stems:
        ax.hlines(heights, 0, values, "#DDDDDD", linewidth=1)
    ax.scatter(values, heights, size**2, colours, linewidths=0, zorder=2, rasterized=is_many)
