"""Where to start: the ends of the spectrum of each M_j = Σ w_i z_ij S_i.

Near no effect, F(u) ≈ -½ Σ_j (u'M_j u)² over the tested columns z_j. Effects of opposite sign
live in different minima of F, one near each end of a spectrum.
"""

import numpy as np

from capreg.arrays import Floats
from capreg.solver import krylov
from capreg.solver.likelihood.objective import Objective
from capreg.solver.vectors import unit

_KRYLOV_SIZE = 12


def spectral_starts(objective: Objective, moments: Floats, depth: int) -> Floats:
    """The `depth` outer eigenvectors at each end of (b, j, r, r) matrices, as (b, m, r)."""
    held, size = objective.held[:, None], moments.shape[-1]
    held = np.broadcast_to(held, (*moments.shape[:2], *held.shape[2:]))
    basis, small = krylov.reduce(lambda rows: rows @ moments, held, _KRYLOV_SIZE)
    ranks = np.arange(basis.shape[-2])
    outer = np.minimum(ranks, ranks[::-1]) < depth
    ends = np.linalg.eigh(small).eigenvectors[..., outer].mT @ basis
    return unit(objective.allowed(ends.reshape(len(ends), -1, size)))


def most_promising(starts: Floats, moments: Floats, count: int) -> Floats:
    """The `count` of each design's (b, m, r) starts that are deepest by the approximation above."""
    depths = np.square(np.vecdot(starts[:, None] @ moments, starts[:, None])).sum(axis=1)
    return np.take_along_axis(starts, np.argsort(-depths)[:, :count, None], axis=1)
