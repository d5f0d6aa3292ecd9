"""Each of these fails if one safeguard of the tests or of the held-out effects is removed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import capreg
from capreg.analysis.posing import pose
from capreg.inference import heldout, permutation, refits
from capreg.inference.sandwich import Estimates
from capreg.inference.units import Units, stream
from capreg.parallel import SERIAL
from capreg.solver.likelihood.search import evidence
from capreg.solver.regressors import Regressors
from scripts.simulations import settings, traps


def hold_out(analysis, problem):
    return heldout.hold_out([problem], analysis.components.directions, analysis.units, 0, SERIAL)


def test_a_fold_is_scored_along_directions_that_neither_it_nor_a_later_fold_has_shaped():
    analysis = settings.one_component(0, slope=0.15).fit(n_components=1).analysis
    before = hold_out(analysis, analysis.problem)
    folds, regressors = before.folds[0], analysis.problem.regressors
    tested = np.where(folds[:, None] >= 2, -regressors.tested, regressors.tested)
    after = hold_out(
        analysis, replace(analysis.problem, regressors=replace(regressors, tested=tested))
    )
    third, last = (
        np.log(after.variances[0, 0, folds == x] / before.variances[0, 0, folds == x])
        for x in (2, 4)
    )
    assert np.abs(third).max() < 1e-3 < np.abs(last).max()


def test_an_outlier_does_not_capture_the_likelihoods_training_folds():
    case = settings.one_component(0)
    clean = case.fit(n_components=1, method="cap").analysis
    matrices, extreme = case.cohort.covariances.copy(), case.table["x"].abs().nlargest(3).index
    for subject, axis in zip(extreme, np.random.default_rng(0).normal(size=(3, 6)), strict=True):
        matrices[subject] += 300 * np.outer(axis, axis)
    case.cohort = capreg.Cohort.from_covariances(matrices)
    held = hold_out(
        clean, case.fit(n_components=1, method="cap", standardize="none").analysis.problem
    )
    scored = (held.folds >= 2) & ~np.isin(np.arange(100), extreme)
    x, logs = (
        np.tile(case.table["x"], (len(scored), 1))[scored],
        np.log(held.variances[:, 0][scored]),
    )
    assert np.polyfit(x, logs, 1)[0] > 0.4


def test_each_fold_has_an_intercept_of_its_own():
    analysis = settings.one_component(0).fit(n_components=1).analysis
    held = hold_out(analysis, analysis.problem)
    rescaled = replace(held, variances=held.variances * 3.0 ** held.folds[:, None])
    ours, theirs = (
        x.regressions(analysis.problem.regressors, analysis.units)[0] for x in (held, rescaled)
    )
    np.testing.assert_allclose(ours.contrasts(np.eye(1)), theirs.contrasts(np.eye(1)), rtol=1e-5)


@pytest.fixture(scope="module")
def faint():
    """An effect in the faintest of 8 dimensions, which heavy shrinkage hides."""
    mixing = np.diag(np.r_[0.02, np.ones(7)])
    case = settings.plain(0, p=8, effects=["0.5 * x"], mixing=mixing, scatter=0.2)
    return case.fit(n_components=1, shrinkage="cv", n_permutations=99)


def test_cross_validation_picks_the_shrinkage_that_finds_the_effect(faint):
    assert faint.shrinkage == 0


def test_each_held_out_fold_picks_its_own_shrinkage_from_the_folds_before_it(faint):
    problems, units = pose(faint.study, faint.options)[::-1], faint.analysis.units
    held = heldout.hold_out(problems, faint.components.directions, units, 0, SERIAL)
    regression = held.regressions(problems[0].regressors, units)[0]
    assert regression.contrasts(np.eye(1))[0].item() == pytest.approx(0.5, abs=0.1)


def test_every_draw_is_given_the_choice_of_shrinkage():
    case = settings.plain(3, p=12, mixing=np.diag(np.geomspace(1, 0.05, 12)), scatter=0.2)
    fit = case.fit(n_components=1, shrinkage="cv", n_permutations=199)
    fixed = case.fit(
        n_components=1, shrinkage=fit.shrinkage or None, method="cap", n_permutations=199
    )
    assert fit.test()["p_value"].item() > fixed.test()["p_value"].item() + 0.05


def test_the_likelihoods_statistic_is_the_geometric_mean_of_its_depth_and_its_score():
    group = (np.arange(100) < 10) * 1.0
    batch = Regressors(group[:, None], np.empty((100, 0)), np.full(100, 0.01)).batch
    variances = np.where(group, 0.2, 1.0)
    depth = np.log(variances.mean()) - np.log(variances).mean()
    score = np.mean(variances / variances.mean() * (group - 0.1) / 0.3)
    assert evidence(batch, variances[None]).item() == pytest.approx(
        np.sqrt(depth * score**2 / 2), 1e-3
    )


def test_the_observed_design_counts_as_a_draw_and_wins_no_tie():
    assert permutation._exceedances(np.array([[1.0], [1 - 1e-6], [0.5]])) == 1
    assert settings.one_component(0).fit(n_components=1).test(19)["p_value"].item() == 1 / 20


def test_flipped_designs_are_cleared_of_the_adjusted_terms_again():
    analysis = settings.confounded_site(0).fit(n_components=1).analysis
    seen = []

    class Recorder:
        def statistics(self, batch, earlier):
            seen.append(batch)
            return np.zeros((len(batch), 1))

    permutation._draw(((0,), 5), analysis.problem.batch, analysis.units, [None], Recorder())
    sites = pd.get_dummies(analysis.study.table["site"]).to_numpy(float)
    np.testing.assert_allclose((seen[0].tested * seen[0].weights) @ sites, 0, atol=1e-12)


def test_our_random_signs_are_not_those_of_a_users_simulation():
    theirs = np.random.default_rng(0).integers(2, size=100)
    assert abs(np.corrcoef(Units(theirs).signs(stream(0), 1)[0], theirs)[0, 1]) < 0.5


def test_refits_are_matched_to_the_reported_components_in_order_and_sign():
    found = np.array([[[0, 0, 1.0], [0, -1, 0], [1, 0, 0]]])
    np.testing.assert_array_equal(refits.match(found, np.eye(3)[:2], np.eye(3))[0], np.eye(3)[:2])


def test_no_component_is_more_certain_than_an_earlier_one_or_than_the_overall_test():
    own, overall = [], []
    for seed in range(8):
        fit = settings.plain(seed, p=20).fit(n_components=3, n_permutations=39)
        assert fit.test()["p_value"].is_monotonic_increasing
        own.append(fit.test()["p_value"]["C1"])
        overall.append(fit.overall()["p_value"]["all"])
    assert (np.array(own) >= overall).all()


def test_an_interval_reaches_the_true_slope_that_its_held_out_estimate_understates():
    fit = settings.one_component(4, slope=0.13, p=30).fit(n_components=1)
    effect = fit.effects().iloc[0]
    assert effect["estimate"] + 2.1 * effect["std_error"] < 0.13 < effect["ci_high"]
    same = Estimates.wald(np.ones(1), np.ones(1))
    np.testing.assert_array_equal(heldout.widen(same, same), same)


def test_folds_are_dealt_again_only_while_the_verdict_is_close():
    def n_shuffles(slope):
        analysis = settings.one_component(0, slope=slope, p=12).fit(n_components=1).analysis
        return len(analysis.regressions(0, relative=False))

    assert n_shuffles(0.5) == heldout.N_SHUFFLES < max(map(n_shuffles, (0.09, 0.1, 0.11, 0.12)))


def test_spikes_in_one_group_are_not_a_large_change_in_total_variance():
    fit = traps.spikes_in_a_group(0).fit(n_components=1)
    assert abs(fit.total_variance()["estimate"].item()) < 0.4


def test_the_classical_bootstrap_gives_no_interval_to_a_level_that_draws_can_lose():
    study = capreg.simulate(60, 4)
    table = study.table.assign(hand=["left"] * 58 + ["right"] * 2)
    fit = capreg.fit(study.cohort, table, "age + hand", n_components=1)
    for interval in ("percentile", "bca"):
        rows = fit.classical("bootstrap", interval=interval).set_index("term")
        assert list(rows["ci_low"].isna()) == [False, False, True]
        assert list(rows["n_lost"][:2]) == [0, 0]
        assert rows["n_lost"]["hand[T.right]"] == pytest.approx(1000 * (58 / 60) ** 60, rel=0.25)
