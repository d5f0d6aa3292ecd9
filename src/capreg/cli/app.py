"""The `capreg` command. Nothing heavy is imported until a command runs."""

import atexit
import errno
import gc
import io
import signal
import sys
from typing import Annotated, Any, TextIO

import typer

from capreg.cli.apply import apply
from capreg.cli.check import check
from capreg.cli.demo import demo
from capreg.cli.fit import fit
from capreg.cli.svd import svd

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, check, fit, svd, apply):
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


class _Pipe(io.FileIO):
    """Output whose reader may leave, as `head` does, without stopping the analysis."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second
                raise
            return len(data)


def _outliving_its_reader(stream: TextIO) -> TextIO:
    if stream is None or stream.isatty():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, "backslashreplace", line_buffering=True)


def main() -> None:
    """Run the command line."""
    # A scheduler's request to stop unwinds like Ctrl-C, which removes any unfinished output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout, sys.stderr = map(_outliving_its_reader, (sys.stdout, sys.stderr))
    # The libraries make very many lasting objects, which the collector would visit again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="capreg", windows_expand_args=False)  # age*sex is no wildcard
