"""What readers call the tested terms: "sex M vs F" for `sex[T.M]`, and "age (per 10)" for `age`."""

import re
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats
from capreg.design.design import Design
from capreg.design.formula import Factor, Term, columns_of
from capreg.design.table import as_texts, quoted
from capreg.present.text import joined
from capreg.result.analysed import Analysed

_MOST_NAMED = 5


def term_table(design: Design) -> pd.DataFrame:
    """A row for each contrast of an interaction, and then for each tested column.

    `label` names an effect of one `step`, and `title` the term that it belongs to. A row is not
    shown if it repeats another, or is a main effect that holds only where its partner is zero.
    One column of a curve means nothing by itself.
    """
    contrasts = design.contrasts
    rows = {name: _contrast(design, name) for name in contrasts}
    repeated = {design.terms[np.abs(x).argmax()] for x in contrasts.values() if _is_one_column(x)}
    uses = {term: frozenset(columns_of([term])) for term in design.encoder.tested}
    crossed = [used for used in uses.values() if len(used) > 1]
    for name, term, column in zip(design.terms, design.owners, design.tested.T, strict=False):
        is_shown = name not in repeated and not any(uses[term] < used for used in crossed)
        label, step = _column(design, name, term, column)
        rows[name] = label, step, title(design, term), is_shown, _is_curve(design, term)
    columns = ["label", "step", "title", "is_shown", "is_curve"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), columns)


def quotable_contrasts(result: Analysed) -> dict[str, Any]:
    """The terms and the contrasts of interactions whose sizes mean something by themselves."""
    terms, contrasts = term_table(result.study.design), result.contrasts
    names = terms.index[terms["is_shown"] & ~terms["is_curve"]]
    return {name: contrasts.get(name, {name: 1.0}) for name in names}


def in_steps(table: pd.DataFrame, design: Design) -> pd.DataFrame:
    """A table of effects, with each tested term under its label and over its step."""
    terms = term_table(design)
    sizes = table.filter(["estimate", "ci_low", "ci_high", "tau"])
    sizes = sizes.mul(table["term"].map(terms["step"]).fillna(1), axis=0)
    return table.assign(**sizes, term=[terms["label"].get(x, x) for x in table["term"]])


def title(design: Design, term: Term) -> str:
    """A whole term, such as "age × sex" or "a curve in age"."""
    names = []
    for part in term:
        if is_spline(part):
            name = joined(part.columns)
            names.append(f"{name} (curve)" if len(term) > 1 else f"a curve in {name}")
        else:
            names.append(_bare(part) if _levels(design, part) else part.text)
    return " × ".join(names)


def terms_tested(result: Analysed, word: str = "or") -> str:
    """The hypothesis in words, such as "age, sex or the age × sex interaction"."""
    design = result.study.design
    terms = dict.fromkeys(design.owners[: len(design.terms)])
    return named([title(design, term) for term in terms], word)


def terms_adjusted(result: Analysed) -> str:
    """The same for the adjusted terms. It is empty if there are none."""
    return named([title(result.study.design, term) for term in result.encoder.adjusted])


def named(titles: list[str], word: str = "and") -> str:
    """Titles of terms as part of a sentence."""
    phrases = [f"the {x} interaction" if " × " in x else x for x in titles]
    if len(phrases) > _MOST_NAMED:
        phrases[_MOST_NAMED - 1 :] = [f"{len(phrases) - _MOST_NAMED + 1:,} more terms"]
    return joined(phrases, word)


def reference_advice(result: Analysed) -> list[str]:
    """How to turn round the first tested comparison of groups, unless the formula has done so."""
    for part in (part for term in result.encoder.tested for part in term):
        name = _bare(part)
        is_plain = not part.is_code or part.text == f"C({quoted(name)})"
        if is_plain and (levels := result.encoder.variables[name].levels):
            other = repr(levels[1]) if isinstance(levels[1], str) else as_texts(levels)[1]
            return [
                f"Groups are compared with {name} = {as_texts(levels)[0]}. To change that, use "
                f"C({quoted(name)}, contr.treatment(base={other}))."
            ]
    return []


def _is_one_column(weights: Floats) -> bool:
    return np.count_nonzero(weights) == 1


def _contrast(design: Design, name: str) -> tuple[str, float, str, bool, bool]:
    """A contrast's name begins with its variable's."""
    own = max((x for x in design.variables if name.startswith(f"{x} ")), key=len)
    if design.variables[own].levels:
        return name, 1.0, own, True, False
    label, step = _per_step(own, design.variables[own].sd)
    return label + name.removeprefix(own), step, own, True, False


def _column(design: Design, name: str, term: Term, column: Floats) -> tuple[str, float]:
    """The label and the step of a column, from those of its term's parts."""
    found = re.fullmatch(":".join(rf"{re.escape(x.text)}(?:\[(.*?)\])?" for x in term), name, re.S)
    if not found:
        return name, 1.0
    parts = [_part(design, *x, column) for x in zip(term, found.groups(), strict=True)]
    return " × ".join(label for label, _ in parts), prod(step for _, step in parts)


def _part(design: Design, part: Factor, code: str | None, column: Floats) -> tuple[str, float]:
    if code is not None:
        return _comparison(design, part, code), 1.0
    if part.is_code:
        values = np.unique(column)
        if len(values) > 2:
            return _per_step(part.text, float(np.std(values[values != 0])))
        name, levels = part.text, tuple(values)
    else:
        name, levels = part.text, design.variables[part.text].levels
    if not levels:
        return _per_step(name, design.variables[name].sd)
    low, high = as_texts(levels)
    return f"{name} {high} vs {low}", float(levels[1] - levels[0])


def _comparison(design: Design, part: Factor, code: str) -> str:
    """The label of one of a factor's columns."""
    levels, reference = _levels(design, part), design.encoder.reference(part)
    if code.startswith("T.") and code[2:] in levels and reference is not None:
        return f"{_bare(part)} {levels[code[2:]]} vs {reference}"
    if code in levels and "contr." not in part.text:
        return f"({_bare(part)} = {levels[code]})"
    return f"{part.text}[{code}]"


def _levels(design: Design, part: Factor) -> dict[str, str]:
    """A factor's levels as column names spell them, and as readers do."""
    levels = design.encoder.state.levels.get(part.text, [])
    return dict(zip(map(str, levels), as_texts(levels), strict=True))


def _bare(part: Factor) -> str:
    """The column that C() marks, or else the part as it was written."""
    return part.marked[0] if len(part.marked) == len(part.columns) == 1 else part.text


def _per_step(name: str, spread: float) -> tuple[str, float]:
    """The step is the power of ten that is nearest to the standard deviation."""
    step = float(10 ** np.round(np.log10(spread)))
    return f"{name} (per\N{NO-BREAK SPACE}{step:,g})", step


def is_spline(part: Factor) -> bool:
    """Whether a part of a term expands into the columns of a curve."""
    return part.is_code and part.text.startswith(("bs(", "cr(", "cs(", "cc(", "poly("))


def _is_curve(design: Design, term: Term) -> bool:
    """Whether it is a spline, or one of several functions of a continuous variable."""
    if any(map(is_spline, term)):
        return True
    used = columns_of([term])
    if len(used) > 1 or design.variables[used[0]].levels or _levels(design, term[0]):
        return False
    terms = design.encoder.tested + design.encoder.adjusted
    return sum(columns_of([x]) == used for x in terms) > 1
