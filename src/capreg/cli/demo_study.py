"""The demo's resting-state study: six networks, of which two change with the covariates."""

from importlib.resources import files

import numpy as np
import pandas as pd

from capreg.simulation import simulate

TRUTH = """\
This simulated study has two planted effects. The default network's variance falls with age, by
1% a year in women and 2% in men. The sensorimotor network's is 50% higher in women. The occipital
network differs between the two sites, which is adjusted for and should not be found."""

_EFFECTS = {
    "default": "-(0.01 + 0.01 * (sex == 'M')) * (age - 50)",
    "sensorimotor": "0.405 * (sex == 'F')",
    "occipital": "0.6 * (site == 'B')",
}
_N_SUBJECTS, _N_SAMPLES = 160, 180


def regions() -> pd.DataFrame:
    """Every other region of Dosenbach et al. (2010), with its network and MNI coordinates."""
    with (files("nilearn") / "datasets/data/dosenbach_2010.csv").open() as file:
        atlas = pd.read_csv(file).iloc[::2]
    labels = atlas["name"].str.replace(" ", "_") + "_" + atlas["number"].astype(str)
    return atlas[["network", "x", "y", "z"]].set_axis(pd.Index(labels, name="region"))


def tables() -> dict[str, pd.DataFrame]:
    """The study's files by name: each subject's series, the participants and the regions."""
    atlas = regions()
    networks = list(dict.fromkeys([*_EFFECTS, *atlas["network"]]))
    members = atlas["network"].to_numpy()[:, None] == np.array(networks)
    strengths = np.random.default_rng(0).uniform(0.5, 1, members.shape)
    maps = members * strengths
    # Local noise lies outside the networks, so that each has a signal with just the planted effect.
    mixing = np.hstack([maps, np.eye(len(atlas)) - maps @ np.linalg.pinv(maps)])
    study = simulate(
        _N_SUBJECTS,
        len(atlas),
        _N_SAMPLES,
        effects=list(_EFFECTS.values()),
        mixing=mixing,
        autocorrelation=0.3,
    )
    series = {
        f"{subject}_task-rest_timeseries.tsv": pd.DataFrame(x.round(3), columns=list(atlas.index))
        for subject, x in zip(study.table["participant_id"], study.series, strict=True)
    }
    return series | {"participants.tsv": study.table, "regions.tsv": atlas}
