from inspect import signature

import nibabel
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import capreg
from capreg import plot
from capreg.present.partial import partial_scores
from capreg.present.plots.canvas import literal

EFFECT = "(0.01 + 0.02 * (sex == 'M')) * (age - 50) + 1.0 * (site == 'B')"


@pytest.fixture(scope="module")
def fit():
    study = capreg.simulate(150, 24, effects=[EFFECT])
    options = {"adjust": "site", "n_components": 2, "n_permutations": 39}
    return capreg.fit(study.cohort, study.table, "age * sex", **options)


@pytest.fixture
def ax():
    return Figure(figsize=(4.8, 4), layout="constrained").add_subplot()


@pytest.fixture(scope="module")
def atlas():
    places = np.random.default_rng(0).uniform(-50, 50, (24, 3))
    names = [f"a_rather_long_name_with_$_and_$_of_region_{i}" for i in range(24)]
    return pd.DataFrame(places, columns=list("xyz")).assign(name=names, network=list("abc") * 8)


def sign_of(fit, component):
    return np.sign(fit.patterns[component] @ fit.patterns[component].abs())


def mediated():
    study = capreg.simulate()
    table = study.table.assign(memory=np.random.default_rng(0).normal(size=100))
    return capreg.fit(study.cohort, table, "age", n_components=1).mediation("memory")


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"image", "trajectories"}))
def test_no_label_is_clipped(fit, atlas, ax, name):
    atlas = atlas.drop(columns="network") if name == "connectivity" else atlas
    options = {"atlas": atlas} if "atlas" in signature(getattr(plot, name)).parameters else {}
    given = {
        "forest": lambda: [fit.leave_out("site")],
        "mediation": lambda: [mediated()],
        "power": lambda: [fit.power()],
        "replication": lambda: [fit, fit.effects()],
    }.get(name, lambda: [fit])()
    assert getattr(plot, name)(*given, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    drawn = ax.figure.get_tightbbox()
    assert (drawn.min >= -0.02).all()
    assert (drawn.max <= ax.figure.get_size_inches() + 0.02).all()


def test_scores_show_each_groups_slope_without_the_site(fit, ax):
    women, women_line, _, men_line = plot.scores(fit, held_out=False, ax=ax).lines
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in (women_line, men_line)]
    np.testing.assert_allclose(slopes, fit.coefficients["C1"][["age", "age:sex[T.M]"]].cumsum())
    table = fit.study.table.query("sex == 'F'")
    by_site = pd.Series(women.get_ydata() - slopes[0] * table["age"]).groupby(
        table["site"].to_numpy()
    )
    assert np.ptp(by_site.mean()) < 0.15


def test_scores_are_held_out_unless_that_is_turned_off(fit, ax):
    points = plot.scores(fit, "sex", adjusted=False, ax=ax).lines[0].get_ydata()
    np.testing.assert_array_equal(points, fit.held_out_scores["C1"])
    assert "held out" in ax.get_ylabel()


def test_a_forest_draws_each_level_and_the_pooled_effect(fit, ax):
    table = fit.leave_out("site")
    levels, pooled = plot.forest(table, 2, "age:sex[T.M]", ax=ax).lines[:2]
    rows = table.query("component == 'C2' and term == 'age:sex[T.M]'")
    assert [*levels.get_xdata(), *pooled.get_xdata()] == list(rows["estimate"])
    assert ax.get_yticklabels()[-1].get_text() == "pooled (150)"


def test_an_interaction_that_is_not_shown_is_averaged_over(fit):
    line = partial_scores(fit, fit.scores["C1"].to_numpy(), {"age"})[1]
    assert np.polyfit(fit.study.table["age"], line, 1)[0] == pytest.approx(0.02, abs=0.004)


def test_effects_are_drawn_per_round_step(fit, ax):
    plot.effects(fit, 1, ax=ax)
    labels = [" ".join(label.get_text().split()) for label in ax.get_yticklabels()]
    drawn = dict(zip(labels, ax.lines[0].get_xdata(), strict=True))
    held_out = fit.effects(contrasts=fit.contrasts).query("component == 'C1'").set_index("term")
    for term, step in (("age where sex = M", 10), (held_out.index[-1], 1)):
        label = term.replace("age where", "age (per 10) where")
        assert drawn[label] == pytest.approx(step * held_out["estimate"][term])
    assert "sex[T.M]" not in drawn


def test_pattern_intervals_belong_to_their_regions(fit, ax):
    stability = fit.stability(20)
    plot.patterns(fit, "C2", stability=stability, top=5, ax=ax)
    regions = [int(label.get_text()) for label in ax.get_yticklabels()]
    assert set(regions) == set(fit.patterns["C2"].abs().nlargest(5).index)
    expected = stability.query("component == 'C2'").set_index("region").loc[regions]
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    limits = sign_of(fit, "C2") * expected[["ci_low", "ci_high"]]
    np.testing.assert_allclose(drawn, np.sort(limits))


def test_only_regions_that_pass_are_drawn(fit, atlas):
    stability = fit.stability(20).sample(frac=1, random_state=0)
    stability["p_fwe"] = np.where(stability["region"].isin([2, 5]), 0.05, 0.051)
    given = {"atlas": atlas, "stability": stability, "significant": True}
    passing = sorted(sign_of(fit, "C1") * fit.patterns.loc[[2, 5], "C1"])
    for draw in (plot.patterns, plot.networks):
        dots = draw(fit, ax=Figure().subplots(), **given).collections[-1]
        assert sorted(dots.get_offsets()[:, 0]) == passing
    discs = plot.brain(fit, ax=Figure().subplots(), **given).child_axes[-1].collections[0]
    assert set(discs.get_offsets()[:, 0]) == set(atlas["x"][[1, 4]])
    given["stability"] = stability.assign(p_fwe=1.0)
    assert "nothing has" in plot.patterns(fit, ax=Figure().subplots(), **given).get_xlabel()


@pytest.mark.parametrize(
    ("width", "inches", "rows"), [("one-column", 3.5, 2), ("two-column", 7.2, 1)]
)
def test_a_map_fills_the_width_of_a_journals_column(fit, atlas, width, inches, rows):
    ax = plot.brain(fit, atlas=atlas, width=width)
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    boxes = np.array([view.bbox.bounds for view in ax.child_axes[1:]]) / ax.figure.dpi
    assert ax.figure.get_figwidth() == inches
    assert boxes[:, 2].min() > 1.2
    assert len(set((boxes[:, 1] + boxes[:, 3] / 2).round(2))) == rows


def test_the_glass_brain_is_centred_and_puts_regions_in_their_places(fit, atlas, ax):
    bar, *_, from_above = plot.brain(fit, atlas=atlas, ax=ax).child_axes
    limit = fit.patterns["C1"].abs().max()
    assert bar.get_xlim() == pytest.approx((-limit, limit))
    strongest = atlas.iloc[fit.patterns["C1"].abs().argmax()]
    assert list(from_above.collections[0].get_offsets()[-1]) == [strongest["x"], strongest["y"]]


def test_an_image_gives_slices_and_volumes(fit, ax):
    voxels = np.arange(1, 25, dtype=np.int16).reshape(2, 3, 4).repeat(3, 0).repeat(2, 1)
    atlas = nibabel.Nifti1Image(voxels, np.diag([8.0, 8, 8, 1]))
    plot.brain(fit, atlas=atlas, weights=True, ax=ax)
    assert [len(view.images) for view in ax.child_axes[1:]] == [1] * 4
    np.testing.assert_allclose(plot.image(fit, atlas).dataobj[0, 0, 1], fit.patterns.loc[2], 1e-6)


def test_trajectories_join_each_subjects_visits(ax):
    study = capreg.simulate(20, 4, n_visits=3, effects=["0.3 * time"], subject_scatter=0.5)
    fit = capreg.fit(study.cohort, study.table, "time", within=True, n_components=1)
    paths = plot.trajectories(fit, ax=ax).collections[0].get_segments()
    expected = {tuple(scores) for _, scores in fit.held_out_scores["C1"].groupby("subject")}
    assert {tuple(path[:, 1]) for path in paths} == expected


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: plot.null(fit, 3), "no component 3"),
        (lambda fit: plot.scores(fit, "iq"), "does not use 'iq'"),
        (lambda fit: plot.scores(fit, "sex", by="age"), "must be a factor"),
        (lambda fit: plot.connectivity(fit, "iq"), "no term 'iq'"),
        (lambda fit: plot.brain(fit, atlas=None), "needs an atlas"),
        (lambda fit: plot.brain(fit, atlas=np.zeros((24, 3)), view="slices"), "needs a NIfTI"),
        (lambda fit: plot.patterns(fit, width="wide"), "width must be 'one-column'"),
        (lambda fit: plot.patterns(fit, significant=True), "needs stability=fit.stability"),
        (lambda fit: plot.patterns(fit, significant=True, weights=True), "cannot go with weights"),
        (lambda fit: plot.connectome(fit, atlas=None), "needs a NIfTI atlas"),
        (lambda fit: plot.connectivity(fit, "age", 1, overall=True), "involves no component"),
        (plot.trajectories, "two or more scans"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(fit, draw, message):
    with pytest.raises(capreg.InputError, match=message):
        draw(fit)


@pytest.mark.parametrize("width", range(8, 26))
def test_a_label_keeps_a_level_beside_its_factor(width):
    assert "sex = F" in literal("age (per 10) for sex = F", width, 5)
    assert "M vs F" in literal("age (per 10) × sex M vs F", width, 5)


def test_plots_say_that_a_component_failed(fit, ax):
    assert "C2 did not pass" in plot.effects(fit, "C2").get_legend().get_title().get_text()
    assert "C2 did not pass" in plot.curve(fit, "age", "C2").get_legend().get_title().get_text()
    assert not plot.effects(fit, "C1").get_legend().get_title().get_text()
    rows = {"level": ["A", "B"], "ci_low": 0.1, "ci_high": 0.3, "p_value": [0.01, 0.4]}
    table = pd.DataFrame(rows).assign(component="C1", term="age", estimate=0.2, n_scans=50)
    assert [(x.get_text(), x.xy[1]) for x in plot.forest(table, ax=ax).texts] == [
        ("fails the test", 1)
    ]
    pyplot.close("all")


def test_trajectories_over_visit_numbers_can_be_split(ax):
    study = capreg.simulate(20, 3, n_visits=2)
    fit = capreg.fit(study.cohort, study.table, "sex", n_components=1, n_permutations=0)
    legend = plot.trajectories(fit, by="sex", ax=ax).get_legend()
    assert [x.get_text() for x in legend.texts] == ["sex = F", "sex = M"]
