"""Effects as they are shown: over a round step of each covariate, so that they can be compared."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.present.findings import Findings, excludes_zero, in_sample_effects
from capreg.present.terms import term_table
from capreg.present.text import joined, percent
from capreg.result.result import Result

_MOST_CLAUSES = 3
_READABLE: WeakKeyDictionary[Result, pd.DataFrame] = WeakKeyDictionary()


def readable_effects(result: Result) -> pd.DataFrame:
    """A row for each `component` and `term`, with the columns of `term_table`.

    Effects are over the term's `step`. `estimate`, `ci_low` and `ci_high` are held out, and NaN
    where there are none.
    """
    if result not in _READABLE:
        table, effects = in_sample_effects(result), Findings.of(result).effects
        for name in ("estimate", "ci_low", "ci_high", "p_value"):
            table[name] = np.nan if effects is None else effects[name].to_numpy()
        _READABLE[result] = per_step(result, table)
    return _READABLE[result].copy()


def per_step(result: Result, effects: pd.DataFrame) -> pd.DataFrame:
    """Any table of effects per unit, as effects over each term's step."""
    table = effects.join(term_table(result.study.design), on="term")
    sizes = table.filter(["in_sample", "estimate", "ci_low", "ci_high"])
    return table.assign(**sizes.mul(table["step"], axis=0))


def quotable(effects: pd.DataFrame) -> pd.DataFrame:
    """The rows whose size means something by itself."""
    return effects[effects["is_shown"] & ~effects["is_curve"]]


def shown_terms(result: Result) -> list[str]:
    """A main effect that an interaction qualifies holds only at zero, so its contrasts stand in."""
    table = term_table(result.study.design)
    return list(table.index[table["is_shown"]])


def strongest(effects: pd.DataFrame) -> pd.Series:
    """The shown row of `readable_effects` that is furthest from zero."""
    shown = effects[effects["is_shown"]]
    size = (shown["estimate"] / (shown["ci_high"] - shown["ci_low"])).abs()
    return shown.loc[(size if size.notna().any() else shown["in_sample"].abs()).idxmax()]


def clear_effects(result: Result, component: str) -> pd.DataFrame:
    """A component's quotable effects that both the interval and the p-value support."""
    effects = quotable(readable_effects(result))
    is_own = effects["component"] == component
    return effects[is_own & excludes_zero(effects) & (effects["p_value"] <= LEVEL)]


def movements(effects: pd.DataFrame, most: int = _MOST_CLAUSES) -> str:
    """The clearest rows in words, such as "is 14% lower for sex M vs F"."""
    # The slope in each group says what an interaction's coefficient does.
    if not (plain := effects[~effects["title"].str.contains(" × ")]).empty:
        effects = plain
    clarity = (effects["estimate"] / (effects["ci_high"] - effects["ci_low"])).abs()
    rows = effects.loc[clarity.sort_values(ascending=False).index[:most]]
    return joined([_movement(x) for _, x in rows.iterrows()])


def _movement(row: pd.Series) -> str:
    size, is_up = percent(row["estimate"]).lstrip("+−"), row["estimate"] > 0
    if " × " in row["title"]:
        return f"changes by {percent(row['estimate'])} for {row['label']}"
    if " (per\N{NO-BREAK SPACE}" in row["label"]:
        return f"{'rises' if is_up else 'falls'} {size} with {row['label']}"
    return f"is {size} {'higher' if is_up else 'lower'} for {row['label']}"
