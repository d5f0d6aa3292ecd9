"""`capreg.fit`, and the object that it returns."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from capreg.analysis.analysis import Analysis
from capreg.cohort.cohort import Cohort
from capreg.errors import ConvergenceWarning
from capreg.options import Options, Stage, takes
from capreg.output import write_file
from capreg.present.sharing import shareable
from capreg.present.summary import summarise
from capreg.present.text import Summary
from capreg.result.questions import Questions
from capreg.result.saving import SavedModel, read_model
from capreg.solver.degenerate import REMEDIES
from capreg.study.preparing import prepare
from capreg.study.rows import snapshot

_ASKED = Stage.CONTRASTS | Stage.QUESTIONS


class Fit(Questions):
    """The result of `capreg.fit`: tables, inference, and their presentation."""

    def summary(self) -> str:
        """Say what was found and what was understood, with p-values and held-out effects.

        Returns
        -------
        str
            Text that shows as itself at a prompt.
        """
        return summarise(self)

    def connectivity(
        self,
        term: str | None = None,
        components: Sequence[str | int] | str | int | None = None,
        *,
        atlas: Any = None,
    ) -> pd.DataFrame:
        """Estimate how the correlation between each pair of regions changes with a term.

        By default this is the overall change, from a regression of every correlation on the tested
        and the adjusted terms. It does not depend on the components, and it includes noise. Given
        `components`, it is the change that their held-out effects alone imply.

        Parameters
        ----------
        term : str, optional
            A tested term, or a name in `fit.contrasts`. It may be left out if only one is tested.
        components : str, int or list, optional
            The components whose change is wanted, by name or number.
        atlas : path, DataFrame or list, optional
            An atlas that gives names to regions which the series only number.

        Returns
        -------
        DataFrame
            The change in correlation for one unit of the term, with a row and a column for each
            region. It is symmetric, and its diagonal is zero.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> fit = capreg.fit(study.cohort, study.table, "age")
        >>> overall, implied = fit.connectivity("age"), fit.connectivity("age", "C1")
        >>> overall.shape, bool(overall.stack().corr(implied.stack()) > 0.8)
        ((10, 10), True)
        """
        from capreg.present.connectivity import connectivity

        return connectivity(self, term, components, atlas=atlas)

    def networks(self, term: str | None = None, atlas: Any = None) -> pd.DataFrame:
        """Test how the mean correlation within each network, and between each two, changes.

        Each estimate is the mean of the overall `connectivity` over the edges that join two
        networks. The correction flips the signs of the covariates. It covers every pair of networks
        and every tested term together, whichever term is asked for.

        Parameters
        ----------
        term : str, optional
            A tested term, or a name in `fit.contrasts`. The default is all of them.
        atlas : path, DataFrame or list
            An atlas whose table has a column named network. A region without one is left out.

        Returns
        -------
        DataFrame
            A row for each `network_1`, `network_2` and `term`. It has the number of edges
            `n_edges`, the `estimate` for one unit of the term, its `std_error`, its 95% interval
            from `ci_low` to `ci_high`, the uncorrected `p_value`, and the family-wise `p_fwe`.

        Examples
        --------
        >>> import capreg, pandas as pd
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> fit = capreg.fit(study.cohort, study.table, "age")
        >>> atlas = pd.DataFrame({"network": ["front"] * 4 + ["back"] * 6})
        >>> fit.networks("age", atlas)["n_edges"].tolist()
        [15, 24, 6]
        """
        from capreg.present.connectivity import networks

        return networks(self, term, atlas)

    @takes(_ASKED)
    def report(
        self,
        path: str | Path = "report.html",
        *,
        atlas: Any = None,
        compare: bool = False,
        **options: Any,
    ) -> Path:
        """Write the finding, its figures and the methods as one HTML file that needs no network.

        Parameters
        ----------
        path : str or Path, default "report.html"
            Where to write the page.
        atlas : path, DataFrame, image or list, optional
            The regions' places, names or networks, for maps.
        compare : bool, default False
            Add what PCA, common PCA, edgewise regression and the network-based statistic find.
        **options

        Returns
        -------
        Path
            The file that was written.
        """
        from capreg.present.atlas import Atlas
        from capreg.present.comparison import Comparison
        from capreg.present.followups import Followups
        from capreg.present.report.sections import Report

        located = Atlas.of(atlas, self)
        asked = Followups.of(self, self.options.changed(_ASKED, options))
        report = Report(self, located, Comparison.of(self) if compare else None, asked)
        return write_file(path, report.html().encode())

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
        return shareable(self).save(path)

    def _repr_html_(self) -> str:
        from capreg.present.report.overview import notebook

        return notebook(self)

    def __repr__(self) -> str:
        n_subjects, regions = len(self.study.covariances), f"{len(self.regions)} {self.study.noun}s"
        return f"<Fit: {self.n_components} components, {n_subjects} scans, {regions}>"


@takes(Stage.FIT)
def fit(cohort: Cohort, table: Any, formula: str | None = None, **options: Any) -> Fit:
    """Find the directions γ whose variance follows log(γ'Σ_iγ) = x_i'β.

    Parameters
    ----------
    cohort : Cohort
        From `capreg.read`, `Cohort.from_series` or `Cohort.from_covariances`.
    table : path, DataFrame or array
        The covariates. A cohort with ids is joined to it by id, and one without by position.
    formula : str, optional
        The terms to search for, such as ``"age * sex"``. The default is every column.
    **options

    Returns
    -------
    Fit
        The components, with methods for their tests, effects, summary and report.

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
    checked = Options.of(Stage.FIT, {"formula": formula, **options})
    table = snapshot(table)
    result = Fit.of(Analysis(prepare(cohort, table, checked), checked), cohort, table)
    if not result.components.converged.all():
        names = ", ".join(result.converged.index[~result.converged])
        message = f"The search did not converge for {names}. {REMEDIES}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def load(path: str | Path) -> SavedModel:
    """Read a model that `Fit.save` or `capreg fit` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or Path
        The model's file.

    Returns
    -------
    SavedModel
        The fit's tables and findings, with `transform`, `predict`, `deviations` and `replicate` for
        new subjects.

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
