"""The methods that CAP is compared with, on the same cohort, table and formula."""

from typing import TYPE_CHECKING, Any, get_args

from capreg.cohort.cohort import Cohort
from capreg.inference.family import Measure
from capreg.kinds import choice
from capreg.options import Options, Stage, takes
from capreg.present import comparison
from capreg.result.outcomes import ComponentResult, EdgeResult
from capreg.study.study import prepare

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ComponentFit", "EdgeFit", "common_pca", "edgewise", "pca"]

_EDGES = Stage.STUDY | Stage.INFERENCE | Stage.RUNNING
_COMPONENTS = _EDGES | Stage.RANK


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


@takes(_COMPONENTS)
def pca(cohort: Cohort, table: Any, formula: str | None = None, **options: Any) -> ComponentFit:
    """Regress the log variance of each principal component of the pooled covariance.

    Parameters
    ----------
    cohort, table, formula : Cohort, table and str
        The scans, their covariates and the terms to test, as for `capreg.fit`.
    **options

    Returns
    -------
    ComponentFit
        The components, and their effects with family-wise p-values.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> effects = capreg.baselines.pca(study.cohort, study.table, "age", adjust="site").effects
    >>> effects.query("p_fwe <= 0.05")["estimate"].round(2).tolist()
    [0.02]
    """
    checked = Options.of(_COMPONENTS, {"formula": formula, **options})
    return ComponentFit.of(prepare(cohort, table, checked), checked, is_common=False)


@takes(_COMPONENTS)
def common_pca(
    cohort: Cohort, table: Any, formula: str | None = None, **options: Any
) -> ComponentFit:
    """Regress the log variance of each of Flury's (1984) common principal components.

    These are the orthogonal axes that come nearest to making every subject's matrix diagonal. They
    lie in the leading `rank` dimensions of the pooled covariance, by default at most 120. If any
    matrix is singular there, they are found on shrunk matrices, and the summary says so.

    Parameters
    ----------
    cohort, table, formula : Cohort, table and str
        The scans, their covariates and the terms to test, as for `capreg.fit`.
    **options

    Returns
    -------
    ComponentFit
        The components, and their effects with family-wise p-values.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> capreg.baselines.common_pca(study.cohort, study.table, "age + sex")
    <Common PCA: 10 regressions on age, sex[T.M]>
    """
    checked = Options.of(_COMPONENTS, {"formula": formula, **options})
    return ComponentFit.of(prepare(cohort, table, checked), checked, is_common=True)


@takes(_EDGES)
def edgewise(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    measure: Measure = "correlation",
    **options: Any,
) -> EdgeFit:
    """Regress every pair of regions, called an edge, by least squares with sandwich errors.

    Parameters
    ----------
    cohort, table, formula : Cohort, table and str
        The scans, their covariates and the terms to test, as for `capreg.fit`.
    measure : {"correlation", "covariance"}
        What is regressed: Fisher's z of the correlation, or the covariance.
    **options

    Returns
    -------
    EdgeFit
        The effects on every edge, with family-wise and false-discovery p-values.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> edges = capreg.baselines.edgewise(study.cohort, study.table, "age", adjust="site")
    >>> len(edges.effects), edges.matrix("age", "p_fwe").shape
    (45, (10, 10))
    """
    choice(*get_args(Measure)).check("measure", measure)
    if measure == "correlation" and options.get("standardize") is None:
        options["standardize"] = "none"  # mixed scales do correlations no harm
    checked = Options.of(_EDGES, {"formula": formula, **options})
    return EdgeFit.of(prepare(cohort, table, checked), checked, measure)
