"""Check that stored matrices are covariances, to the precision that they were stored in."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg.lapack import spotrf

from capreg.arrays import Bools, Floats, Ints
from capreg.errors import InputError
from capreg.messages import Problems, complain, listing
from capreg.parallel import Workers, one_blas_thread

EXACT = 2.0**-53
_SINGLE = 2.0**-24
_POWERS = 10.0 ** np.arange(12)
_CHUNK = 2**17  # entries checked at a time, so that their float32 copy stays in cache
_NOT_FINITE, _ASYMMETRIC, _INDEFINITE = 1, 2, 3
_BEYOND_ONE = "values exceed the diagonal of 1"


def check_matrices(
    matrices: Floats,
    name: Callable[[int], str],
    *,
    fisher_z: bool | None,
    owned: bool,
    workers: Workers,
    problems: Problems = None,
    finest: float = EXACT,
) -> tuple[Floats, float]:
    """Return (n, p, p) float64 covariances and their precision, or refuse them.

    A region that is missing in a matrix becomes a row and column of zeros. `matrices` is
    changed only if it is `owned`, and otherwise copied only if it must change. `finest` is a
    rounding that the matrices are known to have, whatever their digits show.
    """
    diagonals = np.ascontiguousarray(np.einsum("ijj->ij", matrices))
    suspect = _unlike_covariances(matrices, diagonals)
    if (suspect or fisher_z) and _are_statistics(matrices[0]):
        raise InputError(
            f"The values of {name(0)} are too large for correlations or Fisher z values. If they "
            "are z statistics, as in HCP's netmats, divide them by the factor that their pipeline "
            "applied and pass fisher_z=True (--fisher-z), or use the series."
        )
    if suspect and fisher_z is None:
        raise _like_fisher_z(f"{suspect} in {name(0)}")
    blank = bool(suspect) and not (np.isfinite(diagonals[0]) & (diagonals[0] > 0)).any()
    if fisher_z or blank or not np.isfinite(diagonals).all() or np.isnan(matrices[:, 0]).any():
        matrices = matrices if owned else matrices.copy()
        precision = _repair(matrices, bool(fisher_z), blank)
        diagonals = np.ascontiguousarray(np.einsum("ijj->ij", matrices))
    else:
        precision = _precision(matrices, diagonals)

    precision = max(precision, finest)
    faults = _find_faults(matrices, diagonals, precision, workers)
    if not faults.any():
        return matrices, precision
    if fisher_z is None:
        beyond = [i for i in np.flatnonzero(faults).tolist() if _exceeds_one(matrices[i])]
        if len(beyond) > 1:  # one such matrix is more likely damaged
            raise _like_fisher_z(f"{_BEYOND_ONE} in {listing(map(name, beyond), 3)}")
    advice = {
        _NOT_FINITE: "have missing or infinite values that do not fill a region's row and column",
        _ASYMMETRIC: "are not symmetric. If these are series, set time_axis (--time-axis); if "
        "only one triangle was saved, fill in the other",
        _INDEFINITE: "have negative eigenvalues beyond rounding, so are not covariances. Use "
        "matrices that were not thresholded, or fisher_z=True (--fisher-z) for Fisher z values",
    }
    for fault in np.unique(faults[faults > 0]):
        names = listing(map(name, np.flatnonzero(faults == fault).tolist()))
        complain(problems, f"The matrices of {names} {advice[fault]}.")
    return np.where(faults[:, None, None] > 0, 0.0, matrices), precision


def stored_precision(matrix: Floats) -> float:
    """The rounding of one matrix as it was read, before averaging hides it."""
    matrices = np.nan_to_num(np.array([matrix], np.float64), posinf=0, neginf=0)
    return _repair(matrices, fisher_z=False, blank=not matrices[0].trace() > 0)


def _unlike_covariances(matrices: Floats, diagonals: Floats) -> str | None:
    """What marks the first matrix as Fisher z values, whose diagonal is arctanh(1) or a filler."""
    diagonal, first = diagonals[0], matrices[0]
    known = diagonal[diagonal > 0]
    if np.isinf(known).any():
        return "the diagonal is infinite"
    if not known.size:
        is_blank = not (diagonal < 0).any() and np.nan_to_num(first).any()
        return "the diagonal is zero or missing" if is_blank else None
    low, high = known.min(), known.max()
    if _exceeds_one(first):
        return _BEYOND_ONE
    is_clipped = 2.6 < low == high < 20 or 17 < low <= high < 19  # arctanh of almost 1
    if is_clipped and np.allclose(diagonals[diagonals > 0], low, rtol=0.1 if low > 17 else 0):
        return f"the diagonal is {low:.3g} throughout" if np.triu(first, 1).any() else None
    return None


def _exceeds_one(matrix: Floats) -> bool:
    """Whether a matrix has the diagonal of correlations, and a value that none can have."""
    known = matrix.diagonal()[matrix.diagonal() > 0]
    return bool(known.size and (known == 1).all() and np.nanmax(np.abs(matrix)) > 1.01)


def _like_fisher_z(evidence: str) -> InputError:
    return InputError(
        f"The matrices look like Fisher z values: {evidence}. Pass fisher_z=True (--fisher-z) to "
        "turn them back into correlations, or fisher_z=False (--no-fisher-z) if their off-diagonal "
        "values are correlations or covariances already."
    )


def _are_statistics(matrix: Floats) -> bool:
    """Whether a matrix with a blank diagonal has many values that no Fisher z reaches."""
    known = np.nan_to_num(matrix, posinf=0, neginf=0)
    return not known.diagonal().any() and bool((np.abs(known) > 3).mean() > 0.1)


def _repair(matrices: Floats, fisher_z: bool, blank: bool) -> float:
    """Zero the missing regions and restore correlations, in place. Return the precision."""
    p = matrices.shape[1]
    to_correlations = fisher_z or blank
    for matrix in matrices:
        absent = np.isnan(matrix)
        if to_correlations:
            absent |= matrix == 0
        np.fill_diagonal(absent, True)
        gone = absent.all(axis=0) & absent.all(axis=1) & (p > 1)
        if to_correlations:
            np.fill_diagonal(matrix, 1)
        matrix[gone] = matrix[:, gone] = 0
    precision = _precision(matrices, np.einsum("ijj->ij", matrices))
    if fisher_z:
        np.tanh(matrices, out=matrices)
        diagonals = np.einsum("ijj->ij", matrices)
        diagonals[diagonals > 0] = 1
    return precision


def _precision(matrices: Floats, diagonals: Floats) -> float:
    """Estimate the rounding of an entry, relative to its matrix's mean variance, from digits."""
    sizes = diagonals.sum(axis=1) / diagonals.shape[1]
    # A fixed number of decimals costs the smallest matrices most.
    smallest = np.argsort(np.where(sizes > 0, sizes, np.inf))[: 1 + 100 // matrices[0].size]
    stride = 1 + matrices.shape[1] // 12
    sample = np.abs(matrices[smallest, ::stride, ::stride]).ravel()
    sample = sample[(sample > 1e-290) & (sample < 1e290) & (sample != 1)]
    exponents = np.floor(np.log10(sample))
    shifted = (sample / 10.0**exponents)[:, None] * _POWERS
    whole = np.abs(shifted - shifted.round()) < 2e-15 * shifted
    if len(set(sample.tolist())) < 6:  # a few round values are typed, not rounded
        return EXACT
    if whole[:, -1].all():
        step = 10.0 ** (exponents.max() - whole.argmax(axis=1).max())
        return float(np.clip(step / 2 / sizes[smallest[0]], EXACT, 5e-3))
    mantissas = np.frexp(sample)[0]
    return _SINGLE if (mantissas.astype(np.float32) == mantissas).all() else EXACT


def _find_faults(matrices: Floats, diagonals: Floats, precision: float, workers: Workers) -> Ints:
    """(n,) the fault of each matrix, or 0."""
    n, p, _ = matrices.shape
    sizes = np.abs(diagonals).mean(axis=1, keepdims=True)
    sizes[~(sizes > 1e-300) | np.isinf(sizes)] = 1
    variances = diagonals / sizes
    # Rounding moves eigenvalues by about sqrt(p) times its size. The rest allows for float32.
    rounding = 4 * precision * p**0.5
    shifted = variances * (1 + rounding + 1e-5 + 2e-7 * p) + (rounding + 1e-30)
    gaps = np.empty((n, p), np.float32)
    definite = np.ones(n, bool)
    probe, step = _probe(p), max(1, _CHUNK // (p * p))

    def check(starts: range) -> None:
        buffer = np.empty((min(step, n), p, p), np.float32)
        with np.errstate(all="ignore"):
            for start in starts:
                part = slice(start, min(n, start + step))
                chunk = buffer[: part.stop - start]
                np.multiply(matrices[part], 1 / sizes[part, :, None], out=chunk, casting="unsafe")
                # S v = S'v for an irregular v shows symmetry without a slow transposed pass.
                np.subtract(chunk @ probe, probe @ chunk, out=gaps[part])
                np.einsum("ijj->ij", chunk)[:] = shifted[part]
                definite[part] = _have_cholesky(chunk)

    starts = range(0, n, step)
    if len(starts) == 1:
        check(starts)
    else:
        with one_blas_thread():
            workers.split(check, [starts[i :: workers.count] for i in range(workers.count)])
    symmetric = np.abs(gaps) <= (2 * rounding + 1e-4) * (1 + np.abs(variances))
    faults = np.where(definite, 0, _INDEFINITE)
    if not symmetric.all():
        faults[~symmetric.all(axis=1)] = _ASYMMETRIC
        faults[~np.isfinite(gaps).all(axis=1)] = _NOT_FINITE
    return faults


def _have_cholesky(chunk: Floats) -> Bools | bool:
    """Whether each matrix is positive definite. The chunk is overwritten."""
    if chunk.shape[1] < 16:  # one batched call beats a loop while the matrices are tiny
        try:
            np.linalg.cholesky(chunk)
            return True
        except np.linalg.LinAlgError:
            pass
    return np.array([spotrf(matrix.T, 1, 0, 1)[1] == 0 for matrix in chunk])


@cache
def _probe(p: int) -> Floats:
    random = np.random.default_rng(0)
    return (random.uniform(0.5, 1.5, p) * random.choice([-1, 1], p)).astype(np.float32)
