import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy.stats import ttest_ind

import capreg
from capreg.baselines import nbs
from capreg.inference import subnetworks

CHAIN, TRIANGLE = {(1, 2), (2, 3), (3, 4), (4, 5), (5, 6)}, {(8, 9), (9, 10), (8, 10)}


@pytest.fixture(scope="module")
def planted():
    """In one group the edges of a chain rise, and those of a separate triangle fall."""
    rng, group = np.random.default_rng(0), np.arange(60) % 2
    change = np.zeros((12, 12))
    for edges, size in ((CHAIN, 0.25), (TRIANGLE, -0.25)):
        change[tuple(np.array(list(edges)).T - 1)] = size
    roots = [np.linalg.cholesky(np.eye(12) + x * (change + change.T)) for x in group]
    series = [rng.normal(size=(80, 12)) @ root.T for root in roots]
    return series, capreg.Cohort.from_series(series), pd.DataFrame({"group": group})


def test_the_planted_subnetworks_are_found_with_the_two_sample_t(planted):
    series, cohort, table = planted
    found = nbs(cohort, table, "group")
    edges = np.arctanh([np.corrcoef(x.T)[np.triu_indices(12, 1)] for x in series])
    np.testing.assert_allclose(found.effects["t"], ttest_ind(edges[1::2], edges[::2]).statistic)
    members = [
        {*zip(x.region_1, x.region_2, strict=True)} for _, x in found.effects.groupby("subnetwork")
    ]
    assert members == [CHAIN, TRIANGLE]
    sizes = found.subnetworks[["n_regions", "n_edges", "n_rising"]]
    assert sizes.to_numpy().tolist() == [[6, 5, 5], [3, 3, 0]]
    assert (found.subnetworks["p_fwe"] <= 0.05).all()
    assert "NBS found 2 subnetworks" in found.summary()
    assert len(found.plot(ax=Figure().subplots()).collections[0].get_offsets()) == 8


@pytest.mark.parametrize(
    ("options", "rest"),
    [({"adjust": "site"}, "time + site"), ({"within": True}, "time + participant_id")],
)
def test_t_is_that_of_least_squares_given_the_other_terms(options, rest):
    study = capreg.simulate(30, 4, n_visits=[2, 3], subject_scatter=1)
    table = study.table.assign(y=[np.arctanh(np.corrcoef(x.T)[0, 1]) for x in study.series])
    ours = nbs(study.cohort, study.table, "time", **options).matrix().loc[1, 2]
    assert ours == pytest.approx(smf.ols(f"y ~ {rest}", table).fit().tvalues["time"])


def test_every_contrast_points_the_way_of_its_estimate():
    study = capreg.simulate(40, 4)
    given = study.cohort, study.table, "age * sex"
    estimates = capreg.baselines.edgewise(*given, adjust="site").effects["estimate"]
    assert (nbs(*given, adjust="site").effects["t"] * estimates > 0).all()


def test_repeating_each_scan_adds_no_evidence():
    p_values = []
    for seed in range(30):
        study = capreg.simulate(30, 8, 50, effects=[], seed=seed)
        cohort = capreg.Cohort.from_series(list(study.series) * 4)
        table = pd.concat([study.table[["age"]].assign(who=range(30))] * 4, ignore_index=True)
        found = nbs(cohort, table, "age", cluster="who", n_permutations=39, n_jobs=1)
        p_values.append(found.effects["p_fwe"].min())
    assert np.mean(np.array(p_values) <= 0.05) < 0.15


def test_blocks_of_draws_change_nothing(planted, monkeypatch):
    options = {"threshold": 1.5, "n_permutations": 99}
    whole = nbs(*planted[1:], "group", **options).effects
    monkeypatch.setattr(subnetworks, "_BLOCK_ENTRIES", 500)
    pd.testing.assert_frame_equal(nbs(*planted[1:], "group", **options).effects, whole)


def test_without_edges_or_permutations_nothing_is_called_found(planted):
    empty = nbs(*planted[1:], "group", threshold=50)
    assert empty.subnetworks.empty
    assert "found no subnetwork" in empty.summary()
    assert "no family-wise correction" in nbs(*planted[1:], "group", n_permutations=0).summary()


@pytest.mark.parametrize("threshold", [0, np.nan, "3"])
def test_a_bad_threshold_is_refused(planted, threshold):
    with pytest.raises(capreg.InputError, match="threshold must be a positive number"):
        nbs(*planted[1:], "group", threshold=threshold)
