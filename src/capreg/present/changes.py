"""Effects as they are shown: over a round step of each covariate, so that they can be compared."""

import numpy as np
import pandas as pd

from capreg.present.findings import Findings, in_sample_effects
from capreg.result.result import Result


def readable_effects(result: Result) -> pd.DataFrame:
    """A row for each `component` and `term`, with its `label`, and effects over its `step`.

    `estimate`, `ci_low` and `ci_high` are held out, and NaN where there are none.
    """
    table = in_sample_effects(result)
    effects = Findings.of(result).effects
    for name in ("estimate", "ci_low", "ci_high", "p_value"):
        table[name] = np.nan if effects is None else effects[name].to_numpy()

    table["step"] = table["term"].map({term: _step(result, term) for term in set(table["term"])})
    for name in ("in_sample", "estimate", "ci_low", "ci_high"):
        table[name] *= table["step"]
    table["label"] = [
        x.term if x.step == 1 else f"{x.term} (per\N{NO-BREAK SPACE}{x.step:,g})"
        for x in table.itertuples()
    ]
    return table.assign(is_shown=table["term"].isin(shown_terms(result)))


def shown_terms(result: Result) -> list[str]:
    """A main effect that an interaction qualifies holds only at zero, so its contrasts stand in."""
    qualified = {term for used in result.contrasts.values() for term in used if ":" not in term}
    return [*result.contrasts, *(term for term in result.encoder.terms if term not in qualified)]


def _step(result: Result, term: str) -> float:
    """The power of ten nearest to a continuous term's SD; for one with two values, their gap."""
    terms = result.encoder.terms
    if term in terms:
        values = np.unique(result.study.design.tested[:, terms.index(term)])
        spread = np.std(values[values != 0])
        if len(values) == 2:
            return float(np.ptp(values))
    else:  # a contrast's name begins with its variable's
        variables = result.encoder.variables
        variable = variables[max((x for x in variables if term.startswith(f"{x} ")), key=len)]
        spread = 1 if variable.levels else variable.sd
    return float(10 ** np.round(np.log10(spread)))


def strongest(effects: pd.DataFrame) -> pd.Series:
    """The shown row of `readable_effects` that is furthest from zero."""
    shown = effects[effects["is_shown"]]
    size = (shown["estimate"] / (shown["ci_high"] - shown["ci_low"])).abs()
    return shown.loc[(size if size.notna().any() else shown["in_sample"].abs()).idxmax()]
