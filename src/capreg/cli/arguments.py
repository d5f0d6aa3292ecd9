"""The arguments of the commands, and their options as Typer wants them declared."""

import signal
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from capreg import kinds
from capreg.cli.config import settle
from capreg.errors import InputError
from capreg.options import OPTIONS, Option, Options, Stage, options_of, require_known

_AFTER = Stage.CONTRASTS | Stage.QUESTIONS
_WRITING = Stage.FOLDER | Stage.REPORT | Stage.OUTPUT
FIT = Stage.READ | Stage.FIT | _AFTER | _WRITING

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATTERN... TABLE",
        help="Series or matrices (a quoted pattern, a folder or files), then the covariate table.",
    ),
]
Patterns = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATTERN...", help="Series or matrices: a quoted pattern, a folder or files."
    ),
]

_PANELS = {
    "Reading": Stage.READING | Stage.SCREENING,
    "Covariates": Stage.STUDY,
    "Search": Stage.RANK | Stage.SETS | Stage.SEARCH,
    "Inference and running": Stage.INFERENCE | Stage.RUNNING,
    "After the fit": _AFTER,
    "Output": _WRITING,
}


def command(stages: Stage) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these stages' options. Those that were typed reach its `**given`, parsed."""

    def declare(function: Callable[..., None]) -> Callable[..., None]:
        *own, _ = signature(function).parameters.values()
        added = [_parameter(name, option) for name, option in options_of(stages).items()]

        @wraps(function)
        def run(**typed: Any) -> None:
            arguments = {x.name: typed.pop(x.name) for x in own}
            try:
                given = {x: _parsed(x, text) for x, text in typed.items() if text is not None}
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


def _parsed(name: str, typed: Any) -> Any:
    value = OPTIONS[name].kind.parse(typed)
    if OPTIONS[name].kind is not kinds.VARIATIONS:
        return value
    return {label: {x: _varied(x, text) for x, text in one.items()} for label, one in value.items()}


def _varied(name: str, text: str) -> Any:
    """The value in OPTION=VALUE. An empty one stands for the default."""
    require_known(Stage.FIT, [name])
    kind = OPTIONS[name].kind
    if kind.parse is bool:
        return {"true": True, "false": False, "": None}.get(text.casefold(), text)
    return kind.parse([text] if kind in kinds.REPEATED else text) if text else None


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


def study_inputs(
    paths: list[str] | None, config: Path | None, given: dict[str, Any], stages: Stage = FIT
) -> tuple[dict[str, Any], Options]:
    """The `files` and the `table` in PATTERN... TABLE or in the config file, and the options."""
    *files, table = paths or [""]
    inputs, options = settle(config, stages, given, files=files, table=table)
    if not all(inputs.values()) or (table and not files):
        raise InputError(
            "Give the series files or a pattern for them, then the covariate table. In a config "
            "file they are called files and table."
        )
    return inputs, options


def lasting(stages: Stage) -> Stage:
    """The stages whose options decide the results, and not where or how fast they are made."""
    return stages & ~(Stage.RUNNING | Stage.FOLDER)
