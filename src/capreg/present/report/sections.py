"""The report's sections. To add one, write a function and list it in `Report.sections`."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from capreg.messages import listing
from capreg.present.atlas import Atlas
from capreg.present.changes import readable_effects, shown_terms, strongest
from capreg.present.comparison import Comparison
from capreg.present.findings import Findings
from capreg.present.plots import brain, edges, inference, regions, subjects, voxels
from capreg.present.report import methods, overview
from capreg.present.report.page import (
    Block,
    Bullets,
    Gallery,
    Picture,
    Section,
    Table,
    Text,
    render,
)
from capreg.result.result import Result

N_DRAWS = 100  # half of `stability`'s default: enough for an interval that is read by eye
_MOST_COVARIATES = 3
_MOST_MATRICES = 4
_MOST_DRAWN = 10  # components
_STYLE = {"font.size": 10.5, "svg.fonttype": "none", "svg.hashsalt": "capreg"}


@dataclass(frozen=True, eq=False)
class Report:
    """The report on a result."""

    result: Result
    atlas: Atlas
    comparison: Comparison | None = None

    @cached_property
    def sections(self) -> list[Section]:
        sections = [
            _finding(self),
            *(_component(self, name) for name in self.result.directions.columns[:_MOST_DRAWN]),
            _total(self),
            _comparison(self),
            _data(self),
            _methods(self),
        ]
        return [section for section in sections if section.blocks]

    @cached_property
    def stability(self) -> pd.DataFrame | None:
        """Pattern intervals, for the components that passed."""
        if not (found := Findings.of(self.result).passed):
            return None
        table = self.result.stability(N_DRAWS)
        return table[table["component"].isin(found)]

    def html(self) -> str:
        """The whole page."""
        tested = listing(self.result.encoder.tested_variables, 4)
        return render(self.sections, f"CAP regression on {tested}")

    def picture(self, name: str, caption: str, plot: Callable[..., Any], **options: Any) -> Picture:
        """Draw `plot(result, **options, ax=...)`, whatever Matplotlib's settings are."""
        buffer = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            # The browser draws the text, with fonts that Matplotlib need not have.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = _Sized(layout="constrained")
            plot(self.result, **options, ax=figure.add_subplot())
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)  # or `savefig` would draw everything twice
            figure.savefig(buffer, format="svg", dpi=250, metadata={"Date": None})
        return Picture(name, caption, buffer.getvalue())


class _Sized(Figure):
    is_sized_by_plot = True


def _finding(report: Report) -> Section:
    result = report.result
    blocks = [*overview.finding(result, report.atlas), overview.components_table(result)]
    if result.n_components > _MOST_DRAWN:
        blocks.append(Text(f"The first {_MOST_DRAWN} components are drawn below.", "small"))
    if result.n_components > 1:
        caption = "Near 1, the components’ signals are uncorrelated in every subject."
        picture = report.picture("dfd", caption, inference.dfd)
        blocks.append(Gallery([picture], "Deviation from diagonality"))
    return Section("Finding", blocks)


def _component(report: Report, name: str) -> Section:
    result, findings = report.result, Findings.of(report.result)
    p_value = findings.components["p_value"][name]

    def picture(kind: str, caption: str, plot: Callable[..., Any], **options: Any) -> Picture:
        return report.picture(f"{name}_{kind}", caption, plot, component=name, **options)

    evidence = [picture("effects", "Effects on the log of the variance.", inference.effects)]
    if pd.notna(p_value):
        caption = "How closely the component fits, against the same search on permuted covariates."
        evidence.append(picture("null", caption, inference.null))
    checks = [
        picture("residuals", "Residuals should show no trend and no outlier.", subjects.residuals),
        picture("influence", "No subject should carry much of the fit.", subjects.influence),
    ]
    maps, details = (
        _maps(report, name, picture),
        _scores(result, picture) + _regions(report, name, picture),
    )
    table = overview.effects_table(result, name)
    blocks: list[Block]
    if pd.notna(p_value) and name not in findings.passed:
        warning = (
            f"{name} did not pass the test (p = {p_value:.2g}). The search finds a trend and a "
            "pattern even in noise, so do not interpret these."
        )
        rest = Gallery(maps + details + checks, "Pattern, scores and residuals")
        blocks = [Text(warning, "caution"), table, Gallery(evidence), rest]
    else:
        blocks = [table, *(Gallery(x) for x in (maps, evidence + details) if x)]
        blocks.append(Gallery(checks, "Residuals and influential subjects"))
    return Section(f"Component {name}", blocks)


def _maps(report: Report, name: str, picture: Callable[..., Picture]) -> list[Picture]:
    if not (atlas := report.atlas).has_map:
        return []
    how = f" {voxels.describe(atlas.geometry)}" if atlas.geometry else ""
    weights = "Weights: the filter that extracts it. A region may have one only to cancel noise."
    return [
        picture("map", f"Pattern: where {name} is expressed.{how}", brain.brain, atlas=atlas),
        picture("map_weights", weights, brain.brain, atlas=atlas, weights=True),
    ]


def _scores(result: Result, picture: Callable[..., Picture]) -> list[Picture]:
    """Against each tested covariate, except a factor that another plot is split by."""
    variables, covered = result.encoder.variables, set()
    pictures: list[Picture] = []
    caption = "Scores of the fitted subjects. The direction was chosen to make this trend clear."
    for name in sorted(
        result.encoder.tested_variables, key=lambda name: bool(variables[name].levels)
    ):
        if name not in covered and len(pictures) < _MOST_COVARIATES:
            kind = f"scores_{len(pictures) + 1}"
            pictures.append(picture(kind, caption, subjects.scores, covariate=name))
            partner = subjects.split_of(result, variables[name])
            covered.add(partner and partner.name)
    if result.study.persons is not None:
        caption = "Each thin line joins one subject’s visits. At most 100 subjects are drawn."
        pictures.append(picture("trajectories", caption, subjects.trajectories))
    return pictures


def _regions(report: Report, name: str, picture: Callable[..., Picture]) -> list[Picture]:
    result, atlas = report.result, report.atlas
    stability = report.stability if name in Findings.of(result).passed else None
    intervals = agreement = ""
    if stability is not None:
        cosine = stability.loc[stability["component"] == name, "reproducibility"].iloc[0]
        intervals = ", with 95% bootstrap intervals"
        agreement = f" Patterns from two halves of the sample have a cosine of {cosine:.2f}."
    caption = f"The {result.study.noun}s where {name} is strongest{intervals}.{agreement}"
    pictures = [picture("pattern", caption, regions.patterns, atlas=atlas, stability=stability)]
    if atlas.networks is not None:
        caption = f"Every region, by {atlas.grouping}{intervals}."
        options = {"atlas": atlas, "stability": stability}
        pictures.append(picture("networks", caption, regions.networks, **options))
    if not atlas.has_map:
        caption = "The largest weights. A region may have one only to cancel noise."
        pictures.append(picture("weights", caption, regions.patterns, atlas=atlas, weights=True))
    if not result.study.space.has_edges:
        return pictures
    effects = readable_effects(result)
    term = strongest(effects[effects["component"] == name])
    source = "in-sample" if pd.isna(term["estimate"]) else "held-out"
    caption = f"The change in connectivity that the {source} effect on {name} implies."
    options = {"term": term["term"], "components": [name], "atlas": atlas}
    return [
        *pictures,
        report.picture(f"{name}_connectivity", caption, regions.connectivity, **options),
    ]


def _total(report: Report) -> Section:
    return Section("Total variance", overview.total_table(report.result))


def _comparison(report: Report) -> Section:
    if not (comparison := report.comparison):
        return Section("Other methods", [])
    caption = (
        "How many components or edges have p ≤ 0.05, for the same subjects and model. Family-wise "
        "p-values (max-T by sign flips), of which the least is shown, cover all of a method’s "
        "terms. The false discovery rate covers one term."
    )
    names = {"found_fwe": "Family-wise", "found_fdr": "FDR", "least_p_fwe": "Least p"}
    table = comparison.overview.drop(columns="tested")
    table = table[table["term"].isin(shown_terms(report.result))]
    table = table.rename(columns=lambda name: names.get(name, name.capitalize()))
    blocks: list[Block] = [Bullets(comparison.sentences), Table(caption, table)]
    if edgewise := comparison.edgewise:

        def plot(result: Result, **options: Any) -> None:
            edges.matrix(edgewise, **options)

        pictures = [
            report.picture(f"edges_{number}", f"Each correlation on {term}.", plot, term=term)
            for number, term in enumerate(shown_terms(report.result)[:_MOST_MATRICES], 1)
        ]
        blocks.append(Gallery(pictures))
    return Section("Other methods", blocks)


def _data(report: Report) -> Section:
    result = report.result
    blocks: list[Block] = [Bullets([*result.describe(), *filter(None, [report.atlas.note])])]
    if result.excluded.empty:
        blocks.append(Text("No subject or region was left out."))
    else:
        blocks.append(Table("Left out.", result.excluded.rename(columns=str.capitalize)))
    return Section("Data", blocks)


def _methods(report: Report) -> Section:
    text = methods.paragraph(report.result, 0 if report.stability is None else N_DRAWS)
    return Section("Methods", [Text(text), *(Text(x, "small") for x in methods.references(text))])
