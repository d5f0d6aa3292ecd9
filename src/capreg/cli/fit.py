"""`capreg fit`: from files to a folder of results."""

from collections.abc import Callable, Mapping
from inspect import signature
from operator import attrgetter
from pathlib import Path
from typing import Any

import typer

from capreg.cli import inputs, options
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
    progress: options.Progress = None,
) -> None:
    """Find the components that follow the covariates, test them, and write the results."""
    given = dict(locals())
    folder = Folder(out, "fit", overwrite)
    files, record = analyse(given)
    folder.publish(files, record)
    announce(folder, files)


def analyse(given: Mapping[str, Any]) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Print the summary for the options of `capreg fit`. Return the files and the run's record."""
    import warnings

    import capreg
    from capreg.cli import outputs
    from capreg.data.study import prepare
    from capreg.present.atlas import Atlas

    settings = python_values(given)
    patterns, table = inputs.split_paths(settings["paths"])
    cohort = call(capreg.read, settings, patterns)
    atlas = None
    if settings["atlas"]:  # an atlas that does not match is refused before the long computation
        regions = attrgetter("regions", "all_regions")(call(prepare, settings, cohort, table))
        atlas = Atlas.of(settings["atlas"], *regions)
    # The summary says the same, in its place.
    with warnings.catch_warnings(action="ignore", category=capreg.ConvergenceWarning):
        result = call(capreg.fit, settings, cohort, table)
    typer.echo(result.summary())
    record = outputs.record(settings, {"table": table, "files": cohort.files})
    atlas = atlas or Atlas(result.regions)
    files = outputs.tables(result) | outputs.model(result) | outputs.images(result, atlas)
    if settings["report"]:
        files |= outputs.report(result, atlas)
    return outputs.encode(files), record


def python_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """Options as the library takes them."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "n_components": options.number_or_word,
        "shrinkage": options.number_or_word,
        "n_samples": inputs.lengths,
        "na_values": inputs.missing_codes,
    }
    return {name: parsers[name](x) if name in parsers else x for name, x in given.items()}


def call(function: Callable[..., Any], settings: Mapping[str, Any], *arguments: Any) -> Any:
    """Call `function` with the settings that it has a parameter for."""
    names = list(signature(function).parameters)[len(arguments) :]
    return function(*arguments, **{name: settings[name] for name in names if name in settings})


def announce(folder: Folder, files: Mapping[str, bytes]) -> None:
    """Say where the results are."""
    report = f" Open {folder.path / 'report.html'}" if "report.html" in files else ""
    typer.echo(f"\nThe results are in {folder.path}.{report}")
