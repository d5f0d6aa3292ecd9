import pickle

import numpy as np
import polars as pl
import pytest
from nilearn.connectome import ConnectivityMeasure
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import capreg


@pytest.fixture(scope="module")
def study():
    return capreg.simulate(80, 6, effects=["0.03 * age", "0.8 * (sex == 'M')"])


def test_it_is_capreg_fit(study):
    matrices, table = study.cohort.covariances, study.table
    cap = capreg.CAP(2, formula="y + sex", adjust="site")
    scores = cap.fit_transform(matrices, table["age"], covariates=table[["sex", "site"]])
    fit = capreg.fit(study.cohort, table, "age + sex", adjust="site", n_components=2)
    np.testing.assert_allclose(scores, fit.scores, atol=1e-6)
    np.testing.assert_allclose(cap.components_, fit.directions.T, atol=1e-6)


def test_it_follows_nilearn_in_a_grid_search(study):
    pipeline = make_pipeline(ConnectivityMeasure(kind="covariance"), capreg.CAP(), Ridge())
    search = GridSearchCV(pipeline, {"cap__shrinkage": [0, 0.2]}, cv=3, error_score="raise")
    assert search.fit(study.series, study.table["age"]).best_score_ > 0.7


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pyriemann")
def test_it_follows_pyriemann_with_text_classes(study):
    from pyriemann.estimation import Covariances

    pipeline = make_pipeline(Covariances(), capreg.CAP(), LogisticRegression())
    epochs = np.array(study.series).transpose(0, 2, 1)
    assert cross_val_score(pipeline, epochs, study.table["sex"], cv=3).mean() > 0.85


def test_its_own_score_is_high_only_for_a_real_effect(study):
    noise = np.random.default_rng(1).normal(size=80)
    real, null = (
        cross_val_score(capreg.CAP(), study.cohort.covariances, y, cv=3).mean()
        for y in (study.table["age"], noise)
    )
    assert real > 0.8
    assert null < 0.3


def test_it_clones_pickles_and_names_its_output(study):
    matrices = study.cohort.covariances
    cap = capreg.CAP(2).set_output(transform="pandas").fit(matrices, study.table[["age", "sex"]])
    stored = pickle.dumps(cap)
    assert list(cap.transform(matrices)) == ["C1", "C2"]
    assert pickle.loads(stored).transform(matrices).equals(cap.transform(matrices))
    assert len(stored) < matrices.nbytes / 4
    with pytest.raises(NotFittedError):
        clone(cap).transform(matrices)
    with pytest.raises(capreg.InputError, match="supervised"):
        clone(cap).fit(matrices)


def test_a_grid_search_scores_an_adjusted_model_without_routing(study):
    table, grid = study.table, {"rank": [4, 6]}
    search = GridSearchCV(capreg.CAP(adjust="site + sex"), grid, cv=3, error_score="raise")
    search.fit(study.cohort.covariances, table["age"], covariates=table[["site", "sex"]])
    assert search.best_score_ > 0.8
    assert search.n_features_in_ == 6


def test_a_score_needs_some_tested_column(study):
    matrices, table = study.cohort.covariances, study.table
    cap = capreg.CAP(formula="sex").fit(matrices, table["age"], covariates=table[["sex"]])
    with pytest.raises(capreg.InputError, match="Scoring needs sex"):
        cap.score(matrices, table["age"])


def test_a_polars_frame_keeps_its_names(study):
    table = pl.DataFrame(study.table[["age", "sex"]].to_dict("list"))
    cap = capreg.CAP(formula="age", adjust="sex").fit(study.cohort.covariances, table)
    assert cap.score(study.cohort.covariances, table) > 0.8


def test_the_docstring_lists_every_parameter():
    assert [x for x in capreg.CAP().get_params() if f"\n{x} : " not in capreg.CAP.__doc__] == []


def test_matrices_in_other_units_are_refused():
    study = capreg.simulate(40, 4)
    matrices, age = study.cohort.covariances, study.table["age"]
    with pytest.raises(capreg.InputError, match="other units"):
        capreg.CAP().fit(matrices, age).transform(1e4 * matrices)
    scaled = capreg.CAP(standardize="trace").fit(matrices, age)
    np.testing.assert_allclose(scaled.transform(1e4 * matrices), scaled.transform(matrices))
