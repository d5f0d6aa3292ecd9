from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.figure import Figure
from typer.testing import CliRunner
from voxel_study import planted, write_volumes

import capreg
from capreg.cli.app import app
from capreg.present.comparison import Comparison
from capreg.present.connectivity import networks


@pytest.fixture(scope="module")
def study():
    return capreg.simulate(80, 6, effects=["0.04 * age"], seed=1)


def test_a_comparison_is_the_baselines_on_the_study_of_the_fit(study):
    given = study.cohort, study.table, "age + sex"
    options = {"adjust": "site", "n_permutations": 199, "seed": 3}
    comparison = Comparison.of(capreg.fit(*given, shrinkage=0.1, **options))
    for name in ("pca", "common_pca", "edgewise"):
        alone = getattr(capreg.baselines, name)(*given, **options)
        pd.testing.assert_frame_equal(comparison.tables[name], alone.effects)
    found = comparison.overview.set_index(["method", "term"])["found_fwe"]
    assert (found["PCA", "age"], found["PCA", "sex[T.M]"]) == (1, 0)
    assert found["Edgewise"].sum() == (alone.effects["p_fwe"] <= 0.05).sum() > 0
    assert "Common PCA found an effect in 1 of 6" in comparison.summary()


def test_main_effects_that_add_are_not_taken_for_an_interaction():
    effect = "0.05 * (age - 50) + 2 * (sex == 'M')"
    mixing = np.tri(6)
    study = capreg.simulate(300, 6, 400, effects=[effect], mixing=mixing, scatter=0.05)
    given, options = (study.cohort, study.table, "age * sex"), {"adjust": "age + sex"}
    fit = capreg.fit(*given, n_components=1, **options)
    for name, baseline in Comparison.of(fit).baselines.items():
        alone = getattr(capreg.baselines, name)(*given, **options)
        pd.testing.assert_frame_equal(baseline.effects, alone.effects)
        assert alone.effects["p_fwe"].min() > 0.05
    assert networks(fit, atlas=pd.DataFrame({"network": [*"uuuvvv"]}))["p_fwe"].min() > 0.05
    literal = capreg.baselines.pca(*given, adjust_model="literal", **options)
    assert literal.effects["p_fwe"].min() <= 0.05


def test_the_plot_shows_every_edge_and_marks_the_significant(study):
    edges = capreg.baselines.edgewise(study.cohort, study.table, "sex + age")
    ax = Figure().subplots()
    assert edges.plot("age", ax) is ax
    rows = edges.effects.query("term == 'age'")
    shown = ax.images[0].get_array()[rows["region_2"] - 1, rows["region_1"] - 1]
    t = (rows["estimate"] / rows["std_error"]).to_numpy()
    np.testing.assert_allclose(shown, colormaps["RdBu_r"](0.5 + t / (2 * np.abs(t).max())))
    marked = rows.query("p_fwe <= 0.05")[["region_2", "region_1"]]
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), marked)


def test_labels_stay_text(study):
    cohort = capreg.Cohort.from_series(study.series, regions=[rf"$\bad{{{j}$" for j in range(6)])
    ax = capreg.baselines.edgewise(cohort, study.table, "sex").plot(ax=Figure().subplots())
    ax.figure.savefig(BytesIO())
    assert ax.get_xticklabels()[0].get_text() == r"\$\bad{0\$"


def test_compare_adds_to_the_summary_the_tables_and_the_report(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subject, series in zip(study.table["participant_id"], study.series, strict=True):
        np.save(subject, series)
    study.table.to_csv("table.csv", index=False)
    done = CliRunner().invoke(app, "fit sub-*.npy table.csv --formula age --compare")
    assert "PCA found an effect in 1 of 6 components" in done.output
    expected = capreg.baselines.edgewise(study.cohort, study.table, "age").effects
    pd.testing.assert_frame_equal(pd.read_csv("results/edgewise.tsv", sep="\t"), expected)
    assert "Edgewise found an effect" in (tmp_path / "results/report.html").read_text("utf-8")
    assert "NBS found 1 subnetwork" in done.output
    edges, whole = (pd.read_csv(f"results/{x}.tsv", sep="\t") for x in ("nbs", "nbs_subnetworks"))
    assert len(edges) == whole["n_edges"].sum() > 0
    assert (tmp_path / "results/figures/edges_1.svg").exists()


def test_streamed_series_have_components_but_no_edges(tmp_path):
    study = planted()
    pattern, mask = write_volumes(study.series, tmp_path)
    streamed, held = capreg.read(pattern, mask=mask), capreg.Cohort.from_series(study.series)
    ours, expected = (capreg.baselines.pca(x, study.table, "x", rank=4) for x in (streamed, held))
    np.testing.assert_allclose(ours.directions, expected.directions, atol=1e-4)
    np.testing.assert_allclose(ours.explained, expected.explained, 1e-4)
    with pytest.raises(capreg.InputError, match="full matrix"):
        capreg.baselines.edgewise(streamed, study.table, "x")
