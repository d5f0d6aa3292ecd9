"""A study: a cohort joined to its table, screened, and ready to fit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.data.cohort import Cohort, describe_size, scan_lengths
from capreg.data.design import Design, build_design
from capreg.data.encoder import Encoder
from capreg.data.regions import locate
from capreg.data.rows import Rows, gather_rows
from capreg.data.screening import (
    MISSING_CHOICES,
    STANDARDIZE_CHOICES,
    Exclusion,
    check_scales,
    screen,
    select,
)
from capreg.data.variables import query_coded_categories
from capreg.errors import InputError
from capreg.files.messages import Problems, check_choice, count, listing


@dataclass(frozen=True, eq=False)
class Study:
    """The n observations and p regions that are fitted, and an account of the rest.

    Attributes
    ----------
    covariances : (n, p, p), standardised.
    n_samples : (n,) or None if unknown.
    regions : the p labels, or numbers from 1 if the cohort has none.
    all_regions : the cohort's regions before any was dropped.
    clusters : (n,) codes, or None if the observations are independent.
    persons : (n,) codes of the subject, or None if nobody has two observations.
    within : whether a level for each person is to be profiled out.
    """

    covariances: Floats
    n_samples: Floats | None
    regions: pd.Index
    all_regions: pd.Index
    design: Design
    clusters: Ints | None
    persons: Ints | None
    within: bool
    standardize: str | None
    precision: float
    notes: tuple[str, ...]
    exclusions: tuple[Exclusion, ...]
    rows: Rows

    @property
    def subjects(self) -> pd.Index:
        """Ids as the table spells them, with visits if there are any, in the cohort's order."""
        return self.rows.index

    @cached_property
    def table(self) -> pd.DataFrame:
        """The kept rows, indexed by `subjects`, with the model's columns cleaned."""
        table = pd.DataFrame(index=self.subjects) if self.rows.table is None else self.rows.table
        table = table.copy()
        for name, column in self.design.data.items():
            table[name] = column
        return table

    @cached_property
    def excluded(self) -> pd.DataFrame:
        """The subjects and regions left out: `kind`, `name` and `reason`."""
        rows = [(kind, str(name), reason) for kind, name, reason in self.exclusions]
        return pd.DataFrame(rows, columns=list(Exclusion._fields))

    def describe(self) -> list[str]:
        """The lines that state what was understood and what was left out, ending in `notes`."""
        n_subjects = len(self.covariances) if self.persons is None else self.persons.max() + 1
        lines = [describe_size(self.covariances, self.n_samples, int(n_subjects)) + "."]
        if self.standardize in ("correlation", "trace"):
            lines.append(f"Each matrix is standardized by {self.standardize}.")
        lines += self.design.describe()
        if self.clusters is not None:
            lines.append(f"Scans are grouped in {count(int(self.clusters.max()) + 1, 'cluster')}.")
        if self.within:
            unit = "subject" if self.subjects.nlevels > 1 else "cluster"
            lines.append(f"Effects are of change within a {unit}.")
        left_out = defaultdict(list)
        for kind, name, reason in self.exclusions:
            cause = reason.partition(" in ")[0]
            left_out[kind, cause].append(name)
        for (kind, cause), names in left_out.items():
            noun = "scan" if kind == "subject" and self.subjects.nlevels > 1 else kind
            cause += " regions" if kind == "subject" and cause == "constant or missing" else ""
            lines.append(f"Dropped {count(len(names), noun)} ({cause}): {listing(names)}.")
        return lines + list(self.notes)


def prepare(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    adjust: str | None = None,
    adjust_model: str = "flexible",
    standardize: str | None = None,
    id_column: str | None = None,
    missing: str | None = None,
    na_values: Any = None,
    cluster: Any = None,
    visit_column: str | None = None,
    within: bool = False,
    encoder: Encoder | None = None,
    regions: Sequence[object] | None = None,
    all_regions: Sequence[object] | None = None,
    problems: Problems = None,
) -> Study:
    """Join a cohort to its table, leave out what cannot be used, and build the design.

    The options are those of `capreg.fit`. For a replication, give the training study's `encoder`,
    `regions` and `all_regions` in place of the formulas: the tested terms are then encoded as in
    training, and the adjusted terms are refitted. If `problems` is a list, the faults that need
    not stop the work are added to it instead of raised.

    Examples
    --------
    >>> cohort = Cohort.from_series(np.random.default_rng(0).normal(size=(4, 50, 3)))
    >>> prepare(cohort, {"age": [8, 9, 11, None]}, "age").describe()[::2]
    ['3 subjects, 3 regions, 50 time points.', 'Dropped 1 subject (no value for age): 3.']
    """
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"Expected a Cohort, but got {type(cohort).__name__}. Make one with capreg.read, "
            "Cohort.from_series or Cohort.from_covariances."
        )
    check_choice("adjust_model", adjust_model, ("flexible", "literal"))
    check_choice("standardize", standardize, STANDARDIZE_CHOICES)
    check_choice("missing", missing, MISSING_CHOICES)
    rows, exclusions = gather_rows(
        cohort,
        table,
        formula,
        adjust,
        id_column,
        visit_column,
        cluster,
        na_values,
        encoder,
        problems,
    )

    everything = region_index(cohort)
    labels = everything
    columns: Ints = np.arange(len(everything))
    variances = np.einsum("ijj->ij", cohort.covariances)[rows.observations]
    if regions is not None:
        columns = locate(cohort.regions, len(everything), regions, all_regions)
        labels, variances = pd.Index(regions, name="region"), variances[:, columns]
        missing = "error" if missing == "error" else "keep-regions"
    usable, covered, unusable = screen(variances, rows.names, labels, missing, problems)
    if unusable:
        if not usable.any() or not covered.any():
            raise InputError("Nothing is left once constant and missing regions are left out.")
        rows, variances = rows.take(usable), variances[usable][:, covered]
        labels, columns = labels[covered], columns[covered]
    if standardize is None:
        check_scales(variances.sum(axis=1), rows.names, problems)

    persons, clusters = rows.grouping(within)
    data = rows.columns(keep_levels_of=encoder)
    if encoder is None:
        query_coded_categories(data, rows.adjusted + rows.tested, problems)
    design = build_design(
        data,
        rows.tested,
        rows.adjusted,
        encoder.adjust_model if encoder else adjust_model,
        persons=persons if within else None,
        trained=encoder,
    )
    lengths = None if cohort.n_samples is None else cohort.n_samples[rows.observations]
    if rows.lengths is not None:
        lengths = scan_lengths(rows.lengths, len(rows.lengths), tuple(map(str, rows.names)))
    return Study(
        select(cohort.covariances, rows.observations, columns, standardize),
        lengths,
        labels,
        everything,
        design,
        clusters,
        persons,
        within,
        standardize,
        cohort.precision,
        (*cohort.notes, *rows.notes, *design.notes),
        (*unusable, *exclusions),
        rows,
    )


def region_index(cohort: Cohort) -> pd.Index:
    """A cohort's region labels, or numbers from 1."""
    if cohort.regions is None:
        return pd.RangeIndex(1, cohort.covariances.shape[1] + 1, name="region")
    return pd.Index(cohort.regions, name="region")


def align(
    cohort: Cohort,
    regions: Sequence[object],
    standardize: str | None,
    all_regions: Sequence[object] | None = None,
) -> Floats:
    """(n, p, p) covariances of new subjects on a model's `regions`, standardised as in training.

    Regions are found by label, or else by their position in `all_regions`, which is what the
    training files held. A subject for whom one of them is constant or missing gets NaN.
    """
    columns = locate(cohort.regions, cohort.covariances.shape[1], regions, all_regions)
    aligned = select(cohort.covariances, np.arange(len(cohort)), columns, standardize)
    unusable = (np.einsum("ijj->ij", cohort.covariances)[:, columns] <= 0).any(axis=1)
    if unusable.any():
        aligned = aligned.copy() if aligned is cohort.covariances else aligned
        aligned[unusable] = np.nan
    return aligned
