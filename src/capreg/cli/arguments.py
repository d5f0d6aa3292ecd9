"""The arguments of the commands, and their options as Typer wants them declared."""

import signal
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from capreg import kinds
from capreg.errors import InputError
from capreg.options import OPTIONS, Option, Stage, options_of

FIT = Stage.READ | Stage.FIT | Stage.FOLDER | Stage.OUTPUT

Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATTERN... TABLE",
        help="Series or matrices (a quoted pattern, a folder or files), then the covariate table.",
    ),
]
Patterns = Annotated[
    list[str],
    typer.Argument(
        metavar="PATTERN...", help="Series or matrices: a quoted pattern, a folder or files."
    ),
]

_PANELS = {
    "Reading": Stage.READING | Stage.SCREENING,
    "Covariates": Stage.STUDY,
    "Search": Stage.RANK | Stage.SEARCH,
    "Inference and running": Stage.INFERENCE | Stage.RUNNING,
    "Output": Stage.FOLDER | Stage.OUTPUT,
}


def command(stages: Stage) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these stages' options. Those that were typed reach its `**given`, parsed."""

    def declare(function: Callable[..., None]) -> Callable[..., None]:
        *own, _ = signature(function).parameters.values()
        added = [_parameter(name, option) for name, option in options_of(stages).items()]

        @wraps(function)
        def run(**typed: Any) -> None:
            arguments = {x.name: typed.pop(x.name) for x in own}
            given = {
                x: OPTIONS[x].kind.parse(text) for x, text in typed.items() if text is not None
            }
            try:
                function(**arguments, **given)
            except InputError as error:
                typer.echo(f"Error: {error}", err=True)
                raise typer.Exit(2) from None
            except KeyboardInterrupt:
                typer.echo("Interrupted. Nothing was written.", err=True)
                raise typer.Exit(128 + signal.SIGINT) from None

        vars(run)["__signature__"] = signature(function).replace(parameters=own + added)
        return run

    return declare


def _parameter(name: str, option: Option) -> Parameter:
    flag, kind = "--" + name.replace("_", "-"), option.kind
    is_shown = option.default is not None and kind.parse is not bool
    declared = typer.Option(
        None,
        f"{flag}/--no-{flag[2:]}" if kind is kinds.SWITCH else flag,
        help=f"{option.help} The default is {option.default}." if is_shown else option.help,
        metavar=kind.metavar or None,
        show_default=False,
        rich_help_panel=next(title for title, held in _PANELS.items() if option.stage in held),
    )
    typed: Any = bool if kind.parse is bool else list[str] if kind in kinds.REPEATED else str
    return Parameter(name, Parameter.KEYWORD_ONLY, default=declared, annotation=typed | None)


def split_paths(paths: list[str]) -> tuple[list[str], str]:
    """The patterns and the table in PATTERN... TABLE."""
    if len(paths) < 2:
        raise InputError("Give the series files or a pattern for them, then the covariate table.")
    return paths[:-1], paths[-1]
