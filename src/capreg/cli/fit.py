"""`capreg fit`: from files to a folder of results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from capreg import remote
from capreg.cli import config as configs
from capreg.cli.arguments import FIT, Paths, command, lasting, study_inputs
from capreg.cli.config import Config
from capreg.options import Options, Stage
from capreg.output import Folder


@command(FIT)
def fit(paths: Paths = None, config: Config = None, **given: Any) -> None:
    """Find the components that follow the covariates, test them, and write the results.

    They go to the folder `results`, unless --out names another.
    """
    run("fit", FIT, analyse, *study_inputs(paths, config, given))


def run(
    name: str, stages: Stage, work: Callable[..., Any], inputs: dict[str, Any], options: Options
) -> None:
    """Do the `work` of a command on a study, and write its folder."""
    folder = Folder(options.out or Path("results"), name, options.overwrite)
    files, record = work(inputs["files"], inputs["table"], options)
    entries = inputs | options.only(lasting(stages))
    files[configs.NAME] = configs.text(name, entries, folder.path.expanduser()).encode()
    folder.publish(files, record)
    typer.echo(folder.announcement(files))


def analyse(
    patterns: list[str], table: str, options: Options
) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Print the summary of an analysis. Return its files and the record of the run."""
    from capreg.cli import analysis, outputs
    from capreg.present.followups import require_askable
    from capreg.reading.filenames import without
    from capreg.reading.reading import read_cohorts

    require_askable(options, table)
    with remote.connect(options.scheduler):
        cohorts = list(read_cohorts(without(patterns, table), options))
        if len(cohorts) == 1:
            files = analysis.Run.of(cohorts[0], table, options, typer.echo).files
        else:
            files = analysis.of_bands(cohorts, table, options, typer.echo)
    inputs = {"table": table, "files": cohorts[0].files}
    return outputs.encode(files), outputs.record(options.only(FIT), inputs)
