"""`capreg check`: read everything that `fit` would, fit nothing, and report every problem."""

from typing import Annotated

import typer

from capreg.cli import inputs
from capreg.cli.settings import call, python_values, split_paths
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
    mask: inputs.Mask = None,
    standardize: inputs.Standardize = None,
    missing: inputs.Missing = None,
    time_axis: inputs.TimeAxis = None,
    n_samples: inputs.NSamples = None,
    fisher_z: inputs.FisherZ = None,
    variable: inputs.Variable = None,
    subject_axis: inputs.SubjectAxis = None,
    rank: Annotated[int | None, typer.Option(hidden=True)] = None,
    n_jobs: Annotated[int | None, typer.Option(hidden=True)] = None,
    progress: Annotated[bool | None, typer.Option(hidden=True)] = None,
) -> None:
    """Show how the inputs of `capreg fit` are understood, and every problem. Fit nothing.

    It takes the same arguments as `fit`, and exits with status 2 if there are problems.
    """
    settings = python_values(locals())
    from capreg.data.diagnosis import diagnose
    from capreg.data.reading import read
    from capreg.files.messages import count
    from capreg.parallel import Workers

    problems: list[str] = []
    cohort = None
    try:
        cohort = call(read, settings | {"problems": problems}, split_paths(paths)[0])
    except InputError as error:
        problems.append(str(error))
    lines = diagnose(cohort, paths[-1], problems, settings | {"workers": call(Workers, settings)})
    found = list(dict.fromkeys(line for problem in problems for line in problem.splitlines()))
    lines += ["", f"{count(len(found), 'problem')}:" if found else "No problems found."]
    typer.echo("\n".join([*lines, *(f"- {problem}" for problem in found)]).strip())
    if found:
        raise typer.Exit(2)
