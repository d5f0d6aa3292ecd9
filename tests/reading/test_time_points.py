"""Time points that are not data, and columns that are not regions."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from capreg import Cohort, InputError, read
from capreg.streaming import streams


def matrices(cohort):
    p = cohort.n_regions
    return cohort.project(np.arange(p), np.eye(p), None).covariances


@pytest.fixture(params=["held", "streamed"])
def _either(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(streams, "WIDEST", 3)


@pytest.mark.usefixtures("_either")
@pytest.mark.parametrize("name", ["{}.1D", "{}.npy"])
def test_zeroed_volumes_are_censored(scans, name):
    zeroed = scans.series + 50
    zeroed[:, :10] = 0
    cohort = read(scans.write(name, zeroed))
    assert_allclose(matrices(cohort), scans.of(scans.series[:, 10:]))


def test_zeroed_volumes_in_arrays_beside_an_uncovered_region(scans):
    zeroed = scans.series.copy()
    zeroed[:, 20:], zeroed[:, :, 5] = 0, np.nan
    cohort = Cohort.from_series(zeroed)
    assert_allclose(cohort.covariances[:, :5, :5], scans.of(scans.series[:, :20, :5]))
    assert "Left out 480 time points" in cohort.notes[0]


def test_the_zeros_of_sparse_counts_are_data():
    counts = np.random.default_rng(0).poisson(0.3, size=(5, 200, 4))
    assert list(Cohort.from_series(counts).n_samples) == [200] * 5


def test_zeroed_volumes_in_scaled_integer_images(scans):
    for subject, series in zip(scans.ids, scans.series + 3, strict=True):
        series[:10] = 0
        image = nib.Nifti1Image(series.T.reshape(1, 2, 3, -1), np.eye(4), dtype=np.int16)
        image.to_filename(f"{subject}.nii.gz")
    assert nib.load("sub-01.nii.gz").get_fdata()[..., 0].all()
    cohort = read("*.nii.gz", mask=nib.Nifti1Image(np.ones((1, 2, 3)), np.eye(4)))
    assert_allclose(matrices(cohort), scans.of(scans.series[:, 10:]), atol=2e-3)


@pytest.mark.usefixtures("_either")
@pytest.mark.parametrize("start", [0, 15], ids=["interpolated", "already censored"])
def test_flagged_volumes_are_censored_once(scans, start):
    flags = pd.DataFrame({"framewise_displacement": (np.arange(60) < 15).astype(int)})
    scans.write("{}_task-rest_run-1_outliers.tsv", [flags] * 12)
    name = "{}_task-rest_run-1_space-fsLR_atlas-Gordon_den-91k_stat-mean_timeseries.tsv"
    cohort = read(scans.write(name, scans.frames(scans.series[:, start:])))
    assert_allclose(matrices(cohort), scans.of(scans.series[:, 15:]))


def test_flags_of_another_length_are_refused(scans):
    scans.write("{}_outliers.tsv", [pd.DataFrame({"framewise_displacement": [0, 1, 0]})])
    with pytest.raises(InputError, match=r"sub-01.*60 time points.*lists 3 and flags 1"):
        read(scans.write("{}_timeseries.tsv", scans.frames()))


def test_a_time_point_with_much_of_the_variance_is_named(scans):
    assert not Cohort.from_series(scans.series).notes
    scans.series[3, :5], scans.series[3, 17] = np.nan, 100
    assert "time point 18 of sub-04 (9" in Cohort.from_series(scans.series, ids=scans.ids).notes[1]


@pytest.mark.usefixtures("_either")
@pytest.mark.parametrize("place", [0, 3, 6])
@pytest.mark.parametrize(
    "column",
    [
        np.arange(60),
        0.72 * np.arange(60),
        np.round(np.arange(60) / 256, 3),
        2.0 * np.delete(np.arange(64), [7, 8, 30, 50]),
        np.arange(60) // 20,
        60.0 - np.arange(60),
        np.cumsum(np.random.default_rng(0).uniform(1, 5, 60)),
    ],
    ids=["count", "seconds", "rounded", "gaps", "stretches", "countdown", "onsets"],
)
def test_an_unnamed_column_that_counts_is_not_a_region(scans, column, place):
    cohort = read(scans.write("{}.txt", np.insert(scans.series, place, column, axis=2)))
    assert_allclose(matrices(cohort), scans.covariances)


@pytest.mark.usefixtures("_either")
@pytest.mark.parametrize("condition", [1, "auditory/left"])
def test_epochs_are_runs(scans, condition):
    first = pd.DataFrame(
        {"time": np.arange(60) % 30 / 100, "condition": condition, "epoch": np.arange(60) // 30 * 7}
    )
    frames = [first.join(frame) for frame in scans.frames()]
    for cohort in (read(scans.write("{}.tsv", frames)), Cohort.from_series(frames)):
        assert cohort.regions == scans.regions
        assert_allclose(matrices(cohort), scans.halves)
    assert_allclose(
        matrices(read("*.tsv").cut(np.arange(12), 1, 20)), scans.of(scans.series[:, :20])
    )


def test_regions_that_count_by_chance_in_a_few_scans_stay():
    random = np.random.default_rng(0)
    phases = random.uniform(0, 2 * np.pi, (100, 1, 10))
    slow = np.sin(phases + np.linspace(0, 1.5, 20)[:, None])
    for series in (slow, random.poisson(0.05, (100, 40, 10))):
        expected = [np.cov(x.T, bias=True) for x in series]
        assert_allclose(Cohort.from_series(series).covariances, expected, atol=1e-12)


def test_regions_that_are_only_named_like_bookkeeping_stay(scans):
    scans.regions = ("T", "Sub", "Run", "Node", "Value", "Condition")
    assert_allclose(read(scans.write("{}.tsv", scans.frames())).covariances, scans.covariances)


@pytest.mark.parametrize("labels", [range(1, 7), (2, 4, 17, 53, 1001, 2035)])
def test_netts_labels_beside_whole_values(scans, labels):
    raw = np.round(8 * scans.series + 2000)
    rows = [np.c_[labels, x.T] for x in raw]
    cohort = read(scans.write("{}_000.netts", rows, fmt=["%d"] + ["%.3e"] * 60, delimiter="\t"))
    assert_allclose(cohort.covariances, scans.of(raw))
    assert cohort.regions == tuple(map(str, labels))


def test_region_numbers_in_an_array_are_not_a_time_point(scans):
    pattern = scans.write("{}.npy", [np.c_[1:7, x.T] for x in scans.series])
    assert_allclose(read(pattern, time_axis="columns").covariances, scans.covariances)
