import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from capreg.cli.app import app


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for i in range(1, 31):
        np.savetxt(f"sub-{i:02}.csv", random.normal(size=(40 + i, 6)), delimiter=",")
    table = pd.DataFrame(
        {"id": range(1, 31), "age": random.uniform(8, 30, 30), "site": [1, 2, 3] * 10}
    )
    table.to_csv("table.csv", index=False)
    return table


def check(*arguments):
    return CliRunner().invoke(app, ["check", *arguments])


def test_clean_inputs_are_described(study, tmp_path):
    result = check(
        "*.csv", "table.csv", "--formula", "age", "--adjust", "C(site)", "--out", "results"
    )
    assert result.exit_code == 0
    for phrase in (
        "30 subjects, 6 regions, 41 to 70 time points",
        "age (continuous",
        "site (factor: 1, 2, 3)",
        "sub-01 = 1",
        "Rank of a scan: 6",
        "No problems found",
    ):
        assert phrase in result.stdout
    assert not (tmp_path / "results").exists()


def test_every_problem_is_reported_at_once(study, tmp_path):
    (tmp_path / "sub-02.csv").write_text("")
    np.savetxt("sub-03.csv", np.loadtxt("sub-03.csv", delimiter=",")[:, :5])
    np.savetxt("sub-04.csv", np.loadtxt("sub-04.csv", delimiter=",") * 1000)
    study.loc[8, "age"] = -999
    study.assign(twice=2 * study["site"]).drop(index=5).to_csv("table.csv", index=False)
    result = check("sub-*.csv", "table.csv", "--formula", "age + site + twice")
    assert result.exit_code == 2
    assert "7 problems" in result.stdout
    for phrase in (
        "sub-02.csv",
        "sub-03.csv",
        "mixed scales",
        "sub-06",
        "-999",
        "C(site)",
        "collinear",
    ):
        assert phrase in result.stdout


def test_files_are_checked_even_if_the_formula_is_wrong(study):
    np.savetxt("sub-04.csv", np.loadtxt("sub-04.csv", delimiter=",") * 1000)
    result = check("sub-*.csv", "table.csv", "--formula", "agee + sight")
    assert "3 problems" in result.stdout
    assert "mixed scales" in result.stdout


def test_a_pattern_without_files_is_a_problem_among_others(study):
    result = check("*.1D", "table.csv", "--formula", "agee")
    assert "No file matches" in result.stdout
    assert "Did you mean 'age'" in result.stdout


def test_it_takes_every_option_of_fit():
    commands = typer.main.get_command(app).commands
    fit, checked = (
        {
            name
            for option in commands[command].params
            for name in option.opts + option.secondary_opts
        }
        for command in ("fit", "check")
    )
    assert fit <= checked
