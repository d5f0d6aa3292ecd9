"""The result as plain text."""

from textwrap import fill

import pandas as pd

from capreg.present.findings import Findings
from capreg.result.result import Result

_WIDTH = 100


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    __repr__ = str.__str__


def summarise(result: Result) -> Summary:
    """What was understood, the finding, its tables, and any cautions."""
    findings = Findings.of(result)
    components = findings.components.dropna(axis="columns", how="all").reset_index()
    blocks = [_wrapped(result.describe()), _wrapped([findings.headline]), _table(components)]
    if findings.effects is None:
        slopes = result.coefficients.loc[list(result.encoder.terms)].reset_index()
        blocks.append(
            "In-sample slopes of log variance, which overstate effects\n" + _table(slopes)
        )
    else:
        blocks.append("Held-out effects on log variance\n" + _effects(findings.effects))
    if findings.total is not None:
        blocks.append("Effects on log total variance\n" + _effects(findings.total))
    if findings.remarks:
        blocks.append(_wrapped(findings.remarks))
    return Summary("\n\n".join(blocks))


def _effects(effects: pd.DataFrame) -> str:
    shown = effects[["component", "term", "estimate"]].copy()
    shown["95% interval"] = [f"{x.ci_low:.3g} to {x.ci_high:.3g}" for x in effects.itertuples()]
    shown["change"] = effects["percent_change"].map("{:+.3g}%".format)
    return _table(shown.join(effects.filter(["p_value", "in_sample"])))


def _table(table: pd.DataFrame) -> str:
    text = table.to_string(index=False, float_format="{:.3g}".format, na_rep="n/a")
    return "\n".join("  " + line for line in text.splitlines())


def _wrapped(sentences: list[str]) -> str:
    return "\n".join(
        fill(
            sentence, _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
        for sentence in sentences
    )
