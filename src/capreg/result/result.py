"""A model together with the study that it was fitted on, which is what inference needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from capreg.analysis.crossing import held_out_scores
from capreg.analysis.marks import marks_of
from capreg.analysis.norms import Norms, calibrate
from capreg.analysis.posing import describe_space
from capreg.arrays import Floats
from capreg.cohort.measured import Resampled
from capreg.errors import InputError
from capreg.inference import classical, influence, stability
from capreg.inference.sandwich import Estimates, average
from capreg.kinds import choice, whole
from capreg.parallel import one_blas_thread
from capreg.result.analysed import Analysed
from capreg.result.contrasts import Contrasts, contrast_matrix
from capreg.result.tables import by_component, component_index, effects_table

_DRAWS = whole(20)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Analysed):
    """Where `n_permutations` or `seed` is left out, it is the one that the fit was given."""

    @property
    def rank(self) -> int:
        """The number of dimensions that were searched."""
        return self.analysis.problem.span.rank

    @property
    def shrinkage(self) -> float:
        """The shrinkage that was used, which `"cv"` may have chosen."""
        return self.analysis.problem.shrinkage

    @property
    def scores(self) -> pd.DataFrame:
        """Each scan's log variance along each direction, with a column for each component.

        The directions were chosen to make these scores follow the covariates. For a plot or an
        effect size, use `held_out_scores`.
        """
        return by_component(np.log(self.components.variances), self.study.subjects)

    @property
    def held_out_scores(self) -> pd.DataFrame:
        """Each subject's scores along directions that were found without that subject's cluster.

        The table has the rows, the columns and the scale of `scores`. Use it for plots and for
        descriptions. Its ten folds depend on each other, so use `regress` for a test.

        Each fold's direction is scaled to give the reported component's mean score. Components that
        pass the test are matched to the reported ones by the correlation of their signals, and the
        others keep their order. If a fold's training subjects show the opposite effect to the
        reported one, its scores are reflected about what the adjusted terms predict.
        """
        return by_component(self._held_out_scores, self.study.subjects)

    @cached_property
    def _held_out_scores(self) -> Floats:
        return held_out_scores(self.analysis)

    @cached_property
    def norms(self) -> Norms | None:
        """The mean and spread of new subjects' scores, or None if the sample is too small."""
        return calibrate(self.analysis)

    @property
    def marks(self) -> Floats:
        """The digits of the scores by which `replicate` recognises the training scans."""
        return marks_of(np.log(self.components.variances[0]))

    def describe(self) -> list[str]:
        """Say what was understood, left out and searched.

        Returns
        -------
        list of str
            The sentences that end the summary.
        """
        return self.study.describe() + describe_space(self.analysis.problem, self.options)

    def overall(self, n_permutations: int | None = None, seed: int | None = None) -> pd.DataFrame:
        """Test whether connectivity changes at all, beyond a change in the gain of whole scans.

        The test finds an effect in one network, and also one that is spread over many. It uses the
        bounded matrices of the robust search, whichever `method` found the components.

        Parameters
        ----------
        n_permutations, seed : int, optional
            The number of sign flips and their seed. The default is that of the fit.

        Returns
        -------
        DataFrame
            A row `all` for the whole formula, then one for each term given the others. A main
            effect is tested without the interactions that contain it. `statistic` is in standard
            deviations above chance, and `p_value` comes from `n_permutations` draws. For a term
            with one column, `correlation` is between the term and its prediction from the whole
            matrices in held-out subjects. For two groups, `auc` is the area under that
            prediction's ROC curve.

        Notes
        -----
        The rows are not corrected for each other, though the summary's are. The prediction comes
        from ridge regression in ten folds, and in a study of over 1,500 scans from a random part of
        at most that size.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> overall = capreg.fit(study.cohort, study.table, "age + sex").overall()
        >>> (overall["p_value"] <= 0.05).to_dict()
        {'all': True, 'age': True, 'sex': False}
        """
        changes = self.analysis.overall(*self._draws(n_permutations, seed))
        names = [":".join(x.text for x in term) if term else "all" for term in changes]
        return pd.DataFrame(list(changes.values()), index=pd.Index(names, name="term"))

    def effects(
        self, seed: int | None = None, *, contrasts: Contrasts | None = None, relative: bool = False
    ) -> pd.DataFrame:
        """Estimate the effects on log variance, in subjects that the directions have not seen.

        Parameters
        ----------
        seed : int, optional
            The seed of the split into folds. The default is that of the fit.
        contrasts : dict, optional
            Contrasts to estimate in place of the terms, by name. Each is a dict of terms to
            weights, or a change between two values such as ``{"age": (10, 20), "sex": "M"}``.
            `fit.contrasts` holds the usual ones for an interaction.
        relative : bool, default False
            Estimate effects on each component's share of the subject's total variance.

        Returns
        -------
        DataFrame
            `component`, `term`, `estimate`, `std_error`, the 95% interval `ci_low` to `ci_high`,
            `p_value` (never below the component's), and the estimate and interval as a percent
            change in variance.

        Notes
        -----
        Subjects are dealt into five folds that are balanced on the factors. Each of the last three
        is scored along directions that were found on the folds before it and matched to the
        reported components. A Gamma regression with an intercept for each fold gives the estimate,
        with HC3 errors and Satterthwaite degrees of freedom. With clusters, the errors have the
        correction of Mancl and DeRouen (2001). Six deals are averaged, and the robust search deals
        up to 48 times while more could change whether an interval excludes zero. The interval is
        then stretched to take in the in-sample one. It takes the component to be real, so one that
        excludes zero shows an effect only if `p_value` is small too.

        A Gamma regression follows means, so one spike could decide it. Under the robust search, a
        variance that is both three times its fit and five robust standard deviations above it is
        brought down to that limit, here and in `total_variance`. Under the likelihood, outlying
        subjects are muted while a direction is found.

        This needs 20 subjects or clusters, and five for each term. A term that rests on one subject
        gets no interval. The terms are not corrected for each other. In a contrast, any variable
        that is not set is at its mean or its first level.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> fit = capreg.fit(study.cohort, study.table, "age")
        >>> fit.effects(contrasts={"decade": {"age": 10}})[["term", "estimate"]].round(1)
             term  estimate
        0  decade       0.2
        """
        return self._effects(seed, contrasts, relative)

    @one_blas_thread()
    def total_variance(self, contrasts: Contrasts | None = None) -> pd.DataFrame:
        """Estimate the effects on the log of the variance summed over all regions.

        Every direction inherits such an effect. No search is involved, so all subjects are used.

        Parameters
        ----------
        contrasts : dict, optional
            Contrasts to estimate in place of the terms, as for `Fit.effects`.

        Returns
        -------
        DataFrame
            The columns of `effects`, for one component called ``"total"``. They are missing if
            every scan has the same total, as correlation matrices do.
        """
        names, matrix = contrast_matrix(contrasts, self.encoder)
        analysis = self.analysis
        sandwich = analysis.regression(self.study.totals[None])
        estimates = average([sandwich], matrix)
        if self.study.has_constant_total:
            estimates = Estimates(*np.full_like(estimates, np.nan))
        return effects_table(estimates, names, ["total"])

    @property
    def influence(self) -> pd.DataFrame:
        """Each scan's share of each component's fit. Every column sums to 1."""
        shares = influence.shares(self.analysis.problem, self.n_components)
        return by_component(shares, self.study.subjects)

    @property
    def deciding_subjects(self) -> pd.DataFrame:
        """Any subject without whom a component loses half its fit, or gives way to another.

        `objective` is F of the refit without the subject, and `correlation` is between the
        signals of the component and of the refit.
        """
        names, subjects = component_index(self.n_components), self.study.subjects
        rows = [
            (names[found.component], subjects[found.subject], found.objective, found.correlation)
            for found in self.analysis.deciding
        ]
        return pd.DataFrame(rows, columns=["component", "subject", "objective", "correlation"])

    @one_blas_thread()
    def stability(self, n_draws: int = 200, seed: int | None = None) -> pd.DataFrame:
        """Find how far the patterns can be trusted, by repeating the search in resampled subjects.

        Parameters
        ----------
        n_draws : int, default 200
            The number of bootstrap draws.
        seed : int, optional
            The seed of the draws. The default is that of the fit.

        Returns
        -------
        DataFrame
            A row for each `component` and `region`, with the `pattern` and its 95% interval from
            `ci_low` to `ci_high`. `p_fwe` tests whether the region is part of the pattern. It is
            corrected over the component's regions, and is never below the component's p-value.
            `reproducibility` is the median cosine between the component's patterns in two halves
            of the sample, and `chance` is the same when the covariates' signs are flipped.

        Notes
        -----
        The intervals are not corrected over regions. `p_fwe` uses the largest standardised
        deviation in each draw. For streamed series the bootstrap moves within the kept dimensions,
        one more pass adds each voxel's own error, and `p_fwe` comes from the intervals by Holm's
        method.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> stability = capreg.fit(study.cohort, study.table, "age").stability()
        >>> bool(stability["reproducibility"].min() > 0.9)
        True
        """
        _DRAWS.check("n_draws", n_draws)
        analysis, seed = self.analysis, self._seed(seed)
        given = analysis.problem, analysis.components, analysis.units
        draws = stability.bootstrap_patterns(*given, n_draws, seed, analysis.workers)
        cosines = stability.split_half(*given, seed, analysis.workers)
        found, study = analysis.components, self.study
        resampled = Resampled(found.directions, found.patterns, draws, cosines)
        low, high, cosines = study.space.pattern_intervals(
            resampled, study.covariances, study.clusters
        )
        if study.space.has_edges:
            p_fwe = stability.region_p_values(found.patterns, draws)
        else:
            p_fwe = stability.interval_p_values(self.components.patterns, low, high)
        if self.options.n_permutations and not analysis.why_no_test:
            p_fwe = np.maximum(p_fwe, analysis.p_values(*self._draws(None, None))[:, None])
        k, p = low.shape
        columns = {
            "component": component_index(k).repeat(p),
            "region": np.tile(self.regions, k),
            "pattern": self.components.patterns.ravel(),
            "ci_low": low.ravel(),
            "ci_high": high.ravel(),
            "reproducibility": cosines.repeat(p),
            "chance": stability.split_half_by_chance(*given, seed).repeat(p),
            "p_fwe": p_fwe.ravel(),
        }
        return pd.DataFrame(columns)

    @one_blas_thread()
    def classical(
        self,
        method: Literal["asymptotic", "likelihood-ratio", "bootstrap"] = "asymptotic",
        *,
        interval: Literal["percentile", "bca"] = "percentile",
        n_draws: int = 1000,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Run the published tests, for reproducing papers.

        They hold the direction fixed although it was chosen to fit the covariates, so they find
        effects in pure noise. Use `test` and `effects` for a new study.

        Parameters
        ----------
        method : {"asymptotic", "likelihood-ratio", "bootstrap"}, default "asymptotic"
            The normal approximation, a likelihood ratio for each coefficient, or a bootstrap of
            subjects.
        interval : {"percentile", "bca"}, default "percentile"
            The kind of bootstrap interval.
        n_draws : int, default 1000
            The number of bootstrap draws.
        seed : int, optional
            The seed of the bootstrap. The default is that of the fit.

        Returns
        -------
        DataFrame
            The columns of `effects`, for every coefficient. The likelihood-ratio test adds
            `statistic`, and the bootstrap counts the draws without an estimate in `n_lost`.

        Notes
        -----
        The normal approximation has the variance 2 (Σ Tᵢxᵢxᵢ')⁻¹. A bootstrap draw that misses a
        small level cannot estimate it, and a term that loses over 0.5% of the draws gets no
        interval.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate()
        >>> list(capreg.fit(study.cohort, study.table, "age", n_components=1).classical()["term"])
        ['Intercept', 'age']
        """
        choice("asymptotic", "likelihood-ratio", "bootstrap").check("method", method)
        choice("percentile", "bca").check("interval", interval)
        if method != "bootstrap" and (interval, n_draws, seed) != ("percentile", 1000, None):
            raise InputError('interval, n_draws and seed apply only to method="bootstrap".')
        _DRAWS.check("n_draws", n_draws)
        if self.within:
            raise InputError("The published tests have no level for each subject. Use effects().")
        components, regressors = self.components, self.analysis.problem.regressors
        terms = self.coefficients.index
        if method == "bootstrap":
            estimates, n_lost = classical.bootstrap(
                components,
                regressors,
                self.analysis.units,
                n_draws,
                self._seed(seed),
                interval == "bca",
            )
            return effects_table(estimates, terms).assign(n_lost=n_lost.ravel())
        if self.study.n_samples is None:
            raise InputError(f"The {method} test needs the scan lengths. Give n_samples.")
        n_samples = self.study.n_samples.sum()
        estimates = classical.asymptotic(components, regressors, n_samples)
        if method == "asymptotic":
            return effects_table(estimates, terms)
        ratios = classical.likelihood_ratios(components, regressors, n_samples)
        table = effects_table(classical.likelihood_ratio(estimates, ratios), terms)
        return table.assign(statistic=ratios.ravel())
