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
    """The result of `capreg.fit`: tables, inference, and their presentation.

    Notes
    -----
    Components are named C1, C2 and so on. Inference runs when it is first asked for, and is then
    kept. In a notebook, a fit displays its finding and its tables.

    The command `capreg fit` writes the results as UTF-8 tables, with `n/a` for a missing value. A
    label that a spreadsheet would run as a formula gets a leading apostrophe. A table that could
    not be estimated is absent.

    `components.tsv`
        Each component's `objective`, `p_value`, `dfd` and `converged`.
    `overall.tsv`, `total_variance.tsv`
        The tables of those names, with `p_holm`, which is corrected over the rows that the report
        shows.
    `effects.tsv`, `effect_sizes.tsv`, `coefficients.tsv`
        The held-out effects of each term and of each contrast of an interaction, their sizes, and
        the in-sample coefficients.
    `scores.tsv`, `held_out_scores.tsv`, `sample.tsv`, `excluded.tsv`
        The tables of those names.
    `patterns.tsv`, `directions.tsv`, `stability.tsv`
        The tables of those names. The last comes with the report, for the components that passed.
        An atlas image adds `.nii.gz` or `.dscalar.nii` maps. For voxels, images take the place of
        these tables, with `patterns_ci_low` and `patterns_ci_high` for the intervals. Other
        streamed series without labels give `.npy` files of components × regions.
    `regions.tsv`, `networks.tsv`
        Each region's name and network beside its values, and the tests of pairs of networks, if the
        atlas has those.
    `connectivity_overall_TERM.tsv`, `connectivity_C1_TERM.tsv`
        The overall change for each term, and then that along each component that passed, until the
        files hold two million entries.
    `joint_tests.tsv`, `curves.tsv`, `contrasts.tsv`
        These are written for a formula with a curve. The option `contrasts` also writes the last.
    `regression.tsv`, `leave_out.tsv`, `sensitivity.tsv`
        The answers to those further questions, if they were asked.
    `mediation.tsv`, `reliability.tsv`, `power.tsv`
        The same.
    `comparison.tsv`
        With `compare`, a count of each baseline's findings. Their effects are in `pca.tsv`,
        `common_pca.tsv`, `edgewise.tsv`, `nbs.tsv` and `nbs_subnetworks.tsv`.
    `run.json`
        The options, versions, input files and output files.

    Nothing is put in the folder until every file is ready. `--overwrite` replaces only the files
    that the earlier `run.json` lists. If the process is killed outright during that swap, the
    folder has no `run.json`, and the earlier files that had been moved are in `.capreg-*/earlier`
    inside it.
    """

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

        Notes
        -----
        The page shows the first ten components, and the change in connectivity for up to two terms.
        It runs `stability` with 100 draws. It gives a component's location only if the map's
        `reproducibility` is at least half way from `chance` to 1, and some region has a `p_fwe` of
        at most 0.05. Unlike a saved model, it names the subjects who were left out or who stand
        out.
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

        Notes
        -----
        Saving runs the test and the held-out effects if they have not been run, unless the fit had
        `n_permutations=0`.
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
    """Find the weighted sums of regions whose log variance follows the covariates.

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

    Notes
    -----
    Tables
        Delimited text may have a title, blank rows, semicolons and decimal commas. A value such as
        `1,234` is refused if the comma could mark either decimals or thousands. Of an `.xlsx`
        workbook the first sheet is read, with the stored result of each formula, and cells to the
        right of the header are ignored. In SPSS and Stata files, a column whose values all have
        labels is a factor, and values that are declared missing are missing. A SAS catalogue of
        formats is not read. An R file must hold one data frame. Factors keep the order of their
        levels. In Python the table may also be a pandas or polars frame, a dict of columns, or an
        array, whose columns are called `x1`, `x2` and so on.
    Ids
        The ids come from `id_column`, or from `participant_id`, or else from any column that
        matches the files. If two columns pair them differently, you must choose.
    Visits
        A column named `session`, `ses`, `visit` or `wave` joins rows to visits. With another
        `visit_column`, files such as `01_before.txt` match too. Two names mean one visit if they
        end in the same number, as `ses-2` and `V2` do, or if both mean a first visit, as `ses-01`
        and `baseline` do. Rows of another visit than the scan are refused. If they hold for every
        visit, set `visit_column` to a name for a visit that the table does not have, such as `ses`.
        Given a BIDS folder as the table, each session gets its subject's columns from
        `participants.tsv`, and its own value wins where both have one.
    Doubtful values
        Only the columns in use are examined, in the rows that have a scan. Levels that differ only
        in case or spacing are one level. The fit stops at a word among numbers, a code far from the
        other values, a small negative code in a positive column, a value of another order of
        magnitude, or one level spelt in two ways. Negative codes and wild values are sought only in
        columns of ten or more values. `na_values` may be a dict, such as `{"age": [-1, -3]}`.
    Formulas
        The syntax is formulaic's, and the intercept is always there. A formula may use columns,
        arithmetic, comparisons, `C`, `I`, `center`, `scale`, `poly`, the splines `bs`, `cr` and
        `cc`, and elementwise functions such as `log` and `np.sqrt`. Other Python is refused, so
        that a saved model is safe to load. `cr` and `cc` are centred. Where Python and R differ, R
        is followed: `I(age^2)` is a square, `(a + b + c)^2` has the interactions in pairs, and a
        sum of comparisons counts those that are true. `age^2` outside `I()` and `b %in% a` are
        refused. A tested column that is constant or collinear is an error, and such an adjusted
        column is dropped. A term that is in both formulas is adjusted for and not tested.
    Conditions
        `where` may use comparisons, `in`, `and`, `or`, `not`, arithmetic and functions such as
        `log`. A subject is left out if the condition is false, or if a missing value leaves it
        open.
    Flexible adjustment
        Every continuous adjusted term gets a natural spline with 3 degrees of freedom. If a tested
        term follows it along a curve or a step, the spline is two sizes up from the one that best
        predicts the tested term, with up to 27. Each level of an adjusted factor with at least 20
        scans gets its own slope. Smaller levels share one, with the largest level if they total
        fewer than 20. Two adjusted terms get their product if a tested term follows them jointly (p
        < 0.02). Nothing is added that would absorb a tested term, and the additions stop when the
        design takes half the degrees of freedom.
    Scan length
        A length that varies by under 3% is ignored. One that follows a tested term (p < 0.05, given
        the adjusted terms) is adjusted for, and `predict` then refers to scans of the mean length.
        If it explains over 80% of a tested term, the files are read again and cut to the same
        number of runs and of time points. A few very short scans do not set that length.
    Missing regions
        A region is dropped if it is unusable in several scans and in over 5% of them. For each
        other region, either it or its scans are dropped, whichever is the smaller share of the
        data. If that costs over a fifth of either, you must set `missing`.
    Rank
        If the cohort has fewer than four time points for each dimension, any variances could be
        fitted exactly. Unless `rank` or `shrinkage` is set, one dimension is then kept for every
        twenty time points. Streamed series keep one for every 100 time points, from 10 to 50, less
        any that white noise would reach, but at least 3. Their dimensions come from subspace
        iteration, which in a large job stops when another pass would add under 2% to the variance
        kept.
    Shrinkage
        A fraction α replaces each matrix S by (1 − α) S + αμI, where μ is the mean pooled variance.
        `"cv"` takes the best of 0, 0.03, 0.15 and 0.5 on held-out subjects. Every permutation is
        then given the best of the four, and each held-out fold the one that did best on the folds
        before it. Scores and coefficients always come from the matrices as given.
    Memory
        For n scans, p regions and r dimensions, the matrices take 8np² bytes, and as much again if
        main effects are scaled out. The robust search adds 6nr², and about 50 MB for each core. The
        likelihood's inference adds 4nr², and for each core as much again or 100 MB, whichever is
        more. Streaming holds about five arrays of p × (r + 10) values, and one scan for each core.
    Limits
        A formula may name 1,000 columns, multiply out to 10,000 products and make 2,000 columns,
        where a factor counts as one. An interaction may have 8 parts, and a polynomial or spline 99
        degrees of freedom. A term's values may span from 10⁻⁶⁰ to 10⁶⁰. A workbook may unpack to
        500 MB and have 50 million cells. A count of permutations or draws may be 1,000,000.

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

    Notes
    -----
    The file is a NumPy archive that `numpy.load` opens without pickle. Version 2 has these entries,
    for k components, p regions and t coefficients.

    `header`
        JSON text with `format` ("capreg model"), `version`, `design`, `standardize`, `within`,
        `band`, `summary` and `tables`. The design holds each covariate's levels, mean and standard
        deviation, and any spline's knots. The end knots of a `bs` or `cr` in the formula are the
        least and the greatest training value.
    `directions`, `patterns`
        Arrays of shape (k, p).
    `coefficients`
        An array of shape (k, t), with the intercept, the tested terms, and then the adjusted ones.
    `objective`, `dfd`, `converged`
        Arrays of shape (k,).
    `marks`
        The later decimals of each training scan's first score, sorted. They let `replicate`
        recognise those scans, and say nothing about a subject.
    `regions`, `all_regions`
        The labels after and before any regions were dropped.
    `mask`, `affine` and `space`; or `cifti`; or `n_columns`
        For streamed series, the NIfTI grid, a CIFTI file of the grayordinates, or the width.
    `sets`
        Masks of shape (2, p), in a model from `capreg.svd`. Its `objective` and `dfd` are NaN.
    `norm_coefficients`, `norm_spread`
        Arrays of shape (k, t) and (k,) for `deviations`, unless the sample was too small.

    A file of version 1 opens with everything that it holds. It has no table for `overall` and no
    `marks`, so `replicate` cannot recognise its training scans.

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
