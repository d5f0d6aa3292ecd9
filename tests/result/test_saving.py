import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import capreg

VERSION_1 = Path(__file__).with_name("model_v1.npz")


@pytest.fixture(scope="module")
def study():
    return capreg.simulate(80, 5, effects=["0.02 * age"])


@pytest.fixture(scope="module")
def fit(study):
    options = {"adjust": "site", "standardize": "trace", "n_permutations": 99}
    return capreg.fit(study.cohort, study.table, "cr(age, df=3) + sex", **options)


@pytest.fixture
def path(fit, tmp_path):
    return fit.save(tmp_path / "model.npz")


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").item())
    change(header, arrays)
    np.savez(path, header=json.dumps(header), **arrays)


def test_a_loaded_model_opens_whole(fit, study, path):
    model = capreg.load(path)
    for name in ("directions", "patterns", "coefficients", "objective", "dfd", "converged"):
        assert getattr(model, name).equals(getattr(fit, name))
    assert_frame_equal(model.test(), fit.test())
    assert_frame_equal(model.effects(), fit.effects())
    assert fit.summary().split("\n\n")[:-1] == model.summary().split("\n\n")[:-1]
    assert_frame_equal(model.predict(study.table[:3]), fit.predict(study.table)[:3])
    assert_frame_equal(model.overall(), fit.overall())
    new = capreg.simulate(80, 5, seed=1)
    for method in ("deviations", "replicate"):
        ours, theirs = (getattr(x, method)(new.cohort, new.table) for x in (model, fit))
        assert_frame_equal(ours, theirs)
    assert model.save(path.with_name("again")).read_bytes() == path.read_bytes()


def test_a_new_process_gives_the_same_scores(fit, study, path):
    np.save(path.with_name("new.npy"), study.cohort.covariances)
    code = (
        "import capreg, numpy as np; cohort = capreg.Cohort.from_covariances(np.load('new.npy'));"
        "np.save('scores.npy', capreg.load('model.npz').transform(cohort))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=path.parent, check=True)
    np.testing.assert_allclose(np.load(path.with_name("scores.npy")), fit.scores, rtol=1e-12)


def test_the_file_names_no_subject(study, tmp_path):
    matrices = study.cohort.covariances.copy()
    matrices[4, 0, 0] *= 300
    table = study.table.assign(age=study.table["age"].mask(study.table.index == 7))
    fit = capreg.fit(
        replace(study.cohort, covariances=matrices), table, "age", method="cap", n_permutations=19
    )
    assert "sub-005 decides" in fit.summary()
    assert "sub-008" in fit.summary()
    with np.load(fit.save(tmp_path / "model.npz")) as archive:
        assert "sub-0" not in archive["header"].item()
        assert "Dropped 1 subject" in archive["header"].item()
        assert all(
            max(array.shape, default=0) <= 5 for name, array in archive.items() if name != "marks"
        )
        assert archive["marks"].max() < 0.1


def test_what_needs_the_subjects_is_refused(study, path):
    model = capreg.load(path)
    asks = [lambda: model.scores, lambda: model.report(), lambda: model.test(seed=1)]
    for ask in [*asks, lambda: capreg.plot.scores(model)]:
        with pytest.raises(capreg.InputError, match="training data"):
            ask()
    capreg.fit(study.cohort, study.table, "age", n_components=1, n_permutations=0).save(path)
    with pytest.raises(capreg.InputError, match="no such result"):
        capreg.load(path).effects()


@pytest.mark.parametrize(
    ("column", "term"),
    [("participant_id", "participant_id"), ("family", "C(family)"), ("kin", "kin")],
)
def test_the_file_names_no_one_who_was_adjusted_for(column, term, tmp_path):
    study = capreg.simulate(24, 4, n_visits=3, family_size=2)
    table = study.table.rename(columns={"family": "kin"}) if column == "kin" else study.table
    cluster = "kin" if column == "kin" else None
    fit = capreg.fit(study.cohort, table, "time", adjust=term, cluster=cluster, n_permutations=19)
    with np.load(fit.save(tmp_path / "model.npz")) as archive:
        assert not any(name in archive["header"].item() for name in set(table[column]))
    model = capreg.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(model.coefficients, fit.coefficients)


@pytest.mark.parametrize(("n_shared", "counted"), [(80, "80"), (5, "[4-7]")])
def test_a_replication_refuses_training_scans_under_any_id(study, path, n_shared, counted):
    new = capreg.simulate(80, 5, seed=1)
    series = [x.astype(np.float32) for x in study.series[:n_shared]] + new.series[n_shared:]
    cohort = capreg.Cohort.from_series(series)
    with pytest.raises(capreg.InputError, match=rf"fitted on about {counted} of these 80"):
        capreg.load(path).replicate(cohort, new.table)


def test_version_1_still_reads():
    """The file is the `fit` fixture's, as the first release saved it."""
    model = capreg.load(VERSION_1)
    with np.load(VERSION_1) as archive:
        direction = archive["directions"][0]
    matrix = np.diag([1.0, 2, 3, 4, 5])
    scores = model.transform(capreg.Cohort.from_covariances([matrix]))
    assert scores.iloc[0, 0] == pytest.approx(np.log(direction @ matrix @ direction / 15))
    rows = {"age": [30, 70], "sex": ["F", "M"], "site": ["B", "A"]}
    np.testing.assert_allclose(model.predict(rows)["C1"], [-2.46749, -1.8359], atol=1e-4)
    assert model.test()["p_value"].iloc[0] == 0.01


def test_a_model_of_version_2_opens_whole():
    model = capreg.load(VERSION_1.with_name("model_v2.npz"))
    rows = {"age": [30, 70], "sex": ["F", "M"], "site": ["B", "A"]}
    np.testing.assert_allclose(model.predict(rows)["C1"], [0.572669, 1.238181], atol=1e-5)
    assert list(model.overall()["p_value"]) == [0.01, 0.01, 0.38]


def test_a_cut_or_foreign_file_is_refused(path):
    content = path.read_bytes()
    for size in (0, 3, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:size])
        with pytest.raises(capreg.InputError, match="truncated"):
            capreg.load(path)
    path.write_bytes(content[:2000] + b"?" + content[2001:])
    with pytest.raises(capreg.InputError, match="damaged"):
        capreg.load(path)
    np.savez(path, x=[1])
    with pytest.raises(capreg.InputError, match="not a capreg model"):
        capreg.load(path)
    with pytest.raises(capreg.InputError, match="No such file"):
        capreg.load(path.with_name("absent.npz"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda header, _: header.update(version=3), "version 3.*newer capreg"),
        (lambda header, _: header["design"].update(tested=[[["print(age)", 1]]]), "cannot use"),
        (lambda header, _: header["design"]["terms"].append("cr(age, df=3)[4]"), "damaged"),
        (lambda _, arrays: arrays.update(patterns=np.ones((1, 2))), "patterns should be"),
        (lambda _, arrays: arrays.update(dfd=np.array([{}])), "allow_pickle=False"),
    ],
)
def test_an_altered_file_is_refused_with_the_reason(path, change, reason):
    rewrite(path, change)
    with pytest.raises(capreg.InputError, match=reason):
        capreg.load(path)


@pytest.mark.parametrize(("n_regions", "slope"), [(10, 0.02), (60, 0.02), (60, 0)])
def test_deviations_are_standard_in_new_subjects(n_regions, slope):
    shared = {"n_regions": n_regions, "n_samples": 100, "effects": [f"{slope} * age"]}
    moments = []
    for seed in range(30):
        old, new = (capreg.simulate(100, seed=x, **shared) for x in (seed, 99 + seed))
        fit = capreg.fit(old.cohort, old.table, "age", n_components=2, n_permutations=39, n_jobs=1)
        z = fit.deviations(new.cohort, new.table)
        moments.append([z.mean(), z.std(), z.corrwith(new.table["age"].set_axis(z.index))])
    np.testing.assert_allclose(np.mean(moments, axis=0).T, [[0, 1, 0]] * 2, atol=0.16)


def test_deviations_join_by_id_and_leave_gaps(fit, study):
    table = study.table.assign(age=study.table["age"].mask(study.table.index == 2))
    expected = fit.deviations(study.cohort, study.table)
    expected.iloc[2] = np.nan
    assert_frame_equal(fit.deviations(study.cohort, table[::-1]), expected)
    with pytest.raises(capreg.InputError, match="has not seen: Z"):
        fit.deviations(study.cohort, table.assign(site="Z"))


def test_a_subject_without_a_region_costs_no_other_its_score(fit, study):
    matrices = study.cohort.covariances.copy()
    matrices[1, 0] = matrices[1, :, 0] = 0
    scores = fit.transform(replace(study.cohort, covariances=matrices)).to_numpy()
    assert np.isnan(scores[1]).all()
    np.testing.assert_allclose(scores[2:], fit.scores[2:])


def test_a_small_sample_saves_without_deviations(tmp_path):
    small = capreg.simulate(12, 3)
    model = capreg.load(capreg.fit(small.cohort, small.table, "age").save(tmp_path / "model"))
    assert isinstance(model.test(), pd.DataFrame)
    with pytest.raises(capreg.InputError, match="large enough to split"):
        model.deviations(small.cohort, small.table)


@pytest.fixture(scope="module")
def unscaled(study):
    return capreg.fit(study.cohort, study.table, "age", n_components=2, n_permutations=19)


def rescaled(study, factors):
    factors = np.broadcast_to(factors, len(study.table))
    return replace(study.cohort, covariances=study.cohort.covariances * factors[:, None, None])


@pytest.mark.parametrize("factor", [1e4, 100, 0.01])
def test_deviations_refuse_other_units(unscaled, fit, factor, tmp_path):
    new, model = capreg.simulate(40, 5, seed=1), capreg.load(unscaled.save(tmp_path / "model"))
    cohort = rescaled(new, factor)
    with pytest.raises(capreg.InputError, match=r"the new scans is about .* other units"):
        model.deviations(cohort, new.table)
    for ask in (model.replicate, fit.deviations):
        assert_frame_equal(ask(cohort, new.table), ask(new.cohort, new.table))


def test_deviations_name_a_scan_in_other_units(unscaled):
    new = capreg.simulate(40, 5, seed=1)
    cohort = rescaled(new, np.where(new.table.index == 2, 1e4, 1))
    with pytest.raises(capreg.InputError, match=r"sub-003 is about .* other units"):
        unscaled.deviations(cohort, new.table)
    others = unscaled.deviations(cohort, new.table, where="participant_id != 'sub-003'")
    assert len(others) == 39


def test_an_unusual_patient_and_a_new_site_have_deviations(unscaled):
    new = capreg.simulate(40, 5, seed=1)
    for cohort in (rescaled(new, 100)[:1], rescaled(new, 8)):
        assert (unscaled.deviations(cohort, new.table) > 3).all(axis=None)
