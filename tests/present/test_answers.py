import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import zscore

import capreg
from capreg.present.answers import Answers
from capreg.present.atlas import Atlas
from capreg.present.effects import change_cells
from capreg.present.findings import Findings
from capreg.present.location import Location
from capreg.present.remarks import on_intervals
from capreg.present.terms import term_table

QUICK = {"n_permutations": 99, "n_components": 1}


@pytest.fixture(scope="module")
def study():
    study = capreg.simulate(100, 6, effects=["0.02 * age"])
    return replace(study, table=study.table.assign(dx=np.arange(100) % 2 + 1))


@pytest.fixture(scope="module")
def fit(study):
    return capreg.fit(study.cohort, study.table, "age * sex", **QUICK)


def words(cohort, table, formula, **options):
    return " ".join(capreg.fit(cohort, table, formula, **QUICK | options).summary().split())


@pytest.mark.parametrize(
    ("formula", "adjust", "labels"),
    [
        ("sex + age", None, ["sex M vs F", "age (per 10)"]),
        ("dx", None, ["dx 2 vs 1"]),
        ("C(dx)", None, ["dx 2 vs 1"]),
        ("C(dx, contr.treatment(base=2))", None, ["dx 1 vs 2"]),
        ("C(sex, contr.treatment(base='M'))", None, ["sex F vs M"]),
        ("dx * age", "dx + age", ["dx 2 vs 1 × age (per 10)"]),
        ("age:sex", None, ["age (per 10) where sex = F", "age (per 10) where sex = M"]),
    ],
)
def test_terms_have_readable_labels(study, formula, adjust, labels):
    options = {"adjust": adjust, "n_components": 1, "n_permutations": 0}
    table = term_table(capreg.fit(study.cohort, study.table, formula, **options).study.design)
    shown = [" ".join(x.split()) for x in table.query("is_shown")["label"]]
    assert [x for x in shown if "at mean" not in x] == labels


def test_the_summary_fits_a_screen_and_begins_with_the_finding(fit):
    text = fit.summary()
    lines = text.splitlines()
    assert lines[0].startswith("Connectivity changes with age (p ≤ 0.01).")
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    assert "smallest that 99 permutations" in text
    assert not re.search(r"\[T\.|\bnan\b|−0\.0%|objective|dfd", text)


def test_the_hypothesis_is_the_interaction_alone(study):
    text = words(study.cohort, study.table, "dx * age", adjust="dx + age")
    assert text.startswith("No change in connectivity was found with the dx × age interaction")
    assert "after adjusting for dx and age" in text


def test_gain_alone_is_no_change_in_connectivity():
    study = capreg.simulate(100, 6, effects=[])
    gains = np.exp(0.02 * study.table["age"].to_numpy())[:, None, None]
    cohort = replace(study.cohort, covariances=study.cohort.covariances * gains)
    for method in ("robust", "cap"):
        text = words(cohort, study.table, "age", method=method)
        assert text.startswith("Total variance changes with age, but connectivity does not")


def test_many_covariates_do_not_make_total_variance_change():
    study = capreg.simulate(100, 3, effects=[])
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(100, 20))).add_prefix("x")
    cohort = capreg.Cohort.from_series(study.series)
    table["x0"] += 0.2 * zscore(np.log(np.einsum("ijj->i", cohort.covariances)))
    findings = Findings.of(capreg.fit(cohort, table, n_components=1, n_permutations=19))
    assert findings.total["p_value"].min() < 0.05
    assert not findings.total_changes


def test_correlations_have_no_effect_on_total_variance(study):
    cohort = capreg.Cohort.from_covariances([np.corrcoef(x.T) for x in study.series])
    fit = capreg.fit(cohort, study.table, "age", **QUICK)
    assert "because the matrices are correlations" in fit.summary()
    assert Findings.of(fit).total is None


def test_a_curve_gets_a_joint_test_and_no_percentages(study):
    text = words(study.cohort, study.table, "cr(age, df=3)")
    assert text.startswith("Connectivity changes with a curve in age")
    assert "%" not in text


def test_an_unadjusted_confounder_is_beside_the_finding(study):
    table = study.table.assign(mean_fd=study.table["age"] / 100 + np.arange(100) % 7 / 100)
    finding = capreg.fit(study.cohort, table, "age", **QUICK).summary().split("\n\n")[0]
    assert "Caution: mean_fd is not adjusted for" in finding


def test_a_change_without_a_component_is_a_finding(study, monkeypatch):
    fit = capreg.fit(study.cohort, study.table, "age", **QUICK)
    found = Findings.of(fit)
    components, effects = (x.assign(p_value=0.235) for x in (found.components, found.effects))
    spread = replace(found, components=components, effects=effects)
    monkeypatch.setattr(Findings, "of", lambda _: spread)
    assert re.match("Connectivity changes with age .* spread over many", Answers(fit).headline)
    assert "excludes zero although" in on_intervals(fit, ["C1"])[0]


def test_regions_are_named_only_if_the_map_beats_chance(fit):
    rows = fit.stability(40).assign(p_fwe=[0.03, 0.5, 0.5, 0.5, 0.5, 0.5])
    known, doubtful, faint = (
        Location(x, Atlas.of(None, fit), "region")
        for x in (rows, rows.assign(reproducibility=0.8, chance=0.7), rows.assign(p_fwe=0.5))
    )
    assert known.sentence == "It clearly involves 1 region: 1."
    for location in (doubtful, faint):
        assert "location is uncertain" in location.sentence
        assert "no map is reliable" in Answers(fit, {"C1": location}).headline
    narrow = Location(rows.assign(reproducibility=0.76, chance=0.5), Atlas.of(None, fit), "region")
    assert narrow.sentence == "It may involve 1 region: 1."
    assert "borderline" in narrow.evidence
    assert "borderline" not in known.evidence


def test_only_the_regions_of_the_network_pass():
    mixing = np.hstack([np.arange(8)[:, None] < 3, np.eye(8)])
    study = capreg.simulate(100, 8, effects=["0.02 * age"], mixing=mixing)
    table = capreg.fit(study.cohort, study.table, "age", n_components=2).stability(100)
    assert list(table["p_fwe"] <= 0.05) == [True] * 3 + [False] * 13
    assert table["chance"].iloc[0] < table["reproducibility"].iloc[0] - 0.05


def test_a_negative_pattern_is_turned_and_says_which_way_the_variance_moves(fit):
    turned = replace(fit, components=replace(fit.components, patterns=-fit.components.patterns))
    first, second = (capreg.plot.patterns(x, ax=Figure().subplots()) for x in (fit, turned))
    drawn = np.asarray(first.collections[-1].get_offsets()[:, 0])
    np.testing.assert_array_equal(drawn, second.collections[-1].get_offsets()[:, 0])
    assert drawn @ np.abs(drawn) > 0
    assert first.get_title().startswith("Variance rises")


def test_a_table_marks_an_interval_that_its_p_value_does_not_support():
    rows = {"ci_low": [0.1, 0.1, -0.1], "ci_high": 0.3, "p_value": [0.01, 0.4, 0.4]}
    cells = change_cells(pd.DataFrame(rows).assign(component="C1", term="age", estimate=0.2))
    assert list(cells["95% interval"].str.contains("fails the test")) == [False, True, False]


def test_a_cause_of_exclusion_is_quoted_whole(study):
    table = study.table.assign(**{"time in bed": study.table["age"].mask(study.table.index == 3)})
    fit = capreg.fit(study.cohort, table, "`time in bed`", **QUICK)
    assert "Dropped 1 subject (no value for time in bed): sub-004." in fit.describe()
