"""A cohort: one covariance matrix for each subject, or for each visit of a subject."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from capreg.arrays import Floats, Ints
from capreg.cohort.arrays import matrix_fields, series_fields, unpack
from capreg.cohort.assembly import RunLengths
from capreg.cohort.bands import Band
from capreg.cohort.matrices import EXACT
from capreg.cohort.measured import Measured, Space
from capreg.cohort.screening import check_scales, check_z_scores, require_some, screen, select
from capreg.cohort.sources import Sources
from capreg.cohort.subset import positions
from capreg.errors import InputError
from capreg.files.geometry import Geometry
from capreg.files.scan import TimeAxis
from capreg.memory import require_matrices
from capreg.messages import Names, Problems, count, listing
from capreg.options import Options, Stage


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Covariance matrices with their labels. Build one with `capreg.read` or a `from_` method.

    Attributes
    ----------
    covariances : ndarray of shape (n, p, p)
        The matrices, in float64. A region that a subject lacks has a row and column of zeros.
    n_samples : ndarray of shape (n,), or None
        The time points behind each matrix, if they are known.
    ids, visits : tuple of str, or None
        A label for each scan. Without ids, table rows are paired by position.
    regions : tuple of str, or None
        A label for each region.
    precision : float
        The relative rounding of the stored matrices.
    notes : tuple of str
        Sentences on what was done in reading.
    files : tuple of str
        The files that were read.
    aliases : tuple of str, or None
        For each scan, the longer file name that its id was cut from.
    length_column : str or None
        The table column that holds `n_samples`, if one was named.
    run_lengths : tuple of tuples of int, or None
        The time points kept in each run of each scan, longest first. It is None for matrices.
    band : Band or None
        The frequencies that the series were filtered to in reading.
    """

    covariances: Floats
    n_samples: Floats | None = None
    ids: tuple[str, ...] | None = None
    visits: tuple[str, ...] | None = None
    regions: tuple[str, ...] | None = None
    precision: float = EXACT
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = field(default=(), kw_only=True)
    aliases: tuple[str, ...] | None = field(default=None, kw_only=True)
    length_column: str | None = field(default=None, kw_only=True)
    run_lengths: RunLengths | None = field(default=None, kw_only=True)
    sources: Sources | None = field(default=None, kw_only=True)
    band: Band | None = field(default=None, kw_only=True)
    is_cut: bool = field(default=False, kw_only=True)

    __iter__ = None  # or NumPy would take a cohort for an endless nest of sequences

    def __post_init__(self) -> None:
        n, p = len(self), self.n_regions
        for name, size in (("ids", n), ("visits", n), ("regions", p)):
            if (labels := getattr(self, name)) is not None and len(labels) != size:
                raise InputError(f"Expected {size} {name}, but got {len(labels)}.")
        if self.visits is not None and self.ids is None:
            raise InputError("visits need ids, to say whose visits they are.")
        if self.ids is not None and len(set(self.names)) < n:
            repeated = [name for name, times in Counter(self.names).items() if times > 1]
            raise InputError(
                f"These ids are repeated: {listing(repeated)}. Tell a subject's scans apart with "
                "visits."
            )

    def __len__(self) -> int:
        return len(self.covariances)

    def __getitem__(self, key: Any) -> Self:
        """Choose some of the subjects.

        Parameters
        ----------
        key : mask, ids, positions or slice
            A mask has one True or False for each scan, in the cohort's order; a pandas Series that
            is indexed by the ids may be in any order, and one that is indexed by other ids is
            refused. Text is taken for ids, exactly as `ids` spells them, and brings every visit of
            a subject. Whole numbers are positions from 0.

        Returns
        -------
        Cohort
            The chosen scans, in the order in which they were asked for.

        Examples
        --------
        >>> cohort = Cohort.from_covariances([np.eye(2)] * 3, ids=["a", "b", "c"])
        >>> cohort[["c", "a"]].ids, cohort[[True, True, False]].ids, cohort[1:].ids
        (('c', 'a'), ('a', 'b'), ('b', 'c'))
        """
        chosen = positions(key, len(self), self.ids)
        return replace(self, **self._fields_at(chosen))

    def _fields_at(self, chosen: Ints) -> dict[str, Any]:
        """The fields that have a value for each observation, at these positions."""
        labels = {x: getattr(self, x) for x in ("ids", "visits", "aliases", "run_lengths")}
        return {
            **{name: x and tuple(x[i] for i in chosen) for name, x in labels.items()},
            "covariances": self.covariances[chosen],
            "n_samples": None if self.n_samples is None else self.n_samples[chosen],
            "sources": self.sources and self.sources.take(chosen),
        }

    def __repr__(self) -> str:
        return f"<Cohort: {self.describe()}>"

    @property
    def n_regions(self) -> int:
        """The number of regions in each matrix."""
        return self.covariances.shape[1]

    @property
    def geometry(self) -> Geometry | None:
        """Where the regions lie, if they are voxels or the like."""
        return None

    @property
    def noun(self) -> str:
        """What text calls a region."""
        return (self.geometry or Geometry).noun

    @property
    def names(self) -> tuple[str, ...]:
        """What messages call each observation."""
        if self.ids is None:
            return tuple(f"subject {i + 1}" for i in range(len(self)))
        if self.visits is None:
            return self.ids
        return tuple(f"{name} {visit}" for name, visit in zip(self.ids, self.visits, strict=True))

    @property
    def index(self) -> pd.Index:
        """The observations as an index: ids (with visits, if any id repeats), or positions."""
        if self.ids and len(set(self.ids)) < len(self):
            return pd.MultiIndex.from_arrays([self.ids, self.visits], names=["subject", "visit"])
        return pd.Index(range(len(self)) if self.ids is None else self.ids, name="subject")

    @property
    def region_index(self) -> pd.Index:
        """The regions as an index: their labels, or numbers from 1."""
        if self.regions is None:
            return pd.RangeIndex(1, self.n_regions + 1, name="region")
        return pd.Index(self.regions, name="region")

    @property
    def may_lose_regions(self) -> bool:
        """Whether screening could drop a region from the list that an atlas must match."""
        return not (np.einsum("ijj->ij", self.covariances) > 0).all()

    def measure(
        self, observations: Ints, names: Names, options: Options, problems: Problems = None
    ) -> Measured:
        """Screen and standardise some observations. `capreg.fit` calls this.

        Parameters
        ----------
        observations : array of int
            Their positions in the cohort.
        names : sequence
            What messages call them.
        options : Options
            The options of the run.
        problems : list, optional
            Where faults are collected. The default is to raise the first.

        Returns
        -------
        Measured
            The usable matrices, and an account of what was left out.
        """
        variances = np.einsum("ijj->ij", self.covariances)[observations]
        usable, covered, exclusions = screen(
            variances, names, self.region_index, options.missing, problems
        )
        if exclusions:
            require_some(usable, covered)
            observations, variances = observations[usable], variances[usable][:, covered]
            names = np.asarray(names, object)[usable]
        if options.standardize is None:
            check_scales(variances.sum(axis=1), names, problems)
            if not self.is_cut:  # a part of a z-scored series is no longer z-scored
                check_z_scores(variances, names, problems)
        matrices = select(self.covariances, observations, covered.nonzero()[0], options.standardize)
        lengths = None if self.n_samples is None else self.n_samples[observations]
        space = Space(np.einsum("ijj->i", matrices))
        return Measured(usable, covered, matrices, lengths, space, exclusions)

    def project(self, places: Ints, directions: Floats, standardize: str | None) -> "Cohort":
        """Reduce each matrix to the signals along some directions. `transform` calls this.

        Parameters
        ----------
        places : array of shape (p,)
            The position in this cohort of each region of the directions.
        directions : array of shape (k, p)
            The weights of k components.
        standardize : str or None
            How each matrix is scaled first.

        Returns
        -------
        Cohort
            Matrices of shape (k, k). An observation that lacks one of the regions has zeros.
        """
        aligned = select(self.covariances, np.arange(len(self)), places, standardize)
        usable = (np.einsum("ijj->ij", self.covariances)[:, places] > 0).all(axis=1)
        with np.errstate(invalid="ignore"):
            matrices = np.where(usable[:, None, None], directions @ aligned @ directions.T, 0)
        return replace(self, covariances=matrices, regions=None, sources=None)

    def cut(self, observations: Ints, n_runs: int, length: int) -> Self | None:
        """Shorten some scans, so that they can be compared at one length.

        Parameters
        ----------
        observations : array of int
            The positions of the scans to shorten. The others stay as they are.
        n_runs : int
            Each of those scans keeps only this many of its longest runs.
        length : int
            Each run keeps only this many of its first uncensored time points.

        Returns
        -------
        Cohort or None
            The same subjects and regions in the same order, or None if the series are not at
            hand. Files are read again. `from_series` holds on to its series only where the runs
            differ in number or length.
        """
        if n_runs < 1 or length < 2:
            raise InputError("A scan must keep at least one run of two time points.")
        if self.run_lengths is None or self.n_samples is None:
            return None
        run_lengths, n_samples = list(self.run_lengths), self.n_samples.copy()
        for i in observations:
            run_lengths[i] = tuple(min(x, int(length)) for x in run_lengths[i][:n_runs])
            n_samples[i] = sum(run_lengths[i]) or n_samples[i]
        changes = self._cut_fields({int(i): run_lengths[i] for i in observations})
        if changes is None:
            return None
        changes |= {"n_samples": n_samples, "run_lengths": tuple(run_lengths)}
        return replace(self, is_cut=True, **changes)

    def _cut_fields(self, wanted: dict[int, tuple[int, ...]]) -> dict[str, Any] | None:
        """The fields that hold the data, once these observations' runs have these lengths."""
        wanted = {i: x for i, x in wanted.items() if self.run_lengths and x != self.run_lengths[i]}
        if not wanted:
            return {}
        if self.sources is None:
            return None
        require_matrices(len(self), self.n_regions)
        covariances = self.covariances.copy()
        covariances[list(wanted)] = self.sources.cut(wanted)
        return {"covariances": covariances}

    def describe(self) -> str:
        """Say how large the cohort is.

        Returns
        -------
        str
            The numbers of subjects and regions, and the range of scan lengths.
        """
        n_subjects = len(set(self.ids)) if self.ids else len(self)
        return describe_size(
            len(self), n_subjects, count(self.n_regions, self.noun), self.n_samples
        )

    @classmethod
    def from_series(
        cls,
        series: Any,
        *,
        ids: Iterable[object] | None = None,
        visits: Iterable[object] | None = None,
        regions: Iterable[object] | None = None,
        time_axis: TimeAxis | None = None,
    ) -> "Cohort":
        """Build a cohort from time series.

        Parameters
        ----------
        series : list, dict by id, or (n, T, p) array
            Each subject has a (T, p) array or DataFrame, or several runs as a list or a
            (runs, T, p) array. Time points of NaN, or of zero in every region, are left out. The
            regions of DataFrames are aligned by label. A dict's keys may be (id, visit) pairs.
        ids : list, optional
            The id of each scan's subject. Without ids, scans and table rows are paired in order.
        visits : list, optional
            The visit of each scan, for subjects who have several.
        regions : list, optional
            The name of each region.
        time_axis : {"rows", "columns"}, optional
            Where time runs in each array. Unset means rows, unless the data contradict that.

        Returns
        -------
        Cohort
            A covariance matrix for each scan, whose runs are centred separately and pooled.

        Examples
        --------
        >>> series = np.random.default_rng(0).normal(size=(30, 100, 4))
        >>> Cohort.from_series(series)
        <Cohort: 30 subjects, 4 regions, 100 time points>
        """
        options = Options.of(Stage.READING, {"time_axis": time_axis})
        return cls(**series_fields(*unpack(series, ids, visits), regions, options))

    @classmethod
    def from_covariances(
        cls,
        matrices: Any,
        n_samples: Any = None,
        *,
        ids: Iterable[object] | None = None,
        visits: Iterable[object] | None = None,
        regions: Iterable[object] | None = None,
        fisher_z: bool | None = None,
        triangle: str | None = None,
        n_jobs: int | None = None,
    ) -> "Cohort":
        """Build a cohort from covariance or correlation matrices, checking every one.

        Parameters
        ----------
        matrices : (n, p, p) array, (n, m) array or DataFrame, list, or dict by id
            Each subject has a matrix, or a vector that lists a matrix or one of its triangles.
            A C-ordered float64 array of matrices is used without a copy, and is never changed.
        n_samples : number, n numbers, or the name of a table column, optional
            The time points behind each matrix. Without it, subjects weigh the same.
        ids : list, optional
            The id of each scan's subject. Without ids, scans and table rows are paired in order.
        visits : list, optional
            The visit of each scan, for subjects who have several.
        regions : list, optional
            The name of each region.
        fisher_z : bool, optional
            Whether the values are Fisher z. If it is unset, matrices that look so are refused,
            and so are vectors whose values leave that open.
        triangle : {"lower", "upper"}, optional
            The triangle that vectors list, row by row. It is needed only if the values leave
            that open. Give nilearn's vectors of weakly correlated covariances to its
            `vec_to_sym_matrix` first.
        n_jobs : int, optional
            The number of cores to use for the check. The default is all of them.

        Returns
        -------
        Cohort
            The checked matrices with their labels.

        Examples
        --------
        >>> Cohort.from_covariances([np.eye(3), 2 * np.eye(3)], [120, 200])
        <Cohort: 2 subjects, 3 regions, 120 to 200 time points>
        """
        if isinstance(matrices, pd.DataFrame):
            if ids is None and not isinstance(matrices.index, pd.RangeIndex):
                ids = matrices.index
            matrices = matrices.to_numpy()
        given = {"fisher_z": fisher_z, "triangle": triangle, "n_jobs": n_jobs}
        options = Options.of(Stage.READ, given | {"n_samples": n_samples})
        return cls(**matrix_fields(*unpack(matrices, ids, visits), regions, options))


def require_cohort(cohort: object) -> None:
    """Refuse an array or a path where a cohort is needed."""
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"Expected a Cohort, but got {type(cohort).__name__}. Make one with capreg.read, "
            "Cohort.from_series or Cohort.from_covariances."
        )


def describe_size(n: int, n_subjects: int, regions: str, n_samples: Floats | None) -> str:
    """The phrase that opens every account of a cohort or a study."""
    who = count(n_subjects, "subject")
    who = who if n == n_subjects else f"{count(n, 'scan')} of {who}"
    if n_samples is None:
        return f"{who}, {regions}, scan lengths unknown (equal weights)"
    lengths = " to ".join(f"{x:,.0f}" for x in sorted({n_samples.min(), n_samples.max()}))
    return f"{who}, {regions}, {lengths} time points"
