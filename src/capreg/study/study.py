"""A study: a cohort joined to its table, screened, and ready to fit."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.cohort.cohort import Cohort, describe_size, require_cohort, scan_lengths
from capreg.cohort.measured import Space
from capreg.cohort.screening import Exclusion
from capreg.design.design import Design, build_design
from capreg.design.encoder import Encoder
from capreg.design.variables import query_coded_categories
from capreg.files.geometry import Geometry
from capreg.messages import Problems, count, listing
from capreg.options import Options
from capreg.study.rows import Rows, gather_rows


@dataclass(frozen=True, eq=False)
class Study:
    """The n observations and p regions that are fitted, and an account of the rest.

    Attributes
    ----------
    covariances : (n, p, p), standardised; or (n, r, r) for streamed series.
    n_samples : (n,) or None if unknown.
    regions : the p labels, or numbers from 1 if the cohort has none.
    all_regions : the cohort's regions before any was dropped.
    clusters : (n,) codes, or None if the observations are independent.
    persons : (n,) codes of the subject, or None if nobody has two observations.
    within : whether a level for each person is to be profiled out.
    space : the coordinates of the matrices, and the way from them to the regions.
    geometry : where the regions lie, if they are voxels or the like.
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
    space: Space
    geometry: Geometry | None

    @property
    def noun(self) -> str:
        """What text calls a region."""
        return (self.geometry or Geometry).noun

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

    @property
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
        lines += self.space.describe() + self.design.describe()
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
    options: Options,
    *,
    encoder: Encoder | None = None,
    problems: Problems = None,
) -> Study:
    """Join a cohort to its table, leave out what cannot be used, and build the design.

    For a replication, give the training study's `encoder`: its tested terms are then encoded as in
    training, and the adjusted terms are refitted. If `problems` is a list, the faults that need not
    stop the work are added to it instead of raised.
    """
    require_cohort(cohort)
    rows, exclusions = gather_rows(cohort, table, options, encoder, problems)
    trained = encoder if options.formula is None else None
    design = _design(rows, options, trained, problems)  # a bad formula should not wait for files
    found = cohort.measure(rows.observations, rows.names, options, problems)
    if not found.usable.all():
        rows = rows.take(found.usable)
        design = _design(rows, options, trained, problems)
    lengths = found.lengths
    if rows.lengths is not None:
        lengths = scan_lengths(rows.lengths, len(rows.lengths), tuple(map(str, rows.names)))
    persons, clusters = rows.grouping(options.within)
    regions = cohort.region_index
    return Study(
        covariances=found.covariances,
        n_samples=lengths,
        regions=regions if found.covered.all() else regions[found.covered],
        all_regions=regions,
        design=design,
        clusters=clusters,
        persons=persons,
        within=options.within,
        standardize=options.standardize,
        precision=cohort.precision,
        notes=(*cohort.notes, *found.notes, *rows.notes, *design.notes),
        exclusions=(*found.exclusions, *exclusions),
        rows=rows,
        space=found.space,
        geometry=cohort.geometry,
    )


def _design(rows: Rows, options: Options, trained: Encoder | None, problems: Problems) -> Design:
    data = rows.columns(keep_levels_of=trained)
    if trained is None:
        query_coded_categories(data, rows.adjusted + rows.tested, problems)
    persons = rows.grouping(within=True)[0] if options.within else None
    return build_design(
        data, rows.tested, rows.adjusted, options.adjust_model, persons=persons, trained=trained
    )
