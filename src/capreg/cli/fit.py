"""`capreg fit`: from files to a folder of results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

import capreg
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
    from capreg.cli import outputs
    from capreg.present.atlas import Atlas
    from capreg.present.comparison import Comparison
    from capreg.present.followups import Followups, require_askable
    from capreg.reading.filenames import without

    require_askable(options, table)
    with remote.connect(options.scheduler):
        cohort = capreg.read(without(patterns, table), **options.only(Stage.READ))
        if not cohort.may_lose_regions:  # a mismatch need not wait for the search
            Atlas.match(options.atlas, cohort.region_index, cohort.region_index, cohort.geometry)
        result = capreg.fit(cohort, table, **options.only(Stage.FIT))
        atlas = Atlas.of(options.atlas, result)
        typer.echo(result.summary())
        files = outputs.tables(result) | outputs.maps(result, atlas) | outputs.model(result)
        followups = Followups.of(result, options)
        if followups.tables:
            typer.echo(f"\n{followups.summary()}")
            files |= {f"{name}.tsv": table for name, table in followups.tables.items()}
        comparison = Comparison.of(result) if options.compare else None
        if comparison:
            typer.echo(f"\n{comparison.summary()}")
            files |= outputs.compared(comparison, atlas)
        if options.report:
            files |= outputs.report(result, atlas, comparison, followups)
    inputs = {"table": table, "files": cohort.files}
    return outputs.encode(files), outputs.record(options.only(FIT), inputs)
