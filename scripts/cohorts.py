"""The real cohorts, as their usable subjects and regions, paired with a table by position."""

from functools import cache
from pathlib import Path

import numpy as np

import capreg
from capreg.options import Options, Stage
from capreg.study.preparing import prepare

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ABIDE_COMMAND = (
    *(DATA / "abide/rois_ho/*.1D", DATA / "abide/phenotypes.csv"),
    *("--formula", "AGE_AT_SCAN", "--adjust", "SITE_ID + func_mean_fd"),
)

_ABIDE = "abide/rois_ho/*.1D", "abide/phenotypes.csv"
_ABIDE_NAMES = {"AGE_AT_SCAN": "age", "SEX": "sex", "DX_GROUP": "diagnosis", "SITE_ID": "site"}
_ABIDE_NAMES["func_mean_fd"] = "motion"


def _study(files, table, names, **options):
    checked = Options.of(Stage.FIT, {"formula": list(names), "scan_length": "ignore", **options})
    return prepare(capreg.read(DATA / files, n_jobs=1), DATA / table, checked)


def _usable(files, table, names, **options):
    study = _study(files, table, names, **options)
    columns = study.table[list(names)].rename(columns=names).reset_index(drop=True)
    return capreg.Cohort.from_covariances(study.covariances, study.n_samples), columns


@cache
def abide():
    """ABIDE I (Di Martino et al. 2014; Craddock et al. 2013): 264 subjects and 110 regions."""
    return _usable(*_ABIDE, _ABIDE_NAMES)


@cache
def abide_series():
    """The (T, p) series behind `abide`, and its table."""
    study, files = _study(*_ABIDE, _ABIDE_NAMES), capreg.read(DATA / _ABIDE[0], n_jobs=1).files
    kept = study.all_regions.get_indexer(study.regions)
    return [np.loadtxt(files[i])[:, kept] for i in study.rows.observations], abide()[1]


@cache
def cni():
    """CNI (Schirmer et al. 2021): the correlation matrices of 200 children and 116 regions."""
    files, names = "cni/*/timeseries_aal.csv", {"Age": "age", "Sex": "sex"}
    return _usable(files, "cni/phenotypes.csv", names, standardize="correlation")


@cache
def eeg_alpha():
    """The 8 to 13 Hz covariances of 20 people's 61 scalp channels (H. Begleiter, SUNY Brooklyn)."""
    import rdata
    from scipy.signal import butter, sosfiltfilt

    frame = rdata.read_rda(DATA / "eeg/eegdata.rda", default_encoding="ascii")["eegdata"]
    channels = frame["channel"].to_numpy(str)[: 64 * 256 : 256]
    scalp = ~np.isin(channels, ["X", "Y", "nd"])
    trials = frame["voltage"].to_numpy().reshape(20, 5, 64, 256)[:, :, scalp]
    alpha = sosfiltfilt(butter(4, (8, 13), "bandpass", fs=256, output="sos"), trials)
    return capreg.Cohort.from_series(alpha, regions=channels[scalp], time_axis="columns")


def subset(cohort, rows):
    """Some subjects of such a cohort."""
    return capreg.Cohort.from_covariances(
        cohort.covariances[rows], cohort.n_samples[rows], n_jobs=1
    )
