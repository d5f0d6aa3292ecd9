"""Pose a study as arrays for the solver and for inference."""

from dataclasses import replace
from typing import Any

import numpy as np

from capreg.arrays import Bools
from capreg.errors import InputError
from capreg.inference import heldout
from capreg.inference.units import Units
from capreg.messages import count
from capreg.options import Options
from capreg.parallel import Workers
from capreg.solver import flury
from capreg.solver.common import CommonProblem
from capreg.solver.degenerate import refusal
from capreg.solver.groups import Groups
from capreg.solver.likelihood.problem import LikelihoodProblem
from capreg.solver.problem import Problem
from capreg.solver.regressors import Regressors
from capreg.solver.robust.bounding import Bounded
from capreg.solver.robust.problem import RobustProblem
from capreg.solver.span import Span
from capreg.solver.stack import Stack
from capreg.study.study import Study

SHRINKAGES = (0.0, 0.03, 0.15, 0.5)  # what "cv" chooses from

# With fewer time points than this for each dimension, the search could fit any variances.
_CROWDED = 4
_ROOMY = 20


def regressors_of(study: Study) -> Regressors:
    """The design, with each observation weighted by its number of time points."""
    lengths = np.ones(len(study.covariances)) if study.n_samples is None else study.n_samples
    levels = Groups.of(study.persons if study.within else None)
    design, weights = study.design, lengths / lengths.sum()
    return Regressors(design.tested, design.adjusted, weights, levels, design.factor)


def units_of(study: Study) -> Units:
    """What is resampled: subjects, or the study's clusters."""
    return Units(study.design.strata, None if study.clusters is None else Groups.of(study.clusters))


def pose(study: Study, options: Options) -> list[Problem]:
    """The problem to solve or, for `shrinkage="cv"`, those to choose from."""
    if options.search == "robust":
        return [robust_problem(study, options)]
    common = options.search == "common"
    fields = _fields(study, options, options.rank or (flury.MAX_RANK if common else None))
    span, units = fields["span"], units_of(study) if options.shrinkage == "cv" else None
    if units and not heldout.can_split(fields["regressors"], units):
        raise InputError(
            f'shrinkage="cv" needs held-out subjects or clusters, and {units.count} are too few '
            "to split. Give a fraction, such as 0.1."
        )
    plain = (CommonProblem if common else LikelihoodProblem)(
        **fields,
        constraint=options.constraint,
        orthogonality=options.orthogonality,
    )
    if options.shrinkage and options.shrinkage != "cv":
        return [replace(plain, shrinkage=float(options.shrinkage))]
    singular = plain.singular_groups(_small_groups(study, span.rank))
    if options.shrinkage == "cv":
        amounts = SHRINKAGES[1:] if _is_crowded(study, span) or singular else SHRINKAGES
        return [replace(plain, shrinkage=amount) for amount in amounts]
    if singular:
        raise refusal(*singular.popitem())
    return [plain]


def robust_problem(study: Study, options: Options) -> RobustProblem:
    """The robust problem of a study, whichever search its options name."""
    fields = _fields(study, options, options.rank)
    span = fields["span"]
    is_reduced = span.rank < span.n_real or not study.space.has_edges  # which relies on the units
    bounded = Bounded.of(study.detrended, fields["pooled"], span, is_reduced, fields["workers"])
    return RobustProblem(**fields, bounded=bounded)


def _fields(study: Study, options: Options, rank: int | None) -> dict[str, Any]:
    """What every kind of problem has."""
    regressors, workers = regressors_of(study), Workers.of(options)
    pooled = Stack(study.detrended, workers=workers).combine(regressors.weights)
    span = Span.of(pooled, study.precision, rank)
    if _is_crowded(study, span) and options.rank is None and not options.shrinkage:
        span = Span.of(pooled, study.precision, max(1, int(_n_free(study)) // _ROOMY))
    if isinstance(options.n_components, int) and options.n_components > span.rank:
        raise InputError(
            f"n_components is {options.n_components}, but the search has only "
            f"{count(span.rank, 'dimension')}."
        )
    return {
        "covariances": study.detrended,
        "regressors": regressors,
        "pooled": pooled,
        "span": span,
        "groups": study.design.groups,
        "workers": workers,
    }


def _n_free(study: Study) -> float:
    return np.inf if study.n_samples is None else (study.n_samples - 1).sum()


def _is_crowded(study: Study, span: Span) -> bool:
    return _CROWDED * span.rank > _n_free(study)


def describe_space(problem: Problem, options: Options) -> list[str]:
    """Sentences on any reduction or shrinkage of the search."""
    span, n_regions, notes = problem.span, len(problem.pooled), []
    if span.n_real < n_regions:
        notes.append(
            f"The {n_regions} regions span only {span.n_real} dimensions, as after average "
            "referencing or ICA cleaning. Directions are sought within those."
        )
    if span.rank < span.n_real:
        why = "" if options.rank else " There are too few time points to search them all."
        if why and isinstance(problem, CommonProblem) and span.rank == flury.MAX_RANK:
            why = " More would be slow, but `rank` can ask for them."
        notes.append(
            f"The search used the leading {span.rank} of {span.n_real} dimensions, which hold "
            f"{span.variance_kept:.1%} of the variance.{why}"
        )
    if options.shrinkage:
        how = ", chosen on held-out subjects" if options.shrinkage == "cv" else ""
        notes.append(f"The search used a shrinkage of {problem.shrinkage:g}{how}.")
    if isinstance(problem, CommonProblem):
        notes.append(f"CAP-C chose among {count(span.rank, 'common principal component')}.")
        notes += describe_axes(problem.axes)
    return notes


def describe_axes(axes: flury.Axes) -> list[str]:
    """Sentences on anything unusual in how common principal components were found."""
    notes = []
    if axes.n_singular:
        notes.append(
            f"The matrix is singular in {count(axes.n_singular, 'scan')}, so the common components "
            f"are those of matrices shrunk by {flury.SHRINKAGE:g} towards a multiple of the "
            "identity. Scores and effects use the matrices as given."
        )
    if not axes.converged:
        notes.append("The common components did not converge. Reduce the dimensions with `rank`.")
    return notes


def _small_groups(study: Study, rank: int) -> dict[str, Bools]:
    """The tested groups that may well share a null direction. A larger one that does, the search
    finds at once."""
    design, lengths = study.design, study.n_samples
    tested = [design.variables[name] for name in design.encoder.tested_variables]
    names = [variable.group(code) for variable in tested for code in range(len(variable.levels))]
    groups = {name: design.groups[name] for name in names}
    return {
        name: members
        for name, members in groups.items()
        if 0 < members.sum() < rank and (lengths is None or lengths @ members < _ROOMY * rank)
    }
