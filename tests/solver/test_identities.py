"""Closed forms and invariances of the fit."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from references import misalignment, profiled

import capreg

EFFECTS = ["0.03 * age", "0.6 * (sex == 'M')"]
LENGTHS = np.resize([60, 90, 240], 80)


@pytest.fixture(scope="module", params=[6, 30])
def study(request):
    return capreg.simulate(80, request.param, LENGTHS, effects=EFFECTS)


def refit(study, covariances=None, table=None, formula="age + sex", **options):
    covariances = study.cohort.covariances if covariances is None else covariances
    cohort = capreg.Cohort.from_covariances(covariances, LENGTHS)
    table = study.table if table is None else table
    return capreg.fit(cohort, table, formula, **{"n_components": 2, "method": "cap", **options})


@pytest.fixture(params=["robust", "cap"])
def method(request):
    return request.param


def weighted_sum(study, weights=LENGTHS):
    return np.tensordot(weights / weights.sum(), study.cohort.covariances, 1)


def test_one_binary_covariate_gives_a_generalised_eigenvector(study):
    male = (study.table["sex"] == "M").to_numpy()
    groups = [weighted_sum(study, LENGTHS * members) for members in (male, ~male)]
    ratios, vectors = scipy.linalg.eigh(*groups)
    fit = refit(study, formula="sex")
    assert misalignment(fit.directions["C1"], vectors[:, -1]) < 1e-9
    assert fit.coefficients.loc["sex[T.M]", "C1"] == pytest.approx(np.log(ratios[-1]))


@pytest.mark.parametrize("constraint", ["pooled", "mean", "identity"])
def test_the_direction_is_the_smallest_eigenvector_of_the_pencil(study, constraint):
    fit = refit(study, constraint=constraint)
    precisions = np.exp(-fit.predict(study.table)["C1"].to_numpy())
    matrix = {
        "pooled": weighted_sum(study),
        "mean": study.cohort.covariances.mean(axis=0),
        "identity": np.eye(len(fit.regions)),
    }[constraint]
    direction, weights = fit.directions["C1"].to_numpy(), LENGTHS / LENGTHS.sum()
    smallest = scipy.linalg.eigh(weighted_sum(study, LENGTHS * precisions), matrix)[1][:, 0]
    assert misalignment(direction, smallest) < 1e-8
    expected = profiled(np.exp(fit.scores["C1"]).to_numpy(), fit.study.design.tested, weights)
    assert fit.objective["C1"] == pytest.approx(expected - np.log(direction @ matrix @ direction))


@pytest.mark.parametrize("adjust_model", ["literal", "flexible"])
def test_adjusted_coefficients_and_objective_are_those_of_gamma_regressions(study, adjust_model):
    table = study.table.assign(site=np.resize(list("ABCD"), 80), motion=np.linspace(0, 1, 80) ** 2)
    fit = refit(study, table=table, adjust="site + motion", adjust_model=adjust_model)
    design, variances = fit.study.design, np.exp(fit.scores["C2"].to_numpy())
    family = sm.families.Gamma(sm.families.links.Log())
    full, null = (
        sm.GLM(variances, sm.add_constant(x), family, var_weights=LENGTHS).fit(tol=1e-13)
        for x in (np.hstack([design.tested, design.adjusted]), design.adjusted)
    )
    np.testing.assert_allclose(fit.coefficients["C2"], full.params, atol=1e-6)
    deviance = (full.deviance - null.deviance) / (2 * LENGTHS.sum())
    assert fit.objective["C2"] == pytest.approx(deviance, abs=1e-9)


def test_components_are_uncorrelated_or_orthogonal(study):
    pooled = weighted_sum(study)
    for orthogonality, metric in (("uncorrelated", pooled), ("orthogonal", np.eye(len(pooled)))):
        directions = refit(study, n_components=6, orthogonality=orthogonality).directions.to_numpy()
        gram = directions.T @ metric @ directions
        np.testing.assert_allclose(gram, np.diag(np.diag(gram)), atol=1e-10)


def test_patterns_scores_and_dfd_follow_their_definitions(study):
    fit, matrices = refit(study, n_components=3), study.cohort.covariances
    directions = fit.directions.to_numpy()
    images = weighted_sum(study) @ directions
    np.testing.assert_allclose(fit.patterns, images / (images * directions).sum(axis=0), atol=1e-12)
    projected = directions.T @ matrices @ directions
    diagonals = np.einsum("ikk->ik", projected)
    np.testing.assert_allclose(fit.scores, np.log(diagonals), atol=1e-12)
    logs = np.log(diagonals.prod(axis=1) / np.linalg.det(projected))
    assert fit.dfd["C3"] == pytest.approx(np.exp(np.average(logs, weights=LENGTHS)))
    assert (fit.directions.max() == fit.directions.abs().max()).all()


@given(seed=st.integers(0, 10_000))
def test_mixing_the_regions_changes_no_slope(study, seed):
    p = study.cohort.covariances.shape[1]
    mixing = np.random.default_rng(seed).normal(size=(p, p)) + 2 * np.sqrt(p) * np.eye(p)
    plain, mixed = refit(study), refit(study, mixing @ study.cohort.covariances @ mixing.T)
    np.testing.assert_allclose(mixed.coefficients[1:], plain.coefficients[1:], atol=1e-5)
    assert misalignment(mixing.T @ mixed.directions["C1"], plain.directions["C1"]) < 1e-9


def test_the_order_of_subjects_does_not_matter(study, method):
    order = np.random.default_rng(0).permutation(80)
    cohort = capreg.Cohort.from_covariances(study.cohort.covariances[order], LENGTHS[order])
    shuffled = capreg.fit(
        cohort, study.table.iloc[order], "age + sex", n_components=2, method=method
    )
    pd.testing.assert_frame_equal(
        shuffled.directions, refit(study, method=method).directions, atol=1e-7
    )


@pytest.mark.parametrize("unit", [1e-26, 1e12])
def test_the_units_of_the_matrices_do_not_matter(study, unit, method):
    plain, scaled = (refit(study, x * study.cohort.covariances, method=method) for x in (1, unit))
    pd.testing.assert_frame_equal(scaled.directions, plain.directions, atol=1e-8)
    np.testing.assert_allclose(scaled.coefficients[1:], plain.coefficients[1:], atol=1e-8)
    np.testing.assert_allclose(scaled.scores, plain.scores + np.log(unit), atol=1e-7)


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 40), (1, 2000), (1 / 20, 0), (365.25, 0), (1e-9, 0)]
)
def test_recoding_a_covariate_only_rescales_its_slope(study, scale, shift, method):
    plain = refit(study, n_components=3, method=method)
    recoded = refit(
        study,
        table=study.table.eval(f"age = age * {scale} + {shift}"),
        n_components=3,
        method=method,
    )
    pd.testing.assert_frame_equal(recoded.directions, plain.directions, atol=1e-7)
    np.testing.assert_allclose(
        recoded.coefficients.loc["age"] * scale, plain.coefficients.loc["age"]
    )
    pd.testing.assert_frame_equal(recoded.test(199), plain.test(199))
    np.testing.assert_allclose(recoded.effects()["p_value"], plain.effects()["p_value"], rtol=1e-2)


def test_scan_lengths_that_vary_with_the_covariate_leave_the_slope_alone():
    x = np.linspace(-1.5, 1.5, 200)
    lengths, table = np.linspace(50, 500, 200).astype(int), pd.DataFrame({"x": x})
    study = capreg.simulate(200, 5, lengths, table=table, effects=["0.5 * x"], scatter=0)
    fit = capreg.fit(study.cohort, table, n_components=1)
    assert fit.coefficients.loc["x", "C1"] == pytest.approx(0.5, abs=0.02)


def test_both_slopes_of_the_published_simulation_are_recovered():
    off = 1 / (5 + np.sqrt(5))
    axes = np.full((5, 5), off) - np.eye(5)
    axes[0] = axes[:, 0] = 1 / np.sqrt(5)
    slopes = []
    for seed in range(20):
        rng = np.random.default_rng(seed + 100)
        x, noise = rng.integers(2, size=100), 0.5 * rng.normal(size=(3, 100))
        effects = [5 + noise[0], 4 - x, 1 + x, noise[1] - 1, noise[2] - 2]
        table = pd.DataFrame({"x": x})
        study = capreg.simulate(
            100, 5, 100, effects=effects, table=table, mixing=axes, scatter=0, seed=seed
        )
        slopes.append(sorted(capreg.fit(study.cohort, table, n_components=2).coefficients.loc["x"]))
    np.testing.assert_allclose(np.mean(slopes, axis=0), [-1, 1], atol=0.03)


def test_shrinkage_is_a_search_on_shrunk_matrices_with_unshrunk_scores(study):
    matrices, pooled = study.cohort.covariances, weighted_sum(study)
    target = np.trace(pooled) / len(pooled) * np.eye(len(pooled))
    shrunk, by_hand = refit(study, shrinkage=0.3), refit(study, 0.7 * matrices + 0.3 * target)
    pd.testing.assert_frame_equal(shrunk.directions, by_hand.directions, atol=1e-6)
    pd.testing.assert_frame_equal(
        shrunk.scores, shrunk.transform(study.cohort).set_axis(shrunk.scores.index)
    )


def test_rank_is_a_search_in_the_leading_eigenvectors(study):
    axes = np.linalg.eigh(weighted_sum(study))[1][:, -4:]
    reduced, by_hand = refit(study, rank=4), refit(study, axes.T @ study.cohort.covariances @ axes)
    assert misalignment(reduced.directions["C1"], axes @ by_hand.directions["C1"]) < 1e-10
    assert "leading 4 of" in reduced.describe()[-1]
