"""The questions that follow a fit, against independent answers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import f
from sklearn.metrics import roc_auc_score
from statsmodels.genmod import families
from statsmodels.stats.meta_analysis import combine_effects

import capreg
from capreg.inference.joint import joint_test
from capreg.inference.pooling import pool
from scripts import cohorts
from scripts.simulations import questions

QUICK = {"n_permutations": 99, "n_jobs": 1}
GAMMA = families.Gamma(families.links.Log())


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(1)
    table = capreg.simulate(150).table.assign(site=np.resize(list("ABC"), 150))
    table["iq"] = rng.normal(100, 15, 150).round()
    effects = ["0.6 * (sex == 'M') + 0.01 * iq"]
    return capreg.simulate(n_regions=6, table=table, effects=effects, seed=2)


@pytest.fixture(scope="module")
def fit(study):
    return capreg.fit(study.cohort, study.table, "sex", adjust="site", **QUICK)


def test_where_is_a_fit_on_those_subjects(study, tmp_path):
    where = "age > 35 and participant_id != 'sub-007'"
    chosen = study.table.eval(where).to_numpy()
    table = study.table.assign(iq=study.table["iq"].where(chosen, -999))  # never looked at
    fit = capreg.fit(study.cohort, table, "iq", where=where, **QUICK)
    alone = capreg.fit(study.cohort[chosen], table[chosen], "iq", **QUICK)
    pd.testing.assert_frame_equal(fit.effects(), alone.effects())
    assert list(fit.excluded["name"]) == list(table["participant_id"][~chosen])
    assert b"sub-0" not in fit.save(tmp_path / "model.npz").read_bytes().replace(b"\0", b"")
    pca = capreg.baselines.pca(study.cohort, table, "iq", where=where, n_permutations=0)
    assert len(pca.scores) == chosen.sum()
    with pytest.raises(capreg.InputError, match="No subject meets"):
        capreg.fit(study.cohort, table, "iq", where="age > 200")


def test_held_out_scores_follow_a_real_component_on_its_scale(fit):
    np.testing.assert_allclose(fit.held_out_scores, fit.scores, atol=0.12)


def test_held_out_scores_do_not_follow_noise():
    runs = pd.DataFrame(
        questions.correlations(questions.draw(seed, n=60, n_components=3)) for seed in range(80)
    )
    assert runs["in sample"].mean() > 0.3
    assert abs(runs["held out"].mean()) < 0.04


def test_effect_sizes_are_the_textbook_ones(study):
    fit = capreg.fit(study.cohort, study.table, "sex", **QUICK)
    scores, is_male = fit.held_out_scores["C1"].to_numpy(), study.table["sex"].to_numpy() == "M"
    sd = np.sqrt(sum(scores[x].var() * x.sum() for x in (is_male, ~is_male)) / 148)
    expected = {
        "correlation": np.corrcoef(scores, is_male)[0, 1],
        "cohens_d": (scores[is_male].mean() - scores[~is_male].mean()) / sd,
        "auc": roc_auc_score(is_male, scores),
    }
    assert fit.effect_sizes().iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_regress_within_a_group_is_a_gamma_regression(study, fit):
    row = fit.regress("iq", "C(site)", where="sex == 'M' and site == 'A'").iloc[0]
    men = study.table.assign(s=np.exp(fit.scores["C1"].to_numpy())).query(
        "sex == 'M' & site == 'A'"
    )
    assert row["estimate"] == pytest.approx(smf.glm("s ~ iq", men, family=GAMMA).fit().params["iq"])
    assert (row["n_scans"], row["held_out"]) == (len(men), False)


def test_regress_holds_out_whenever_a_term_of_the_fit_is_free(fit):
    again = fit.regress("sex")
    pd.testing.assert_frame_equal(again.drop(columns=["n_scans", "held_out"]), fit.effects())
    free = [fit.regress("iq", x)["held_out"].item() for x in (None, "sex", "sex + site")]
    assert free == [True, True, False]
    assert list(fit.regress("site")["term"]) == ["site[T.B]", "site[T.C]"]


def test_regress_does_not_pass_fitted_noise_to_a_correlated_covariate():
    fits = (questions.draw(seed, link=0.95) for seed in range(20))
    assert sum(questions.rejections(fit)["rejects"] for fit in fits) <= 2


def test_pooling_is_dersimonian_and_laird_s_with_twice_the_sampling_variance():
    estimates, errors = np.array([0.1, 0.5, 0.2, 0.9]), np.array([0.1, 0.2, 0.15, 0.1])
    known = combine_effects(estimates, errors**2, method_re="dl")
    pooled, spread = pool(*(np.append(x, np.nan) for x in (estimates, errors)))
    assert pooled.estimate == pytest.approx(known.mean_effect_re)
    assert pooled.std_error**2 == pytest.approx(known.var_eff_w_re + known.var_eff_w_fe)
    assert spread == pytest.approx((known.tau2**0.5, known.i2, known.test_homogeneity().pvalue))


def test_a_level_is_a_replication_of_a_fit_on_the_others(study, fit):
    table = fit.leave_out("site").set_index("level")
    others = capreg.fit(
        study.cohort, study.table, "sex", adjust="site", where="site != 'B'", **QUICK
    )
    replication = others.replicate(study.cohort, study.table, where="site == 'B'").iloc[0]
    assert table.loc["B", "estimate"] == pytest.approx(replication["estimate"], abs=0.01)
    assert table["n_scans"].to_dict() == {"A": 50, "B": 50, "C": 50, "pooled": 150}
    assert table.loc["pooled", "ci_low"] < 0.6 < table.loc["pooled", "ci_high"]
    for column, cause in {"sex": "must vary within", "age": "2 to 100 levels"}.items():
        with pytest.raises(capreg.InputError, match=cause):
            fit.leave_out(column)


def test_a_scan_that_the_adjusted_terms_fit_exactly_does_not_cost_its_level(real_data):
    cohort, table = cohorts.abide()
    options = {"adjust": "site + motion", "where": "site != 'USM'", "n_components": 1}
    fit = capreg.fit(cohort, table, "cr(age, df=3)", **options, **QUICK)
    by_site = fit.leave_out("site", contrasts={"growth": {"age": (12, 20)}}).set_index("level")
    assert 0 < by_site.loc["PITT", "std_error"] < 1


def test_the_pooled_effect_of_noise_claims_neither_sign():
    fit = questions.draw(0)
    pooled = fit.leave_out("site").iloc[-1]
    assert pooled["p_value"] >= fit.test()["p_value"].item() > 0.05
    assert pooled["ci_low"] == -pooled["ci_high"]


def test_a_cluster_leaves_with_its_level():
    study = capreg.simulate(40, 4, n_visits=2)
    fit = capreg.fit(study.cohort, study.table, "age", **QUICK)
    with pytest.raises(capreg.InputError, match="leaves only 0"):
        fit.leave_out("session")


@pytest.mark.parametrize("n_components", [1, 2])
def test_components_that_swap_are_matched(study, n_components):
    is_male, table = study.table["sex"] == "M", study.table
    effects = [np.where(table["site"] == "A", 1.8, 0.4) * is_male, -0.6 * is_male]
    cohort = capreg.simulate(n_regions=6, table=table, effects=effects).cohort
    fit = capreg.fit(cohort, table, "sex", adjust="site", n_components=n_components, **QUICK)
    assert fit.leave_out("site")["similarity"].min() > 0.9
    varied = fit.sensitivity({"B and C": {"where": "site != 'A'"}}).iloc[1]
    assert (varied["component"], varied["matched"], varied["n_scans"]) == ("C1", "C2", 100)
    assert varied["estimate"] == pytest.approx(0.4, abs=0.15)


def test_sensitivity_uses_the_table_as_it_was_and_names_a_faulty_variation(study):
    table = study.table.copy()
    fit = capreg.fit(study.cohort, table, "sex", **QUICK)
    table["sex"] = "F"
    assert fit.sensitivity({"trace": {"standardize": "trace"}})["similarity"].min() > 0.95
    with pytest.raises(capreg.InputError, match=r"variation 'still'.*no column 'fd'"):
        fit.sensitivity({"still": {"where": "fd < 0.2"}})


def test_a_curve_and_its_contrasts_recover_a_parabola():
    study, new = (
        capreg.simulate(200, 5, effects=["0.001 * (age - 40) ** 2"], seed=x) for x in (0, 1)
    )
    fit = capreg.fit(study.cohort, study.table, "cr(age, df=4) + sex", **QUICK)
    curve = fit.curve()
    truth = 0.001 * ((curve["value"] - 40) ** 2 - ((study.table["age"] - 40) ** 2).mean())
    assert curve["ci_low"].lt(truth).all()
    assert curve["ci_high"].gt(truth).all()
    contrasts = {"70 vs 40": {"age": (40, 70)}}
    for table in (
        fit.effects(contrasts=contrasts),
        fit.replicate(new.cohort, new.table, contrasts=contrasts),
    ):
        assert table["estimate"].item() == pytest.approx(0.9, abs=0.12)
    assert (fit.joint_tests()["p_value"] <= 0.05).tolist() == [True, False]
    with pytest.raises(capreg.InputError, match="continuous"):
        fit.curve("sex")


def test_a_contrast_of_an_adjusted_variable_is_refused(fit):
    with pytest.raises(capreg.InputError, match="adjusted for"):
        fit.effects(contrasts={"sites": {"site": ("A", "B")}})


def test_the_joint_test_does_not_depend_on_the_basis_and_squares_a_t_test(study):
    fit = capreg.fit(study.cohort, study.table, "iq + age", **QUICK)
    sandwich = [fit.analysis.regression(fit.components.variances)]
    plain, mixed = (joint_test(sandwich, x)[0] for x in (np.eye(2), np.array([[1, 2], [-3, 1.0]])))
    assert plain == pytest.approx(mixed, rel=0.01)
    estimate, error, df = sandwich[0].contrasts(np.eye(2)[1:])
    t_squared = ((estimate / error) ** 2).item()
    expected = t_squared, f.sf(t_squared, 1, df.item())
    assert np.ravel(joint_test(sandwich, np.eye(2)[1:])) == pytest.approx(expected)


def test_power_scales_a_strong_pilot_down_and_doubts_a_null_one():
    pilots = [questions.draw(seed, questions.STRONG, 480).power([60, 480]) for seed in range(6)]
    assert np.mean([x["power"] for x in pilots], axis=0) == pytest.approx([0.52, 1], abs=0.2)
    assert [x["remark"][480] for x in pilots] == [""] * 6
    null = questions.draw(0).power()
    assert null["remark"].str.contains("too small").all()
    assert null["power_low"].to_numpy() == pytest.approx(0.05)
    with pytest.raises(capreg.InputError, match="at least 8"):
        questions.draw(0).power(3)


def test_the_sample_is_described_by_group(study):
    table = study.table.assign(iq=study.table["iq"].mask(study.table.index < 4))
    fit = capreg.fit(study.cohort, table, "sex", adjust="iq", where="age < 70", **QUICK)
    men = table[table["sex"] == "M"]
    kept = men[men["age"] < 70].dropna()
    n_sites = (kept["site"] == "A").sum()
    expected = {
        "Subjects": str(len(kept)),
        "iq, mean (SD)": f"{kept['iq'].mean():.1f} ({kept['iq'].std():.1f})",
        "site = A, n (%)": f"{n_sites} ({n_sites / len(kept):.0%})",
        "Left out: did not meet the condition": str((men["age"] >= 70).sum()),
        "Left out: no value for iq": str((men["iq"].isna() & (men["age"] < 70)).sum()),
    }
    assert fit.sample(columns="site")["sex = M"][list(expected)].to_dict() == expected


def test_regress_adjusts_for_runs_as_the_fit_does():
    study, random = capreg.simulate(80, 4, 120), np.random.default_rng(0)
    is_split = study.table["age"] + random.normal(0, 25, 80) > 50
    runs = [np.split(x, 4 if split else 1) for x, split in zip(study.series, is_split, strict=True)]
    cohort = capreg.Cohort.from_series(runs, ids=study.cohort.ids)
    fit = capreg.fit(cohort, study.table, "age", n_components=1, n_permutations=19)
    assert fit.encoder.length_terms
    columns = ["estimate", "ci_low", "ci_high"]
    np.testing.assert_allclose(fit.regress("age")[columns], fit.effects()[columns], rtol=1e-6)
