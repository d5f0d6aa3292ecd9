"""Streamed series against the same series in memory, and against NumPy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import prepare
from voxel_study import N, planted, write_arrays

import capreg
from capreg import Cohort, InputError
from capreg.streaming import reduction, streams, sweep
from capreg.streaming.streamed import StreamedCohort


@pytest.fixture(autouse=True)
def narrow_is_wide(monkeypatch):
    monkeypatch.setattr(streams, "WIDEST", 100)


@pytest.fixture
def study():
    return planted(p=150)


def fit(cohort, table, **options):
    return capreg.fit(cohort, table, "x", **{"rank": 4, "n_components": 2} | options)


def assert_same(streamed, held, atol=1e-6):
    for name in ("directions", "patterns", "scores", "coefficients"):
        pd.testing.assert_frame_equal(
            getattr(streamed, name), getattr(held, name), atol=atol, check_index_type=False
        )


@pytest.mark.parametrize("standardize", [None, "correlation", "trace"])
def test_streamed_and_in_memory_fits_agree(study, tmp_path, standardize):
    cohort, other = (
        capreg.read(write_arrays(study.series, tmp_path)),
        Cohort.from_series(study.series),
    )
    assert isinstance(cohort, StreamedCohort)
    streamed, held = (fit(x, study.table, standardize=standardize) for x in (cohort, other))
    assert_same(streamed, held)
    assert_allclose(streamed.study.space.totals, held.study.space.totals)
    assert_allclose(streamed.study.space.variance_kept, held.analysis.problem.span.variance_kept)
    for new in (cohort, other):
        for model in (streamed, held):
            assert_allclose(model.transform(new), held.scores, atol=1e-6)
    unseen = {name: x[: len(x) // 2] for name, x in study.series.items()}
    (tmp_path / "new").mkdir()
    files = capreg.read(write_arrays(unseen, tmp_path / "new"))
    assert_allclose(
        streamed.replicate(files, study.table)["estimate"],
        held.replicate(Cohort.from_series(unseen), study.table)["estimate"],
        atol=1e-6,
    )


def test_inference_agrees(study, tmp_path):
    cohort, other = (
        capreg.read(write_arrays(study.series, tmp_path)),
        Cohort.from_series(study.series),
    )
    streamed, held = (fit(x, study.table, n_components=1) for x in (cohort, other))
    for method in ("test", "effects", "total_variance"):
        tables = (getattr(x, method)().filter(regex="^(?!percent)") for x in (streamed, held))
        pd.testing.assert_frame_equal(*tables, atol=1e-3)
    assert_allclose(
        streamed.deviations(cohort, study.table), held.deviations(other, study.table), atol=1e-3
    )
    ours, theirs = streamed.stability(40), held.stability(40)
    assert_array_equal(ours["region"], theirs["region"])
    widths = [(x["ci_high"] - x["ci_low"]).median() for x in (ours, theirs)]
    assert widths[0] == pytest.approx(widths[1], rel=0.15)
    middles = [(x["ci_low"] + x["ci_high"]) / 2 for x in (ours, theirs)]
    assert np.corrcoef(*middles)[0, 1] > 0.99


def test_baselines_agree(study, tmp_path):
    cohort, other = (
        capreg.read(write_arrays(study.series, tmp_path)),
        Cohort.from_series(study.series),
    )
    streamed, held = (capreg.baselines.pca(x, study.table, "x", rank=4) for x in (cohort, other))
    assert_allclose(streamed.directions, held.directions, atol=1e-6)
    assert_allclose(streamed.explained, held.explained)
    with pytest.raises(InputError, match="full matrix"):
        capreg.baselines.edgewise(cohort, study.table, "x")


@pytest.mark.parametrize("standardize", [None, "correlation"])
def test_runs_censoring_and_dead_regions_agree(study, tmp_path, standardize):
    runs = {name: [x[:12] + 50, x[12:] - 9] for name, x in study.series.items()}
    for first, second in runs.values():
        first[:, 3] = second[:, 3] = 7.7
    runs["sub-01"][0][[0, 5]] = np.nan
    runs["sub-02"][1][4, 20] = np.nan
    runs["sub-03"][0][:, 40] = np.nan
    runs["sub-04"][1][:] = np.nan
    runs["sub-05"] = [np.zeros((12, 150))] * 2
    for name, parts in runs.items():
        for i, part in enumerate(parts):
            np.save(tmp_path / f"{name}_run-{i}.npy", part)
    streamed, held = (
        fit(x, study.table, missing="drop-regions", standardize=standardize)
        for x in (capreg.read(tmp_path), Cohort.from_series(runs))
    )
    assert_same(streamed, held)
    assert_array_equal(streamed.study.n_samples, held.study.n_samples)
    assert list(streamed.excluded["name"]) == ["sub-05", "2"]
    assert (
        "Left out 21 time points with missing values, an outlier flag or only zeros."
        in streamed.describe()
    )


def test_the_quick_passes_find_the_leading_eigenvectors(tmp_path, monkeypatch):
    monkeypatch.setattr(reduction, "_SMALL_JOB", 0)
    study = planted(p=1700)  # three tiles and a remainder
    found = prepare(capreg.read(write_arrays(study.series, tmp_path)), study.table, "x", rank=4)
    stacked = np.vstack([x - x.mean(axis=0) for x in study.series.values()])
    values = np.linalg.svd(stacked, compute_uv=False) ** 2
    assert found.space.variance_kept == pytest.approx(values[:4].sum() / values.sum(), rel=0.02)
    assert_allclose(found.space.axes.T @ found.space.axes, np.eye(4), atol=1e-9)


def test_a_source_that_the_first_pass_skips_is_still_found(tmp_path, monkeypatch):
    monkeypatch.setattr(reduction, "_SMALL_JOB", 0)
    monkeypatch.setattr(sweep, "_WORTH_SKETCHING", 0)
    rng, maps = np.random.default_rng(0), np.zeros((3, 5000))
    maps[0], maps[1, 1100:1400] = rng.normal(size=5000), 2  # the sketch takes 1000 to 1050
    maps[2, 3100:3200] = 2
    series = {
        f"sub-{i:02}": rng.normal(size=(40, 3)) @ maps + rng.normal(size=(40, 5000))
        for i in range(N)
    }
    study = prepare(capreg.read(write_arrays(series, tmp_path)), np.arange(N), rank=3)
    kept = np.linalg.norm(maps @ study.space.axes, axis=1) / np.linalg.norm(maps, axis=1)
    assert kept.min() > 0.97


def test_the_default_rank_is_reported_and_ignores_the_covariates(study, tmp_path):
    cohort = capreg.read(write_arrays(study.series, tmp_path))
    shuffled = study.table.assign(x=study.table["x"].to_numpy()[::-1])
    first, second = (fit(cohort, x, rank=None) for x in (study.table, shuffled))
    assert_array_equal(first.study.space.axes, second.study.space.axes)
    kept = first.study.space.variance_kept
    assert f"leading 4 dimensions, which hold {kept:.1%} of the variance" in first.summary()


def test_without_a_floor_of_noise_the_default_rank_follows_the_time_points(tmp_path):
    random, sizes = np.random.default_rng(0), np.arange(1, 151) ** -0.5
    series = {f"sub-{i}": random.normal(size=(41, 150)) * sizes for i in range(N)}
    study = prepare(capreg.read(write_arrays(series, tmp_path)), random.normal(size=N))
    assert study.covariances.shape == (N, 12, 12)


def test_a_rank_beyond_the_data_keeps_what_there_is(tmp_path):
    study = planted(p=150, noise=0)
    assert fit(capreg.read(write_arrays(study.series, tmp_path)), study.table, rank=500).rank == 4


def test_cores_do_not_change_the_result(study, tmp_path, monkeypatch):
    monkeypatch.setattr(reduction, "_SMALL_JOB", 0)  # a narrow basis gives several tasks
    cohort = capreg.read(write_arrays(study.series, tmp_path, np.float32))
    one, two = (fit(cohort, study.table, n_jobs=n) for n in (1, 2))
    assert_array_equal(one.patterns, two.patterns)
    assert_array_equal(one.scores, two.scores)


@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e-13, np.float32), (1e12, np.float32), (1e-26, float)]
)
def test_units_do_not_matter(study, tmp_path, unit, dtype):
    scaled = {name: x * unit for name, x in study.series.items()}
    found = fit(capreg.read(write_arrays(scaled, tmp_path, dtype)), study.table)
    assert_allclose(
        found.directions, fit(Cohort.from_series(study.series), study.table).directions, atol=1e-4
    )


def test_mixed_scales_are_refused(study, tmp_path):
    study.series["sub-07"] *= 100
    cohort = capreg.read(write_arrays(study.series, tmp_path))
    with pytest.raises(InputError, match=r"mixed scales.*sub-07"):
        fit(cohort, study.table)


def test_a_subject_without_a_covariate_shapes_nothing(study, tmp_path):
    study.series["sub-07"][:, :50] = np.inf
    study.table.loc[7, "x"] = np.nan
    cohort = capreg.read(write_arrays(study.series, tmp_path))
    assert len(fit(cohort, study.table).scores) == N - 1
    with pytest.raises(InputError, match=r"sub-07\.npy has infinite values"):
        fit(cohort, study.table.fillna(0))


def test_labelled_text_is_streamed_and_aligned(tmp_path):
    study, labels = planted(p=110), [f"area {i}" for i in range(110)]
    frames = {name: pd.DataFrame(x, columns=labels) for name, x in study.series.items()}
    for i, (name, frame) in enumerate(frames.items()):
        frame.iloc[:, :: -1 if i == 5 else 1].to_csv(tmp_path / f"{name}.csv", index=False)
    assert_same(
        fit(capreg.read(tmp_path), study.table), fit(Cohort.from_series(frames), study.table)
    )


def test_a_stack_and_time_in_columns(study, tmp_path):
    np.save(tmp_path / "all.npy", np.array([x.T for x in study.series.values()]))
    found = fit(capreg.read(tmp_path / "all.npy", time_axis="columns"), study.table[["x"]])
    assert_allclose(
        found.scores, fit(Cohort.from_series(study.series), study.table).scores, atol=1e-6
    )


def test_a_file_of_another_width_is_named(study, tmp_path):
    study.series["sub-09"] = study.series["sub-09"][:, 1:]
    with pytest.raises(InputError, match=r"sub-09\.npy has 149 unlabelled"):
        capreg.read(write_arrays(study.series, tmp_path), time_axis="rows")


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_text_too_large_for_memory_is_reduced_or_refused(tmp_path):
    random = np.random.default_rng(0)
    for i in range(40):
        np.savetxt(tmp_path / f"{i}.txt", random.normal(size=(3, 2000)), "%.4f")
    np.save(tmp_path / "wide.npy", np.zeros((500, 200_000), np.int8))
    code = (
        "import resource, psutil, numpy, capreg, capreg.api\n"
        "cap = psutil.Process().memory_info().vms + 2**30\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap))\n"
        "options = dict(time_axis='rows', n_jobs=1)\n"
        "cohort, x = capreg.read('*.txt', **options), numpy.arange(40.0)\n"
        "print(capreg.fit(cohort, x, rank=3, n_components=1, n_jobs=1).directions.shape)\n"
        "wide = capreg.read('wide.npy', **options)\n"
        "capreg.streaming.reduction.RangeFinder(wide.stream, [0], None, 400, wide.workers)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path
    )
    assert "(2000, 1)" in result.stdout, result.stderr
    assert "GB is free. Set a lower rank" in result.stderr
