import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import capreg
from capreg.inference import prediction
from capreg.inference.units import Units, stream
from capreg.solver.regressors import Regressors
from scripts.simulations import settings, traps


@pytest.mark.parametrize("method", ["robust", "cap"])
def test_each_term_is_tested_given_the_others(method):
    study = capreg.simulate(150, effects=["0.02 * age"], seed=2)
    table = study.table.assign(
        proxy=study.table["age"] + np.random.default_rng(0).normal(0, 15, 150)
    )
    fit = capreg.fit(study.cohort, table, "age * sex + proxy", n_components=1, method=method)
    overall = fit.overall(199)
    assert list(overall.index) == ["all", "age", "sex", "proxy", "age:sex"]
    assert list(overall.index[overall["p_value"] <= 0.05]) == ["all", "age"]
    assert overall["correlation"]["age"] > 0.35 > overall["correlation"][["sex", "proxy"]].max()
    assert list(overall["auc"].dropna().index) == ["sex"]


def test_an_interactions_row_is_tested_with_its_main_effects_scaled_out():
    case = traps.interaction(0, n=400, size=2)
    fit = capreg.fit(case.cohort, case.table, "a * b", n_components=1, standardize="none")
    assert list(fit.overall(99)["p_value"] <= 0.05) == [True, True, True, False]


def test_an_effect_that_is_spread_thinly_passes_where_no_component_does():
    slopes = np.resize([0.014, -0.014], 60)
    case = settings.plain(0, p=60, effects=[f"{x} * x" for x in slopes])
    fit = case.fit(n_components=1, n_permutations=199)
    assert fit.overall()["p_value"]["all"] <= 0.05 < fit.test()["p_value"].item()


@pytest.mark.parametrize("first", [0, 1])
def test_held_out_accuracy_is_that_of_ridge_regression_refitted_on_each_fold(monkeypatch, first):
    monkeypatch.setattr(prediction, "_N_DEALS", 1)
    rng, units = np.random.default_rng(0), Units(np.zeros(80, int))
    features, group = rng.normal(size=(80, 30)) / 5, (np.arange(80) + first) % 2
    features[:, :5] += 0.1 * group[:, None]
    scores, folds = np.empty(80), units.folds(stream(0, 10), 10)
    for held in (folds == fold for fold in range(10)):
        scores[held] = features[held] @ Ridge(0.1).fit(features[~held], group[~held]).coef_
    regressors = Regressors(group[:, None] * 1.0, np.empty((80, 0)), np.full(80, 1 / 80))
    kernel = prediction.Kernel(np.arange(80), features @ features.T)
    correlation, auc = prediction.held_out_accuracy(kernel, regressors, units, 0)
    assert correlation == pytest.approx(np.corrcoef(scores, group)[0, 1], abs=1e-4)
    assert auc == pytest.approx(roc_auc_score(group, scores), abs=1e-3)


def test_visits_of_one_person_are_held_out_together():
    study = capreg.simulate(40, 20, effects=[], n_visits=4, subject_scatter=1, scatter=0.05)
    trait = np.random.default_rng(0).normal(size=40)[pd.factorize(study.table["participant_id"])[0]]
    fit = capreg.fit(study.cohort, study.table.assign(trait=trait), "trait", n_components=1)
    assert fit.overall(19)["correlation"]["all"] < 0.35
