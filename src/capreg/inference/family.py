"""Regressions of outcomes that were fixed without the covariates: components, or edges.

Nothing is searched for, so no subjects are held out. The price is paid in the correction.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import digamma

from capreg.arrays import Floats, Ints
from capreg.inference.maxt import Flips, family_wise
from capreg.inference.sandwich import Estimates, LinearSandwich, Sandwich
from capreg.inference.subnetworks import Subnetworks
from capreg.inference.units import Units
from capreg.parallel import SERIAL, Workers
from capreg.solver.regressors import Regressors

Measure = Literal["correlation", "covariance"]

_BLOCK_ENTRIES = 500_000
_FEWEST_EDGES = 200  # in a block, so that the design is not decomposed for nothing
_CONSTANT = 1e-10  # an edge's range, relative to its size
_PERFECT = 1 - 1e-6  # a correlation beyond this is one, but for rounding


@dataclass(frozen=True)
class Family:
    """The tests that are corrected together: some contrasts, on every outcome."""

    regressors: Regressors
    units: Units
    contrasts: Floats  # (c, q)
    n_permutations: int  # with none, every corrected p-value is NaN
    seed: int

    def of_components(self, variances: Floats, bias: Floats | float) -> tuple[Estimates, Floats]:
        """Gamma regressions of (m, n) variances: (m, c) estimates and corrected p-values.

        `bias` is that of each subject's log variance, from `log_bias`.
        """
        estimates = self._estimate(variances, Sandwich)
        # Flips need errors that are about symmetric, as those of the logarithm are.
        return estimates, self._correct([np.log(variances) - bias], estimates.p_value, SERIAL)

    def of_edges(
        self, covariances: Floats, measure: Measure, workers: Workers
    ) -> tuple[Estimates, Floats]:
        """The same for least squares on each entry above the diagonal, row by row.

        Subjects weigh the same, as is usual for edges. An edge that never varies gets NaN.
        """
        return self.of_outcomes(self._gather(covariances, measure, workers), workers)

    def of_outcomes(self, blocks: list[Floats], workers: Workers) -> tuple[Estimates, Floats]:
        """The same for least squares on blocks of (m, n) outcomes. One of zeros gets NaN."""
        plain = self._plain
        fits = workers.map(plain._estimate, blocks, LinearSandwich, label="Regressing edges")
        arrays = np.concatenate(list(fits), axis=1)
        arrays[:, ~np.concatenate([block.any(axis=1) for block in blocks])] = np.nan
        estimates = Estimates(*arrays)
        return estimates, plain._correct(blocks, estimates.p_value, workers)

    def of_subnetworks(
        self, covariances: Floats, measure: Measure, threshold: float, workers: Workers
    ) -> Subnetworks:
        """The network-based statistic on the same edges, for a threshold on the ordinary |t|."""
        (n, p, _), design = covariances.shape, self.regressors
        df = n - design.levels.count - design.n_tested - design.adjusted.shape[1]
        blocks, pairs = self._gather(covariances, measure, workers), np.array(np.triu_indices(p, 1))
        return Subnetworks.of(self._plain._flips(blocks), blocks, pairs, threshold, df)

    def slope_weights(self) -> Floats:
        """(c, n) weights, whose product with any outcome gives its estimates by least squares."""
        design = self._plain.regressors
        return LinearSandwich(design.weights[None], design, self.units).weights(self.contrasts)

    @cached_property
    def _plain(self) -> "Family":
        n = len(self.regressors.weights)
        return replace(self, regressors=replace(self.regressors, weights=np.full(n, 1 / n)))

    def _gather(self, covariances: Floats, measure: Measure, workers: Workers) -> list[Floats]:
        n, p, _ = covariances.shape
        pairs = np.array(np.triu_indices(p, 1))
        size = max(_FEWEST_EDGES, _BLOCK_ENTRIES // max(n, self.n_permutations))
        parts = np.array_split(pairs, -(-pairs.shape[1] // size), axis=1)
        return list(workers.map(_edges, parts, covariances, measure, label="Gathering edges"))

    def _flips(self, blocks: list[Floats]) -> Flips:
        return Flips.draw(
            blocks, self.regressors, self.units, self.contrasts, self.n_permutations, self.seed
        )

    def _estimate(self, outcomes: Floats, regression: type[Sandwich]) -> Estimates:
        fitted = regression(outcomes, self.regressors, self.units)
        return Estimates.wald(*fitted.contrasts(self.contrasts))

    def _correct(self, blocks: list[Floats], raw: Floats, workers: Workers) -> Floats:
        if not self.n_permutations:
            return np.full_like(raw, np.nan)
        flips = self._flips(blocks)
        parts = workers.map(flips.statistics, blocks, label="Correcting for the family")
        observed, largest = zip(*parts, strict=True)
        return family_wise(np.vstack(observed), np.max(largest, axis=0), raw)


def log_bias(lengths: Floats | None, rescaled: bool) -> Floats | float:
    """E log s - log σ² for Gaussian scans, without which short ones would look quieter.

    Centring takes a share 1 / T of a scan's variance, unless the matrix was `rescaled` since.
    """
    if lengths is None:
        return 0.0
    free = np.maximum(lengths - 1, 1)
    return digamma(free / 2) - np.log((free if rescaled else lengths) / 2)


def _edges(pairs: Ints, covariances: Floats, measure: Measure) -> Floats:
    """(m, n) covariances, or Fisher's z of the correlations, at (2, m) pairs; 0 if constant."""
    rows, columns = pairs
    flat = covariances.reshape(len(covariances), -1)
    edges = flat.take(rows * covariances.shape[1] + columns, axis=1)
    if measure == "correlation":
        scales = np.einsum("ijj->ij", covariances) ** -0.5
        edges *= scales.take(rows, axis=1) * scales.take(columns, axis=1)
        edges = np.arctanh(edges.clip(-_PERFECT, _PERFECT))
    edges[:, np.ptp(edges, axis=0) <= _CONSTANT * np.abs(edges[0])] = 0
    return np.ascontiguousarray(edges.T)
