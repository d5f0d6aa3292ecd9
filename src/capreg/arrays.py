"""Names for the array types in signatures, and their smallest numbers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

TINY = {np.dtype(kind): np.finfo(kind).tiny for kind in (np.float32, np.float64)}
