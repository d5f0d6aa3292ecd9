"""Reduce scans one at a time into a stack of covariances, one for each observation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from capreg.arrays import Floats, Ints, slices
from capreg.cohort import remarks
from capreg.cohort.layout import Layout
from capreg.cohort.matrices import EXACT, check_matrices, stored_precision
from capreg.cohort.regions import Labels, RegionOrder
from capreg.cohort.series import covariance
from capreg.errors import InputError
from capreg.files.scan import Scan
from capreg.memory import require_matrices
from capreg.messages import Problems, complain, count, listing
from capreg.parallel import Workers

RunLengths = tuple[tuple[int, ...], ...]

SAMPLE_SIZE = 12
_MOST_NOTES = 5
_BATCH_ENTRIES = 2**19
_ROOM_TO_FIT = 1.5  # stacks' worth of memory: this one, and the least that a fit adds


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
    spike: tuple[float, int] | None = None
    notes: tuple[str, ...] = ()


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
    order = layout.order(sample)
    pool = Pool(max(owners) + 1, order.width)
    failures: list[str] = []
    odd: dict[str, list[str]] = defaultdict(list)

    # Handing over each scan alone would keep this thread competing with the readers.
    size = min(8, _BATCH_ENTRIES // order.width**2)
    batches = [range(len(owners))[part] for part in slices(len(owners), size)]
    found = chain.from_iterable(workers.map(_reduce_all, batches, load, layout, label="Reading"))
    for index, (runs, owner) in enumerate(zip(found, owners, strict=True)):
        if isinstance(runs, InputError):
            failures.append(str(runs))
            continue
        try:
            places = order.place(runs[0].labels, len(runs[0].matrix))
        except InputError as error:
            odd[str(error)].append(runs[0].name)
            continue
        for run in runs:
            pool.add(owner, run, places, order.size)
        pool.members[owner].append(index)

    if odd:
        kinds = "; ".join(f"{what} in {listing(names, 5)}" for what, names in odd.items())
        failures.append(
            f"Most scans have the same {order.width} regions, but there are {kinds}. Use one "
            "atlas, with labels in a header if some scans lack regions. If regions and time "
            "points are the other way round, set time_axis (--time-axis)."
        )
    if failures:
        complain(problems if pool.n_runs.any() else None, listing(failures, 20, "\n"))
    return pool.finish(order, layout, fisher_z, workers, problems)


def _reduce_all(
    indices: range, load: Callable[[int], Scan], layout: Layout
) -> list[list[Run] | InputError]:
    found: list[list[Run] | InputError] = []
    for index in indices:
        try:
            found.append(_reduce(load(index), layout))
        except InputError as error:
            found.append(error)
    return found


def _reduce(scan: Scan, layout: Layout) -> list[Run]:
    parts, labels, notes = layout.open(scan)
    if layout.time_axis is None:
        return [Run(scan.name, parts[0], labels, scan.n_samples, notes=notes)]
    require_matrices(1, parts[0].shape[1])
    runs = []
    for number, series in enumerate(parts, 1):
        name = scan.name if len(parts) == 1 else f"run {number} of {scan.name}"
        matrix, length, spike = covariance(series, name)
        runs.append(Run(name, matrix, labels, length, len(series) - length, spike, notes))
    return runs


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
        self.notes: dict[str, None] = {}
        self.spikes: list[tuple[float, int, str]] = []
        self.fingerprints: list[int | None] = []
        self.run_names: list[str] = []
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
        self._remark(run)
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

    def _remark(self, run: Run) -> None:
        self.censored += run.censored
        self.notes |= dict.fromkeys(run.notes)
        self.fingerprints.append(remarks.fingerprint(run.matrix))
        self.run_names.append(run.name)
        if run.spike:
            self.spikes.append((*run.spike, run.name))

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
        precision, notes, n_pooled = (
            EXACT,
            list(self.notes)[:_MOST_NOTES],
            int((self.n_runs > 1).sum()),
        )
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
        notes += remarks.on_censoring(self.censored)
        if n_pooled:
            notes.append(f"Pooled the runs of {count(n_pooled, 'scan')}.")
        notes += remarks.on_correlations(matrices) + remarks.on_spikes(self.spikes)
        notes += remarks.on_copies(self.fingerprints, self.run_names)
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
