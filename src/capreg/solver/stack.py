"""The subjects' covariances as a linear operator, in the coordinates of the search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from capreg.arrays import Floats, slices
from capreg.parallel import SERIAL, Workers

_ENTRIES_PER_PART = 500_000
_MAX_PARTS = 8
_NARROW = 64  # regions; below this, one product with every row beats a product for each matrix
_ENTRIES_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Stack:
    """The n matrices B'S_iB + R, of size r, which need never be formed.

    One fit reads the matrices too few times to repay a change of basis, so the basis is applied
    to the vectors instead. `explicit` pays for it once, for the searches that repeat.
    """

    matrices: Floats  # (n, p, p): S
    basis: Floats | None = None  # (p, r): B
    offset: Floats | None = None  # (r, r): R, the shrinkage target
    workers: Workers | None = None  # None inside a task, which has one core and needs no parts

    @property
    def size(self) -> int:
        return (self.matrices if self.basis is None else self.basis).shape[1]

    def times(self, vectors: Floats) -> Floats:
        """Every matrix times every vector: (..., r) to (..., n, r)."""
        n, p, _ = self.matrices.shape
        flat = vectors.reshape(-1, self.size)
        full = flat if self.basis is None else flat @ self.basis.T
        images = np.empty((len(flat), n, self.size), self.matrices.dtype)

        def multiply(part: slice) -> None:
            matrices, out = self.matrices[part], images[:, part]
            raw = out if self.basis is None else np.empty((len(flat), len(matrices), p))
            if p < _NARROW:
                np.matmul(full, matrices.reshape(-1, p).T, out=raw.reshape(len(flat), -1))
            else:
                np.matmul(full, matrices, out=raw.swapaxes(0, 1))
            if self.basis is not None:
                out[:] = (raw.reshape(-1, p) @ self.basis).reshape(out.shape)

        self._by_parts(multiply)
        images = images.reshape(*vectors.shape[:-1], n, self.size)
        if self.offset is not None:
            images += (vectors @ self.offset)[..., None, :]
        return images

    def variances(self, vectors: Floats) -> Floats:
        """Every quadratic form, in bounded memory: (..., r) to (..., n)."""
        flat = vectors.reshape(-1, self.size)
        blocks = [flat[x] for x in slices(len(flat), _ENTRIES_AT_ONCE // self.matrices[:, 0].size)]
        values = [np.vecdot(self.times(block), block[:, None]) for block in blocks]
        return np.vstack(values).reshape(*vectors.shape[:-1], -1)

    def traces(self, matrix: Floats) -> Floats:
        """(n,) the trace of each matrix times a symmetric (r, r) one. There must be no offset."""
        full = matrix if self.basis is None else self.basis @ matrix @ self.basis.T
        rows = self.matrices.reshape(len(self.matrices), -1)
        return np.concatenate(self._by_parts(lambda part: rows[part] @ full.ravel()))

    def combine(self, weights: Floats) -> Floats:
        """Weighted sums of the matrices: (..., n) to (..., r, r)."""
        n, p, _ = self.matrices.shape
        flat, rows = weights.reshape(-1, n), self.matrices.reshape(n, p * p)
        first, *rest = self._by_parts(lambda part: flat[:, part] @ rows[part])
        sums = sum(rest, first).reshape(*weights.shape[:-1], p, p)
        if self.basis is not None:
            sums = self.basis.T @ sums @ self.basis
        if self.offset is not None:
            sums += weights.sum(axis=-1)[..., None, None] * self.offset
        return sums

    def images(self, weights: Floats, vectors: Floats) -> Floats:
        """Each of (b, n) weighted sums times its own (b, k, p) vectors, in one pass and without
        holding the sums. There must be no basis or offset."""
        n, p, _ = self.matrices.shape

        def multiply(rows: slice) -> Floats:
            sums = weights @ self.matrices[:, rows].reshape(n, -1)
            return vectors @ sums.reshape(len(weights), -1, p).mT

        parts = slices(p, min(_ENTRIES_PER_PART // (len(weights) * p), p // 2))
        return np.concatenate((self.workers or SERIAL).split(multiply, parts), axis=-1)

    def explicit(self, dtype: DTypeLike) -> "Stack":
        """The same operator with its matrices formed, for use by one worker at a time."""
        formed = np.empty((len(self.matrices), self.size, self.size), dtype)
        stride = max(1, 50_000 // self.matrices[0].size)

        def form(part: slice) -> None:
            for first in range(part.start, part.stop, stride):
                chunk = slice(first, min(first + stride, part.stop))
                block = self.matrices[chunk]
                if self.basis is not None:
                    block = self.basis.T @ block @ self.basis
                formed[chunk] = block if self.offset is None else block + self.offset

        self._by_parts(form)
        return replace(self, matrices=formed, basis=None, offset=None, workers=None)

    def _by_parts(self, function: Callable[[slice], Any]) -> list[Any]:
        """Apply to runs of subjects. These depend on the data alone, and so does the rounding."""
        n = len(self.matrices)
        count = min(self.matrices.size // _ENTRIES_PER_PART, _MAX_PARTS, n)
        if self.workers is None or count < 2:
            return [function(slice(0, n))]
        edges = [n * part // count for part in range(count + 1)]
        return self.workers.split(function, [slice(a, b) for a, b in pairwise(edges)])
