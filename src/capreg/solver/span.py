"""The space of the search: the range of the pooled covariance, in whitened coordinates."""

from dataclasses import dataclass

import numpy as np

from capreg.arrays import Floats
from capreg.solver.vectors import signed

_ROUNDING = 1e-10  # the least eigenvalue of a pooled correlation matrix that is taken as real


@dataclass(frozen=True)
class Span:
    """The dimensions that a direction may use."""

    axes: Floats  # (p, r), scaled so that the pooled covariance is the identity on them
    n_real: int  # the rank of the pooled covariance
    variance_kept: float

    @classmethod
    def of(cls, pooled: Floats, precision: float, rank: int | None = None) -> "Span":
        """The range of `pooled`, or its leading `rank` eigenvectors.

        `precision` is the relative rounding of the stored entries. The range is judged on the
        correlations, so that a region in small units is not mistaken for a missing dimension.
        """
        scales = np.sqrt(np.diag(pooled))
        values, vectors = np.linalg.eigh(pooled / np.outer(scales, scales))
        real = values > max(_ROUNDING, precision * np.sqrt(len(pooled)))
        n_real = int(real.sum())
        if rank is not None and rank < n_real:
            values, vectors = np.linalg.eigh(pooled)
            axes = signed(vectors[:, -rank:]) / np.sqrt(values[-rank:])
            return cls(axes, n_real, float(values[-rank:].sum() / values.sum()))
        axes = signed(vectors[:, real]) / np.sqrt(values[real]) / scales[:, None]
        if not real.all():  # of the directions that give the same signal, take the shortest
            missing = np.linalg.qr(vectors[:, ~real] / scales[:, None]).Q
            axes -= missing @ (missing.T @ axes)
        return cls(axes, n_real, 1.0)

    @property
    def rank(self) -> int:
        return self.axes.shape[1]

    def whitening(self, constraint: Floats) -> Floats:
        """A (p, r) basis B of the span with B'HB = I, for the (p, p) matrix H."""
        triangle = np.linalg.cholesky(self.axes.T @ constraint @ self.axes)
        return np.linalg.solve(triangle, self.axes.T).T
