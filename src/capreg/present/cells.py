"""The tables that the summary and the report share, with every cell as text."""

import pandas as pd

from capreg.present.answers import Answers
from capreg.present.changes import per_step, quotable, readable_effects
from capreg.present.effects import intervals
from capreg.present.findings import Findings
from capreg.present.terms import term_table
from capreg.present.text import corrected_cell, decimal, p_cell, percent
from capreg.result.questions import Questions
from capreg.result.result import Result


def total_cells(result: Result) -> pd.DataFrame:
    """The effects on total variance. The table is empty if there are none to give."""
    if (total := Findings.of(result).total) is None:
        return pd.DataFrame()
    total = quotable(per_step(result, total))
    columns = {"Term": total["label"], "Change": total["estimate"].map(percent)}
    corrected = {"Corrected p": total["p_holm"].map(p_cell)}
    return pd.DataFrame(columns | {"95% interval": intervals(total)} | corrected)


def overall_cells(result: Result) -> pd.DataFrame:
    """The overall test of each term. It is empty for one term, whose test is that of the whole."""
    if Findings.of(result).overall is None or len(table := Answers(result).by_term) < 2:
        return pd.DataFrame()
    n_draws, p_values = result.options.n_permutations, table["p_value"]
    raw = [p_cell(p, n_draws) for p in p_values]
    corrected = [corrected_cell(*x, n_draws) for x in zip(table["p_holm"], p_values, strict=True)]
    columns = {"Term": table.index, "p": raw, "Corrected p": corrected}
    accuracy = table[["correlation", "auc"]].dropna(axis="columns", how="all").map(decimal)
    accuracy = accuracy.reset_index(drop=True)
    titles = {"correlation": "Held-out correlation", "auc": "AUC"}
    return pd.DataFrame(columns).join(accuracy.rename(columns=titles))


def effect_cells(result: Result, components: list[str]) -> pd.DataFrame:
    """The percent change in the variance of some components."""
    effects = quotable(readable_effects(result))
    effects = effects[effects["component"].isin(components)]
    columns = {"Component": effects["component"], "Term": effects["label"]}
    if Findings.of(result).effects is not None:
        columns |= {
            "Held out": effects["estimate"].map(percent),
            "95% interval": intervals(effects),
            "p": [p_cell(p, result.options.n_permutations) for p in effects["p_value"]],
        }
    return pd.DataFrame(columns | {"In sample": effects["in_sample"].map(percent)})


def effects_caption(result: Result) -> str:
    """What the cells of `effect_cells` are."""
    if Findings.of(result).effects is None:
        return "Change in variance. It is in sample, so it overstates the effect."
    return "Change in variance. A replication should expect the held-out figure."


def size_cells(result: Questions, component: str) -> pd.DataFrame:
    """How closely a component's held-out scores follow each term. It is empty without them."""
    if Findings.of(result).effects is None:
        return pd.DataFrame()
    sizes = result.effect_sizes().join(term_table(result.study.design), on="term")
    sizes = sizes[(sizes["component"] == component) & ~sizes["is_curve"].astype(bool)]
    titles = {"correlation": "Correlation", "cohens_d": "Cohen’s d", "auc": "AUC"}
    numbers = sizes[list(titles)].dropna(axis="columns", how="all").map(decimal)
    terms = sizes["label"].str.replace(r" \(per\s[^()]*\)", "", regex=True)
    return terms.to_frame("Term").join(numbers.rename(columns=titles))
