"""The result as plain text."""

import pandas as pd

from capreg.present import cells, remarks
from capreg.present.answers import QUESTIONS, Answers
from capreg.present.findings import Findings
from capreg.present.text import Summary, tabulated, wrapped
from capreg.result.result import Result

_WHERE = "The report and stability() show which regions the data support."


def summarise(result: Result) -> Summary:
    """The finding and its cautions, the three answers, and what was understood."""
    findings, answers = Findings.of(result), Answers(result)
    cautions = [f"Caution: {x}" for x in remarks.cautions(result)]
    blocks = [wrapped([answers.headline, answers.hypothesis, *cautions])]
    if findings.overall is None:
        blocks.append(_effects(result, list(findings.components.index)))
    else:
        first, second, third = QUESTIONS
        where = f" {_WHERE}" if findings.passed else ""
        networks = [f"{third} {answers.networks}{where}", *map(answers.movement, findings.passed)]
        networks += filter(None, [result.analysis.why_no_intervals])
        by_term = _table("Each term, given the others:", cells.overall_cells(result))
        blocks += [
            wrapped([f"{first} {answers.total}"]),
            f"{wrapped([f'{second} {answers.connectivity}'])}\n{by_term}",
            f"{wrapped(networks)}\n{_effects(result, findings.passed)}",
        ]
    notes = remarks.on_intervals(result, findings.passed) + remarks.notes(result)
    blocks += [wrapped(notes), wrapped(result.describe())]
    return Summary("\n\n".join(block.rstrip() for block in blocks if block))


def _effects(result: Result, components: list[str]) -> str:
    return _table(cells.effects_caption(result), cells.effect_cells(result, components))


def _table(caption: str, table: pd.DataFrame) -> str:
    return "" if table.empty else f"{caption}\n{tabulated(table)}"
