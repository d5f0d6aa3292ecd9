import numpy as np
import pandas as pd
import pytest

import capreg
from scripts.simulations import settings
from scripts.simulations.calibrate import measure, null, rejection

TWO = ["0.02 * age", "0.6 * (sex == 'M')"]


@pytest.mark.parametrize("setting", ["20 regions", "skewed nuisance", "heavy tails"])
def test_a_short_calibration(setting):
    """At a true rate of 5%, more than 11 of 100 has a chance of 0.4%."""
    rates = measure(null, settings.NULLS[setting], 100)
    assert rates["component"] <= 0.11
    assert rates["covers"] >= 0.9


def test_clusters_are_what_keeps_repeated_visits_calibrated():
    assert measure(rejection, settings.NULLS["families"], 40)["component"] <= 0.15
    assert measure(rejection, settings.UNCLUSTERED["families, ignored"], 40)["component"] > 0.5


def test_the_published_test_finds_effects_in_noise_and_ours_does_not():
    """At a true rate of 5%, more than 8 of 60 has a chance of 0.3%."""
    fits = [settings.plain(seed, p=20).fit(method="cap") for seed in range(60)]
    assert all(fit.classical()["p_value"].iloc[1] < 0.001 for fit in fits)
    assert sum("No component was found" not in fit.summary() for fit in fits) <= 8


def test_auto_keeps_the_planted_components_and_reuses_its_test(monkeypatch):
    study = capreg.simulate(effects=TWO)
    fit = capreg.fit(study.cohort, study.table, "age + sex", method="cap")
    monkeypatch.delattr("capreg.inference.permutation.assess")
    assert list(fit.test()["p_value"]) == [0.001, 0.001]
    np.testing.assert_allclose(fit.test()["statistic"], -fit.objective, rtol=0.05)


def test_the_summary_says_when_max_components_is_reached():
    study = capreg.simulate(effects=TWO)
    assert (
        "max_components (1)"
        in capreg.fit(study.cohort, study.table, "age + sex", max_components=1).summary()
    )


def test_p_values_step_down_and_clear_nulls_stop_early():
    study = capreg.simulate()
    table = capreg.fit(study.cohort, study.table, "age", n_components=5).test()
    assert table["p_value"].is_monotonic_increasing
    assert table["n_permutations"].iloc[0] == 999
    assert table["n_permutations"].iloc[-1] < 200


def test_orthogonal_components_are_tested_as_uncorrelated_ones():
    case = settings.oblique_sources(0)
    tests = [
        case.fit(n_components=2, method="cap", orthogonality=kind).test()
        for kind in ("orthogonal", "uncorrelated")
    ]
    pd.testing.assert_frame_equal(*tests)


@pytest.mark.parametrize(
    "options", [{"method": "cap"}, {"constraint": "mean"}, {"shrinkage": "cv"}, {"rank": 9}]
)
def test_other_searches_find_the_planted_component(options):
    study = capreg.simulate(effects=["0.04 * age"], mixing=np.diag(np.linspace(2, 1, 10)))
    fit = capreg.fit(study.cohort, study.table, "age", n_permutations=199, **options)
    assert list(fit.test()["p_value"] <= 0.05) == [True]
    assert fit.effects().eval("ci_low < 0.04 < ci_high").all()


def test_the_numbers_depend_on_the_seed_and_not_on_the_cores():
    study = capreg.simulate(120, 100, 120)
    options = {"n_components": 2, "n_permutations": 149}
    one, two = (capreg.fit(study.cohort, study.table, "age", n_jobs=n, **options) for n in (1, 2))
    pd.testing.assert_frame_equal(one.directions, two.directions, check_exact=True)
    pd.testing.assert_frame_equal(one.effects(), two.effects(), check_exact=True)
    np.testing.assert_array_equal(one.null_distributions()["C2"], two.null_distributions()["C2"])
    assert one.null_distributions(seed=1)["C1"][0] != one.null_distributions()["C1"][0]


def test_too_few_clusters_get_an_explanation():
    study = capreg.simulate(5, n_visits=6)
    fit = capreg.fit(study.cohort, study.table, "time")
    assert "whole clusters, and needs at least 8" in fit.summary()
    with pytest.raises(capreg.InputError, match="this study has 5"):
        fit.test()
