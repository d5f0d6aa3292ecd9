"""Recordings, frequency bands, and several bands together."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy.io import savemat
from typer.testing import CliRunner

import capreg
from capreg import InputError
from capreg.cli.app import app

mne = pytest.importorskip("mne")

CAP = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2"]
RATE = 100
ALPHA = {"band": "8-13", "sampling_rate": RATE}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def wave(hz, length):
    return np.sin(2 * np.pi * hz * np.arange(length) / RATE)


def raw_of(values, names=CAP, types="eeg", **options):
    return mne.io.RawArray(values, mne.create_info(names, RATE, types), verbose="error", **options)


def save(data, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    data.save(path, fmt="double", verbose="error")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_recording_keeps_only_good_data():
    values = noise(6, 1000)
    raw = raw_of(
        values, [*CAP[:3], "VEOG", "A", "STI"], ["eeg"] * 4 + ["ecg", "stim"], first_samp=70
    )
    raw.info["bads"] = ["Fp2"]
    raw.set_annotations(mne.Annotations([2, 6], [1, 1], ["BAD_blink", "stimulus"]))
    save(raw, "sub-01_ses-2_raw.fif")
    cohort = capreg.read("*.fif")
    assert (cohort.ids, cohort.visits, cohort.regions) == (("sub-01",), ("ses-2",), (*CAP[:3],))
    good = np.delete(values[:3], np.s_[200:300], 1) * [[1], [0], [1]]
    assert_allclose(cohort.covariances[0], np.cov(good, ddof=0))


def test_a_bids_folder_is_read_with_its_sidecars():
    stem, values = "bids/sub-01/eeg/sub-01_task-rest", noise(4, 1000)
    save(raw_of(values, CAP[:4]), f"{stem}_eeg.fif")
    save(raw_of(2 * values, CAP[:4]), f"bids/derivatives/{stem}_eeg.fif")
    channels = {"name": CAP[:4], "type": ["EEG", "EEG", "EEG", "EOG"]}
    channels["status"] = ["good", "bad", "good", "good"]
    pd.DataFrame(channels).to_csv(f"{stem}_channels.tsv", sep="\t", index=False)
    Path(f"{stem}_events.tsv").write_text("onset\tduration\ttrial_type\n0\t4\tBAD_move\n")
    for files in ("bids", f"{stem}*"):
        expected = np.cov(values[:3, 400:] * [[1], [0], [1]], ddof=0)
        assert_allclose(capreg.read(files).covariances, [expected])


def test_the_parts_of_a_recording_are_read_once():
    values = noise(10, 40_000).astype("<f4")
    raw_of(values).save("sub-01_meg.fif", split_size="2MB", split_naming="bids", verbose="error")
    raw_of(values).save("sub-02_raw.fif", split_size="2MB", verbose="error")
    values.T.tofile("sub-03.eeg")
    Path("sub-03.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=sub-03.eeg\n"
        "MarkerFile=sub-03.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        "NumberOfChannels=10\nSamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\n" + "".join(f"Ch{i}={x},,1,V\n" for i, x in enumerate(CAP, 1))
    )
    Path("sub-03.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n")
    assert len(list(Path().iterdir())) == 7
    cohort = capreg.read(".")
    assert list(cohort.n_samples) == [40_000] * 3
    assert_allclose(cohort.covariances, [np.cov(values, ddof=0)] * 3, atol=1e-6)


def test_each_epoch_is_a_run():
    values = noise(5, 10, 100) + 50 * noise(5, 10, 1)
    save(mne.EpochsArray(values, raw_of(values[0]).info, verbose="error"), "sub-01_epo.fif")
    eeglab = {"data": 1e6 * values.transpose(1, 2, 0), "nbchan": 10, "trials": 5, "pnts": 100}
    eeglab |= {
        "srate": RATE,
        "xmin": 0,
        "xmax": 0.99,
        "chanlocs": np.rec.fromarrays([CAP], names="labels"),
    }
    events = np.rec.fromarrays([["go"] * 5, 1 + 100 * np.arange(5)], names="type,latency")
    epochs = np.rec.fromarrays([["go"] * 5], names="eventtype")
    savemat("sub-02.set", eeglab | {"event": events, "epoch": epochs})
    cohort = capreg.read("sub-*")
    assert cohort.run_lengths == ((100,) * 5,) * 2
    expected = np.mean([np.cov(x, ddof=0) for x in values], axis=0)
    assert_allclose(cohort.covariances, [expected] * 2, atol=1e-5)


def test_sensor_types_are_never_pooled():
    values = noise(6, 500) * np.array([[1e-13], [1e-11], [1e-11]] * 2)
    save(raw_of(values, list("abcdef"), ["mag", "grad", "grad"] * 2), "sub-01_meg.fif")
    with pytest.raises(InputError, match=r"2 mag, 4 grad.*--channel-type"):
        capreg.read("*.fif")
    cohort = capreg.read("*.fif", channel_type="mag")
    assert_allclose(cohort.covariances[0], np.cov(values[::3], ddof=0))


def test_without_mne_the_error_says_how_to_get_it(monkeypatch):
    Path("sub-01.edf").touch()
    monkeypatch.setattr("capreg.files.recordings.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"needs MNE.*capreg\[eeg\]"):
        capreg.read("*.edf")


def test_a_band_keeps_its_own_power_and_never_crosses_a_gap():
    series = np.column_stack([wave(10, 4000), wave(3, 4000), wave(30, 4000), np.full(4000, 0.1)])
    series[2000:, :3] += 1000
    series[[1990, 1999]] = np.nan  # the eight between them are too few to filter
    np.save("sub-01.npy", series)
    cohort = capreg.read("*.npy", time_axis="rows", **ALPHA)
    assert_allclose(cohort.covariances[0].diagonal(), [0.5, 0, 0, 0], atol=0.005)
    assert (cohort.covariances[0, 3, 3], cohort.n_samples[0]) == (0, 3990)


@pytest.mark.parametrize("length", [60, 101, 250])
def test_a_cut_scan_is_filtered_as_a_short_one(length):
    series = noise(600, 3)
    series[100:110] = np.nan
    np.save("long.npy", series)
    np.save("short.npy", series[: length + 10 * (length > 100)])
    cut = capreg.read("long.npy", **ALPHA).cut(np.array([0]), 1, length)
    short = capreg.read("short.npy", **ALPHA)
    assert cut.n_samples[0] == length
    assert_allclose(cut.covariances, short.covariances, atol=0.003 if length == 101 else 1e-12)


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ("a.npy", {"band": "8-13"}, "--sampling-rate"),
        ("a.npy", {"sampling_rate": 100}, "--band"),
        ("a.npy", {"channel_type": "eeg"}, "is not one"),
        ("a.npy", ALPHA | {"band": "13-8"}, "two rising"),
        ("a.npy", ALPHA | {"band": "alpha"}, "such as 8-13"),
        ("a.npy", ALPHA | {"band": (30, 50)}, "below 50 Hz"),
        ("a.npy", ALPHA | {"band": "0.1-4"}, "as long as a cycle"),
        ("a.npy", ALPHA | {"band": ["4-8", "8-13"]}, "fit_bands"),
        ("matrix.npy", ALPHA, "holds a matrix"),
        ("a_raw.fif", ALPHA | {"sampling_rate": 256}, "sampled at 100 Hz"),
    ],
)
def test_a_band_that_cannot_be_used_is_refused(files, options, cause):
    np.save("a.npy", noise(300, 3))
    np.save("matrix.npy", np.eye(3))
    save(raw_of(noise(10, 300)), "a_raw.fif")
    with pytest.raises(InputError, match=cause):
        capreg.read(files, **options)


def test_a_long_table_in_any_order_gives_series_and_covariates():
    index = pd.MultiIndex.from_product(
        [[f"s{i}" for i in range(12)], [1, 2], range(60)], names=["subject", "trial", "time"]
    )
    frame = pd.DataFrame(noise(len(index), 3), index, CAP[:3]).reset_index()
    frame["group"] = np.where(frame.index < len(frame) / 2, "a", "b")
    frame.to_csv("sorted.csv", index=False)
    frame.sample(frac=1, random_state=0).to_csv("mixed.csv", index=False)
    cohort, mixed = (capreg.read(x, **ALPHA) for x in ("sorted.csv", "mixed.csv"))
    assert_allclose(mixed[cohort.ids].covariances, cohort.covariances)
    fit = capreg.fit(cohort, "mixed.csv", n_components=1)
    assert list(fit.study.table["group"]) == ["a"] * 6 + ["b"] * 6
    assert capreg.check("mixed.csv", "mixed.csv", "group", **ALPHA).problems == []


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Patients have more alpha at the back of the head, and everyone has much theta in front."""
    folder, back = tmp_path_factory.mktemp("eeg"), np.repeat([0, 0, 0, 0.4, 1], 2)
    table = pd.DataFrame({"participant_id": range(30), "group": ["control", "patient"] * 15})
    for i in table["participant_id"]:
        values = noise(10, 1500, seed=i) + np.outer(back[::-1], 3 * wave(3, 1500))
        values += np.outer(back, (0.3 + 0.4 * (i % 2)) * wave(10, 1500))
        save(raw_of(1e-5 * values), folder / f"sub-{i}_eeg.fif")
    table.to_csv(folder / "table.csv", index=False)
    return str(folder / "*.fif"), str(folder / "table.csv")


def test_planted_alpha_lies_over_the_back_of_the_head_in_its_band_only(planted):
    given = "--band 8-13 --band 20-30 --n-components 1 --n-permutations 99 --n-jobs 1"
    run = CliRunner().invoke(app, ["fit", *planted, *given.split()])
    assert run.output.startswith("Connectivity changes with group at 8–13 Hz (p ≤ 0.02), corrected")
    assert "20–30 Hz: Nothing passes" in run.output
    front = Path("results/report.html").read_text("utf-8")
    for link in re.findall(r'href="(.*)/report.html"', front):
        assert "before correction for 2 bands" in Path("results", link, "report.html").read_text(
            "utf-8"
        )
    svg = Path("results/8-13Hz/figures/C1_map.svg").read_bytes()
    assert base64.b64encode(svg).decode() in front
    # The map is the figure's largest image. Matplotlib stores it upside down, and flips it in SVG.
    images = re.findall(rb'base64,([^"]*)"[^>]*transform="([^"]*)"', svg)
    png, transform = max(images, key=lambda x: len(x[0]))
    image = imread(io.BytesIO(base64.b64decode(png)))[:: -1 if b"scale(1 -1)" in transform else 1]
    redness = (image[..., 0] - image[..., 2]).clip(0).sum(axis=1)
    assert np.average(np.linspace(0, 1, len(redness)), weights=redness) > 0.7

    model = "results/8-13Hz/model.npz"
    assert CliRunner().invoke(app, ["apply", model, planted[0]]).exit_code == 0
    scores = (pd.read_table(f"{x}/scores.tsv")["C1"] for x in ("scored", "results/8-13Hz"))
    assert_allclose(*scores)
    for band in (None, "8-12"):
        with pytest.raises(InputError, match="fitted on 8–13 Hz"):
            capreg.load(model).transform(capreg.read(planted[0], band=band))


def test_a_band_that_passes_alone_may_fail_among_several(planted):
    options = {"n_components": 1, "n_permutations": 19, "n_jobs": 1}
    bands = capreg.fit_bands(*planted, "group", band=[(8, 13), (20, 30)], **options)
    assert_allclose(
        bands.test().loc["8-13", ["p_connectivity", "p_holm_connectivity"]], [0.05, 0.1]
    )
    assert bands.summary().startswith("No change in connectivity")
    assert "too few for any of 2 bands" in bands.summary()
    assert bands.fits["8-13"].summary().startswith("At 8–13 Hz, before correction for 2 bands")
