"""Plots of whether components are real, and of how large their effects are."""

import numpy as np
from matplotlib.axes import Axes

from capreg.present.changes import quotable, readable_effects
from capreg.present.plots.canvas import (
    BLUE,
    GREY,
    INK,
    RED,
    canvas,
    component_name,
    legend,
    literal,
    name_rows,
)
from capreg.present.plots.loadings import caveat
from capreg.present.plots.parameters import documented
from capreg.present.text import p_phrase
from capreg.result.analysed import Analysed
from capreg.result.model import Model
from capreg.result.result import Result

_MOST_TERMS = 20


@documented
def effects(fit: Result, component: str | int = "C1", *, ax: Axes | None = None) -> Axes:
    """Draw the held-out effects with their 95% intervals, beside the in-sample ones.

    A continuous term's effect is for a round step near its standard deviation, which the label
    gives. The columns of a curve are drawn only if there is no other term. At most 20 terms are
    drawn. The legend says so if the component did not pass the test.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {component}
    {ax}

    {returns}
    """
    name, table = component_name(fit, component), readable_effects(fit)
    table = table[(table["component"] == name) & table["is_shown"]]
    table = (table if quotable(table).empty else quotable(table)).head(_MOST_TERMS)
    rows, labels = np.arange(len(table)), [literal(label, 24, 3) for label in table["label"]]
    pitch = 0.4 + 0.1 * max(label.count("\n") for label in labels)
    ax = canvas(ax, max(2.6, 1 + pitch * len(rows)), xlabel=f"Change in log variance of {name}")
    if is_held_out := table["estimate"].notna().any():
        ax.hlines(rows - 0.1, table["ci_low"], table["ci_high"], color=BLUE, linewidth=2)
        ax.plot(table["estimate"], rows - 0.1, "o", color=BLUE, label="Held out, 95% interval")
    below = rows + 0.1 * is_held_out
    ax.plot(table["in_sample"], below, "D", color=INK, mfc="white", ms=5, label="In sample")
    name_rows(ax, labels, "medium" if pitch < 0.5 else "small")
    legend(ax, title=caveat(fit, name))
    return ax


@documented
def null(fit: Analysed, component: str | int = "C1", *, ax: Axes | None = None) -> Axes:
    """Draw a component's statistic against those that the same search finds by chance.

    Parameters
    ----------
    fit : Fit
        The result of `capreg.fit`.
    {component}
    {ax}

    {returns}
    """
    name = component_name(fit, component)
    draws, observed = fit.null_distributions()[name], fit.test().loc[name]
    ax = canvas(ax, 2.6, xlabel="Test statistic", ylabel="Permutations")
    ax.hist(draws, min(30, len(draws) // 4), color=GREY, histtype="stepfilled", label="By chance")
    label = f"{name} ({p_phrase(observed['p_value'], len(draws))})"
    ax.axvline(observed["statistic"], color=RED, linewidth=2, label=label)
    ax.locator_params(axis="y", integer=True)
    legend(ax)
    return ax


@documented
def dfd(fit: Model, *, ax: Axes | None = None) -> Axes:
    """Draw the deviation from diagonality by number of components, and the published limit of 2.

    Parameters
    ----------
    {fit}
    {ax}

    {returns}
    """
    ax = canvas(ax, 2.6, xlabel="Number of components", ylabel="DfD")
    counts = np.arange(1, fit.n_components + 1)
    ax.plot(counts, fit.dfd, "o-", color=BLUE)
    ax.axhline(2, color=GREY, linestyle="--", label="Published limit")
    ax.set_xticks(counts[:: 1 + len(counts) // 12])
    ax.set_xlim(0.6, len(counts) + 0.4)
    legend(ax)
    return ax
