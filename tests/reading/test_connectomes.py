"""Matrices in other shapes than a square are never read as series."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import sym_matrix_to_vec
from numpy.testing import assert_allclose

from capreg import Cohort, InputError, read

FLATTEN = {
    "lower": lambda s: s[:, *np.tril_indices(6, -1)],
    "upper": lambda s: s[:, *np.triu_indices(6, 1)],
    "lower with diagonal": lambda s: s[:, *np.tril_indices(6)],
    "upper with diagonal": lambda s: s[:, *np.triu_indices(6)],
    "nilearn": sym_matrix_to_vec,
    "whole": lambda s: s.reshape(len(s), -1),
}


def one_table(scans, vectors, label):
    pd.DataFrame(vectors, scans.ids).add_prefix("edge").to_csv("all.csv", index_label=label)
    return read("all.csv")


def one_array(scans, vectors):
    np.savetxt("netmats.txt", vectors)
    return read("netmats.txt")


def one_archive(scans, vectors):
    np.savez("all.npz", edges=vectors, ids=scans.ids)
    return read("all.npz")


STORE = {
    "columns": lambda scans, x: read(scans.write("{}.txt", x)),
    "lines": lambda scans, x: read(scans.write("{}.txt", x[:, None])),
    "npy": lambda scans, x: read(scans.write("{}.npy", x)),
    "table": lambda scans, x: one_table(scans, x, "participant_id"),
    "row names": lambda scans, x: one_table(scans, x, ""),
    "npz": one_archive,
    "frame": lambda scans, x: Cohort.from_covariances(pd.DataFrame(x, scans.ids)),
    "dict": lambda scans, x: Cohort.from_covariances(dict(zip(scans.ids, x, strict=True))),
    "bare rows": one_array,
}


@pytest.mark.parametrize("store", STORE)
@pytest.mark.parametrize("way", FLATTEN)
def test_the_order_of_vectors_is_found(scans, way, store):
    cohort = STORE[store](scans, FLATTEN[way](scans.correlations))
    assert_allclose(cohort.covariances, scans.correlations)
    assert cohort.ids == (None if store == "bare rows" else scans.ids)
    assert any("The matrices are correlations" in note for note in cohort.notes)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e4])
@pytest.mark.parametrize("way", list(FLATTEN)[2:])
def test_vectors_of_covariances_keep_their_variances(scans, way, unit):
    cohort = Cohort.from_covariances(FLATTEN[way](unit * scans.covariances))
    assert_allclose(cohort.covariances, unit * scans.covariances)
    assert not any("are correlations" in note for note in cohort.notes)


@pytest.mark.parametrize("triangle", ["lower", "upper"])
def test_vectors_that_are_valid_in_both_orders_need_the_option(scans, triangle):
    weak = 0.2 * scans.correlations + 0.8 * np.eye(6)
    pattern = scans.write("{}.txt", FLATTEN[triangle](weak))
    with pytest.raises(InputError, match="--triangle"):
        read(pattern)
    assert_allclose(read(pattern, triangle=triangle).covariances, weak)


def test_weak_covariances_do_not_show_whether_nilearn_scaled_their_diagonal(scans):
    weak = scans.covariances * (0.5 + 0.5 * np.eye(6))
    with pytest.raises(InputError, match="vec_to_sym_matrix"):
        Cohort.from_covariances(sym_matrix_to_vec(weak))
    stored = FLATTEN["lower with diagonal"](weak)
    assert_allclose(Cohort.from_covariances(stored, triangle="lower").covariances, weak)


def test_a_wrong_or_idle_triangle_is_refused(scans):
    with pytest.raises(InputError, match=r"no valid .* as the upper triangle"):
        Cohort.from_covariances(FLATTEN["lower"](scans.correlations), triangle="upper")
    with pytest.raises(InputError, match="triangle is for vectors"):
        Cohort.from_covariances(scans.correlations, triangle="upper")
    with pytest.raises(InputError, match="triangle is for vectors"):
        read(scans.write("{}.txt", scans.series), triangle="upper")


@pytest.mark.parametrize("way", FLATTEN)
def test_vectors_of_fisher_z(scans, way):
    vectors = FLATTEN[way](np.arctanh(scans.correlations * (1 - np.eye(6))))
    with pytest.raises(InputError, match="--fisher-z"):
        Cohort.from_covariances(vectors)
    assert_allclose(Cohort.from_covariances(vectors, fisher_z=True).covariances, scans.correlations)


def test_z_statistics_are_not_taken_for_fisher_z(scans):
    np.savetxt(
        "netmats1.txt", FLATTEN["whole"](12 * np.arctanh(scans.correlations * (1 - np.eye(6))))
    )
    with pytest.raises(InputError, match="z statistics"):
        read("netmats1.txt", fisher_z=True)


def test_uk_biobank(scans):
    matrices = [np.corrcoef(x) for x in np.random.default_rng(0).normal(size=(4, 21, 90))]
    for name, r in zip(["11_{}_2", "11_{}_3", "12_{}_2", "13_{}_2"], matrices, strict=True):
        upper_by_columns = [r[i, j] for j in range(21) for i in range(j)]
        np.savetxt(name.format(25750) + "_0.txt", [10.6484 * np.arctanh(upper_by_columns)])
    cohort = read("*.txt", fisher_z=True)
    assert_allclose(cohort.covariances, matrices)
    assert (cohort.ids, cohort.visits) == (("11", "11", "12", "13"), ("2", "3", "2", "2"))


def test_one_subjects_series_of_21_channels_are_not_vectors(scans):
    series = np.random.default_rng(0).normal(size=(1, 200, 21))
    for unit in (1e-5, 0.1, 50):
        cohort = read(scans.write("{}.txt", unit * series))
        assert_allclose(cohort.covariances, scans.of(unit * series))


@pytest.mark.parametrize("has_names", [True, False])
def test_netcc(scans, has_names):
    numbers = ("2", "4", "17", "53", "1001", "2035")
    rows = ["# WITH_ROI_LABELS", " \t".join(scans.regions)] if has_names else []
    for subject, r in zip(scans.ids, scans.correlations, strict=True):
        with Path(f"{subject}_000.netcc").open("w") as file:
            print("# 6  # Number of network ROIs", *rows, " \t".join(numbers), sep="\n", file=file)
            np.savetxt(file, r, "%12.4f", "\t", header="CC")
            np.savetxt(file, np.arctanh(r.clip(max=0.999)), "%12.4f", "\t", header="FZ")
    cohort = read("*.netcc")
    assert_allclose(cohort.covariances, scans.correlations, atol=1e-4)
    assert cohort.regions == (scans.regions if has_names else numbers)


@pytest.mark.parametrize(
    "pad",
    [
        lambda r: np.vstack([r, r.mean(axis=0)]),
        lambda r: np.vstack([np.arange(6), np.arange(6), r]),
        lambda r: np.vstack([r, r / 2, r / 3]),
        lambda r: np.hstack([r, r[:, :2] / 2]),
    ],
    ids=["row of means", "rows of labels", "blocks", "columns"],
)
def test_a_matrix_with_more_around_it_is_refused(scans, pad):
    padded = list(map(pad, scans.correlations))
    with pytest.raises(InputError, match="symmetric matrix with further"):
        read(scans.write("{}.txt", padded))
    with pytest.raises(InputError, match="symmetric matrix with further"):
        Cohort.from_series(padded)


def edges(matrix, names, places):
    return pd.DataFrame(
        {"from": names[places[0]], "to": names[places[1]], "weight": matrix[*places]}
    )


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize(
    "places", [np.tril_indices(6, -1), np.triu_indices(6), np.indices((6, 6)).reshape(2, -1)]
)
def test_a_list_of_edges_is_a_matrix(scans, places, has_names):
    names = np.array(scans.regions if has_names else range(1, 7))
    frames = [edges(r, names, places) for r in scans.correlations]
    cohort = read(scans.write("{}.tsv", frames, header=has_names))
    order = [cohort.regions.index(str(name)) for name in names]
    assert_allclose(cohort.covariances[:, order][:, :, order], scans.correlations)


def test_edges_with_numbers_as_floats_or_a_header_like_a_long_tables(scans):
    frames = [edges(r, np.arange(1, 7), np.tril_indices(6, -1)) for r in scans.correlations]
    scans.write("{}.txt", [frame.to_numpy() for frame in frames])
    scans.write("{}.tsv", frames, header=["node", "node2", "value"])
    assert_allclose([read(x).covariances for x in ("*.txt", "*.tsv")], [scans.correlations] * 2)


def test_a_thresholded_list_of_edges_is_refused(scans):
    frames = [edges(r, np.arange(6), np.triu_indices(6, 1))[2:] for r in scans.correlations]
    with pytest.raises(InputError, match="list of edges"):
        read(scans.write("{}.tsv", frames))


@pytest.mark.parametrize("length", [55, 60])
@pytest.mark.parametrize("time_axis", [None, "rows"])
def test_one_region_is_never_a_study(scans, length, time_axis):
    with pytest.raises(InputError, match=r"one region|at least two regions"):
        read(scans.write("{}.txt", scans.series[:, :length, 0]), time_axis=time_axis)


@pytest.mark.parametrize("store", ["columns", "table", "frame"])
def test_vectors_that_may_be_correlations_or_fisher_z_need_the_option(scans, store):
    moderate = 0.65 * scans.correlations + 0.35 * np.eye(6)
    vectors = np.arctanh(FLATTEN["lower"](moderate))
    with pytest.raises(InputError, match="correlations or Fisher z"):
        STORE[store](scans, vectors)
    for values, fisher_z in ((vectors, True), (np.tanh(vectors), False)):
        cohort = Cohort.from_covariances(values, fisher_z=fisher_z, triangle="lower")
        assert_allclose(cohort.covariances, moderate)


def test_values_beyond_one_in_later_subjects_show_fisher_z():
    matrices = np.array([[[1, z], [z, 1]] for z in (0.3, 0.6, 1.2, 0.4, 1.4)])
    with pytest.raises(InputError, match="exceed the diagonal of 1 in subject 3"):
        Cohort.from_covariances(matrices)


def test_three_correlations_are_not_taken_for_two_regions():
    vectors = np.random.default_rng(0).normal([0.6, 0.3, 0.5], 0.03, (12, 3))
    for fisher_z in (None, False, True):
        with pytest.raises(InputError, match="2 regions with a diagonal, or of 3 without"):
            Cohort.from_covariances(vectors, triangle="lower", fisher_z=fisher_z)
