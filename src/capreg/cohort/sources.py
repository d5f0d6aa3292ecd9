"""Where a cohort's series lie, so that they can be opened again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.cohort.assembly import Pool, Run
from capreg.cohort.layout import Layout
from capreg.cohort.regions import RegionOrder
from capreg.cohort.series import covariance, shorten
from capreg.errors import InputError
from capreg.files.formats import Parser
from capreg.files.scan import Scan
from capreg.parallel import SERIAL, Workers


@dataclass(frozen=True, eq=False)
class Sources:
    """Each observation's runs, as files or as scans in memory, and how they were read."""

    runs: Sequence[Sequence[Path | Scan]]
    layout: Layout
    order: RegionOrder
    parser: Parser = Parser()  # noqa: RUF009 (it is frozen)
    workers: Workers = SERIAL

    def take(self, observations: Ints) -> "Sources":
        return replace(self, runs=[self.runs[i] for i in observations])

    def cut(self, wanted: dict[int, tuple[int, ...]]) -> Floats:
        """The (len(wanted), p, p) covariances of observations whose runs get these lengths."""
        pool = Pool(len(wanted), self.order.size)
        tasks = [(self.runs[i], lengths) for i, lengths in wanted.items()]
        found = self.workers.map(_cut, tasks, self.parser, self.layout, label="Cutting scans")
        for owner, runs in enumerate(found):
            for run in runs:
                pool.add(owner, run, self.order.place(run.labels, len(run.matrix)), self.order.size)
        return pool.matrices


def _cut(
    task: tuple[Sequence[Path | Scan], tuple[int, ...]], parser: Parser, layout: Layout
) -> list[Run]:
    sources, lengths = task
    scans = [parser.one(source) for source in sources]
    opened = [(scan.name, layout.open(scan, max(lengths))) for scan in scans]
    labels = [one.labels for _, one in opened for _ in one.runs]
    named = [(name, np.asarray(x, np.float64)) for name, one in opened for x in one.runs]
    runs = []
    for place, series in shorten(named, len(lengths), max(lengths)).items():
        matrix, length, _ = covariance(series, named[place][0])
        runs.append(Run(named[place][0], matrix, labels[place], length))
    if tuple(run.length for run in runs) != lengths:
        raise InputError(f"{scans[0].name} has changed since it was read. Read the cohort again.")
    return runs
