"""How large is an effect? Estimate it on subjects that the direction has not seen.

Units are dealt into five folds. Each of the last three is scored along directions found on the
folds before it. Ordinary cross-fitting, which trains on later folds too, makes the folds depend on
each other and its intervals too short.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from capreg.arrays import Floats, Ints
from capreg.inference import refits
from capreg.inference.sandwich import Estimates, Sandwich
from capreg.inference.units import Units, stream
from capreg.parallel import Workers
from capreg.solver.gamma import floored
from capreg.solver.problem import Problem
from capreg.solver.regressors import Regressors
from capreg.solver.vectors import unit

N_FOLDS = 5
N_SHUFFLES = 6
MOST_DEALS = 8  # of that many shuffles each
MIN_UNITS = 20
_STEADY = 3  # standard errors of a mean over shuffles
_SCORED = np.arange(2, N_FOLDS)


@dataclass(frozen=True)
class HeldOut:
    """Each subject's variance along directions found without it, in each shuffle."""

    folds: Ints  # (shuffles, n)
    variances: Floats  # (shuffles, k, n), meaningful in the scored folds

    def regressions(
        self, regressors: Regressors, units: Units, kind: type[Sandwich] = Sandwich
    ) -> list[Sandwich]:
        """One for each shuffle. Each fold has its own direction, and so its own intercept."""
        sandwiches = []
        for folds, variances in zip(self.folds, self.variances, strict=True):
            kept = np.flatnonzero(folds >= _SCORED[0])
            adjusted = np.hstack([regressors.adjusted, folds[:, None] == _SCORED])
            scored = replace(regressors, adjusted=adjusted).select(kept)
            sandwiches.append(kind(variances[:, kept], scored, units.select(kept)))
        return sandwiches


def can_split(regressors: Regressors, units: Units) -> bool:
    """Whether the two folds that are only trained on can support the tested terms."""
    return units.count >= MIN_UNITS and 0.4 * len(units.strata) >= 2 * (regressors.n_tested + 1)


def hold_out(
    problems: Sequence[Problem],
    reported: Floats,
    units: Units,
    seed: int,
    workers: Workers,
    deal: int = 0,
) -> HeldOut:
    """Score the later folds along the directions that match the (k, p) `reported` ones.

    With several problems, each fold uses the one that did best on the folds before it. Each
    `deal` gives other shuffles.
    """
    folds = _deal(units, seed, deal)
    choices = np.zeros((N_SHUFFLES, len(_SCORED)), int)
    if len(problems) > 1:
        record = np.cumsum([_validate(problem, folds, workers) for problem in problems], axis=-1)
        choices = record.argmax(axis=0)[:, _SCORED - 2]
    training = _training(problems[0], folds, _SCORED)
    directions = np.empty((*choices.shape, *reported.shape))
    for choice in np.unique(choices):
        chosen = choices == choice
        directions[chosen] = refits.refit(
            problems[choice], training[chosen], reported, workers, "Held-out effects"
        )
    by_fold = problems[0].outcomes(directions)  # (shuffles, scored, k, n)
    own_fold = np.maximum(folds - _SCORED[0], 0)[:, None, None]
    return HeldOut(folds, np.take_along_axis(by_fold, own_fold, axis=1)[:, 0])


def is_steady(sandwiches: list[Sandwich], contrasts: Floats) -> bool:
    """Whether other shuffles would agree with these on which intervals exclude zero."""
    estimates, errors, df = np.transpose([x.contrasts(contrasts) for x in sandwiches], (1, 0, 2, 3))
    margins = np.abs(estimates.mean(axis=0)) - (stdtrit(df, 0.975) * errors).mean(axis=0)
    return not (np.abs(margins) < _STEADY * estimates.std(axis=0) / np.sqrt(len(estimates))).any()


def widen(held_out: Estimates, in_sample: Estimates) -> Estimates:
    """Held-out estimates whose intervals reach the effect along the true direction.

    A direction is found imperfectly. That inflates an effect in sample and shrinks it in held-out
    subjects, so the truth lies between them. The interval therefore takes in the in-sample one.
    """
    return held_out._replace(
        ci_low=np.minimum(held_out.ci_low, in_sample.ci_low),
        ci_high=np.maximum(held_out.ci_high, in_sample.ci_high),
    )


def best_problem(problems: Sequence[Problem], units: Units, seed: int, workers: Workers) -> int:
    """Which problem's first component best follows the covariates in held-out subjects."""
    folds = _deal(units, seed)
    # The larger training sets are the ones most like the whole sample.
    scores = [_validate(problem, folds, workers)[:, -2:].mean() for problem in problems]
    return int(np.argmax(scores))


def _deal(units: Units, seed: int, deal: int = 0) -> Ints:
    rng = stream(seed, N_FOLDS, deal, 0) if deal else stream(seed)
    return np.array([units.folds(rng, N_FOLDS) for _ in range(N_SHUFFLES)])


def _training(problem: Problem, folds: Ints, scored: Ints) -> Floats:
    """(shuffles, scored, n) factors on the weights: the earlier folds, with outliers muted."""
    return (folds[:, None] < scored[:, None]) * problem.trust


def _validate(problem: Problem, folds: Ints, workers: Workers) -> Floats:
    """(shuffles, folds - 1) correlations of predicted with held-out log variance, from fold 1."""
    scored = np.arange(1, N_FOLDS)
    training = _training(problem, folds, scored).reshape(-1, folds.shape[1])
    directions = refits.search(problem, training, 1, workers, "Choosing the shrinkage")
    logs = np.log(floored(problem.raw.variances(directions)))  # (b, 1, n)
    batch = problem.regressors.batch
    predicted = batch.reweighted(training).trends(logs)
    # The adjusted terms are removed over the whole sample, which a small fold could not support.
    residuals = batch.with_tested(logs).tested
    weights = batch.weights[0] * (folds[:, None] == scored[:, None]).reshape(training.shape)
    x, y = (
        unit(batch.levels.centre(values, weights[:, None])[:, 0] * np.sqrt(weights))
        for values in (predicted, residuals)
    )
    return np.vecdot(x, y).reshape(len(folds), -1)
