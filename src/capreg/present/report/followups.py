"""The report's sections on the further questions that were asked of a fit."""

from capreg.present.findings import Findings
from capreg.present.followups import Followups
from capreg.present.plots import bands, diagram, forests
from capreg.present.report.drawing import draw
from capreg.present.report.page import Block, Gallery, Picture, Section, Table, Text
from capreg.result.curves import curved

_MOST_PICTURES = 6  # in one section
_METHODS = {
    "curves": "Terms with several columns were tested jointly in held-out subjects, by Hotelling’s "
    "F.",
    "regression": "Further covariates were regressed at the fitted directions if all terms of the "
    "search were held fixed, and otherwise in held-out subjects.",
    "leave_out": "The search was repeated without each level of the left-out factor, and the "
    "effects in those levels were pooled by random effects (DerSimonian and Laird, 1986). The "
    "sampling variance was doubled, since the levels choose each other’s directions.",
    "sensitivity": "Components of refits with other options were matched by their patterns.",
    "mediation": "The outcome was regressed on all the scores and all the terms, with robust "
    "errors. An indirect effect is the product of a score’s slope and its held-out effect, with an "
    "interval from the distribution of that product and the larger of their two p-values.",
    "reliability": "Variances between and within people were estimated by restricted maximum "
    "likelihood with a random intercept, and have profile-likelihood intervals.",
    "power": "Power was extrapolated from the first component’s test, as a noncentral chi-square.",
}


def methods(followups: Followups) -> list[str]:
    """Sentences for the methods paragraph."""
    tables = followups.tables
    is_corrected = "mediation" in tables and tables["mediation"]["noise"].any()
    corrected = ["The scores’ sampling noise was allowed for by regression calibration."]
    return [text for name, text in _METHODS.items() if name in tables] + corrected * int(
        is_corrected
    )


def sections(followups: Followups) -> list[Section]:
    """One for each answer, with its table and its figures."""
    found = []
    for answer in followups:
        blocks: list[Block] = [Table(answer.caption, answer.cells)]
        if pictures := _pictures(followups, answer.name):
            blocks.append(Gallery(pictures))
        if answer.name != "power" and not Findings.of(followups.result).passed:
            warning = "No component passed the test, so these figures may describe noise."
            blocks.insert(0, Text(warning, "caution"))
        found.append(Section(answer.title, blocks))
    return found


def _pictures(followups: Followups, name: str) -> list[Picture]:
    result = followups.result
    components = Findings.of(result).passed or ["C1"]
    if name == "power":
        caption = "The band is a rough 95% interval, and the dashed line marks 80%."
        return [draw(name, caption, bands.power, followups.tables[name])]
    if name == "mediation":
        caption = "Effects with their 95% intervals. A dashed path did not pass its test."
        table = followups.tables[name]
        return [draw(f"{x}_{name}", caption, diagram.mediation, table, x) for x in components]
    if name == "curves":
        caption = "Zero is the curve’s mean. The 95% band holds for each value by itself."
        return [
            draw(f"{x}_curve_{number}", caption, bands.curve, result, variable, x)
            for x, number, variable in _cases(components, curved(result))
        ]
    if name not in ("leave_out", "sensitivity"):
        return []
    caption = "Effects with their 95% intervals. The number of scans is in brackets."
    table = followups.readable(name)
    return [
        draw(f"{x}_{name}_{number}", caption, forests.forest, table, x, term)
        for x, number, term in _cases(components, list(table["term"].unique()))
    ]


def _cases(components: list[str], items: list[str]) -> list[tuple[str, int, str]]:
    cases = [(x, number, item) for x in components for number, item in enumerate(items, 1)]
    return cases[:_MOST_PICTURES]
