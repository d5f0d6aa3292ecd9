"""`capreg apply`: score new subjects with a saved model."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import capreg
from capreg import remote
from capreg.cli import config as configs
from capreg.cli.arguments import Patterns, command, lasting
from capreg.cli.config import Config
from capreg.errors import InputError
from capreg.messages import count, listing
from capreg.options import Options, Stage
from capreg.output import Folder

_Model = Annotated[
    Path | None,
    typer.Argument(metavar="MODEL", help="A model.npz from capreg fit or svd.", show_default=False),
]
_Table = Annotated[
    str | None,
    typer.Option(
        help="The new subjects' covariates, for deviation scores and a replication.",
        metavar="FILE",
        rich_help_panel="Covariates",
    ),
]
_REPLICATION = Stage.REPLICATE | Stage.CONTRASTS
_STAGES = Stage.READ | _REPLICATION | Stage.FOLDER | Stage.REPORT


@command(_STAGES)
def apply(
    model: _Model = None,
    paths: Patterns = None,
    table: _Table = None,
    config: Config = None,
    **given: Any,
) -> None:
    """Score new subjects with a saved model. With a table, add deviations and a replication.

    The results go to the folder `scored`, unless --out names another.
    """
    inputs, options = configs.settle(config, _STAGES, given, model=model, files=paths, table=table)
    if not (inputs["model"] and inputs["files"]):
        raise InputError("Give the model, then the series files or a pattern for them.")
    on_table = options.only(_REPLICATION & ~Stage.KEYS)
    if not inputs["table"] and (idle := [x for x in on_table if on_table[x] is not None]):
        raise InputError(f"{listing(idle)} applies to the covariates. Give their --table.")
    folder = Folder(options.out or Path("scored"), "apply", options.overwrite)
    files, record = _score(inputs["model"], inputs["files"], inputs["table"], options)
    entries = inputs | options.only(lasting(_STAGES))
    files[configs.NAME] = configs.text("apply", entries, folder.path.expanduser()).encode()
    folder.publish(files, record)
    typer.echo(folder.announcement(files))


def _score(
    model: Path, paths: list[str], table: str | None, options: Options
) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Print what is found. Return the files and the record of the run."""
    from capreg.cli import outputs
    from capreg.present.effects import Scale, change_cells
    from capreg.present.replication import verdict
    from capreg.present.text import tabulated
    from capreg.reading.filenames import without
    from capreg.study.rows import choose, pair

    saved = capreg.load(model)
    with remote.connect(options.scheduler):
        reading = options.only(Stage.READ) | {"mask": options.mask or saved.mask}
        reading["band"] = options.band or (saved.band and (saved.band.low, saved.band.high))
        cohort = capreg.read(without(paths, table), **reading)
        scores = saved.transform(cohort)
    lines = [f"{cohort.describe()}.", *([cohort.band.describe()] if cohort.band else [])]
    lines += cohort.notes
    if len(lost := scores.isna().any(axis=1).to_numpy().nonzero()[0]):
        names = listing(cohort.names[i] for i in lost)
        lines.append(f"No scores for {count(len(lost), 'scan')} that lack a region: {names}.")
    tables = {"scores.tsv": scores}
    if table:
        if options.where is not None:
            chosen, others = choose(pair(cohort, table, options), options)
            tables["scores.tsv"] = scores.iloc[chosen.observations]
            lines.append(f"Left out {count(len(others), 'scan')} that did not meet the condition.")
        tables |= _with_covariates(saved, cohort, table, options, lines)
    typer.echo("\n".join(lines))
    if (effects := tables.get("replication.tsv")) is not None:
        cells = tabulated(change_cells(effects, show=Scale.of(saved).show))
        typer.echo("\n".join(["", *verdict(saved, effects)]))
        typer.echo(f"Change in {Scale.of(saved).changing} for one unit:\n{cells}")
    if table and options.report:
        tables |= outputs.application(saved, lines, effects, tables.get("deviations.tsv"))
    inputs = {"model": model, "table": table, "files": cohort.files}
    return outputs.encode(tables), outputs.record(options.only(_STAGES), inputs)


def _with_covariates(
    saved: Any, cohort: Any, table: str, options: Options, lines: list[str]
) -> dict[str, Any]:
    """Deviations and a replication. A new site rules out the first, and a few scans the second."""
    from capreg.present.terms import is_spline

    tables, refusals = {}, []
    try:
        z = saved.deviations(cohort, table, **options.only(Stage.JOIN))
        tables["deviations.tsv"] = z
        shown = "; ".join(f"{name} {x.mean():.2f} (SD {x.std():.2f})" for name, x in z.items())
        lines.append(f"Mean deviation in {count(len(z.dropna()), 'scan')}: {shown}.")
    except InputError as error:
        refusals.append(str(error))
        lines.append(f"No deviations were written. {error}")
    try:
        replicate = partial(saved.replicate, cohort, table, **options.only(_REPLICATION))
        tables["replication.tsv"] = effects = replicate()
        if saved.has_units and saved.sets is None:
            shares = replicate(relative=True)
            effects[["share_estimate", "share_p_value"]] = shares[["estimate", "p_value"]]
    except InputError as error:
        refusals.append(str(error))
        lines.append(f"No replication was written. {error}")
    is_curved = any(is_spline(part) for term in saved.encoder.tested for part in term)
    if is_curved and "replication.tsv" in tables and not (options.formula or options.contrasts):
        lines.append(
            "One column of a spline means nothing by itself. To replicate the change between two "
            "values, add --contrasts COLUMN=FROM,TO."
        )
    if not tables:
        raise InputError("\n".join([*dict.fromkeys(refusals), "For scores alone, drop --table."]))
    return tables
