"""Work out how matrices were flattened into vectors, and fold them back."""

from dataclasses import dataclass

import numpy as np

from capreg.arrays import Floats
from capreg.errors import InputError
from capreg.files.scan import vector_sizes

_NILEARN = 2**0.5  # its vectors have the diagonal divided by this
_ROUNDING = 2e-3  # the most negative eigenvalue of a valid correlation matrix
_NEARLY_SINGULAR = 0.1  # a least eigenvalue that a divided diagonal would give only by chance
_AT_THE_EDGE = 0.05  # one that Fisher z values could not keep to without crossing zero
_BY_ACCIDENT = 10  # values; so few may have their largest where a diagonal would be
_LINEAR = 0.5  # up to here, taking Fisher z for correlation changes real effects by a few percent


@dataclass(frozen=True)
class Folding:
    """Where the values of a vector go in a p × p matrix."""

    p: int
    triangle: str | None  # listed row by row; None is the whole matrix
    diagonal: float | None = 1.0  # what the stored diagonal is multiplied by; None if it is absent

    def fold(self, vectors: Floats) -> Floats:
        """(n, p, p) matrices from (n, m) vectors. An absent diagonal is set to 1."""
        p, gap = self.p, int(self.diagonal is None)
        if self.triangle is None:
            return vectors.reshape(-1, p, p)
        rows, columns = self._places(gap)
        matrices = np.ones((len(vectors), p, p))
        matrices[:, rows, columns] = matrices[:, columns, rows] = vectors
        np.einsum("ijj->ij", matrices)[:] *= self.diagonal or 1
        return matrices

    def _places(self, gap: int) -> tuple[np.ndarray, ...]:
        if self.triangle == "lower":
            return np.tril_indices(self.p, -gap)
        return np.triu_indices(self.p, gap)

    @property
    def size(self) -> int:
        """The length of a vector."""
        return len(self._places(int(self.diagonal is None))[0]) if self.triangle else self.p**2

    def describe(self) -> str:
        if self.triangle is None:
            return f"Read each vector as a whole matrix of {self.p} regions."
        diagonal = {
            None: "without the diagonal, which was set to 1",
            1.0: "with the diagonal as it is stored",
            _NILEARN: "with the diagonal scaled as nilearn stores it",
        }[self.diagonal]
        return f"Read each vector as the {self.triangle} triangle of {self.p} regions, {diagonal}."


def settle_folding(
    vectors: Floats, name: str, triangle: str | None, fisher_z: bool | None
) -> Folding:
    """The one way in which a sample of (k, m) vectors gives valid matrices. Otherwise, ask."""
    m = vectors.shape[1]
    found = _with_diagonal(vectors, triangle) or _without_diagonal(vectors, triangle, fisher_z)
    if found and _may_lack_diagonal(vectors, found[0], triangle, fisher_z):
        raise InputError(
            f"{name} holds a vector of {m} values, which gives a valid matrix of {found[0].p} "
            f"regions with a diagonal, or of {found[0].p + 1} without one. Give square matrices."
        )
    if len({folding.diagonal for folding in found}) > 1:
        raise InputError(
            f"{name} holds a vector of {m:,} values, which gives a valid covariance whether or not "
            "nilearn divided its diagonal by √2. If it comes from nilearn, make it a matrix with "
            'vec_to_sym_matrix. Otherwise set triangle (--triangle) to "lower".'
        )
    if len({folding.fold(np.arange(m)[None] * 1.0).tobytes() for folding in found}) > 1:
        raise InputError(
            f"{name} holds a vector of {m:,} values, which gives a valid matrix of {found[0].p} "
            'regions in either order. Set triangle (--triangle) to "lower" or "upper", for the '
            "triangle that it lists row by row. nilearn's vectors and MATLAB's triu are lower; "
            "NumPy's triu_indices and R's lower.tri are upper. Values without a diagonal are then "
            "taken as correlations, so set fisher_z (--fisher-z) too if they are Fisher z values."
        )
    if found and triangle is None and fisher_z is None and _may_be_fisher_z(vectors, found[0]):
        raise InputError(
            f"{name} holds a triangle of {m:,} values without its diagonal. They may be "
            "correlations or Fisher z values, and the results would differ. Pass fisher_z=False "
            "(--no-fisher-z) for correlations, or fisher_z=True (--fisher-z) for Fisher z values."
        )
    if found:
        return found[0]
    if "triangle" not in vector_sizes(m):
        raise InputError(
            f"{name} holds one row or column of {m:,} values. That is neither a matrix written as "
            "a vector nor a series of at least two regions."
        )
    where = f"the {triangle} triangle" if triangle else "either triangle"
    raise InputError(
        f"{name} holds a vector of {m:,} values, which gives no valid covariance or correlation "
        f"matrix as {where}. If they are Fisher z values, pass fisher_z=True (--fisher-z). Partial "
        "correlations, tangent values, z statistics, covariates and a series of one region "
        "cannot be used."
    )


def are_vectors(rows: Floats) -> bool:
    """Whether the rows of a lone array are the matrices of many subjects, and not time points."""
    if not vector_sizes(rows.shape[1]) or rows.shape[1] < 6:
        return False
    sample = np.nan_to_num(np.asarray(rows[:: 1 + len(rows) // 24], np.float64), posinf=0)
    if _with_diagonal(sample, None):
        return True
    # Subjects share their correlations, where the time points of a series scatter about one level.
    is_shared = sample.mean(axis=0).std() > 0.5 * sample.std(axis=0).mean()
    return bool("triangle" in vector_sizes(rows.shape[1]) and is_shared and _is_bounded(sample))


def _is_bounded(values: Floats) -> bool:
    return bool(0.05 < np.abs(values).max() < 3)  # as correlations and their Fisher z values are


def _with_diagonal(vectors: Floats, triangle: str | None) -> list[Folding]:
    """A diagonal in the right places is seldom an accident, so these readings come first."""
    sizes = vector_sizes(vectors.shape[1])
    if "square" in sizes:
        whole = Folding(sizes["square"], None)
        matrices = np.nan_to_num(whole.fold(vectors), posinf=0)
        if np.abs(matrices - matrices.mT).max() < 1e-3 * np.abs(matrices).max():
            return [whole]
    if "triangle" not in sizes:
        return []
    plain = [Folding(sizes["triangle"] - 1, order) for order in _orders(triangle)]
    scaled = Folding(sizes["triangle"] - 1, "lower", _NILEARN)
    for folding in plain:  # as in correlations and their Fisher z values
        diagonals = np.nan_to_num(np.einsum("ijj->ij", folding.fold(vectors)))
        if (diagonals == diagonals[0, 0]).all() or np.allclose(diagonals, diagonals[0, 0], atol=0):
            is_scaled = abs(diagonals[0, 0] - 1 / _NILEARN) < 1e-3
            return [Folding(folding.p, folding.triangle, _NILEARN if is_scaled else 1.0)]
    best = _most_valid(vectors, plain if triangle == "upper" else [*plain, scaled])
    # Whatever is valid as it is stored is also valid with a larger diagonal.
    if not (stored := [folding for folding in best if folding != scaled]):
        return best
    lowest = np.median([_lowest(matrix) for matrix in stored[0].fold(vectors)])
    return stored if triangle or lowest < _NEARLY_SINGULAR else best


def _without_diagonal(
    vectors: Floats, triangle: str | None, fisher_z: bool | None
) -> list[Folding]:
    if not (p := vector_sizes(vectors.shape[1]).get("triangle")):
        return []
    correlations = np.tanh(vectors) if fisher_z else vectors
    return _most_valid(correlations, [Folding(p, order, None) for order in _orders(triangle)])


def _may_lack_diagonal(
    vectors: Floats, folding: Folding, triangle: str | None, fisher_z: bool | None
) -> bool:
    """Whether a few correlations may have passed for covariances of one region fewer."""
    if not (folding.triangle and folding.diagonal) or folding.size > _BY_ACCIDENT:
        return False
    known = np.nan_to_num(vectors, posinf=0, neginf=0)
    is_constant = np.ptp(np.einsum("ijj->ij", folding.fold(known))) < _ROUNDING
    return (
        not is_constant
        and _is_bounded(known)
        and bool(_without_diagonal(known, triangle, fisher_z))
    )


def _may_be_fisher_z(vectors: Floats, folding: Folding) -> bool:
    """Whether it matters, and nothing shows, that valid matrices hold correlations."""
    if folding.diagonal is not None or np.abs(np.nan_to_num(vectors)).max() <= _LINEAR:
        return False
    return bool(np.median([_lowest(matrix) for matrix in folding.fold(vectors)]) > _AT_THE_EDGE)


def _orders(triangle: str | None) -> list[str]:
    return [triangle] if triangle else ["lower", "upper"]


def _most_valid(vectors: Floats, foldings: list[Folding]) -> list[Folding]:
    """Those that give the most valid matrices. A few may be damaged, and are reported later."""
    counts = [sum(map(_is_valid, folding.fold(vectors))) for folding in foldings]
    least = max(*counts, 0.75 * len(vectors))
    return [folding for folding, n in zip(foldings, counts, strict=True) if n >= least]


def _is_valid(matrix: Floats) -> bool:
    return _lowest(matrix) > -_ROUNDING * len(matrix) ** 0.5


def _lowest(matrix: Floats) -> float:
    """The least eigenvalue of the correlations between the regions that are present."""
    matrix = np.nan_to_num(matrix, posinf=0, neginf=0)
    used = matrix.any(axis=0)
    matrix = matrix[np.ix_(used, used)]
    if not used.any() or (matrix.diagonal() <= 0).any():
        return -np.inf
    scales = matrix.diagonal() ** -0.5
    return float(np.linalg.eigvalsh(matrix * scales[:, None] * scales)[0])
