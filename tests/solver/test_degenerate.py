import numpy as np
import pandas as pd
import pytest
from references import misalignment

import capreg
from capreg.solver.likelihood import newton


@pytest.mark.parametrize("store", [np.float64, np.float32, lambda x: x.round(4)])
def test_an_average_reference_is_fitted_in_the_range_of_the_data(store):
    study = capreg.simulate(60, 8)
    centring = np.eye(8) - 1 / 8
    matrices = centring @ study.cohort.covariances @ centring
    fit = capreg.fit(capreg.Cohort.from_covariances(store(matrices), 200), study.table, "age")
    full_rank = capreg.fit(capreg.Cohort.from_covariances(matrices[:, 1:, 1:]), study.table, "age")
    assert fit.objective["C1"] == pytest.approx(full_rank.objective["C1"], abs=1e-5)
    assert abs(fit.directions["C1"].sum()) < 1e-3
    assert "span only 7 dimensions" in fit.summary()


def test_a_region_in_other_units_is_not_a_missing_dimension():
    study = capreg.simulate(60, 6)
    units = np.array([1e-8, 1, 1, 1, 1e5, 1])
    cohort = capreg.Cohort.from_series([series * units for series in study.series])
    fit, plain = (capreg.fit(c, study.table, "age", n_components=1) for c in (cohort, study.cohort))
    assert fit.objective["C1"] == pytest.approx(plain.objective["C1"])


def test_singular_matrices_need_no_repair():
    study = capreg.simulate(300, 20, 12, effects=["0.04 * age"])
    fit = capreg.fit(study.cohort, study.table, "age", n_components=1)
    assert fit.converged.all()
    assert misalignment(fit.patterns["C1"], study.patterns["C1"]) < 0.1


@pytest.fixture
def small_site():
    study = capreg.simulate(60, 30, 10)
    return study.cohort, study.table.assign(site=["tiny"] * 2 + ["large"] * 58)


def test_a_small_group_with_a_null_direction_is_named(small_site):
    with pytest.raises(capreg.InputError, match=r"site = tiny \(n = 2\).*rank.*shrinkage"):
        capreg.fit(*small_site, "age + site", method="cap", n_components=1)


def test_such_a_group_is_refused_before_any_search(small_site, monkeypatch):
    monkeypatch.delattr("capreg.analysis.analysis.solve")
    with pytest.raises(capreg.InputError, match="site = tiny"):
        capreg.fit(*small_site, "age + site", method="cap", n_components=1)


@pytest.mark.parametrize("remedy", [{"rank": 5}, {"shrinkage": 0.1}, {"shrinkage": "cv"}])
def test_the_remedies_for_a_small_group_work(small_site, remedy):
    assert capreg.fit(
        *small_site, "age + site", method="cap", n_components=1, **remedy
    ).converged.all()


def test_a_large_group_that_lacks_a_dimension_is_named():
    study = capreg.simulate(60, 5)
    at_a = study.table["site"] == "A"
    series = [
        x - a * x.mean(axis=1, keepdims=True) for x, a in zip(study.series, at_a, strict=True)
    ]
    with pytest.raises(capreg.InputError, match="site = A"):
        capreg.fit(
            capreg.Cohort.from_series(series), study.table, "site", method="cap", n_components=1
        )


def test_more_regions_than_time_points_are_reduced():
    study = capreg.simulate(20, 150, 8)
    fit = capreg.fit(study.cohort, study.table, "age", n_components=1)
    assert (fit.rank, fit.converged.all()) == (7, True)
    assert "too few time points" in fit.describe()[-1]


def test_an_unbounded_fit_is_never_called_converged():
    study = capreg.simulate(20, 100, 8)
    unknown_lengths = capreg.Cohort.from_covariances(study.cohort.covariances)
    with pytest.warns(capreg.ConvergenceWarning, match="rank"):
        fit = capreg.fit(
            unknown_lengths, study.table, "age", method="cap", n_components=1, n_permutations=0
        )
    assert not fit.converged.any()
    assert "did not converge" in fit.summary()


def test_a_search_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(newton, "_MAX_STEPS", 1)
    study = capreg.simulate()
    with pytest.warns(capreg.ConvergenceWarning):
        assert not capreg.fit(
            study.cohort, study.table, "age + sex", method="cap", n_components=1
        ).converged.any()


def test_one_region_is_a_gamma_regression():
    x = np.linspace(0, 1, 30)
    cohort = capreg.Cohort.from_covariances(np.exp(1 + 2 * x)[:, None, None])
    fit = capreg.fit(cohort, pd.DataFrame({"x": x}))
    np.testing.assert_allclose(fit.coefficients["C1"], [1, 2])
