"""Plots of where a component is expressed, by region and by network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from capreg.arrays import Floats, Ints
from capreg.errors import InputError
from capreg.messages import listing
from capreg.present.atlas import Atlas
from capreg.present.changes import readable_effects, strongest
from capreg.present.findings import Findings
from capreg.present.plots.canvas import (
    BLUE,
    INK,
    MANY,
    RED,
    canvas,
    centred,
    clipped,
    colour_bar,
    component_name,
    legend,
    literal,
    name_rows,
)
from capreg.result.model import Model
from capreg.result.result import Result

_MOST_NETWORKS = 20
_MOST_NAMED, _MOST_GROUPED = 20, 400  # regions in a matrix


def patterns(
    fit: Model,
    component: str | int = "C1",
    *,
    atlas: Any = None,
    stability: pd.DataFrame | None = None,
    weights: bool = False,
    top: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """The `top` regions of a component's pattern, or with `weights` of its direction.

    Parameters
    ----------
    atlas : path or DataFrame, optional
        Gives names to numbered regions.
    stability : DataFrame, optional
        From `fit.stability()`. Adds the patterns' 95% intervals.
    """
    name, values = loadings(fit, component, weights)
    leading = _leading(values, top)
    leading = leading[np.argsort(-values[leading])]
    xlabel = f"{name} {'weight' if weights else 'pattern'}"
    xlabel += f" (top {len(leading)} of {len(values):,})" * (len(leading) < len(values))
    ax = canvas(ax, 0.9 + 0.19 * max(len(leading), 6), xlabel=xlabel)
    rows = np.arange(len(leading))
    _lollipops(ax, values[leading], rows, None if weights else _bounds(stability, name, leading), 5)
    names = Atlas.of(atlas, fit).named(leading)
    name_rows(ax, map(clipped, names), "small")
    ax.set_ylabel("Region" if names[0].isdecimal() else "")
    return ax


def networks(
    fit: Model,
    component: str | int = "C1",
    *,
    atlas: Any,
    stability: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Every region's pattern, grouped by the atlas's `network` column, with each network's mean."""
    name, values = loadings(fit, component)
    groups = Atlas.of(atlas, fit).networks
    if groups is None:
        raise InputError("The atlas needs a column named network.")
    means = pd.Series(values).groupby(groups).mean()
    means = means.iloc[_leading(means.to_numpy(), _MOST_NETWORKS)].sort_values(ascending=False)
    rows = means.index.get_indexer(groups)
    shown = np.flatnonzero(rows >= 0)
    by_row = pd.Series(values[shown]).groupby(rows[shown])
    offsets = 0.5 - (by_row.rank(method="first") - 0.5) / by_row.transform("size")
    heights = rows[shown] + 0.7 * offsets.to_numpy()
    ax = canvas(ax, max(3.3, 1 + 0.25 * len(means)), xlabel=f"{name} pattern")
    _lollipops(ax, values[shown], heights, _bounds(stability, name, shown), 3, stems=False)
    ax.plot(means, range(len(means)), "|", color=INK, ms=13, mew=2, label="Mean of the regions")
    name_rows(ax, map(clipped, means.index))
    legend(ax)
    return ax


def connectivity(
    fit: Result,
    term: str | None = None,
    components: Sequence[str | int] | None = None,
    *,
    atlas: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The change in correlation between regions that a term implies along the components.

    It starts from the pooled covariance, and uses held-out effects where there are any. It shows
    whole networks if the atlas has them, and otherwise the 20 regions that are most involved.

    Parameters
    ----------
    term : str, optional
        A tested term or a name in `fit.contrasts`. The default is the one with the clearest effect.
    components : list, optional
        The default is those that passed the test, or else all.
    """
    if not fit.study.space.has_edges:
        raise InputError("Connectivity needs the full matrices, which streamed series never form.")
    names = components or Findings.of(fit).passed or fit.directions.columns
    names = [component_name(fit, name) for name in names]
    effects = readable_effects(fit).set_index("component").loc[names].reset_index()
    chosen = effects[effects["term"] == (term or strongest(effects)["term"])]
    if chosen.empty:
        raise InputError(
            f"There is no term {term!r}. There are {listing(effects['term'].unique())}."
        )
    located = Atlas.of(atlas, fit)
    is_grouped = located.networks is not None and _MOST_NAMED < len(fit.regions) <= _MOST_GROUPED
    is_grouped = is_grouped and len(set(located.networks)) <= _MOST_NETWORKS
    if is_grouped:
        shown: Ints = np.argsort(located.networks, kind="stable")
    else:
        leading = _leading(np.linalg.norm(fit.patterns[names], axis=1), _MOST_NAMED)
        shown = leading[np.argsort(-fit.patterns[names[0]].to_numpy()[leading])]
    shifts = chosen["estimate"].fillna(chosen["in_sample"]).to_numpy()
    change = correlation_change(fit, names, shifts, shown)

    ax = canvas(ax, 4.0)
    ax.set_title(literal(chosen["label"].iloc[0], 34), fontsize="medium")
    scale = centred(change)
    ax.imshow(scale.to_rgba(change), interpolation="nearest", aspect="auto")
    ticks, labels = np.arange(len(shown), dtype=float), located.names[shown]
    if is_grouped:
        labels, firsts, sizes = np.unique(
            located.networks[shown], return_index=True, return_counts=True
        )
        ticks = firsts + (sizes - 1) / 2
        for draw in (ax.hlines, ax.vlines):
            draw(firsts[1:] - 0.5, -0.5, len(shown) - 0.5, color=INK, linewidth=0.4)
        legible = sizes >= len(shown) / 30
        ticks, labels = ticks[legible], labels[legible]
    labels = [clipped(label, 18) for label in labels]
    ax.set_xticks(ticks, labels, rotation=90 if max(map(len, labels)) > 2 else 0)
    ax.set_yticks(ticks, labels)
    ax.tick_params(length=0, labelsize="small" if is_grouped else "x-small")
    ax.spines[:].set(visible=True, linewidth=0.5)
    colour_bar(ax, scale, (1.04, 0.1, 0.04, 0.8), "Change in correlation")
    return ax


def correlation_change(fit: Result, names: list[str], shifts: Floats, shown: Ints) -> Floats:
    """Among the `shown` regions, when the named components' log variances move by `shifts`."""
    pooled, directions = fit.analysis.problem.pooled, fit.directions[names].to_numpy()
    images = pooled @ directions
    signals = directions.T @ images  # the components' covariance
    maps = np.linalg.solve(signals, images[shown].T).T
    gains = np.exp(shifts / 2)
    before = pooled[np.ix_(shown, shown)]
    after = before + maps @ (signals * (np.outer(gains, gains) - 1)) @ maps.T
    old, new = (x / np.sqrt(np.outer(x.diagonal(), x.diagonal())) for x in (before, after))
    return new - old


def loadings(fit: Model, component: str | int, weights: bool = False) -> tuple[str, Floats]:
    """A component's name, and its (p,) pattern or direction."""
    name = component_name(fit, component)
    return name, (fit.directions if weights else fit.patterns)[name].to_numpy()


def _leading(values: Floats, most: int) -> Ints:
    return np.argsort(-np.abs(values), kind="stable")[:most]


def _bounds(stability: pd.DataFrame | None, name: str, shown: Ints) -> Floats | None:
    if stability is None:
        return None
    return stability.loc[stability["component"] == name, ["ci_low", "ci_high"]].to_numpy()[shown].T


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
