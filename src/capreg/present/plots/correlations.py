"""Plots of the change in correlation: as a matrix, on the glass brain, and by network."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.inference.permutation import LEVEL
from capreg.kinds import whole
from capreg.messages import count, listing
from capreg.present import connectivity as tables
from capreg.present.atlas import Atlas
from capreg.present.changes import readable_effects, strongest
from capreg.present.connectivity import Components, component_names, term_name
from capreg.present.findings import Findings
from capreg.present.plots import glass
from capreg.present.plots.canvas import INK, canvas, centred, clipped, colour_bar, literal
from capreg.present.plots.panels import Frame, Width, inches
from capreg.present.plots.parameters import documented
from capreg.result.result import Result

_MOST_NETWORKS = 20
_MOST_NAMED, _MOST_GROUPED = 20, 400  # regions in a matrix


class _Change(NamedTuple):
    """The change over a round step of a term."""

    title: str
    matrix: Floats  # (p, p)

    @classmethod
    def of(
        cls, fit: Result, term: str | None, components: Components | None, overall: bool
    ) -> "_Change":
        if overall and components is not None:
            raise InputError("The overall change involves no component. Leave out one of the two.")
        names = _components(fit, components)
        row = _term(fit, term, names)
        matrix = tables.connectivity(fit, row["term"], None if overall else names).to_numpy()
        source = "overall" if overall else f"along {listing(names, 3)}"
        return cls(f"{row['label']}, {source}", row["step"] * matrix)


@documented
def connectivity(
    fit: Result,
    term: str | None = None,
    components: Components | None = None,
    *,
    atlas: Any = None,
    overall: bool = False,
    width: Width = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the change in correlation that goes with a term as a heat map.

    The regions are grouped by network if the atlas has networks, for up to 400 regions and 20
    networks. Otherwise the 20 regions whose correlations change most are drawn.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {term}
    {components}
    atlas : path, DataFrame or list, optional
        An atlas that gives the regions their names and networks.
    {overall}
    {width}
    {ax}

    {returns}
    """
    (title, change), located = _Change.of(fit, term, components, overall), Atlas.of(atlas, fit)
    groups, p = located.networks, len(change)
    if groups is not None and _MOST_NAMED < p <= _MOST_GROUPED and len({*groups}) <= _MOST_NETWORKS:
        shown = np.argsort(groups, kind="stable")
        labels, firsts, sizes = np.unique(groups[shown], return_index=True, return_counts=True)
        legible = sizes >= p / 30
        ticks, labels, lines = (firsts + (sizes - 1) / 2)[legible], labels[legible], firsts[1:]
    else:
        shown = np.argsort(-np.linalg.norm(change, axis=1), kind="stable")[:_MOST_NAMED]
        values, vectors = np.linalg.eigh(change[np.ix_(shown, shown)])
        leading = vectors[:, np.abs(values).argmax()]  # regions that move together stand together
        shown = shown[np.argsort(-leading * leading[0])]
        ticks, labels = np.arange(len(shown), dtype=float), located.names[shown]
        lines = np.empty(0, int)
    change = change[np.ix_(shown, shown)]
    ax = _heat_map(ax, width, title, change, centred(change), dict(zip(ticks, labels, strict=True)))
    for draw in (ax.hlines, ax.vlines):
        draw(lines - 0.5, -0.5, len(shown) - 0.5, color=INK, linewidth=0.4)
    if len(shown) < p:
        ax.set_xlabel(f"The {len(shown)} of {p:,} regions that change most", fontsize="small")
    return ax


@documented
def connectome(
    fit: Result,
    term: str | None = None,
    components: Components | None = None,
    *,
    atlas: Any,
    overall: bool = False,
    top: int = 50,
    width: Width = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the correlations that change most with a term as lines on the glass brain.

    The edges are chosen by their size, and are not tested. A side view shows only the edges that
    lie within its hemisphere.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {term}
    {components}
    atlas : path, DataFrame, array, image or list
        A table with the columns x, y and z, or a NIfTI atlas, in MNI space.
    {overall}
    top : int, default 50
        The number of edges to draw.
    {width}
    {ax}

    {returns}
    """
    whole(1).check("top", top)
    if (coordinates := Atlas.of(atlas, fit).coordinates) is None:
        raise InputError("A connectome needs a NIfTI atlas, or a table with columns x, y and z.")
    title, change = _Change.of(fit, term, components, overall)
    is_placed = np.isfinite(coordinates).all(axis=1)
    pairs = np.argwhere(np.triu(np.outer(is_placed, is_placed), 1))
    pairs = pairs[np.argsort(np.abs(change[tuple(pairs.T)]))[-top:]]
    label = f"Change in correlation, top {count(len(pairs), 'edge')}"
    frame = Frame(ax, width, centred(change), label)
    ax = glass.edges(frame, coordinates, pairs, change[tuple(pairs.T)])
    ax.set_title(literal(title, 40), fontsize="medium")
    return ax


@documented
def network_pairs(
    fit: Result,
    term: str | None = None,
    *,
    atlas: Any,
    width: Width = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the change in mean correlation for each pair of networks, from `fit.networks`.

    A dot marks each pair whose family-wise p-value is at most 0.05.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {term}
    atlas : path, DataFrame or list
        An atlas whose table has a column named network.
    {width}
    {ax}

    {returns}
    """
    row = _term(fit, term, _components(fit, None))
    table = tables.networks(fit, row["term"], atlas)
    labels, places = np.unique(table[["network_1", "network_2"]].to_numpy(str), return_inverse=True)
    first, second = places.reshape(-1, 2).T
    change = np.full((len(labels), len(labels)), np.nan)
    change[second, first] = row["step"] * table["estimate"]
    scale, passes = centred(np.nan_to_num(change)), table["p_fwe"] <= LEVEL
    ticks = dict(list(enumerate(labels))[:: 1 + len(labels) // (2 * _MOST_NETWORKS)])
    ax = _heat_map(ax, width, row["label"], change, scale, ticks)
    ax.spines[:].set_visible(False)
    ax.scatter(first[passes], second[passes], 20, "white", edgecolors=INK, linewidths=0.6)
    found = f"Dots: {count(passes.sum(), 'pair')} with corrected p ≤ {LEVEL:g}"
    ax.set_xlabel(found if table["p_fwe"].notna().any() else "No test was run", fontsize="small")
    return ax


def _components(fit: Result, components: Components | None) -> list[str]:
    if components is None or not np.size(components):
        components = Findings.of(fit).passed or list(fit.directions)
    return component_names(fit, components)


def _term(fit: Result, term: str | None, names: list[str]) -> Any:
    """The `term`, `label` and `step` of a term, by default the clearest on these components."""
    effects = readable_effects(fit)
    effects = effects[effects["component"].isin(names)]
    if term is None:
        return strongest(effects)
    return effects[effects["term"] == term_name(term, list(effects["term"].unique()))].iloc[0]


def _heat_map(
    ax: Axes | None,
    width: Width,
    title: str,
    change: Floats,
    scale: ScalarMappable,
    ticks: dict[Any, Any],
) -> Axes:
    ax = canvas(ax, 0.3 + 0.8 * inches(width), inches(width))
    ax.set_title(literal(title, 32), fontsize="medium")
    ax.imshow(scale.to_rgba(change), interpolation="nearest", aspect="auto")
    labels = [clipped(label, 18) for label in ticks.values()]
    ax.set_xticks(list(ticks), labels, rotation=90 if max(map(len, labels)) > 2 else 0)
    ax.set_yticks(list(ticks), labels)
    ax.tick_params(length=0, labelsize="small" if len(ticks) <= 12 else "x-small")
    ax.spines[:].set(visible=True, linewidth=0.5)
    colour_bar(ax, scale, (1.04, 0.1, 0.04, 0.8), "Change in correlation")
    return ax
