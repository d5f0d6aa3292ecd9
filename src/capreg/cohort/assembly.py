"""Reduce scans one at a time into a stack of covariances, one for each observation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.cohort.matrices import EXACT, check_matrices, stored_precision
from capreg.cohort.orientation import settle_time_axis
from capreg.cohort.regions import Labels, RegionOrder
from capreg.cohort.series import covariance
from capreg.errors import InputError
from capreg.files.binary import is_matrix
from capreg.files.labels import label_key
from capreg.files.scan import Scan, TimeAxis
from capreg.memory import require_matrices
from capreg.messages import Problems, complain, count, listing
from capreg.parallel import Workers

RunLengths = tuple[tuple[int, ...], ...]

SAMPLE_SIZE = 12
_BATCH_ENTRIES = 2**19
_ROOM_TO_FIT = 1.5  # stacks' worth of memory: this one, and the least that a fit adds


@dataclass(frozen=True)
class Layout:
    """How a cohort's scans are stored: as matrices, or as series along `time_axis`."""

    time_axis: TimeAxis | None
    is_forced: bool = False

    @classmethod
    def of(cls, sample: Sequence[Scan], time_axis: TimeAxis | None) -> "Layout":
        if time_axis is not None:
            return cls(time_axis, is_forced=True)
        if 2 * sum(is_matrix(scan.values) for scan in sample) >= len(sample):
            return cls(None)
        return cls(settle_time_axis(sample))

    def orient(self, scan: Scan) -> tuple[Floats, Labels | None]:
        """A scan's values with regions in the columns, and their labels."""
        if self.time_axis is None:
            return scan.values, scan.column_labels or scan.row_labels
        if (self.time_axis if self.is_forced else scan.time_axis or self.time_axis) == "rows":
            return scan.values, scan.column_labels
        return scan.values.T, scan.row_labels


@dataclass(frozen=True)
class Assembled:
    """The covariances of the observations that could be read, which are those in `kept`."""

    covariances: Floats
    n_samples: Floats | None
    n_runs: Ints
    kept: Ints
    regions: Labels | None
    precision: float
    notes: tuple[str, ...]
    order: RegionOrder
    members: list[list[int]]  # the scans that were pooled in each observation
    run_lengths: RunLengths | None


@dataclass(frozen=True)
class Run:
    """One run's covariance, or one stored matrix."""

    name: str
    matrix: Floats
    labels: Labels | None
    length: float | None
    censored: int = 0


def assemble(
    load: Callable[[int], Scan],
    owners: Sequence[int],
    sample: Sequence[Scan],
    layout: Layout,
    *,
    fisher_z: bool | None = None,
    workers: Workers,
    problems: Problems = None,
) -> Assembled:
    """Pool the runs `load(0)`, `load(1)`... into the observations that `owners` assigns them."""
    if fisher_z and layout.time_axis:
        raise InputError(f"fisher_z is for matrices, but {sample[0].name} holds series.")
    order = RegionOrder(
        [(labels, values.shape[1]) for values, labels in map(layout.orient, sample)]
    )
    pool = Pool(max(owners) + 1, order.width)
    failures: list[str] = []
    odd: dict[str, list[str]] = defaultdict(list)

    # Handing over each scan alone would keep this thread competing with the readers.
    size = max(1, min(8, _BATCH_ENTRIES // order.width**2))
    batches = [range(len(owners))[i : i + size] for i in range(0, len(owners), size)]
    runs = chain.from_iterable(workers.map(_reduce_all, batches, load, layout, label="Reading"))
    for index, (run, owner) in enumerate(zip(runs, owners, strict=True)):
        if isinstance(run, InputError):
            failures.append(str(run))
            continue
        try:
            places = order.place(run.labels, len(run.matrix))
        except InputError as error:
            odd[str(error)].append(run.name)
            continue
        pool.add(owner, run, places, order.size)
        pool.members[owner].append(index)

    if odd:
        found = "; ".join(f"{what} in {listing(names, 5)}" for what, names in odd.items())
        failures.append(
            f"Most scans have the same {order.width} regions, but there are {found}. Use one "
            "atlas, with labels in a header if some scans lack regions. If regions and time "
            "points are the other way round, set time_axis (--time-axis)."
        )
    if failures:
        complain(problems if pool.n_runs.any() else None, listing(failures, 20, "\n"))
    return pool.finish(order, layout, fisher_z, workers, problems)


def _reduce_all(
    indices: range, load: Callable[[int], Scan], layout: Layout
) -> list[Run | InputError]:
    runs: list[Run | InputError] = []
    for index in indices:
        try:
            runs.append(_reduce(load(index), layout))
        except InputError as error:
            runs.append(error)
    return runs


def _reduce(scan: Scan, layout: Layout) -> Run:
    values, labels = layout.orient(scan)
    if layout.time_axis is None:
        if values.shape[0] != values.shape[1]:
            rows, columns = values.shape
            raise InputError(f"{scan.name} is {rows} × {columns}, among square matrices.")
        return Run(scan.name, _in_column_order(scan), labels, scan.n_samples)
    if not layout.is_forced and len(values) > 4 and is_matrix(values):
        raise InputError(f"{scan.name} is a matrix, among series. Narrow the pattern to one kind.")
    require_matrices(1, values.shape[1])
    matrix, length = covariance(values, scan.name)
    return Run(scan.name, matrix, labels, length, len(values) - length)


def _in_column_order(scan: Scan) -> Floats:
    rows, columns = (list(map(label_key, x or ())) for x in (scan.row_labels, scan.column_labels))
    if rows != columns and sorted(rows) == sorted(set(columns)):
        return scan.values[[rows.index(label) for label in columns]]
    return scan.values


class Pool:
    """Running means of each observation's runs, weighted by their lengths."""

    def __init__(self, n: int, p: int) -> None:
        require_matrices(n, p, _ROOM_TO_FIT)
        self.matrices: Floats = np.zeros((n, p, p))
        self.weights = np.zeros(n)
        self.n_runs = np.zeros(n, int)
        self.names = [""] * n
        self.members: list[list[int]] = [[] for _ in range(n)]
        self.lengths: list[list[int]] = [[] for _ in range(n)]
        self.has_lengths = True
        self.censored = 0
        self.first: Floats | None = None

    def add(self, owner: int, run: Run, places: Ints | None, size: int) -> None:
        if (extra := size - self.matrices.shape[1]) > 0:
            require_matrices(len(self.matrices), size)
            self.matrices = np.pad(self.matrices, [(0, 0), (0, extra), (0, extra)])
        matrix, mean = run.matrix, self.matrices[owner]
        if places is not None or len(matrix) < size:
            places = np.arange(len(matrix)) if places is None else places
            matrix = np.zeros((size, size))
            matrix[np.ix_(places, places)] = run.matrix
        weight = run.length or 1.0
        self.first = run.matrix if self.first is None else self.first
        self.censored += run.censored
        if not self.n_runs[owner] or not mean.any():
            mean[:], self.weights[owner], self.names[owner] = matrix, weight, run.name
        elif matrix.any():  # a wholly censored run adds nothing
            lost = (mean.diagonal() == 0) != (matrix.diagonal() == 0)
            self.weights[owner] += weight
            share = weight / self.weights[owner]
            mean[:] = (1 - share) * mean + share * matrix
            mean[lost] = mean[:, lost] = 0
        self.n_runs[owner] += 1
        if run.matrix.any():
            self.lengths[owner].append(int(weight))
        self.has_lengths &= run.length is not None

    def finish(
        self,
        order: RegionOrder,
        layout: Layout,
        fisher_z: bool | None,
        workers: Workers,
        problems: Problems,
    ) -> Assembled:
        kept = np.flatnonzero(self.n_runs)
        matrices = self.matrices if self.n_runs.all() else self.matrices[kept]
        precision, notes, n_pooled = EXACT, [], int((self.n_runs > 1).sum())
        if layout.time_axis is None:
            matrices, precision = check_matrices(
                matrices,
                lambda i: self.names[kept[i]],
                fisher_z=fisher_z,
                owned=True,
                workers=workers,
                problems=problems,
                finest=stored_precision(self.first)
                if n_pooled and self.first is not None
                else EXACT,
            )
        if self.censored:
            notes.append(f"Left out {count(self.censored, 'time point')} with missing values.")
        if n_pooled:
            notes.append(f"Pooled the runs of {count(n_pooled, 'scan')}.")
        lengths = self.weights[kept] if self.has_lengths else None
        run_lengths = tuple(tuple(sorted(self.lengths[i], reverse=True)) for i in kept)
        return Assembled(
            covariances=matrices,
            n_samples=lengths,
            n_runs=self.n_runs[kept],
            kept=kept,
            regions=tuple(order.labels) or None,
            precision=precision,
            notes=tuple(notes),
            order=order,
            members=[self.members[i] for i in kept],
            run_lengths=run_lengths if layout.time_axis else None,
        )


def spread(n: int) -> list[int]:
    """The positions of a sample that is spread evenly over n scans."""
    return sorted({i * n // SAMPLE_SIZE for i in range(SAMPLE_SIZE)})
