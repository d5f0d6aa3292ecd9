"""The methods that CAP is compared with, on the same cohort, table and formula."""

from typing import TYPE_CHECKING, Any, Literal

from capreg.data.cohort import Cohort
from capreg.data.streams import StreamedCohort
from capreg.data.study import prepare
from capreg.errors import InputError
from capreg.inference.baselines import Measure
from capreg.parallel import Workers
from capreg.present import comparison
from capreg.result.baselines import NO_EDGES, ComponentResult, EdgeResult
from capreg.result.options import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ComponentFit", "EdgeFit", "common_pca", "edgewise", "pca"]


class ComponentFit(ComponentResult):
    """The result of `pca` or `common_pca`: `effects`, `directions`, `scores` and `explained`."""

    def summary(self) -> str:
        """What was understood and what was found, with the strongest effects."""
        return comparison.summarise(self)


class EdgeFit(EdgeResult):
    """The result of `edgewise`: `effects`, and any of its columns as a `matrix`."""

    def summary(self) -> str:
        """What was understood and what was found, with the strongest effects."""
        return comparison.summarise(self)

    def plot(self, term: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """A term's t statistics: all below the diagonal, and the significant ones above it."""
        from capreg.present.plots import edges

        return edges.matrix(self, term, ax)


def pca(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    rank: int | None = None,
    n_permutations: int = 999,
    seed: int = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> ComponentFit:
    """Regress the log variance of each principal component of the pooled covariance.

    Parameters
    ----------
    cohort, table, formula, seed, n_jobs
        As for `capreg.fit`.
    rank : int, optional
        Keep only this many leading components.
    n_permutations : int
        For the family-wise correction. With 0 there is none.
    **options
        Those of `capreg.fit` that define the study: `adjust`, `adjust_model`, `cluster`, `within`,
        `standardize`, `id_column`, `visit_column`, `missing` and `na_values`.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> effects = capreg.baselines.pca(study.cohort, study.table, "age", adjust="site").effects
    >>> effects.query("p_fwe <= 0.05")["estimate"].round(2).tolist()
    [0.02]
    """
    settings, workers = _settings(n_permutations, seed, "cap", rank), Workers(n_jobs)
    study = prepare(cohort, table, formula, rank=rank, workers=workers, **options)
    return ComponentFit.of(study, settings, workers)


def common_pca(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    rank: int | None = None,
    n_permutations: int = 999,
    seed: int = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> ComponentFit:
    """Regress the log variance of each of Flury's (1984) common principal components.

    The arguments are those of `pca`. Subjects are weighted by scan length. The components lie in
    the leading `rank` dimensions of the pooled covariance, by default at most 120. If any matrix is
    singular there, they are found on shrunk matrices, and the summary says so.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> capreg.baselines.common_pca(study.cohort, study.table, "age + sex")
    <Common PCA: 10 regressions on age, sex[T.M]>
    """
    settings, workers = _settings(n_permutations, seed, "common", rank), Workers(n_jobs)
    study = prepare(cohort, table, formula, rank=rank, workers=workers, **options)
    return ComponentFit.of(study, settings, workers)


def edgewise(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    measure: Measure = "correlation",
    n_permutations: int = 999,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> EdgeFit:
    """Regress every pair of regions by least squares, with sandwich errors.

    Parameters
    ----------
    measure : {"correlation", "covariance"}
        What is regressed: Fisher's z of the correlation, or the covariance.
    cohort, table, formula, n_permutations, seed, n_jobs, progress, **options
        As for `pca` and `capreg.fit`.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> edges = capreg.baselines.edgewise(study.cohort, study.table, "age", adjust="site")
    >>> len(edges.effects), edges.matrix("age", "p_fwe").shape
    (45, (10, 10))
    """
    settings, workers = _settings(n_permutations, seed), Workers(n_jobs, progress)
    if isinstance(cohort, StreamedCohort):
        raise InputError(NO_EDGES)
    if measure == "correlation" and options.get("standardize") is None:
        options["standardize"] = "none"  # mixed scales do correlations no harm
    return EdgeFit.of(prepare(cohort, table, formula, **options), measure, settings, workers)


def _settings(
    n_permutations: int,
    seed: int,
    method: Literal["cap", "common"] = "cap",
    rank: int | None = None,
) -> Options:
    return Options(1, method=method, rank=rank, n_permutations=n_permutations, seed=seed)
