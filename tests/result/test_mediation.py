"""Mediation and reliability, against statsmodels on the same scores."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import capreg
from capreg.inference import paths
from capreg.inference.sandwich import Estimates
from scripts.simulations.mediation import OPTIONS, draw


@pytest.fixture(scope="module")
def study():
    effects = ["0.02 * age", "0.8 * (sex == 'M')"]
    study, rng = capreg.simulate(120, 5, effects=effects, scatter=0.4), np.random.default_rng(1)
    logs = np.log([np.var(x @ study.directions["C1"].to_numpy()) for x in study.series])
    y = logs - logs.mean() + 0.5 * rng.normal(size=120)
    table = study.table.assign(
        y=np.where(np.arange(120) < 7, np.nan, y),
        ill=np.where(y > 0, "yes", "no"),
        old=study.table["age"] > 50,
        few=np.where(np.arange(120) < 10, y, np.nan),
        kind=np.resize(list("abc"), 120),
    )
    return study.cohort, table


@pytest.fixture(scope="module")
def fit(study):
    return capreg.fit(*study, "age + sex", adjust="site", **OPTIONS | {"n_components": 2})


def test_the_paths_are_those_of_statsmodels(study, fit):
    data = study[1].assign(**fit.scores.reset_index(drop=True), case=(study[1].ill == "yes") * 1)
    terms = "C1 + C2 + age + sex + site"
    ols, logit = smf.ols(f"y ~ {terms}", data), smf.logit(f"case ~ {terms}", data)
    ols, logit = ols.fit(cov_type="HC3"), logit.fit(disp=False)
    for outcome, theirs in (("ill", logit), ("y", ols)):
        table = fit.mediation(outcome)
        np.testing.assert_allclose(table["path_b"], theirs.params[["C1", "C2"]], rtol=1e-5)
        np.testing.assert_allclose(table["direct"], theirs.params["age"], rtol=1e-5)
        widths = (table["path_b_high"] - table["path_b_low"]) / 4
        np.testing.assert_allclose(widths, theirs.bse[["C1", "C2"]], rtol=0.25)
        assert set(table["n_scans"]) == {theirs.nobs}
        assert (table["p_value"] <= 0.05).sum() == 1
    np.testing.assert_allclose(widths, ols.bse[["C1", "C2"]], rtol=0.03)
    np.testing.assert_allclose(table["path_a"], fit.effects().query("term == 'age'")["estimate"])
    np.testing.assert_allclose(table["indirect"], table["path_a"] * table["path_b"])
    assert fit.mediation("y", "sex")["direct"].iloc[0] == pytest.approx(ols.params["sex[T.M]"])


def test_the_interval_is_that_of_a_product_of_normals():
    first, second = (Estimates.wald(np.array([x]), np.array([0.2])) for x in (0.5, 0.3))
    draws = np.random.default_rng(0).normal([0.5, 0.3], 0.2, (400_000, 2)).prod(axis=1)
    found = paths.product(first, second)
    limits = np.quantile(draws, [0.025, 0.975])
    np.testing.assert_allclose(np.ravel([found.ci_low, found.ci_high]), limits, atol=0.003)
    assert found.p_value == second.p_value


def test_a_slope_that_the_search_made_is_no_first_path():
    fits = [draw(seed, a=0, scatter=0.3) for seed in range(4)]
    assert all(x.mediation("y")["p_value"].item() >= x.test()["p_value"].item() for x in fits)
    assert all(x.mediation("y")["ci_low"].item() < 0 for x in fits)


def test_the_correction_undoes_the_shrinkage_by_noise():
    fit = draw(0, scatter=0.15, b=5, n=600)
    assert fit.mediation("y", correct_noise=False)["path_b_high"].item() < 4
    assert fit.mediation("y")["path_b"].item() == pytest.approx(5, rel=0.1)
    assert fit.mediation("y", correct_noise=True)["path_b"].item() == pytest.approx(5, rel=0.1)
    with pytest.raises(capreg.InputError, match="too much to correct"):
        draw(0, scatter=0).mediation("y", correct_noise=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["age"], "in the fit's model"),
        (["memory"], "no column 'memory'"),
        (["kind"], "numbers or two levels"),
        (["few"], "at least 20"),
        (["old"], "perfectly"),
        (["y", "site"], "exposure must be"),
    ],
)
def test_a_bad_outcome_or_exposure_is_named(fit, given, message):
    with pytest.raises(capreg.InputError, match=message):
        fit.mediation(*given)


def test_an_exposure_in_an_interaction_has_no_single_path(study):
    with pytest.raises(capreg.InputError, match="no single path"):
        capreg.fit(*study, "age * sex", **OPTIONS).mediation("y")


def test_the_diagram_shows_labels_as_text(fit):
    table = fit.mediation("y").assign(outcome="$y$")
    figure = Figure(layout="constrained")
    ax = capreg.plot.mediation(table, 2, ax=figure.add_subplot())
    figure.draw_without_rendering()
    assert all(figure.bbox.overlaps(x.get_window_extent()) for x in ax.texts if x.get_text())
    assert {r"\$y\$", "Score of C2"} <= {x.get_text() for x in ax.texts}


@pytest.fixture(scope="module")
def visits():
    study = capreg.simulate(50, 4, n_visits=[1, 2, 4], subject_scatter=0.3)
    table = study.table.assign(y=np.random.default_rng(0).normal(size=len(study.table)))
    return capreg.fit(study.cohort, table, "age", adjust="site", **OPTIONS), table


@pytest.mark.parametrize(("adjust", "terms"), [(True, "age + site"), (False, "1")])
def test_reliability_is_that_of_a_mixed_model(visits, adjust, terms):
    fit, table = visits
    data = table.assign(score=fit.scores["C1"].to_numpy())
    model = smf.mixedlm(f"score ~ {terms}", data, groups="participant_id")
    mixed, row = model.fit(gtol=1e-7), fit.reliability(adjust=adjust).loc["C1"]
    between, within = mixed.cov_re.iloc[0, 0], mixed.scale
    expected = [between, within, between / (between + within)]
    np.testing.assert_allclose(row[["between", "within", "icc"]], expected, rtol=1e-4)
    for icc in row[["icc_low", "icc_high"]]:
        params = mixed.params_object.copy()
        params.cov_re = np.array([[icc / (1 - icc)]])
        assert 2 * (mixed.llf - model.loglike(params)) == pytest.approx(3.84, abs=0.01)
    # With this many repeats, the variance within people is close to a scaled chi-square.
    width = 2 * 1.96 * np.sqrt(2 / (len(data) - 50))
    assert np.log(row["within_high"] / row["within_low"]) == pytest.approx(width, rel=0.05)
    assert row["between_low"] < between < row["between_high"]


def test_reliability_needs_visits(fit):
    with pytest.raises(capreg.InputError, match="two or more scans"):
        fit.reliability()


def test_the_report_has_both_answers_and_the_assumptions(visits, tmp_path):
    page = visits[0].report(tmp_path / "x.html", outcome="y", reliability=True).read_text("utf-8")
    assert all(x in page for x in ("causal only if", "C1 mediation plot", "Between people"))
