"""The matrix of an edgewise regression, or of the network-based statistic."""

import numpy as np
from matplotlib.axes import Axes

from capreg.inference.permutation import LEVEL
from capreg.messages import count
from capreg.present.plots.canvas import GREY, MANY, canvas, centred, clipped, colour_bar
from capreg.present.terms import term_table
from capreg.result.outcomes import PairResult, SubnetworkResult

_MOST_LABELS = 20
_LEAST_LIMIT = 3  # of the colour scale, so that noise stays pale


def matrix(edges: PairResult, term: str | None = None, ax: Axes | None = None) -> Axes:
    """A term's t statistics: all below the diagonal, and above it those with p_fwe ≤ 0.05."""
    is_nbs, p = isinstance(edges, SubnetworkResult), len(edges.study.regions)
    t = edges.matrix(term).to_numpy()
    if not is_nbs:
        t = t / edges.matrix(term, "std_error").to_numpy()
    rows, columns = np.nonzero(np.triu(edges.matrix(term, "p_fwe") <= LEVEL))
    where = " in subnetworks" if is_nbs else ""
    found = f"{count(len(rows), 'edge')}{where} with corrected p ≤ {LEVEL:g}"
    if edges.effects["p_fwe"].isna().all():
        found = "no correction was made"
    title = term_table(edges.study.design)["label"][term or edges.terms[0]]
    ax = canvas(ax, height=4.4, title=title, ylabel="Region")
    ax.set_xlabel(f"Below the diagonal: every edge\nAbove: {found}")

    scale = centred(np.append(t[np.isfinite(t)], _LEAST_LIMIT))
    below = scale.to_rgba(np.where(np.tri(p, k=-1), t, np.nan))
    ax.imshow(below, extent=(0.5, p + 0.5, p + 0.5, 0.5), interpolation="none")
    # Dots, since one cell among thousands is too small to see.
    area, colours = np.clip((120 / p) ** 2, 7, 150), scale.to_rgba(t[rows, columns])
    ax.scatter(columns + 1, rows + 1, s=area, c=colours, linewidths=0, rasterized=len(rows) > MANY)
    ax.axline((1, 1), slope=1, color=GREY, linewidth=0.5)
    colour_bar(ax, scale, (1.03, 0.2, 0.035, 0.6), "t")
    if p <= _MOST_LABELS:
        labels = [clipped(region, 14) for region in edges.study.regions]
        turn = 90 if p * max(map(len, labels)) > 30 else 0
        ax.set_xticks(range(1, p + 1), labels, rotation=turn, fontsize="small")
        ax.set_yticks(range(1, p + 1), labels, fontsize="small")
    return ax
