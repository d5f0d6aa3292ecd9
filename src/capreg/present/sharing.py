"""The part of a result that can be shared: everything that is not about one subject."""

from dataclasses import replace

import pandas as pd

from capreg.analysis.posing import describe_space
from capreg.messages import count
from capreg.present.findings import Findings
from capreg.present.summary import summarise
from capreg.result.result import Result
from capreg.result.saving import SavedModel


def shareable(result: Result) -> SavedModel:
    """The model with its summary, test, held-out effects and norms."""
    findings, tables = Findings.of(result), {}
    if findings.components["p_value"].notna().any():
        tables["test"] = result.test()
    if findings.effects is not None:
        tables["effects"] = result.effects()
    text = summarise(_Anonymous.of(result.analysis))
    return SavedModel(
        **result.without_subjects(), text=text, tables=tables, calibration=result.norms
    )


class _Anonymous(Result):
    """A result whose summary counts subjects where it would name them."""

    def describe(self) -> list[str]:
        # Any note may quote an id or a file name.
        exclusions = tuple(x for x in self.study.exclusions if x.kind != "subject")
        lines = replace(self.study, notes=(), exclusions=exclusions).describe()
        if n_dropped := len(self.study.exclusions) - len(exclusions):
            lines.append(f"Dropped {count(n_dropped, 'subject')}.")
        return lines + describe_space(self.analysis.problem, self.options)

    @property
    def deciding_subjects(self) -> pd.DataFrame:
        return super().deciding_subjects.assign(subject="(name withheld)")
