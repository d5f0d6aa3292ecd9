"""Find the leading dimensions of streamed series, without the covariates or any p × p array.

This is subspace iteration from a random start. Each pass over the files multiplies a basis by the
pooled covariance H, and gives every observation's covariance in that basis on the way.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import ndtri

from capreg.arrays import Bools, Floats, Ints, slices
from capreg.cohort.measured import Resampled, Space
from capreg.files.geometry import Geometry
from capreg.memory import require
from capreg.messages import count
from capreg.parallel import Workers, one_blas_thread
from capreg.streaming import sweep
from capreg.streaming.streams import Stream
from capreg.streaming.sweep import Reduced, Sweep

_ROWS = 8192  # of a basis, handled in double precision at a time
_MARGIN = 1.1  # over the edge of the noise
_LEAST_RANK = 3  # a search needs spare dimensions to measure a scan's overall gain
_SMALL_JOB = 2e7  # values in all the series


class _Effort(NamedTuple):
    spare: int  # dimensions carried beyond the rank, which speed convergence
    tolerance: float  # stop when another pass would add less than this share to the variance kept
    most_passes: int


_QUICK, _THOROUGH = _Effort(10, 0.02, 6), _Effort(100, 1e-10, 12)


@dataclass(frozen=True, eq=False)
class Reduction(Space):
    """How a study's r dimensions stand to its p regions."""

    axes: Floats  # (p, r) orthonormal: a direction c there is `axes @ c` here
    maps: Floats  # (p, r) the axes' own patterns, H a / a'Ha: a pattern c there is `maps @ c` here
    variance_kept: float
    is_automatic: bool
    stream: Stream
    observations: Ints  # (n,) positions in the cohort
    lengths: Floats  # (n,) the time points kept
    covered: Bools  # which of the cohort's regions are the p
    standardize: str | None
    workers: Workers
    has_edges = False

    def expand(self, directions: Floats, patterns: Floats) -> tuple[Floats, Floats]:
        signs = self._signs(directions)
        return _times(self.axes, directions.T).T * signs, _times(self.maps, (patterns * signs).T).T

    def pattern_intervals(
        self, resampled: Resampled, covariances: Floats, clusters: Ints | None
    ) -> tuple[Floats, Floats, Floats]:
        """The draws move only within the r dimensions, and lack each region's own sampling error.
        That takes another pass over the files, and is added here."""
        draws = (resampled.draws * self._signs(resampled.directions)).transpose(1, 2, 0)
        blocks = np.split(self.maps, range(_ROWS, len(self.maps), _ROWS))
        low, middle, high = np.concatenate(
            [np.quantile(block @ draws, [0.025, 0.5, 0.975], axis=-1) for block in blocks], -1
        )
        errors = self._pattern_errors(resampled.directions, covariances, clusters)
        margin = ndtri(0.975) * errors
        # Two halves of a sample differ from the whole by opposite errors of this same size.
        noise = np.square(errors).sum(axis=1)
        signal = np.square(_times(self.maps, resampled.patterns.T)).sum(axis=0)
        return (
            middle - np.hypot(middle - low, margin),
            middle + np.hypot(high - middle, margin),
            np.abs(resampled.cosines * signal - noise) / (signal + noise),
        )

    def _signs(self, directions: Floats) -> Floats:
        """(k, 1) signs that make each direction's largest entry positive over the regions."""
        full = _times(self.axes, directions.T).T
        return np.sign(np.take_along_axis(full, np.abs(full).argmax(axis=1)[:, None], axis=1))

    def _pattern_errors(
        self, directions: Floats, covariances: Floats, clusters: Ints | None
    ) -> Floats:
        """(k, p) standard errors of the patterns of (k, r) directions, beyond the r dimensions.

        A pattern is a mean of the observations' S γ. This measures, in one pass, their scatter
        about what their (n, r, r) `covariances` account for.
        """
        images = self.lengths[:, None, None] * (covariances @ directions.T)
        codes = np.arange(len(images)) if clusters is None else clusters
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        units = [(self.observations[group], images[group].sum(axis=0)) for group in groups]
        basis = np.zeros((len(self.covered), len(directions)), self.axes.dtype)
        basis[self.covered] = _times(self.axes, directions.T)
        task = Sweep(basis, self.covered, self.standardize)
        squares = sweep.scatter(task, self.stream, units, self.maps, self.workers)
        return np.sqrt(squares.T) / np.vecdot(images.sum(axis=0).T, directions)[:, None]

    def describe(self) -> list[str]:
        how = " That rank was chosen without the covariates." if self.is_automatic else ""
        return [
            f"The series were reduced to their leading {count(self.axes.shape[1], 'dimension')}, "
            f"which hold {self.variance_kept:.1%} of the variance.{how}"
        ]


def default_rank(n_free: float) -> int:
    """One dimension for every 100 time points, from 10 to 50, but down to one for 20, or 3.

    >>> [default_rank(n) for n in (100, 500, 2000, 100_000)]
    [5, 10, 20, 50]
    """
    return int(max(_LEAST_RANK, min(np.clip(n_free // 100, 10, 50), n_free // 20)))


class RangeFinder:
    """Makes the first pass at once. That tells which observations and regions can be used."""

    def __init__(
        self,
        stream: Stream,
        observations: Ints,
        standardize: str | None,
        rank: int | None,
        workers: Workers,
    ) -> None:
        self._stream, self._standardize, self._rank = stream, standardize, rank
        self._workers = workers
        lengths, p = stream.lengths[observations], stream.opener.width
        self._effort = _THOROUGH if lengths.sum() * p <= _SMALL_JOB else _QUICK
        n_free, dtype = int((lengths - 1).sum()), stream.dtype
        width = min((rank or default_rank(n_free)) + self._effort.spare, p, n_free)
        noun = (stream.opener.geometry or Geometry).noun
        require(
            5 * p * width * dtype.itemsize + 2 * 8 * len(lengths) * width**2,
            f"Reducing {count(len(lengths), 'scan')} of {count(p, noun)} needs",
            "Set a lower rank (--rank).",
        )
        start = np.random.default_rng(0).random((p, width), dtype)
        start -= 0.5
        self.survey, self._images = self._pass(start, observations, np.ones(p, bool), 1)

    @one_blas_thread()
    def finish(self, observations: Ints, covered: Bools) -> tuple[Floats, Reduction]:
        """The (n, r, r) covariances of these observations, and the way back."""
        self._images[~covered] = 0
        for number in range(2, self._effort.most_passes + 1):
            basis = _orthonormalise(self._images)
            reduced, self._images = self._pass(basis, observations, covered, number)
            lengths = np.array([one.length for one in reduced], float)
            weights = lengths / lengths.sum()
            pooled = sum(w * one.covariance for w, one in zip(weights, reduced, strict=True))
            values, vectors = (x[..., ::-1] for x in np.linalg.eigh(pooled))
            n_real = (values > 100 * np.finfo(basis.dtype).eps * values[0]).sum()
            totals = np.array([one.total for one in reduced])
            rank = self._rank or _choose_rank(
                values, weights @ totals, (lengths - 1).sum(), covered
            )
            rank = min(rank, n_real)
            values, vectors = values[:rank], vectors[:, :rank]
            # For a unit vector a, |Ha|² / a'Ha is close to the variance that a pass would reach.
            reach = np.einsum("ij,ij->j", vectors, _gram(self._images) @ vectors) / values
            if reach.sum() <= (1 + self._effort.tolerance) * values.sum():
                break
        rows = slice(None) if covered.all() else covered
        reduction = Reduction(
            totals=totals,
            axes=_times(basis, vectors, basis.dtype)[rows],
            maps=_times(self._images, vectors / values, basis.dtype)[rows],
            variance_kept=min(1, float(values.sum() / (weights @ totals))),
            is_automatic=self._rank is None,
            stream=self._stream,
            observations=observations,
            lengths=lengths,
            covered=covered,
            standardize=self._standardize,
            workers=self._workers,
        )
        covariances = np.array([vectors.T @ one.covariance @ vectors for one in reduced])
        return covariances, reduction

    def _pass(
        self, basis: Floats, observations: Ints, covered: Bools, number: int
    ) -> tuple[list[Reduced], Floats]:
        # The first basis is random, and a random mix of a tenth of the voxels is as good a start.
        task = Sweep(basis, covered, self._standardize, is_sketch=number == 1)
        return sweep.run(task, self._stream, observations, self._workers, f"Pass {number}")


def _choose_rank(values: Floats, total: float, n_free: float, covered: Bools) -> int:
    """The default rank, less any eigenvalues that white noise would reach.

    Those add nothing but room to overfit. The edge of the noise is Marchenko and Pastur's.
    """
    values = values[: default_rank(n_free)]
    short, long = sorted((n_free, covered.sum()))
    level = (total - values.sum()) / max(1, short - len(values))
    edge = _MARGIN * level * (1 + np.sqrt(short / long)) ** 2
    return max(_LEAST_RANK, int((values > edge).sum()))


def _orthonormalise(columns: Floats) -> Floats:
    """A basis of the range of a tall array. Two products do it several times faster than QR."""
    gram = _gram(columns)
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
    real = values > 1e-13 * values[-1]
    return _times(columns, vectors[:, real] / np.sqrt(values[real]) / sizes[:, None], columns.dtype)


def _gram(columns: Floats) -> Floats:
    blocks = (columns[part].astype(np.float64) for part in slices(len(columns), _ROWS))
    return np.asarray(sum(block.T @ block for block in blocks))


def _times(tall: Floats, small: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """A product in double precision, without a double-precision copy of the tall array."""
    product = np.empty((len(tall), small.shape[1]), dtype)
    for part in slices(len(tall), _ROWS):
        product[part] = tall[part].astype(np.float64) @ small
    return product
