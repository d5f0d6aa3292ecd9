"""The ends of the spectra of many symmetric matrices at once, by Lanczos's method."""

from collections.abc import Callable
from functools import cache

import numpy as np

from capreg.arrays import Floats
from capreg.solver.vectors import unit

_SHIFT = 1.01  # makes a matrix of unit size positive definite
_SQUARINGS = 12


def reduce(
    multiply: Callable[[Floats], Floats], held: Floats, steps: int, start: Floats | None = None
) -> tuple[Floats, Floats]:
    """Orthonormal rows that reach both ends of each spectrum, and each matrix in their basis.

    `multiply` takes (..., m, r) rows to their images. The basis is orthogonal to the (..., k, r)
    `held` rows, and is their whole complement if that has at most `steps` dimensions.
    """
    *shape, n_held, size = held.shape
    if size - n_held <= steps:
        basis = (
            np.linalg.svd(held).Vh[..., n_held:, :] if n_held else np.eye(size, dtype=held.dtype)
        )
        return basis, multiply(basis) @ basis.mT
    known = np.zeros((*shape, steps + n_held, size), held.dtype)
    known[..., steps:, :] = held
    basis = known[..., :steps, :]
    images = np.empty_like(basis)
    noise = _noise(steps, size).astype(held.dtype)
    vector = np.broadcast_to(noise[0], (*shape, 1, size)) if start is None else start
    for step in range(steps):
        # A trace of noise carries the basis on past an invariant subspace.
        vector = unit(vector) + noise[step]
        basis[..., step : step + 1, :] = vector = unit(vector - (vector @ known.mT) @ known)
        images[..., step : step + 1, :] = vector = multiply(vector)
    return basis, images @ basis.mT


def leading(matrices: Floats) -> Floats:
    """The (..., 1, m) eigenvectors of the greatest eigenvalues of small symmetric matrices.

    Repeated squaring is several times faster than LAPACK here. Eigenvalues that it cannot tell
    apart are within about 0.1% of the matrix's size.
    """
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    identity = np.eye(matrices.shape[-1], dtype=matrices.dtype)
    powers = unit(flat).reshape(matrices.shape) + _SHIFT * identity
    for _ in range(_SQUARINGS // 4):
        powers = unit(powers.reshape(flat.shape)).reshape(matrices.shape)
        for _ in range(4):  # as many as cannot underflow
            powers = powers @ powers
    largest = np.einsum("...ii->...i", powers).argmax(axis=-1)[..., None, None]
    return unit(np.take_along_axis(powers, largest, axis=-2))


@cache
def _noise(steps: int, size: int) -> Floats:
    """Short vectors in general position. They are constants, so a fit needs no seed."""
    return 1e-2 * unit(np.random.default_rng(0).standard_normal((steps, size)))
