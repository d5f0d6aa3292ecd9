"""A study: a cohort joined to its table, screened, and ready to fit."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.cohort.assembly import RunLengths
from capreg.cohort.bands import Band
from capreg.cohort.cohort import describe_size
from capreg.cohort.measured import Space
from capreg.cohort.screening import Exclusion
from capreg.design.design import Design, build_design
from capreg.design.formula import Term
from capreg.files.geometry import Geometry
from capreg.messages import count, listing
from capreg.study.rows import Rows


@dataclass(frozen=True, eq=False)
class Study:
    """The n observations and p regions that are fitted, and an account of the rest.

    Attributes
    ----------
    covariances : (n, p, p), standardised; or (n, r, r) for streamed series.
    detrended : the matrices that are tested. They differ only if main effects were scaled out.
    n_samples : (n,) or None if unknown.
    run_lengths : the time points in each run of each observation, or None for matrices.
    regions : the p labels, or numbers from 1 if the cohort has none.
    all_regions : the cohort's regions before any was dropped.
    clusters : (n,) codes, or None if the observations are independent.
    persons : (n,) codes of the subject, or None if nobody has two observations.
    within : whether a level for each person is to be profiled out.
    decisions : sentences on what was done, unasked, to keep the tests valid. They name no subject.
    cautions : sentences on what may confound the tested terms.
    screened : those of the exclusions that are for constant or missing regions.
    space : the coordinates of the matrices, and the way from them to the regions.
    geometry : where the regions lie, if they are voxels or the like.
    band : the frequencies that the series were filtered to.
    """

    covariances: Floats
    detrended: Floats
    n_samples: Floats | None
    regions: pd.Index
    all_regions: pd.Index
    design: Design
    clusters: Ints | None
    persons: Ints | None
    within: bool
    standardize: str | None
    precision: float
    decisions: tuple[str, ...]
    cautions: tuple[str, ...]
    notes: tuple[str, ...]
    exclusions: tuple[Exclusion, ...]
    screened: frozenset[Exclusion]
    rows: Rows
    space: Space
    geometry: Geometry | None
    band: Band | None = None
    run_lengths: RunLengths | None = None

    @property
    def noun(self) -> str:
        """What text calls a region."""
        return (self.geometry or Geometry).noun

    @property
    def totals(self) -> Floats:
        """(n,) each observation's variance summed over the regions, as it is tested."""
        if self.detrended is self.covariances:
            return self.space.totals
        scaled, plain = (np.einsum("ijj->i", x) for x in (self.detrended, self.covariances))
        return self.space.totals + scaled - plain

    @property
    def has_constant_total(self) -> bool:
        """Whether total variance differs only by rounding, as that of correlation matrices does."""
        return bool(np.ptp(np.log(self.space.totals)) < max(1e-6, 10 * self.precision))

    def testing(self, tested: tuple[Term, ...], adjusted: tuple[Term, ...]) -> "Study":
        """The same scans, under other terms in the same columns."""
        old = self.design
        design = build_design(
            old.data,
            tested,
            adjusted,
            old.encoder.adjust_model,
            persons=old.persons,
            clusters=self.clusters,
        )
        names = old.encoder.length_terms
        lengths = dict(
            zip(names, old.adjusted.T[old.adjusted.shape[1] - len(names) :], strict=True)
        )
        return replace(self, design=design.with_lengths(lengths))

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

    def cause(self, exclusion: Exclusion) -> str:
        """The reason for an exclusion, without the details that set it apart from others."""
        if exclusion not in self.screened:
            return exclusion.reason
        return "constant or missing" + f" {self.noun}s" * (exclusion.kind == "subject")

    def describe(self) -> list[str]:
        """The lines that state what was understood and what was left out, ending in `notes`."""
        n_subjects = len(self.covariances) if self.persons is None else self.persons.max() + 1
        regions = count(len(self.regions), self.noun)
        lines = [
            describe_size(len(self.covariances), int(n_subjects), regions, self.n_samples) + "."
        ]
        if self.band:
            lines.append(self.band.describe())
        if self.standardize in ("correlation", "trace"):
            lines.append(f"Each matrix is standardized by {self.standardize}.")
        lines += self.space.describe() + self.design.describe()
        if self.clusters is not None:
            lines.append(f"Scans are grouped in {count(int(self.clusters.max()) + 1, 'cluster')}.")
        if self.within:
            unit = "subject" if self.subjects.nlevels > 1 else "cluster"
            lines.append(f"Effects are of change within a {unit}.")
        left_out = defaultdict(list)
        for exclusion in self.exclusions:
            kind, name, reason = exclusion
            if kind in ("subject", "region"):
                left_out[kind, self.cause(exclusion)].append(name)
            else:
                lines.append(f"Dropped {name} of the {kind} ({reason}).")
        for (kind, cause), names in left_out.items():
            noun = "scan" if kind == "subject" and self.subjects.nlevels > 1 else kind
            lines.append(f"Dropped {count(len(names), noun)} ({cause}): {listing(names)}.")
        return [*lines, *self.decisions, *self.notes]
