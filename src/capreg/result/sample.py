"""The table of who was studied, and who was left out, by group."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from capreg.arrays import Bools
from capreg.design.cleaner import Cleaner
from capreg.design.table import Column, as_texts, level_key
from capreg.errors import InputError
from capreg.result.result import Result
from capreg.study.rows import factor_of, names_of
from capreg.study.study import Study

_MOST_GROUPS = 20
_MOST_LEVELS = 40  # a factor with more may name people, and is only counted

_Row = tuple[str, list[str]]


def sample_table(result: Result, by: str | None, columns: Sequence[str] | str) -> pd.DataFrame:
    """Text cells, with a row for each characteristic and a column for each group."""
    study, na_values, variables = result.study, result.options.na_values, result.encoder.variables
    tested = result.encoder.tested_variables
    by = by or next((x for x in tested if 0 < len(variables[x].levels) <= _MOST_GROUPS), None)
    joined = study.table if study.rows.joined is None else study.rows.joined
    is_kept = joined.index.isin(study.subjects)
    groups = {"All": np.ones(len(joined), bool)}
    if by:
        factor = factor_of(joined, by, na_values)
        factor = factor.set_categories(factor[is_kept].remove_unused_categories().categories)
        if len(levels := as_texts(factor.categories)) > _MOST_GROUPS:
            raise InputError(f"by may have {_MOST_GROUPS} levels, and {by} has {len(levels)}.")
        order = [level_key(x) for x in as_texts(variables[by].levels)] if by in variables else []
        ranked = sorted(levels, key=lambda x: [*order, level_key(x)].index(level_key(x)))
        groups = {f"{by} = {x}": factor.codes == levels.index(x) for x in ranked} | groups

    cleaner = Cleaner(study.table, study.rows.names, na_values)
    data = {name: study.design.data[name] for name in variables if name != by}
    data |= {x: cleaner.column(x) for x in ([columns] if isinstance(columns, str) else columns)}
    masks = [mask[is_kept] for mask in groups.values()]
    rows = [*_counts(study, masks)]
    for name, column in data.items():
        rows += _described(name, column, masks)
    if study.n_samples is not None:
        rows.append(_moments("Time points", study.n_samples, masks))
    rows += _left_out(study, joined.index, list(groups.values()))
    labels, cells = zip(*rows, strict=True)
    return pd.DataFrame(list(cells), pd.Index(labels, name="characteristic"), list(groups))


def _counts(study: Study, masks: list[Bools]) -> Iterator[_Row]:
    persons = np.arange(len(study.covariances)) if study.persons is None else study.persons
    yield "Subjects", [str(len(np.unique(persons[mask]))) for mask in masks]
    if study.persons is not None:
        yield "Scans", [str(mask.sum()) for mask in masks]


def _described(name: str, column: Column, masks: list[Bools]) -> Iterator[_Row]:
    is_missing = pd.isna(column)
    if not isinstance(column, pd.Categorical) and len(np.unique(column[~is_missing])) > 2:
        yield _moments(name, column, masks)
    elif len((factor := pd.Categorical(column)).categories) > _MOST_LEVELS:
        yield f"{name}, levels", [str(factor[mask].dropna().unique().size) for mask in masks]
    else:
        for code, level in enumerate(as_texts(factor.categories)):
            members = [factor.codes[mask & ~is_missing] == code for mask in masks]
            cells = [f"{x.sum()} ({x.mean():.0%})" if x.size else "0" for x in members]
            yield f"{name} = {level}, n (%)", cells
    if is_missing.any():
        yield f"{name}, missing", [str(is_missing[mask].sum()) for mask in masks]


def _moments(name: str, column: Column, masks: list[Bools]) -> _Row:
    """To the third significant digit of the whole sample's standard deviation."""
    values = pd.Series(column)
    digits = max(0, 2 - int(np.floor(np.log10(values.std())))) if values.nunique() > 1 else 0
    cells = [f"{values[x].mean():.{digits}f} ({values[x].std():.{digits}f})" for x in masks]
    return f"{name}, mean (SD)", [cell.replace("nan", "n/a") for cell in cells]


def _left_out(study: Study, index: pd.Index, masks: list[Bools]) -> Iterator[_Row]:
    causes = {str(x.name): study.cause(x) for x in study.exclusions if x.kind == "subject"}
    by_row = np.array([causes.get(str(name), "") for name in names_of(index)])
    noun = "Scans left" if index.nlevels > 1 else "Left"
    for cause in dict.fromkeys(reversed(causes.values())):
        yield f"{noun} out: {cause}", [str((by_row[mask] == cause).sum()) for mask in masks]
