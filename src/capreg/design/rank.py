"""Find the columns of a design that add nothing to those before them."""

import numpy as np
from scipy.linalg.lapack import dgeqrf

from capreg.arrays import Floats, Ints

_CONSTANT = 1e-12  # of a column's size before centring
_COLLINEAR = 1e-7  # of its size after


def centred(matrix: Floats, persons: Ints | None) -> Floats:
    """(n, k) columns centred, within person if `persons` is given, at length one or else zero."""
    columns = matrix.T / np.maximum(np.abs(matrix).max(axis=0), 1e-300)[:, None]
    if persons is None:
        columns -= columns.sum(axis=1, keepdims=True) / len(matrix)
    else:
        sizes = np.maximum(np.bincount(persons), 1)
        for column in columns:
            column -= (np.bincount(persons, column) / sizes)[persons]
    norms = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    norms[norms < _CONSTANT * len(matrix) ** 0.5] = np.inf
    return (columns / norms[:, None]).T


def find_redundant(matrix: Floats, persons: Ints | None = None) -> dict[int, list[int]]:
    """Map each redundant column to the earlier ones that it combines: none, if it is constant.

    Neither the origin nor the units of a column matter.

    >>> x = np.array([[1.0, 5, 2002], [2, 5, 2004], [4, 5, 2008]])
    >>> find_redundant(x)
    {1: [], 2: [0]}
    """
    columns = centred(matrix, persons).T
    factored = dgeqrf(columns.T, overwrite_a=True)[0][: len(columns)]
    if len(factored) == len(columns) and np.abs(factored.diagonal()).min() > _COLLINEAR:
        return {}

    triangle = np.triu(factored)  # the same lengths and angles, in few rows
    basis = np.empty((len(triangle), 0))
    kept: list[int] = []
    for j, column in enumerate(triangle.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if (size := np.linalg.norm(rest)) > _COLLINEAR:
            basis = np.column_stack([basis, rest / size])
            kept.append(j)
    redundant = sorted(set(range(len(columns))) - set(kept))
    weights = np.linalg.lstsq(triangle[:, kept], triangle[:, redundant])[0].T
    return {
        j: [i for i, x in zip(kept, row, strict=True) if abs(x) > 1e-5]
        for j, row in zip(redundant, weights, strict=True)
    }
