"""Free each scan of its gain, and bound what it can contribute. No covariate is seen here.

If sources mix linearly, the whitened matrices A share their eigenvectors, and so does any monotone
function of them. P = A (A + cI)⁻¹ is one whose eigenvalues lie between 0 and 1, so a spike counts
for one dimension at most and a singular matrix needs no repair.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from capreg.arrays import Floats, Ints, slices
from capreg.parallel import Workers
from capreg.solver.span import Span
from capreg.solver.stack import Stack
from capreg.solver.vectors import signed

_GAIN_STEPS = 4
_FAINT = 0.01  # an eigenvalue this far below the mean counts as half a dimension
_OF_FILLED = 0.85  # P's mean eigenvalue, over the share of dimensions that the poorest scans fill
_MOST_SHARE = 0.4  # a higher mean bends the scale more, and costs power on well-behaved data
_LEAST_OFFSET = 1e-5
_CHUNK = 200_000  # entries handled at a time


@dataclass(frozen=True)
class Bounded:
    """Each scan's P - (trace / r) I, in coordinates where the gain-free mean matrix is I."""

    basis: Floats  # (p, r): the principal axes of that mean
    strengths: Floats  # (r,): their variances, with a mean of one
    shares: Floats  # (n,): each scan's weight in that mean, which is the inverse of its gain
    mean: Floats  # (p, p)
    triangles: Floats  # (n, r (r + 1) / 2), in single precision
    gains: Floats  # (n,): the log of each scan's gain, in the units of P

    @classmethod
    def of(
        cls, covariances: Floats, pooled: Floats, span: Span, keeps_units: bool, workers: Workers
    ) -> "Bounded":
        """Unless it `keeps_units`, every region counts as having the same variance."""
        axes = principal_axes(covariances, pooled, span, keeps_units, workers)
        return cls(*axes, *_bound(covariances, axes[0], workers))


def principal_axes(
    covariances: Floats, pooled: Floats, span: Span, keeps_units: bool, workers: Workers
) -> tuple[Floats, Floats, Floats, Floats]:
    """The `basis`, `strengths`, `shares` and `mean` of `Bounded`."""
    shares, whitened = _without_gain(Stack(covariances, span.axes, workers=workers))
    maps = pooled @ span.axes
    mean = maps @ whitened @ maps.T
    scales = np.ones(len(mean)) if keeps_units else mean.diagonal() ** -0.5
    root = np.linalg.cholesky(whitened)
    axes, spreads, turn = np.linalg.svd(scales[:, None] * maps @ root, full_matrices=False)
    turn *= np.vecdot(signed(axes).T, axes.T)[:, None]
    basis = span.axes @ np.linalg.solve(root.T, turn.T)
    return basis, spreads**2 / np.mean(spreads**2), shares, mean


def pack(matrices: Floats) -> Floats:
    """(..., r, r) symmetric matrices as their upper triangles."""
    size = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], -1).take(_places(size)[0], axis=-1)


def unpack(triangles: Floats, out: Floats | None = None) -> Floats:
    """The matrices that `pack` gave these triangles."""
    places = _places(int((2 * triangles.shape[-1]) ** 0.5))[1]
    return triangles.take(places, -1, out, mode="wrap")  # the fastest mode; nothing does wrap


def weighted_sums(factors: Floats, rows: Floats) -> Floats:
    """(..., n) factors @ (n, m) rows in double precision, without a double copy of the rows."""
    parts = slices(rows.shape[1], _CHUNK // len(rows))
    return np.concatenate([factors @ rows[:, part].astype(float) for part in parts], axis=-1)


def forms(vectors: Floats, earlier: Floats) -> Floats:
    """Factors on a triangle that sum to u'Pu, less P's mean outside (..., k, r) earlier rows."""
    n_earlier, size = earlier.shape[-2:]
    rows = np.concatenate([vectors[..., None, :], earlier / np.sqrt(size - n_earlier)], axis=-2)
    return pack(rows.mT @ rows) * pack(2 - np.eye(size))


def square_weights(scales: Floats) -> Floats:
    """Factors on a triangle's squares that make them sum to ‖DPD‖², for (..., r) diagonals D."""
    return pack(
        np.square(scales[..., None] * scales[..., None, :]) * (2 - np.eye(scales.shape[-1]))
    )


@cache
def _places(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.triu_indices(size)
    back = np.empty((size, size), np.intp)
    back[rows, columns] = back[columns, rows] = np.arange(len(rows))
    return rows * size + columns, back


def _without_gain(stack: Stack) -> tuple[Floats, Floats]:
    """Tyler's (1987) iteration. A scan's gain is its mean variance under the mean's whitening."""
    mean: Floats = np.eye(stack.size)
    for _ in range(_GAIN_STEPS):
        shares = 1 / stack.traces(np.linalg.inv(mean))
        shares /= shares.sum()
        mean = stack.combine(shares)
    return shares, mean


def _bound(covariances: Floats, basis: Floats, workers: Workers) -> tuple[Floats, Floats]:
    n, size = len(covariances), basis.shape[1]
    spectra, variances = np.empty((n, size)), np.empty(n)
    triangles = np.empty((n, size * (size + 1) // 2), np.float32)
    whitened: dict[int, Floats] = {}  # each part is given up as its result is made

    def whiten(part: slice) -> None:
        matrices = basis.T @ covariances[part] @ basis
        variances[part] = np.einsum("ijj->i", matrices) / size
        matrices /= variances[part, None, None]
        whitened[part.start], spectra[part] = pack(matrices), np.linalg.eigvalsh(matrices)

    def invert(part: slice) -> None:
        matrices, offset = unpack(whitened.pop(part.start)), offsets[part, None]
        # Rounding may have left eigenvalues below zero.
        np.einsum("ijj->ij", matrices)[:] += offset - np.minimum(spectra[part, :1], 0)
        inverses = np.linalg.inv(matrices)  # P = I - c (A + cI)⁻¹
        diagonals = np.einsum("ijj->ij", inverses)
        diagonals -= diagonals.mean(axis=1, keepdims=True)
        triangles[part] = -offset * pack(inverses)

    parts = slices(n, _CHUNK // covariances[0].size)
    workers.split(whiten, parts)
    offsets, share = _offsets(spectra - np.minimum(spectra[:, :1], 0))
    workers.split(invert, parts)
    # An eigenvalue of P rises by about share (1 - share) for each unit of log variance.
    return triangles, share * (1 - share) * np.log(offsets * variances)


def _offsets(spectra: Floats) -> tuple[Floats, float]:
    """(n,) the c that gives every P the same mean eigenvalue, and that mean.

    `spectra` is (n, r), with a mean of one in each row. With one c for all, P would show how many
    dimensions a scan has, and so how long it was.
    """
    filled = np.quantile((spectra / (spectra + _FAINT)).mean(axis=1), 0.05)
    share = min(_OF_FILLED * float(filled), _MOST_SHARE)
    trace = share * spectra.shape[1]
    offsets = np.full(len(spectra), 0.1)
    for _ in range(12):  # Newton's method in log c
        bounded = spectra / (spectra + offsets[:, None])
        step = (bounded.sum(axis=1) - trace) / np.vecdot(bounded, 1 - bounded)
        offsets = np.maximum(offsets * np.exp(step.clip(-2, 2)), _LEAST_OFFSET)
    return offsets, share
