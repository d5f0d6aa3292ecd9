"""The part of a result that can be shared: everything that is not about one subject."""

from dataclasses import replace

import numpy as np
import pandas as pd

from capreg.analysis.posing import describe_space
from capreg.design.encoder import Encoder
from capreg.files.labels import role
from capreg.messages import count
from capreg.present.findings import Findings
from capreg.present.summary import summarise
from capreg.result.analysed import Analysed
from capreg.result.result import Result
from capreg.result.saving import SavedModel
from capreg.study.clusters import is_family, is_site
from capreg.study.study import Study


def shareable(result: Result) -> SavedModel:
    """The model with its summary, test, held-out effects and norms."""
    findings = Findings.of(result)
    tables: dict[str, pd.DataFrame] = {}
    if findings.components["p_value"].notna().any():
        tables |= {"test": result.test(), "overall": result.overall()}
    if findings.effects is not None:
        tables["effects"] = result.effects()
    return bare(result, summarise(_Anonymous.of(result.analysis)), tables)


def bare(result: Analysed, text: str, tables: dict[str, pd.DataFrame]) -> SavedModel:
    """The model with a summary and tables that name no subject."""
    fields = result.without_subjects()
    fields["encoder"] = _without_ids(result.study)
    return SavedModel(
        **fields,
        text=text,
        tables=tables,
        calibration=result.norms,
        training_marks=result.marks,
    )


def described(study: Study) -> list[str]:
    """The description of a study, with subjects counted where it would name them."""
    # Any note may quote an id or a file name.
    exclusions = tuple(x for x in study.exclusions if x.kind != "subject")
    design = replace(study.design, encoder=_without_ids(study))
    lines = replace(study, design=design, notes=(), exclusions=exclusions).describe()
    if n_dropped := len(study.exclusions) - len(exclusions):
        lines.append(f"Dropped {count(n_dropped, 'subject')}.")
    return lines


def _without_ids(study: Study) -> Encoder:
    """The encoder, without the levels of any adjusted factor that names people or families."""
    encoder = study.design.encoder
    for name, variable in encoder.variables.items():
        if variable.role == "adjusted" and variable.kind == "factor" and not is_site(name):
            codes = variable.codes(study.design.data[name])
            is_grouping = any(
                x is not None and np.array_equal(pd.factorize(x)[0], pd.factorize(codes)[0])
                for x in (study.persons, study.clusters)
            )
            if is_grouping or is_family(name) or role(name) == "subject":
                encoder = encoder.without_levels(name)
    return encoder


class _Anonymous(Result):
    """A result whose summary counts subjects where it would name them."""

    def describe(self) -> list[str]:
        return described(self.study) + describe_space(self.analysis.problem, self.options)

    @property
    def deciding_subjects(self) -> pd.DataFrame:
        return super().deciding_subjects.assign(subject="(name withheld)")
