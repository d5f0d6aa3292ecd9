"""CONN, MATLAB 7.3, R and long tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_allclose
from scipy.io import savemat
from studies import prepare

from capreg import InputError, read


def cell(items):
    return np.fromiter(items, object, len(items))[None]


def save_73(path, variables):
    """Write arrays and cell arrays as MATLAB 7.3 does: transposed, in HDF5, behind its header."""
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        references = file.create_group("#refs#")

        def store(group, name, value):
            if isinstance(value, str):
                data, kind = np.array([[ord(x)] for x in value], np.uint16), "char"
            elif value.dtype == object:
                items = [store(references, str(len(references)), x).ref for x in value.flat]
                data, kind = np.array(items, h5py.ref_dtype)[:, None], "cell"
            else:
                data, kind = value.T, "double"
            dataset = group.create_dataset(name, data=data)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)
            return dataset

        for name, value in variables.items():
            store(file, name, value)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.fixture(params=[savemat, save_73], ids=["7", "7.3"])
def save(request):
    return request.param


def test_matlab_cohorts(scans, save):
    save("stack.mat", {"Y": scans.series.transpose(1, 2, 0), "regions": cell(scans.regions)})
    save("cells.mat", {"Y": cell(scans.series), "ids": cell(scans.ids)})
    stack, cells = read("stack.mat"), read("cells.mat")
    assert_allclose([stack.covariances, cells.covariances], [scans.covariances] * 2)
    assert (stack.regions, cells.ids) == (scans.regions, scans.ids)


def write_conn(scans, save, covariates=(), **more):
    names = ["Grey Matter", "White Matter", "CSF", *scans.regions]
    for i, series in enumerate(scans.series, 1):
        columns = [
            series[:, :1],
            series,
            series,
            *series.T[:, :, None],
            *[series] * len(covariates),
        ]
        variables = {"data": cell(columns), "names": cell([*names, *covariates])}
        save(f"ROI_Subject{i:03}_Condition001.mat", {**variables, "source": cell(names), **more})


def test_conn_sessions_are_runs_and_tissues_are_not_regions(scans, save):
    write_conn(scans, save, data_sessions=np.repeat([[1.0], [2.0]], 30, axis=0))
    cohort = read("*.mat")
    assert_allclose(cohort.covariances, scans.halves)
    assert (cohort.regions, cohort.ids) == (scans.regions, None)


def test_conn_conditions_keep_their_own_time_points(scans, save):
    weights = 1.0 * (np.arange(60) < 40)[:, None]
    write_conn(scans, save, ["realignment", "heart rate"], conditionweights=cell([weights] * 3))
    assert_allclose(read("*.mat").covariances, scans.of(scans.series[:, :40]))


def test_conn_matrices_lose_their_further_targets(scans, save):
    z = np.arctanh(np.where(np.eye(6), np.nan, scans.correlations))
    z = np.concatenate([z, np.full((12, 6, 1), 0.3)], axis=2)
    names = {"names": cell(scans.regions), "names2": cell([*scans.regions, "Grey Matter"])}
    for i, matrix in enumerate(z, 1):
        save(f"resultsROI_Subject{i:03}_Condition001.mat", {"Z": matrix, "SE": z[0], **names})
    save("resultsROI_Condition001.mat", {"Z": z.transpose(1, 2, 0), "SE": z[:, 0], **names})
    for pattern in ("resultsROI_Subject*", "resultsROI_Condition*"):
        cohort = read(pattern, fisher_z=True)
        assert_allclose(cohort.covariances, scans.correlations)
        assert (cohort.regions, cohort.ids) == (scans.regions, None)


@pytest.mark.parametrize(
    "name",
    ["ROI_Subject{:03}_Condition000.mat", "ROI_Subject{:03}_Session001.mat", "a_ica_c{}-1.mat"],
)
def test_positions_are_not_ids(scans, name):
    for i, series in enumerate(scans.series, 1):
        savemat(name.format(i), {"tc": series})
    table = pd.DataFrame({"participant_id": range(13, 0, -1), "age": np.arange(13.0) ** 2})
    with pytest.raises(InputError, match="in order"):
        prepare(read("*.mat"), table, "age")
    assert list(prepare(read("*.mat"), table[:12], "age").subjects) == list(range(13, 1, -1))
    Path(name.format(3)).unlink()
    with pytest.raises(InputError, match="by position"):
        read("*.mat")


@pytest.fixture
def wide(scans):
    keys = {"group": "control", "trial": np.arange(60) // 30, "time": np.arange(60) % 30}
    frames = [x.assign(subject=y, **keys) for x, y in zip(scans.frames(), scans.ids, strict=True)]
    return pd.concat(frames, ignore_index=True)


def tall(wide):
    return wide.melt(["subject", "group", "trial", "time"], var_name="channel")


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x.rename(columns={"trial": "epoch"}),
        tall,
        lambda x: tall(x).drop(columns="time").rename(columns={"channel": "ROI"}),
        lambda x: tall(x).assign(age=31.5).rename(columns={"value": "voltage"}),
        lambda x: tall(x).assign(trial=0),
    ],
    ids=["trial", "epoch", "channels", "no time", "a covariate", "trials with one number"],
)
@pytest.mark.parametrize("name", ["long.csv", "long.rds"])
def test_long_tables(scans, wide, change, name):
    frame = change(wide)
    if name.endswith("csv"):
        frame.to_csv(name, index=False)
    else:
        rdata.write_rds(
            name, frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))
        )
    cohort = read(name)
    assert_allclose(cohort.covariances, scans.halves)
    assert (cohort.ids, cohort.regions) == (scans.ids, scans.regions)


def test_a_subject_may_lack_a_channel_and_rows_may_be_shuffled(scans, wide):
    frame = tall(wide).query("not (subject == 'sub-03' and channel == 'Pons')")
    frame.sample(frac=1, random_state=0).to_csv("long.csv", index=False)
    cohort, expected = read("long.csv")[list(scans.ids)], scans.halves
    expected[2, 1] = expected[2, :, 1] = 0
    order = list(map(cohort.regions.index, scans.regions))
    assert_allclose(cohort.covariances[:, order][:, :, order], expected)


def test_a_file_of_channels_for_each_subject(scans, wide):
    frames = [x.drop(columns="subject") for _, x in tall(wide).groupby("subject")]
    assert_allclose(read(scans.write("{}.tsv", frames)).covariances, scans.halves)


def test_the_column_of_values_is_the_users_choice(scans, wide):
    frame = tall(wide).rename(columns={"value": "clean"})
    frame.assign(raw=2 * frame["clean"]).to_csv("long.csv", index=False)
    with pytest.raises(InputError, match=r"clean, raw.*--variable"):
        read("long.csv")
    assert_allclose(read("long.csv", variable="raw").covariances, 4 * scans.halves)


def test_a_trial_for_each_row_is_time(scans, wide):
    wide.drop(columns="time").assign(trial=range(len(wide))).to_csv("long.csv", index=False)
    assert_allclose(read("long.csv").covariances, scans.covariances)


def test_without_its_reader_a_matlab_73_file_names_the_remedy(tmp_path, monkeypatch):
    (path := tmp_path / "scans.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    monkeypatch.setattr("capreg.files.containers.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"capreg\[matlab\]"):
        read(path)
