import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from references import misalignment

import capreg
from capreg.inference.sandwich import Sandwich
from capreg.inference.units import Units, stream
from capreg.solver.gamma import GammaRegression
from capreg.solver.groups import Groups
from capreg.solver.regressors import Regressors
from scripts.benchmarks.timing import peak_memory
from scripts.simulations import settings

GAMMA = sm.families.Gamma(sm.families.links.Log())


@pytest.fixture(scope="module")
def fit():
    study = capreg.simulate(200, effects=["(0.01 + 0.02 * (sex == 'M')) * (age - 50)"])
    return capreg.fit(study.cohort, study.table, "age * sex", adjust="site")


def test_intervals_cover_the_slope_in_each_sex(fit):
    effects = fit.effects(contrasts=fit.contrasts).set_index("term")
    for term, truth in (("age where sex = F", 0.01), ("age where sex = M", 0.03)):
        assert truth - 0.006 < effects.loc[term, "ci_low"] < truth < effects.loc[term, "ci_high"]
    terms = fit.effects().set_index("term")["estimate"]
    assert effects.loc["age where sex = M", "estimate"] == pytest.approx(
        terms["age"] + terms["age:sex[T.M]"]
    )


def test_percent_change_and_the_floor_on_p_values(fit):
    effects = fit.effects()
    np.testing.assert_allclose(effects["percent_change"], 100 * (np.exp(effects["estimate"]) - 1))
    assert effects["p_value"].min() == fit.test()["p_value"].iloc[0]


def test_a_misspelt_contrast_lists_the_terms(fit):
    with pytest.raises(capreg.InputError, match=r"Age.*age:sex"):
        fit.effects(contrasts={"slope": {"Age": 1}})


def test_opposite_effects_of_equal_size_are_not_averaged_away():
    study = capreg.simulate(effects=["0.03 * (age - 50)", "-0.03 * (age - 50)"])
    fit = capreg.fit(study.cohort, study.table, "age", n_components=1)
    assert fit.effects()["estimate"].iloc[0] == pytest.approx(
        fit.coefficients.loc["age", "C1"], abs=0.004
    )


def test_a_change_in_total_variance_is_told_from_a_network():
    everywhere = capreg.simulate(effects=["0.02 * age"] * 10, scatter=0.1)
    fit = capreg.fit(everywhere.cohort, everywhere.table, "age", method="cap", n_components=1)
    assert fit.total_variance()["estimate"].iloc[0] == pytest.approx(0.02, abs=0.001)
    assert "but its share of total variance by" in " ".join(fit.summary().split())


def test_a_small_sample_gets_the_test_and_a_sentence():
    study = capreg.simulate(14, 4, effects=["0.05 * age"])
    fit = capreg.fit(study.cohort, study.table, "age")
    assert fit.test()["p_value"].iloc[0] <= 0.05
    assert "There are no intervals" in fit.summary()
    with pytest.raises(capreg.InputError, match="too few to split"):
        fit.effects()


def test_a_level_with_one_subject_gets_no_interval_and_spoils_no_other():
    study = capreg.simulate()
    table = study.table.assign(hand=["left"] + ["right"] * 99)
    effects = (
        capreg.fit(study.cohort, table, "age + hand", n_components=1).effects().set_index("term")
    )
    assert effects["std_error"].isna().to_dict() == {"age": False, "hand[T.right]": True}


def test_a_subject_who_decides_a_component_is_named():
    study = capreg.simulate(effects=["0.01 * age"])
    series, oldest = list(study.series), study.table["age"].idxmax()
    series[oldest] = series[oldest] * np.r_[20, np.ones(9)]
    cohort = capreg.Cohort.from_series(series, ids=study.cohort.ids)
    spoilt, clean = (
        capreg.fit(c, study.table, "age", method="cap", n_components=1)
        for c in (cohort, study.cohort)
    )
    name = study.table["participant_id"][oldest]
    assert f"Subject {name} decides C1" in spoilt.summary()
    without = capreg.fit(
        cohort, study.table.assign(age=study.table["age"].drop(oldest)), "age", method="cap"
    )
    assert spoilt.deciding_subjects["objective"].iloc[0] == pytest.approx(without.objective["C1"])
    assert clean.deciding_subjects.empty


def test_replication_is_a_gamma_regression_with_hc3_errors(fit):
    new = capreg.simulate(80, n_samples=np.resize([80, 200], 80), seed=5)
    table = new.table.assign(site=np.resize(list("XYZ"), 80))
    male, lengths = table["sex"] == "M", new.cohort.n_samples
    design = np.column_stack(
        [table["age"], male, table["age"] * male, pd.get_dummies(table["site"])]
    )
    variances = np.exp(fit.transform(new.cohort)["C1"].to_numpy())
    model = sm.GLM(variances, design.astype(float), GAMMA, var_weights=lengths).fit(tol=1e-13)
    pearson = sm.WLS(variances / model.mu - 1, design.astype(float), lengths).fit(cov_type="HC3")
    replication = fit.replicate(new.cohort, table)
    np.testing.assert_allclose(replication["estimate"], model.params[:3], rtol=1e-6)
    np.testing.assert_allclose(replication["std_error"], pearson.bse[:3], rtol=1e-5)


def test_degrees_of_freedom_are_welchs_for_two_groups():
    group = (np.arange(30) < 5) * 1.0
    regressors = Regressors(group[:, None], np.empty((30, 0)), np.full(30, 1 / 30))
    sandwich = Sandwich(np.linspace(1, 2, 30)[None], regressors, Units(np.zeros(30, int)))
    welch = (1 / 4 + 1 / 24) ** 2 / (1 / 4**3 + 1 / 24**3)
    assert sandwich.contrasts(np.eye(1))[2].item() == pytest.approx(welch)


def test_cluster_errors_are_those_of_a_bias_reduced_gee():
    case = settings.repeated(0, "time + x", families=True)
    fit = settings.repeated(1, "time + x", families=True).fit(n_components=1)
    variances = np.exp(fit.transform(case.cohort)["C1"].to_numpy())
    design = sm.add_constant(case.table[["time", "x"]].to_numpy())
    gee = sm.GEE(variances, design, case.table["family"].to_numpy(), family=GAMMA)
    model = gee.fit(cov_type="bias_reduced", ctol=1e-12)
    replication = fit.replicate(case.cohort, case.table, cluster="family")
    np.testing.assert_allclose(replication["estimate"], model.params[1:], rtol=1e-6)
    np.testing.assert_allclose(replication["std_error"], model.bse[1:], rtol=1e-6)


def test_within_recovers_a_slope_opposite_to_that_between_people():
    effects = ["0.03 * (age - time - 50) - 0.1 * time"]
    study = capreg.simulate(
        150, 6, effects=effects, n_visits=range(1, 6), subject_scatter=0.5, scatter=0.1
    )
    between = capreg.fit(study.cohort, study.table, "age", n_components=1)
    within = capreg.fit(study.cohort, study.table, "age", within=True)
    assert between.coefficients.loc["age", "C1"] > 0
    assert within.effects().eval("-0.13 < ci_low < -0.1 < ci_high < -0.07").all()


def test_within_is_a_column_for_each_person():
    study = capreg.simulate(25, 5, effects=["0.3 * time"], n_visits=[2, 3], subject_scatter=0.5)
    profiled = capreg.fit(study.cohort, study.table, "time", within=True, n_components=1)
    design = pd.get_dummies(study.table["participant_id"]).assign(time=study.table["time"])
    variances = np.exp(profiled.scores["C1"].to_numpy())
    model = sm.GLM(variances, design.astype(float), GAMMA).fit(tol=1e-13)
    assert profiled.coefficients.loc["time", "C1"] == pytest.approx(model.params["time"])
    assert misalignment(profiled.directions, study.directions) < 0.1


def test_resampling_keeps_clusters_whole_and_strata_even():
    codes = np.random.default_rng(0).permutation(np.arange(150) // 3)
    units, rng = Units(codes % 5, Groups(codes)), stream(0)
    folds = units.folds(rng, 5)
    for draw in (folds, units.signs(rng, 1)[0], units.bootstrap(rng, 1)[0]):
        assert (pd.Series(draw).groupby(codes).nunique() == 1).all()
    assert (pd.crosstab(folds, codes % 5) == 6).all(axis=None)


def test_stability_tells_a_real_pattern_from_noise():
    study = capreg.simulate(n_regions=20)
    table = capreg.fit(study.cohort, study.table, "age", n_components=2).stability(100)
    real, noise = (table[table["component"] == name] for name in ("C1", "C2"))
    assert real["reproducibility"].min() > 0.9 > noise["reproducibility"].max()
    truth = study.patterns["C1"].to_numpy()
    truth = truth * np.sign(truth @ real["pattern"])
    assert np.mean((real["ci_low"] < truth) & (truth < real["ci_high"])) >= 0.85
    assert 2 * real.eval("ci_high - ci_low").mean() < noise.eval("ci_high - ci_low").mean()


def test_the_regression_of_held_out_variances_settles_in_a_few_steps(monkeypatch):
    rng, steps, information = np.random.default_rng(0), [], GammaRegression._information
    monkeypatch.setattr(
        GammaRegression, "_information", lambda *x: steps.append(1) or information(*x)
    )
    regressors = Regressors(
        rng.normal(size=(160, 1)), rng.normal(size=(160, 20)), np.full(160, 1 / 160)
    )
    sandwich = Sandwich(rng.lognormal(size=(5, 160)), regressors, Units(np.zeros(160, int)))
    sandwich.contrasts(np.eye(1))
    assert len(steps) < 15


def test_a_whole_analysis_takes_less_memory_than_its_matrices():
    study = capreg.simulate(700, 100, 20, effects=["0.02 * age"])

    def analyse():
        fit = capreg.fit(study.cohort, study.table, "age + sex", n_components=1, n_jobs=1)
        return fit.test(199), fit.effects()

    size = study.cohort.covariances.nbytes
    assert peak_memory(analyse) < size
