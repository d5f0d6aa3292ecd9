"""Family-wise error over many regressions on one design, by the largest statistic of each draw.

The statistic is a contrast's score, over a standard error that takes the unit as the sample. A draw
flips the signs of the contrast's column by unit, and removes the other columns from it again.

Flips leave each unit with its own scatter, but they need residuals that are unrelated to the score.
Those of plain least squares are not: where a small group scatters more, its chance difference leaks
into the intercept, and a 5% test rejects over 10%. So the null model is fitted with each subject
weighted by its precision, as judged from all outcomes together. That does not change the score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space

from capreg.arrays import Floats
from capreg.inference.permutation import TIE
from capreg.inference.units import Units, stream
from capreg.solver.groups import ratio
from capreg.solver.regressors import Batch, Regressors
from capreg.solver.vectors import lengths, unit

_PRIOR = 2  # each subject's scatter starts from that of this many typical outcomes


@dataclass(frozen=True)
class Flips:
    """For each of c contrasts: its null model, and its column as observed and in each draw."""

    plain: list[Batch]  # with the regressors' own weights
    nulls: list[Batch]  # with the subjects' precisions as weights
    observed: list[Floats]  # each (n,), times the weights
    flipped: list[Floats]  # each (draws, n), likewise
    units: Units

    @classmethod
    def draw(
        cls,
        outcomes: Sequence[Floats],
        regressors: Regressors,
        units: Units,
        contrasts: Floats,
        n_draws: int,
        seed: int,
    ) -> "Flips":
        """For blocks of (m, n) outcomes. The (c, q) contrasts share their signs."""
        signs = units.signs(stream(seed), n_draws)[:, None]
        precisions, weights = _precisions(outcomes, regressors.batch), regressors.weights
        plain, nulls, observed, flipped = [], [], [], []
        for contrast in contrasts:
            model = _isolate(regressors, contrast)
            draws = model.batch.with_tested(model.batch.tested * signs)
            plain.append(model.batch)
            nulls.append(replace(model, weights=precisions).batch)
            column = model.batch.tested[0, 0] * weights  # made orthonormal, with either sign
            observed.append(column * np.sign(column @ model.tested[:, 0]))
            flipped.append((draws.tested[:, 0] * weights).astype(np.float32))
        return cls(plain, nulls, observed, flipped, units)

    def statistics(self, outcomes: Floats) -> tuple[Floats, Floats]:
        """The (m, c) observed statistics of (m, n) outcomes, and the (draws,) largest of all."""
        statistics, largest = [], []
        for null, observed, flipped in zip(self.nulls, self.observed, self.flipped, strict=True):
            residuals = _residuals(outcomes, null.adjusted[0], null)
            residuals = ratio(residuals, lengths(self.units.sum(residuals * observed)))
            statistics.append(np.abs(residuals @ observed))
            scores = flipped @ residuals.astype(np.float32).T
            largest.append(np.abs(scores, out=scores).max(axis=1))
        return np.column_stack(statistics), np.max(largest, axis=0)

    def correlators(self, outcomes: Sequence[Floats]) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each contrast: (m, n) residuals, and its (n,) observed and (draws, n) flipped column.

        All have length one, so that where subjects weigh the same, their products are the partial
        correlations behind the ordinary t statistic.
        """
        for model, observed, flipped in zip(self.plain, self.observed, self.flipped, strict=True):
            blocks = [unit(_residuals(block, model.adjusted[0], model)) for block in outcomes]
            yield np.vstack(blocks), unit(observed), unit(flipped)


def family_wise(observed: Floats, largest: Floats, raw: Floats) -> Floats:
    """Corrected p-values, which are never below the `raw` ones, and are NaN where those are."""
    reached = len(largest) - np.searchsorted(np.sort(largest), observed * (1 - TIE))
    return np.maximum((1 + reached) / (1 + len(largest)), raw)


def _precisions(outcomes: Sequence[Floats], design: Batch) -> Floats:
    """(n,) weights that sum to one: the inverse of each subject's share of the residuals."""
    columns = design.full.columns[0]
    shares = sum(np.square(unit(_residuals(x, columns, design))).sum(axis=0) for x in outcomes)
    inverses = 1 / (shares + _PRIOR / columns.shape[1])
    return inverses / inverses.sum()


def _residuals(outcomes: Floats, columns: Floats, design: Batch) -> Floats:
    """Of (m, n) outcomes on a design's levels, and on (k, n) of its orthonormal columns."""
    centred = design.levels.centre(outcomes, design.weights[0])
    return centred - centred @ (columns * design.weights[0]).T @ columns


def _isolate(regressors: Regressors, contrast: Floats) -> Regressors:
    """The same model, recoded so that its one tested slope is the (q,) contrast."""
    scales = regressors.tested.std(axis=0)
    tested, contrast = regressors.tested / scales, contrast / scales
    adjusted = np.hstack([regressors.adjusted, tested @ null_space(contrast[None])])
    return replace(regressors, tested=tested @ contrast[:, None], adjusted=adjusted)
