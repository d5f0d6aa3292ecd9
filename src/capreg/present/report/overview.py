"""The report's first screen, which a notebook shows too."""

from collections.abc import Sequence

import pandas as pd

from capreg.present import cells, remarks
from capreg.present.answers import QUESTIONS, Answers
from capreg.present.findings import Findings
from capreg.present.report.page import Answer, Block, Bullets, Table, Text, fragment
from capreg.result.result import Result

MEANINGS = (
    "Total variance is summed over all regions. A component is a weighted sum of the regions’ "
    "signals, and its variance is the strength of the network that it picks out."
)


def finding(answers: Answers, more: Sequence[str] = ()) -> list[Block]:
    """The headline, what was tested, any cautions, and the three answers, ending in `more`."""
    result, findings = answers.result, Findings.of(answers.result)
    blocks: list[Block] = [Text(answers.headline, "lead"), Text(answers.hypothesis)]
    blocks += [Text(remark, "caution") for remark in remarks.cautions(result)]
    if findings.overall is not None:
        blocks += map(Answer, QUESTIONS, (answers.total, answers.connectivity, answers.networks))
        if details := [*map(answers.component, findings.passed), *more]:
            blocks.append(Bullets(details))
        if why := result.analysis.why_no_intervals:
            blocks.append(Text(why))
    return [*blocks, Text(" ".join([MEANINGS, *remarks.notes(result)]), "small")]


def effects(result: Result, components: list[str]) -> list[Block]:
    """The table of effects on some components, with any note that it needs."""
    table = cells.effect_cells(result, components)
    table = table if len(components) > 1 else table.drop(columns="Component")
    notes = [Text(note, "small") for note in remarks.on_intervals(result, components)]
    return [*filled(cells.effects_caption(result), table), *notes]


def by_term(result: Result) -> list[Block]:
    """The overall test of each term, if there are several."""
    caption = (
        "Each term, given the others. The corrected p allows for their number. The correlation is "
        "between the term and its prediction from the whole matrices in held-out subjects. For two "
        "groups, AUC is the chance that this prediction ranks a pair of subjects rightly."
    )
    return filled(caption, cells.overall_cells(result))


def filled(caption: str, table: pd.DataFrame) -> list[Block]:
    """A table, unless it has no rows."""
    return [] if table.empty else [Table(caption, table)]


def notebook(result: Result) -> str:
    """The finding and its tables, as HTML."""
    findings = Findings.of(result)
    shown = list(findings.components.index) if findings.overall is None else findings.passed
    tables = [*by_term(result), *effects(result, shown)]
    return fragment([*finding(Answers(result)), *tables, Bullets(result.describe())])
