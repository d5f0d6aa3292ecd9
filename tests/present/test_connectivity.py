import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from typer.testing import CliRunner

import capreg
from capreg.cli.app import app
from capreg.present.connectivity import connectivity, networks

ATLAS = pd.DataFrame({"name": [*"abcdefgh"], "network": [*"uuuvvvw", None]})


@pytest.fixture(scope="module")
def study():
    """A signal that the regions of the network u share grows with age."""
    shared = np.arange(8)[:, None] < 3
    lengths = np.random.default_rng(0).integers(80, 200, 80)
    mixing = np.hstack([shared, np.eye(8)])
    return capreg.simulate(80, 8, lengths, effects=["0.03 * (age - 50)"], mixing=mixing)


@pytest.fixture(scope="module")
def fit(study):
    options = {"adjust": "site", "n_components": 1, "n_permutations": 99, "method": "cap"}
    return capreg.fit(study.cohort, study.table, "age + sex", **options)


def test_the_overall_change_is_the_slope_of_each_correlation(study, fit):
    change = connectivity(fit, "age", atlas=ATLAS)
    table = study.table.assign(r=[np.corrcoef(x.T)[0, 4] for x in study.series])
    slope = smf.ols("r ~ age + sex + site", table).fit().params["age"]
    assert change.loc["a", "e"] == change.loc["e", "a"] == pytest.approx(slope)
    assert not np.diag(change).any()


def test_the_implied_change_is_that_of_scaling_the_components_signal(study, fit):
    pooled = np.average(fit.study.covariances, 0, study.cohort.n_samples)
    shift = 10 * fit.effects().set_index("term")["estimate"]["age"]
    direction = fit.directions["C1"].to_numpy()
    projector = np.outer(pooled @ direction, direction) / (direction @ pooled @ direction)
    gain = np.eye(8) + np.expm1(shift / 2) * projector
    before, after = (
        x / np.sqrt(np.outer(*[x.diagonal()] * 2)) for x in (pooled, gain @ pooled @ gain.T)
    )
    np.testing.assert_allclose(10 * connectivity(fit, "age", 1), after - before, atol=1e-10)


def test_networks_average_the_overall_change_and_find_the_planted_pair(fit):
    table, change = networks(fit, atlas=ATLAS), connectivity(fit, "age").to_numpy()
    found = table.query("p_fwe <= 0.05")[["network_1", "network_2", "term"]]
    assert found.to_numpy().tolist() == [["u", "u", "age"]]
    age = networks(fit, "age", ATLAS)
    pd.testing.assert_frame_equal(age, table.query("term == 'age'").reset_index(drop=True))
    assert list(age["network_1"] + age["network_2"]) == ["uu", "uv", "uw", "vv", "vw"]
    assert list(age["n_edges"]) == [3, 9, 3, 3, 3]
    means = [change[:3, :3].sum() / 6, change[:3, 3:6].mean()]
    np.testing.assert_allclose(age["estimate"][:2], means)


def test_the_plots_show_the_change_over_ten_years(fit):
    ax = capreg.plot.network_pairs(fit, atlas=ATLAS, ax=Figure().subplots())
    assert ax.collections[0].get_offsets().tolist() == [[0, 0]]
    ax = capreg.plot.connectivity(fit, "age", overall=True, atlas=ATLAS, ax=Figure().subplots())
    assert {label.get_text() for label in ax.get_yticklabels()[:3]} == set("abc")
    assert ax.child_axes[0].get_ylim()[1] == pytest.approx(
        10 * connectivity(fit, "age").max(axis=None)
    )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (connectivity, "Name a term. There are age; sex"),
        (lambda fit: connectivity(fit, "site"), "no term 'site'"),
        (lambda fit: connectivity(fit, "age", ["C2"]), "no component 'C2'"),
        (lambda fit: networks(fit, "age", ATLAS[["name"]]), "needs a column named network"),
    ],
)
def test_what_cannot_be_estimated_is_refused(fit, ask, message):
    with pytest.raises(capreg.InputError, match=message):
        ask(fit)


def test_the_command_writes_them_with_the_atlas_names(study, fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subject, series in zip(study.table["participant_id"], study.series, strict=True):
        np.save(subject, series)
    study.table.to_csv("table.csv", index=False)
    ATLAS.to_csv("atlas.csv", index=False)
    command = "fit sub-*.npy table.csv --formula age+sex --adjust site --atlas atlas.csv"
    done = CliRunner().invoke(app, f"{command} --n-permutations 99 --no-report --method cap")
    assert done.exit_code == 0, done.output

    def read(name):
        return pd.read_csv(f"results/{name}.tsv", sep="\t", index_col=0)

    for name, components in (("overall", None), ("C1", 1)):
        expected = connectivity(fit, "age", components, atlas=ATLAS)
        pd.testing.assert_frame_equal(read(f"connectivity_{name}_age"), expected, atol=1e-6)
    np.testing.assert_allclose(read("networks")["p_fwe"], networks(fit, atlas=ATLAS)["p_fwe"])
    third = read("regions").loc[3]
    assert list(third[:3]) == ["c", "u", pytest.approx(fit.patterns.loc[3, "C1"], abs=1e-4)]
