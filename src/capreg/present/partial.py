"""Scores with some terms taken out, for plotting against the rest."""

import numpy as np

from capreg.arrays import Floats
from capreg.design.formula import columns_of
from capreg.design.variables import Variable
from capreg.result.result import Result


def residual_scores(result: Result, scores: Floats) -> Floats:
    """(n,) scores less their fit, about zero; under `within`, about each subject's own level."""
    errors = scores - _contributions(result, scores).sum(axis=1)
    regressors = result.analysis.problem.regressors
    return regressors.levels.centre(errors[None], np.ones((1, len(errors))))[0]


def partial_scores(result: Result, scores: Floats, shown: set[str]) -> tuple[Floats, Floats]:
    """(n,) scores with the variables other than `shown` held at their average, and their fit."""
    design, parts = result.study.design, _contributions(result, scores)
    uses = design.uses
    own = np.array([used <= shown for used in uses])
    mixed = np.array([bool(used & shown) for used in uses]) & ~own
    # An interaction with a variable that is not shown counts for what it does on average.
    basis = np.hstack([design.tested, design.adjusted])[:, own]
    basis -= basis.mean(axis=0)
    average = basis @ np.linalg.lstsq(basis, parts[:, mixed].sum(axis=1))[0]
    line = parts[:, own].sum(axis=1) + average
    line += scores.mean() - line.mean()
    return line + residual_scores(result, scores), line


def has_held_out(result: Result) -> bool:
    """Whether the fit runs inference, on a sample that is large enough to split."""
    return bool(result.options.n_permutations) and not result.analysis.why_no_intervals


def shown_scores(result: Result, component: str, held_out: bool | None) -> tuple[Floats, str]:
    """(n,) scores, held out if possible unless that is set, and the words for their kind."""
    if has_held_out(result) if held_out is None else held_out:
        return result.held_out_scores[component].to_numpy(), "held out"
    return result.scores[component].to_numpy(), "in sample"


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


def _contributions(result: Result, scores: Floats) -> Floats:
    """(n, q + a) what each design column adds to the log variance."""
    design = result.study.design
    slopes = result.analysis.problem.regressors.coefficients(np.exp(scores)[None])[0, 0, 1:]
    return np.hstack([design.tested, design.adjusted]) * slopes
