"""`capreg fit`: from files to a folder of results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from capreg.cli import inputs, options
from capreg.cli.settings import call, python_values, split_paths
from capreg.output import Folder


def fit(
    paths: inputs.Paths,
    formula: inputs.Formula = None,
    adjust: inputs.Adjust = None,
    adjust_model: inputs.AdjustModel = "flexible",
    id_column: inputs.IdColumn = None,
    visit_column: inputs.VisitColumn = None,
    cluster: inputs.Cluster = None,
    within: inputs.Within = False,
    na_values: inputs.NaValues = None,
    out: options.Out = Path("results"),
    overwrite: options.Overwrite = False,
    atlas: options.Atlas = None,
    report: options.Report = True,
    compare: options.Compare = False,
    mask: inputs.Mask = None,
    standardize: inputs.Standardize = None,
    missing: inputs.Missing = None,
    time_axis: inputs.TimeAxis = None,
    n_samples: inputs.NSamples = None,
    fisher_z: inputs.FisherZ = None,
    variable: inputs.Variable = None,
    subject_axis: inputs.SubjectAxis = None,
    n_components: options.NComponents = "auto",
    max_components: options.MaxComponents = 5,
    constraint: options.Constraint = "pooled",
    orthogonality: options.Orthogonality = "uncorrelated",
    rank: options.Rank = None,
    shrinkage: options.Shrinkage = "0",
    method: options.Method = "cap",
    n_permutations: options.NPermutations = 999,
    seed: options.Seed = 0,
    n_jobs: options.NJobs = None,
    scheduler: options.Scheduler = None,
    progress: options.Progress = None,
) -> None:
    """Find the components that follow the covariates, test them, and write the results."""
    given = dict(locals())
    folder = Folder(out, "fit", overwrite)
    files, record = analyse(given)
    folder.publish(files, record)
    typer.echo(folder.announcement(files))


def analyse(given: Mapping[str, Any]) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Print the summary for the options of `capreg fit`. Return the files and the run's record."""
    from capreg import remote
    from capreg.api import Fit
    from capreg.cli import outputs
    from capreg.data.reading import read
    from capreg.data.study import prepare
    from capreg.parallel import Workers
    from capreg.present.atlas import Atlas
    from capreg.present.comparison import Comparison
    from capreg.result.analysis import Analysis
    from capreg.result.options import Options

    settings = python_values(given)
    search, workers = call(Options, settings), call(Workers, settings)
    patterns, table = split_paths(settings["paths"])
    with remote.connect(settings["scheduler"]):
        cohort = call(read, settings, patterns)
        study = call(prepare, settings | {"workers": workers}, cohort, table)
        atlas = Atlas.of(settings["atlas"], study)  # a mismatch must not wait for the search
        result = Fit.of(Analysis(study, search, workers))
        typer.echo(result.summary())
        files = outputs.tables(result) | outputs.maps(result, atlas) | outputs.model(result)
        comparison = Comparison.of(result) if settings["compare"] else None
        if comparison:
            typer.echo(f"\n{comparison.summary()}")
            files |= {f"{name}.tsv": table for name, table in comparison.tables.items()}
        if settings["report"]:
            files |= outputs.report(result, atlas, comparison)
    return outputs.encode(files), outputs.record(settings, {"table": table, "files": cohort.files})
