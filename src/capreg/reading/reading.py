"""Read a cohort from files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from capreg.cohort.arrays import scan_lengths
from capreg.cohort.assembly import assemble
from capreg.cohort.bands import Band, parse_bands
from capreg.cohort.cohort import Cohort
from capreg.cohort.layout import Layout
from capreg.cohort.sources import Sources
from capreg.errors import InputError
from capreg.files.formats import Parser
from capreg.files.images import Images, is_dense, is_volume, read_grayordinates, read_mask
from capreg.files.labels import is_counter
from capreg.files.recordings import is_recording, require_mne
from capreg.files.scan import Scan
from capreg.messages import Problems, count
from capreg.options import Options, Stage, takes
from capreg.parallel import Workers
from capreg.reading.filenames import Identity, Paths, expand, identify
from capreg.reading.selection import choose
from capreg.reading.source import Source
from capreg.streaming.streamed import StreamedCohort
from capreg.streaming.streams import Arrays, is_too_wide, open_stream


@takes(Stage.READ)
def read(files: Paths, **options: Any) -> Cohort:
    """Read series or matrices from text, NumPy, MATLAB, R, NIfTI, CIFTI, EEG or MEG files.

    Each file is reduced to a covariance as it arrives. Ids and visits come from the paths, and
    the runs of one visit are centred separately and pooled. Images, and series of over 2,000
    regions or too many for memory, are only checked here, and are streamed when fitted or scored.

    Parameters
    ----------
    files : pattern, path, folder, or a list of them
        The files to read, such as ``"rois/*.1D"``. A pipeline's output folder is searched for
        series, and `select` chooses among its atlases, tasks and spaces.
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
    checked = Options.of(Stage.READ, options)
    if len(parse_bands(checked.band)) > 1:
        raise InputError(
            "A cohort holds one band. To test several together, use capreg fit or capreg.fit_bands."
        )
    return next(read_cohorts(files, checked))


def read_cohorts(files: Paths, options: Options, problems: Problems = None) -> Iterator[Cohort]:
    """As `read`, for each band in turn. A file that holds a whole cohort is parsed only once.

    If `problems` is a list, unreadable files are skipped and reported in it.
    """
    mask, n_samples, fisher_z = options.mask, options.n_samples, options.fisher_z
    paths, notes = choose(expand(files), options.select, options.visit_column)
    workers = Workers.of(options)
    if isinstance(mask, str | Path):  # a pattern for images may well catch their mask
        paths = [x for x in paths if x.resolve() != Path(mask).expanduser().resolve()] or paths
    bands = parse_bands(options.band)
    _require_suited(paths, options)
    reachable = [workers.reachable(path) for path in paths]
    runs: Sequence[Path | Scan] = reachable
    opener: Images | Arrays | None = _images(paths, mask)
    if opener and options.triangle:
        raise InputError(f"triangle is for vectors, and {paths[0]} is an image.")
    if opener and bands:
        raise InputError(f"band is not applied to images such as {paths[0]}. Filter them first.")
    if opener:
        identities, layout = identify(paths, options.visit_column), Layout("rows")
    else:
        parser = Parser(
            options.variable,
            options.subject_axis,
            options.id_column,
            options.visit_column,
            options.channel_type,
        )
        source = Source(reachable, parser, options)
        identities, layout = source.identities, Layout.of(source.sample, options)
    if layout.time_axis and n_samples is not None:
        raise InputError("n_samples is for matrices. These files hold series, which have lengths.")
    if layout.time_axis and fisher_z:
        raise InputError(f"fisher_z is for matrices, but {paths[0]} holds series.")
    if bands and not layout.time_axis:
        raise InputError(f"band is for series, but {paths[0]} holds a matrix.")
    positions: dict[Identity | int, int] = {}
    owners = [
        positions.setdefault(identity if identity.subject else i, len(positions))
        for i, identity in enumerate(identities)
    ]
    kind = f"series with time in {layout.time_axis}" if layout.time_axis else "matrices"
    notes.insert(0, f"Read {count(len(paths), 'file')} of {'images' if opener else kind}.")
    by_owner = dict(zip(owners, identities, strict=True))
    if not opener and layout.time_axis:
        order = layout.order(source.sample)
        if order.width < 2:
            raise InputError(f"{paths[0]} has only one region, and a study needs at least two.")
        if not bands and is_too_wide(len(positions), order.width):
            labels = None if is_counter(order.labels) else tuple(order.labels)
            opener = Arrays(parser, layout, labels, order.width)
            runs = source.runs
            notes += layout.open(source.sample[0]).notes

    if opener:
        stream, kept = open_stream(opener, runs, owners, workers, problems)
        if n_pooled := sum(len(parts) > 1 for parts in stream.run_lengths):
            notes.append(f"Pooled the runs of {count(n_pooled, 'scan')}.")
        yield StreamedCohort(
            np.empty((len(kept), 0, 0)),
            stream.lengths,
            regions=opener.labels,
            run_lengths=stream.run_lengths,
            stream=stream,
            workers=workers,
            **_labels([by_owner[owner] for owner in kept.tolist()], paths, notes),
        )
        return
    each: Sequence[Band | None] = bands or [None]
    for band in each:
        layout = replace(layout, band=band, rate=options.sampling_rate)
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
        yield Cohort(
            stack.covariances,
            stack.n_samples if n_samples is None else lengths,
            regions=stack.regions,
            precision=stack.precision,
            length_column=column,
            run_lengths=stack.run_lengths,
            sources=Sources(members, layout, stack.order, parser, workers)
            if layout.time_axis
            else None,
            band=band,
            **who,
        )


def _require_suited(paths: list[Path], options: Options) -> None:
    """Refuse the options of recordings and bands where they would have no effect, or lack one."""
    if options.sampling_rate and options.band is None:
        raise InputError("sampling_rate serves only to filter. Give a band (--band) too.")
    if recording := next(filter(is_recording, paths), None):
        require_mne(recording)
        if options.time_axis:
            raise InputError(f"Leave out time_axis: {recording} states where time runs.")
    elif options.channel_type:
        raise InputError(f"channel_type is for EEG and MEG recordings, and {paths[0]} is not one.")
    elif options.band is not None and not options.sampling_rate:
        raise InputError(
            f"A band needs the series' sampling rate, which {paths[0]} does not state. Give it in "
            "Hz with sampling_rate (--sampling-rate)."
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


def _all_or_none(labels: Sequence[str | None]) -> tuple[str, ...] | None:
    return tuple(label for label in labels if label) if all(labels) else None
