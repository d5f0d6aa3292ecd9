"""The questions that come after the first fit. Each is answered in a module of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from capreg.analysis.regressing import Regression
from capreg.kinds import FORMULA
from capreg.options import Stage
from capreg.result import (
    curves,
    levels,
    mediation,
    planning,
    reliability,
    sample,
    sensitivity,
    sizes,
)
from capreg.result.contrasts import Contrasts, contrast_matrix
from capreg.result.result import Result
from capreg.result.tables import effects_table


class Questions(Result):
    """A result with the methods that ask further questions of it."""

    def regress(
        self,
        formula: str | Sequence[str],
        adjust: str | Sequence[str] | None = None,
        where: str | None = None,
        *,
        contrasts: Contrasts | None = None,
        within: bool | None = None,
        na_values: Any = None,
    ) -> pd.DataFrame:
        """Estimate the effects of other covariates on the fitted components.

        The tests are valid although the components were chosen in these subjects. If every term of
        the fit is adjusted for, or is constant in the chosen subjects, the fitted directions are
        used. Otherwise the effects are estimated on held-out subjects, which has less power.

        Parameters
        ----------
        formula : str or list
            The terms to test, in any columns of the fit's table.
        adjust : str or list, optional
            All the terms to control for. The default is those that the fit adjusted for.
        where : str, optional
            A condition that chooses among the fitted subjects, such as ``"dx == 'ASD'"``.
        contrasts : dict, optional
            Contrasts of the new terms to estimate in their place, as for `effects`.
        within : bool, optional
            Whether to use only change within a subject. The default is that of the fit.
        na_values : value or list, optional
            The cells that mean a missing value. The default is those of the fit.

        Returns
        -------
        DataFrame
            The columns of `effects`, the number of scans used in `n_scans`, and `held_out`, which
            says whether the effects come from held-out subjects.

        Notes
        -----
        A variable that chose a component never has a smaller p-value than the component. The
        p-values are not corrected for the number of components or questions.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age + 0.3 * (sex == 'M')"])
        >>> fit = capreg.fit(study.cohort, study.table, "age")
        >>> fit.regress("sex", adjust="age")[["term", "estimate", "held_out"]].round(1)
               term  estimate  held_out
        0  sex[T.M]       0.3     False
        """
        given = {"formula": FORMULA.check("formula", formula), "adjust": adjust, "where": where}
        kept = {"within": within, "na_values": na_values}
        given |= {name: value for name, value in kept.items() if value is not None}
        regression = Regression.of(self.analysis, self.options.changed(Stage.STUDY, given))
        names, matrix = contrast_matrix(contrasts, regression.study.design.encoder)
        estimates = regression.estimates(matrix)
        if regression.retests:
            floor = self.test()["p_value"].to_numpy()[:, None]
            estimates = estimates._replace(p_value=np.maximum(estimates.p_value, floor))
        return effects_table(estimates, names).assign(
            n_scans=len(regression.study.covariances), held_out=regression.is_held_out
        )

    def effect_sizes(self) -> pd.DataFrame:
        """Measure how closely the held-out scores follow each term, given the other terms.

        The sizes have no intervals or p-values, because the folds behind the scores depend on each
        other. Take those from `effects`.

        Returns
        -------
        DataFrame
            A row for each `component` and each `term` that has one column, with their partial
            `correlation`. For two groups, `cohens_d` is their difference in standard deviations of
            the residuals, and `auc` is the chance that a member of the second has the higher
            adjusted score.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.5 * (sex == 'M')"])
        >>> sizes = capreg.fit(study.cohort, study.table, "sex").effect_sizes()
        >>> bool(sizes["auc"].item() > 0.9)
        True
        """
        return sizes.effect_sizes(self)

    def leave_out(self, column: str, *, contrasts: Contrasts | None = None) -> pd.DataFrame:
        """Estimate the effects in each level of a column, along directions found in the others.

        Parameters
        ----------
        column : str
            A column of the table, such as the site.
        contrasts : dict, optional
            Contrasts to estimate in place of the terms, as for `effects`.

        Returns
        -------
        DataFrame
            A row for each `component`, `term` and `level`, with the columns of `effects`,
            `n_scans`, and the `similarity`: the correlation between the signals of the refitted
            and the reported component. The level ``"pooled"`` is the random-effects mean. Its
            `tau` is the standard deviation of the effect between levels, `i_squared` is the share
            of the variance between levels that is beyond chance, and `p_heterogeneity` tests it.

        Notes
        -----
        A cluster leaves the search whenever one of its scans does. A level gets no estimate if it
        has fewer than 8 subjects or clusters, too few for the adjusted terms, or only one value of
        the tested term.

        The pooled mean is DerSimonian and Laird's, and the test of heterogeneity is Cochran's. The
        mean's sampling variance is doubled, because each level helps to choose the directions of
        the others. Its interval is stretched towards the in-sample estimate, and its p-value is
        never below the component's. A component that does not pass the test may have its sign from
        noise, so its pooled interval reaches as far on either side of zero.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> by_site = capreg.fit(study.cohort, study.table, "age").leave_out("site")
        >>> by_site.set_index("level")["estimate"].round(2).to_dict()
        {'A': 0.02, 'B': 0.02, 'pooled': 0.02}
        """
        return levels.leave_out(self, column, contrasts)

    def sensitivity(
        self, variations: Mapping[str, Mapping[str, Any]], *, contrasts: Contrasts | None = None
    ) -> pd.DataFrame:
        """Fit again with other options, and set the effects beside this fit's.

        Parameters
        ----------
        variations : dict
            For each label, the options of `capreg.fit` that replace this fit's.
        contrasts : dict, optional
            Contrasts to estimate in place of the terms, as for `effects`.

        Returns
        -------
        DataFrame
            A row for each `component`, `term` and `label`, with the columns of `effects` and
            `n_scans`. The label ``"main"`` is this fit. `matched` names the component of the refit
            whose pattern is closest, `similarity` is the cosine between the two patterns, and
            `p_component` is the matched component's p-value.

        Notes
        -----
        A new `where` replaces the fit's, so it must repeat any part that you want to keep.
        Components can change places, so each refit looks for one more than this fit has.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> fit = capreg.fit(study.cohort, study.table, "age")
        >>> table = fit.sensitivity({"women": {"where": "sex == 'F'"}})
        >>> table.set_index("label")["estimate"].round(2).to_dict()
        {'main': 0.02, 'women': 0.02}
        """
        return sensitivity.sensitivity(self, variations, contrasts)

    def joint_tests(self) -> pd.DataFrame:
        """Test all the columns of each term together, such as those of a spline or a factor.

        Returns
        -------
        DataFrame
            A row for each `component` and `term`, with the term's `n_columns`, the F `statistic`
            of its held-out effects, and the `p_value`, which is never below the component's.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.001 * (age - 50) ** 2"])
        >>> tests = capreg.fit(study.cohort, study.table, "cr(age, df=3)").joint_tests()
        >>> tests[["n_columns", "p_value"]].to_dict("list")
        {'n_columns': [3], 'p_value': [0.001]}
        """
        return curves.joint_tests(self)

    def curve(
        self,
        variable: str | None = None,
        values: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Estimate each component's log variance along a variable, on held-out subjects.

        Zero is the mean of the curve over the subjects' own values, with any other variable at its
        mean or its first level.

        Parameters
        ----------
        variable : str, optional
            A continuous column that the formula uses. The default is the first that has a spline.
        values : list of numbers, optional
            Where to evaluate the curve. The default is 50 points over the observed range.
        at : dict, optional
            Values of other variables, such as ``{"sex": "M"}`` for the curve of one group.

        Returns
        -------
        DataFrame
            A row for each `component` and `value`, with the columns of `effects` except `p_value`.
            The interval holds for each value by itself.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.001 * (age - 50) ** 2"])
        >>> fit = capreg.fit(study.cohort, study.table, "cr(age, df=3)")
        >>> (fit.curve("age", [25, 50, 75])["estimate"] > 0).tolist()
        [True, False, True]
        """
        return curves.curve(self, variable, values, at or {})

    def mediation(
        self, outcome: str, exposure: str | None = None, *, correct_noise: bool | None = None
    ) -> pd.DataFrame:
        """Ask whether a tested term acts on an outcome through the components.

        The result is causal only if nothing unmeasured confounds the exposure, the scores and the
        outcome, and if they act in that order.

        Parameters
        ----------
        outcome : str
            A column of the table that the fit did not use. It holds numbers, or two levels. For
            two levels, effects are on the log odds of the second.
        exposure : str, optional
            A tested column, or a term as `effects` names it. The default is the first.
        correct_noise : bool, optional
            Whether to allow for the sampling noise in the scores, which shrinks the second path. By
            default that is done if the scan lengths are known and the noise is from a tenth to a
            half of a score's variance. More cannot be corrected. The time points are taken to be
            independent, and the column `noise` has the share that was allowed for.

        Returns
        -------
        DataFrame
            For each component, the `indirect` effect of one unit of the exposure, its 95% interval
            from `ci_low` to `ci_high`, and its `p_value`. `path_a` is the held-out effect of the
            exposure on the score, `path_b` is that of the score on the outcome, and `direct` is
            the exposure's effect given all the scores. Each of these three has columns that end in
            `_low`, `_high` and `_p`. `exposure`, `outcome` and `n_scans` say what was analysed.

        Notes
        -----
        The p-value is the larger of the two paths', and is not corrected for the number of
        components. The second path is given the other scores and all the terms of the fit. Errors
        are robust, and respect any clusters. Scans without the outcome count for the first path
        only. The exposure cannot be part of an interaction or a curve, and a score's effect is
        taken to be the same at any exposure.

        Examples
        --------
        >>> import capreg, numpy as np
        >>> study = capreg.simulate(effects=["0.02 * age"], scatter=0.5)
        >>> signals = [series @ study.directions["C1"].to_numpy() for series in study.series]
        >>> table = study.table.assign(memory=np.log(np.var(signals, axis=1)))
        >>> fit = capreg.fit(study.cohort, table, "age")
        >>> fit.mediation("memory")["p_value"].to_dict()
        {'C1': 0.001}
        """
        return mediation.mediation(self, outcome, exposure, correct_noise)

    def reliability(self, *, adjust: bool = True) -> pd.DataFrame:
        """Estimate how well each component's score repeats between a subject's visits.

        Parameters
        ----------
        adjust : bool, default True
            Whether to leave out the variance that the tested and the adjusted terms explain.

        Returns
        -------
        DataFrame
            For each component, the variance of its scores `between` and `within` people, and the
            intraclass correlation `icc`, which is the share that lies between them. Each has a 95%
            interval, in columns that end in `_low` and `_high`.

        Notes
        -----
        The model has a random intercept for each person, and is fitted by restricted maximum
        likelihood. The variance within people includes the sampling noise of a scan. The intervals
        come from the profile likelihood. They assume normal scores and unrelated people, and what a
        family shares counts as variance between people.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(n_visits=2, scatter=0.2, subject_scatter=0.45)
        >>> fit = capreg.fit(study.cohort, study.table, "age")
        >>> fit.reliability()["icc"].round(1).to_dict()
        {'C1': 0.8}
        """
        return reliability.reliability(self, adjust)

    def power(self, n_subjects: int | Sequence[int] | None = None) -> pd.DataFrame:
        """Estimate the chance that a study of another size finds a first component.

        This fit is the pilot. The next study is taken to have the same kind of subjects, scans and
        design, and to test at 0.05.

        Parameters
        ----------
        n_subjects : int or list, optional
            The sizes of the next study. The default runs from a quarter to four times the pilot's.

        Returns
        -------
        DataFrame
            For each size, the `power` and a rough 95% interval from `power_low` to `power_high`.
            The `remark` says that the pilot is too small to tell if it found no component, or if
            the interval is wider than 0.5.

        Notes
        -----
        The pilot's test is read as a noncentral chi-square, whose noncentrality grows in proportion
        to the number of scans less the number of adjusted columns.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> capreg.fit(study.cohort, study.table, "age").power(200)["power"].round(2).to_dict()
        {200: 1.0}
        """
        return planning.power_table(self, n_subjects)

    def sample(self, by: str | None = None, columns: Sequence[str] | str = ()) -> pd.DataFrame:
        """Describe who was studied and who was left out, as the first table of a paper does.

        Parameters
        ----------
        by : str, optional
            The column that defines the groups. The default is the first tested factor.
        columns : str or list, optional
            Further columns of the table to describe, besides those of the model.

        Returns
        -------
        DataFrame
            Text, with a column for each group and one for all. The rows count the subjects, give
            each variable's mean and standard deviation or its counts, and count those who were
            left out for each reason. Where subjects have several scans, the scans are described.

        Notes
        -----
        A subject who was left out and belongs to none of the groups is counted only under All. Rows
        of the table that have no scan are not counted.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate()
        >>> fit = capreg.fit(study.cohort, study.table, "sex + age")
        >>> list(fit.sample().columns)
        ['sex = F', 'sex = M', 'All']
        """
        return sample.sample_table(self, by, columns)
