"""`capreg.fit`, and the object that it returns."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from capreg.data.cohort import Cohort
from capreg.data.study import prepare
from capreg.errors import ConvergenceWarning
from capreg.output import write_file
from capreg.parallel import Workers
from capreg.present.sharing import shareable
from capreg.present.summary import summarise
from capreg.present.text import Summary
from capreg.result.analysis import Analysis
from capreg.result.options import Options
from capreg.result.result import Result
from capreg.result.saving import SavedModel, read_model
from capreg.solver.degenerate import REMEDIES
from capreg.solver.problem import Constraint, Orthogonality


class Fit(Result):
    """The result of `capreg.fit`: tables, inference, and their presentation."""

    def summary(self) -> str:
        """What was understood and what was found, with p-values and held-out effects."""
        return summarise(self)

    def report(
        self, path: str | Path = "report.html", *, atlas: Any = None, compare: bool = False
    ) -> Path:
        """Write the finding, its figures and the methods as one HTML file that needs no network.

        `atlas` adds brain maps: a table of the regions' x, y and z, or a NIfTI label image.
        `compare` adds what PCA, common PCA and edgewise regression find.
        """
        from capreg.present.atlas import Atlas
        from capreg.present.comparison import Comparison
        from capreg.present.report.sections import Report

        located = Atlas.of(atlas, self)
        report = Report(self, located, Comparison.of(self) if compare else None)
        return write_file(path, report.html().encode())

    def save(self, path: str | Path) -> Path:
        """Write the model and its findings for `capreg.load`, with no subject's data or id."""
        return shareable(self).save(path)

    def _repr_html_(self) -> str:
        from capreg.present.report.overview import notebook

        return notebook(self)

    def __repr__(self) -> str:
        n_subjects, regions = len(self.study.covariances), f"{len(self.regions)} {self.study.noun}s"
        return f"<Fit: {self.n_components} components, {n_subjects} scans, {regions}>"


def fit(
    cohort: Cohort,
    table: Any,
    formula: str | None = None,
    *,
    adjust: str | None = None,
    adjust_model: Literal["flexible", "literal"] = "flexible",
    n_components: int | Literal["auto", "dfd"] = "auto",
    max_components: int = 5,
    standardize: Literal["none", "correlation", "trace"] | None = None,
    constraint: Constraint = "pooled",
    orthogonality: Orthogonality = "uncorrelated",
    rank: int | None = None,
    shrinkage: float | Literal["cv"] = 0.0,
    method: Literal["cap", "common"] = "cap",
    id_column: str | None = None,
    visit_column: str | None = None,
    cluster: Any = None,
    within: bool = False,
    missing: Literal["drop-subjects", "drop-regions", "error"] | None = None,
    na_values: Any = None,
    n_permutations: int = 999,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Find the directions γ whose variance follows log(γ'Σ_iγ) = x_i'β.

    Parameters
    ----------
    cohort : Cohort
        From `capreg.read`, `Cohort.from_series` or `Cohort.from_covariances`.
    table : path, DataFrame or array
        The covariates. A cohort with ids is joined to it by id, and one without by position.
    formula : str, optional
        The terms to search for, such as ``"age * sex"``. The default is every column.
    adjust : str, optional
        Terms that are controlled for but not searched for, such as ``"site + motion"``.
    adjust_model : {"flexible", "literal"}
        Whether continuous adjusted terms become splines, with a slope in each large level of an
        adjusted factor.
    n_components : "auto", "dfd" or int
        "auto" keeps components while the permutation test passes at 0.05, and always shows one.
        "dfd" is the published rule.
    max_components : int
        The most that "auto" and "dfd" keep.
    standardize : {"none", "correlation", "trace"}, optional
        Unset acts as "none", but refuses subjects on very different scales.
    constraint : {"pooled", "mean", "identity"}
        The matrix H in γ'Hγ = 1.
    orthogonality : {"uncorrelated", "orthogonal"}
        Whether later components have γ_j'Hγ_k = 0, or γ_j'γ_k = 0 as published.
    rank : int, optional
        Search only the leading eigenvectors of the pooled covariance. Streamed series are always
        reduced so, by default to at most 50 dimensions.
    shrinkage : float or "cv"
        Search on matrices moved this fraction of the way to a multiple of the identity.
    method : {"cap", "common"}
        "common" is CAP-C, which chooses among the common principal components.
    id_column, visit_column : str, optional
        The table's columns of subjects and of visits, where they cannot be recognised.
    cluster : str, optional
        The column of people or families. The default is the subject, if any has several scans.
    within : bool
        Estimate change within a subject, by giving each a level of its own.
    missing : {"drop-subjects", "drop-regions", "error"}, optional
        What to do with constant or missing regions. The default drops those that affect over 5%
        of subjects, then the subjects still affected.
    na_values : optional
        Further values that mark a missing covariate, such as -9999.
    n_permutations : int
        For the test. With 0, the summary and the report skip all inference.
    seed : int
        Of the permutations and folds. The search itself is deterministic.
    n_jobs : int, optional
        Cores to use. The default is all, and results do not depend on it.
    progress : bool, optional
        Show progress bars. The default is to do so in a terminal or notebook.

    Raises
    ------
    InputError
        With the cause and the remedy, if the data or options cannot be used.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=["0.02 * age"])
    >>> fit = capreg.fit(study.cohort, study.table, "age + sex")
    >>> fit.coefficients.round(2).loc["age"].to_dict()
    {'C1': 0.02}
    """
    options = Options(
        n_components,
        max_components,
        method,
        constraint,
        orthogonality,
        rank,
        shrinkage,
        n_permutations,
        seed,
    )
    workers = Workers(n_jobs, progress)
    study = prepare(
        cohort,
        table,
        formula,
        adjust=adjust,
        adjust_model=adjust_model,
        standardize=standardize,
        id_column=id_column,
        missing=missing,
        na_values=na_values,
        cluster=cluster,
        visit_column=visit_column,
        within=within,
        rank=rank,
        workers=workers,
    )
    result = Fit.of(Analysis(study, options, workers))
    if not result.components.converged.all():
        names = ", ".join(result.converged.index[~result.converged])
        message = f"The search did not converge for {names}. {REMEDIES}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def load(path: str | Path) -> SavedModel:
    """Read a model that `Fit.save` or `capreg fit` wrote. Nothing in the file is run as code.

    Raises
    ------
    InputError
        If the file is damaged or from a newer capreg, or its formula calls other code.

    Examples
    --------
    >>> import capreg, tempfile
    >>> study = capreg.simulate()
    >>> fit = capreg.fit(study.cohort, study.table, "age")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model = capreg.load(fit.save(f"{folder}/model.npz"))
    >>> model.transform(study.cohort).equals(fit.transform(study.cohort))
    True
    """
    model = read_model(Path(path).expanduser())
    return replace(model, text=Summary(model.text))
