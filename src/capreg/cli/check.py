"""`capreg check`: read everything that `fit` would, fit nothing, and report every problem."""

from typing import Annotated

import typer

from capreg.cli import inputs
from capreg.errors import InputError


def check(
    paths: inputs.Paths,
    formula: inputs.Formula = None,
    adjust: inputs.Adjust = None,
    adjust_model: inputs.AdjustModel = "flexible",
    id_column: inputs.IdColumn = None,
    visit_column: inputs.VisitColumn = None,
    cluster: inputs.Cluster = None,
    within: inputs.Within = False,
    na_values: inputs.NaValues = None,
    standardize: inputs.Standardize = None,
    missing: inputs.Missing = None,
    time_axis: inputs.TimeAxis = None,
    n_samples: inputs.NSamples = None,
    fisher_z: inputs.FisherZ = None,
    variable: inputs.Variable = None,
    subject_axis: inputs.SubjectAxis = None,
    n_jobs: Annotated[int | None, typer.Option(hidden=True)] = None,
    progress: Annotated[bool | None, typer.Option(hidden=True)] = None,
) -> None:
    """Show how the inputs of `capreg fit` are understood, and every problem. Fit nothing.

    It takes the same arguments as `fit`, and exits with status 2 if there are problems.
    """
    from capreg.data.diagnosis import diagnose
    from capreg.data.reading import read
    from capreg.files.messages import count

    problems: list[str] = []
    cohort = None
    try:
        cohort = read(
            inputs.split_paths(paths)[0],
            time_axis=time_axis,  # type: ignore[arg-type]
            n_samples=inputs.lengths(n_samples),
            fisher_z=fisher_z,
            variable=variable,
            subject_axis=subject_axis,
            id_column=id_column,
            visit_column=visit_column,
            n_jobs=n_jobs,
            progress=progress,
            problems=problems,
        )
    except InputError as error:
        problems.append(str(error))
    lines = diagnose(
        cohort,
        paths[-1],
        problems,
        formula=formula,
        adjust=adjust,
        adjust_model=adjust_model,
        standardize=standardize,
        id_column=id_column,
        missing=missing,
        na_values=inputs.missing_codes(na_values),
        cluster=cluster,
        visit_column=visit_column,
        within=within,
    )
    found = list(dict.fromkeys(line for problem in problems for line in problem.splitlines()))
    lines += ["", f"{count(len(found), 'problem')}:" if found else "No problems found."]
    typer.echo("\n".join([*lines, *(f"- {problem}" for problem in found)]).strip())
    if found:
        raise typer.Exit(2)
