"""`capreg.svd`, and the object that it returns."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from capreg.analysis.coupling import CouplingAnalysis
from capreg.analysis.marks import marks_of
from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.errors import ConvergenceWarning
from capreg.options import Options, Stage, takes
from capreg.output import write_file
from capreg.present.coupling import Account
from capreg.present.sets import find_sets
from capreg.result.analysed import Analysed
from capreg.result.contrasts import Contrasts
from capreg.result.tables import by_component
from capreg.study.rows import snapshot


class Coupling(Analysed):
    """The result of `capreg.svd`. Its tables cover the regions of both sets, in the cohort's order.

    Each set's weights have unit length. The second set's have the sign that makes the mean
    correlation positive.
    """

    @property
    def scores(self) -> pd.DataFrame:
        """Fisher's z of the correlation between each component's two signals, in each scan."""
        return by_component(self.components.variances, self.study.subjects)

    @property
    def membership(self) -> pd.Series:
        """The set that each region belongs to, which is 1 or 2."""
        assert self.sets is not None
        return pd.Series(1 + self.sets[1], self.regions, name="set")

    @property
    def marks(self) -> Floats:
        """The digits of the scores by which `replicate` recognises the training scans."""
        return marks_of(self.components.variances[0])

    def effects(
        self, seed: int | None = None, *, contrasts: Contrasts | None = None
    ) -> pd.DataFrame:
        """Estimate the effects on Fisher's z, in subjects that the directions have not seen.

        Parameters
        ----------
        seed : int, optional
            The seed of the split into folds. The default is that of the fit.
        contrasts : dict, optional
            Contrasts to estimate in place of the terms, as for `Fit.effects`.

        Returns
        -------
        DataFrame
            A row for each `component` and `term`, with the `estimate`, its `std_error`, its 95%
            interval from `ci_low` to `ci_high`, and a `p_value` that is never below the
            component's.
        """
        return self._effects(seed, contrasts)

    def summary(self) -> str:
        """Say what was found and what was understood.

        Returns
        -------
        str
            The finding, with p-values and held-out effects, and a description of the study.
        """
        return Account(self).summary(self.study.describe())

    def report(self, path: str | Path = "report.html", *, atlas: Any = None) -> Path:
        """Write the finding, both sets' maps and the methods as one HTML file.

        Parameters
        ----------
        path : str or Path, default "report.html"
            Where to write the page.
        atlas : path, DataFrame, image or list, optional
            The regions' places or names. The default is the atlas that `capreg.svd` was given.

        Returns
        -------
        Path
            The file that was written.
        """
        from capreg.present.report.coupling import page
        from capreg.present.report.page import render

        made = page(Account(self), self.options.atlas if atlas is None else atlas)
        return write_file(path, render(*made).encode())

    def save(self, path: str | Path) -> Path:
        """Write the model and its findings for `capreg.load`, with no subject's data or id.

        Parameters
        ----------
        path : str or Path
            Where to write the file, which is a NumPy archive such as ``model.npz``.

        Returns
        -------
        Path
            The file that was written.
        """
        return Account(self).shareable().save(path)

    def __repr__(self) -> str:
        sizes = f"{len(self.study.covariances)} scans, {len(self.regions)} regions"
        return f"<Coupling: {self.n_components} components, {sizes}>"


@takes(Stage.SVD)
def svd(cohort: Cohort, table: Any, formula: str | None = None, **options: Any) -> Coupling:
    """Find a signal in each of two sets of regions whose correlation follows the covariates.

    The model is atanh corr(u'Y₁, v'Y₂) = x'β. The option `sets` is required, and `rank` limits each
    set by itself.

    Parameters
    ----------
    cohort : Cohort
        From `capreg.read`, `Cohort.from_series` or `Cohort.from_covariances`.
    table : path, DataFrame or array
        The covariates. A cohort with ids is joined to it by id, and one without by position.
    formula : str, optional
        The terms to search for, such as ``"age + sex"``. The default is every column.
    **options

    Returns
    -------
    Coupling
        The components, with methods for their tests, effects, summary and report.

    Notes
    -----
    An entry of a set is a label, a number from 1, a range of numeric labels, a name or a network of
    the atlas, or a pattern of those. Case does not matter. A set may also be a mask with one True
    or False for each region.

    Each scan's covariance between the sets is whitened by its own covariance within each set, with
    a small ridge for singular matrices. Otherwise a coupled source that merely grew louder would
    look more closely coupled. The whitened blocks are regressed on the tested terms, and the
    leading singular vectors of the result are u and v. Whitening cannot remove all of a large
    change in variance from a singular scan. If there is one, the sources in each set whose variance
    strongly follows the terms are first scaled out. A later component's signal is uncorrelated with
    the earlier ones of its own set.

    Examples
    --------
    >>> import capreg
    >>> study = capreg.simulate(effects=[])
    >>> for series, age in zip(study.series, study.table["age"]):
    ...     series[:, 9] += age / 100 * series[:, 0]
    >>> cohort = capreg.Cohort.from_series(study.series)
    >>> found = capreg.svd(cohort, study.table[["age"]], sets=([1, 2, 3], "4-10"))
    >>> found.test()["p_value"].to_dict()
    {'C1': 0.001}
    """
    checked = Options.of(Stage.SVD, {"formula": formula, **options})
    sets = find_sets(cohort, checked.sets, checked.atlas)
    result = Coupling.of(CouplingAnalysis(cohort, snapshot(table), sets, checked))
    if not result.components.converged.all():
        message = "The search did not converge. Test fewer terms, or set rank."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result
