"""The report's words and tables, which a notebook shows too."""

import numpy as np
import pandas as pd

from capreg.messages import listing
from capreg.present.atlas import Atlas
from capreg.present.changes import readable_effects
from capreg.present.findings import Findings, excludes_zero
from capreg.present.report.page import Block, Bullets, Table, Text, fragment
from capreg.result.result import Result

_MOST_CLAUSES = 3


def finding(result: Result, atlas: Atlas) -> list[Block]:
    """The headline, a sentence on each component that passed, and any cautions."""
    findings, effects = Findings.of(result), readable_effects(result)
    sentences = [
        f"{_where(result, name, atlas)} {_how(effects[effects['component'] == name])}"
        for name in findings.passed
    ]
    cautions = [Text(remark, "caution") for remark in findings.remarks]
    details = [Bullets(sentences)] if sentences else []
    return [Text(findings.headline, "lead"), *details, *cautions]


def components_table(result: Result) -> Table:
    """Each component's objective, p-value and convergence."""
    table = Findings.of(result).components.dropna(axis="columns", how="all").reset_index()
    table["converged"] = table["converged"].map({True: "yes", False: "no"})
    titles = {"objective": "Objective F", "p_value": "p", "dfd": "DfD"}
    caption = "The components. A lower F is a closer fit; DfD is the deviation from diagonality."
    return Table(caption, table.rename(columns=lambda name: titles.get(name, name.capitalize())))


def effects_table(result: Result, component: str | None = None) -> Table:
    """The effects on one component, or on all, as the percent change in variance."""
    effects = readable_effects(result)
    effects = effects[effects["is_shown"]]
    effects = effects[effects["component"] == component] if component else effects
    columns = {} if component else {"Component": effects["component"]}
    columns["Term"] = effects["label"]
    caption = "Change in variance. It is in sample, so it overstates the effect."
    if effects["estimate"].notna().any():
        columns |= {"Held out": effects["estimate"].map(_percent), **_uncertainty(effects)}
        caption = "Change in variance. A replication should expect the held-out figure."
    return Table(caption, pd.DataFrame(columns | {"In sample": effects["in_sample"].map(_percent)}))


def total_table(result: Result) -> list[Table]:
    """The effects on total variance, where it is not fixed by standardising."""
    total = Findings.of(result).total
    if total is None:
        return []
    steps = readable_effects(result).drop_duplicates("term").set_index("term")
    total = total.join(steps[["step", "label", "is_shown"]], on="term").query("is_shown")
    total = total.assign(**{x: total[x] * total["step"] for x in ("estimate", "ci_low", "ci_high")})
    columns = {"Term": total["label"], "Change": total["estimate"].map(_percent)}
    caption = "Change in total variance, which every direction inherits."
    return [Table(caption, pd.DataFrame(columns | _uncertainty(total)))]


def notebook(result: Result) -> str:
    """The finding and its tables, as HTML."""
    blocks = [*finding(result, Atlas.of(None, result)), components_table(result)]
    return fragment([*blocks, effects_table(result), Bullets(result.describe())])


def _uncertainty(effects: pd.DataFrame) -> dict[str, pd.Series]:
    interval = effects["ci_low"].map(_percent) + " to " + effects["ci_high"].map(_percent)
    return {"95% interval": interval, "p": effects["p_value"].map(_p_value)}


def _p_value(p: float) -> str:
    return "n/a" if np.isnan(p) else "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"{p:.2g}"


def _percent(shift: float) -> str:
    """A change in log variance as a percentage, or as a factor once that would be unwieldy.

    >>> _percent(-0.1), _percent(1), _percent(5)
    ('−9.5%', '+172%', '×148')
    """
    if np.isnan(shift):
        return "n/a"
    if shift > np.log(10):
        return f"×{np.exp(min(shift, 700)):.3g}"
    percent = 100 * np.expm1(shift)
    return f"{percent:+.{0 if abs(percent) >= 10 else 1}f}%".replace("-", "−")


def _where(result: Result, component: str, atlas: Atlas) -> str:
    sizes = result.patterns[component].abs().reset_index(drop=True)
    leading = sizes.nlargest(3)
    names = atlas.named(leading.index[leading >= leading.max() / 2].to_numpy())
    regions = f"{result.study.noun}{'s' if len(names) > 1 else ''} {listing(names)}"
    if atlas.networks is not None:
        means = sizes.groupby(atlas.networks).mean().nlargest(2)
        if means.iloc[0] > 1.5 * means.iloc[-1]:
            home = f"the {means.index[0]} {atlas.grouping}"
            return f"{component} is concentrated in {home}, and is strongest in {regions}."
    return f"{component} is strongest in {regions}."


def _how(effects: pd.DataFrame) -> str:
    if effects["estimate"].isna().all():
        return "The size of its effects could not be estimated."
    clear = effects[effects["is_shown"] & excludes_zero(effects)]
    if clear.empty:
        return "In held-out subjects, no single term has an interval that excludes zero."
    if not (plain := clear[~clear["term"].str.contains(":")]).empty:
        clear = plain  # the slope in each group says what an interaction's coefficient does
    clear = clear.sort_values("p_value", kind="stable")
    clauses = [
        f"{_percent(x.estimate)} for {x.label}" for x in clear.head(_MOST_CLAUSES).itertuples()
    ]
    return f"In held-out subjects its variance changes by {'; '.join(clauses)}."
