"""CAP as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from capreg import api
from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.errors import InputError
from capreg.options import DEFAULTS, Stage, require_known, takes
from capreg.result.model import Model

_STAGES = Stage.FIT & ~Stage.KEYS


class CAP(TransformerMixin, BaseEstimator):
    """Reduce (n, p, p) covariance matrices to the scores of components that follow `y`.

    The parameters are those of `capreg.fit`. A `y` with one dimension is called ``y`` in a formula.
    Text is a factor and numbers are amounts, so write ``formula="C(y)"`` for three or more classes
    that are coded as integers.

    Attributes
    ----------
    components_, patterns_ : (k, p) directions and patterns.
    model_ : the labelled tables. It holds nothing about any subject.

    Examples
    --------
    >>> import capreg
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.pipeline import make_pipeline
    >>> study = capreg.simulate()
    >>> pipeline = make_pipeline(capreg.CAP(), Ridge())
    >>> bool(cross_val_score(pipeline, study.cohort.covariances, study.table["age"]).mean() > 0.5)
    True
    """

    @takes(_STAGES)
    def __init__(
        self, n_components: int | str = 1, *, n_jobs: int | None = 1, **options: Any
    ) -> None:
        require_known(_STAGES, options)
        # scikit-learn wants each parameter kept as it was given, and checked only by `fit`.
        given = {"n_components": n_components, "n_jobs": n_jobs, **options}
        for name, value in (DEFAULTS.only(_STAGES) | given).items():
            setattr(self, name, value)

    def fit(self, X: Any, y: Any = None, covariates: Any = None, n_samples: Any = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : (n, p, p) matrices
        y : (n,) values, or a table with a row for each matrix
        covariates : DataFrame, optional
            Further columns for `formula` and `adjust`, when `y` is the target of a later step.
        n_samples : number, or one for each matrix, optional
        """
        cohort = Cohort.from_covariances(X, n_samples, n_jobs=self.n_jobs)
        quiet = {"progress": False} if self.progress is None else {}
        result = api.fit(cohort, _table(y, covariates), **self.get_params() | quiet)
        self.n_features_in_ = cohort.n_regions
        self.model_ = Model(**result.without_subjects())
        self.components_ = result.directions.reindex(result.all_regions, fill_value=0).T.to_numpy()
        self.patterns_ = result.patterns.reindex(result.all_regions, fill_value=0).T.to_numpy()
        return self

    def transform(self, X: Any) -> Floats:
        """(n, k) scores: log γ'S_iγ."""
        check_is_fitted(self)
        cohort = Cohort.from_covariances(X, n_jobs=self.n_jobs)
        return self.model_.transform(cohort).to_numpy(copy=True)

    def score(self, X: Any, y: Any, covariates: Any = None) -> float:
        """The correlation of the scores with their prediction, averaged over components."""
        scores = pd.DataFrame(np.asarray(self.transform(X)), columns=self.get_feature_names_out())
        return float(scores.corrwith(self.model_.predict(_table(y, covariates))).mean())

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """C1, C2 and so on."""
        check_is_fitted(self)
        return self.model_.directions.columns.to_numpy(object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.target_tags.required = True
        return tags


def _table(y: Any, covariates: Any) -> pd.DataFrame:
    """`y` beside any further covariates, paired by position as scikit-learn does."""
    if y is None:
        raise InputError("CAP is supervised: give y, the covariates that the variance follows.")
    table = pd.DataFrame({"y": y} if np.ndim(y) == 1 else y).reset_index(drop=True)
    if isinstance(table.columns, pd.RangeIndex):
        table.columns = [f"y{number + 1}" for number in table.columns]
    if covariates is None:
        return table
    if len(further := pd.DataFrame(covariates).reset_index(drop=True)) != len(table):
        raise InputError(f"y has {len(table)} rows and covariates has {len(further)}.")
    return pd.concat([table, further], axis="columns")
