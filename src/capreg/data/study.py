"""A study: a cohort joined to its table, screened, and ready to fit."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.data.cohort import Cohort, describe_size, require_cohort
from capreg.data.design import Design, build_design
from capreg.data.encoder import Encoder
from capreg.data.measuring import measure, measure_streamed, region_index
from capreg.data.reduction import Reduction
from capreg.data.rows import Rows, gather_rows
from capreg.data.screening import MISSING_CHOICES, STANDARDIZE_CHOICES, Exclusion
from capreg.data.streams import StreamedCohort
from capreg.data.variables import query_coded_categories
from capreg.files.geometry import Geometry
from capreg.files.messages import Problems, check_choice, count, listing
from capreg.parallel import SERIAL, Workers


@dataclass(frozen=True, eq=False)
class Study:
    """The n observations and p regions that are fitted, and an account of the rest.

    Attributes
    ----------
    covariances : (n, p, p), standardised; or (n, r, r) if there is a `reduction`.
    n_samples : (n,) or None if unknown.
    regions : the p labels, or numbers from 1 if the cohort has none.
    all_regions : the cohort's regions before any was dropped.
    clusters : (n,) codes, or None if the observations are independent.
    persons : (n,) codes of the subject, or None if nobody has two observations.
    within : whether a level for each person is to be profiled out.
    reduction : for streamed series, the way back from the r dimensions to the regions.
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
    reduction: Reduction | None = None

    @property
    def geometry(self) -> Geometry | None:
        """Where the regions lie, if they are voxels or the like."""
        return self.reduction.cohort.geometry if self.reduction else None

    @property
    def noun(self) -> str:
        """What text calls a region."""
        return (self.geometry or Geometry).noun

    @property
    def totals(self) -> Floats:
        """(n,) each observation's variance, summed over the regions."""
        return self.reduction.totals if self.reduction else np.einsum("ijj->i", self.covariances)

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
        regions = count(len(self.regions), self.noun)
        lines = [
            describe_size(len(self.covariances), int(n_subjects), regions, self.n_samples) + "."
        ]
        if self.standardize in ("correlation", "trace"):
            lines.append(f"Each matrix is standardized by {self.standardize}.")
        if self.reduction:
            lines.append(self.reduction.describe())
        lines += self.design.describe()
        if self.clusters is not None:
            lines.append(f"Scans are grouped in {count(int(self.clusters.max()) + 1, 'cluster')}.")
        if self.within:
            unit = "subject" if self.subjects.nlevels > 1 else "cluster"
            lines.append(f"Effects are of change within a {unit}.")
        left_out = defaultdict(list)
        for kind, name, reason in self.exclusions:
            if kind in ("subject", "region"):
                left_out[kind, reason.partition(" in ")[0]].append(name)
            else:
                lines.append(f"Dropped {name} of the {kind} ({reason}).")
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
    rank: int | None = None,
    workers: Workers = SERIAL,
    encoder: Encoder | None = None,
    problems: Problems = None,
) -> Study:
    """Join a cohort to its table, leave out what cannot be used, and build the design.

    The options are those of `capreg.fit`; `rank` and `workers` serve a streamed cohort. For a
    replication, give the training study's `encoder` in place of the formulas: the tested terms are
    then encoded as in training, and the adjusted terms are refitted. If `problems` is a list, the
    faults that need not stop the work are added to it instead of raised.

    Examples
    --------
    >>> cohort = Cohort.from_series(np.random.default_rng(0).normal(size=(4, 50, 3)))
    >>> prepare(cohort, {"age": [8, 9, 11, None]}, "age").describe()[::2]
    ['3 subjects, 3 regions, 50 time points.', 'Dropped 1 subject (no value for age): 3.']
    """
    require_cohort(cohort)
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

    def design_of(rows: Rows) -> Design:
        persons, _ = rows.grouping(within)
        data = rows.columns(keep_levels_of=encoder)
        if encoder is None:
            query_coded_categories(data, rows.adjusted + rows.tested, problems)
        return build_design(
            data,
            rows.tested,
            rows.adjusted,
            encoder.adjust_model if encoder else adjust_model,
            persons=persons if within else None,
            trained=encoder,
        )

    if isinstance(cohort, StreamedCohort):
        design_of(rows)  # a fault in the formula should not wait for the passes over the files
        found = measure_streamed(cohort, rows, standardize, missing, problems, rank, workers)
    else:
        found = measure(cohort, rows, standardize, missing, problems)
    rows, design = found.rows, design_of(found.rows)
    persons, clusters = rows.grouping(within)
    return Study(
        found.covariances,
        found.lengths,
        found.regions,
        region_index(cohort),
        design,
        clusters,
        persons,
        within,
        standardize,
        cohort.precision,
        (*cohort.notes, *found.notes, *rows.notes, *design.notes),
        (*found.exclusions, *exclusions),
        rows,
        found.reduction,
    )
