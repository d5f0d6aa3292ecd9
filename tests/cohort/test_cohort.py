import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from capreg import Cohort, InputError


def correlations(n=8, p=30, length=12):
    series = np.random.default_rng(0).normal(size=(n, p, length))
    return np.array([np.corrcoef(x) for x in series])


def test_series_give_centred_covariances_with_divisor_t(sample):
    cohort = sample.cohort
    assert_allclose(cohort.covariances, sample.covariances)
    assert list(cohort.n_samples) == list(range(40, 64))
    assert cohort.ids == tuple(sample.ids)


def test_frames_are_aligned_by_their_columns(sample):
    frames = [pd.DataFrame(x, columns=sample.regions) for x in sample.series]
    frames[1] = frames[1].iloc[:, ::-1]
    assert_allclose(Cohort.from_series(frames).covariances, sample.covariances)


def test_epochs_with_channels_in_rows():
    epochs = np.random.default_rng(0).normal(size=(5, 3, 4, 100))
    with pytest.raises(InputError, match="time_axis"):
        Cohort.from_series(epochs)
    cohort = Cohort.from_series(epochs, time_axis="columns")
    assert_allclose(cohort.covariances[2], np.mean([np.cov(x, bias=True) for x in epochs[2]], 0))
    assert cohort.n_samples[2] == 300


def test_a_constant_region_has_exactly_no_variance(sample):
    sample.series[0][:, 2] = 1234.567
    assert not sample.cohort.covariances[0, 2].any()


def test_the_users_array_is_neither_copied_nor_changed():
    matrices = correlations(40, 100, 120)
    matrices.flags.writeable = False
    Cohort.from_covariances(matrices)
    tracemalloc.start()
    cohort = Cohort.from_covariances(matrices, 100, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cohort.covariances is matrices
    assert peak < matrices.nbytes / 4


def test_a_missing_region_is_zeroed_in_a_copy():
    matrices = correlations()
    matrices[1, 4] = matrices[1, :, 4] = np.nan
    assert_array_equal(Cohort.from_covariances(matrices).covariances, np.nan_to_num(matrices))
    assert np.isnan(matrices[1, 4, 4])


@pytest.mark.parametrize(
    ("store", "low", "high"),
    [
        (lambda s: s, 0, 1e-15),
        (lambda s: s * 1e-26, 0, 1e-15),
        (lambda s: s * 1e200, 0, 1e-15),
        (lambda s: s.round(4), 4e-5, 6e-5),
        (lambda s: s.round(2), 4e-3, 6e-3),
        (lambda s: (s * 50).round(4), 5e-7, 2e-6),
        (lambda s: np.char.mod("%.4e", s * 3e-20).astype(float), 1e-5, 1e-4),
        (lambda s: s.astype(np.float32), 3e-8, 2e-7),
        (lambda s: s.astype(np.float32).astype(float), 3e-8, 2e-7),
    ],
)
@pytest.mark.parametrize("p", [5, 30, 200])
def test_rounded_singular_matrices_are_accepted_with_their_precision(store, low, high, p):
    assert low < Cohort.from_covariances(store(correlations(4, p, p // 2 + 2))).precision < high


@pytest.mark.parametrize("p", [4, 30, 150])
@pytest.mark.parametrize("unit", [1e-26, 1, 1e12])
@pytest.mark.parametrize("fault", ["not symmetric", "negative eigenvalues", "missing or infinite"])
def test_one_bad_matrix_is_found(p, unit, fault):
    matrices = correlations(30, p, 2 * p)
    if fault == "negative eigenvalues":
        values, vectors = np.linalg.eigh(matrices[28])
        matrices[28] -= (values[0] + 0.002) * np.outer(vectors[:, 0], vectors[:, 0])
    else:
        matrices[28, 1, 3] += 0.003 if fault == "not symmetric" else np.nan
    with pytest.raises(InputError, match=f"of subject 29 (are|have) {fault}"):
        Cohort.from_covariances(matrices * unit)


def test_an_indefinite_block_in_small_units_is_found():
    matrices = correlations(3, 6, 50)
    matrices[1, 4, 5] = matrices[1, 5, 4] = 1.1
    units = np.array([1, 1, 1, 1, 1e-4, 1e-4])
    with pytest.raises(InputError, match="subject 2 have negative"):
        Cohort.from_covariances(matrices * np.outer(units, units))


@pytest.mark.parametrize("diagonal", [0, np.inf, np.nan, np.arctanh(0.9999), 18.714973875118524])
def test_fisher_z_is_recognised_and_inverted(diagonal):
    expected = correlations()
    z = np.arctanh(expected * (1 - np.eye(30)))
    np.einsum("ijj->ij", z)[:] = diagonal
    with pytest.raises(InputError, match=r"Fisher z.*--fisher-z"):
        Cohort.from_covariances(z)
    assert_allclose(Cohort.from_covariances(z, fisher_z=True).covariances, expected)


def test_correlations_with_a_blank_diagonal():
    expected = correlations()
    cohort = Cohort.from_covariances(expected * (1 - np.eye(30)), fisher_z=False)
    assert_allclose(cohort.covariances, expected)


def test_lengths_follow_ids():
    matrices = {"a": np.eye(2), "b": np.eye(2)}
    lengths = pd.Series({"b": 20, "a": 10})
    assert list(Cohort.from_covariances(matrices, lengths).n_samples) == [10, 20]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"matrices": np.ones((3, 3, 8))}, "moveaxis"),
        ({"matrices": []}, "no subjects"),
        ({"matrices": "files/*.txt"}, "capreg.read"),
        ({"matrices": [np.eye(2), np.eye(2), np.eye(3)]}, "subject 3"),
        ({"matrices": [np.eye(2) * 1j]}, "real numbers"),
        ({"n_samples": [10, 20, 30]}, "one for each of 2"),
        ({"n_samples": [10, 0]}, "0 for subject 2"),
        ({"ids": ["a", "a"]}, "repeated: a"),
        ({"regions": ["a"]}, "Expected 2 regions"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        Cohort.from_covariances(**{"matrices": [np.eye(2)] * 2, **arguments})
