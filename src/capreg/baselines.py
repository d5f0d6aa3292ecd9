"""The methods that CAP is compared with, on the same cohort, table and formula.

They allow for clusters and confounding as `capreg.fit` does, and their errors are sandwich errors.
`p_fwe` controls the family-wise error over all the rows of a result, by comparing each with the
largest statistic that sign flips give (max-T). `p_fdr` is Benjamini and Hochberg's, over the edges
of one term. Edgewise regression weighs all subjects the same.
"""

from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any, get_args

from capreg.analysis.detrending import detrend
from capreg.cohort.cohort import Cohort
from capreg.inference.family import Measure
from capreg.kinds import Kind, choice
from capreg.options import Options, Stage, takes
from capreg.present import comparison
from capreg.result.outcomes import (
    THRESHOLD,
    Baseline,
    ComponentResult,
    EdgeResult,
    PairResult,
    SubnetworkResult,
)
from capreg.study.preparing import prepare
from capreg.study.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ComponentFit", "EdgeFit", "SubnetworkFit", "common_pca", "edgewise", "nbs", "pca"]

_EDGES = Stage.STUDY | Stage.INFERENCE | Stage.RUNNING
_COMPONENTS = _EDGES | Stage.RANK
_POSITIVE = Kind("a positive number", lambda x: isinstance(x, Real) and 0 < float(x) < inf)


class _Summarised(Baseline):
    def summary(self) -> str:
        """Describe the result in words and short tables.

        Returns
        -------
        str
            What was understood from the input, what was found, and the strongest effects.
        """
        return comparison.summarise(self)


class _Plotted(PairResult):
    def plot(self, term: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the t statistics of a term as a matrix.

        Every edge is drawn below the diagonal. Above it are the edges that pass the family-wise
        correction, or that belong to a subnetwork which does.

        Parameters
        ----------
        term : str, optional
            The term or contrast to draw. The default is the first.
        ax : Axes, optional
            The axes to draw on. The default is a new figure.

        Returns
        -------
        Axes
            The axes that were drawn on.
        """
        from capreg.present.plots import edges

        return edges.matrix(self, term, ax)


class ComponentFit(ComponentResult, _Summarised):
    """The result of `pca` or `common_pca`.

    Attributes
    ----------
    effects : DataFrame
        The effect of each term on the log variance of each component, with its p-values.
    directions : DataFrame
        The weight of each region in each component.
    scores : DataFrame
        The log variance of each subject along each component.
    explained : Series
        The share of the pooled variance that each component holds.
    """


class EdgeFit(EdgeResult, _Summarised, _Plotted):
    """The result of `edgewise`.

    Attributes
    ----------
    effects : DataFrame
        The effect of each term on each edge. `p_value` is not corrected, `p_fdr` controls the
        false discovery rate within a term, and `p_fwe` the family-wise error over all rows.
    """


class SubnetworkFit(SubnetworkResult, _Summarised, _Plotted):
    """The result of `nbs`. Its `subnetworks` are what the method tests.

    Attributes
    ----------
    effects : DataFrame
        A row for each edge and term, with its `t`, the number of its `subnetwork` and that
        subnetwork's `p_fwe`. An edge below the threshold has no number, and a `p_fwe` of 1.
    threshold : float
        The size of t that an edge had to pass.
    """


@takes(_COMPONENTS)
def pca(cohort: Cohort, table: Any, formula: str | None = None, **options: Any) -> ComponentFit:
    """Model the log variance of each principal component of the pooled covariance.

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
    return ComponentFit.of(_study(cohort, table, checked), checked, is_common=False)


@takes(_COMPONENTS)
def common_pca(
    cohort: Cohort, table: Any, formula: str | None = None, **options: Any
) -> ComponentFit:
    """Model the log variance of each of Flury's (1984) common principal components.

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

    Notes
    -----
    Subjects are weighted by scan length. The criterion has no minimum if a matrix is singular, so
    the matrices are then shrunk by 0.1 towards a multiple of the identity, which moves no
    eigenvector. Scores use the matrices as given.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> capreg.baselines.common_pca(study.cohort, study.table, "age + sex")
    <Common PCA: 10 regressions on age, sex[T.M]>
    """
    checked = Options.of(_COMPONENTS, {"formula": formula, **options})
    return ComponentFit.of(_study(cohort, table, checked), checked, is_common=True)


@takes(_EDGES)
def edgewise(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    measure: Measure = "correlation",
    **options: Any,
) -> EdgeFit:
    """Model every pair of regions, called an edge, by least squares with sandwich errors.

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
    return EdgeFit.of(*_edge_study(cohort, table, formula, measure, options), measure)


@takes(_EDGES)
def nbs(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    threshold: float = THRESHOLD,
    measure: Measure = "correlation",
    **options: Any,
) -> SubnetworkFit:
    """Find connected sets of edges that follow a term, by the network-based statistic.

    The edges whose t statistic passes the threshold, in either direction, are joined into
    subnetworks wherever they share a region. Each subnetwork's number of edges is compared with
    the largest that sign flips of the covariates give (Zalesky, Fornito and Bullmore 2010).

    Parameters
    ----------
    cohort, table, formula : Cohort, table and str
        The scans, their covariates and the terms to test, as for `capreg.fit`.
    threshold : float, default 3.1
        The size that an edge's ordinary t statistic must pass. Choose it before seeing any result.
    measure : {"correlation", "covariance"}
        What is regressed: Fisher's z of the correlation, or the covariance.
    **options

    Returns
    -------
    SubnetworkFit
        The subnetworks with their family-wise p-values, and the edges that belong to each.

    Notes
    -----
    A p-value belongs to a whole subnetwork, and says nothing of any one edge in it. A lower
    threshold favours wide, weak effects, and `--compare` always uses the default. For two groups,
    the subnetworks are those of bctpy's `nbs_bct` on Fisher's z. The p-values differ a little,
    since bctpy shuffles the group labels.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> found = capreg.baselines.nbs(study.cohort, study.table, "age", adjust="site")
    >>> found.subnetworks.query("p_fwe <= 0.05")["term"].tolist()
    ['age']
    """
    threshold = _POSITIVE.check("threshold", threshold)
    study, checked = _edge_study(cohort, table, formula, measure, options)
    return SubnetworkFit.of(study, checked, measure, threshold)


def _study(cohort: Cohort, table: Any, options: Options) -> Study:
    """The study as a fit would test it."""
    return detrend(prepare(cohort, table, options), options)


def _edge_study(
    cohort: Cohort, table: Any, formula: str | None, measure: Measure, options: dict[str, Any]
) -> tuple[Study, Options]:
    choice(*get_args(Measure)).check("measure", measure)
    if measure == "correlation" and options.get("standardize") is None:
        options["standardize"] = "none"  # mixed scales do correlations no harm
    checked = Options.of(_EDGES, {"formula": formula, **options})
    return _study(cohort, table, checked), checked
