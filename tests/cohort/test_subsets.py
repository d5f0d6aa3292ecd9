"""Choosing some of a cohort's scans, and shortening them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import capreg
from capreg import Cohort, InputError
from capreg.streaming import streams

IDS = ("sub-1", "sub-2", "sub-3")


@pytest.fixture
def runs():
    random = np.random.default_rng(0)
    lengths = [(40, 60), (50,), (45, 30, 70)]
    runs = {x: [random.normal(size=(t, 4)) for t in ts] for x, ts in zip(IDS, lengths, strict=True)}
    runs["sub-1"][1][:5] = np.nan
    return runs


@pytest.fixture(params=["arrays", "files", "streamed"])
def cohort(request, runs, tmp_path, monkeypatch):
    if request.param == "arrays":
        return Cohort.from_series(runs)
    if request.param == "streamed":
        monkeypatch.setattr(streams, "WIDEST", 3)
    for subject, series in runs.items():
        for number, run in enumerate(series, 1):
            np.save(tmp_path / f"{subject}_run-{number}.npy", run)
    return capreg.read(tmp_path / "*.npy")


def matrices(cohort):
    return cohort.project(np.arange(4), np.eye(4), None).covariances


def test_cut_keeps_the_first_kept_points_of_the_longest_runs(cohort, runs):
    cut = pickle.loads(pickle.dumps(cohort)).cut(np.array([0, 2]), 1, 35)
    expected = [runs["sub-1"][1][5:40], runs["sub-2"][0], runs["sub-3"][2][:35]]
    assert np.allclose(matrices(cut), [np.cov(x.T, bias=True) for x in expected])
    assert (cut.ids, cut.run_lengths) == (IDS, ((35,), (50,), (35,)))
    assert list(cut.n_samples) == [35, 50, 35]
    assert np.allclose(matrices(cut.cut(np.arange(3), 2, 50)), matrices(cut))
    assert np.allclose(matrices(cut[::-1]), matrices(cut)[::-1])
    assert np.allclose(matrices(cohort[2].cut(np.array([0]), 1, 35)), matrices(cut)[2])


def test_run_lengths_count_the_kept_time_points(runs):
    assert Cohort.from_series(runs).run_lengths == ((55, 40), (50,), (70, 45, 30))


def test_only_uneven_series_are_held_and_matrices_cannot_be_cut():
    even = Cohort.from_series(np.random.default_rng(0).normal(size=(3, 20, 4)))
    assert even.cut(np.arange(3), 1, 10) is None
    assert even.cut(np.arange(3), 1, 20).covariances is even.covariances
    stored = Cohort.from_covariances(even.covariances, 20)
    assert stored.run_lengths is None
    assert stored.cut(np.arange(3), 1, 10) is None


@pytest.mark.parametrize(
    "key",
    [
        [True, False, True],
        ["sub-1", "sub-3"],
        np.array([0, -1]),
        slice(None, None, 2),
        pd.Series({"sub-2": False, "sub-3": True, "sub-1": True}),
    ],
)
def test_brackets_choose_scans(cohort, key):
    whole = matrices(cohort)
    assert cohort[key].ids == ("sub-1", "sub-3")
    assert np.allclose(matrices(cohort[key]), whole[[0, 2]])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ([True, False], "2 values for 3 scans"),
        (["sub-01"], "no subject sub-01. Did you mean sub-1"),
        ([50003], "give ids as text"),
        ([False] * 3, "leaves no scan"),
        ([0.5], "got 0.5"),
    ],
)
def test_a_bad_choice_is_explained(runs, key, message):
    with pytest.raises(InputError, match=message):
        Cohort.from_series(runs)[key]


def test_a_mask_that_is_indexed_by_other_ids_is_not_taken_in_order():
    cohort = Cohort.from_covariances([np.eye(2)] * 3, ids=IDS)
    table = pd.DataFrame({"subject": [3, 1, 2], "is_chosen": [True, False, False]})
    with pytest.raises(InputError, match=r"indexed by 3, 1, 2.*sub-1"):
        cohort[table.set_index("subject")["is_chosen"]]
    assert cohort[table["is_chosen"]].ids == ("sub-1",)
