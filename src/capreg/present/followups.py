"""The further questions that a run asks of its fit, with their answers as tables and as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from capreg.design.condition import rows_where
from capreg.design.formula import columns_of, parse
from capreg.design.table import find_column, load_table
from capreg.options import Options
from capreg.present import paths
from capreg.present.effects import change_cells
from capreg.present.findings import Findings
from capreg.present.terms import in_steps, quotable_contrasts
from capreg.present.text import Summary, decimal, p_cell, tabulated, wrapped
from capreg.result.curves import curve_contrasts, curved
from capreg.result.levels import POOLED
from capreg.result.questions import Questions
from capreg.result.sensitivity import varied


class Answer(NamedTuple):
    """One table for a reader. `name` is that of the full table behind it."""

    name: str
    title: str
    caption: str
    cells: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Followups:
    """The `tables` that some options ask for, by the names of their files."""

    result: Questions
    options: Options
    tables: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, result: Questions, options: Options) -> "Followups":
        """A fit that has curves also gets their joint tests and some contrasts, unasked."""
        tables, asked = {}, options.contrasts
        if curved(result) and Findings.of(result).effects is not None:
            tables["joint_tests"] = result.joint_tests()
            tables["curves"] = pd.concat(map(result.curve, curved(result)), ignore_index=True)
            asked = asked or curve_contrasts(result)
        if asked:
            tables["contrasts"] = result.effects(contrasts=asked)
        if options.regress is not None:
            given = options.regress, options.regress_adjust, options.regress_where
            tables["regression"] = result.regress(*given)
        shown = (quotable_contrasts(result) | (asked or curve_contrasts(result))) or None
        if options.leave_out is not None:
            tables["leave_out"] = result.leave_out(options.leave_out, contrasts=shown)
        if options.sensitivity is not None:
            tables["sensitivity"] = result.sensitivity(options.sensitivity, contrasts=shown)
        if options.outcome is not None:
            tables["mediation"] = result.mediation(options.outcome, options.exposure)
        if options.reliability:
            tables["reliability"] = result.reliability()
        if options.power is not None:
            tables["power"] = result.power(options.power)
        return cls(result, options, tables)

    def readable(self, name: str) -> pd.DataFrame:
        """A table of effects, with each tested term under its label and over its step."""
        return in_steps(self.tables[name], self.result.study.design)

    def summary(self) -> Summary:
        """Every answer, for a terminal."""
        blocks = (f"{wrapped([f'{x.title}. {x.caption}'])}\n{tabulated(x.cells)}" for x in self)
        return Summary("\n\n".join(blocks))

    def __iter__(self) -> Iterator[Answer]:
        tables, options = self.tables, self.options
        if (tests := tables.get("joint_tests")) is not None:
            p_values = [p_cell(p, options.n_permutations) for p in tests["p_value"]]
            cells = tests[["component", "term"]].rename(columns=str.capitalize).assign(p=p_values)
            caption = "A joint test of all the columns of each term, in held-out subjects."
            yield Answer("curves", "Curves", caption, cells)
        if (table := tables.get("contrasts")) is not None:
            caption = "Change in variance, in held-out subjects."
            yield Answer("contrasts", "Contrasts", caption, self._cells(table))
        if (table := tables.get("regression")) is not None:
            yield Answer("regression", "Other covariates", self._regressed(), self._cells(table))
        if "leave_out" in tables:
            pooled = self.readable("leave_out").query(f"level == '{POOLED}'")
            cells = self._cells(pooled)
            cells["I²"] = [decimal(x) for x in pooled["i_squared"]]
            cells["Heterogeneity p"] = [p_cell(x) for x in pooled["p_heterogeneity"]]
            caption = (
                "Change in variance in each level, along directions found in the other levels, "
                "and then pooled. I² is the share of the variation between levels that is beyond "
                "chance."
            )
            yield Answer("leave_out", f"Leaving out each {options.leave_out}", caption, cells)
        if "sensitivity" in tables:
            table = self.readable("sensitivity")
            cells = self._cells(table).assign(Similarity=table["similarity"].map(decimal))
            cells.insert(2, "Variation", table["label"])
            caption = (
                "Held-out change in variance under other options. The similarity is the cosine "
                "between the main fit’s pattern and the one that was matched to it."
            )
            yield Answer("sensitivity", "Sensitivity", caption, cells)
        if (table := tables.get("mediation")) is not None:
            yield Answer("mediation", "Mediation", paths.caption(table), paths.cells(table))
        if (table := tables.get("reliability")) is not None:
            caption = (
                "The variance of the scores that the terms leave, with 95% intervals. The "
                "intraclass correlation (ICC) is the share of it that lies between people."
            )
            yield Answer("reliability", "Reliability", caption, _reliability_cells(table))
        if (table := tables.get("power")) is not None:
            caption = "The chance that a study like this one finds a first component."
            yield Answer("power", "Power for the next study", caption, _power_cells(table))

    def _cells(self, table: pd.DataFrame) -> pd.DataFrame:
        return change_cells(table, self.options.n_permutations)

    def _regressed(self) -> str:
        options, is_held_out = self.options, self.tables["regression"]["held_out"].iloc[0]
        given = options.regress_adjust
        given = given if isinstance(given, str | None) else " + ".join(given)
        adjusted = "the fit’s adjusted terms" if given is None else given or "nothing"
        where = f", where {options.regress_where}" if options.regress_where else ""
        how = "in held-out subjects" if is_held_out else "along the fitted directions"
        return f"Change in variance for one unit, {how}, adjusted for {adjusted}{where}."


def require_askable(options: Options, table: Any) -> None:
    """Refuse, before any search, a question that names what the table lacks."""
    variations = varied(options, options.sensitivity or {}).values()
    formulas = [options.regress, options.regress_adjust]
    formulas += [x for varying in variations for x in (varying.formula, varying.adjust)]
    conditions = {options.regress_where, *(x.where for x in variations)} - {None}
    names = [options.leave_out, options.outcome]
    names += [x for c in (options.contrasts or {}).values() for x in _pairs(c)]
    if not any([*formulas, *conditions, *names]):
        return
    table = load_table(table)
    for formula in filter(None, formulas):
        names += columns_of(parse(formula, table.columns))
    for name in filter(None, names):
        if name != (options.visit_column or "session"):  # file names may supply that one
            find_column(table, name)
    rows = [f"row {i + 1}" for i in range(len(table))]
    for condition in filter(None, conditions):
        rows_where(table, condition, rows, options.na_values)


def _pairs(contrast: dict[str, Any]) -> list[str]:
    return [name for name, value in contrast.items() if isinstance(value, list | tuple)]


def _reliability_cells(table: pd.DataFrame) -> pd.DataFrame:
    titles = {"between": "Between people", "within": "Within people", "icc": "ICC"}
    cells = {
        title: ["{:.3g} ({:.3g} to {:.3g})".format(*x) for x in table.filter(like=name).to_numpy()]
        for name, title in titles.items()
    }
    return pd.DataFrame({"Component": table.index, **cells})


def _power_cells(table: pd.DataFrame) -> pd.DataFrame:
    cells = {
        "Subjects": table.index,
        "Power": [f"{x:.0%}" for x in table["power"]],
        "95% interval": [f"{x.power_low:.0%} to {x.power_high:.0%}" for x in table.itertuples()],
    }
    remarks = {"Remark": list(table["remark"])} if table["remark"].ne("").any() else {}
    return pd.DataFrame(cells | remarks)
