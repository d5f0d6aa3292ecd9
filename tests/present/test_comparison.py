from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import capreg
from capreg.present.comparison import Comparison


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
    assert [ax.get_title() for ax in comparison.figure().axes[::2]] == ["age", "sex[T.M]"]


def test_the_plot_shows_every_edge_and_marks_the_significant(study):
    edges = capreg.baselines.edgewise(study.cohort, study.table, "sex + age")
    ax = Figure().subplots()
    assert edges.plot("age", ax) is ax
    rows = edges.effects.query("term == 'age'")
    shown = ax.images[0].get_array()[rows["region_2"] - 1, rows["region_1"] - 1]
    np.testing.assert_allclose(shown, rows["estimate"] / rows["std_error"])
    marked = rows.query("p_fwe <= 0.05")[["region_2", "region_1"]]
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), marked)


def test_labels_stay_text(study):
    cohort = capreg.Cohort.from_series(study.series, regions=[rf"$\bad{{{j}$" for j in range(6)])
    ax = capreg.baselines.edgewise(cohort, study.table, "sex").plot(ax=Figure().subplots())
    ax.figure.savefig(BytesIO())
    assert ax.get_xticklabels()[0].get_text() == r"$\bad{0$"
