"""Covariate assisted SVD, against answers that are worked out another way."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from typer.testing import CliRunner

import capreg
from capreg.cli.app import app
from scripts.simulations.coupling import analyse, draw, passes


@pytest.fixture(scope="module")
def study():
    return draw(0, slope=0.1)


@pytest.fixture(scope="module")
def found(study):
    return analyse(*study[:2], n_components="auto", adjust="group")


def z_along(cohort, direction):
    halves = np.where(np.arange(18) < 10, [[1], [0]], [[0], [1]]) * direction
    small = halves @ cohort.covariances @ halves.T
    return np.arctanh(small[:, 0, 1] / np.sqrt(small[:, 0, 0] * small[:, 1, 1]))


def test_a_planted_coupling_is_found_once_and_measured(study, found):
    cohort, table, mixing = study
    direction = found.directions["C1"].to_numpy()
    assert list(passes(found)) == [True]
    assert "Caution" not in found.summary()
    for loadings in np.split(direction @ mixing, [10]):
        assert abs(loadings[0]) > 0.9 * np.linalg.norm(loadings)
    for regions, source in ((slice(10), 0), (slice(10, 18), 10)):
        pattern = found.patterns["C1"].to_numpy()[regions]
        assert abs(np.corrcoef(pattern, mixing[regions, source])[0, 1]) > 0.9
    z = z_along(cohort, direction)
    assert z.mean() > 0.4
    np.testing.assert_allclose(found.scores["C1"], z)
    ols = sm.OLS(z, sm.add_constant(table)).fit()
    np.testing.assert_allclose(found.coefficients["C1"], ols.params)
    effect = found.effects().iloc[0]
    assert 0.05 < effect["ci_low"] < 0.1 < effect["ci_high"] < 0.15
    assert "percent_change" not in effect


def test_a_falling_coupling_has_a_negative_effect():
    assert analyse(*draw(1, slope=-0.1)[:2]).effects()["ci_high"].item() < -0.05


def test_a_change_in_variance_is_not_one_in_coupling():
    assert sum(passes(analyse(*draw(seed, variance=0.5)[:2]))[0] for seed in range(5)) <= 1


def test_scans_that_are_short_in_one_group_are_cut():
    found = analyse(*draw(0, lengths=(30, 200))[:2], "group")
    assert set(found.study.n_samples) == {30}


def test_held_out_subjects_do_not_choose_the_sign_of_their_own_fold(study):
    cohort, table, _ = study
    problem = analyse(cohort, table).analysis.problem
    reported = problem.directions(problem.vectors(1))
    training = (np.arange(100) < 40)[None] * 1.0
    # The first subjects' x is reversed, so they must turn the reported v round.
    table = table.assign(x=np.where(training[0], -table["x"], table["x"]))
    problem = analyse(cohort, table).analysis.problem
    turned = problem.aligned(reported[None], training, reported)[0]
    np.testing.assert_allclose(problem.outcomes(turned), -problem.outcomes(reported))


def test_two_terms_reach_the_best_pair_and_later_pairs_are_uncorrelated():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    series = rng.normal(size=(80, 200, 6))
    series[..., 3] += 0.3 * table[["a"]].to_numpy() * series[..., 0]
    series[..., 4] += 0.15 * table[["b"]].to_numpy() * series[..., 1]
    cohort = capreg.Cohort.from_series(series)
    found = analyse(cohort, table, "a + b", ("1-3", "4-6"), n_components="auto")
    assert found.n_components == 2
    sizes = found.effects().pivot(index="component", columns="term", values="estimate").abs()
    np.testing.assert_allclose(sizes, [[0.29, 0], [0, 0.15]], atol=0.03)
    problem = found.analysis.problem
    for members in found.sets:
        first, second = found.directions.to_numpy().T * members
        assert first @ problem.bounded.mean @ second == pytest.approx(0, abs=1e-9)
    moments = (problem.batch.tested * problem.batch.weights)[0] @ problem.bounded.triangles

    def depth(vector):
        u, v = (x / np.linalg.norm(x) for x in np.split(vector, 2))
        return -np.square(moments @ np.outer(u, v).ravel()).sum()

    best = min(minimize(depth, rng.normal(size=6)).fun for _ in range(3))
    assert depth(problem.component(0).vector) == pytest.approx(best, rel=1e-3)


def test_units_order_and_other_regions_change_nothing(study, found):
    cohort, table, _ = study
    order, scales = np.random.default_rng(0).permutation(18), np.geomspace(1, 1000, 18)
    matrices = (cohort.covariances * np.outer(scales, scales))[:, order][:, :, order]
    matrices = np.pad(matrices, [(0, 0), (0, 1), (0, 1)])
    matrices[3:, -1, -1] = 1  # three subjects lack a region of neither set
    labels = [f"{'Cortex' if i < 10 else 'Cerebellum'}_{i}" for i in order] + ["CSF"]
    other = capreg.Cohort.from_covariances(matrices, 200, regions=labels)
    again = analyse(other, table, sets=("cortex*", "Cereb*"), adjust="group")
    np.testing.assert_allclose(again.scores, found.scores, atol=1e-6)
    np.testing.assert_allclose(again.transform(other), found.scores, atol=1e-6)


def test_singular_blocks_and_clusters():
    cohort, table, _ = draw(0, slope=0.4, lengths=(8, 8), n=200)
    found = analyse(cohort, table.assign(pair=np.arange(200) // 2), cluster="pair")
    assert found.analysis.units.count == 100
    assert passes(found)[0]
    assert found.effects()["ci_low"].item() > 0


def test_a_change_in_variance_is_no_coupling_in_singular_blocks():
    studies = (draw(seed, variance=1.5, lengths=(7, 7), n=300)[:2] for seed in range(10))
    assert sum(passes(analyse(*study, n_permutations=39))[0] for study in studies) <= 2


def test_a_saved_model_scores_and_replicates(study, found, tmp_path):
    model, new = capreg.load(found.save(tmp_path / "model.npz")), draw(0, slope=0.1, n=120)
    z = z_along(new[0], found.directions["C1"].to_numpy())
    np.testing.assert_allclose(model.transform(new[0])["C1"], z)
    ols = sm.OLS(z, sm.add_constant(new[1])).fit(cov_type="HC3")
    replicated = model.replicate(*new[:2]).iloc[0]
    assert replicated["estimate"] == pytest.approx(ols.params["x"])
    assert replicated["std_error"] == pytest.approx(ols.bse["x"])
    pd.testing.assert_frame_equal(model.effects(), found.effects())
    with pytest.raises(capreg.InputError, match="fitted on about 100"):
        model.replicate(*study[:2])
    with pytest.raises(capreg.InputError, match="no deviation"):
        model.deviations(*new[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sets": None}, "Name two sets"),
        ({"sets": [[1], [2], [3]]}, "two sets of regions"),
        ({"sets": ([0, 1], [2])}, "No region matches 0"),
        ({"sets": ({1, 2}, "3-19")}, "No region matches '3-19'"),
        ({"sets": ("1-5", "5-9")}, "both sets"),
        ({"sets": ([], [2])}, "at least one region"),
        ({"sets": ([1], "2-9"), "n_components": 2}, "only 1 dimension"),
        ({"n_components": "dfd"}, "for variances"),
        ({"method": "cap"}, "no option method"),
    ],
)
def test_bad_input_is_named(study, options, message):
    with pytest.raises(capreg.InputError, match=message):
        analyse(*study[:2], **options)


def test_the_commands_take_networks_and_name_no_subject_in_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, ids = np.random.default_rng(0), [f"sub-{i:03d}" for i in range(60)]
    table = pd.DataFrame({"participant_id": ids, "x": rng.normal(size=60)})
    for i, (name, x) in enumerate(table.to_numpy()):
        series = rng.normal(size=(100, 4))
        series[:, 2] += (0.5 + 0.3 * x) * series[:, 0]
        np.savetxt(f"{name}_{'old' if i < 40 else 'new'}.txt", series)
    table.loc[0, "x"] = np.nan
    table.to_csv("table.csv", index=False)
    atlas = {"name": ["<b>a</b>", "b", "c", "d"], "network": ["Left", "Left", "Right", "Right"]}
    pd.DataFrame(atlas).to_csv("atlas.csv", index=False)

    def run(line):
        result = CliRunner().invoke(app, line.split())
        assert result.exit_code == 0, result.output
        return result.output

    options = "--sets left --sets c,d --atlas atlas.csv --n-permutations 99 --n-jobs 1"
    output = run(f"svd *old.txt table.csv --formula x {options}")
    assert "coupling of the two sets changes with x" in output
    assert "sub-000" in output
    assert b"s\0\0\0u\0\0\0b\0\0\0-" not in (tmp_path / "results/model.npz").read_bytes()
    assert "<b>a" not in (tmp_path / "results/report.html").read_text("utf-8")
    assert list(pd.read_table("results/sets.tsv")["set"]) == [1, 1, 2, 2]
    assert output[:200] == run("svd --config results/config.toml --no-report --out again")[:200]
    assert "Fisher’s z" in run("apply results/model.npz *new.txt --table table.csv --no-report")
