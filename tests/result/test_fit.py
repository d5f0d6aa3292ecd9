import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import capreg


@pytest.fixture(scope="module")
def study():
    return capreg.simulate(effects=["0.02 * age", "0.5 * (sex == 'M')"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components must be"),
        ({"n_components": 1.5}, "n_components must be"),
        ({"n_components": 11}, "only 10 dimensions"),
        ({"constraint": "poled"}, "pooled"),
        ({"constraint": "mean", "adjust": "site"}, "need the pooled constraint"),
        ({"shrinkage": 1}, "fraction"),
        ({"rank": -1}, "rank must be"),
        ({"n_permutations": 5}, "at least 19"),
        ({"n_permutations": 0}, "Set n_components"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options_are_refused(study, options, message):
    with pytest.raises(capreg.InputError, match=message):
        capreg.fit(study.cohort, study.table, "age", **options)


def test_an_array_and_a_formula_give_the_same_fit(study):
    columns = np.column_stack([study.table["age"], study.table["sex"] == "M"])
    cohort = capreg.Cohort.from_series(study.series)
    by_position = capreg.fit(cohort, columns, n_components=2)
    by_id = capreg.fit(study.cohort, study.table[::-1], "age + sex", n_components=2)
    np.testing.assert_allclose(by_position.coefficients, by_id.coefficients)


def test_transform_and_predict_agree_with_the_fit(study):
    fit = capreg.fit(
        study.cohort, study.table, "cr(age, df=3) + sex", standardize="trace", n_components=2
    )
    pd.testing.assert_frame_equal(fit.transform(study.cohort), fit.scores, check_names=False)
    ratios = np.exp(fit.scores.to_numpy() - fit.predict(study.table).to_numpy())
    np.testing.assert_allclose(ratios.mean(axis=0), 1)


def test_dfd_keeps_components_until_it_reaches_two():
    study = capreg.simulate(100, 12, 10)
    fit = capreg.fit(study.cohort, study.table, "age", n_components="dfd", max_components=9)
    one_more = capreg.fit(study.cohort, study.table, "age", n_components=fit.n_components + 1)
    assert fit.dfd.iloc[-1] < 2 <= one_more.dfd.iloc[-1]


def test_a_summary_without_permutations_makes_no_claim(study, monkeypatch):
    monkeypatch.delattr("capreg.inference.permutation.assess")
    fit = capreg.fit(study.cohort, study.table, "age", n_components=1, n_permutations=0)
    assert "No test was run" in fit.summary()


def test_progress_bars_are_shown_when_asked_for(study, capsys):
    capreg.fit(study.cohort, study.table, "age", max_components=1)
    assert capsys.readouterr().err == ""
    capreg.fit(study.cohort, study.table, "age", max_components=1, progress=True)
    assert "Testing component 1" in capsys.readouterr().err


def test_fitting_loads_no_heavy_library():
    program = (
        "import sys, capreg; s = capreg.simulate(); capreg.fit(s.cohort, s.table, 'age').summary();"
        "print({'matplotlib', 'nilearn', 'sklearn', 'dask', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
