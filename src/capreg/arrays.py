"""Names for the array types in signatures, and their smallest numbers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

TINY = {np.dtype(kind): np.finfo(kind).tiny for kind in (np.float32, np.float64)}


def slices(count: int, size: int) -> list[slice]:
    """Consecutive parts of `count` places, each with `size` of them or at least one.

    >>> slices(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    size = max(1, size)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
