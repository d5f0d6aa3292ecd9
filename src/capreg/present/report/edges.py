"""The report's account of the change in correlation, by edge and by pair of networks."""

from collections.abc import Callable

import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.present.answers import Answers
from capreg.present.atlas import Atlas
from capreg.present.changes import per_step, quotable, readable_effects, strongest
from capreg.present.connectivity import has_pairs, networks
from capreg.present.findings import Findings
from capreg.present.plots import correlations
from capreg.present.report.drawing import draw
from capreg.present.report.page import Block, Gallery, Table, Text
from capreg.present.text import p_cell
from capreg.result.result import Result

_MOST_TERMS = 2
_MOST_PAIRS = 10
_COLOURS = "Red correlations rise and blue ones fall."


def whole_change(result: Result, atlas: Atlas) -> list[Block]:
    """A heat map and a connectome for the clearest terms."""
    plots: dict[str, tuple[Callable[..., object], str]] = {
        "connectivity": (correlations.connectivity, "The change in each correlation")
    }
    if atlas.coordinates is not None:
        plots["connectome"] = (correlations.connectome, "The correlations that change most")
    pictures = [
        draw(
            f"{kind}_{number}",
            f"{what}. {_COLOURS} Single edges are not tested, and include noise.",
            plot,
            result,
            term,
            atlas=atlas,
            overall=True,
        )
        for number, term in enumerate(_drawn_terms(result), 1)
        for kind, (plot, what) in plots.items()
    ]
    return [Gallery(pictures)] if pictures else []


def passing_pairs(result: Result, atlas: Atlas) -> pd.DataFrame | None:
    """The pairs of networks whose mean correlation changes, the clearest first, if any were tested.

    `where` and `change` are text.
    """
    if not has_pairs(atlas) or not _drawn_terms(result):
        return None
    table = quotable(per_step(result, networks(result, atlas=atlas)))
    found = table[table["p_fwe"] <= LEVEL].sort_values(["p_fwe", "p_value"])
    pairs = zip(found["network_1"], found["network_2"], strict=True)
    return found.assign(
        where=[f"within {a}" if a == b else f"between {a} and {b}" for a, b in pairs],
        change=[f"{x:+.2g}".replace("-", "−") for x in found["estimate"]],
    )


def clearest_pair(found: pd.DataFrame | None) -> list[str]:
    """A sentence on the first of `passing_pairs`, if there is one."""
    if found is None or found.empty:
        return []
    row = found.iloc[0]
    return [f"The mean correlation {row['where']} changes by {row['change']} for {row['label']}."]


def network_pairs(result: Result, atlas: Atlas, found: pd.DataFrame | None) -> list[Block]:
    """The table and the figures of `passing_pairs`."""
    if found is None:
        return []
    if found.empty:
        return [Text(f"No change in mean correlation by {atlas.grouping} passes the test.")]
    top = found.head(_MOST_PAIRS)
    columns = {
        "Where": top["where"],
        "Term": top["label"],
        "Change": top["change"],
        "Corrected p": [p_cell(p, result.options.n_permutations) for p in top["p_fwe"]],
    }
    caption = f"Changes in mean correlation, by {atlas.grouping}, that pass the corrected test."
    if len(top) < len(found):
        caption += f" These are the clearest {len(top)} of {len(found):,}."
    legend = f"The change in mean correlation, by {atlas.grouping}. {_COLOURS}"
    pictures = [
        draw(f"networks_{number}", legend, correlations.network_pairs, result, term, atlas=atlas)
        for number, term in enumerate(_drawn_terms(result), 1)
        if term in set(found["term"])
    ]
    return [Table(caption, pd.DataFrame(columns)), Gallery(pictures)]


def _drawn_terms(result: Result) -> list[str]:
    """The clearest effect of each term that changes connectivity, or else the clearest of all."""
    has_edges = result.study.space.has_edges and len(result.regions) > 1
    if not has_edges or not Findings.of(result).connectivity_changes:
        return []
    effects, titles = quotable(readable_effects(result)), Answers(result).changing_terms
    groups = [effects[effects["title"] == x] for x in titles] if titles else [effects]
    return [strongest(group)["term"] for group in groups if not group.empty][:_MOST_TERMS]
