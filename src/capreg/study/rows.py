"""The table's side of a study: the terms, and each observation's cleaned values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from capreg.arrays import Bools, Floats, Ints
from capreg.cohort.cohort import Cohort
from capreg.cohort.screening import Exclusion
from capreg.design.cleaner import Cleaner
from capreg.design.condition import rows_where
from capreg.design.encoder import Encoder
from capreg.design.formula import Factor, Term, columns_of, parse
from capreg.design.suspects import find_codes, find_negative_codes, find_wild
from capreg.design.table import Column, find_column, level_key, load_table
from capreg.errors import InputError
from capreg.messages import Names, Problems, listing
from capreg.options import Options, Stage
from capreg.study.join import Pairing, join

_CLUSTER = "(cluster)"
_NOT_CHOSEN = "did not meet the condition"  # whose text may hold ids, and so is not quoted


@dataclass(frozen=True, eq=False)
class Rows:
    """Observations that have a row, with their values. `table` is None for a plain array."""

    observations: Ints
    index: pd.Index
    data: dict[str, Column]
    tested: tuple[Term, ...]
    adjusted: tuple[Term, ...] = ()
    table: pd.DataFrame | None = None
    clusters: Ints | None = None
    lengths: Floats | None = None
    notes: tuple[str, ...] = ()
    joined: pd.DataFrame | None = None  # the table before any observation was left out
    na_values: Any = None

    @property
    def names(self) -> Names:
        """What messages call each observation."""
        return names_of(self.index)

    @property
    def people(self) -> Ints:
        """(n,) codes of each observation's subject, in order of appearance."""
        return pd.factorize(self.index.get_level_values(0), use_na_sentinel=False)[0]

    def take(self, kept: Bools) -> "Rows":
        return replace(
            self,
            observations=self.observations[kept],
            index=self.index[kept],
            data={name: column[kept] for name, column in self.data.items()},
            table=None if self.table is None else self.table[kept],
            clusters=None if self.clusters is None else self.clusters[kept],
            lengths=None if self.lengths is None else self.lengths[kept],
        )

    def columns(self, keep_levels_of: Encoder | None) -> dict[str, Column]:
        """The values, without levels that nobody has, except those of a trained tested term."""
        fixed = columns_of(keep_levels_of.tested) if keep_levels_of else []
        data = dict(self.data)
        for name, column in data.items():
            if isinstance(column, pd.Categorical) and name not in fixed:
                is_full = np.bincount(column.codes, minlength=len(column.categories)).all()
                data[name] = column if is_full else column.remove_unused_categories()
        return data

    def grouping(self, within: bool) -> tuple[Ints | None, Ints | None]:
        """Codes of each observation's person and cluster; None where all differ."""
        persons = _repeated(self.people) if self.index.nlevels > 1 else None
        clusters = persons
        if self.clusters is not None:
            clusters = _repeated(self.clusters)
            if persons is not None:
                spans = pd.Series(self.clusters).groupby(persons).transform("nunique").to_numpy()
                if (spans > 1).any():
                    who = listing(self.index.get_level_values(0)[spans > 1].unique())
                    raise InputError(f"A subject's scans must share one cluster, unlike {who}.")
            elif within:
                persons = clusters  # no id repeats, so only the cluster can say who is who
        if within and persons is None:
            raise InputError(
                "within needs subjects with two or more scans, and there are none. Mark visits in "
                "the file names (ses-1, ses-2), or name the table's id_column and visit_column."
            )
        return persons, clusters


def names_of(index: pd.Index) -> Names:
    """What messages call the observations of an index."""
    return [f"{subject} {visit}" for subject, visit in index] if index.nlevels > 1 else index


def _repeated(codes: Ints) -> Ints | None:
    """Codes from 0 in order of appearance, or None if none is repeated."""
    renumbered, distinct = pd.factorize(codes)
    return renumbered if len(distinct) < len(codes) else None


def gather_rows(
    cohort: Cohort,
    table: Any,
    options: Options,
    encoder: Encoder | None = None,
    problems: Problems = None,
) -> tuple[Rows, list[Exclusion]]:
    """Join, clean the columns in use, and leave out the observations that lack a value.

    With a trained `encoder`, its terms stand in for any formula that the options leave unset.
    A `table` that is a `Pairing` has been joined already.
    """
    is_bare = encoder is None and all(x is None for x in options.only(Stage.REPLICATE).values())
    if is_bare and (plain := _plain_rows(cohort, table)):
        return plain, []
    whole = table if isinstance(table, Pairing) else pair(cohort, table, options, problems)
    pairing, unchosen = choose(whole, options)
    table = pairing.table
    cluster = _cluster_column(options.cluster)

    tested, adjusted = (encoder.tested, encoder.adjusted) if encoder else ((), ())
    if options.adjust is not None:
        adjusted = parse(options.adjust, table.columns)
    if options.formula is not None:
        tested = parse(options.formula, table.columns)
        if options.adjust is None:  # a term that the model adjusted for may now be tested
            adjusted = tuple(term for term in adjusted if set(term) not in map(set, tested))
    elif encoder is None:
        others = [cluster, options.visit_column, cohort.length_column, *columns_of(adjusted)]
        tested = _every_column(pairing, others)
    cleaner = Cleaner(table, names_of(table.index), options.na_values, problems)
    data = _clean(cleaner, tested, adjusted, encoder)
    absent = {name: pd.isna(column) for name, column in data.items()}
    clusters: Ints | None = None
    lengths: Floats | None = None
    if cluster is not None:
        labels = np.array([level_key(label) for label in cleaner.labels(cluster)])
        clusters, absent[cluster] = pd.factorize(labels)[0], labels == ""
    if cohort.length_column is not None:
        lengths = np.asarray(cleaner.column(cohort.length_column, as_number=True))
        absent[cohort.length_column] = np.isnan(lengths)
    rows = Rows(
        observations=pairing.observations,
        index=table.index,
        data=data,
        tested=tested,
        adjusted=adjusted,
        table=table,
        clusters=clusters,
        lengths=lengths,
        notes=pairing.notes,
        joined=whole.table,
        na_values=options.na_values,
    )
    rows, incomplete = _complete(rows, absent)
    return rows, incomplete + unchosen


def _cluster_column(given: Any) -> str | None:
    """The column that holds the clusters. `pair` makes one of any labels that were given."""
    if isinstance(given, str):
        return None if given == "none" else given
    return None if given is None else _CLUSTER


def snapshot(table: Any) -> Any:
    """The table as it is now, safe from later changes to it or to its file."""
    if _is_array(table):
        return table.copy()
    return load_table(table).copy()


def pair(cohort: Cohort, table: Any, options: Options, problems: Problems = None) -> Pairing:
    """Each observation beside its row of any kind of table."""
    frame, cluster = load_table(table), options.cluster
    if not isinstance(cluster, str | None):
        if np.shape(cluster) != (len(frame),):
            raise InputError("cluster must name a column, or give a label for each table row.")
        frame = frame.assign(**{_CLUSTER: np.asarray(cluster)})
    if _is_array(table) and not options.id_column:
        return _pair_array(cohort, frame)
    return join(cohort, frame, options.id_column, options.visit_column, problems)


def choose(pairing: Pairing, options: Options) -> tuple[Pairing, list[Exclusion]]:
    """The observations that meet the `where` condition, and the others."""
    if options.where is None:
        return pairing, []
    names = names_of(pairing.table.index)
    chosen = rows_where(pairing.table, options.where, names, options.na_values)
    if not chosen.any():
        raise InputError(f"No subject meets the condition {options.where[:80]!r}.")
    kept = replace(pairing, observations=pairing.observations[chosen], table=pairing.table[chosen])
    return kept, [Exclusion("subject", names[i], _NOT_CHOSEN) for i in np.flatnonzero(~chosen)]


def factor_of(table: pd.DataFrame, name: str, na_values: Any) -> pd.Categorical:
    """A column that groups some rows, with only the levels that they have."""
    column = Cleaner(table, names_of(table.index), na_values, []).column(name, as_factor=True)
    return pd.Categorical(column).remove_unused_categories()


def _is_array(table: Any) -> bool:
    return (
        isinstance(table, np.ndarray | list) and not getattr(table, "dtype", np.dtype(float)).names
    )


def _plain_rows(cohort: Cohort, table: Any) -> Rows | None:
    """Rows from a clean numeric array, with no DataFrame in between; otherwise None."""
    if not isinstance(table, np.ndarray) or table.dtype.kind not in "fiub" or np.ma.isMA(table):
        return None
    if table.ndim not in (1, 2) or len(table) != len(cohort) or cohort.length_column:
        return None
    columns = np.array(table.reshape(len(table), -1).T, np.float64, order="C")
    finders = (find_codes, find_negative_codes, find_wild)
    if np.isnan(columns).any() or any(find(x) is not None for x in columns for find in finders):
        return None
    data: dict[str, Column] = {f"x{j + 1}": column for j, column in enumerate(columns)}
    terms = tuple((Factor(name),) for name in data)
    return Rows(np.arange(len(table)), cohort.index, data, terms, notes=_array_notes(cohort))


def _pair_array(cohort: Cohort, table: pd.DataFrame) -> Pairing:
    """An array has no ids, so its rows follow the cohort's order."""
    pairing = join(Cohort(cohort.covariances), table)
    return replace(pairing, table=table.set_axis(cohort.index), notes=_array_notes(cohort))


def _array_notes(cohort: Cohort) -> tuple[str, ...]:
    if cohort.ids is None:
        return ()
    return (f"The array's rows were paired in order with {listing(cohort.names, 3)}.",)


def _every_column(pairing: Pairing, others: list[str | None]) -> tuple[Term, ...]:
    taken = {*pairing.key_columns, *(find_column(pairing.table, x) for x in others if x)}
    names = [x for x in pairing.table.columns if x not in taken and not x.startswith("Unnamed: ")]
    return tuple((Factor(name),) for name in names)


def _clean(
    cleaner: Cleaner, tested: tuple[Term, ...], adjusted: tuple[Term, ...], encoder: Encoder | None
) -> dict[str, Column]:
    """Every column that the terms use. All that fail are reported together."""
    marked = {name for term in tested + adjusted for part in term for name in part.marked}
    data, failures = {}, []
    for name in columns_of(tested + adjusted):
        try:
            known = encoder.variables.get(name) if encoder else None
            if known is None:
                data[name] = cleaner.column(name, as_factor=name in marked)
            elif name in columns_of(tested) or known.kind != "factor":
                data[name] = known.conform(cleaner)
            else:  # an adjusted factor may have new levels
                data[name] = cleaner.column(name, as_factor=True)
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError("\n".join(failures))
    return data


def _complete(rows: Rows, absent: dict[str, Bools]) -> tuple[Rows, list[Exclusion]]:
    incomplete = np.any([np.zeros(len(rows.index), bool), *absent.values()], axis=0)
    if not incomplete.any():
        return rows, []
    if incomplete.all():
        gaps = [f"{name} ({mask.sum()} missing)" for name, mask in absent.items() if mask.any()]
        raise InputError(f"No subject has a value in every column that is used: {listing(gaps)}.")
    names = rows.names
    exclusions = [
        Exclusion("subject", names[i], f"no value for {listing(x for x in absent if absent[x][i])}")
        for i in np.flatnonzero(incomplete)
    ]
    return rows.take(~incomplete), exclusions
