"""`capreg svd`: from files and two sets of regions to a folder of results."""

from typing import Any

import typer

import capreg
from capreg import remote
from capreg.cli.arguments import Paths, command, study_inputs
from capreg.cli.config import Config
from capreg.cli.fit import run
from capreg.options import Options, Stage

_STAGES = Stage.READ | Stage.SVD | Stage.FOLDER | Stage.REPORT


@command(_STAGES)
def svd(paths: Paths = None, config: Config = None, **given: Any) -> None:
    """Find a signal in each of two sets of regions whose correlation follows the covariates.

    Give --sets twice. The results go to the folder `results`, unless --out names another.
    """
    run("svd", _STAGES, _analyse, *study_inputs(paths, config, given, _STAGES))


def _analyse(
    patterns: list[str], table: str, options: Options
) -> tuple[dict[str, bytes], dict[str, Any]]:
    from capreg.cli import outputs
    from capreg.present.atlas import Atlas
    from capreg.present.coupling import Account
    from capreg.reading.filenames import without

    with remote.connect(options.scheduler):
        cohort = capreg.read(without(patterns, table), **options.only(Stage.READ))
        result = capreg.svd(cohort, table, **options.only(Stage.SVD))
        typer.echo(result.summary())
        account = Account(result)
        tables = {name: getattr(result, name) for name in ("coefficients", "scores", "excluded")}
        tables |= account.tables | {"sets": result.membership.to_frame()}
        files: outputs.Outputs = {f"{name}.tsv": x for name, x in tables.items()}
        files |= outputs.maps(result, Atlas.of(options.atlas, result))
        files["model.npz"] = account.shareable().to_bytes()
        if options.report:
            from capreg.present.report.coupling import page
            from capreg.present.report.page import render

            sections, title = page(account, options.atlas)
            files |= {"report.html": render(sections, title)} | outputs.figures(sections)
    inputs = {"table": table, "files": cohort.files}
    return outputs.encode(files), outputs.record(options.only(_STAGES), inputs)
