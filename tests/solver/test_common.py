import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

import capreg
from capreg.solver import flury

REFERENCE = Path(__file__).parents[1] / "reference"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())


@pytest.fixture(scope="module")
def binary():
    with np.load(REFERENCE / "binary.npz") as data:
        series = np.split(data["series"].astype(float), data["lengths"].cumsum()[:-1])
        return capreg.Cohort.from_series(series), {"x": data["x"]}


def paired(directions, expected):
    """Our (k, p) directions in the order and with the signs of the expected ones."""
    cosines = np.array(expected) @ directions.T
    order = np.abs(cosines).argmax(axis=1)
    return directions[order] * np.sign(cosines[range(len(order)), order])[:, None], order


def common_directions(matrices, lengths):
    cohort = capreg.Cohort.from_covariances(matrices, lengths)
    result = capreg.baselines.common_pca(cohort, {"x": np.arange(len(matrices)) + 0.5}, "x")
    return result.directions.to_numpy().T


def test_iris_matches_r():
    flowers, species = load_iris(return_X_y=True)
    directions = common_directions([np.cov(flowers[species == j].T) for j in range(3)], 50)
    expected = EXPECTED["iris"]["capr.common_pca"]
    np.testing.assert_allclose(paired(directions, expected)[0], expected, atol=1e-4)


def test_binary_matches_r(binary):
    directions = capreg.baselines.common_pca(*binary).directions.to_numpy().T
    expected = EXPECTED["binary"]["capr.common_pca"]
    np.testing.assert_allclose(paired(directions, expected)[0], expected, atol=1e-5)


def test_cap_c_matches_r(binary):
    fit = capreg.fit(*binary, method="common", n_components=2)
    expected = EXPECTED["binary"]["cap_common.directions"]
    directions, order = paired(fit.directions.to_numpy().T, expected)
    np.testing.assert_allclose(directions, expected, atol=1e-5)
    coefficients = fit.coefficients.to_numpy().T[order]
    np.testing.assert_allclose(coefficients, EXPECTED["binary"]["cap_common.coefficients"], 1e-5)
    assert fit.objective.is_monotonic_increasing


def test_a_scan_twice_as_long_counts_twice():
    series = np.random.default_rng(0).normal(size=(5, 4, 12))
    matrices = series @ series.mT
    weighted = common_directions(matrices, [200, 100, 100, 100, 100])
    np.testing.assert_allclose(
        weighted, common_directions(matrices[[0, *range(5)]], 100), atol=1e-4
    )
    assert not np.allclose(weighted, common_directions(matrices, 100), atol=1e-2)


def test_singular_matrices_give_up_their_shared_eigenvectors():
    rng = np.random.default_rng(1)
    axes = np.linalg.qr(rng.normal(size=(6, 6))).Q
    values = rng.lognormal(size=(30, 6))
    values[range(30), np.arange(30) % 6] = 0
    values /= values.mean(axis=0)  # so that the pooled covariance says nothing of the axes
    cohort = capreg.Cohort.from_covariances((axes * values[:, None]) @ axes.T, 100)
    result = capreg.baselines.common_pca(cohort, {"x": rng.normal(size=30)})
    np.testing.assert_allclose(paired(result.directions.to_numpy().T, axes.T)[0], axes.T, atol=1e-5)
    assert "singular in 30 scans" in result.summary()


@pytest.mark.parametrize("options", [{}, {"adjust": "site"}, {"rank": 6}, {"constraint": "mean"}])
def test_cap_c_takes_each_common_component_once_from_the_best_down(options):
    study = capreg.simulate(n_regions=8, effects=["0.02 * age", "0.01 * age"])
    given, count = (study.cohort, study.table, "age"), options.get("rank", 8)
    fit = capreg.fit(*given, method="common", n_components=count, **options)
    common = capreg.baselines.common_pca(*given, rank=options.get("rank"))
    cosines = np.abs(common.directions.T @ fit.directions).to_numpy()
    np.testing.assert_allclose(cosines.max(axis=1), 1)
    assert fit.objective.is_monotonic_increasing
    free = capreg.fit(*given, method="cap", n_components=1, **options)
    assert free.objective["C1"] <= fit.objective["C1"] < 0.95 * free.objective["C1"]


def test_cap_c_has_all_the_inference_of_cap():
    study = capreg.simulate(effects=["0.02 * age", "-0.01 * age"])
    fit = capreg.fit(study.cohort, study.table, "age", adjust="site", method="common")
    effects = fit.effects()
    assert fit.n_components == 2
    assert ((effects["ci_low"] < [0.02, -0.01]) & (effects["ci_high"] > [0.02, -0.01])).all()
    assert fit.stability(40)["reproducibility"].min() > 0.9
    assert "CAP-C chose among 10 common principal components" in fit.summary()


def test_cap_c_pays_for_its_choice():
    def p_value(seed):
        study = capreg.simulate(40, 8, 50, effects=[], seed=seed)
        fit = capreg.fit(study.cohort, study.table, "age", method="common", n_permutations=39)
        return fit.test()["p_value"].iloc[0]

    assert 0.38 < np.mean([p_value(seed) for seed in range(60)]) < 0.65


@pytest.mark.parametrize("shrinkage", [0.1, "cv"])
def test_shrinkage_is_refused(binary, shrinkage):
    with pytest.raises(capreg.InputError, match="shrinkage does not apply"):
        capreg.fit(*binary, method="common", shrinkage=shrinkage)


def test_the_limit_on_dimensions_is_stated_and_can_be_lifted(binary, monkeypatch):
    monkeypatch.setattr(flury, "MAX_RANK", 3)
    assert "leading 3 of 5" in capreg.baselines.common_pca(*binary).summary()
    assert "`rank` can ask" in " ".join(capreg.fit(*binary, method="common").describe())
    assert capreg.fit(*binary, method="common", rank=5).rank == 5


def test_running_out_of_steps_is_reported(binary, monkeypatch):
    monkeypatch.setattr(flury, "_MAX_STEPS", 1)
    assert "did not converge" in capreg.baselines.common_pca(*binary).summary()
    with pytest.warns(capreg.ConvergenceWarning):
        capreg.fit(*binary, method="common")


def test_cap_c_on_singular_real_data(real_data):
    cohort = capreg.read(real_data / "cni/sub-1*/timeseries_aal.csv")
    table = real_data / "cni/phenotypes.csv"
    fit = capreg.fit(cohort, table, "Age", standardize="correlation", method="common", rank=50)
    assert fit.converged.all()
    assert "singular" in fit.summary()
    assert np.isfinite(fit.effects()["std_error"]).all()
