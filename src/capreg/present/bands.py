"""The finding in several frequency bands, corrected for their number."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from capreg.cohort.bands import Band
from capreg.inference.holm import holm
from capreg.inference.permutation import LEVEL
from capreg.present import remarks
from capreg.present.answers import QUESTIONS, Answers
from capreg.present.findings import Findings
from capreg.present.terms import terms_tested
from capreg.present.text import (
    Summary,
    corrected_cell,
    joined,
    p_cell,
    p_phrase,
    tabulated,
    wrapped,
)
from capreg.result.result import Result

_TESTS = {"total": "Total variance", "connectivity": "Connectivity", "component": "First component"}


def folder_of(band: Band) -> str:
    """The name of the folder for one band's own results."""
    return f"{band.name}Hz"


@dataclass(frozen=True, eq=False)
class BandAnswers:
    """Tables and sentences on the fits of one model in several bands."""

    results: Mapping[Band, Result]

    @cached_property
    def table(self) -> pd.DataFrame:
        """By band: each question's p-value, and the same with Holm's correction over the bands."""
        index = pd.Index([band.name for band in self.results], name="band")
        own = pd.DataFrame(map(_p_values, self.results.values()), index, list(_TESTS))
        return own.add_prefix("p_").join(own.apply(holm).add_prefix("p_holm_"))

    @property
    def headline(self) -> str:
        tested, n = terms_tested(self._first), len(self.results)
        if self.table["p_connectivity"].isna().all():
            return "No test was run, so the components of these bands may be noise."
        if found := self._where("connectivity"):
            return f"Connectivity changes with {tested} at {found}, corrected for {n} bands."
        text = f"No change in connectivity was found with {tested} in any of {n} bands"
        text += f" ({self._least('connectivity')})."
        if found := self._where("total"):
            text += f" Total variance does change at {found}."
        elif found := self._where("component"):
            text += f" The variance of a component does change at {found}."
        return text

    @property
    def hypothesis(self) -> str:
        return Answers(self._first).hypothesis

    @property
    def cautions(self) -> list[str]:
        """The cautions that hold in every band, or in one where something passes."""
        concerned: dict[str, list[Band]] = {}
        for band, result in self.results.items():
            for remark in remarks.cautions(result, among_bands=False):
                concerned.setdefault(remark, []).append(band)
        n, n_permutations = len(self.results), self._first.options.n_permutations
        lines = [
            remark if len(bands) == n else f"At {joined(list(map(str, bands)))}: {remark}"
            for remark, bands in concerned.items()
            if len(bands) == n or {*bands} & {*self.passing}
        ]
        if n_permutations and n / (1 + n_permutations) > LEVEL:
            lines.append(f"{n_permutations} permutations are too few for any of {n} bands to pass.")
        return lines

    @property
    def answers(self) -> dict[str, str]:
        """Each of the three questions, with its answer over all the bands."""
        nothing = ("No change was found", "No change was found", "No component was found")
        something = ("Yes, at", "Yes, at", "The search found a component at")
        answers = {}
        for question, test, no, yes in zip(QUESTIONS, _TESTS, nothing, something, strict=True):
            if self.table[f"p_{test}"].isna().all():
                answers[question] = "This was not tested."
            else:
                found = self._where(test)
                answers[question] = f"{yes} {found}." if found else f"{no} ({self._least(test)})."
        return answers

    @property
    def caption(self) -> str:
        return (
            f"P-values corrected for {len(self.results)} bands. Uncorrected ones are in brackets."
        )

    @property
    def cells(self) -> pd.DataFrame:
        """The table as text."""
        cells = {
            "Band\N{NO-BREAK SPACE}(Hz)": [str(band).removesuffix(" Hz") for band in self.results]
        }
        for test, title in _TESTS.items():
            if self.table[f"p_{test}"].notna().any():
                cells[title] = ["{} ({})".format(*self._texts(x, test)) for x in self.results]
        return pd.DataFrame(cells if len(cells) > 1 else {})

    @property
    def passing(self) -> list[Band]:
        """The bands in which any test survives the correction."""
        return [band for band in self.results if any(self.passes(band, x) for x in _TESTS)]

    def passes(self, band: Band, test: str) -> bool:
        """Whether a band's "total", "connectivity" or "component" test survives the correction."""
        return bool(self.table[f"p_holm_{test}"][band.name] <= LEVEL)

    def finding(self, band: Band) -> str:
        """What survives the correction in one band, and which way it points."""
        answers, lines = Answers(self.results[band]), []
        if self.passes(band, "total"):
            lines.append(f"Total variance {answers.total_movement}.")
        if self.passes(band, "connectivity"):
            lines.append("Connectivity changes.")
        if self.passes(band, "component"):
            lines.append(answers.movement("C1").replace("C1", "component C1", 1))  # not the channel
        is_tested = self.table.loc[band.name].notna().any()
        return " ".join(lines) or ("Nothing passes the correction." if is_tested else "Not tested.")

    @property
    def described(self) -> list[str]:
        """The lines on what was understood that hold for every band."""
        first, *others = (result.describe() for result in self.results.values())
        return [line for line in first if all(line in lines for lines in others)]

    def summary(self) -> Summary:
        """The finding and its cautions, the three answers, each band, and what was understood."""
        blocks = [
            wrapped([self.headline, self.hypothesis, *(f"Caution: {x}" for x in self.cautions)]),
            wrapped([f"{question} {answer}" for question, answer in self.answers.items()]),
            f"{self.caption}\n{tabulated(self.cells)}" if self.cells.size else "",
            wrapped([f"{band}: {self.finding(band)}" for band in self.results]),
            wrapped(self.described),
        ]
        return Summary("\n\n".join(filter(None, blocks)))

    @property
    def _first(self) -> Result:
        return next(iter(self.results.values()))

    def _where(self, test: str) -> str:
        found = {x: self._texts(x, test)[0] for x in self.results if self.passes(x, test)}
        return joined([f"{x} (p {p if p[0] in '≤<' else f'= {p}'})" for x, p in found.items()])

    def _texts(self, band: Band, test: str) -> tuple[str, str]:
        """The corrected and the uncorrected p-value."""
        corrected, own = self.table.loc[band.name, [f"p_holm_{test}", f"p_{test}"]]
        n_draws = 0 if test == "total" else self._first.options.n_permutations
        return corrected_cell(corrected, own, n_draws), p_cell(own, n_draws)

    def _least(self, test: str) -> str:
        return f"least corrected {p_phrase(self.table[f'p_holm_{test}'].min())}"


def _p_values(result: Result) -> list[float]:
    findings = Findings.of(result)
    return [
        np.nan if findings.total is None else findings.total["p_holm"].min(),
        np.nan if findings.overall is None else findings.overall["p_value"].iloc[0],
        findings.components["p_value"].iloc[0],
    ]
