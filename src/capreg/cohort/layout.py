"""Settle what a cohort's arrays hold, and open each one as series or as a matrix."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from capreg.arrays import Floats
from capreg.cohort.bands import Band
from capreg.cohort.bookkeeping import Counters, find_bookkeeping, find_counters, is_numbering
from capreg.cohort.orientation import settle_time_axis
from capreg.cohort.regions import Labels, RegionOrder
from capreg.cohort.triangles import Folding, settle_folding
from capreg.errors import InputError
from capreg.files.labels import label_key
from capreg.files.opening import naming
from capreg.files.outliers import blank_flagged
from capreg.files.scan import Scan, TimeAxis, is_matrix
from capreg.messages import listing
from capreg.options import Options


class Opened(NamedTuple):
    """A scan's (T, p) runs, or its one (p, p) matrix, with nothing in them but regions."""

    runs: list[Floats]
    labels: Labels | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """How a cohort's scans are stored: as series along `time_axis`, or else as matrices."""

    time_axis: TimeAxis | None
    is_forced: bool = False
    folding: Folding | None = None  # for matrices that are stored as vectors
    counters: Counters = frozenset()
    band: Band | None = None
    rate: float | None = None  # in Hz, for the scans that do not state theirs

    @classmethod
    def of(cls, sample: Sequence[Scan], options: Options) -> "Layout":
        """Learn the layout from a sample of the scans."""
        vectors = [scan.values.ravel() for scan in sample if 1 in scan.values.shape]
        if options.time_axis is None and 2 * len(vectors) > len(sample):
            usual = sorted(map(len, vectors))[len(vectors) // 2]
            stack = np.array([x for x in vectors if len(x) == usual], np.float64)
            folding = settle_folding(stack, sample[0].name, options.triangle, options.fisher_z)
            return cls(None, folding=folding)
        if options.triangle:
            raise InputError(f"triangle is for vectors, and {sample[0].name} does not hold one.")
        if options.time_axis is not None:
            return cls(options.time_axis, is_forced=True)._with_counters(sample)
        if 2 * sum(is_matrix(scan.values) for scan in sample) >= len(sample):
            return cls(None)
        padded = [scan for scan in sample if contains_matrix(scan.values)]
        if 2 * len(padded) > len(sample):
            rows, columns = padded[0].values.shape
            raise InputError(
                f"{padded[0].name} is {rows} × {columns}, and holds a symmetric matrix with "
                "further rows, columns or blocks. Save the matrix alone. If these really are "
                "series, set time_axis (--time-axis)."
            )
        return cls(settle_time_axis(sample))._with_counters(sample)

    def _with_counters(self, sample: Sequence[Scan]) -> "Layout":
        return replace(self, counters=find_counters([self._orient(scan) for scan in sample]))

    def _orient(self, scan: Scan) -> tuple[Floats, Labels | None]:
        """A scan's series with time in the rows, and the labels of the columns."""
        if (self.time_axis if self.is_forced else scan.time_axis or self.time_axis) == "rows":
            return scan.values, scan.column_labels
        return scan.values.T, scan.row_labels

    def order(self, sample: Sequence[Scan]) -> RegionOrder:
        """The usual regions of a sample. A scan that fails is reported when all are read."""
        opened = []
        for scan in sample:
            with suppress(InputError):
                opened.append(self.open(scan))
        opened = opened or [self.open(sample[0])]
        return RegionOrder([(one.labels, one.runs[0].shape[1]) for one in opened])

    def open(self, scan: Scan, length: int | None = None) -> Opened:
        """Open a scan, or refuse it if it is of another kind than the rest.

        A band's filter sees only the first `length` kept time points of each run.
        """
        if self.time_axis is None:
            return self._open_matrix(scan)
        if not self.is_forced and len(scan.values) > 4 and is_matrix(scan.values):
            raise InputError(
                f"{scan.name} is a matrix, among series. Narrow the pattern to one kind."
            )
        opened = _open_series(scan, *self._orient(scan), self.counters)
        if self.band is None:
            return opened
        if (rate := scan.rate or self.rate) is None:
            raise InputError(f"{scan.name} needs sampling_rate (--sampling-rate) for a band.")
        if self.rate and not np.isclose(rate, self.rate, 1e-3):
            raise InputError(f"{scan.name} is sampled at {rate:g} Hz. Leave out sampling_rate.")
        if max(map(len, opened.runs)) < rate / self.band.low:
            raise InputError(
                f"{scan.name} has no run as long as a cycle of {self.band.low:g} Hz. Raise the "
                f"band's lower edge, or check that the sampling rate is {rate:g} Hz."
            )
        runs = [self.band.filter(series, rate, scan.name, length) for series in opened.runs]
        return opened._replace(runs=runs)

    def _open_matrix(self, scan: Scan) -> Opened:
        rows, columns = scan.values.shape
        if self.folding:
            if min(rows, columns) > 1 or rows * columns != self.folding.size:
                size = f"{self.folding.size:,} values"
                raise InputError(f"{scan.name} is {rows} × {columns}, among vectors of {size}.")
            matrix = self.folding.fold(scan.values.reshape(1, -1))[0]
            labels = scan.row_labels if len(scan.row_labels or ()) == len(matrix) else None
            return Opened([matrix], labels, (*scan.notes, self.folding.describe()))
        if rows != columns:
            raise InputError(f"{scan.name} is {rows} × {columns}, among square matrices.")
        return Opened([_in_column_order(scan)], scan.column_labels or scan.row_labels, scan.notes)


def _open_series(scan: Scan, series: Floats, labels: Labels | None, counters: Counters) -> Opened:
    notes, runs = list(scan.notes), scan.runs
    if runs is None and len(series) > 2 and is_numbering(series[0]):
        series = series[1:]
        notes.append("Left out a first time point that only numbers the regions.")
    columns, marks = find_bookkeeping(series, labels, counters)
    if columns:
        names = listing(labels[i] if labels else f"column {i + 1}" for i in columns)
        notes.append(f"Left out these columns, which count or keep time: {names}.")
        series = np.delete(series, columns, axis=1)
        labels = labels and tuple(x for i, x in enumerate(labels) if i not in columns)
    if scan.flags is not None:
        with naming(scan.name):
            series = blank_flagged(series, scan.flags)
    runs = marks if runs is None else runs
    parts = [] if runs is None else [series[runs == run] for run in dict.fromkeys(runs.tolist())]
    return Opened([x for x in parts if len(x) > 1] or [series], labels, tuple(notes))


def contains_matrix(values: Floats) -> bool:
    """Whether an oblong array has a symmetric square near its start, or at its end."""
    tall = values if len(values) > values.shape[1] else values.T
    length, p = tall.shape
    corner = min(p, 12)
    for start in {0, 1, 2, 3, length - p} if 2 < p < length else ():
        square = tall[start : start + corner, :corner]
        is_whole = len(square) == corner
        if is_whole and np.isclose(square, square.T, 1e-3, 0, equal_nan=True).all():
            return len(np.unique(square)) > 3  # censored time points are symmetric too
    return False


def _in_column_order(scan: Scan) -> Floats:
    rows, columns = (list(map(label_key, x or ())) for x in (scan.row_labels, scan.column_labels))
    if rows != columns and sorted(rows) == sorted(set(columns)):
        return scan.values[[rows.index(label) for label in columns]]
    return scan.values
