"""One pass over streamed series: each observation's covariance in a basis Q, and pooled, HQ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats, Ints
from capreg.cohort.series import censor, require_finite
from capreg.memory import require
from capreg.parallel import Workers
from capreg.streaming.streams import Stream

_BLOCK = 400_000  # values handled at a time, which stay in the processor's cache
_TILE = 500  # regions; BLAS multiplies matrices this small without first copying them
_SKETCHED, _WORTH_SKETCHING = 50, 50_000  # regions of each tile, if there are this many in all
_MOST_TASKS = 256
_POINTS_PER_COLUMN = 10  # a task returns a whole (p, l) array, so it should read far more


@dataclass(frozen=True, eq=False)
class Sweep:
    """What a pass is to compute."""

    basis: Floats  # (p, l), zero outside `covered`
    covered: Bools  # (p,) the regions in use
    standardize: str | None
    pools: bool = True  # whether HQ is wanted
    is_sketch: bool = False  # whether Q may be taken as zero at most regions, to save time


class Reduced(NamedTuple):
    """One observation."""

    covariance: Floats  # (l, l): Q'SQ, standardised
    length: int  # the time points kept
    total: float  # trace(S) over the covered regions, standardised
    lacking: Ints  # its constant or missing regions, as packed bits, or nothing if it has none

    def unusable(self, p: int) -> Bools:
        """(p,) which regions are constant or missing."""
        if not self.lacking.size:
            return np.zeros(p, bool)
        return np.unpackbits(self.lacking.astype(np.uint8), count=p).view(bool)


def run(
    sweep: Sweep, stream: Stream, observations: Ints, workers: Workers, label: str
) -> tuple[list[Reduced], Floats]:
    """Reduce the observations. Return them with HQ, which is empty unless the sweep pools."""
    n_tasks, workers = _plan(sweep, stream.lengths[observations], workers)
    tasks = np.array_split(observations, n_tasks)
    reduced: list[Reduced] = []
    images = None
    for some, part in workers.map(_reduce_all, tasks, stream, sweep, label=label):
        reduced += some
        images = part if images is None else np.add(images, part, out=images)
    assert images is not None
    images /= sum(one.length for one in reduced) or 1
    images[~sweep.covered[: len(images)]] = 0
    return reduced, images


def scatter(
    sweep: Sweep,
    stream: Stream,
    units: list[tuple[Ints, Floats]],
    maps: Floats,
    workers: Workers,
) -> Floats:
    """The sum over units of (T S Q - maps @ c)², as (covered regions, l).

    A unit is some observations, whose T S Q are added, and an (r, l) array c.
    """
    lengths = stream.lengths
    n_tasks, workers = _plan(sweep, np.array([lengths[x].sum() for x, _ in units]), workers)
    tasks = [units[first::n_tasks] for first in range(n_tasks)]
    parts = workers.map(_scatter_all, tasks, stream, sweep, maps, label="Errors of patterns")
    return np.asarray(sum(parts))


def _plan(sweep: Sweep, lengths: Floats, workers: Workers) -> tuple[int, Workers]:
    """The number of tasks, and as many of the workers as fit in memory.

    The tasks depend on the data alone, so rounding is the same on any number of cores.
    """
    worth = lengths.sum() // (_POINTS_PER_COLUMN * sweep.basis.shape[1])
    n_tasks = min(len(lengths), 2 ** int(np.log2(np.clip(worth, 1, _MOST_TASKS))))
    held = sweep.basis.nbytes * 2 + lengths.max() * sweep.basis[:, 0].nbytes
    require(held, f"One scan of {lengths.max():,.0f} time points needs", "Use a smaller mask.")
    return n_tasks, workers.holding(held)


def _scatter_all(
    units: list[tuple[Ints, Floats]], stream: Stream, sweep: Sweep, maps: Floats
) -> Floats:
    squares = np.zeros((len(maps), sweep.basis.shape[1]))
    for observations, expected in units:
        images = _reduce_all(observations, stream, sweep)[1][sweep.covered]
        squares += np.square(images - maps @ expected.astype(maps.dtype), dtype=np.float64)
    return squares


def _reduce_all(observations: Ints, stream: Stream, sweep: Sweep) -> tuple[list[Reduced], Floats]:
    images = np.zeros(sweep.basis.shape if sweep.pools else 0, sweep.basis.dtype)
    with np.errstate(over="ignore", invalid="ignore"):  # `_reduce` checks what comes of them
        return [_reduce(stream.open(i), sweep, images) for i in observations], images


def _reduce(named: list[tuple[str, Floats]], sweep: Sweep, images: Floats) -> Reduced:
    """Reduce one observation's runs, and add T S Q to `images`."""
    runs = [series for _, series in named]
    signals, squares = _project(runs, sweep)
    if not np.isfinite(squares).all():  # rare, so it is cheaper to start again than to look first
        runs = [censor(series, name) for name, series in named]
        signals, squares = _project(runs, sweep)
        for (name, _), values in zip(named, squares, strict=True):
            require_finite(values, name)
    live = np.flatnonzero(squares.any(axis=1))  # a wholly censored run adds nothing
    length = sum(len(runs[i]) for i in live)
    unusable = np.asarray((squares[live] <= 0).any(axis=0) | (length == 0))
    lacking = np.packbits(unusable if unusable.any() else unusable[:0])
    used = sweep.covered & ~unusable
    if not used.any():
        return Reduced(np.zeros((sweep.basis.shape[1],) * 2), length, 0, lacking)

    total = squares.sum(dtype=np.float64, where=used) / length
    gain, scales = 1.0, None
    if sweep.standardize == "correlation":
        gain, total, scales = length, used.sum(), _inverse_root(squares.sum(axis=0))
    elif sweep.standardize == "trace":
        gain, total = 1 / total, 1
    if sweep.pools:
        for i in live:
            _add_images(runs[i], (signals[i] * gain).astype(images.dtype), scales, images)
    covariance = sum(signals[i].T @ signals[i] for i in live) * (gain / length)
    return Reduced(np.asarray(covariance), length, float(total), lacking)


def _project(runs: list[Floats], sweep: Sweep) -> tuple[list[Floats], Floats]:
    """Each run's centred (T, l) signals, and the (runs, p) sums of squares about the means."""
    p, width = sweep.basis.shape
    dtype = sweep.basis.dtype
    signals = [np.zeros((len(run), width)) for run in runs]
    squares = np.empty((len(runs), p), dtype)
    used = slice(_SKETCHED if sweep.is_sketch and p >= _WORTH_SKETCHING else None)
    for part, n_tiles in _blocks(p, sum(map(len, runs))):
        blocks, basis = [_shifted(run[:, part], dtype) for run in runs], sweep.basis[part]
        for block, row in zip(blocks, squares, strict=True):
            sums = np.ones(len(block), dtype) @ block
            row[part] = np.einsum("ij,ij->j", block, block) - sums * (sums / len(block))
        if sweep.standardize == "correlation":
            basis = basis * _inverse_root(squares[:, part].sum(axis=0))[:, None]
        basis = basis.reshape(n_tiles, -1, width)[:, used]
        for block, signal in zip(blocks, signals, strict=True):
            signal += (_tiles(block, n_tiles)[..., used] @ basis).sum(axis=0)
    return [signal - signal.mean(axis=0) for signal in signals], squares


def _add_images(run: Floats, signals: Floats, scales: Floats | None, images: Floats) -> None:
    """Add X'Z to `images`. The signals Z are centred, so the series X need not be."""
    for part, n_tiles in _blocks(len(images), len(run)):
        block = _shifted(run[:, part], images.dtype)
        product = (_tiles(block, n_tiles).mT @ signals).reshape(-1, images.shape[1])
        images[part] += product if scales is None else product * scales[part, None]


def _blocks(p: int, length: int) -> Iterator[tuple[slice, int]]:
    """Stretches of the regions, each with the number of equal tiles that it splits into."""
    step, whole = _TILE * max(1, _BLOCK // (_TILE * length)), p - p % _TILE
    for start in range(0, whole, step):
        stop = min(start + step, whole)
        yield slice(start, stop), (stop - start) // _TILE
    if whole < p:
        yield slice(whole, p), 1


def _tiles(block: Floats, n_tiles: int) -> Floats:
    return block.reshape(len(block), n_tiles, -1).swapaxes(0, 1)


def _shifted(block: Floats, dtype: np.dtype[np.floating]) -> Floats:
    """Less the first time point, which removes a large mean and leaves a constant exactly zero."""
    exact = np.result_type(block.dtype, dtype)
    return np.subtract(block, block[0], dtype=exact).astype(dtype, copy=False)


def _inverse_root(squares: Floats) -> Floats:
    return np.where(squares > 0, squares, np.inf) ** -0.5
