"""Pipelines' folders and names: what is chosen, what is pooled and what is not."""

import re
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import prepare
from typer.testing import CliRunner

from capreg import Cohort, InputError, read
from capreg.cli.app import app
from capreg.streaming import streams

MANUAL = Path(__file__).parents[2] / "docs" / "input.md"


def z_scored(series):
    return (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)


@pytest.fixture
def table(scans):
    random = np.random.default_rng(0)
    columns = {"age": random.uniform(8, 30, 12), "mean_fd": random.uniform(size=12)}
    return pd.DataFrame({"participant_id": scans.ids, "sex": ["F", "M"] * 6, **columns})


def write_xcpd(scans, entity="atlas"):
    runs = {"_run-1": scans.series[:, :30], "_run-2": scans.series[:, 30:]}
    runs[""] = np.hstack(list(map(z_scored, runs.values())))
    for task, atlas, run in product(("rest", "nback"), ("Gordon", "Glasser"), runs):
        factor = 1 if (task, atlas) == ("rest", "Gordon") else 3
        stem = f"xcp_d/{{}}/ses-1/func/{{}}_ses-1_task-{task}{run}"
        parcels = f"{stem}_space-fsLR_{entity}-{atlas}_den-91k"
        scans.write(f"{parcels}_stat-mean_timeseries.tsv", scans.frames(factor * runs[run]))
        scans.write(f"{parcels}_stat-pearsoncorrelation_relmat.tsv", scans.correlations)
        scans.write(f"{parcels}_stat-coverage_bold.tsv", np.ones((12, 6)))
        scans.write(f"{stem}_motion.tsv", runs[run])
    scans.write("xcp_d/{}.html", np.ones((12, 1)))


def write_cpac(scans):
    for atlas, cleaning in product(("AAL", "Yeo7"), ("36Parameter", "aCompCor")):
        factor = 1 if (atlas, cleaning) == ("AAL", "36Parameter") else 3
        stem = "output/pipeline_cpac/{}/ses-1/func/{}_ses-1_task-rest_run-1"
        parcels = f"{stem}_atlas-{atlas}_space-MNI152NLin6ASym_reg-{cleaning}"
        style = {"delimiter": ",", "header": ",".join(f"Mean_{j}" for j in range(1, 7))}
        scans.write(f"{parcels}_desc-Mean_timeseries.1D", factor * scans.series, **style)
        scans.write(f"{parcels}_desc-PearsonNilearn_correlations.tsv", scans.correlations)
        scans.write(f"{stem}_reg-{cleaning}_desc-confounds_timeseries.tsv", scans.series)


@pytest.mark.parametrize("entity", ["atlas", "seg"])
def test_a_folder_lists_what_it_holds_and_select_chooses(scans, entity):
    write_xcpd(scans, entity)
    with pytest.raises(InputError, match=r"atlas-Glasser.*atlas-Gordon.*task-nback.*space-fsLR"):
        read("xcp_d")
    with pytest.raises(InputError, match=r"No file has atlas-aal.*atlas-Gordon"):
        read("xcp_d", select="atlas-AAL")
    chosen = ["atlas-Gordon", "task-rest"]
    assert_allclose(read("xcp_d", select=chosen).covariances, scans.halves)
    matrices = read("xcp_d", select=[*chosen, "stat-pearsoncorrelation"])
    assert_allclose(matrices.covariances, scans.correlations)
    assert len(read("xcp_d", select="atlas-Gordon", visit_column="task")) == 24


def test_the_manuals_commands_run(scans, table):
    write_xcpd(scans)
    write_cpac(scans)
    table.to_csv("participants.tsv", sep="\t", index=False)
    text = MANUAL.read_text("utf-8").replace("\\\n", "")
    commands = re.findall(r"^capreg fit '?(?:xcp_d|output).*", text, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        result = CliRunner().invoke(app, [*shlex.split(command)[1:], "--overwrite", "--no-report"])
        assert result.exit_code == 0, result.output
        assert "12 subjects, 6 regions, 60 time points" in result.output
    cohort = read("output", select="atlas-AAL,reg-36Parameter")
    assert_allclose(cohort.covariances, scans.covariances)


def test_the_manuals_examples_keep_each_region_in_its_place(scans):
    blocks = re.findall(r"^```python\n(.*?)^```", MANUAL.read_text("utf-8"), re.M | re.S)
    names = {}
    for block in blocks:
        exec(block, names)
        if "nilearn.maskers" in block or "import mne" in block:
            variances = pd.DataFrame(
                np.einsum("ijj->ij", names["cohort"].covariances), columns=names["cohort"].regions
            )
            lacking = [list(row.index[row == 0]) for _, row in variances.iterrows()]
            expected = [["Pons"], ["Insula"]] if "nilearn" in block else [["Cz"], ["Pz"]]
            assert lacking == expected + [[]] * (len(lacking) - 2)
    assert {"masker", "epochs"} <= set(names)


def test_a_folder_of_subjects_folders(scans, table):
    scans.write("study/{}/rois.txt", scans.series)
    table.to_csv("study/phenotypes.csv")
    assert_allclose(read("study").covariances, scans.covariances)


def test_runs_are_used_and_not_their_join(scans):
    scans.write("{}_dir-AP_timeseries.tsv", scans.series[1:, :30][:8])
    scans.write("{}_dir-PA_timeseries.tsv", scans.series[1:, 30:][:8])
    scans.write("{}_timeseries.tsv", [*z_scored(scans.series[1:9]), *scans.series[9:]])
    assert_allclose(read("*.tsv").covariances, [*scans.halves[1:9], *scans.covariances[9:]])


@pytest.mark.parametrize("ddof", [0, 1])
def test_z_scores_beside_raw_series_need_a_choice(scans, table, ddof):
    scans.series[:4] /= scans.series[:4].std(axis=1, keepdims=True, ddof=ddof)
    cohort = Cohort.from_series(scans.series, ids=scans.ids)
    with pytest.raises(InputError, match=r"sub-01.* are z-scored.*--standardize"):
        prepare(cohort, table, "age")
    study = prepare(cohort, table, "age", standardize="correlation")
    assert_allclose(study.covariances, scans.correlations)


@pytest.mark.parametrize(
    ("one", "other"),
    [("desc-gsr", "desc-nogsr"), ("task-rest", "task-faces"), ("space-T1w", "space-MNI")],
)
def test_subjects_of_different_kinds_are_not_pooled_unasked(scans, one, other):
    for i, subject in enumerate(scans.ids):
        np.savetxt(f"{subject}_{one if i < 5 else other}_timeseries.tsv", scans.series[i])
    with pytest.raises(InputError, match=rf"{one} \(5 files\), {other} \(7 files\)"):
        read("*.tsv")
    assert read("*.tsv", select=one).ids == scans.ids[:5]
    assert_allclose(read("*.tsv", select=[one, other]).covariances, scans.covariances)


def test_an_entity_that_only_some_have_counts_and_acquisitions_are_noted(scans):
    for i, subject in enumerate(scans.ids):
        np.savetxt(f"{subject}_acq-{i % 2}{'_desc-gsr' if i < 2 else ''}_x.txt", scans.series[i])
    with pytest.raises(InputError, match=r"desc-none \(10 files\)"):
        read("*.txt")
    notes = read("*.txt", select="desc-none").notes
    assert "The files differ: acq-0 (5 files), acq-1 (5 files)." in notes


def test_one_scan_under_two_ids_is_named(scans, table, monkeypatch):
    series = np.array([scans.series[4], *scans.series[1:]])
    named = r"identical.*sub-01\S* and sub-05"
    for cohort in (
        Cohort.from_series(series, ids=scans.ids),
        Cohort.from_covariances(scans.of(series), ids=scans.ids),
    ):
        assert re.search(named, " ".join(prepare(cohort, table, "age").notes))
    files = read(scans.write("{}.txt", series))
    monkeypatch.setattr(streams, "WIDEST", 3)
    for cohort in (files, read("*.txt")):
        with pytest.raises(InputError, match=named):
            prepare(cohort, table, "age")


@pytest.mark.parametrize(
    "name",
    [
        "{}_ses-pre+drug_dir-R_timeseries.tsv",
        "{}_task-go+nogo_acq-a+b_run-R_timeseries.tsv",
        "{}_dir-AP+R_desc-noconfounds_timeseries.tsv",
        "sub-study/{}_run-R_desc-confoundsRegressed_timeseries.tsv",
        "confounds/task-all/{}/func/{}_split-0R_meg.tsv",
    ],
)
def test_valid_names(scans, name):
    for number, half in enumerate(np.split(scans.series, 2, axis=1), 1):
        scans.write(name.replace("R_", f"{number}_"), half)
    cohort = read("**/*.tsv")
    assert_allclose(cohort.covariances, scans.halves)
    assert cohort.ids == scans.ids


def test_labels_that_differ_after_a_plus_are_different_visits(scans):
    scans.write("{}_ses-pre+drug.txt", scans.series[:, :30])
    scans.write("{}_ses-pre+placebo.txt", scans.series[:, 30:])
    assert read("*.txt").visits[:2] == ("ses-pre+drug", "ses-pre+placebo")


@pytest.mark.parametrize("prefix", ["", "control-"])
def test_a_parent_folder_is_not_the_subject(scans, prefix):
    scans.ids = tuple(f"{prefix}{50001 + i}" for i in range(12))
    assert read(scans.write("sub-study/{}_rois.txt", scans.series)).ids == scans.ids
