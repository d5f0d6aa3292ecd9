"""A fitted model: its labelled tables, and its use on new subjects."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from capreg.analysis.marks import count_seen
from capreg.analysis.norms import TOO_FEW, Norms, require_same_units
from capreg.analysis.posing import regressors_of, units_of
from capreg.arrays import Bools, Floats
from capreg.cohort.bands import Band
from capreg.cohort.cohort import Cohort, require_cohort
from capreg.cohort.placing import place, require_band
from capreg.design.encoder import Encoder
from capreg.errors import InputError
from capreg.files.geometry import Geometry
from capreg.inference.sandwich import LinearSandwich, Sandwich, average
from capreg.kinds import FLAG
from capreg.options import Options, Stage, takes
from capreg.result.contrasts import Contrasts, contrast_matrix
from capreg.result.tables import by_component, component_index, effects_table
from capreg.solver.components import Components
from capreg.solver.coupling.problem import fisher_z
from capreg.solver.gamma import floored
from capreg.study.preparing import prepare
from capreg.study.rows import choose, gather_rows, pair


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Directions and coefficients, with what is needed to treat new subjects in the same way."""

    components: Components
    encoder: Encoder
    regions: pd.Index
    all_regions: pd.Index
    geometry: Geometry | None
    standardize: str | None
    within: bool
    sets: Bools | None = field(default=None, kw_only=True)  # (2, p) masks, from `capreg.svd`
    band: Band | None = field(default=None, kw_only=True)

    @property
    def n_components(self) -> int:
        """The number of components that are reported."""
        return len(self.components.objective)

    @property
    def directions(self) -> pd.DataFrame:
        """Each component's weights on the regions, at unit length with the largest positive."""
        return by_component(self.components.directions, self.regions)

    @property
    def patterns(self) -> pd.DataFrame:
        """How strongly each region expresses each component. Map these, and not the weights."""
        return by_component(self.components.patterns, self.regions)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The in-sample coefficients of each component's log variance.

        The rows are the intercept, the tested terms, and then the adjusted ones. These slopes
        overstate the effects, because the directions were chosen to fit them.
        """
        terms = ["Intercept", *self.encoder.terms, *self.encoder.adjusted_terms]
        return by_component(self.components.coefficients, pd.Index(terms, name="term"))

    @property
    def mask(self) -> Any:
        """For a model of NIfTI voxels, the mask to read new images with. Otherwise None."""
        return self.geometry.mask if self.geometry else None

    @property
    def objective(self) -> pd.Series:
        """How well each component fits, as a negative log likelihood for each time point.

        Lower is better, and under the pooled constraint 0 means no effect.
        """
        return self._series("objective")

    @property
    def dfd(self) -> pd.Series:
        """The deviation from diagonality of the components up to each one.

        It is 1 if their signals are uncorrelated in every subject, and grows as they correlate.

        It is Π [det diag(Mᵢ) / det Mᵢ]^wᵢ, where Mᵢ is the covariance of those signals in scan i.
        The published rule keeps components while it is below 2. It says nothing on whether they
        follow the covariates.
        """
        return self._series("dfd")

    @property
    def converged(self) -> pd.Series:
        """Whether each component's search reached a minimum."""
        return self._series("converged")

    def transform(self, cohort: Cohort) -> pd.DataFrame:
        """Score new scans by their log variance along each direction.

        Regions are aligned and standardised as in training. For a model from `capreg.svd`, a score
        is Fisher's z of the correlation between the two signals.

        A log variance is in the units of the scans that are given. Other units add one constant to
        every score, so compare scores with the training study's only if the units are the same.

        Parameters
        ----------
        cohort : Cohort
            The new scans, from `capreg.read` or a `from_` method of `Cohort`.

        Returns
        -------
        DataFrame
            A row for each scan and a column for each component. A scan that lacks a region has NaN.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(n_subjects=60)
        >>> fit = capreg.fit(study.cohort, study.table, "age", n_components=2)
        >>> fit.transform(study.cohort).shape
        (60, 2)
        """
        return by_component(self._score(self._project(cohort).covariances), cohort.index)

    def predict(self, table: Any, na_values: Any = None) -> pd.DataFrame:
        """Predict each component's log variance from covariates, by the in-sample coefficients.

        Parameters
        ----------
        table : path, DataFrame or dict
            Rows with every column that the model uses.
        na_values : value or list, optional
            Further cells that mean a missing value.

        Returns
        -------
        DataFrame
            A row for each of the table's, and a column for each component.

        Examples
        --------
        >>> import capreg
        >>> study = capreg.simulate(effects=["0.02 * age"])
        >>> fit = capreg.fit(study.cohort, study.table, "age", n_components=1)
        >>> young, old = fit.predict({"age": [20, 70]})["C1"]
        >>> round((old - young) / 50, 2)
        0.02
        """
        columns = np.hstack(self.encoder.encode(table, na_values))
        coefficients = self.components.coefficients
        index = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(len(columns))
        return by_component(coefficients[:, :1] + coefficients[:, 1:] @ columns.T, index)

    @takes(Stage.JOIN)
    def deviations(self, cohort: Cohort, table: Any, **options: Any) -> pd.DataFrame:
        """Measure how unusual new scans are for their covariates.

        A deviation is the score less its expected value, in standard deviations. It has mean 0 and
        SD 1 in new subjects from the training population.

        Parameters
        ----------
        cohort : Cohort
            The new scans, from `capreg.read` or a `from_` method of `Cohort`.
        table : path, DataFrame or array
            Their covariates, in the columns and units of the training table.
        **options

        Returns
        -------
        DataFrame
            The rows of `transform` that meet any `where` condition, and a column for each
            component. A scan that lacks a region or a covariate has NaN.

        Notes
        -----
        The training residuals would be too small, because the direction was chosen to fit those
        subjects. The whole fit is therefore repeated in ten folds that keep clusters whole. The
        held-out errors correct the least-squares coefficients of the scores, and what remains of
        them is the SD. This needs 20 training subjects, and the expected score differs from
        `predict`.

        The norms use the formulas as written, since the curves of flexible adjustment extrapolate
        badly. Write `cr(motion, df=3)` to have one. There is one SD for each component, so a scan
        that is much shorter than the training scans deviates more. After a `within` fit, deviations
        are still from the population. A level that the model has not seen is refused, and so is a
        value beyond the ends of a `bs` spline.

        Unless the fit standardized its matrices, scans that seem to be in other units are refused.
        That is a cohort whose median variance is over 30 times from the expected one in every
        component, or any scan that is 900 times from it. The limits are wider for a few scans, and
        where the training scores varied widely.

        Examples
        --------
        >>> import capreg
        >>> first, second = (capreg.simulate(300, seed=seed) for seed in (0, 1))
        >>> fit = capreg.fit(first.cohort, first.table, "age", n_components=1)
        >>> round(fit.deviations(second.cohort, second.table)["C1"].std())
        1
        """
        checked = Options.of(Stage.JOIN, options)
        if self.sets is not None:
            raise InputError("A model of two sets has no deviation scores.")
        if self.norms is None:
            raise InputError(TOO_FEW)
        scores = self.transform(cohort).to_numpy().T
        rows, _ = gather_rows(cohort, table, checked, self.encoder)
        columns = np.full((len(cohort), len(self.coefficients) - 1), np.nan)
        columns[rows.observations] = np.hstack(self.encoder.encode(rows.data, checked.na_values))
        gaps = scores - self.norms.expected(columns)
        if self.has_units:
            require_same_units(gaps, self.norms.spread, cohort.names)
        z = by_component(gaps / self.norms.spread[:, None], cohort.index)
        if checked.where is None:
            return z
        return z.iloc[choose(pair(cohort, table, checked), checked)[0].observations]

    @cached_property
    def norms(self) -> Norms | None:
        """What `deviations` measures against, if the model has been calibrated."""
        return None

    @property
    def has_units(self) -> bool:
        """Whether the log variances depend on the units of the series."""
        return self.standardize not in ("correlation", "trace")

    @property
    def marks(self) -> Floats:
        """What `replicate` recognises the training scans by, if the model has that."""
        return np.empty(0)

    def without_subjects(self) -> dict[str, Any]:
        """Copy the model without any subject's score. Users call `save`.

        Returns
        -------
        dict
            The fields from which to make that model.
        """
        bare = replace(self.components, variances=np.empty((self.n_components, 0)))
        return {x.name: getattr(self, x.name) for x in fields(Model)} | {"components": bare}

    @takes(Stage.REPLICATE)
    def replicate(
        self,
        cohort: Cohort,
        table: Any,
        *,
        contrasts: Contrasts | None = None,
        relative: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Estimate the effects along the fitted directions in an independent cohort.

        By default the terms are the model's own. The tested ones are encoded as in training, and
        the adjusted ones are fitted afresh, so the new cohort may come from other sites. `formula`
        and `adjust` replace them. Scans that the model was fitted on are refused.

        Parameters
        ----------
        cohort : Cohort
            The new scans, from `capreg.read` or a `from_` method of `Cohort`.
        table : path, DataFrame or array
            Their covariates, in the columns and units of the training table.
        contrasts : dict, optional
            Contrasts to estimate in place of the terms, as for `Fit.effects`.
        relative : bool, default False
            Estimate effects on each component's share of total variance. A change in the total
            reaches every component, and so can replicate where the network's own does not.
        **options

        Returns
        -------
        DataFrame
            The columns of `Fit.effects`, and in `n_scans` the number of scans that were used.

        Examples
        --------
        >>> import capreg
        >>> first, second = (capreg.simulate(effects=["0.02 * age"], seed=seed) for seed in (0, 1))
        >>> fit = capreg.fit(first.cohort, first.table, "age", n_components=1)
        >>> fit.replicate(second.cohort, second.table)[["term", "estimate"]].round(2)
          term  estimate
        0  age      0.02
        """
        checked = replace(
            Options.of(Stage.REPLICATE, options),
            adjust_model=self.encoder.adjust_model,
            within=self.within,
            standardize=self.standardize and "none",  # any scaling is done already
            missing="drop-subjects",
        )
        study = prepare(cohort, table, checked, encoder=self.encoder, through=self._project)
        scores, is_log = self._score(study.covariances), self.sets is None
        names, matrix = contrast_matrix(contrasts, study.design.encoder)
        if n_seen := count_seen(self.marks, scores[0]):
            raise InputError(
                f"The model was fitted on about {n_seen:,} of these {len(scores[0]):,} scans. "
                "Its directions were chosen to fit them, so they would confirm any effect. Leave "
                "them out. For the training subjects, use the fit's held-out effects."
            )
        if FLAG.check("relative", relative) and self.has_units and is_log:
            shares = replace(self, standardize="trace")
            return shares.replicate(cohort, table, contrasts=contrasts, **options)
        given = regressors_of(study), units_of(study)
        sandwich = Sandwich(np.exp(scores), *given) if is_log else LinearSandwich(scores, *given)
        effects = effects_table(average([sandwich], matrix), names, is_log=is_log)
        return effects.assign(n_scans=len(study.covariances))

    def _project(self, cohort: Cohort) -> Cohort:
        require_cohort(cohort)
        require_band(cohort, self.band)
        places = place(cohort, self.regions, self.all_regions, self.geometry)
        directions = self.components.directions
        if self.sets is not None:
            directions = np.vstack([directions * members for members in self.sets])
        signals = cohort.project(places, directions, self.standardize)
        if not signals.covariances.any():
            raise InputError("Every new scan has a constant or missing region that the model uses.")
        return signals

    def _score(self, signals: Floats) -> Floats:
        """(k, n) scores from the matrices of `_project`. A matrix of zeros gets NaN."""
        variances = np.einsum("ijj->ji", signals)
        variances = np.where(variances.any(axis=0), floored(variances), np.nan)
        if self.sets is None:
            return np.log(variances)
        return fisher_z(signals.diagonal(self.n_components, 1, 2).T, *np.split(variances, 2))

    def _series(self, name: str) -> pd.Series:
        values = getattr(self.components, name)
        return pd.Series(values, component_index(self.n_components), name=name, copy=True)
