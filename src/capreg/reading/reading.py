"""Read a cohort from files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from capreg.cohort.assembly import SAMPLE_SIZE, Layout, assemble, spread
from capreg.cohort.cohort import Cohort, scan_lengths
from capreg.cohort.regions import RegionOrder
from capreg.cohort.sources import Sources
from capreg.errors import InputError
from capreg.files.formats import Parser
from capreg.files.images import Images, is_dense, is_volume, read_grayordinates, read_mask
from capreg.files.labels import is_counter
from capreg.files.scan import Scan
from capreg.messages import Problems, count, listing
from capreg.options import Options, Stage, takes
from capreg.parallel import Workers
from capreg.reading.filenames import Identity, Paths, expand, identify, is_series_file
from capreg.streaming.streamed import StreamedCohort
from capreg.streaming.streams import Arrays, is_too_wide, open_stream

_SAMPLE_BYTES = 2**27


@takes(Stage.READ)
def read(files: Paths, **options: Any) -> Cohort:
    """Read series or matrices from text, NumPy, MATLAB, NIfTI or CIFTI files.

    Each file is reduced to a covariance as it arrives. Ids and visits come from the paths, and
    the runs of one visit are centred separately and pooled. Images, and series of over 2,000
    regions or too many for memory, are only checked here, and are streamed when fitted or scored.

    Parameters
    ----------
    files : pattern, path, folder, or a list of them
        The files to read, such as ``"rois/*.1D"``.
    **options

    Returns
    -------
    Cohort
        A covariance matrix for each subject, or for each visit of a subject.

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for i, series in enumerate(np.random.default_rng(0).normal(size=(3, 50, 4))):
    ...         np.savetxt(f"{folder}/sub-{i}_rois.txt", series)
    ...     cohort = read(f"{folder}/*_rois.txt")
    >>> cohort, cohort.ids
    (<Cohort: 3 subjects, 4 regions, 50 time points>, ('sub-0', 'sub-1', 'sub-2'))
    """
    return read_cohort(files, Options.of(Stage.READ, options))


def read_cohort(files: Paths, options: Options, problems: Problems = None) -> Cohort:
    """As `read`. If `problems` is a list, unreadable files are skipped and reported in it."""
    mask, n_samples, fisher_z = options.mask, options.n_samples, options.fisher_z
    paths, notes = _series_files(expand(files))
    workers = Workers.of(options)
    if isinstance(mask, str | Path):  # a pattern for images may well catch their mask
        paths = [x for x in paths if x.resolve() != Path(mask).expanduser().resolve()] or paths
    reachable = [workers.reachable(path) for path in paths]
    runs: Sequence[Path | Scan] = reachable
    opener: Images | Arrays | None = _images(paths, mask)
    if opener:
        identities, layout = identify(paths, options.visit_column), Layout("rows")
    else:
        parser = Parser(
            options.variable, options.subject_axis, options.id_column, options.visit_column
        )
        source = _Source(reachable, parser)
        identities, layout = source.identities, Layout.of(source.sample, options.time_axis)
    if layout.time_axis and n_samples is not None:
        raise InputError("n_samples is for matrices. These files hold series, which have lengths.")
    if layout.time_axis and fisher_z:
        raise InputError(f"fisher_z is for matrices, but {paths[0]} holds series.")
    positions: dict[Identity | int, int] = {}
    owners = [
        positions.setdefault(identity if identity.subject else i, len(positions))
        for i, identity in enumerate(identities)
    ]
    kind = f"series with time in {layout.time_axis}" if layout.time_axis else "matrices"
    notes.insert(0, f"Read {count(len(paths), 'file')} of {'images' if opener else kind}.")
    by_owner = dict(zip(owners, identities, strict=True))
    if not opener and layout.time_axis:
        order = RegionOrder([(names, x.shape[1]) for x, names in map(layout.orient, source.sample)])
        if is_too_wide(len(positions), order.width):
            labels = None if is_counter(order.labels) else tuple(order.labels)
            opener = Arrays(parser, layout, labels, order.width)
            runs = source.runs

    if opener:
        stream, kept = open_stream(opener, runs, owners, workers, problems)
        if n_pooled := sum(len(parts) > 1 for parts in stream.runs):
            notes.append(f"Pooled the runs of {count(n_pooled, 'scan')}.")
        return StreamedCohort(
            np.empty((len(kept), 0, 0)),
            stream.lengths,
            regions=opener.labels,
            run_lengths=stream.run_lengths,
            stream=stream,
            workers=workers,
            **_labels([by_owner[owner] for owner in kept.tolist()], paths, notes),
        )
    stack = assemble(
        source.load,
        owners,
        source.sample,
        layout,
        fisher_z=fisher_z,
        workers=workers,
        problems=problems,
    )
    who = _labels([by_owner[x] for x in stack.kept.tolist()], paths, [*notes, *stack.notes])
    column = n_samples if isinstance(n_samples, str) else None
    lengths = None if column else scan_lengths(n_samples, len(stack.kept), who["ids"])
    if lengths is not None and np.ndim(n_samples) == 0 and not isinstance(n_samples, Mapping):
        lengths *= stack.n_runs
    members = [[_lasting(source.runs[i]) for i in indices] for indices in stack.members]
    return Cohort(
        stack.covariances,
        stack.n_samples if n_samples is None else lengths,
        regions=stack.regions,
        precision=stack.precision,
        length_column=column,
        run_lengths=stack.run_lengths,
        sources=Sources(members, layout, stack.order, parser, workers)
        if layout.time_axis
        else None,
        **who,
    )


def _lasting(run: Path | Scan) -> Path | Scan:
    """A run as it can be found after the working folder has changed."""
    return run if isinstance(run, Scan) else run.absolute()


def _images(paths: list[Path], mask: Any) -> Images | None:
    """What opens the files, if they are images of voxels or vertices."""
    volumes, dense = ([path for path in paths if test(path)] for test in (is_volume, is_dense))
    if (images := volumes or dense) and len(images) < len(paths):
        other = min(set(paths) - set(images))
        raise InputError(
            f"{images[0]} and {other} are different kinds of file. Narrow the pattern to one."
        )
    if volumes and mask is None:
        raise InputError(
            f"{volumes[0]} is an image, so it needs a mask (--mask): a 3D image on the same grid "
            "that marks the voxels to use."
        )
    if mask is not None and not volumes:
        raise InputError(f"mask is for 4D NIfTI images, and {paths[0]} is not one.")
    if not images:
        return None
    return Images(read_mask(mask) if volumes else read_grayordinates(dense[0]))


def _labels(kept: list[Identity], paths: list[Path], notes: list[str]) -> dict[str, Any]:
    """The fields of a cohort that say whose scans it holds."""
    ids = _all_or_none([identity.subject for identity in kept])
    has_visits = any(identity.visit for identity in kept)
    unnamed = "The scans have no ids, so they are paired with the table's rows in order."
    return {
        "ids": ids,
        "visits": tuple(identity.visit or "" for identity in kept) if has_visits else None,
        "notes": (*notes, unnamed) if ids is None else tuple(notes),
        "files": tuple(map(str, paths)),
        "aliases": _all_or_none([identity.alias for identity in kept]),
    }


def _series_files(paths: list[Path]) -> tuple[list[Path], list[str]]:
    kept = [path for path in paths if is_series_file(path)]
    others = [path.name for path in paths if not is_series_file(path)]
    if not kept:
        raise InputError(f"These hold confounds or metadata, not series: {listing(others, 3)}.")
    note = f"Left out {count(len(others), 'file')} of confounds or metadata: {listing(others, 2)}."
    return kept, [note] if others else []


def _all_or_none(labels: Sequence[str | None]) -> tuple[str, ...] | None:
    return tuple(label for label in labels if label) if all(labels) else None


class _Source:
    """A cohort's scans, in one file each or many to a file, and a sample to learn the layout."""

    def __init__(self, paths: list[Path], parser: Parser) -> None:
        self._paths, self._parser = paths, parser
        parsed = self._parse_sample()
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
