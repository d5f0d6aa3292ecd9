"""Make a study: join a cohort to its table, screen it, and guard the design."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from capreg.arrays import Ints
from capreg.cohort.arrays import scan_lengths
from capreg.cohort.cohort import Cohort, require_cohort
from capreg.cohort.remarks import fingerprint, on_copies
from capreg.design.design import Design, build_design
from capreg.design.encoder import Encoder
from capreg.design.variables import query_coded_categories
from capreg.messages import Problems, complain
from capreg.options import Options
from capreg.study.clusters import find_clusters, unadjusted
from capreg.study.lengths import guard_lengths
from capreg.study.rows import Rows, gather_rows
from capreg.study.study import Study

_FEW_REGIONS = 3  # their rounded matrices may be the same by chance


def prepare(
    cohort: Cohort,
    table: Any,
    options: Options,
    *,
    encoder: Encoder | None = None,
    through: Callable[[Cohort], Cohort] | None = None,
    problems: Problems = None,
) -> Study:
    """Join a cohort to its table, leave out what cannot be used, and build the design.

    For a replication, give the training study's `encoder`, whose tested terms are then encoded as
    in training, and a function `through` which the cohort becomes the model's signals. If
    `problems` is a list, the faults that need not stop the work are added to it and not raised.
    """
    require_cohort(cohort)
    rows, exclusions = gather_rows(cohort, table, options, encoder, problems)
    trained = encoder if options.formula is None else None

    def study_of(scans: Cohort) -> Study:
        study = _measure(through(scans) if through else scans, rows, options, trained, problems)
        runs = scans.run_lengths and tuple(scans.run_lengths[i] for i in study.rows.observations)
        return replace(study, exclusions=(*study.exclusions, *exclusions), run_lengths=runs)

    choice = options.scan_length or ("ignore" if options.is_published else None)
    return guard_lengths(cohort, study_of, choice, problems)


def _measure(
    cohort: Cohort, rows: Rows, options: Options, trained: Encoder | None, problems: Problems
) -> Study:
    # A fault in the design should not wait for passes over the files.
    design, clusters, decisions = _design(rows, options, trained, problems)
    found = cohort.measure(rows.observations, rows.names, options, problems)
    if not found.usable.all():
        rows = rows.take(found.usable)
        design, clusters, decisions = _design(rows, options, trained, problems)
    if cohort.files and found.covered.sum() > _FEW_REGIONS:
        for copies in on_copies(map(fingerprint, found.covariances), rows.names):
            complain(problems, f"{copies} Correct the files, or leave it out with --where.")
    lengths = found.lengths
    if rows.lengths is not None:
        lengths = scan_lengths(rows.lengths, len(rows.lengths), tuple(map(str, rows.names)))
    regions = cohort.region_index
    return Study(
        covariances=found.covariances,
        detrended=found.covariances,
        n_samples=lengths,
        regions=regions if found.covered.all() else regions[found.covered],
        all_regions=regions,
        design=design,
        clusters=clusters,
        persons=rows.grouping(options.within)[0],
        within=options.within,
        standardize=options.standardize,
        precision=cohort.precision,
        decisions=tuple(decisions),
        cautions=tuple(unadjusted(rows, design.dependence, clusters)),
        notes=(*cohort.notes, *found.notes, *rows.notes, *design.notes),
        exclusions=tuple(found.exclusions),
        screened=frozenset(found.exclusions),
        rows=rows,
        space=found.space,
        geometry=cohort.geometry,
        band=cohort.band,
    )


def _design(
    rows: Rows, options: Options, trained: Encoder | None, problems: Problems
) -> tuple[Design, Ints | None, list[str]]:
    """The design, the clusters, and a sentence on each grouping that the user did not name."""
    data = rows.columns(keep_levels_of=trained)
    if trained is None:
        query_coded_categories(data, rows.adjusted + rows.tested, problems)
    persons, clusters = rows.grouping(options.within)
    reasons: list[str] = []
    if options.cluster is None:
        clusters, reasons = find_clusters(rows, problems)
    design = build_design(
        data,
        rows.tested,
        rows.adjusted,
        options.adjust_model,
        persons=persons if options.within else None,
        clusters=clusters,
        trained=trained,
    )
    return design, clusters, reasons
