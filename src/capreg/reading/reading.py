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

    Notes
    -----
    Text
        It may be gzipped, in UTF-8, UTF-16 or Windows-1252, with or without a header or row names,
        and with semicolons, decimal commas, blank rows or a title. Labels are compared without case
        or padding. Confounds and JSON sidecars that a pattern catches are left out. A file that was
        cut short at the end of a row cannot be told from a whole one. A cut inside its last
        number often can.
    AFNI
        A `.1D` file has time in rows, and ADHD-200's two leading text columns are skipped. A
        `.netts` file has regions in rows. Of a `.netcc` file, the block `CC` is read.
    NumPy, MATLAB and R
        A `.npy`, `.npz`, `.mat`, `.rds` or `.rda` file holds one subject, or a whole cohort as a 3D
        array, a list of arrays or an array for each id. Vectors named `ids`, `visits`, `regions`
        and `n_samples` may stand beside the data. Pickles are refused, because they can run code.
    A pipeline's folder
        It is searched at any depth, and its matrices are used only if it has no series. If the
        files differ in `atlas`, `task`, `space`, `desc`, `reg`, `feature`, `stat`, `hemi` or
        `proc`, you must choose with `select`. Two labels of one entity keep the files that have
        either, and `desc-none` keeps those with no `desc`. `atlas-Gordon` also selects the
        `seg-Gordon` of older XCP-D. Where XCP-D wrote runs and also a z-scored join of them, the
        runs are used.
    CONN
        The files `ROI_Subject*_Condition000.mat` hold the denoised series of all sessions, which
        are taken as runs. Tissue signals and first-level covariates are left out. The files
        `resultsROI_*.mat` hold matrices, and need `fisher_z`.
    Long tables
        One text file or R data frame may hold every subject. It has a column of ids, and either a
        column for each region or a column of region names and one of values. These names are
        recognised:

        - for visits, `session`, `visit` and `wave`;
        - for runs, `run`, `trial`, `epoch` and `block`;
        - for time, `time`, `sample`, `volume` and `frame`;
        - for regions, `channel`, `electrode`, `sensor`, `region`, `roi`, `parcel` and `node`;
        - for values, `value`, `voltage`, `amplitude` and `signal`, or else the only other column of
          numbers, or the one that `variable` names.

        Other columns of text are left out, so conditions are pooled unless `visit_column` names
        them. The rows of a run are put in order of time, if that column holds numbers.
    Ids, runs and visits
        A file's id is its `sub-` label, or else the part of its path that differs between files.
        Names such as `run-1`, `dir-AP` and `rest_2` mark runs, and `ses-1`, `session_2` and
        `visit3` mark visits. Other files of one subject are refused. A fit
        refuses a scan of over 3 regions that appears under two ids.
    Censoring
        A time point is left out if it is zero in every region, has a missing value, or is flagged
        in XCP-D's `*_outliers.tsv`. Zeros stay in counts so sparse that they could be chance. A
        region that is missing at over a tenth of the time points is unusable instead. A time point
        with over a third of a run's variance is kept, and a note names it.
    Columns
        Labelled regions are aligned by label. A header of 0, 1, 2... only counts columns, so the
        widths must then agree. A column that only counts or keeps time is left out. A column named
        `run`, `trial` or `epoch`, or a time that starts again, splits a series into runs.
    Matrices
        A square, symmetric file is a covariance or correlation matrix. Each is checked for symmetry
        and for negative eigenvalues, allowing for the rounding that its digits show. An infinite,
        blank or arctanh-like diagonal suggests Fisher z values. `fisher_z=False` keeps such values,
        and sets a blank diagonal to 1. A list of edges is read if it has every pair of regions. A
        matrix with further rows or columns around it is refused.
    Matrices as vectors
        A vector may list the whole matrix, or one triangle with or without the diagonal. The
        reading that gives valid matrices is taken, and a note states it.

        - `triangle="lower"` is the order of nilearn's `vectorize=True`, NumPy's `tril_indices`,
          MATLAB's `triu` and R's `upper.tri`.
        - `triangle="upper"` is that of NumPy's `triu_indices`, SciPy's `squareform`, MATLAB's
          `tril` and R's `lower.tri`.
        - Vectors without a diagonal are taken as correlations, unless `fisher_z` is set. If they
          could be either, and `triangle` is not set, capreg asks. Up to ten values that are valid
          with or without a diagonal are refused. Partial correlations and tangent values are not
          covariances, but they are refused only if they give no valid matrix.
        - nilearn divides the diagonal by √2. That is undone for correlations, and for covariances
          that would otherwise be invalid. Weakly correlated covariances are valid either way, so
          they need `vec_to_sym_matrix` first if they are nilearn's, and `triangle` if they are not.
        - UK Biobank's `*_25750_2_0.txt` and `*_25751_2_0.txt` are known by name, and need
          `fisher_z`.
        - Each row of the `netmats` of HCP and FSLNets is a whole matrix, and is paired with the
          table in order. HCP's `netmats1.txt` holds Fisher z times a factor that is not in the
          file, so it is refused. Divide by the factor and set `fisher_z`, or give the node time
          series.
    EEG and MEG
        MNE reads `.fif`, `.fif.gz`, `.set`, `.vhdr`, `.ahdr`, `.edf`, `.bdf`, `.gdf`, `.cnt`,
        `.eeg`, `.mff`, `.cdt`, `.nxe`, `.nedf`, `.lay`, `.ns3`, `.mefd`, `.ds`, `.sqd` and `.con`.
        A split file is read through its first part. Files such as `.mat`, `.txt` and `.dat` are
        read as plain series, so convert such a recording to FIF. Projectors are applied. Eye,
        heart, trigger and reference channels are known by MNE's types, by `*_channels.tsv` and by
        names such as `VEOG`. Bad channels and segments may be marked in the file, or in
        `*_channels.tsv` and `*_events.tsv`.
    Bands
        The filter is a Butterworth filter of order 4 that runs forwards and backwards, so it shifts
        no phase and halves the amplitude at the edges of the band. It never crosses a bad segment,
        a join between recordings or the end of an epoch. A stretch that is shorter than one cycle
        of the lower edge is left out. Time points must be evenly spaced, with NaN for any that were
        censored. Scans that are cut to one length are cut before they are filtered. Matrices and
        images take no band.
    Streamed series
        NIfTI images must lie on the grid of the mask, since nothing is resampled, and CIFTI files
        must have the same grayordinates. A volume is left out if it is all NaN or all zero, or if
        XCP-D flags it, but no note names a volume with a large variance. A voxel is dropped if any
        scan lacks it, and is zero in the maps. If that costs over a fifth of them, you must set
        `missing`. The rows of `fit.patterns` are numbered from 1, in the order of `data[mask]`.
    Limits
        A file needs at least two regions. A file of many subjects is parsed whole. A `.gz` file is
        refused if it expands to over 100 times its size and also to over 250 MB of text or 1 GB of
        image. If such a file is sound, decompress it first.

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
