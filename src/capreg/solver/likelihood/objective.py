"""The profiled objective F, with its gradient and Hessian on the unit sphere.

    F(u) = G(u; adjusted and tested) - G(u; adjusted),
    ∇F = 2 Σ w_i [exp(-η_i) - exp(-η0_i)] S_i u.

With nothing to adjust for, and under the mean and identity constraints, the second G is
log γ'Hγ = log u'u, which is zero on the sphere.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capreg.arrays import Bools, Floats
from capreg.solver.gamma import GammaFit, floored
from capreg.solver.regressors import Batch
from capreg.solver.stack import Stack


class Point(NamedTuple):
    """F at m unit vectors for each of b designs."""

    value: Floats  # (b, m)
    gradient: Floats  # (b, m, r)
    images: Floats  # (b, m, n, r): S_i u
    contrast: Floats  # (b, m, n): the factor of S_i u in the gradient
    full: GammaFit
    null: GammaFit | None

    @property
    def slopes(self) -> Floats:
        """Those of both regressions, side by side: a start for evaluations nearby."""
        if self.null is None:
            return self.full.slopes
        return np.concatenate([self.full.slopes, self.null.slopes], axis=-1)

    def select(self, kept: Bools) -> "Point":
        """The same at some of the m vectors."""
        value, gradient, images, contrast = (array[:, kept] for array in self[:4])
        null = None if self.null is None else self.null.select(kept)
        return Point(value, gradient, images, contrast, self.full.select(kept), null)


@dataclass(frozen=True)
class Objective:
    """F for a batch of designs, each searched outside the span of its `held` vectors."""

    stack: Stack
    batch: Batch
    held: Floats  # (b, k, r), orthonormal rows
    is_pooled: bool = True

    def __call__(self, vectors: Floats, slopes: Floats | None = None, rough: bool = False) -> Point:
        """Evaluate at (b, m, r) unit vectors. `rough` is right to about four digits."""
        images = self.stack.times(vectors)
        variances = floored((images @ vectors[..., None])[..., 0])
        k = self.batch.full.columns.shape[1]
        starts = (None, None) if slopes is None else (slopes[..., :k], slopes[..., k:])
        tolerance = 0.3 if rough else 1e-3
        full = self.batch.full.fit(variances, starts[0], tolerance)
        value, precisions, null = full.value, full.precisions, None
        if self.is_pooled and not self.batch.is_plain:
            null = self.batch.null.fit(variances, starts[1], tolerance)
            value, precisions = value - null.value, precisions - null.precisions
        contrast = 2 * self.batch.weights * precisions
        gradient = (contrast[..., None, :] @ images)[..., 0, :]
        gradient -= np.vecdot(gradient, vectors)[..., None] * vectors
        return Point(value, self.allowed(gradient), images, contrast, full, null)

    def hessian(self, vectors: Floats, point: Point, combined: Floats) -> Floats:
        """The (b, m, r, r) Hessian, with ones on the directions in which no step may go.

        `combined` is `stack.combine(point.contrast)`, which a caller may reuse from nearby.
        """
        hessian = combined - 4 * self.batch.full.curvature(point.full, point.images)
        if point.null is not None:
            hessian += 4 * self.batch.null.curvature(point.null, point.images)
        else:
            np.einsum("...ii->...i", hessian)[:] -= 2
        barred = vectors[..., None, :]
        if self.held.size:
            held = self.held[:, None].repeat(vectors.shape[1], axis=1)
            barred = np.concatenate([barred, held], axis=-2)
        hessian -= (hessian @ barred.mT) @ barred
        return hessian - barred.mT @ (barred @ hessian - barred)

    def allowed(self, vectors: Floats) -> Floats:
        """Remove the held directions from (b, m, r) vectors."""
        return vectors - (vectors @ self.held.mT) @ self.held if self.held.size else vectors
