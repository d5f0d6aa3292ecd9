"""Regress the bounded matrices on the tested columns, and take the peak of what results.

The regression M_j = Σ w_i z_ij P_i is linear in the design, so a batch of permutations or folds is
one matrix product. Faint dimensions hold most of the noise and some of the effects, so each M_j is
searched twice: as it is, and as DM_jD with those dimensions turned down. The two searches are
compared by how far each stands above its own results on designs with flipped signs.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from capreg.arrays import Floats, Ints, slices
from capreg.parallel import Workers
from capreg.solver.groups import ratio
from capreg.solver.regressors import Batch
from capreg.solver.robust import peaks
from capreg.solver.robust.bounding import forms, square_weights, unpack, weighted_sums
from capreg.solver.vectors import lengths, unit

_STATISTIC, _DIRECTION = (16, 2), (24, 3)  # Lanczos steps, and rounds of alternation
_OVERWHELMING = 5  # standard deviations above chance
_ACCURATE = 2  # times the peak of noise, where the direction's cosine is 0.96
_NEGLIGIBLE = 1e-3  # a spread of sizes that rounding could make
_UNEVEN = 0.7  # the evenness of the dimensions in real fMRI
_PER_EVENNESS, _PER_DIMENSION = 8, 8
_WHOLE = 0.4  # the size of the whole has a lighter tail than the peak, and gets this start
_AGAINST_GAIN = 2.4  # divided by the square of the number of other dimensions
_BATCH_BYTES = 8_000_000, 100_000_000  # between these, an eighth of the covariances' size
_CACHE_ENTRIES = 2_000_000
_MOST_DESIGNS = 125


class Regressed(NamedTuple):
    """The regressions of a batch of designs."""

    triangles: Floats  # (b, q, r (r + 1) / 2): each M_j
    gains: Floats  # (b, q): the slopes of gain
    errors: Floats  # (b, 2): the size of their noise, under each weighting


@dataclass(frozen=True)
class RobustSearch:
    """Searches the bounded matrices for any design, in their whitened coordinates."""

    triangles: Floats  # (n, r (r + 1) / 2), in single precision
    gains: Floats  # (n,)
    scales: Floats  # (2, r): the diagonal of each weighting D, the first all ones
    noise: Floats  # (n, 2): each scan's expected ‖DPD‖² about its null model
    observed: Batch
    flipped: Batch  # some designs with no effect, which show what chance gives
    workers: Workers  # for the few designs that come before any batch
    _known: dict[bytes | int, Floats] = field(default_factory=dict)

    @property
    def batch_bytes(self) -> int:
        return int(np.clip(self.triangles.nbytes // 2, *_BATCH_BYTES))

    def batch_size(self, batch: Batch) -> int:
        (_, q, n), length = batch.tested.shape, self.triangles.shape[1]
        return int(np.clip(self.batch_bytes // (q * (4 * length + 24 * n)), 8, _MOST_DESIGNS))

    def sequence(self, batch: Batch, count: int) -> Floats:
        regressed, size = self._regress(batch), self.scales.shape[1]
        found: Floats = np.empty((len(batch), 0, size))
        for _ in range(min(count, size)):
            found = self._extend(regressed, found)
        return found

    def statistics(self, batch: Batch, earlier: Floats) -> Floats:
        """In standard deviations above chance. Before the first component, a second column has
        the larger of that and the same for the size of the whole change."""
        sizes = self._measure(self._regress(batch), earlier[None], _STATISTIC)[0]
        peak, whole = self._above(self._chance(earlier, _STATISTIC), sizes).max(axis=-1).T
        return peak[:, None] if earlier.size else np.column_stack([peak, np.maximum(peak, whole)])

    def best(self, batch: Batch, earlier: Floats) -> tuple[Floats, bool]:
        """One design's (r,) vector in double precision, and whether it converged."""
        choices, rough = self._choose(self._regress(batch), earlier[None], earlier)
        exact = weighted_sums(batch.tested * batch.weights, self.triangles)
        moments, held, _ = self._weigh(exact, earlier[None])
        vector, converged = peaks.polish(moments[0, choices[0]], held[0, choices[0]], rough[0])
        return self._carry_back(vector[None], choices, earlier[None])[0], converged

    def forms(self, vectors: Floats, earlier: Floats) -> Floats:
        """Factors on a scan's row of `triangles` that sum to its value along (..., r) vectors."""
        return forms(vectors, earlier)

    def _extend(self, regressed: Regressed, earlier: Floats) -> Floats:
        """The (b, k, r) earlier vectors of each design, followed by its next."""
        choices, vectors = self._choose(regressed, earlier, self._usual(earlier.shape[1]))
        return np.hstack([earlier, self._carry_back(vectors, choices, earlier)[:, None]])

    def _usual(self, count: int) -> Floats:
        """The observed design's first vectors. Chance after them serves every refit."""
        if not count:
            return np.empty((0, self.scales.shape[1]))
        if count not in self._known:
            earlier = self._usual(count - 1)[None]
            self._known[count] = self._extend(self._regress(self.observed), earlier)[0]
        return self._known[count]

    def _regress(self, batch: Batch) -> Regressed:
        factors = (batch.tested * batch.weights).astype(np.float32)
        flat = factors.reshape(-1, factors.shape[-1]) @ self.triangles
        # Without this scale, a draw would be judged by which noisy scans it happens to weigh most.
        errors = np.sqrt(np.square(factors).sum(axis=1) @ self.noise)
        return Regressed(flat.reshape(*factors.shape[:2], -1), factors @ self.gains, errors)

    def _weigh(self, triangles: Floats, earlier: Floats) -> tuple[Floats, Floats, Floats]:
        """Each DM_jD (b, 2, q, r, r), the (b, 2, k, r) rows that its u must avoid, and the (b, q)
        slopes that the remaining dimensions share, which are taken out as gain is."""
        earlier, scales = earlier.astype(triangles.dtype), self.scales.astype(triangles.dtype)
        both = np.empty(
            (2, *triangles.shape[:2], scales.shape[1], scales.shape[1]), triangles.dtype
        )
        moments = unpack(triangles, out=both[0])
        held = earlier[:, None] * scales[:, None]
        shared = -peaks.slopes(moments, earlier).sum(axis=1) / (scales.shape[1] - earlier.shape[1])
        if earlier.size:
            np.einsum("...ii->...i", moments)[:] -= shared[..., None]
            held = np.linalg.qr(held.mT).Q.mT
        np.multiply(moments, np.outer(scales[1], scales[1]), out=both[1])
        return both.swapaxes(0, 1), np.broadcast_to(held, (len(moments), *held.shape[1:])), shared

    def _peaks(
        self, triangles: Floats, gains: Floats, earlier: Floats, budget: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        """The (b, 2) height and the (b, 2, r) place of the peak under each weighting.

        In few dimensions the rise of one looks like the fall of the rest. It also raises the gain,
        so the end of the spectrum that moves against the gain is marked down.
        """
        moments, held, shared = self._weigh(triangles, earlier)
        ends = peaks.climb(moments, held, *budget)
        slopes = peaks.slopes(moments, ends)
        is_against = np.vecdot(slopes, (gains + shared)[:, None, None]) < 0
        others = held.shape[-1] - held.shape[-2] - 1
        heights = lengths(slopes)[..., 0] * (1 - is_against * _AGAINST_GAIN / max(others, 2) ** 2)
        higher = heights.argmax(axis=-1)[..., None, None]
        return heights.max(axis=-1) * bool(others), np.take_along_axis(ends, higher, -2)[..., 0, :]

    def _measure(
        self, regressed: Regressed, earlier: Floats, budget: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        """(b, 2, 2) sizes of the peak and of the whole under each weighting, and the peaks."""
        triangles, gains, errors = regressed
        earlier = np.broadcast_to(earlier, (len(triangles), *earlier.shape[1:]))
        chunks = slices(len(triangles), _CACHE_ENTRIES // (4 * triangles[0].size))
        parts = self.workers.split(
            lambda x: self._peaks(triangles[x], gains[x], earlier[x], budget), chunks
        )
        heights, vectors = map(np.concatenate, zip(*parts, strict=True))
        whole = np.sqrt(np.einsum("bqm,bqm->bm", triangles, triangles) @ self._square_weights.T)
        return ratio(np.stack([heights, whole], axis=1), errors[:, None]), vectors

    def _chance(self, earlier: Floats, budget: tuple[int, int]) -> Floats:
        """The sizes that flipped designs give, after these (k, r) earlier vectors."""
        if (key := bytes(budget) + earlier.tobytes()) not in self._known:
            self._known[key] = self._measure(self._flipped, earlier[None], budget)[0]
        return self._known[key]

    def _above(self, chance: Floats, sizes: Floats) -> Floats:
        """Sizes as standard scores, less their handicaps."""
        return (sizes - chance.mean(axis=0)) / (chance.std(axis=0) + _NEGLIGIBLE) - self._handicaps

    def _choose(self, regressed: Regressed, earlier: Floats, usual: Floats) -> tuple[Ints, Floats]:
        """Each design's better weighting, and its (b, r) peak there. Chance is taken after the
        (k, r) `usual` vectors.

        A weighted direction is biased, and could leave enough of a strong effect to be found again.
        So once the plain peak is overwhelming, the weighted one must account for all of it that is
        not overfitting: noise whose own peak is 2σ lifts an effect of size θ to θ + σ²/θ. Far
        above the noise, the plain direction is accurate and weighting could only bend it.
        """
        sizes, vectors = self._measure(regressed, earlier, _DIRECTION)
        chance = self._chance(usual, _DIRECTION)
        plain, weighted = self._above(chance, sizes)[:, 0].T
        height, edge = sizes[:, 0, 0], chance[:, 0, 0].mean()
        effect = (height + np.sqrt(np.maximum(height**2 - edge**2, 0))) / 2
        directions = unit(vectors[:, 1] * self.scales[1])
        slopes = np.vecdot(regressed.triangles, self.forms(directions, earlier)[:, None])
        is_whole = lengths(slopes)[:, 0] >= effect * regressed.errors[:, 0]
        is_whole &= height < _ACCURATE * edge
        choices = np.where(plain < _OVERWHELMING, weighted > plain, is_whole).astype(int)
        return choices, vectors[np.arange(len(choices)), choices]

    def _carry_back(self, vectors: Floats, choices: Ints, earlier: Floats) -> Floats:
        """The (b, r) directions Du, cleared of what rounding left of the earlier ones."""
        directions = (vectors * self.scales[choices])[:, None]
        return unit(directions - (directions @ earlier.mT) @ earlier)[:, 0]

    @cached_property
    def _handicaps(self) -> Floats:
        """(2, 2) standard deviations, for the peak and the whole under each weighting.

        Each further look costs power. Where the dimensions are about equally strong, or are few,
        the weighted search and the size of the whole see little that the plain peak does not.
        """
        variances = np.square(self.scales[1])
        evenness = max(0, variances.mean() ** 2 / np.square(variances).mean() - _UNEVEN)
        weighted = _PER_EVENNESS * evenness
        whole = _PER_DIMENSION / len(variances) - _WHOLE
        return np.array([[0, weighted], [weighted / 2 + whole, weighted + whole]])

    @cached_property
    def _flipped(self) -> Regressed:
        return self._regress(self.flipped)

    @cached_property
    def _square_weights(self) -> Floats:
        return square_weights(self.scales).astype(np.float32)
