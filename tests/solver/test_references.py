"""Agreement with R cap 1.0 and capr 0.3.0."""

import numpy as np
import pytest
from references import EXPECTED, fit_reference, misalignment

import capreg


@pytest.mark.parametrize(
    ("case", "peer", "n_compared", "options"),
    [
        ("binary", "cap", 1, {}),
        ("interaction", "cap", 1, {}),
        ("interaction", "capr", 2, {}),
        ("ragged", "cap", 1, {"constraint": "mean"}),
    ],
)
def test_directions_and_slopes(case, peer, n_compared, options):
    fit, expected = fit_reference(case, **options), EXPECTED[case]
    assert list(fit.coefficients.index) == expected["terms"]
    assert fit.converged.all()
    first = 0 if peer == "cap" else 1  # capr scales its directions, which moves the intercept
    for k in range(n_compared):
        assert misalignment(fit.directions.iloc[:, k], expected[f"{peer}.directions"][k]) < 1e-6
        np.testing.assert_allclose(
            fit.coefficients.iloc[first:, k], expected[f"{peer}.coefficients"][k][first:], atol=1e-4
        )


@pytest.mark.parametrize("case", ["binary", "interaction"])
def test_the_second_component_and_dfd_are_near_those_of_cap(case):
    fit, expected = fit_reference(case), EXPECTED[case]
    assert misalignment(fit.directions["C2"], expected["cap.directions"][1]) < 1e-3
    np.testing.assert_allclose(fit.dfd, expected["cap.dfd"], atol=5e-3)


def test_the_optimum_that_capr_misses():
    assert fit_reference("binary").objective["C1"] == pytest.approx(-0.12518, abs=1e-5)


def test_unequal_lengths_give_two_different_directions():
    directions = fit_reference("ragged").directions
    assert abs(directions["C1"] @ directions["C2"]) < 1e-10


def test_cni_is_fitted_as_well_as_by_capr(real_data):
    cohort = capreg.read(real_data / "cni" / "*" / "timeseries_aal.csv", n_jobs=1)
    table, expected = real_data / "cni" / "phenotypes.csv", EXPECTED["cni"]
    with pytest.raises(capreg.InputError, match="standardize"):
        capreg.fit(cohort, table, expected["formula"])
    unweighted = capreg.Cohort.from_covariances(cohort.covariances, ids=cohort.ids)
    options = {"n_components": 2, "orthogonality": "orthogonal", "standardize": "correlation"}
    fit = capreg.fit(unweighted, table, expected["formula"], **options)
    assert (fit.objective <= np.array(expected["capr.objective"]) + 1e-6).all()


def test_abide(real_data):
    fit = capreg.fit(
        capreg.read(real_data / "abide" / "rois_ho" / "*.1D", n_jobs=1),
        real_data / "abide" / "phenotypes.csv",
        "AGE_AT_SCAN",
        adjust="SITE_ID + func_mean_fd",
        adjust_model="literal",
        scan_length="ignore",
        method="cap",
        n_components=1,
    )
    assert fit.scores.shape == (264, 1)
    assert fit.objective["C1"] <= -0.0963
    assert fit.coefficients.loc["AGE_AT_SCAN", "C1"] == pytest.approx(-0.080, abs=1e-3)
    assert fit.effects()["ci_high"].iloc[0] < 0
    assert fit.test()["p_value"].iloc[0] <= 0.05
