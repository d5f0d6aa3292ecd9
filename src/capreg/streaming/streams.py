"""Open series that stay in their files, one observation at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from capreg.arrays import Floats, Ints, slices
from capreg.cohort.assembly import RunLengths
from capreg.cohort.layout import Layout
from capreg.cohort.regions import Labels, RegionOrder
from capreg.cohort.series import blank_zeros, shorten
from capreg.errors import InputError
from capreg.files.formats import Parser
from capreg.files.geometry import Geometry
from capreg.files.images import Images
from capreg.files.scan import Scan
from capreg.memory import fits
from capreg.messages import Problems, complain, listing
from capreg.parallel import Workers
from capreg.streaming.spill import Spill

WIDEST = 2000  # regions; series with more are streamed
_STACKS = 2.1  # a cohort's matrices, and the copy that standardising or dropping a subject makes
_BATCH = 8


def is_too_wide(n: int, p: int) -> bool:
    """Whether the series of n observations are to be streamed."""
    return p > WIDEST or not fits(8 * n * p * p * _STACKS)


@dataclass(frozen=True)
class Arrays:
    """Opens series in any format but images, with the regions of the usual scan in its order."""

    parser: Parser
    layout: Layout
    labels: Labels | None
    width: int

    @property
    def geometry(self) -> Geometry | None:
        """None where a table of the regions serves better than a map."""
        return Geometry(self.width) if self.width > WIDEST and not self.labels else None

    def inspect(self, run: Path | Scan) -> tuple[list[int], np.dtype[Any]]:
        """The lengths of a file's runs, and their type."""
        runs = self.load(run)
        return [len(series) for series in runs], runs[0].dtype

    def load(self, run: Path | Scan, dtype: object = None) -> list[Floats]:
        """The (T, p) series of a file's runs. A .npy file is mapped, not read."""
        scan = self.parser.one(run)
        runs, labels, _ = self.layout.open(scan)
        try:
            places = RegionOrder([(self.labels, self.width)]).place(labels, runs[0].shape[1])
        except InputError as error:
            raise InputError(
                f"Most scans have the same {self.width:,} regions, but {scan.name} has {error}."
            ) from None
        if places is None:
            return runs
        aligned = [np.zeros((len(values), self.width), values.dtype) for values in runs]
        for series, values in zip(aligned, runs, strict=True):
            series[:, places[places < self.width]] = values[:, places < self.width]
        return aligned


@dataclass(frozen=True, eq=False)
class Stream:
    """What a worker needs to open any observation.

    A run is a file, or a scan from a file that holds many and so has been opened already.
    """

    opener: Images | Arrays
    runs: Sequence[Sequence[Path | Scan]]
    dtype: np.dtype[Any]  # of the arithmetic
    run_lengths: RunLengths  # the time points of each run, censored or not, longest first
    limits: dict[int, tuple[int, int]] = field(default_factory=dict)  # of runs and of their length
    spill: Spill = field(default_factory=Spill)

    @property
    def lengths(self) -> Floats:
        """(n,) the time points of each observation, censored or not."""
        return np.array([sum(lengths) for lengths in self.run_lengths], float)

    def take(self, observations: Ints) -> "Stream":
        places = list(enumerate(observations.tolist()))
        return replace(
            self,
            runs=[self.runs[i] for i in observations],
            run_lengths=tuple(self.run_lengths[i] for i in observations),
            limits={new: self.limits[old] for new, old in places if old in self.limits},
        )

    def cut(self, wanted: dict[int, tuple[int, ...]]) -> "Stream":
        """The stream in which these observations' runs have at most these lengths."""
        return replace(
            self,
            run_lengths=tuple(wanted.get(i, x) for i, x in enumerate(self.run_lengths)),
            limits=self.limits | {i: (len(x), max(x)) for i, x in wanted.items()},
        )

    def open(self, observation: int) -> list[tuple[str, Floats]]:
        """The name and the (T, p) series of each run."""
        runs: Sequence[Any] = self.runs[observation]
        named = [(_name(run), blank_zeros(x)) for run in runs for x in self._load(run)]
        if observation not in self.limits:
            return named
        kept = shorten(named, *self.limits[observation])
        return [(named[place][0], series) for place, series in kept.items()] or named

    def _load(self, run: Any) -> list[Floats]:
        if isinstance(self.opener, Arrays) or run.suffix.lower() != ".gz":
            return self.opener.load(run, self.dtype)
        return [self.spill.get(run, lambda: self.opener.load(run, self.dtype)[0])]


def open_stream(
    opener: Images | Arrays,
    runs: Sequence[Path | Scan],
    owners: Sequence[int],
    workers: Workers,
    problems: Problems,
) -> tuple[Stream, Ints]:
    """Check every run. Return the stream, and the owners that are in it."""
    batches = [range(len(runs))[part] for part in slices(len(runs), _BATCH)]
    found = workers.map(_inspect, batches, opener, runs, label="Opening")
    grouped: dict[int, list[Path | Scan]] = {}
    lengths: dict[int, list[int]] = {}
    failures, dtypes = [], set()
    for run, owner, header in zip(runs, owners, [x for part in found for x in part], strict=True):
        if isinstance(header, InputError):
            failures.append(str(header))
        elif min(header[0]) < 2:
            failures.append(f"{_name(run)} has fewer than two time points.")
        else:
            grouped.setdefault(owner, []).append(run)
            lengths.setdefault(owner, []).extend(header[0])
            dtypes.add(header[1])
    if failures:
        complain(problems if grouped else None, listing(failures, 5, "\n"))
    # Single precision is twice as fast, and loses nothing that such files hold.
    dtype = np.dtype(np.float32 if all(x.itemsize <= 4 for x in dtypes) else np.float64)
    run_lengths = tuple(tuple(sorted(x, reverse=True)) for x in lengths.values())
    return Stream(opener, list(grouped.values()), dtype, run_lengths), np.array(list(grouped))


def _inspect(indices: range, opener: Images | Arrays, runs: Sequence[Any]) -> list[Any]:
    headers: list[Any] = []
    for index in indices:
        try:
            headers.append(opener.inspect(runs[index]))
        except InputError as error:
            headers.append(error)
    return headers


def _name(run: Path | Scan) -> str:
    return run.name if isinstance(run, Scan) else str(run)
