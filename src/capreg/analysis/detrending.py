"""Scale out strong main effects before an interaction or a curve is tested given them.

Effects that add on the log variance of a source do not add on that of a mixture, nor on a
correlation. A test of what is added to them would find that failure to add. So the sources that the
adjusted terms move are found first, and each scan's sources are scaled back by their fitted effect.
"""

from dataclasses import replace

import numpy as np

from capreg.analysis.posing import regressors_of, robust_problem
from capreg.arrays import Bools, Floats, slices
from capreg.memory import require_matrices
from capreg.messages import count
from capreg.options import Options
from capreg.parallel import one_blas_thread
from capreg.solver.gamma import floored
from capreg.solver.robust.problem import RobustProblem
from capreg.study.study import Study

_STRONG = 3  # standard deviations above chance
_MOST_SOURCES = 10
_AT_ONCE = 100_000  # entries


@one_blas_thread()
def detrend(study: Study, options: Options, shared: RobustProblem | None = None) -> Study:
    """The study with its `detrended` matrices. `shared` is any robust problem on its own ones."""
    design, q = study.design, len(study.design.terms)
    tested = set().union(*design.uses[:q])
    n_literal = len(design.encoder.literal_terms)
    mains = [j for j, used in enumerate(design.uses[q : q + n_literal]) if used & tested]
    if not mains or design.encoder.adjust_model == "literal" or options.is_published:
        return study
    regressors = regressors_of(study)
    others = [j for j, used in enumerate(design.uses[q:]) if not used & tested]
    model = replace(
        regressors,
        tested=design.adjusted[:, mains],
        adjusted=design.adjusted[:, others],
        factor=None,
    )
    problem = replace(shared or robust_problem(study, options), regressors=model)
    if not (n_sources := count_strong(problem)):
        return study
    note = (
        f"The adjusted main effects on {count(n_sources, 'source')} were scaled out of each scan "
        "before testing what adds to them."
    )
    detrended = scale_out(problem.covariances, problem, n_sources)
    return replace(study, detrended=detrended, decisions=(*study.decisions, note))


def count_strong(problem: RobustProblem) -> int:
    """How many of a problem's components stand well above chance."""
    most = min(_MOST_SOURCES, problem.span.rank - 1)
    sizes = (
        problem.search.statistics(problem.batch, problem.vectors(i))[0, 0] for i in range(most)
    )
    return next((index for index, size in enumerate(sizes) if not size > _STRONG), most)


def scale_out(
    covariances: Floats, problem: RobustProblem, n_sources: int, regions: Bools | None = None
) -> Floats:
    """T S T' for each scan, where T = I + Σ (exp(-η/2) - 1) aγ' for the sources' patterns a.

    The problem may be that of only some `regions` of these matrices.
    """
    model, directions = problem.regressors, problem.vectors(n_sources) @ problem.basis.T
    patterns = directions @ problem.pooling[1]
    variances = floored(problem.raw.variances(directions))
    # A change in gain multiplies the whole matrix, which does add. It is left where it is.
    gains = floored(problem.raw.traces(problem.basis @ problem.basis.T) - variances.sum(axis=0))
    slopes = model.coefficients(np.vstack([variances, gains]))[0, :, 1 : 1 + model.n_tested]
    fitted = (model.tested - model.weights @ model.tested) @ (slopes[:-1] - slopes[-1]).T
    if regions is not None:
        directions, patterns = np.array([directions, patterns]) @ np.eye(len(regions))[regions]
    require_matrices(*covariances.shape[:2])
    result = np.empty_like(covariances)

    def scale(part: slice) -> None:
        changes = patterns.T * np.expm1(-fitted[part, None] / 2)  # (m, p, k)
        images = directions @ covariances[part]
        images += (images @ directions.T) @ changes.mT / 2
        left, right = np.hstack([changes.mT, images]), np.hstack([images, changes.mT])
        np.add(covariances[part], left.mT @ right, out=result[part])

    problem.workers.split(scale, slices(len(result), _AT_ONCE // covariances[0].size))
    return result
