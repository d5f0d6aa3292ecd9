"""An interaction's contrasts follow the reference level of the formula."""

import pytest

import capreg


def test_contrasts_compare_with_the_chosen_level():
    study = capreg.simulate(60, 3, effects=["0.03 * age"])
    effects = {}
    for sex in ("sex", "C(sex, contr.treatment(base='M'))"):
        fit = capreg.fit(study.cohort, study.table, f"age * {sex}", n_components=1)
        effects |= dict(fit.total_variance(fit.contrasts)[["term", "estimate"]].to_numpy())
    assert effects["sex F vs M at mean age"] == pytest.approx(-effects["sex M vs F at mean age"])
