"""The result as plain text."""

import pandas as pd

from capreg.present.findings import Findings
from capreg.present.text import Summary, tabulated, wrapped
from capreg.result.result import Result


def summarise(result: Result) -> Summary:
    """What was understood, the finding, its tables, and any cautions."""
    findings = Findings.of(result)
    components = findings.components.dropna(axis="columns", how="all").reset_index()
    blocks = [wrapped(result.describe()), wrapped([findings.headline]), tabulated(components)]
    if findings.effects is None:
        slopes = result.coefficients.loc[list(result.encoder.terms)].reset_index()
        blocks.append(
            "In-sample slopes of log variance, which overstate effects\n" + tabulated(slopes)
        )
    else:
        blocks.append("Held-out effects on log variance\n" + _effects(findings.effects))
    if findings.total is not None:
        blocks.append("Effects on log total variance\n" + _effects(findings.total))
    if findings.remarks:
        blocks.append(wrapped(findings.remarks))
    return Summary("\n\n".join(blocks))


def _effects(effects: pd.DataFrame) -> str:
    shown = effects[["component", "term", "estimate"]].copy()
    shown["95% interval"] = [f"{x.ci_low:.3g} to {x.ci_high:.3g}" for x in effects.itertuples()]
    shown["change"] = effects["percent_change"].map("{:+.3g}%".format)
    return tabulated(shown.join(effects.filter(["p_value", "in_sample"])))
