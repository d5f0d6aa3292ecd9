"""`capreg apply`: score new subjects with a saved model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import capreg
from capreg import remote
from capreg.cli.arguments import Patterns, command
from capreg.errors import InputError
from capreg.messages import count, listing
from capreg.options import OPTIONS, Options, Stage
from capreg.output import Folder

_Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model.npz from capreg fit.", show_default=False)
]
_Table = Annotated[
    str | None,
    typer.Option(
        help="The new subjects' covariates, for deviation scores and a replication.",
        metavar="FILE",
        rich_help_panel="Covariates",
    ),
]
_STAGES = Stage.READ | Stage.REPLICATE | Stage.FOLDER
_NEED_TABLE = Stage.REPLICATE & ~Stage.KEYS


@command(_STAGES)
def apply(model: _Model, paths: Patterns, table: _Table = None, **given: Any) -> None:
    """Score new subjects with a saved model. With a table, add deviations and a replication.

    The results go to the folder `scored`, unless --out names another.
    """
    options = Options.of(_STAGES, given)
    if not table and (idle := [x for x in given if OPTIONS[x].stage in _NEED_TABLE]):
        raise InputError(f"{listing(idle)} applies to the covariates. Give their --table.")
    folder = Folder(options.out or Path("scored"), "apply", options.overwrite)
    from capreg.cli import outputs
    from capreg.reading.filenames import without

    saved = capreg.load(model)
    with remote.connect(options.scheduler):
        reading = options.only(Stage.READ) | {"mask": options.mask or saved.mask}
        cohort = capreg.read(without(paths, table) if table else paths, **reading)
        tables = {"scores.tsv": saved.transform(cohort)}
    lines = [f"{cohort.describe()}.", *cohort.notes]
    if len(lost := tables["scores.tsv"].isna().any(axis=1).to_numpy().nonzero()[0]):
        names = listing(cohort.names[i] for i in lost)
        lines.append(f"No scores for {count(len(lost), 'scan')} that lack a region: {names}.")
    if table:
        more, remarks = _with_covariates(saved, cohort, table, options)
        tables, lines = tables | more, lines + remarks
    typer.echo("\n".join(lines))
    files = outputs.encode(tables)
    inputs = {"model": model, "table": table, "files": cohort.files}
    folder.publish(files, outputs.record(options.only(_STAGES), inputs))
    typer.echo(folder.announcement(files))


def _with_covariates(
    saved: Any, cohort: Any, table: str, options: Options
) -> tuple[dict[str, Any], list[str]]:
    """Deviations and a replication. A new site rules out the first, and a few scans the second."""
    from capreg.present.text import tabulated

    tables, lines, refusals = {}, [], []
    try:
        tables["deviations.tsv"] = z = saved.deviations(cohort, table, **options.only(Stage.JOIN))
        shown = "; ".join(f"{name} {x.mean():.2f} (SD {x.std():.2f})" for name, x in z.items())
        lines.append(f"Mean deviation in {count(len(z.dropna()), 'scan')}: {shown}.")
    except InputError as error:
        refusals.append(str(error))
        lines.append(f"No deviations were written. {error}")
    try:
        tables["replication.tsv"] = effects = saved.replicate(
            cohort, table, **options.only(Stage.REPLICATE)
        )
        shown = effects[["component", "term", "estimate", "ci_low", "ci_high", "p_value"]]
        lines.append("\nEffects on log variance in these subjects")
        lines.append(tabulated(shown))
    except InputError as error:
        refusals.append(str(error))
        lines.append(f"No replication was written. {error}")
    if not tables:
        raise InputError("\n".join([*dict.fromkeys(refusals), "For scores alone, drop --table."]))
    return tables, lines
