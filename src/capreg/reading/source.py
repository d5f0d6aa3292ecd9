"""Find out how many scans a cohort's files hold, and whose they are."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from capreg.cohort.assembly import SAMPLE_SIZE, spread
from capreg.cohort.triangles import are_vectors
from capreg.errors import InputError
from capreg.files.formats import Parser
from capreg.files.labels import is_counter
from capreg.files.scan import Scan, is_matrix
from capreg.options import Options
from capreg.reading.filenames import Identity, identify

_SAMPLE_BYTES = 2**27


class Source:
    """A cohort's scans, in one file each or many to a file, and a sample to learn the layout."""

    def __init__(self, paths: list[Path], parser: Parser, options: Options) -> None:
        self._paths, self._parser = paths, parser
        parsed = self._parse_sample()
        if len(paths) == len(parsed[min(parsed)]) == 1:
            parsed[0] = _split_rows(parsed[0][0], options)
        if all(len(scans) > 1 or scans[0].subject for scans in parsed.values()):
            scans = [x for i, path in enumerate(paths) for x in parsed.get(i) or parser(path)]
            if len(paths) > 1 and not all(scan.subject for scan in scans):
                raise InputError(f"{paths[0]} holds many scans without ids, so must be read alone.")
            self._ready = dict(enumerate(scans))
            self.runs: Sequence[Path | Scan] = scans
            self.identities = [Identity(scan.subject, scan.visit) for scan in scans]
            self.sample = [scans[i] for i in spread(len(scans))]
        else:
            self._ready = {i: scans[0] for i, scans in parsed.items() if len(scans) == 1}
            self.runs = paths
            self.identities = identify(paths, parser.visit_column)
            self.sample = list(self._ready.values())

    def load(self, index: int) -> Scan:
        return self._ready.get(index) or self._parser.one(self._paths[index])

    def _parse_sample(self) -> dict[int, list[Scan]]:
        """Parse a few files, among them the smallest and largest, where lengths would differ."""
        sizes = [path.stat().st_size if path.exists() else 0 for path in self._paths]
        by_size = sorted(range(len(sizes)), key=sizes.__getitem__)
        chosen = [*spread(len(sizes)), by_size[0], by_size[-1], *by_size[-SAMPLE_SIZE:][:1]]
        parsed, used = {}, 0
        for index in dict.fromkeys(chosen):
            with suppress(InputError):  # it is reported with any others when all files are read
                parsed[index] = self._parser(self._paths[index])
                used += sizes[index]
            if used > _SAMPLE_BYTES:
                break
        return dict(sorted(parsed.items())) or {0: self._parser(self._paths[0])}


def _split_rows(scan: Scan, options: Options) -> list[Scan]:
    """A scan for each row of a lone file, if its rows are matrices that are stored as vectors."""
    if options.time_axis or scan.subject or 1 in scan.values.shape or is_matrix(scan.values):
        return [scan]
    if not options.triangle and (scan.rate or not are_vectors(scan.values)):
        return [scan]
    ids = scan.row_labels if len(scan.row_labels or ()) == len(scan.values) else None
    ids = None if is_counter(ids or ()) else ids
    return [
        Scan(f"row {i + 1} of {scan.name}", row[None], subject=ids[i] if ids else None)
        for i, row in enumerate(scan.values)
    ]
