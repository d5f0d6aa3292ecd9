import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.multitest import multipletests

import capreg
from capreg.baselines import common_pca, edgewise, pca
from capreg.inference import family


@pytest.fixture(scope="module")
def study():
    lengths = np.random.default_rng(0).integers(60, 200, 80)
    return capreg.simulate(80, 6, lengths, effects=["0.03 * age"], seed=1)


def edge(study, first, second, measure="correlation"):
    pairs = [series[:, [first - 1, second - 1]].T for series in study.series]
    if measure == "covariance":
        return [np.cov(pair, bias=True)[0, 1] for pair in pairs]
    return [np.arctanh(np.corrcoef(pair)[0, 1]) for pair in pairs]


@pytest.mark.parametrize("measure", ["correlation", "covariance"])
def test_edgewise_matches_statsmodels(study, measure):
    result = edgewise(study.cohort, study.table, "age * sex", adjust="site", measure=measure)
    edges = result.effects.set_index("term").groupby(["region_1", "region_2"])
    terms = ["age", "sex[T.M]", "age:sex[T.M]"]
    assert len(edges) == 15
    for pair, ours in edges:
        table = study.table.assign(y=edge(study, *pair, measure))
        theirs = smf.ols("y ~ age * sex + site", table).fit(cov_type="HC3")
        np.testing.assert_allclose(ours.loc[terms, "estimate"], theirs.params[terms], 1e-8)
        np.testing.assert_allclose(ours.loc[terms, "std_error"], theirs.bse[terms], 1e-8)
        men = theirs.t_test(np.isin(theirs.params.index, terms[::2]).astype(float))
        slope = ours.loc["age where sex = M", ["estimate", "std_error"]].to_numpy(float)
        np.testing.assert_allclose(slope, [men.effect.item(), men.sd.item()], 1e-8)


def test_false_discovery_rate_matches_statsmodels(study):
    for _, rows in edgewise(study.cohort, study.table, "age + sex").effects.groupby("term"):
        np.testing.assert_allclose(rows["p_fdr"], multipletests(rows["p_value"], 0.05, "fdr_bh")[1])
        assert (rows["p_fwe"] >= rows["p_value"]).all()


def test_clusters_match_statsmodels():
    study = capreg.simulate(40, 4, family_size=[1, 2, 3], family_scatter=0.5)
    ours = edgewise(study.cohort, study.table, "age", cluster="family").effects.iloc[0]
    table = study.table.assign(y=edge(study, 1, 2))
    theirs = smf.gee("y ~ age", "family", table).fit(cov_type="bias_reduced")
    assert ours["estimate"] == pytest.approx(theirs.params["age"])
    assert ours["std_error"] == pytest.approx(theirs.bse["age"])


def test_within_gives_each_subject_a_level():
    study = capreg.simulate(30, 4, effects=["0.5 * time"], n_visits=[2, 3], subject_scatter=1)
    result = edgewise(study.cohort, study.table, "time", within=True)
    theirs = smf.ols("y ~ time + participant_id", study.table.assign(y=edge(study, 1, 2))).fit()
    assert result.matrix().loc[2, 1] == pytest.approx(theirs.params["time"])
    assert result.effects["p_fwe"].min() < 0.05


def test_pca_matches_the_pooled_eigenvectors_and_a_gamma_regression(study):
    result = pca(study.cohort, study.table, "age", adjust="site")
    centred = np.vstack([series - series.mean(axis=0) for series in study.series])
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    np.testing.assert_allclose(np.abs(axes @ result.directions), np.eye(6), atol=1e-10)
    np.testing.assert_allclose(result.explained, singular**2 / np.square(singular).sum())
    gamma, lengths = sm.families.Gamma(sm.families.links.Log()), study.cohort.n_samples
    for axis, estimate in zip(axes, result.effects["estimate"], strict=True):
        table = study.table.assign(y=[np.var(series @ axis) for series in study.series])
        theirs = smf.glm("y ~ age + site", table, family=gamma, var_weights=lengths).fit(tol=1e-12)
        assert estimate == pytest.approx(theirs.params["age"], abs=1e-7)


@pytest.mark.parametrize("method", [pca, common_pca])
def test_only_the_planted_component_is_found(study, method):
    result = method(study.cohort, study.table, "age + sex")
    (found,) = result.effects.query("p_fwe <= 0.05").itertuples()
    assert found.term == "age"
    assert abs(result.directions[found.component] @ study.directions["C1"]) > 0.99
    assert "found an effect in 1 of 6 components" in result.summary()


@pytest.mark.parametrize("method", [pca, common_pca, edgewise])
def test_p_values_ignore_units_and_the_order_of_regions(study, method):
    plain = method(study.cohort, study.table, "age + sex").effects
    cohort = capreg.Cohort.from_series([1e-13 * series[:, ::-1] for series in study.series])
    table = study.table.assign(age=1e4 * (study.table["age"] + 2000))
    changed = method(cohort, table, "age + sex").effects
    for column in ("p_value", "p_fwe"):
        np.testing.assert_allclose(np.sort(changed[column]), np.sort(plain[column]), atol=1e-4)


@pytest.mark.parametrize("standardize", [None, "trace"])
def test_short_scans_are_not_taken_for_an_effect(standardize):
    table = pd.DataFrame({"short": np.arange(1000) % 2})
    lengths = np.where(table["short"], 8, 40)
    study = capreg.simulate(n_regions=20, n_samples=lengths, effects=[], table=table, scatter=0)
    effects = pca(study.cohort, table, "short", standardize=standardize).effects
    assert effects["p_fwe"].median() > 0.5


def test_blocks_and_cores_change_nothing(study, monkeypatch):
    whole = edgewise(study.cohort, study.table, "age", n_jobs=1).effects
    monkeypatch.setattr(family, "_FEWEST_EDGES", 4)
    monkeypatch.setattr(family, "_BLOCK_ENTRIES", 1)
    pd.testing.assert_frame_equal(
        edgewise(study.cohort, study.table, "age", n_jobs=2).effects, whole
    )


def test_edges_that_never_vary_are_not_tested(study):
    twinned = [np.column_stack([series, 3 * series[:, 0]]) for series in study.series]
    result = edgewise(capreg.Cohort.from_series(twinned), study.table, "age")
    untested = result.effects[result.effects["p_fwe"].isna()]
    assert untested[["region_1", "region_2"]].to_numpy().tolist() == [[1, 7]]
    assert "Could not test 1 edge" in result.summary()


def test_correlations_need_no_common_scale(study):
    scaled = [series * 1000 ** (i % 2) for i, series in enumerate(study.series)]
    cohort = capreg.Cohort.from_series(scaled)
    expected = edgewise(study.cohort, study.table, "age").effects
    pd.testing.assert_frame_equal(edgewise(cohort, study.table, "age").effects, expected)
    with pytest.raises(capreg.InputError, match="mixed scales"):
        edgewise(cohort, study.table, "age", measure="covariance")


@pytest.mark.parametrize("method", [pca, edgewise])
@pytest.mark.parametrize(("n_subjects", "n_permutations"), [(6, 999), (30, 0)])
def test_without_permutations_nothing_is_called_found(method, n_subjects, n_permutations):
    study = capreg.simulate(n_subjects, 4)
    result = method(study.cohort, study.table, "age", n_permutations=n_permutations)
    assert result.effects["p_fwe"].isna().all()
    assert result.effects["p_value"].notna().all()
    assert "have no family-wise correction" in result.summary()


def test_bad_options_are_refused(study):
    given = study.cohort, study.table, "age"
    with pytest.raises(capreg.InputError, match="measure must be"):
        edgewise(*given, measure="partial")
    with pytest.raises(capreg.InputError, match="n_permutations"):
        pca(*given, n_permutations=5)
    with pytest.raises(capreg.InputError, match="term must be 'age'"):
        edgewise(*given).matrix("sex")


def test_summaries_name_terms_as_readers_do():
    study = capreg.simulate(60, 4, effects=["0.03 * age"])
    result = capreg.baselines.pca(study.cohort, study.table, "age + sex", n_permutations=39)
    summary, best = result.summary(), result.effects.sort_values(["p_fwe", "p_value"]).iloc[0]
    assert "sex M vs F" in summary
    assert "[T." not in summary
    assert re.search(rf"age \(per 10\) +{10 * best['estimate']:.3g}", summary)
