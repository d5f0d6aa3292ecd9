"""`capreg check`: read everything that `fit` would, fit nothing, and report every problem."""

from typing import Any

import typer

import capreg
from capreg import remote
from capreg.cli.arguments import FIT, Paths, command, split_paths
from capreg.options import Options, Stage


@command(FIT)
def check(paths: Paths, **given: Any) -> None:
    """Show how the inputs of `capreg fit` are understood, and every problem. Fit nothing.

    It takes the same arguments as `fit`, and exits with status 2 if there are problems.
    """
    options = Options.of(FIT, given)
    with remote.connect(options.scheduler):
        taken = options.only(Stage.READ | Stage.FIT)
        diagnosis = capreg.check(*split_paths(paths), atlas=options.atlas, **taken)
    typer.echo(diagnosis)
    if diagnosis.problems:
        raise typer.Exit(2)
