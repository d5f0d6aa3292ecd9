"""Score each part of a sample along directions that were found on the other parts.

Choosing among a refit's components by their likeness to the reported one lets the held-out subjects
back in, since they helped to choose that one. So only the components that pass the test are
matched, and the others keep their order. One that runs against the reported effect is turned round.
"""

from typing import NamedTuple

import numpy as np

from capreg.analysis.analysis import Analysis
from capreg.arrays import Bools, Floats
from capreg.errors import InputError
from capreg.inference import refits
from capreg.inference.permutation import LEVEL
from capreg.inference.units import stream
from capreg.parallel import one_blas_thread
from capreg.solver.gamma import floored
from capreg.solver.regressors import Batch

_N_FOLDS = 10
_FEW_PERMUTATIONS = 99


class Crossed(NamedTuple):
    """The components of b refits, in the order of the k reported ones."""

    directions: Floats  # (b, k, p)
    signs: Floats  # (b, k): -1 where the refit's own subjects show the opposite effect
    similarity: Floats  # (b, k): the correlation of its signal with the reported component's


def cross(analysis: Analysis, training: Floats, label: str) -> Crossed:
    """Search again under each row of (b, n) factors on the weights."""
    problem, reported = analysis.problem, analysis.components.directions
    k, n_real, pooled = len(reported), _count_real(analysis), problem.pooling[1]
    factors = training * problem.trust
    found = refits.search(problem, factors, max(k, n_real), analysis.workers, label)
    matched = refits.match(found[:, :n_real], reported[:n_real], pooled)
    directions = np.hstack([matched, found[:, n_real:k]])
    images = directions @ pooled
    sizes = np.vecdot(images, directions) * np.vecdot(reported @ pooled, reported)

    whole = problem.regressors.batch
    trends = _trends(whole.reweighted(training), problem.raw.variances(directions))
    target = _trends(whole, problem.raw.variances(reported)[None])
    agreement = np.vecdot(trends, target * whole.weights * training[:, None])
    signs = np.where(agreement < 0, -1.0, 1.0)
    return Crossed(directions, signs, np.abs(np.vecdot(images, reported)) / np.sqrt(sizes))


@one_blas_thread()
def held_out_scores(analysis: Analysis) -> Floats:
    """(k, n) log variances, with every fold's directions scaled to the reported mean score."""
    if why := analysis.why_unsplit("held-out scores"):
        raise InputError(why)
    training = ten_folds(analysis)
    crossed = cross(analysis, training.astype(float), "Held-out scores")
    scores = np.log(floored(analysis.observed.variances(crossed.directions)))
    # What the adjusted terms explain, such as the scale of a site, is not turned round.
    scores += (crossed.signs[..., None] - 1) * analysis.problem.regressors.batch.residuals(scores)
    scores += (np.log(analysis.components.variances) - scores).mean(axis=-1, keepdims=True)
    return np.take_along_axis(scores, training.argmin(axis=0)[None, None], axis=0)[0]


def ten_folds(analysis: Analysis) -> Bools:
    """(10, n) the subjects that are trained on when each fold is held out."""
    folds = analysis.units.folds(stream(analysis.options.seed, _N_FOLDS), _N_FOLDS)
    return folds != np.arange(_N_FOLDS)[:, None]


def draws_of(analysis: Analysis) -> tuple[int, int]:
    """The permutations and the seed that decide which components are real."""
    return analysis.options.n_permutations or _FEW_PERMUTATIONS, analysis.options.seed


def _count_real(analysis: Analysis) -> int:
    """How many components pass the test, of the reported ones and one more."""
    most = min(len(analysis.components.directions) + 1, analysis.problem.span.rank)
    draws = draws_of(analysis)
    return next((i for i in range(most) if analysis.test(i, *draws).p_value > LEVEL), most)


def _trends(batch: Batch, variances: Floats) -> Floats:
    """What each design's tested columns predict of (b, k, n) log variances."""
    return batch.trends(np.log(floored(variances)))
