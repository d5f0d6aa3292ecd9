"""The report's sections. To add one, write a function and list it in `Report.sections`."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from capreg.present import cells
from capreg.present.answers import QUESTIONS, Answers
from capreg.present.atlas import Atlas
from capreg.present.changes import shown_terms
from capreg.present.comparison import Comparison
from capreg.present.findings import Findings
from capreg.present.followups import Followups
from capreg.present.location import Location
from capreg.present.plots import inference
from capreg.present.plots.edges import matrix
from capreg.present.report import component, edges, followups, methods, overview
from capreg.present.report.drawing import draw
from capreg.present.report.page import Block, Bullets, Gallery, Section, Table, Text, render
from capreg.present.terms import term_table, terms_tested
from capreg.result.questions import Questions

N_DRAWS = 100  # half of `stability`'s default: enough for an interval that is read by eye
_MOST_MATRICES = 4
_MOST_LISTED = 10
_MOST_DRAWN = 10  # components


@dataclass(frozen=True, eq=False)
class Report:
    """The report on a result."""

    result: Questions
    atlas: Atlas
    comparison: Comparison | None = None
    asked: Followups | None = None

    @cached_property
    def sections(self) -> list[Section]:
        drawn = self.result.directions.columns[:_MOST_DRAWN]
        sections = [
            Section("Finding", overview.finding(self.answers, edges.clearest_pair(self.pairs))),
            _total(self),
            _connectivity(self),
            _networks(self),
            *(component.section(self.result, self.answers, self.atlas, name) for name in drawn),
            *(followups.sections(self.asked) if self.asked else ()),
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

    @cached_property
    def answers(self) -> Answers:
        groups = () if self.stability is None else self.stability.groupby("component")
        noun = self.result.study.noun
        return Answers(
            self.result, {str(x): Location(rows, self.atlas, noun) for x, rows in groups}
        )

    @cached_property
    def pairs(self) -> pd.DataFrame | None:
        return edges.passing_pairs(self.result, self.atlas)

    def html(self) -> str:
        """The whole page."""
        at = f", at {self.result.band}" if self.result.band else ""
        return render(self.sections, f"CAP regression on {terms_tested(self.result, 'and')}{at}")


def _total(report: Report) -> Section:
    caption = (
        "Change in the variance summed over all regions, which every direction inherits. The "
        "p-values are corrected for the number of rows, and the intervals are not."
    )
    return Section(QUESTIONS[0], overview.filled(caption, cells.total_cells(report.result)))


def _connectivity(report: Report) -> Section:
    result = report.result
    blocks = [*overview.by_term(result), *edges.whole_change(result, report.atlas)]
    return Section(QUESTIONS[1], blocks and [Text(report.answers.connectivity), *blocks])


def _networks(report: Report) -> Section:
    result = report.result
    blocks = edges.network_pairs(result, report.atlas, report.pairs)
    if result.n_components > _MOST_DRAWN:
        blocks.append(Text(f"The first {_MOST_DRAWN} components are drawn below.", "small"))
    if result.n_components > 1 and result.options.search != "robust":
        caption = "Near 1, the components’ signals are uncorrelated in every subject."
        picture = draw("dfd", caption, inference.dfd, result)
        blocks.append(Gallery([picture], "Deviation from diagonality"))
    return Section(QUESTIONS[2], [Text(report.answers.networks), *blocks])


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
    labels = term_table(report.result.study.design)["label"]
    table["term"] = table["term"].map(labels)
    table = table.rename(columns=lambda name: names.get(name, name.capitalize()))
    blocks: list[Block] = [Bullets(comparison.sentences), Table(caption, table)]
    if edgewise := comparison.edgewise:
        pictures = [
            draw(f"edges_{number}", f"Each correlation on {labels[term]}.", matrix, edgewise, term)
            for number, term in enumerate(shown_terms(report.result)[:_MOST_MATRICES], 1)
        ]
        blocks.append(Gallery(pictures))
    return Section("Other methods", blocks)


def _data(report: Report) -> Section:
    result = report.result
    blocks: list[Block] = [Bullets([*result.describe(), *filter(None, [report.atlas.note])])]
    if result.options.where:
        blocks.append(Text(f"Subjects had to meet this condition: {result.options.where}"))
    sample = result.sample().reset_index(names="")
    blocks.append(Table("Who was studied, and who was left out.", sample))
    if result.excluded.empty:
        blocks.append(Text("No subject or region was left out."))
    else:
        excluded = result.excluded.rename(columns=str.capitalize)
        folded = "Everything that was left out" if len(excluded) > _MOST_LISTED else ""
        blocks.append(Table("Left out.", excluded, folded))
    return Section("Data", blocks)


def _methods(report: Report) -> Section:
    text = methods.paragraph(
        report.result, report.atlas, 0 if report.stability is None else N_DRAWS
    )
    text = " ".join([text, *(followups.methods(report.asked) if report.asked else ())])
    return Section("Methods", [Text(text), *(Text(x, "small") for x in methods.references(text))])
