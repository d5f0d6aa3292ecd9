"""The comparison methods in words, tables and a plot."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from capreg.files.messages import count, listing
from capreg.inference.permutation import LEVEL
from capreg.present.summary import Summary, _table, _wrapped
from capreg.result.baselines import Baseline, ComponentResult, EdgeResult
from capreg.result.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_N_STRONGEST = 10
_MOST_LABELS = 25
_MOST_PANELS = 6
_MEASURES = {"correlation": "Fisher's z of the correlation", "covariance": "the covariance"}


@dataclass(frozen=True)
class Comparison:
    """What PCA, common PCA and edgewise regression find in the study of a fit."""

    pca: ComponentResult
    common_pca: ComponentResult
    edgewise: EdgeResult

    @classmethod
    def of(cls, result: Result) -> "Comparison":
        """With the fit's own subjects, design, rank, permutations and seed."""
        study, options, workers = result.study, result.options, result.analysis.workers
        return cls(
            ComponentResult.of(study, replace(options, method="cap"), workers),
            ComponentResult.of(study, replace(options, method="common"), workers),
            EdgeResult.of(study, "correlation", options, workers),
        )

    @property
    def baselines(self) -> list[Baseline]:
        return [self.pca, self.common_pca, self.edgewise]

    @property
    def overview(self) -> pd.DataFrame:
        """For each method and term: how many outcomes were tested, and how many found."""
        tables = [overview(baseline) for baseline in self.baselines]
        return pd.concat(tables, ignore_index=True)[tables[-1].columns]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The overview, and each method's effects."""
        names = ("pca", "common_pca", "edgewise")
        return {"comparison": self.overview} | {x: getattr(self, x).effects for x in names}

    @property
    def sentences(self) -> list[str]:
        """Each method's finding, then their notes."""
        notes = dict.fromkeys(note for baseline in self.baselines for note in baseline.notes)
        return [*map(headline, self.baselines), *notes]

    def summary(self) -> Summary:
        return Summary(f"{_wrapped(self.sentences)}\n\n{_counts(self.overview)}")

    def figure(self) -> "Figure":
        """The matrix of edges for each of the first few tested terms."""
        from matplotlib.figure import Figure

        terms = self.edgewise.study.design.terms[:_MOST_PANELS]
        n_columns = min(len(terms), 2 if len(terms) == 4 else 3)
        n_rows = -(-len(terms) // n_columns)
        figure = Figure(figsize=(4.4 * n_columns, 3.9 * n_rows), layout="constrained")
        for place, term in enumerate(terms, 1):
            plot_edges(self.edgewise, term, figure.add_subplot(n_rows, n_columns, place))
        return figure


def summarise(baseline: Baseline) -> Summary:
    """What was understood, the finding, a count for each term, and the strongest effects."""
    effects = baseline.effects.sort_values(["p_fwe", "p_value"]).head(_N_STRONGEST)
    shown = effects.drop(columns=effects.filter(regex="^(percent|std)_").columns)
    scale = _MEASURES[baseline.measure] if isinstance(baseline, EdgeResult) else "log variance"
    blocks = [
        _wrapped(baseline.study.describe() + baseline.notes),
        _wrapped([headline(baseline)]),
        _counts(overview(baseline).drop(columns="method")),
        f"Strongest effects on {scale}\n" + _counts(shown),
    ]
    return Summary("\n\n".join(blocks))


def overview(baseline: Baseline) -> pd.DataFrame:
    """By term: the outcomes tested, those significant under each correction, and the least p."""
    effects = baseline.effects
    terms = effects.groupby("term", sort=False)
    columns = {"tested": terms["p_value"].count()}
    for correction in effects.filter(["p_fwe", "p_fdr"]):
        found = (effects[correction] <= LEVEL).where(effects[correction].notna())
        columns[f"found_{correction[2:]}"] = found.groupby(effects["term"]).sum(min_count=1)
    table = pd.DataFrame(columns, baseline.terms).astype("Int64")
    table["least_p_fwe"] = terms["p_fwe"].min()
    table = table.reset_index(names="term")
    table.insert(0, "method", baseline.method)
    return table


def headline(baseline: Baseline) -> str:
    """The finding in a sentence."""
    noun = "edge" if isinstance(baseline, EdgeResult) else "component"
    p_values = baseline.effects["p_fwe"].to_numpy().reshape(-1, len(baseline.terms))
    total, found = count(len(p_values), noun), p_values <= LEVEL
    if np.isnan(p_values).all():
        return f"{baseline.method}: the tests of {total} have no family-wise correction."
    least = f"least corrected p = {np.nanmin(p_values):.2g}"
    if not found.any():
        return f"{baseline.method} found no effect in {total} ({least})."
    terms = listing(np.array(baseline.terms)[found.any(axis=0)], 4, "; ")
    n_found = found.any(axis=1).sum()
    return f"{baseline.method} found an effect in {n_found:,} of {total} ({least}), for {terms}."


def plot_edges(edges: EdgeResult, term: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """A term's t statistics: all below the diagonal, and above it those with p_fwe ≤ 0.05."""
    t = (edges.matrix(term) / edges.matrix(term, "std_error")).to_numpy()
    rows, columns = np.nonzero(np.triu(edges.matrix(term, "p_fwe") <= LEVEL))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    limit, p = np.abs(t[np.isfinite(t)]).max(initial=3), len(t)
    shown = np.where(np.tri(p, k=-1), t, np.nan)
    image = ax.imshow(shown, "RdBu_r", extent=(0.5, p + 0.5, p + 0.5, 0.5), interpolation="nearest")
    image.set_clim(-limit, limit)
    # Dots, since one cell among thousands is too small to see.
    area = np.clip((120 / p) ** 2, 4, 150)
    ax.scatter(columns + 1, rows + 1, area, image.to_rgba(t[rows, columns]), linewidths=0)
    ax.axline((1, 1), slope=1, color="0.8", linewidth=0.5)
    ax.figure.colorbar(image, ax=ax, label="t", shrink=0.8)
    if p <= _MOST_LABELS:
        labels = [str(region) for region in edges.study.regions]
        turn = 90 if max(map(len, labels)) > 2 or p > 15 else 0
        ax.set_xticks(range(1, p + 1), labels, rotation=turn, fontsize="small", parse_math=False)
        ax.set_yticks(range(1, p + 1), labels, fontsize="small", parse_math=False)
    found = f"{count(len(rows), 'edge')} with corrected p ≤ {LEVEL:g}"
    if edges.effects["p_fwe"].isna().all():
        found = "no correction was made"
    ax.set_title(term or edges.terms[0], parse_math=False)
    ax.set(xlabel=f"Below the diagonal: every edge\nAbove: {found}", ylabel="Region")
    return ax


def _counts(table: pd.DataFrame) -> str:
    """A table as text, without the columns that hold nothing."""
    table = table.dropna(axis="columns", how="all")
    whole = table.select_dtypes("Int64").astype("string").fillna("n/a")
    return _table(table.assign(**whole))
