"""Every entry point goes through the one definition of each option."""

from inspect import signature

import numpy as np
import pytest
import typer
from sklearn.base import clone
from typer.testing import CliRunner

import capreg
from capreg.cli.app import app
from capreg.options import OPTIONS


@pytest.fixture(scope="module")
def study():
    return capreg.simulate(60, 4, np.arange(60, 120), effects=["0.03 * age"])


@pytest.fixture(scope="module")
def fit(study):
    return capreg.fit(study.cohort, study.table, "age", n_components=1, n_permutations=39)


def test_an_option_that_does_not_apply_is_refused_by_name(study, fit):
    given = study.cohort, study.table
    calls = {
        "adjsut": lambda: capreg.fit(*given, adjsut="site"),
        "n_components": lambda: capreg.baselines.pca(*given, "age", n_components=2),
        "rank": lambda: capreg.baselines.edgewise(*given, "age", rank=2),
        "standardize": lambda: fit.replicate(*given, standardize="trace"),
        "cluster": lambda: fit.deviations(*given, cluster="site"),
        "adjust": lambda: capreg.read("*.txt", adjust="site"),
        "id_column": lambda: capreg.CAP(id_column="id"),
    }
    for name, call in calls.items():
        with pytest.raises(capreg.InputError, match=f"no option {name} here"):
            call()
    with pytest.raises(capreg.InputError, match="only to method"):
        fit.classical("asymptotic", interval="bca")


def test_replicate_uses_its_formula_and_adjust(fit):
    new = capreg.simulate(80, 4, effects=["0.03 * age"], seed=1)
    table = new.table.assign(proxy=new.table["age"] + np.random.default_rng(0).normal(0, 5, 80))
    alone = fit.replicate(new.cohort, table, formula="proxy")
    given_age = fit.replicate(new.cohort, table, formula="proxy", adjust="age")
    assert list(alone["term"]) == ["proxy"]
    assert alone["p_value"].item() < 1e-6 < 0.01 < given_age["p_value"].item()
    for name in ("formula", "adjust"):
        with pytest.raises(capreg.InputError, match="no column 'motion'"):
            fit.replicate(new.cohort, table, **{name: "motion"})


@pytest.mark.parametrize("odd", [-1, 4500])
def test_a_bare_array_is_doubted_like_a_table(study, odd):
    ages = study.table["age"].to_numpy().copy()
    ages[3] = odd
    with pytest.raises(capreg.InputError, match=f"'x1' has '{odd}'"):
        capreg.fit(study.cohort, ages)


def test_none_means_the_default(study):
    table = study.table.assign(motion=np.random.default_rng(0).lognormal(size=60))
    given = {"adjust": "motion", "n_components": 1, "method": "cap"}
    plain = capreg.fit(study.cohort, table, "age", **given)
    unset = capreg.fit(study.cohort, table, "age", constraint=None, adjust_model=None, **given)
    assert unset.coefficients.equals(plain.coefficients)


@pytest.mark.parametrize(
    "options",
    [
        ["--rank", "-3"],
        ["--constraint", "mean", "--adjust", "site"],
        ["--n-components", "5"],
        ["--shrinkage", "2"],
        ["--atlas", "absent.csv"],
    ],
)
def test_check_refuses_what_fit_refuses(study, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("scans.npz", **dict(zip(study.cohort.ids, study.series, strict=True)))
    study.table.to_csv("table.csv", index=False)
    given = ["scans.npz", "table.csv", "--formula", "age"]
    assert CliRunner().invoke(app, ["check", *given]).exit_code == 0
    fitted, checked = (CliRunner().invoke(app, [x, *given, *options]) for x in ("fit", "check"))
    assert fitted.exit_code == checked.exit_code == 2
    assert fitted.output.removeprefix("Error: ").strip() in checked.output


def test_each_option_reaches_the_signatures_the_help_and_the_command():
    commands = typer.main.get_command(app).commands
    assert {x.name for x in commands["fit"].params} == {"paths", "config", *OPTIONS} - {"sets"}
    assert "sets" in {x.name for x in commands["svd"].params}
    for function in (capreg.read, capreg.fit, capreg.svd):
        for name, parameter in signature(function).parameters.items():
            if name in OPTIONS:
                assert parameter.default == OPTIONS[name].default
                assert f"\n{name} : " in function.__doc__
    assert clone(capreg.CAP(rank=3)).get_params()["rank"] == 3


def test_editing_a_table_changes_nothing_in_the_fit(study):
    options = {"n_components": 1, "n_permutations": 39}
    edited, clean = (capreg.fit(study.cohort, study.table, "age", **options) for _ in range(2))
    names = ("coefficients", "directions", "patterns", "scores", "influence", "objective")
    for name in names:
        table = getattr(edited, name)
        table.iloc[:] = 0
    assert all(getattr(edited, name).equals(getattr(clean, name)) for name in names)
    assert edited.summary() == clean.summary()


def test_a_numpy_integer_counts_the_points_of_each_run_as_a_plain_one_does(study, tmp_path):
    for number, matrix in enumerate(study.cohort.covariances[:8]):
        np.savetxt(tmp_path / f"sub-{number // 2}_run-{number % 2 + 1}.txt", matrix)
    for length in (100, np.int64(100), np.float32(100), np.array(100)):
        assert list(capreg.read(tmp_path, n_samples=length).n_samples) == [200] * 4
