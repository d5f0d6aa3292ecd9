import numpy as np
import pytest
from references import EXPECTED, fit_reference
from scipy import stats

import capreg


@pytest.mark.parametrize("case", ["binary", "interaction"])
def test_the_published_tests_match_r_cap(case):
    fit, expected = fit_reference(case, n_components=1), EXPECTED[case]
    errors, ratios = fit.classical()["std_error"], fit.classical("likelihood-ratio")["statistic"]
    np.testing.assert_allclose(errors, expected["cap.asymptotic_se"], rtol=1e-8)
    np.testing.assert_allclose(ratios, expected["cap.likelihood_ratio"], rtol=1e-4)


@pytest.mark.parametrize("interval", ["percentile", "bca"])
def test_the_bootstrap_matches_scipys(interval):
    study = capreg.simulate(60, 4, effects=["sex == 'M'"], scatter=0.9)
    fit = capreg.fit(study.cohort, study.table, "sex", n_components=1)
    variances, male = (
        np.exp(fit.scores["C1"].to_numpy()),
        (study.table["sex"] == "M").to_numpy() * 1.0,
    )

    def slope(variances, male, axis):
        means = [(variances * x).sum(axis) / x.sum(axis) for x in (male, 1 - male)]
        return np.log(means[0] / means[1])

    options = {"paired": True, "n_resamples": 20_000, "random_state": 0}
    expected = stats.bootstrap((variances, male), slope, method=interval, **options)
    row = fit.classical("bootstrap", interval=interval, n_draws=20_000).iloc[1]
    assert row["std_error"] == pytest.approx(expected.standard_error, rel=0.02)
    np.testing.assert_allclose(
        [row["ci_low"], row["ci_high"]], expected.confidence_interval, atol=0.02
    )


def test_the_asymptotic_test_asks_for_scan_lengths():
    study = capreg.simulate()
    cohort = capreg.Cohort.from_covariances(study.cohort.covariances)
    with pytest.raises(capreg.InputError, match="n_samples"):
        capreg.fit(cohort, study.table, "age", n_components=1).classical()
