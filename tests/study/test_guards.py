"""What is done, unasked, so that something else does not pass for an effect."""

import numpy as np
import pandas as pd
import pytest
from studies import prepare

import capreg
from scripts.simulations import traps


def study_of(case, **options):
    return prepare(case.cohort, case.table, case.formula, **case.options | options)


def p_value(case, **options):
    return case.fit(n_components=1, n_permutations=99, **options).test()["p_value"].item()


@pytest.mark.parametrize("method", ["robust", "cap", "common"])
def test_main_effects_are_scaled_out_before_their_interaction_is_tested(method):
    case = traps.interaction(1, n=400, size=2)
    assert p_value(case, method=method) > 0.05
    assert p_value(traps.interaction(1, n=400, slope=0.2), method=method) == 0.01


def test_the_same_holds_for_total_variance_and_the_baselines_and_scores_stay_as_measured():
    case = traps.interaction(1, n=400, size=2)
    fit, given = case.fit(n_components=1), (case.cohort, case.table, case.formula)
    assert fit.total_variance()["p_value"].item() > 0.05
    for baseline in (capreg.baselines.pca, capreg.baselines.edgewise):
        assert baseline(*given, n_permutations=99, **case.options).effects["p_fwe"].min() > 0.05
    np.testing.assert_allclose(fit.scores, fit.transform(case.cohort))
    assert any("scaled out" in line for line in fit.describe())


def test_a_curve_is_tested_for_what_it_adds_to_a_line():
    case = traps.curve_given_line(0)
    assert len(study_of(case).design.terms) == 2
    assert p_value(case) > 0.05
    bent = capreg.simulate(table=case.table, effects=["0.5 * x + 0.2 * x**2"])
    assert (
        capreg.fit(bent.cohort, case.table, "cr(x, df=3)", adjust="x").test()["p_value"]["C1"]
        < 0.01
    )
    with pytest.raises(capreg.InputError, match="collinear"):
        prepare(case.cohort, case.table, "x", adjust="cr(x, df=3)")


def test_a_product_is_added_only_if_the_tested_term_follows_it():
    case = traps.joint(0)
    design = study_of(case).design
    assert design.adjusted_terms[-1] == "a[T.level 1]:b[T.level 1]"
    np.testing.assert_allclose(design.encoder.encode(case.table)[1], design.adjusted)
    case.table["x"] = np.random.default_rng(0).normal(size=100)
    assert len(study_of(case).design.adjusted_terms) == 2


def test_a_step_is_added_where_the_tested_term_jumps():
    case = traps.confounded(0, n=400, shape=lambda m: m > 0.5, on_variance=1.5, on_term=2)
    design = study_of(case).design
    step = design.adjusted[:, design.adjusted_terms.index("m[step]")]
    assert np.mean(step == (case.table["m"] > 0.5)) > 0.99
    np.testing.assert_allclose(design.encoder.encode(case.table)[1], design.adjusted)
    assert "a step in m" in design.describe()[-1]
    assert "m[step]" not in study_of(traps.confounded(0, n=400)).design.adjusted_terms


def test_no_step_absorbs_a_term_that_is_itself_a_threshold():
    case = traps.confounded(0, n=1000)
    case.table["x"] = 1.0 * (case.table["m"] > 0.123)
    assert "m[step]" not in study_of(case).design.adjusted_terms


def test_a_curve_grows_with_how_the_tested_term_follows_the_nuisance():
    wavy, unrelated = (
        traps.confounded(0, shape=lambda m: np.sin(3 * m), on_term=size) for size in (1.5, 0)
    )
    assert len(study_of(unrelated).design.adjusted_terms) == 3
    assert len(study_of(wavy).design.adjusted_terms) >= 8
    assert p_value(wavy, adjust_model="literal") == 0.01 < 0.05 < p_value(wavy)


def test_scans_are_cut_where_length_cannot_be_told_from_the_group():
    case = traps.tied_length(0, autocorrelation=traps.SLOW)
    study = study_of(case)
    assert set(study.n_samples) == {60}
    assert "cut to 1 run of 60 time points" in " ".join(study.describe())
    for options in ({"scan_length": "ignore"}, {"orthogonality": "orthogonal"}):
        assert study_of(case, **options).covariances is case.cohort.covariances
    assert set(study_of(traps.split_runs(0)).n_samples) == {60}


def test_one_very_short_scan_does_not_set_the_length_of_all():
    rng, x = np.random.default_rng(0), np.arange(60) % 2
    lengths = np.where(x, 100, 200)
    lengths[1] = 70
    cohort = capreg.Cohort.from_series([rng.normal(size=(t, 3)) for t in lengths])
    assert prepare(cohort, x).n_samples.max() == 100
    assert prepare(cohort, x, scan_length="cut").n_samples.max() == 70


def test_matrices_whose_length_is_the_group_need_a_choice():
    case = traps.tied_length(0)
    case.cohort = capreg.Cohort.from_covariances(case.cohort.covariances, case.cohort.n_samples)
    for choice in (None, "adjust", "cut"):
        with pytest.raises(capreg.InputError, match="scan_length"):
            study_of(case, scan_length=choice)
    assert not study_of(case, scan_length="ignore").decisions


def test_overlapping_lengths_are_adjusted_for_and_a_saved_model_predicts_at_their_mean(tmp_path):
    case = traps.tied_length(0, lengths=(200, 140), spread=70)
    fit = case.fit(n_components=1, n_permutations=19)
    assert "scan length" in fit.coefficients.index
    predicted = capreg.load(fit.save(tmp_path / "model.npz")).predict({"x": [0]})["C1"].item()
    assert predicted == pytest.approx(fit.coefficients.loc["Intercept", "C1"])
    assert not study_of(traps.tied_length(0, lengths=(200, 200), spread=70)).decisions


def test_a_term_that_is_constant_within_sites_makes_them_clusters():
    case = traps.site_level(0)
    assert study_of(case).clusters.max() == 9
    assert study_of(case, cluster="none").clusters is None
    case.table["x"] += np.random.default_rng(0).normal(size=100)
    study = study_of(case)
    assert study.clusters is None
    assert "site is not adjusted for" in study.cautions[0]
    assert not study_of(case, adjust="site").cautions
    with pytest.raises(capreg.InputError, match=r'only 4 levels.*"none"'):
        study_of(traps.site_level(0, sizes=(25,) * 4))


@pytest.mark.parametrize("name", ["family", "Family_ID", "rel_family_id", "twin pair", "FID"])
def test_a_family_column_that_repeats_is_used(name):
    study = capreg.simulate(40, 3)
    families = pd.Series(np.arange(40) // 2).mask(lambda x: x < 2)
    table = study.table.assign(**{name: families, "family_income": np.arange(40) % 10})
    assert prepare(study.cohort, table, "age").clusters.max() + 1 == 4 + 18
    assert prepare(study.cohort, table.drop(columns=name), "age").clusters is None


def test_unadjusted_motion_is_named_by_check_and_in_the_finding(tmp_path):
    study = capreg.simulate(60, 3)
    motion = np.exp(-study.table["age"] / 30 + np.random.default_rng(0).normal(0, 0.3, 60))
    table = study.table.assign(mean_fd=motion)
    np.savez(tmp_path / "scans.npz", **dict(zip(study.cohort.ids, study.series, strict=True)))
    assert "mean_fd is not adjusted for" in str(capreg.check(tmp_path / "scans.npz", table, "age"))
    assert "mean_fd is not adjusted" in capreg.fit(study.cohort, table, "age").summary()
    assert not prepare(study.cohort, table, "age", adjust="mean_fd").cautions


@pytest.mark.parametrize("blank", ["n/a", "-9"])
def test_families_are_found_among_repeated_visits_of_people_without_one(blank):
    study = capreg.simulate(40, 3, n_visits=3)
    person = pd.factorize(study.table["participant_id"])[0]
    table = study.table.assign(family=np.where(person < 20, (person // 2).astype(str), blank))
    assert prepare(study.cohort, table, "age", na_values="family:-9").clusters.max() + 1 == 10 + 20


def test_a_term_that_is_constant_within_a_few_litters_is_asked_about():
    study = capreg.simulate(60, 3)
    litter = np.arange(60) // 10
    table = study.table.assign(litter=litter, diet=litter % 2)
    with pytest.raises(capreg.InputError, match=r'litter.*only 6 levels.*"none"'):
        prepare(study.cohort, table, "diet")
    assert prepare(study.cohort, table, "age").clusters is None


def test_one_scan_in_two_files_is_not_counted_twice(tmp_path):
    study = capreg.simulate(20, 5)
    for subject, series in zip(
        study.cohort.ids, [*study.series[:-1], study.series[0]], strict=True
    ):
        np.save(tmp_path / f"{subject}.npy", series)
    cohort, first, last = capreg.read(tmp_path), study.cohort.ids[0], study.cohort.ids[-1]
    with pytest.raises(capreg.InputError, match=f"{first} and {last}.*--where"):
        prepare(cohort, study.table, "age")
    chosen = prepare(cohort, study.table, "age", where=f"participant_id != '{last}'")
    assert len(chosen.covariances) == 19
