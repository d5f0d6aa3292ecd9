"""The unit vector u with the largest Σ_j (u'M_j u)², for the matrices M_j of q tested columns.

With one column it is an extreme eigenvector. With several, it alternates between the blend of the
M_j that u fits best and that blend's extreme eigenvector.
"""

import numpy as np
from scipy.linalg import eigh

from capreg.arrays import Floats
from capreg.solver import krylov
from capreg.solver.vectors import unit

_MOST_ROUNDS = 500
_SETTLED = 1e-12


def climb(moments: Floats, held: Floats, steps: int, rounds: int) -> Floats:
    """Both ends of the best blend that a budget finds, as (..., 2, r) rows.

    `moments` is (..., q, r, r), and the search keeps outside the (..., k, r) `held` rows.
    """
    if moments.shape[-3] == 1:
        basis, small = _reduce(moments[..., 0, :, :], held, steps)
        return krylov.leading(np.stack([-small, small], axis=-3))[..., 0, :] @ basis

    def squares(rows: Floats) -> Floats:
        images = rows[..., None, :, :] @ moments
        if held.size:
            images -= (images @ held[..., None, :, :].mT) @ held[..., None, :, :]
        return (images @ moments).sum(axis=-3)

    # Unlike any one column's matrix, Σ M_j² does not depend on how the covariates are coded.
    basis, small = krylov.reduce(squares, held, steps // 2)
    top = krylov.leading(small) @ basis
    for _ in range(rounds):
        basis, small = _reduce(_blend(moments, top), held, steps // 2, top)
        top = krylov.leading(small) @ basis
    return np.concatenate([krylov.leading(-small) @ basis, top], axis=-2)


def polish(moments: Floats, held: Floats, vector: Floats) -> tuple[Floats, bool]:
    """The peak that an (r,) vector leads to, in full precision, and whether it was reached."""
    top, height = vector[None], 0.0
    for _ in range(_MOST_ROUNDS):
        basis, small = _reduce(_blend(moments, top), held, steps=len(vector))
        top = eigh(small, subset_by_index=[len(small) - 1] * 2)[1].T @ basis
        before, height = height, float(np.square(slopes(moments, top)).sum())
        if len(moments) == 1 or height <= before * (1 + _SETTLED):
            return top[0], True
    return top[0], False


def slopes(moments: Floats, rows: Floats) -> Floats:
    """(..., m, q) u'M_j u, for (..., m, r) rows u."""
    rows = rows[..., None, None, :]  # BLAS is faster with one row at a time than with two
    return np.vecdot(rows @ moments[..., None, :, :, :], rows)[..., 0]


def _blend(moments: Floats, row: Floats) -> Floats:
    """Σ a_j M_j, for the unit vector a that is in proportion to the slopes of a (..., 1, r) row."""
    shares = slopes(moments, row)
    shares = unit(np.where(shares.any(axis=-1, keepdims=True), shares, 1))
    flat = shares @ moments.reshape(*moments.shape[:-2], -1)
    return flat.reshape(*shares.shape[:-2], *moments.shape[-2:])


def _reduce(
    matrices: Floats, held: Floats, steps: int, start: Floats | None = None
) -> tuple[Floats, Floats]:
    return krylov.reduce(lambda rows: rows @ matrices, held, steps, start)
