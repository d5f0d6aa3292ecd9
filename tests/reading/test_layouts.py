"""One cohort, written as each producer writes it, must give one answer."""

import gzip

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import capreg


def rows(x, delimiter="\t", style="{:.6f}"):
    return [delimiter.join(map(style.format, row)) for row in x]


def text(path, lines):
    path.write_text("\n".join(lines) + "\n")


def parcels(names):
    vertices = nib.cifti2.BrainModelAxis.from_mask(np.ones(len(names)), name="cortex_left")
    return nib.cifti2.ParcelsAxis.from_brain_models(
        [(name, vertices[i : i + 1]) for i, name in enumerate(names)]
    )


def cpac(path, x, names):
    text(path, ["\t".join(f"#{10 * j + 1}" for j in range(len(names))), *rows(x)])


def cpac_commas(path, x, names):
    text(path, ["#" + ",".join(f"Mean_{j + 1}" for j in range(len(names))), *rows(x, ",")])


def adhd200(path, x, names):
    header = "File\tSub-brick\t" + "\t".join(f"Mean_{2001 + j}  " for j in range(len(names)))
    text(path, [header, *(f"rest.nii.gz\t{t}[?]\t{row}" for t, row in enumerate(rows(x)))])


def xcpd(path, x, names):
    frame = pd.DataFrame(x, columns=names).assign(Uncovered=np.nan)
    frame.to_csv(path, sep="\t", index=False, na_rep="n/a")


def relmat(path, x, names):
    labels = [*names, "Uncovered"]
    frame = pd.DataFrame(cov(x), names, names).reindex(index=labels, columns=labels)
    frame.to_csv(path, sep="\t", na_rep="n/a", index_label="Node")


def ptseries(path, x, names):
    axes = (nib.cifti2.SeriesAxis(0, 0.8, len(x)), parcels(names))
    nib.Cifti2Image(x.astype(np.float32), axes).to_filename(path)


def pconn(path, x, names):
    nib.Cifti2Image(cov(x).astype(np.float32), (parcels(names),) * 2).to_filename(path)


def cov(x):
    return np.cov(x, rowvar=False, bias=True)


ONE_EACH = {
    "C-PAC": ("Pitt_{n:07}_rois_ho.1D", cpac),
    "C-PAC with commas": ("{id}_ses-1_task-rest_atlas-HO_desc-Mean_timeseries.1D", cpac_commas),
    "ADHD-200": ("{n:07}/sfnwmrda{n:07}_session_1_rest_1_aal_TCs.1D", adhd200),
    "XCP-D": ("{id}/func/{id}_task-rest_seg-Gordon_stat-mean_timeseries.tsv", xcpd),
    "XCP-D matrix": ("{id}_task-rest_seg-Gordon_relmat.tsv", relmat),
    "HALFpipe": ("{id}_feature-corr_timeseries.tsv", lambda f, x, _: text(f, rows(x))),
    "FSL": ("dr_stage1_subject{i:05}.txt", lambda f, x, _: text(f, rows(x, "", "{:.7g}  "))),
    "DPARSF text": ("ROISignals_S{n:03}.txt", lambda f, x, _: text(f, rows(x, "", "{:17.7e}"))),
    "DPARSF": ("ROISignals_{n}.mat", lambda f, x, _: savemat(f, {"ROISignals": x, "TR": 2.0})),
    "netts": ("{n}_000.netts", lambda f, x, _: text(f, rows(x.T))),
    "netts with labels": (
        "{n}_000.netts",
        lambda f, x, _: text(f, [f"{j + 1}\t{row}" for j, row in enumerate(rows(x.T))]),
    ),
    "CNI": ("{id}/timeseries_aal.csv", lambda f, x, _: text(f, rows(x.T, ","))),
    "pandas": ("{id}.csv", lambda f, x, _: pd.DataFrame(x).to_csv(f)),
    "pandas, regions in rows": ("{id}.csv", lambda f, x, y: pd.DataFrame(x.T, y).to_csv(f)),
    "R": (
        "{id}.txt",
        lambda f, x, y: text(
            f,
            [" ".join(f'"{name}"' for name in y)]
            + [f'"{t + 1}" {row}' for t, row in enumerate(rows(x, " "))],
        ),
    ),
    "time column": (
        "{id}.csv",
        lambda f, x, y: pd.DataFrame(x, 0.8 * np.arange(len(x)), y).to_csv(f, index_label="time"),
    ),
    "gzip": (
        "{id}.tsv.gz",
        lambda f, x, _: f.write_bytes(gzip.compress("\n".join(rows(x)).encode())),
    ),
    "npy": ("{id}.npy", lambda f, x, _: np.save(f, x)),
    "npz": ("{id}.npz", lambda f, x, y: np.savez(f, series=x, labels=y)),
    "matrix text": ("{id}.txt", lambda f, x, _: text(f, rows(cov(x)))),
    "ptseries": ("{id}.ptseries.nii", ptseries),
    "pconn": ("{id}.pconn.nii", pconn),
}


def cells(arrays):
    result = np.empty(len(arrays), object)
    result[:] = arrays
    return result


def long_table(path, sample):
    frames = [
        pd.DataFrame(x, columns=sample.regions).assign(time=range(len(x)), subject=name)
        for name, x in zip(sample.ids, sample.series, strict=True)
    ]
    pd.concat(frames).sort_values("time", kind="stable").to_csv(path, index=False)


def padded(sample):
    longest = max(map(len, sample.series))
    gaps = [[(0, longest - len(x)), (0, 0)] for x in sample.series]
    return np.array(
        [np.pad(x, gap, constant_values=np.nan) for x, gap in zip(sample.series, gaps, strict=True)]
    )


ALL_IN_ONE = {
    "long.csv": long_table,
    "by_id.npz": lambda f, s: np.savez(f, **dict(zip(s.ids, s.series, strict=True))),
    "series.npy": lambda f, s: np.save(f, padded(s)),
    "series.mat": lambda f, s: savemat(f, {"Y": padded(s).transpose(1, 2, 0)}),
    "series_with_ids.mat": lambda f, s: savemat(f, {"Y": padded(s), "ids": s.ids}),
    "cells.mat": lambda f, s: savemat(f, {"Y": cells(s.series), "subjects": cells(s.ids)}),
    "matrices.npz": lambda f, s: np.savez(
        f, S=s.covariances, ids=s.ids, n_samples=list(map(len, s.series))
    ),
    "matrices.mat": lambda f, s: savemat(
        f, {"S": s.covariances.transpose(1, 2, 0), "n_samples": list(map(len, s.series))}
    ),
}


def assert_same_fit(cohort, sample, table):
    clean = capreg.Cohort.from_covariances(sample.covariances, list(map(len, sample.series)))
    expected = capreg.fit(clean, sample.table, "age + sex", n_components=1)
    table = table if cohort.ids is None else table.sample(frac=1, random_state=0)
    found = capreg.fit(cohort, table, "age + sex", n_components=1)
    np.testing.assert_allclose(found.coefficients, expected.coefficients, atol=1e-5)
    np.testing.assert_allclose(found.directions, expected.directions, atol=1e-5)


@pytest.mark.parametrize("layout", ONE_EACH)
def test_a_file_for_each_subject(layout, sample, tmp_path):
    name, write = ONE_EACH[layout]
    for i, x in enumerate(sample.series):
        path = tmp_path / name.format(id=sample.ids[i], n=i + 1, i=i)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, x, sample.regions)
    is_matrix = "matrix" in layout or layout == "pconn"
    cohort = capreg.read(tmp_path / "**" / "*.*", n_samples="T" if is_matrix else None)
    assert_same_fit(cohort, sample, sample.table.assign(T=list(map(len, sample.series))))
    if layout in ("XCP-D", "XCP-D matrix", "R", "npz", "ptseries", "pconn", "time column"):
        assert list(cohort.regions[:6]) == sample.regions


@pytest.mark.parametrize("name", ALL_IN_ONE)
def test_a_cohort_in_one_file(name, sample, tmp_path):
    ALL_IN_ONE[name](tmp_path / name, sample)
    assert_same_fit(capreg.read(tmp_path / name), sample, sample.table)
