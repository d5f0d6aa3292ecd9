"""Take the inputs as far as they go, past faults that would stop a fit, and describe them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from capreg.analysis.posing import pose
from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.cohort.measured import Space
from capreg.design.cleaner import Cleaner
from capreg.design.formula import columns_of, parse
from capreg.design.table import load_table
from capreg.errors import InputError
from capreg.messages import count, listing
from capreg.options import Options, Stage, takes
from capreg.parallel import SERIAL, Workers
from capreg.present.atlas import Atlas
from capreg.reading.filenames import Paths, without
from capreg.reading.reading import read_cohorts
from capreg.study.join import join
from capreg.study.preparing import prepare
from capreg.study.study import Study

_MOST_RANKS = 500


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The sentences on what was understood (`lines`), and on what would stop a fit (`problems`)."""

    lines: list[str]
    problems: list[str]

    def __repr__(self) -> str:
        found = self.problems
        verdict = f"{count(len(found), 'problem')}:" if found else "No problems found."
        return "\n".join([*self.lines, "", verdict, *(f"- {x}" for x in found)]).strip()


@takes(Stage.READ | Stage.FIT)
def check(
    files: Paths, table: Any, formula: str | None = None, *, atlas: Any = None, **options: Any
) -> Diagnosis:
    """Say how the inputs of a fit are understood, and list every problem. Nothing is fitted.

    Parameters
    ----------
    files : pattern, path, folder, or a list of them
        The series or matrices, as for `capreg.read`.
    table : path, DataFrame or array
        The covariates, as for `capreg.fit`.
    formula : str, optional
        The terms to test, such as ``"age * sex"``. The default is every column of the table.
    atlas : path, DataFrame or image, optional
        An atlas for the report, to be matched to the regions.
    **options

    Returns
    -------
    Diagnosis
        It prints as text. Its list of `problems` is empty if the inputs can be fitted.
    """
    checked = Options.of(Stage.READ | Stage.FIT, {"formula": formula, **options})
    problems: list[str] = []
    cohort = frame = study = None
    with _collecting(problems):
        cohort, *_ = read_cohorts(without(files, table), checked, problems)
    with _collecting(problems):
        frame = load_table(table)
    if cohort is not None and frame is not None:
        with _collecting(problems):
            study = prepare(cohort, frame, checked, problems=problems)
    if study is not None:
        with _collecting(problems):
            pose(study, checked)
        with _collecting(problems):
            Atlas.of(atlas, study)
    lines = _describe(cohort, study, checked, problems) if cohort is not None else []
    if frame is not None:
        lines += _pairs(cohort, frame, checked, problems)
    found = [line for problem in problems for line in problem.splitlines()]
    return Diagnosis(lines, list(dict.fromkeys(found)))


def _describe(
    cohort: Cohort, study: Study | None, options: Options, problems: list[str]
) -> list[str]:
    """The study with its scales and ranks. Without a study, the scans are screened alone."""
    if study is not None:
        lines = [*study.describe(), f"Tested columns: {listing(study.design.terms, 20)}."]
        lines += _describe_matrices(study.covariances, study.space, cohort.precision, options)
        return [*lines, *study.cautions]
    lines = [f"{cohort.describe()}.", *cohort.notes]
    with _collecting(problems):
        found = cohort.measure(np.arange(len(cohort)), cohort.names, options, problems)
        lines += _describe_matrices(found.covariances, found.space, cohort.precision, options)
    return lines


def _describe_matrices(
    covariances: Floats, space: Space, precision: float, options: Options
) -> list[str]:
    totals = f"Total variance of a scan: {_spread(space.totals, '.3g')}."
    if not space.has_edges:
        return [totals]
    return [totals, _describe_ranks(covariances, precision, options.n_jobs)]


def _pairs(cohort: Cohort | None, table: Any, options: Options, problems: list[str]) -> list[str]:
    """A line on which scan has which row. If they cannot be joined, the table is checked alone."""
    if cohort is not None:
        with suppress(InputError):  # `prepare` has reported it
            pairing = join(cohort, table, options.id_column, options.visit_column, [])
            names = cohort.aliases or cohort.names
            rows = zip(pairing.observations, pairing.table.index, strict=True)
            return [f"Scans and rows: {listing((f'{names[i]} = {x}' for i, x in rows), 3, '; ')}."]
    _check_table_alone(table, problems, options)
    return []


@contextmanager
def _collecting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))


def _check_table_alone(table: Any, problems: list[str], options: Options) -> None:
    rows = [f"row {i + 1}" for i in range(len(table))]
    cleaner = Cleaner(table, rows, options.na_values, problems)
    for formula in filter(None, (options.formula, options.adjust)):
        with _collecting(problems):
            terms = parse(formula, table.columns)
            marked = {name for term in terms for part in term for name in part.marked}
            for name in columns_of(terms):
                with _collecting(problems):
                    cleaner.column(name, as_factor=name in marked)


def _describe_ranks(covariances: Floats, precision: float, n_jobs: int | None) -> str:
    n, p, _ = covariances.shape
    tolerance = max(1e-10, 4 * precision * p**0.5)

    def rank(matrix: Floats) -> int:
        scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
        return int((np.linalg.eigvalsh(matrix / np.outer(scales, scales)) > tolerance).sum())

    sample = covariances[:: -(-n // _MOST_RANKS)]
    workers = Workers(n_jobs, progress=False) if p > 50 else SERIAL
    ranks = np.array(list(workers.map(rank, list(sample), label="Ranks")))
    which = "a scan" if len(sample) == n else f"{len(sample)} of the scans"
    pooled = rank(covariances.mean(axis=0))
    return f"Rank of {which}: {_spread(ranks, '.0f')}. Rank of their mean: {pooled} of {p}."


def _spread(values: Floats, style: str) -> str:
    low, median, high = (format(x, style) for x in np.quantile(values, [0, 0.5, 1]))
    return low if low == high else f"{low} to {high}, median {median}"
