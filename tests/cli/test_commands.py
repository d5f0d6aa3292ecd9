import json
import subprocess
import sys
import tomllib
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import capreg
from capreg.cli import outputs
from capreg.cli.app import app

FIT = ("fit", "sub-*.txt", "table.csv", "--formula", "age", "--adjust", "site", "--n-jobs", "1")
QUICK = (*FIT, "--no-report", "--n-permutations", "39")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = capreg.simulate(40, 4, 60)
    for subject, series in zip(study.table["participant_id"], study.series, strict=True):
        np.savetxt(f"{subject}.txt", series)
    study.table.to_csv("table.csv", index=False)
    return study


def run(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_fit_writes_what_the_library_computes(study):
    printed = run(*QUICK, "--n-components", "2", "--shrinkage", "0.1")
    options = {"n_components": 2, "shrinkage": 0.1, "n_permutations": 39}
    fit = capreg.fit(study.cohort, study.table, "age", adjust="site", **options)
    for name in ("coefficients", "directions", "patterns", "scores"):
        np.testing.assert_allclose(read(f"results/{name}.tsv"), getattr(fit, name), atol=1e-6)
    assert list(read("results/components.tsv")["p_value"]) == list(fit.test()["p_value"])
    np.testing.assert_allclose(read("results/effects.tsv")["ci_low"], fit.effects()["ci_low"], 1e-3)
    record = json.loads(Path("results/run.json").read_text())
    assert record["options"].items() >= options.items()
    assert len(record["inputs"]["files"]) == 40
    assert {x.name for x in Path("results").iterdir()} == {"run.json", *record["outputs"]}
    assert "Found 1 component" in printed


def test_without_permutations_there_is_no_inference(study):
    printed = run(*FIT, "--no-report", "--n-permutations", "0", "--n-components", "1")
    assert "No test was run" in printed
    assert read("results/components.tsv")["p_value"].isna().all()
    assert not Path("results/effects.tsv").exists()


def test_a_bad_folder_or_atlas_is_refused_before_the_search(study, monkeypatch):
    monkeypatch.setattr("capreg.api.Analysis", None)
    assert "not a result" in run(*QUICK, "--out", ".", "--overwrite", status=2)
    Path("atlas.csv").write_text("x,y,z\n1,2,3\n")
    assert "1 region and the series have 4" in run(*QUICK, "--atlas", "atlas.csv", status=2)
    assert "n_components must be" in run(*QUICK, "--n-components", "two", status=2)
    assert not Path("results").exists()


def test_an_interruption_keeps_the_earlier_result(study, monkeypatch):
    run(*QUICK)
    before = {x: x.read_bytes() for x in Path("results").iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(outputs, "model", interrupt)
    assert "Interrupted" in run(*QUICK, "--seed", "1", "--overwrite", status=130)
    assert {x: x.read_bytes() for x in Path("results").iterdir()} == before


def test_an_atlas_image_gives_nifti_files(study):
    voxels = np.array([0, 40, 30, 20, 10, 0, 0, 0], np.int16).reshape(2, 2, 2)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), "atlas.nii.gz")
    run(*QUICK, "--atlas", "atlas.nii.gz")
    painted = nibabel.load("results/patterns.nii.gz").get_fdata()[..., 0].ravel()
    np.testing.assert_allclose(painted[:5], [0, *read("results/patterns.tsv")["C1"][::-1]], 1e-6)


def test_an_atlas_may_have_several_files(study):
    voxels = np.array([0, 1, 2, 3, 4, 0, 0, 0], np.int16).reshape(2, 2, 2)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), "atlas.nii.gz")
    Path("names.csv").write_text("name,network\na,front\nb,front\nc,back\nd,back\n")
    run(*QUICK, "--atlas", "atlas.nii.gz", "--atlas", "names.csv", "--compare")
    fit = capreg.fit(study.cohort, study.table, "age", adjust="site", n_permutations=39)
    tables = {
        "overall": fit.overall(),
        "networks": fit.networks("age", "names.csv"),
        "connectivity_overall_age": fit.connectivity("age", atlas="names.csv"),
    }
    for name, table in tables.items():
        numbers = table.select_dtypes("number")
        np.testing.assert_allclose(read(f"results/{name}.tsv")[numbers.columns], numbers, 1e-3)
    assert Path("results/patterns.nii.gz").exists()
    assert set(read("results/edgewise.tsv")["network_1"]) == {"front", "back"}


def test_apply_scores_new_subjects(study):
    run(*QUICK)
    apply = ("apply", "results/model.npz", "sub-*.txt", "--overwrite", "--n-jobs", "1")
    assert "fitted on about 40 of these" in run(*apply, "--table", "table.csv")
    pd.testing.assert_frame_equal(read("scored/scores.tsv"), read("results/scores.tsv"))
    assert 0.6 < read("scored/deviations.tsv")["C1"].std() < 1.1
    assert not Path("scored/replication.tsv").exists()

    new = capreg.simulate(40, 4, 60, seed=1)
    for subject, series in zip(new.table["participant_id"], new.series, strict=True):
        np.savetxt(f"{subject}.txt", series)
    new.table.to_csv("new.csv", index=False)
    run(*apply, "--table", "new.csv")
    slope = capreg.load("results/model.npz").replicate(new.cohort, new.table)["estimate"].item()
    assert read("scored/replication.tsv").loc["C1", "estimate"] == pytest.approx(slope)

    new.table.assign(site=new.table["site"] + "2").to_csv("new.csv", index=False)
    assert "No deviations were written" in run(*apply, "--table", "new.csv")
    assert Path("scored/replication.tsv").exists()
    assert not Path("scored/deviations.tsv").exists()
    study.table.drop(columns="age").to_csv("new.csv", index=False)
    assert "no column 'age'" in run(*apply, "--table", "new.csv", status=2)
    assert "not a result of capreg apply" in run(*apply, "--out", "results", status=2)


def test_the_config_of_a_run_repeats_it_from_anywhere(study, monkeypatch):
    awkward = 'a "b" \\ c\n[x] = é\x7f'
    study.table.assign(note=['a "b" é', "other"] * 20).to_csv("table.csv", index=False)
    where = """age > 25 or note == 'a "b" é' """
    run(*QUICK, "--where", where, "--na-values", awkward + "!", "--sensitivity", "rank=3")
    stored = tomllib.loads(Path("results/config.toml").read_text("utf-8"))
    assert (stored["where"], stored["na_values"]) == (where, [awkward + "!"])
    Path("deep/er").mkdir(parents=True)
    monkeypatch.chdir("deep/er")
    again = ("fit", "--config", "../../results/config.toml", "--n-jobs", "1")
    run(*again)
    for name in ("effects.tsv", "sensitivity.tsv", "held_out_scores.tsv", "sample.tsv"):
        assert Path("results", name).read_bytes() == Path("../../results", name).read_bytes()
    assert "No problems" in run("check", "--config", "results/config.toml")
    run(*again, "--formula", "sex", "--overwrite")
    assert list(read("results/effects.tsv")["term"]) == ["sex[T.M]"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("formla = 'age'", "Did you mean formula"),
        ("n-permutations = 'many'", "run.toml: n_permutations must be"),
        ("formula = age", "not TOML"),
        ("mask = 3", "must be a path"),
        ("leave_out = 'centre'", "no column 'centre'"),
        ("regress_where = 'age > 3'", "need regress"),
        ("sensitivity.low = {rnak = 2}", "Did you mean rank"),
    ],
)
def test_a_faulty_config_is_refused_before_the_search(study, monkeypatch, line, cause):
    monkeypatch.setattr("capreg.api.Analysis", None)
    Path("run.toml").write_text(f"files = 'sub-*.txt'\ntable = 'table.csv'\n{line}")
    for command in ("fit", "check"):
        assert cause in run(command, "--config", "run.toml", status=2)


def test_further_questions_reach_their_files(study):
    asked = ["--leave-out", "site", "--power", "20,80", "--contrasts", "age=30,50"]
    asked += ["--regress", "sex", "--regress-adjust", "age + site", "--sensitivity", "where=age>30"]
    assert "Leaving out each site" in run(*QUICK, *asked)
    fit = capreg.fit(study.cohort, study.table, "age", adjust="site", n_permutations=39)
    contrasts = {"age": {"age": 1}, "twenty years": {"age": 20}}
    tables = {
        "leave_out": fit.leave_out("site", contrasts=contrasts),
        "power": fit.power([20, 80]),
        "contrasts": fit.effects(contrasts=contrasts)[1:],
        "regression": fit.regress("sex", "age + site"),
        "sensitivity": fit.sensitivity({"older": {"where": "age > 30"}}, contrasts=contrasts),
        "held_out_scores": fit.held_out_scores,
    }
    for name, table in tables.items():
        numbers = table.select_dtypes("number")
        np.testing.assert_allclose(
            read(f"results/{name}.tsv")[numbers.columns], numbers, 1e-3, 1e-5
        )


def test_apply_reports_a_replication_in_the_chosen_subjects(study):
    run(*QUICK, "--where", "age < 60")
    given = "results/model.npz", "sub-*.txt", "--table", "table.csv", "--n-jobs", "1"
    run("apply", *given, "--where", "age >= 60")
    others = list(study.table.query("age >= 60")["participant_id"])
    assert (
        list(read("scored/scores.tsv").index) == list(read("scored/deviations.tsv").index) == others
    )
    assert "<img" in Path("scored/report.html").read_text("utf-8")
    slope = read("scored/replication.tsv")["estimate"].item()
    run("apply", "--config", "scored/config.toml", "--overwrite", "--contrasts", "age=20,30")
    assert read("scored/replication.tsv")["estimate"].item() == pytest.approx(10 * slope)


@pytest.mark.parametrize("n_sources", [1, 4])
def test_apply_says_when_only_total_variance_replicates(study, n_sources):
    first = capreg.simulate(100, 4, effects=["0.02 * age"])
    capreg.fit(first.cohort, first.table, "age", n_components=1).save("model.npz")
    new = capreg.simulate(40, 4, effects=["0.02 * age"] * n_sources, seed=1)
    for subject, series in zip(new.table["participant_id"], new.series, strict=True):
        np.savetxt(f"{subject}.txt", series)
    new.table.to_csv("new.csv", index=False)
    printed = run("apply", "model.npz", "sub-*.txt", "--table", "new.csv")
    for text in (printed, Path("scored/report.html").read_text("utf-8")):
        assert "1 passed again" in text
        assert ("only a change in the total" in text) == (n_sources == 4)
    with pytest.raises(capreg.InputError, match="was fitted on"):
        capreg.load("model.npz").replicate(first.cohort, first.table, relative=True)


def test_a_matrix_keeps_its_labels_as_text_and_seven_digits():
    labels = pd.Index(["=a", "b\tc"], name="region")
    text = outputs._square_tsv(pd.DataFrame([[0, 1 / 3], [1 / 3, 0]], labels, labels))
    assert text == 'region\t\'=a\t"b\tc"\n\'=a\t0\t0.3333333\n"b\tc"\t0.3333333\t0\n'


def test_labels_stay_text_in_a_spreadsheet():
    labels = ["=1+1", "@a", "-b", " +c", "sub-01", "007", "-3", "-1.5e3"]
    table = pd.DataFrame({"=x": -0.5}, index=pd.Index(labels, name="subject"))
    lines = outputs.encode({"x": table})["x"].decode().splitlines()
    assert lines[0] == "subject\t'=x"
    assert lines[1:] == [f"'{x}\t-0.5" for x in labels[:4]] + [f"{x}\t-0.5" for x in labels[4:]]


def test_the_demo_finds_the_planted_networks(tmp_path):
    run("demo", "--out", str(tmp_path), "--n-jobs", "1")
    patterns, regions = read(tmp_path / "patterns.tsv"), read(tmp_path / "data" / "regions.tsv")
    assert list(patterns) == ["C1", "C2"]
    for name, network in zip(patterns, ("default", "sensorimotor"), strict=True):
        planted = regions.index[regions["network"] == network]
        assert set(patterns[name].nlargest(len(planted)).index) == set(planted)
    assert "all in the default network" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "figures" / "C1_map.svg").exists()


def test_help_loads_nothing_heavy():
    code = (
        "import atexit, sys; from capreg.cli.app import main;"
        "atexit.register(lambda: print('numpy' in sys.modules)); main()"
    )
    for option, phrase in (("--help", b"apply"), ("--version", b"capreg 0.")):
        printed = subprocess.check_output([sys.executable, "-c", code, option])
        assert phrase in printed
        assert printed.split()[-1] == b"False"
