"""`capreg apply`: score new subjects with a saved model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from capreg.cli import inputs, options
from capreg.cli.settings import call, python_values, without
from capreg.errors import InputError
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
_JOINING = ("id_column", "visit_column", "na_values")


def apply(
    model: _Model,
    paths: inputs.Patterns,
    table: _Table = None,
    id_column: inputs.IdColumn = None,
    visit_column: inputs.VisitColumn = None,
    cluster: inputs.Cluster = None,
    na_values: inputs.NaValues = None,
    out: options.Out = Path("scored"),
    overwrite: options.Overwrite = False,
    mask: inputs.Mask = None,
    time_axis: inputs.TimeAxis = None,
    n_samples: inputs.NSamples = None,
    fisher_z: inputs.FisherZ = None,
    variable: inputs.Variable = None,
    subject_axis: inputs.SubjectAxis = None,
    n_jobs: options.NJobs = None,
    scheduler: options.Scheduler = None,
    progress: options.Progress = None,
) -> None:
    """Score new subjects with a saved model. With a table, add deviations and a replication."""
    settings = python_values(locals())
    folder = Folder(out, "apply", overwrite)
    import capreg
    from capreg import remote
    from capreg.cli import outputs
    from capreg.files.messages import count, listing

    saved = capreg.load(model)
    with remote.connect(scheduler):
        reading = settings | {"mask": mask or saved.mask}
        cohort = call(capreg.read, reading, without(paths, table) if table else paths)
        tables = {"scores.tsv": saved.transform(cohort)}
    lines = [f"{cohort.describe()}.", *cohort.notes]
    if len(lost := tables["scores.tsv"].isna().any(axis=1).to_numpy().nonzero()[0]):
        names = listing(cohort.names[i] for i in lost)
        lines.append(f"No scores for {count(len(lost), 'scan')} that lack a region: {names}.")
    if table:
        more, remarks = _with_covariates(saved, cohort, table, settings)
        tables, lines = tables | more, lines + remarks
    typer.echo("\n".join(lines))
    files = outputs.encode(tables)
    given = {"model": model, "table": table, "files": cohort.files}
    folder.publish(files, outputs.record(settings, given))
    typer.echo(folder.announcement(files))


def _with_covariates(
    saved: Any, cohort: Any, table: str, settings: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """Deviations and a replication. A new site rules out the first, and a few scans the second."""
    from capreg.files.messages import count
    from capreg.present.text import tabulated

    joining = {name: settings[name] for name in _JOINING}
    tables, lines, refusals = {}, [], []
    try:
        tables["deviations.tsv"] = z = saved.deviations(cohort, table, **joining)
        shown = "; ".join(f"{name} {x.mean():.2f} (SD {x.std():.2f})" for name, x in z.items())
        lines.append(f"Mean deviation in {count(len(z.dropna()), 'scan')}: {shown}.")
    except InputError as error:
        refusals.append(str(error))
        lines.append(f"No deviations were written. {error}")
    try:
        joining["cluster"] = settings["cluster"]
        tables["replication.tsv"] = effects = saved.replicate(cohort, table, **joining)
        shown = effects[["component", "term", "estimate", "ci_low", "ci_high", "p_value"]]
        lines.append("\nEffects on log variance in these subjects")
        lines.append(tabulated(shown))
    except InputError as error:
        refusals.append(str(error))
        lines.append(f"No replication was written. {error}")
    if not tables:
        raise InputError("\n".join([*dict.fromkeys(refusals), "For scores alone, drop --table."]))
    return tables, lines
