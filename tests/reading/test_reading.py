import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from studies import prepare

from capreg import InputError, read


def write_labelled(folder, sample, change):
    for i, x in enumerate(sample.series):
        frame = change(i, pd.DataFrame(x, columns=sample.regions))
        frame.to_csv(folder / f"{sample.ids[i]}.tsv", sep="\t", index=False, na_rep="n/a")
    return folder


def test_censored_volumes_do_not_count(sample, tmp_path):
    censored = [x.copy() for x in sample.series]
    censored[3][[0, 7, 8]] = np.nan
    cohort = read(sample.write(tmp_path, series=censored))
    kept = np.delete(sample.series[3], [0, 7, 8], axis=0)
    assert_allclose(cohort.covariances[3], np.cov(kept.T, bias=True))
    assert list(cohort.n_samples[2:5]) == [42, 40, 44]


def test_a_wholly_censored_scan_is_left_out(sample, tmp_path):
    sample.series[3][:] = np.nan
    study = prepare(read(sample.write(tmp_path)), sample.table, "age")
    assert list(study.excluded["name"]) == ["sub-04"]


@pytest.mark.parametrize(
    "name", ["{id}_task-rest_run-R_bold.txt", "{n}/rest_R/rois.txt", "S{n}_runR.txt"]
)
def test_runs_are_centred_separately_and_pooled(sample, tmp_path, name):
    runs = [[x[:15] + 100 for x in sample.series], [x[15:] for x in sample.series]]
    for number, series in enumerate(runs, 1):
        sample.write(tmp_path, name.replace("R", str(number)), series)
    study = prepare(read(tmp_path / "**/*.txt"), sample.table, "age")
    centred = np.vstack([run[5] - run[5].mean(axis=0) for run in runs])
    assert_allclose(study.covariances[5], centred.T @ centred / 45)
    assert study.n_samples[5] == 45
    assert study.clusters is None


@pytest.mark.parametrize(
    "names",
    [
        ("{id}_atlas-aal.txt", "{id}_atlas-ho.txt"),
        ("{id}_task-rest.txt", "{id}_task-nback.txt"),
        ("{id}_run-1_bold.txt", "{id}_bold.txt"),
        ("{n}.txt", "{n}.tsv"),
        ("{n}_aal.txt", "{n}_ho.txt"),
    ],
)
def test_other_files_of_a_subject_are_not_pooled(sample, tmp_path, names):
    for name in names:
        sample.write(tmp_path, name)
    with pytest.raises(InputError, match=r"runs of one scan"):
        prepare(read(tmp_path), sample.table, "age")


def test_confounds_under_another_name_are_recognised(sample, tmp_path):
    sample.write(tmp_path)
    (tmp_path / "sub-99.txt").write_text("csf\tframewise_displacement\n1.5\t0.1\n2.5\t0.2\n")
    with pytest.raises(InputError, match=r"sub-99\.txt.*confounds"):
        read(tmp_path)


def test_regions_in_rows_of_one_length_need_the_option(sample, tmp_path):
    pattern = sample.write(tmp_path, series=[x[:40].T for x in sample.series])
    with pytest.raises(InputError, match="--time-axis columns"):
        read(pattern)
    found = read(pattern, time_axis="columns").covariances[9]
    assert_allclose(found, np.cov(sample.series[9][:40].T, bias=True))


def test_more_regions_than_time_points_is_no_contradiction(sample, tmp_path):
    random = np.random.default_rng(0)
    mixing = random.normal(size=(8, 90))
    series = [random.normal(size=(30, 8)) @ mixing for _ in sample.ids]
    assert read(sample.write(tmp_path, series=series)).covariances.shape == (24, 90, 90)


@pytest.mark.parametrize("length", [40, None])
def test_an_unlabelled_file_of_another_width_is_named(sample, tmp_path, length):
    series = [x[:length] for x in sample.series]
    series[4] = series[4][:, 1:]
    with pytest.raises(InputError, match=r"5 unlabelled regions in \S*sub-05\.txt\."):
        read(sample.write(tmp_path, series=series))


def test_column_numbers_are_not_labels_to_align_by(sample, tmp_path):
    for i, x in enumerate(sample.series):
        pd.DataFrame(x[:, 1:] if i == 4 else x).to_csv(tmp_path / f"{i}.csv", index=False)
    with pytest.raises(InputError, match=r"4\.csv"):
        read(tmp_path)


def test_labelled_regions_are_aligned(sample, tmp_path):
    def change(i, frame):
        if i == 5:
            return frame.drop(columns="Pons")
        if i == 7:
            return frame.assign(Extra=frame["V1"] ** 2)
        return frame.iloc[:, ::-1].rename(columns=str.upper) if i % 5 == 0 else frame

    cohort = read(write_labelled(tmp_path, sample, change))
    assert cohort.regions == (*sample.regions, "Extra")
    study = prepare(cohort, sample.table, "age")
    assert list(study.excluded["name"]) == ["Extra", "sub-06"]
    assert_allclose(study.covariances, np.delete(sample.covariances, 5, axis=0))


def test_another_atlas_is_refused(sample, tmp_path):
    write_labelled(tmp_path, sample, lambda i, x: x.add_prefix("other") if i == 3 else x)
    with pytest.raises(InputError, match=r"other labels in \S*sub-04"):
        read(tmp_path)


def test_matrices_take_their_lengths_from_an_option(sample, tmp_path):
    pattern = sample.write(tmp_path, series=sample.covariances)
    assert read(pattern).n_samples is None
    assert_array_equal(read(pattern, n_samples=120).n_samples, np.full(24, 120))
    table = sample.table.assign(volumes=range(100, 124))[::-1]
    study = prepare(read(pattern, n_samples="volumes"), table)
    assert_array_equal(study.n_samples, range(100, 124))
    assert "volumes" not in study.design.variables


def test_rounded_matrices_of_several_runs_are_averaged(sample, tmp_path):
    matrices = np.array([np.corrcoef(x[:4].T) for x in sample.series])
    for run, noise in enumerate([0, 3e-5, -3e-5]):
        rounded = (matrices + noise * (1 - np.eye(6))).round(4)
        sample.write(tmp_path, f"{{id}}_run-{run}.txt", rounded)
    cohort = read(tmp_path, n_samples=4)
    assert_allclose(cohort.covariances, matrices, atol=1e-4)
    assert (cohort.n_samples[0], cohort.precision) == pytest.approx((12, 5e-5))


def test_a_matrix_among_series_is_refused(sample, tmp_path):
    sample.series[2] = sample.covariances[2]
    with pytest.raises(InputError, match=r"sub-03\.txt is a matrix"):
        read(sample.write(tmp_path))


def test_an_asymmetric_file_is_named(sample, tmp_path):
    matrices = sample.covariances
    matrices[2, 0, 1] += 0.5
    with pytest.raises(InputError, match=r"sub-03\.txt are not symmetric"):
        read(sample.write(tmp_path, series=matrices))


def test_every_bad_file_is_named_at_once(sample, tmp_path):
    sample.write(tmp_path)
    (tmp_path / "sub-01.txt").write_text("")
    (tmp_path / "sub-09.txt").write_text("1.5 2.5\n3.5 oops\n4.5 1.5\n")
    with pytest.raises(InputError, match=r"(?s)sub-01\.txt.*sub-09\.txt: line 2 has 'oops'"):
        read(tmp_path)


def test_fsl_numbers_are_positions(sample, tmp_path):
    for i, x in enumerate(sample.series):
        np.savetxt(tmp_path / f"dr_stage1_subject{i:05}.txt", x)
    study = prepare(read(tmp_path), sample.table, "age")
    assert list(study.subjects) == sample.ids
    (tmp_path / "dr_stage1_subject00003.txt").unlink()
    with pytest.raises(InputError, match="position"):
        read(tmp_path)


def test_a_choice_of_arrays_is_the_users(sample, tmp_path):
    savemat(tmp_path / "1.mat", {"raw": sample.series[0], "clean": sample.series[1]})
    with pytest.raises(InputError, match=r"raw, clean.*--variable"):
        read(tmp_path)
    assert_allclose(read(tmp_path, variable="clean").covariances[0], sample.covariances[1])


def test_a_pattern_without_files_is_refused(tmp_path):
    with pytest.raises(InputError, match="No file matches"):
        read(tmp_path / "*.1D")


def test_cores_do_not_change_the_result(sample, tmp_path):
    pattern = sample.write(tmp_path)
    assert_array_equal(read(pattern, n_jobs=1).covariances, read(pattern, n_jobs=2).covariances)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_matrices_too_large_for_memory_are_refused(tmp_path):
    np.save(tmp_path / "0.npy", np.eye(2000, dtype=np.int8))
    for i in range(1, 100):
        (tmp_path / f"{i}.npy").hardlink_to(tmp_path / "0.npy")
    code = (
        "import resource, sys, psutil, capreg.reading.reading as reading\n"
        "cap = psutil.Process().memory_info().vms + 2**30\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap))\n"
        "reading.read(sys.argv[1])"
    )
    command = [sys.executable, "-c", code, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert "InputError: 100 matrices of 2,000 × 2,000 regions need 4.80 GB" in result.stderr
    assert "files of the series" in result.stderr
