"""The robust search for two sets: the unit u and v with the largest Σ_j (u'M_j v)².

With one tested column they are the leading singular pair of M. A vector of the search is u followed
by v, over √2. Each scan's `triangles` are its whole whitened cross block, row by row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capreg.arrays import Floats, Ints
from capreg.solver import krylov
from capreg.solver.regressors import Batch
from capreg.solver.robust.bounding import weighted_sums
from capreg.solver.robust.search import RobustSearch
from capreg.solver.vectors import lengths, unit

_MOST_ROUNDS = 500
_SETTLED = 1e-12


@dataclass(frozen=True, kw_only=True)
class CouplingSearch(RobustSearch):
    """Later components are uncorrelated with the earlier ones in each set."""

    split: int  # how many of the coordinates belong to the first set

    def sequence(self, batch: Batch, count: int) -> Floats:
        return super().sequence(batch, min(count, self.split, self.scales.shape[1] - self.split))

    def best(self, batch: Batch, earlier: Floats) -> tuple[Floats, bool]:
        choices, _ = self._choose(self._regress(batch), earlier[None], earlier)
        exact = weighted_sums(batch.tested * batch.weights, self.triangles)
        moments = self._deflated(exact, earlier[None])[0, choices[0]]
        left = _start(moments, steps=self.split)
        height: Floats = np.zeros(1)
        for _ in range(_MOST_ROUNDS):
            before, (height, left, right) = height, _alternate(moments, left, rounds=1)
            if converged := bool(height <= before * (1 + _SETTLED)):
                break
        return self._carry_back(np.hstack([left, right]), choices, earlier[None])[0], converged

    def forms(self, vectors: Floats, earlier: Floats) -> Floats:
        left, right = map(unit, self._halves(vectors))
        return (left[..., None] * right[..., None, :]).reshape(*vectors.shape[:-1], -1)

    def _peaks(
        self, triangles: Floats, gains: Floats, earlier: Floats, budget: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        moments, (steps, rounds) = self._deflated(triangles, earlier), budget
        # A step multiplies by M twice, so half as many reach as far.
        left = _start(moments, steps // 2)
        heights, left, right = _alternate(moments, left, rounds if moments.shape[2] > 1 else 0)
        return heights, np.concatenate([left, right], axis=-1)[..., 0, :]

    def _deflated(self, triangles: Floats, earlier: Floats) -> Floats:
        """Each weighting of each M_j, (b, 2, q, r₁, r₂), without the (b, k, r) earlier vectors."""
        blocks = triangles[:, None] * np.sqrt(self._square_weights)[:, None]
        moments = blocks.reshape(*blocks.shape[:3], self.split, -1)
        if earlier.size:
            held = (earlier[:, None] * self.scales[:, None]).astype(moments.dtype)
            left, right = (np.linalg.qr(x.mT).Q[:, :, None] for x in self._halves(held))
            moments = moments - left @ (left.mT @ moments)
            moments -= (moments @ right) @ right.mT
        return moments

    def _carry_back(self, vectors: Floats, choices: Ints, earlier: Floats) -> Floats:
        directions = self._halves((vectors * self.scales[choices])[:, None])
        pairs = zip(directions, map(unit, self._halves(earlier)), strict=True)
        return unit(np.hstack([unit(x - (x @ held.mT) @ held)[:, 0] for x, held in pairs]))

    def _halves(self, vectors: Floats) -> list[Floats]:
        return np.split(vectors, [self.split], axis=-1)

    @cached_property
    def _square_weights(self) -> Floats:
        return block_weights(self.scales, self.split).astype(np.float32)


def block_weights(scales: Floats, split: int) -> Floats:
    """Factors on a cross block's squares that make them sum to ‖D₁CD₂‖², for (2, r) diagonals."""
    return np.square(scales[:, :split, None] * scales[:, None, split:]).reshape(len(scales), -1)


def _start(moments: Floats, steps: int) -> Floats:
    """(..., 1, r₁) the leading eigenvector of Σ M_j M_j', which no coding of a term changes."""
    none = np.empty((*moments.shape[:-3], 0, moments.shape[-2]), moments.dtype)
    basis, small = krylov.reduce(
        lambda rows: (rows[..., None, :, :] @ moments @ moments.mT).sum(axis=-3), none, steps
    )
    return krylov.leading(small) @ basis


def _alternate(moments: Floats, left: Floats, rounds: int) -> tuple[Floats, Floats, Floats]:
    """The height, u and v after each has been fitted to the other some times."""
    right = _partner(moments, left)
    for _ in range(rounds):
        left = unit(_partner(moments.mT, unit(right)))
        right = _partner(moments, left)
    return lengths(right)[..., 0, 0], left, unit(right)


def _partner(moments: Floats, row: Floats) -> Floats:
    """The best v for a (..., 1, r₁) row u, with the height that it reaches as its length."""
    images = (row[..., None, :, :] @ moments)[..., 0, :]  # (..., q, r₂)
    if images.shape[-2] == 1:
        return images
    return np.linalg.eigh(images @ images.mT).eigenvectors[..., -1:].mT @ images
