import numpy as np
import pandas as pd
import pytest
import rdata
from scipy.io import loadmat
from studies import prepare

from capreg import Cohort, InputError, read
from capreg.files.tables import read_table


@pytest.mark.parametrize(
    ("pattern", "length", "p", "first_label"),
    [
        ("0010020_roi_aal_mask_pad.csv", 176, 116, "2001"),
        ("sub-pixar001_*", 168, 434, "0"),
        ("50003.mat", 195, 116, None),
        ("50003_ho_correlation.mat", None, 111, None),
        ("*.ptseries.nii", 2, 54, "MEDIAL.WALL"),
    ],
)
def test_sample_files(real_data, pattern, length, p, first_label):
    cohort = read(real_data / "formats" / pattern)
    assert cohort.covariances.shape == (1, p, p)
    assert (cohort.n_samples is None and length is None) or cohort.n_samples == [length]
    assert (cohort.regions and cohort.regions[0]) == first_label


def test_sample_values(real_data):
    folder = real_data / "formats"
    series = loadmat(folder / "50003.mat")["ROISignals"]
    expected = np.cov(series.T, bias=True)
    np.testing.assert_allclose(read(folder / "50003.mat").covariances[0], expected, atol=1e-12)
    assert (read(folder / "sub-pixar001_*").covariances[0].diagonal() == 0).sum() == 32


def test_confounds_are_left_out(real_data):
    cohort = read(real_data / "formats" / "*_timeseries.tsv")
    assert cohort.ids == ("sub-pixar001",)
    assert any("confounds" in note for note in cohort.notes)


def cohort_of(ids):
    return Cohort.from_covariances(np.tile(np.eye(2), (len(ids), 1, 1)), ids=ids)


def test_bids_participants(real_data):
    path = real_data / "formats" / "participants.tsv"
    assert read_table(path).shape == (155, 19)
    cohort = cohort_of([f"sub-pixar{i:03}" for i in range(1, 156)])
    study = prepare(cohort, path, "Age + `ToM Booklet-Matched`", adjust="`Scanlog: Coil`")
    expected = pd.read_csv(path, sep="\t").dropna(subset="ToM Booklet-Matched")
    np.testing.assert_allclose(study.design.tested, expected[["Age", "ToM Booklet-Matched"]])


def test_adhd200_phenotypes(real_data):
    path = real_data / "formats" / "NYU_phenotypic.csv"
    expected = pd.read_csv(path, na_values=[-999])
    cohort = cohort_of([f"{number:07}" for number in expected["ScanDir ID"]])
    with pytest.raises(InputError, match=r"'Verbal IQ' has '-999'.*--na-values"):
        prepare(cohort, path, "`Verbal IQ`")
    with pytest.raises(InputError, match=r"C\(DX\)"):
        prepare(cohort, path, "DX")
    study = prepare(cohort, path, "`Verbal IQ` + C(DX)", na_values=-999)
    np.testing.assert_array_equal(study.design.tested[:, 0], expected["Verbal IQ"].dropna())


def test_abide(real_data):
    cohort = read(real_data / "abide/rois_ho/*.1D")
    table = real_data / "abide/phenotypes.csv"
    study = prepare(cohort, table, "AGE_AT_SCAN", adjust="SITE_ID + func_mean_fd")
    assert study.covariances.shape == (264, 110, 110)
    assert list(study.excluded["name"]) == ["#3455", "50644", "50648", "50669"]
    assert study.table.loc["50003", "AGE_AT_SCAN"] == 24.45


def test_cni(real_data):
    cohort = read(real_data / "cni/*/timeseries_aal.csv")
    table = real_data / "cni/phenotypes.csv"
    with pytest.raises(InputError, match=r"mixed scales.*sub-044.*correlation.*trace.*none"):
        prepare(cohort, table, "Age")
    study = prepare(cohort, table, "Age", standardize="correlation")
    series = np.loadtxt(real_data / "cni/sub-044/timeseries_aal.csv", delimiter=",")
    np.testing.assert_allclose(study.covariances[0], np.corrcoef(series), atol=1e-12)


@pytest.mark.parametrize("pattern", ["abide/rois_ho/*.1D", "cni/*/timeseries_aal.csv"])
def test_real_series_of_one_length_show_their_axis(real_data, pattern, tmp_path):
    is_cni = pattern.startswith("cni")
    for i, path in enumerate(sorted(real_data.glob(pattern))[:6]):
        series = (np.loadtxt(path, delimiter=",").T if is_cni else np.loadtxt(path))[:75]
        np.save(tmp_path / f"right_{i}.npy", series)
        np.save(tmp_path / f"turned_{i}.npy", series.T)
    assert (read(tmp_path / "right_*").n_samples == 75).all()
    with pytest.raises(InputError, match="--time-axis"):
        read(tmp_path / "turned_*")


@pytest.mark.parametrize("pattern", ["abide/rois_ho", "cni/*/timeseries_aal.csv"])
def test_real_cohorts_lose_no_column_or_time_point(real_data, pattern):
    notes = read(real_data / pattern).notes
    assert notes[0].startswith("Read 2")
    assert not any(note.startswith(("Left out", "These scans")) for note in notes)


def test_eeg_in_a_long_r_data_frame(real_data):
    path = real_data / "eeg" / "eegdata.rda"
    cohort, frame = read(path), rdata.read_rda(path)["eegdata"]
    assert cohort.run_lengths == ((256,) * 5,) * 20
    trials = frame[frame["subject"] == cohort.ids[7]].groupby("trial")
    series = [
        x.pivot_table("voltage", "time", "channel", observed=True)[list(cohort.regions)]
        for _, x in trials
    ]
    expected = np.mean([x.cov(ddof=0) for x in series], axis=0)
    np.testing.assert_allclose(cohort.covariances[7], expected)
    assert any("run 1 of co2a0000364" in note and "identical" in note for note in cohort.notes)
