"""The finding in words: does total variance change, does connectivity, and in which networks?"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from capreg.inference.permutation import LEVEL
from capreg.messages import count
from capreg.present.changes import clear_effects, movements, per_step, quotable, readable_effects
from capreg.present.findings import Findings, has_fixed_total
from capreg.present.location import Location
from capreg.present.terms import named, terms_adjusted, terms_tested, title
from capreg.present.text import decimal, joined, p_phrase
from capreg.result.result import Result

QUESTIONS = (
    "1. Does total variance change?",
    "2. Does connectivity change?",
    "3. In which networks?",
)
_AUC = "area under the ROC curve (AUC)"
_NOT_TESTED = "This was not tested."


@dataclass(frozen=True, eq=False)
class Answers:
    """Sentences on a result. Without `locations`, which need the bootstrap, none names a region."""

    result: Result
    locations: Mapping[str, Location] = field(default_factory=dict)

    @property
    def headline(self) -> str:
        if (band := self.result.study.band) is None:
            return self._verdict
        uncorrected = f", before correction for {band.among} bands" * (band.among > 1)
        return f"At {band}{uncorrected}: {self._verdict}"

    @property
    def _verdict(self) -> str:
        findings = self._findings
        if findings.overall is None:
            why = self.result.analysis.why_no_test if self.result.options.n_permutations else None
            return why or "No test was run, so these components may be noise."
        tested, p = terms_tested(self.result), self._p(findings.overall["p_value"].iloc[0])
        if findings.connectivity_changes:
            terms = named(self.changing_terms) or tested
            return f"Connectivity changes with {terms} ({p}). {self._extent}"
        if findings.total_changes:
            terms = named(list(dict.fromkeys(self._moving_total["title"])))
            return (
                f"Total variance changes with {terms}, but connectivity does not, as far as this "
                f"sample can tell ({p})."
            )
        verdict = f"No change in connectivity was found with {tested} ({p})."
        if findings.passed:
            verdict += f" The variance of {joined(findings.passed)} does change."
        return verdict

    @property
    def hypothesis(self) -> str:
        adjusted = terms_adjusted(self.result)
        given = f", after adjusting for {adjusted}" if adjusted else ", with no adjustment"
        verb = "search" if self._findings.overall is None else "test"
        return f"The {verb} was for any change with {terms_tested(self.result)}{given}."

    @property
    def total(self) -> str:
        """The answer to the first question."""
        if has_fixed_total(self.result):
            variances = np.einsum("ijj->ij", self.result.study.covariances)
            if self.result.standardize == "correlation" or np.allclose(variances, 1, atol=1e-3):
                return "It cannot, because the matrices are correlations."
            return "It cannot, because every matrix is scaled to the same total."
        if (total := self._findings.total) is None or total["p_holm"].isna().all():
            return _NOT_TESTED
        p = f"corrected {p_phrase(total['p_holm'].min())}"
        if self._moving_total.empty:
            return f"No change was found ({p})."
        return f"Yes ({p}). It {self.total_movement}."

    @property
    def total_movement(self) -> str:
        """Which way total variance moves, if it does, as the rest of a sentence."""
        moving = self._moving_total
        curves = [
            f"changes with {named([x])}" for x in moving.loc[moving["is_curve"], "title"].unique()
        ]
        clauses = filter(None, [movements(quotable(moving)), *curves])
        return ", and ".join(clauses)

    @property
    def connectivity(self) -> str:
        """The answer to the second question."""
        if (overall := self._findings.overall) is None:
            return _NOT_TESTED
        whole = overall.iloc[0]
        if not self._findings.connectivity_changes:
            return f"No change was found ({self._p(whole['p_value'])})."
        answer = f"Yes ({self._p(whole['p_value'])}), beyond any change in overall scale."
        if pd.notna(whole["correlation"]):
            auc = f" and an {_AUC} of {decimal(whole['auc'])}" if pd.notna(whole["auc"]) else ""
            answer += (
                f" In held-out subjects, connectivity predicts {terms_tested(self.result)} with a "
                f"correlation of {decimal(whole['correlation'])}{auc}."
            )
        return answer

    @property
    def networks(self) -> str:
        """The answer to the third question."""
        findings = self._findings
        if findings.overall is None:
            return _NOT_TESTED
        p_values = findings.components["p_value"]
        if not findings.passed:
            none = f"No component was found ({self._p(p_values.iloc[0])})."
            spread = " There is evidence of a change, but no single direction stands out."
            return none + spread if findings.connectivity_changes else none
        details = "; ".join(f"{name}, {self._p(p_values[name])}" for name in findings.passed)
        answer = f"Found {count(len(findings.passed), 'component')} ({details})."
        if len(failed := p_values.index.drop(findings.passed)):
            answer += f" {joined(list(failed))} did not pass the test."
        if not findings.connectivity_changes:
            answer += " This search keeps each scan’s scale, so that alone can make a component."
        return answer

    def component(self, name: str) -> str:
        """Which way the variance of a component that passed moves, and where it lies."""
        where = f" {self.locations[name].sentence}" if name in self.locations else ""
        return f"{self.movement(name)}{where}"

    def movement(self, name: str) -> str:
        """Which way a component's variance moves in held-out subjects."""
        if not (clear := clear_effects(self.result, name)).empty:
            return f"The variance of {name} {movements(clear)}."
        effects = readable_effects(self.result)
        if len(curves := effects.loc[effects["is_curve"], "title"].unique()):
            return f"{name} has no single slope, because the model has {named(list(curves))}."
        if self._findings.effects is None:
            return f"The size of the effects on {name} could not be estimated."
        return f"In held-out subjects, no single term has a clear effect on {name}."

    @property
    def by_term(self) -> pd.DataFrame:
        """The overall test of each term given the others, indexed by the term's title."""
        overall, design = self._findings.overall, self.result.study.design
        assert overall is not None
        terms = dict.fromkeys(design.owners[: len(design.terms)])
        return overall.iloc[1:].set_axis([title(design, term) for term in terms])

    @property
    def changing_terms(self) -> list[str]:
        """The titles of the terms that change connectivity, after correction for their number."""
        table = self.by_term
        return list(table.index[table["p_holm"] <= LEVEL])

    @property
    def _extent(self) -> str:
        passed = self._findings.passed
        if not passed:
            return "The change seems to be spread over many directions."
        found = count(len(passed), "component")
        known = [name for name, location in self.locations.items() if location.is_known]
        if self.locations and not known:
            return (
                f"The search found {found}, but no map is reliable, so the change may be spread "
                "over many directions."
            )
        if len(known) < len(self.locations):
            return f"The search found {found}, but only {joined(known)} can be located."
        return f"The search found {found}."

    @property
    def _moving_total(self) -> pd.DataFrame:
        total = self._findings.total
        assert total is not None
        return per_step(self.result, total[total["p_holm"] <= LEVEL])

    @property
    def _findings(self) -> Findings:
        return Findings.of(self.result)

    def _p(self, p_value: float) -> str:
        return p_phrase(p_value, self.result.options.n_permutations)
