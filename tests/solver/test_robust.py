"""The robust search against direct computations, and each of its safeguards."""

import numpy as np
import pandas as pd
import pytest
from references import misalignment
from scipy.optimize import brentq, minimize

import capreg
from capreg.solver import krylov
from capreg.solver.robust import peaks
from capreg.solver.robust.bounding import unpack
from capreg.solver.vectors import unit
from scripts.simulations import settings, traps

EFFECTS = ["0.03 * age", "0.6 * (sex == 'M')"]


def problem_of(cohort, table, formula="age", **options):
    return capreg.fit(cohort, table, formula, n_components=1, **options).analysis.problem


def test_bounded_matrices_are_one_function_of_the_whitened_ones_with_one_trace():
    study = capreg.simulate(30, 12, np.resize([9, 200], 30))
    problem = problem_of(study.cohort, study.table)
    values, axes = np.linalg.eigh(problem.basis.T @ study.cohort.covariances @ problem.basis)
    values = values.clip(0)  # a short scan has eigenvalues of zero
    offsets = [
        brentq(lambda c, a: np.mean(a / (a + c)) - 0.4, 1e-9, 1e9, (a,), 1e-15) for a in values
    ]
    spectra = values / (values + np.array(offsets)[:, None]) - 0.4
    expected = (axes * spectra[:, None]) @ axes.mT
    stored = unpack(problem.bounded.triangles)
    np.testing.assert_allclose(stored, expected, rtol=np.finfo(stored.dtype).eps, atol=1e-9)


@pytest.mark.parametrize("size", [2, 8, 24])
def test_squaring_reaches_the_greatest_eigenvalue_at_any_scale(size):
    rng = np.random.default_rng(size)
    matrices = rng.normal(size=(200, size, size)) * 10 ** rng.uniform(-8, 8, (200, 1, 1))
    matrices = (matrices + matrices.mT).astype(np.float32)
    matrices[0], matrices[1] = 0, -np.eye(size)
    rows = krylov.leading(matrices)
    np.testing.assert_allclose(np.linalg.norm(rows, axis=-1), 1, 1e-5)
    shortfall = np.linalg.eigvalsh(matrices)[:, -1] - np.vecdot(rows @ matrices, rows)[:, 0]
    assert (shortfall <= 1e-3 * np.linalg.norm(matrices, axis=(1, 2))).all()


def test_a_refit_does_not_depend_on_the_others_in_its_batch():
    problem = strong_axes(1, 0.1).fit(n_components=1).analysis.problem
    factors = np.random.default_rng(0).exponential(size=(30, 100))
    together = problem.search.sequence(problem.batch.reweighted(factors), 4)
    backwards = problem.search.sequence(problem.batch.reweighted(factors[::-1]), 4)
    np.testing.assert_allclose(np.abs(np.vecdot(together, backwards[::-1])), 1, atol=1e-3)


def test_no_scans_gain_and_no_regions_unit_changes_a_direction_or_a_test():
    rng = np.random.default_rng(0)
    study = strong_axes(1, 0.1).truth
    gains, units = rng.lognormal(size=(100, 1, 1)), rng.lognormal(sigma=3, size=40)
    plain, scaled = (
        capreg.fit(
            capreg.Cohort.from_covariances(x),
            study.table,
            "x",
            n_components=2,
            standardize="none",
        )
        for x in (
            study.cohort.covariances,
            gains * study.cohort.covariances * np.outer(units, units),
        )
    )
    for name in ("C1", "C2"):
        assert misalignment(scaled.directions[name] * units, plain.directions[name]) < 1e-5
    np.testing.assert_allclose(scaled.test()["statistic"], plain.test()["statistic"], atol=0.1)


@pytest.mark.parametrize("size", [6, 40])
def test_the_peak_of_several_columns_is_the_best_that_random_starts_find(size):
    rng = np.random.default_rng(size)
    noise, planted = rng.normal(size=(3, size, size)), np.ones(size) / np.sqrt(size)
    moments = (noise + noise.mT) / np.sqrt(size) + np.outer(planted, planted) * [
        [[3]],
        [[-3]],
        [[2]],
    ]

    def depth(u):
        return -np.square(moments @ u @ u / (u @ u)).sum()

    best = min(minimize(depth, start).fun for start in rng.normal(size=(4, size)))
    held = np.empty((0, size))
    rough = peaks.climb(moments, held, 16, 2)[-1]
    assert depth(rough) == pytest.approx(best, rel=0.01)
    assert depth(peaks.polish(moments, held, rough)[0]) == pytest.approx(best, rel=1e-8)


def test_components_are_the_planted_sources_and_are_uncorrelated_without_gain():
    study = capreg.simulate(
        300, 8, effects=EFFECTS, mixing=np.random.default_rng(1).normal(size=(8, 8))
    )
    fit = capreg.fit(study.cohort, study.table, "age + sex")
    assert list(fit.directions) == ["C1", "C2"]
    assert max(misalignment(fit.patterns[x], study.patterns[x]) for x in fit.patterns) < 0.01
    np.testing.assert_allclose(fit.directions.T @ fit.patterns, np.eye(2), atol=1e-9)


def test_gain_alone_is_no_component_and_no_change_in_connectivity():
    fit = traps.gain(0).fit()
    assert fit.total_variance()["estimate"].item() == pytest.approx(0.4, abs=0.03)
    assert min(fit.test()["p_value"].item(), fit.overall()["p_value"]["all"]) > 0.05


def test_spikes_hide_neither_the_component_nor_its_effect():
    fit = traps.hidden_by_spikes(0).fit(n_components=1, n_permutations=99)
    assert fit.test()["p_value"].item() == 0.01
    assert fit.effects().eval("0.35 < ci_low < 0.5 < ci_high < 0.65").all()


@pytest.mark.parametrize("slope", [1, -1])
@pytest.mark.parametrize("source", [0, 1])
def test_with_two_regions_the_one_that_changes_is_the_component(source, slope):
    table, effects = pd.DataFrame({"x": np.linspace(-1, 1, 60)}), ["0 * x", "0 * x"]
    effects[source] = f"{slope} * x"
    study = capreg.simulate(table=table, n_regions=2, effects=effects)
    fit = capreg.fit(study.cohort, table, "x", n_components=2)
    np.testing.assert_allclose(fit.coefficients.loc["x"], [slope, 0], atol=0.12)
    assert list(fit.test()["p_value"]) == [0.001, 1]


def test_a_very_strong_component_leaves_no_second():
    fits = (
        settings.oblique_sources(seed, 1.2).fit(n_components=2, n_permutations=39)
        for seed in range(12)
    )
    assert sum(fit.test()["p_value"]["C2"] <= 0.05 for fit in fits) <= 2


def strong_axes(seed, slope):
    """40 regions, in which the effect lies on one of five sources that stand out."""
    maps = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 40))).Q
    maps[:, :5] *= 6
    return settings.plain(seed, p=40, effects=[f"{slope} * x"], mixing=maps, scatter=0.2)


def test_turning_down_faint_dimensions_places_a_weak_effect_on_a_strong_source():
    cases = [strong_axes(seed, 0.1) for seed in range(8)]
    cosines = [x.fit(n_components=1).directions["C1"] @ x.truth.directions["C1"] for x in cases]
    assert np.median(np.abs(cosines)) > 0.6


def test_a_clear_effect_in_few_dimensions_is_placed_as_well_as_by_the_likelihood():
    def error(seed, method):
        rng = np.random.default_rng(seed)
        x, series = rng.normal(size=40), rng.normal(size=(40, 50, 12)) * np.linspace(4, 1, 12)
        series[:, :, 6] *= np.exp(0.3 * x)[:, None]
        cohort = capreg.Cohort.from_series(list(series))
        fit = capreg.fit(cohort, x[:, None], n_components=1, rank=10, method=method)
        return 1 - unit(fit.patterns["C1"].to_numpy())[6] ** 2

    robust, likelihood = (np.mean([error(i, x) for i in range(20)]) for x in ("robust", "cap"))
    assert robust < 1.2 * likelihood


def test_an_overwhelming_effect_is_not_drawn_to_the_strong_dimensions():
    rng = np.random.default_rng(0)
    mixing = (
        np.linalg.qr(rng.normal(size=(30, 30))).Q
        * np.geomspace(1, 0.02, 30)
        @ np.linalg.qr(rng.normal(size=(30, 30))).Q
    )
    for seed in range(4):
        case = settings.plain(seed, p=30, effects=["0.6 * x"], mixing=mixing, scatter=0.2)
        assert case.fit(n_components=1).coefficients.loc["x", "C1"] > 0.54


def test_noisy_scans_weigh_less_and_set_the_scale_of_a_draw():
    lengths = np.resize([20, 400], 100)
    study = capreg.simulate(100, 15, lengths, effects=[], scatter=0)
    problem = problem_of(study.cohort, study.table)
    weights = problem.batch.weights[0, 0]
    assert weights[1::2].mean() > 5 * weights[::2].mean()
    # Two null designs: one compares only short scans, and one only long ones.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (40, 1, 100))
    even = problem.regressors.batch.reweighted(1 / lengths[None])
    short, long = (
        problem.search.statistics(
            even.with_tested(signs * (lengths == x)), np.empty((0, 15))
        ).mean()
        for x in (20, 400)
    )
    assert abs(short - long) < 2


def test_influence_is_each_subjects_share_and_no_spike_decides():
    case = traps.hidden_by_spikes(1)
    fit, x = case.fit(n_components=1), case.table["x"].to_numpy()
    assert fit.influence["C1"].sum() == pytest.approx(1)
    assert np.corrcoef(fit.influence["C1"], np.square(x - x.mean()))[0, 1] > 0.85
    assert fit.deciding_subjects.empty


def test_the_options_of_the_likelihood_choose_it_and_are_refused_by_the_robust_search():
    study = capreg.simulate(40, 4)
    given = study.cohort, study.table, "age"
    for option in ({"constraint": "mean"}, {"orthogonality": "orthogonal"}, {"shrinkage": 0.1}):
        unset, named = (
            capreg.fit(*given, n_components=1, method=x, **option) for x in (None, "cap")
        )
        assert unset.directions.equals(named.directions)
        with pytest.raises(capreg.InputError, match="belongs to the likelihood"):
            capreg.fit(*given, method="robust", **option)
