"""Scores with some terms taken out, for plotting against the rest."""

import numpy as np

from capreg.arrays import Floats
from capreg.design.formula import columns_of
from capreg.design.variables import Variable
from capreg.result.result import Result


def residual_scores(result: Result, component: str) -> Floats:
    """(n,) scores less their fit, about zero; under `within`, about each subject's own level."""
    errors = result.scores[component].to_numpy() - _contributions(result, component).sum(axis=1)
    regressors = result.analysis.problem.regressors
    return regressors.levels.centre(errors[None], np.ones((1, len(errors))))[0]


def partial_scores(result: Result, component: str, shown: set[str]) -> tuple[Floats, Floats]:
    """(n,) scores with the variables other than `shown` held at their average, and their fit."""
    design, parts = result.study.design, _contributions(result, component)
    uses = design.uses
    own = np.array([used <= shown for used in uses])
    mixed = np.array([bool(used & shown) for used in uses]) & ~own
    # An interaction with a variable that is not shown counts for what it does on average.
    basis = np.hstack([design.tested, design.adjusted])[:, own]
    basis -= basis.mean(axis=0)
    average = basis @ np.linalg.lstsq(basis, parts[:, mixed].sum(axis=1))[0]
    line = parts[:, own].sum(axis=1) + average
    line += result.scores[component].mean() - line.mean()
    return line + residual_scores(result, component), line


def partner_of(result: Result, variable: Variable, most_levels: int) -> Variable | None:
    """The first factor that a tested term crosses with `variable`."""
    encoder = result.encoder
    together = columns_of(term for term in encoder.tested if variable.name in columns_of([term]))
    others = (encoder.variables[name] for name in together if name != variable.name)
    return next((other for other in others if 1 < len(other.levels) <= most_levels), None)


def changing_variable(result: Result) -> Variable | None:
    """The first variable that differs between the scans of some subject."""
    study = result.study
    by_person = study.table[list(study.design.variables)].groupby(study.persons).nunique()
    return next(
        (x for name, x in study.design.variables.items() if by_person[name].max() > 1), None
    )


def _contributions(result: Result, component: str) -> Floats:
    """(n, q + a) what each design column adds to the log variance."""
    design = result.study.design
    return (
        np.hstack([design.tested, design.adjusted]) * result.coefficients[component].to_numpy()[1:]
    )
