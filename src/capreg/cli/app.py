"""The `capreg` command. Nothing heavy is imported until a command runs."""

import signal
import sys
from copy import copy
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from capreg.cli.apply import apply
from capreg.cli.check import check
from capreg.cli.demo import demo
from capreg.cli.fit import fit
from capreg.errors import InputError


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        """Let `check` take, and ignore, any option that only `fit` has a use for."""
        super().__init__(**settings)
        params = self.commands["check"].params
        known = {name for param in params for name in param.opts}
        for param in self.commands["fit"].params:
            if known.isdisjoint(param.opts):
                params.append(ignored := copy(param))
                vars(ignored).update(hidden=True, expose_value=False)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            typer.echo("Interrupted. Nothing was written.", err=True)
            raise typer.Exit(128 + signal.SIGINT) from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, check, fit, apply):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"capreg {version('capreg')}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Covariate Assisted Principal regression: which networks change with a covariate?"""


def main() -> None:
    """Run the command line."""
    # A scheduler's request to stop unwinds like Ctrl-C, which removes any unfinished output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="capreg")
