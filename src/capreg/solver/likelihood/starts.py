"""Where to start: the ends of the spectrum of each M_j = Σ w_i z_ij S_i.

Near no effect, F(u) ≈ -½ Σ_j (u'M_j u)² over the tested columns z_j. Effects of opposite sign
live in different minima of F, one near each end of a spectrum.
"""

from functools import cache

import numpy as np

from capreg.arrays import Floats
from capreg.solver.likelihood.objective import Objective
from capreg.solver.vectors import unit

_KRYLOV_SIZE = 12


def spectral_starts(objective: Objective, moments: Floats, depth: int) -> Floats:
    """The `depth` outer eigenvectors at each end of (b, j, r, r) matrices, as (b, m, r)."""
    size, n_held = moments.shape[-1], objective.held.shape[1]
    if size - n_held > _KRYLOV_SIZE:
        basis, images = _lanczos(objective, moments)
    else:
        basis = np.eye(size, dtype=moments.dtype)
        if n_held:
            basis = np.linalg.svd(objective.held).Vh[:, None, n_held:]
        images = basis @ moments
    ranks = np.arange(basis.shape[-2])
    outer = np.minimum(ranks, ranks[::-1]) < depth
    ends = np.linalg.eigh(images @ basis.mT).eigenvectors[..., outer].mT @ basis
    return unit(objective.allowed(ends.reshape(len(ends), -1, size)))


def most_promising(starts: Floats, moments: Floats, count: int) -> Floats:
    """The `count` of each design's (b, m, r) starts that are deepest by the approximation above."""
    depths = np.square(np.vecdot(starts[:, None] @ moments, starts[:, None])).sum(axis=1)
    return np.take_along_axis(starts, np.argsort(-depths)[:, :count, None], axis=1)


def _lanczos(objective: Objective, matrices: Floats) -> tuple[Floats, Floats]:
    """An orthonormal Krylov basis for each matrix, and its image: both (b, j, steps, r)."""
    b, j, size, _ = matrices.shape
    known = np.zeros((b, j, _KRYLOV_SIZE + objective.held.shape[1], size), matrices.dtype)
    known[:, :, _KRYLOV_SIZE:] = objective.held[:, None]
    basis = known[:, :, :_KRYLOV_SIZE]
    images = np.empty_like(basis)
    noise = _noise(size).astype(matrices.dtype)
    vector = np.broadcast_to(noise[0], (b, j, size))
    for step in range(_KRYLOV_SIZE):
        # A trace of noise carries the basis on past an invariant subspace.
        vector = (unit(vector) + noise[step])[:, :, None]
        vector = unit(vector - (vector @ known.mT) @ known)
        basis[:, :, step] = vector[:, :, 0]
        images[:, :, step] = vector = (vector @ matrices)[:, :, 0]
    return basis, images


@cache
def _noise(size: int) -> Floats:
    """Short vectors in general position. They are constants, so a fit needs no seed."""
    return 1e-2 * unit(np.random.default_rng(0).standard_normal((_KRYLOV_SIZE, size)))
