"""NIfTI and CIFTI studies, from the files to the maps."""

import tempfile
from types import SimpleNamespace

import nibabel
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner
from voxel_study import (
    AFFINE,
    MASK,
    N,
    brain_models,
    planted,
    write_arrays,
    write_dense,
    write_volume,
    write_volumes,
)

import capreg
from capreg import Cohort, InputError
from capreg.cli.app import app
from capreg.files import images
from capreg.streaming import spill


def fit(cohort, table, **options):
    return capreg.fit(cohort, table, "x", rank=4, n_components=1, n_permutations=99, **options)


def read_volumes(series, folder, **options):
    pattern, mask = write_volumes(series, folder, **options)
    return capreg.read(pattern, mask=mask)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def study():
    return planted()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    study, folder = planted(), tmp_path_factory.mktemp("model")
    return capreg.load(fit(read_volumes(study.series, folder), study.table).save(folder / "m.npz"))


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".nii", "float32"), (".nii.gz", "int16"), (".nii", ">f4")]
)
def test_bold_with_a_large_mean_agrees_with_memory(study, tmp_path, suffix, dtype):
    series = {name: (x + 10_000).astype(dtype) for name, x in study.series.items()}
    found = fit(read_volumes(series, tmp_path, suffix=suffix, dtype=dtype), study.table)
    held = fit(Cohort.from_series(series), study.table)
    assert_allclose(found.patterns, held.patterns, atol=1e-4)
    assert_allclose(found.scores, held.scores, atol=1e-4)
    assert_allclose(found.study.space.totals, held.study.space.totals, rtol=1e-5)
    assert abs(np.corrcoef(found.patterns["C1"], study.pattern)[0, 1]) > 0.95


@pytest.fixture
def decompressions(monkeypatch):
    opened, masked = [], images._masked
    monkeypatch.setattr(images, "_masked", lambda *x: opened.append(x[0]) or masked(*x))
    return opened


def test_a_file_is_decompressed_once_and_leaves_no_copy(
    study, tmp_path, monkeypatch, decompressions
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    found = fit(cohort := read_volumes(study.series, tmp_path / "data"), study.table)
    found.stability(20)
    found.transform(cohort)
    assert len(decompressions) == N
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("lack", ["disk", "memory", "folder"])
def test_without_room_files_are_decompressed_again(
    study, tmp_path, monkeypatch, decompressions, lack
):
    expected = fit(read_volumes(study.series, tmp_path), study.table).patterns
    if lack == "disk":
        monkeypatch.setattr(spill.shutil, "disk_usage", lambda _: SimpleNamespace(free=200_000))
    elif lack == "memory":
        mount = SimpleNamespace(mountpoint=tempfile.gettempdir(), fstype="tmpfs")
        monkeypatch.setattr(spill.psutil, "disk_partitions", lambda all: [mount])
        monkeypatch.setattr(spill, "fits", lambda needed: needed < 200_000)
    else:
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert_array_equal(fit(read_volumes(study.series, tmp_path), study.table).patterns, expected)
    assert len(decompressions) > 2 * N


def test_scaled_integers_are_read_in_their_units(study, tmp_path):
    series = {name: x + 10_000 for name, x in study.series.items()}
    found = fit(read_volumes(series, tmp_path, stored=np.int16), study.table)
    assert_allclose(found.scores, fit(Cohort.from_series(series), study.table).scores, atol=0.01)


@pytest.mark.parametrize("mark", [0, np.nan])
@pytest.mark.parametrize("dense", [False, True])
def test_censored_volumes_are_left_out(study, tmp_path, mark, dense):
    series = {name: x + 100 for name, x in study.series.items()}
    held = fit(Cohort.from_series(series | {"sub-03": series["sub-03"][2:]}), study.table)
    series["sub-03"][:2] = mark
    cohort = capreg.read(write_dense(series, tmp_path)) if dense else read_volumes(series, tmp_path)
    before = [path.read_bytes() for path in tmp_path.glob("sub-03*")]
    found = fit(cohort, study.table)
    assert_allclose(found.scores, held.scores, atol=1e-4)
    assert_array_equal(found.study.n_samples, held.study.n_samples)
    assert before == [path.read_bytes() for path in tmp_path.glob("sub-03*")]


def test_voxels_that_any_scan_lacks_are_dropped(study, tmp_path):
    for i, series in enumerate(study.series.values()):
        series[:, :60] = 0  # a loose mask
        series[:, 60 + i % 10] = np.nan if i % 2 else 5
    cohort = read_volumes(study.series, tmp_path)
    found = fit(cohort, study.table)
    assert len(found.scores) == N
    assert "Dropped 70 of the voxels (constant or missing)." in found.describe()
    painted = capreg.plot.image(found).get_fdata()[MASK][:, 0]
    assert not painted[:70].any()
    assert_allclose(painted[70:], found.patterns["C1"], atol=1e-6)
    assert_allclose(found.transform(cohort), found.scores, atol=1e-4)
    with pytest.raises(InputError, match="61 in sub-00"):
        fit(cohort, study.table, missing="error")


def test_one_cropped_scan_does_not_cost_everyone_half_the_brain(study, tmp_path):
    study.series["sub-04"][:, :100] = 0
    cohort = read_volumes(study.series, tmp_path)
    with pytest.raises(InputError, match="100 in sub-04"):
        fit(cohort, study.table)
    found = fit(cohort, study.table, missing="drop-subjects")
    assert (len(found.scores), len(found.regions)) == (N - 1, MASK.sum())


def test_new_subjects_are_scored_along_the_directions(model, tmp_path):
    new, direction = planted(seed=1), model.directions["C1"].to_numpy()
    new.series["sub-01"][:, np.abs(direction).argmin()] = 0
    new.series["sub-02"][:, :50] = 0
    write_volumes(new.series, tmp_path)
    wider = nibabel.Nifti1Image(np.ones(MASK.shape), AFFINE)
    cohort = capreg.read(tmp_path / "sub-*", mask=wider)
    expected = np.log([np.var(x @ direction) for x in new.series.values()])
    expected[2] = np.nan
    assert_allclose(model.transform(cohort)["C1"], expected, atol=1e-4)
    effect = model.replicate(cohort, new.table).iloc[0]
    design, family = sm.add_constant(new.table["x"]), sm.families.Gamma(sm.families.links.Log())
    slope = sm.GLM(np.exp(expected), design, family, missing="drop").fit().params["x"]
    assert (effect["estimate"], effect["n_scans"]) == (pytest.approx(slope, abs=1e-4), N - 1)
    assert effect["ci_low"] < 0.8 < effect["ci_high"]
    assert model.deviations(cohort, new.table)["C1"].isna().sum() == 1

    narrower = nibabel.Nifti1Image(1.0 * (MASK & (np.arange(7) > 0)), AFFINE)
    with pytest.raises(InputError, match="new mask leaves out"):
        model.transform(capreg.read(tmp_path / "sub-*", mask=narrower))
    moved = AFFINE + np.eye(4, k=3)
    write_volume(tmp_path / "moved.nii", new.series["sub-00"], affine=moved)
    with pytest.raises(InputError, match="not on the model's grid"):
        model.transform(
            capreg.read(tmp_path / "moved.nii", mask=nibabel.Nifti1Image(1.0 * MASK, moved))
        )


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (None, None, "needs a mask"),
        (np.zeros(MASK.shape), AFFINE, "mask is empty"),
        (np.ones((8, 9, 6)), AFFINE, "8 × 9 × 7 voxels against 8 × 9 × 6"),
        (np.ones(MASK.shape), AFFINE * [-1, 1, 1, 1], "affines differ by up to 6 mm"),
        (np.ones((*MASK.shape, 2)), AFFINE, "three dimensions"),
        (MASK * np.linspace(0, 1, 7), AFFINE, "Threshold it"),
    ],
)
def test_a_bad_mask_is_refused(study, tmp_path, values, affine, message):
    write_volume(tmp_path / "sub-01.nii", study.series["sub-01"])
    with pytest.raises(InputError, match=message):
        capreg.read(tmp_path, mask=None if values is None else nibabel.Nifti1Image(values, affine))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_a_truncated_image_is_named(study, tmp_path, suffix):
    pattern, mask = write_volumes(study.series, tmp_path, suffix)
    path = tmp_path / f"sub-06_bold{suffix}"
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match=r"Cannot read .*sub-06"):
        fit(capreg.read(pattern, mask=mask), study.table)


def test_other_grayordinates_are_refused(study, tmp_path):
    pattern = write_dense(study.series, tmp_path)
    trained = fit(capreg.read(pattern), study.table)
    write_dense({"sub-08": study.series["sub-08"]}, tmp_path, first_vertex=1)
    with pytest.raises(InputError, match=r"sub-08.*grayordinates are not those"):
        capreg.read(pattern)
    with pytest.raises(InputError, match="same way as for the fit"):
        trained.transform(capreg.read(tmp_path / "sub-08*"))


@pytest.mark.parametrize("kind", ["nifti", "cifti", "npy"])
def test_the_commands(tmp_path, kind):
    study, options = planted(p=2500 if kind == "npy" else None), []
    if kind == "nifti":
        options = ["--mask", write_volumes(study.series, tmp_path)[1]]
    else:
        (write_dense if kind == "cifti" else write_arrays)(study.series, tmp_path)
    files, table, out = tmp_path / "sub-*", tmp_path / "table.csv", tmp_path / "out"
    study.table.to_csv(table, index=False)
    assert "No problems found" in run("check", files, table, *options)
    run("fit", files, table, *options, "--rank", 4, "--n-components", 1, "--out", out)
    assert max(len(path.read_text().splitlines()) for path in out.glob("*.tsv")) == N + 1
    assert "C1 map plot" in (out / "report.html").read_text()

    (path,) = out.glob("patterns.*")
    if kind == "npy":
        (pattern,) = np.load(path)
    elif kind == "cifti":
        (pattern,) = nibabel.load(path).get_fdata()
        assert nibabel.load(path).header.get_axis(1) == brain_models()
    else:
        (pattern,) = nibabel.load(path).get_fdata()[MASK].T
        assert_array_equal(nibabel.load(path).affine, AFFINE)
    assert abs(np.corrcoef(pattern, study.pattern)[0, 1]) > 0.95

    run("apply", out / "model.npz", files, "--table", table, "--out", tmp_path / "new")
    old, new = (pd.read_table(x / "scores.tsv")["C1"] for x in (out, tmp_path / "new"))
    assert_allclose(new, old, atol=1e-4)

    write = {"nifti": write_volumes, "cifti": write_dense, "npy": write_arrays}[kind]
    (unseen := tmp_path / "unseen").mkdir()
    write({name: x[: len(x) // 2] for name, x in study.series.items()}, unseen)
    run("apply", out / "model.npz", unseen / "sub-*", "--table", table, "--out", unseen / "out")
    assert (unseen / "out" / "replication.tsv").exists()
