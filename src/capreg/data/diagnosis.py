"""Take the inputs as far as they go, past faults that would stop a fit, and describe them."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np

from capreg.arrays import Floats
from capreg.data.cohort import Cohort
from capreg.data.formula import columns_of, parse
from capreg.data.join import join
from capreg.data.measuring import region_index
from capreg.data.screening import check_scales, screen
from capreg.data.streams import StreamedCohort
from capreg.data.study import prepare
from capreg.data.table import Cleaner, load_table
from capreg.errors import InputError
from capreg.files.messages import listing
from capreg.parallel import SERIAL, Workers

_MOST_RANKS = 500


def diagnose(
    cohort: Cohort | None, table: Any, problems: list[str], given: dict[str, Any]
) -> list[str]:
    """Lines on what was understood. Faults are added to `problems`.

    `given` holds the options of `prepare`, and may hold others.
    """
    options = {name: given[name] for name in given.keys() & signature(prepare).parameters}
    frame = study = None
    with _collecting(problems):
        frame = load_table(table)
    if cohort is None:
        if frame is not None:
            _check_table_alone(frame, problems, options)
        return []

    pairs = []
    if frame is not None:
        with _collecting(problems):
            study = prepare(cohort, frame, problems=problems, **options)
        try:
            pairing = join(cohort, frame, options["id_column"], options["visit_column"], [])
            names = cohort.aliases or cohort.names
            rows = zip(pairing.observations, pairing.table.index, strict=True)
            pairs = [f"{names[i]} = {row}" for i, row in rows]
        except InputError:
            _check_table_alone(frame, problems, options)
    if study is None:
        lines = [f"{cohort.describe()}.", *cohort.notes]
        _check_cohort_alone(cohort, problems, options)
    else:
        lines = study.describe()
        lines.append(f"Tested columns: {listing(study.design.terms, 20)}.")
    if pairs:
        lines.append(f"Scans and rows: {listing(pairs, 3, '; ')}.")
    if isinstance(cohort, StreamedCohort):
        if study is not None:
            lines.append(f"Total variance of a scan, as fitted: {_spread(study.totals, '.3g')}.")
        return lines
    totals = np.einsum("ijj->i", cohort.covariances)
    lines.append(f"Total variance of a scan, as read: {_spread(totals, '.3g')}.")
    checked = cohort.covariances if study is None else study.covariances
    return [*lines, _describe_ranks(checked, cohort.precision)]


@contextmanager
def _collecting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))


def _check_table_alone(table: Any, problems: list[str], options: dict[str, Any]) -> None:
    rows = [f"row {i + 1}" for i in range(len(table))]
    cleaner = Cleaner(table, rows, options["na_values"], problems)
    for formula in filter(None, (options["formula"], options["adjust"])):
        with _collecting(problems):
            terms = parse(formula, table.columns)
            marked = {name for term in terms for part in term for name in part.marked}
            for name in columns_of(terms):
                with _collecting(problems):
                    cleaner.column(name, as_factor=name in marked)


def _check_cohort_alone(cohort: Cohort, problems: list[str], options: dict[str, Any]) -> None:
    """Screen every scan, unless `prepare` got as far as finding the same faults."""
    if isinstance(cohort, StreamedCohort):
        return
    found: list[str] = []
    variances, names = np.einsum("ijj->ij", cohort.covariances), np.array(cohort.names)
    usable, covered, _ = screen(variances, names, region_index(cohort), options["missing"], found)
    if options["standardize"] is None and usable.any() and covered.any():
        check_scales(variances[usable][:, covered].sum(axis=1), names[usable], found)
    known = {problem[-40:] for problem in problems}
    problems += [problem for problem in found if problem[-40:] not in known]


def _describe_ranks(covariances: Floats, precision: float) -> str:
    n, p, _ = covariances.shape
    tolerance = max(1e-10, 4 * precision * p**0.5)

    def rank(matrix: Floats) -> int:
        scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
        return int((np.linalg.eigvalsh(matrix / np.outer(scales, scales)) > tolerance).sum())

    sample = covariances[:: -(-n // _MOST_RANKS)]
    workers = Workers(progress=False) if p > 50 else SERIAL
    ranks = np.array(list(workers.map(rank, list(sample), label="Ranks")))
    which = "a scan" if len(sample) == n else f"{len(sample)} of the scans"
    pooled = rank(covariances.mean(axis=0))
    return f"Rank of {which}: {_spread(ranks, '.0f')}. Rank of their mean: {pooled} of {p}."


def _spread(values: Floats, style: str) -> str:
    low, median, high = (format(x, style) for x in np.quantile(values, [0, 0.5, 1]))
    return low if low == high else f"{low} to {high}, median {median}"
