"""`capreg check`: read everything that `fit` would, fit nothing, and report every problem."""

from typing import Any

import typer

import capreg
from capreg import remote
from capreg.cli.arguments import FIT, Paths, command, study_inputs
from capreg.cli.config import Config
from capreg.errors import InputError
from capreg.options import Stage


@command(FIT)
def check(paths: Paths = None, config: Config = None, **given: Any) -> None:
    """Show how the inputs of `capreg fit` are understood, and every problem. Fit nothing.

    It takes the same arguments as `fit`, and exits with status 2 if there are problems.
    """
    inputs, options = study_inputs(paths, config, given)
    from capreg.present.followups import require_askable

    with remote.connect(options.scheduler):
        taken = options.only(Stage.READ | Stage.FIT)
        diagnosis = capreg.check(inputs["files"], inputs["table"], atlas=options.atlas, **taken)
    try:
        require_askable(options, inputs["table"])
    except InputError as error:
        if str(error) not in diagnosis.problems:
            diagnosis.problems.append(str(error))
    typer.echo(diagnosis)
    if diagnosis.problems:
        raise typer.Exit(2)
