"""CAP as a scikit-learn transformer."""

from inspect import cleandoc
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from capreg import api
from capreg.analysis.norms import require_same_units
from capreg.arrays import Floats
from capreg.cohort.cohort import Cohort
from capreg.design.table import load_table
from capreg.errors import InputError
from capreg.files.labels import label_key
from capreg.messages import listing
from capreg.options import DEFAULTS, Stage, entries, options_of, require_known, takes
from capreg.result.model import Model

_STAGES = Stage.FIT & ~Stage.KEYS


class CAP(TransformerMixin, BaseEstimator):
    """Reduce (n, p, p) covariance matrices to the scores of components that follow `y`.

    A `y` with one dimension is called ``y`` in a formula. Text is a factor and numbers are amounts,
    so write ``formula="C(y)"`` for three or more classes that are coded as integers.

    Parameters
    ----------
    n_components : int or str, default 1
        How many components to find. It may also be 'auto' or 'dfd', as in `capreg.fit`.
    n_jobs : int, default 1
        The number of cores to use, or -1 for all of them.
    **options

    Attributes
    ----------
    components_ : ndarray of shape (k, p)
        The direction of each of the k components, as weights on the p regions.
    patterns_ : ndarray of shape (k, p)
        How strongly each region expresses each component.
    model_ : Model
        The fitted model with its labelled tables. It holds nothing about any subject.
    n_features_in_ : int
        The number of regions.

    Notes
    -----
    Adjustment keeps the columns of `covariates` from steering the search. It does not take them out
    of the scores.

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
        """Find the directions whose variance follows the covariates.

        Parameters
        ----------
        X : array of shape (n, p, p)
            A covariance matrix for each subject.
        y : array of shape (n,), or table
            The covariate, or a table of covariates with a row for each matrix.
        covariates : table, optional
            Further columns for `formula` and `adjust`, when `y` is the target of a later step.
        n_samples : int or array of shape (n,), optional
            The number of time points behind each matrix. Without it, subjects weigh the same.

        Returns
        -------
        CAP
            This estimator, fitted.
        """
        cohort = Cohort.from_covariances(X, n_samples, n_jobs=self.n_jobs)
        quiet = {"progress": False} if self.progress is None else {}
        result = api.fit(cohort, _table(y, covariates), **self.get_params() | quiet)
        self.n_features_in_ = cohort.n_regions
        self.model_ = Model(**result.without_subjects())
        self._middle = result.scores.median().to_numpy()
        self._reach = (result.scores - self._middle).abs().max().to_numpy()
        self.components_ = result.directions.reindex(result.all_regions, fill_value=0).T.to_numpy()
        self.patterns_ = result.patterns.reindex(result.all_regions, fill_value=0).T.to_numpy()
        return self

    def transform(self, X: Any) -> Floats:
        """Score subjects on the fitted components. Matrices in other units are refused.

        Parameters
        ----------
        X : array of shape (n, p, p)
            A covariance matrix for each subject.

        Returns
        -------
        ndarray of shape (n, k)
            The log of each subject's variance along each direction.
        """
        check_is_fitted(self)
        cohort = Cohort.from_covariances(X, n_jobs=self.n_jobs)
        scores = self.model_.transform(cohort).to_numpy(copy=True)
        if self.model_.has_units:  # the later steps of a pipeline have learnt the old scale
            require_same_units((scores - self._middle).T, self._reach / 3, cohort.names)
        return scores

    def score(self, X: Any, y: Any, covariates: Any = None) -> float:
        """Measure how well the covariates predict the scores of some subjects.

        Parameters
        ----------
        X : array of shape (n, p, p)
            A covariance matrix for each subject.
        y : array of shape (n,), or table
            The covariates, in the form that `fit` was given.
        covariates : table, optional
            The further columns. A grid search passes them here only if metadata routing is on.
            Without them, each is held at its training mean or its first level.

        Returns
        -------
        float
            The correlation of the scores with their prediction, averaged over the components.
        """
        scores = pd.DataFrame(np.asarray(self.transform(X)), columns=self.get_feature_names_out())
        table, encoder = _table(y, covariates), self.model_.encoder
        if covariates is None:
            given = set(map(label_key, table.columns))
            absent = [x for x in encoder.variables.values() if label_key(x.name) not in given]
            if {x.name for x in absent} >= set(encoder.tested_variables):
                raise InputError(
                    f"Scoring needs {listing(encoder.tested_variables)}. Put them in y, or pass "
                    "covariates, which in a grid search needs set_score_request(covariates=True)."
                )
            table = table.assign(**{x.name: x.levels[0] if x.levels else x.mean for x in absent})
        return float(scores.corrwith(self.model_.predict(table, self.na_values)).mean())

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features : array of str, optional
            The names of the regions, which scikit-learn passes. The result does not depend on them.

        Returns
        -------
        ndarray of shape (k,)
            The names C1, C2 and so on.
        """
        check_is_fitted(self)
        return self.model_.directions.columns.to_numpy(object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.target_tags.required = True
        return tags


_OTHERS = [name for name in options_of(_STAGES) if name not in ("n_components", "n_jobs")]
CAP.__doc__ = cleandoc(CAP.__doc__ or "").replace("**options", entries(_OTHERS))


def _table(y: Any, covariates: Any) -> pd.DataFrame:
    """`y` beside any further covariates, paired by position as scikit-learn does."""
    if y is None:
        raise InputError("CAP is supervised: give y, the covariates that the variance follows.")
    table = _frame({"y": y} if np.ndim(y) == 1 else y)
    if isinstance(table.columns, pd.RangeIndex):
        table.columns = [f"y{number + 1}" for number in table.columns]
    if covariates is None:
        return table
    if len(further := _frame(covariates)) != len(table):
        raise InputError(f"y has {len(table)} rows and covariates has {len(further)}.")
    return pd.concat([table, further], axis="columns")


def _frame(table: Any) -> pd.DataFrame:
    is_foreign = hasattr(table, "columns") and not isinstance(table, pd.DataFrame)
    return (load_table(table) if is_foreign else pd.DataFrame(table)).reset_index(drop=True)
