"""The cohort's side of a study: the usable observations and regions, and their matrices."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats, Ints
from capreg.data.cohort import Cohort, scan_lengths
from capreg.data.reduction import RangeFinder, Reduction
from capreg.data.rows import Rows
from capreg.data.screening import Exclusion, check_scales, screen, screen_voxels, select
from capreg.data.streams import StreamedCohort
from capreg.errors import InputError
from capreg.files.messages import Problems, count
from capreg.parallel import Workers


@dataclass(frozen=True, eq=False)
class Measured:
    """The parts of a `Study` that come from the scans."""

    rows: Rows
    regions: pd.Index
    covariances: Floats
    lengths: Floats | None
    exclusions: list[Exclusion]
    reduction: Reduction | None = None
    notes: tuple[str, ...] = ()


def measure(
    cohort: Cohort,
    rows: Rows,
    standardize: str | None,
    missing: str | None,
    problems: Problems,
) -> Measured:
    """Screen and standardise a cohort's matrices."""
    labels = region_index(cohort)
    columns: Ints = np.arange(len(labels))
    variances = np.einsum("ijj->ij", cohort.covariances)[rows.observations]
    usable, covered, exclusions = screen(variances, rows.names, labels, missing, problems)
    if exclusions:
        _require_some(usable, covered)
        rows, variances = rows.take(usable), variances[usable][:, covered]
        labels, columns = labels[covered], columns[covered]
    if standardize is None:
        check_scales(variances.sum(axis=1), rows.names, problems)
    lengths = None if cohort.n_samples is None else cohort.n_samples[rows.observations]
    if rows.lengths is not None:
        lengths = scan_lengths(rows.lengths, len(rows.lengths), tuple(map(str, rows.names)))
    covariances = select(cohort.covariances, rows.observations, columns, standardize)
    return Measured(rows, labels, covariances, lengths, exclusions)


def measure_streamed(
    cohort: StreamedCohort,
    rows: Rows,
    standardize: str | None,
    missing: str | None,
    problems: Problems,
    rank: int | None,
    workers: Workers,
) -> Measured:
    """Screen, standardise and reduce series, in a few passes over their files."""
    labels, p = region_index(cohort), cohort.n_regions
    finder = RangeFinder(cohort, rows.observations, standardize, rank, workers)
    survey = finder.survey
    if cohort.geometry:
        usable, covered, exclusions = screen_voxels(
            lambda i: survey[i].unusable(p), rows.names, cohort.noun, missing, problems
        )
    else:
        present = np.array([~one.unusable(p) for one in survey], np.float32)
        usable, covered, exclusions = screen(present, rows.names, labels, missing, problems)
    _require_some(usable, covered)
    rows = rows.take(usable)
    if standardize is None:
        check_scales(np.array([one.total for one in survey])[usable], rows.names, problems)
    covariances, reduction = finder.finish(rows.observations, covered)
    lengths = reduction.lengths
    censored = int((np.asarray(cohort.n_samples)[rows.observations] - lengths).sum())
    notes = (f"Left out {count(censored, 'time point')} with missing values.",) * bool(censored)
    return Measured(rows, labels[covered], covariances, lengths, exclusions, reduction, notes)


def region_index(cohort: Cohort) -> pd.Index:
    """A cohort's region labels, or numbers from 1."""
    if cohort.regions is None:
        return pd.RangeIndex(1, cohort.n_regions + 1, name="region")
    return pd.Index(cohort.regions, name="region")


def _require_some(usable: Bools, covered: Bools) -> None:
    if not usable.any() or not covered.any():
        raise InputError("Nothing is left once constant and missing regions are left out.")
