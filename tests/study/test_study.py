import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import prepare

import capreg
from capreg import Cohort, InputError
from capreg.cohort.placing import place


def test_a_missing_value_drops_the_subject_only_if_it_is_used(sample):
    sample.table.loc[2, "age"] = np.nan
    sample.table.loc[5, "site"] = None
    study = prepare(sample.cohort, sample.table, "age + sex")
    assert study.excluded.to_numpy().tolist() == [["subject", "sub-03", "no value for age"]]
    assert_allclose(study.covariances, np.delete(sample.covariances, 2, axis=0))


@pytest.mark.parametrize("cell", [-9999, -999, "-999.0", 999, "unknown", "12 y", np.inf])
def test_codes_and_stray_words_are_named(sample, cell):
    table = sample.table.astype({"age": object})
    table.loc[4, "age"] = cell
    with pytest.raises(InputError, match=r"'age' has .* for sub-05.*--na-values"):
        prepare(sample.cohort, table, "age")
    assert len(prepare(sample.cohort, table, "age", na_values=[cell]).subjects) == 23


def test_a_code_in_an_array_is_named(sample):
    ages = sample.table["age"].to_numpy().copy()
    ages[3] = -9999
    with pytest.raises(InputError, match="--na-values=-9999"):
        prepare(Cohort.from_series(sample.series), ages)


def test_999_among_its_like_is_a_value(sample):
    table = sample.table.assign(volume=np.linspace(769, 999, 24))
    assert prepare(sample.cohort, table, "volume").design.tested[-1] == 999


def test_ages_with_units_are_not_a_factor(sample):
    table = sample.table.assign(age=[f"{8 + i % 12} years" for i in range(24)])
    with pytest.raises(InputError, match="Remove any units"):
        prepare(sample.cohort, table, "age")


@pytest.mark.parametrize("name", ["Site", "DX", "SITE_ID", "scannerType"])
def test_integer_categories_need_a_choice(sample, name):
    table = sample.table.assign(**{name: [1, 2, 7] * 8}).drop(columns="site")
    with pytest.raises(InputError, match=rf"C\({name}\).*I\({name}\)"):
        prepare(sample.cohort, table, "age", adjust=name)
    terms = prepare(sample.cohort, table, f"C({name})").design.terms
    assert terms == (f"C({name})[T.2]", f"C({name})[T.7]")
    assert prepare(sample.cohort, table, f"I({name})").design.terms == (f"I({name})",)


def test_misspelt_and_awkward_names(sample):
    table = sample.table.assign(**{"Full IQ": np.arange(24.0), "age-months": np.arange(24.0)})
    for formula, advice in {
        "agee": "Did you mean 'age'",
        "FullIQ": "`Full IQ`",
        "Full IQ": "`Full IQ`",
        "age-months": "`age-months`",
        "y ~ age": "only the covariates",
        "age +* sex)": "Cannot understand",
    }.items():
        with pytest.raises(InputError, match=advice):
            prepare(sample.cohort, table, formula)
    design = prepare(sample.cohort, table, "AGE + log(`Full IQ` + 1)").design
    assert_allclose(design.tested, np.c_[table["age"], np.log1p(np.arange(24))])


def test_levels_ignore_case_and_padding(sample):
    table = sample.table.copy()
    table.loc[:3, "sex"] = ["f", " M", "F ", "m"]
    design = prepare(sample.cohort, table, "sex").design
    assert design.terms == ("sex[T.M]",)
    assert_array_equal(design.tested[:, 0], [0, 1] * 12)


def test_a_categorical_keeps_its_order_and_its_values(sample):
    table = sample.table.assign(dose=pd.Categorical([1, 2, 3] * 8, [3, 2, 1, 9])).drop(
        columns="site"
    )
    assert prepare(sample.cohort, table, "dose").design.terms == ("dose[T.2]", "dose[T.1]")
    design = prepare(sample.cohort, table, "C(dose, contr.treatment(2))").design
    assert_array_equal(design.tested[:3], [[0, 1], [0, 0], [1, 0]])


def test_without_a_formula_every_other_column_is_tested(sample):
    design = prepare(sample.cohort, sample.table, adjust="site").design
    assert design.terms == ("age", "sex[T.M]")


def spoil(sample):
    sample.series[0][:, 1] = sample.series[1][:, 1] = 0
    sample.series[2][:, 4] = np.nan
    return sample.cohort


@pytest.mark.parametrize(
    ("missing", "subjects", "regions"),
    [(None, [2], [1]), ("drop-subjects", [0, 1, 2], []), ("drop-regions", [], [1, 4])],
)
def test_unusable_regions(sample, missing, subjects, regions):
    expected = np.delete(sample.covariances, subjects, 0)
    expected = np.delete(np.delete(expected, regions, 1), regions, 2)
    study = prepare(spoil(sample), sample.table, "age", missing=missing)
    assert_allclose(study.covariances, expected)
    names = [str(j + 1) for j in regions] + [sample.ids[i] for i in subjects]
    assert list(study.excluded["name"]) == names


def test_unusable_regions_can_be_an_error(sample):
    with pytest.raises(InputError, match=r"2 of 6 regions \(2, 5\).*sub-03"):
        prepare(spoil(sample), sample.table, "age", missing="error")


def test_losing_over_a_fifth_is_refused(sample):
    sample.series[3][:, 4] = 0
    with pytest.raises(InputError, match="drop-regions"):
        prepare(spoil(sample), sample.table, "age")


def test_mixed_scales(sample):
    sample.series[6] *= 100
    with pytest.raises(InputError, match=r"sub-07.*\"correlation\".*\"trace\".*\"none\""):
        prepare(sample.cohort, sample.table, "age")
    matrix = sample.covariances[6]
    for standardize, expected in {
        "none": matrix,
        "trace": matrix / matrix.trace(),
        "correlation": np.corrcoef(sample.series[6].T),
    }.items():
        study = prepare(sample.cohort, sample.table, "age", standardize=standardize)
        assert_allclose(study.covariances[6], expected)


def test_nothing_is_copied_when_nothing_changes(sample):
    cohort = sample.cohort
    assert prepare(cohort, sample.table[::-1], "age").covariances is cohort.covariances


def test_an_array_gives_what_its_frame_gives(sample):
    array = np.c_[sample.table["age"], [0, 1] * 12]
    cohort = Cohort.from_series(sample.series)
    plain = prepare(cohort, array)
    framed = prepare(cohort, pd.DataFrame(array, columns=["x1", "x2"]), "x1 + x2")
    assert plain.describe() == framed.describe()
    assert_array_equal(plain.design.tested, array)
    pd.testing.assert_frame_equal(plain.table, framed.table)
    array[0, 0] = np.nan
    assert len(prepare(cohort, array).subjects) == 23


@pytest.mark.parametrize(
    ("unit", "scale", "shift"), [(1e-13, 365.25, 0), (1e6, 1e-9, 0), (1, 1, 2000)]
)
def test_units_do_not_change_the_fit(sample, unit, scale, shift):
    table = sample.table.assign(motion=np.random.default_rng(0).lognormal(size=24))
    expected = capreg.fit(sample.cohort, table, "age", adjust="motion", n_components=1)
    table[["age", "motion"]] = table[["age", "motion"]] * scale + shift
    sample.series = [x * unit for x in sample.series]
    found = capreg.fit(sample.cohort, table, "age", adjust="motion", n_components=1)
    assert_allclose(found.directions, expected.directions, atol=1e-6)
    assert_allclose(found.coefficients.loc["age"] * scale, expected.coefficients.loc["age"], 1e-6)


def align(cohort, regions, standardize, all_regions=None):
    places = place(cohort, pd.Index(regions), pd.Index(all_regions or regions), None)
    return cohort.project(places, np.eye(len(regions)), standardize).covariances


def test_new_subjects_are_aligned_by_label_or_position(sample):
    expected = np.array([np.corrcoef(np.delete(x, 1, axis=1).T) for x in sample.series])
    unlabelled = sample.cohort
    turned = Cohort.from_series([x[:, ::-1] for x in sample.series], regions=sample.regions[::-1])
    kept = [name for name in sample.regions if name != "Pons"]
    assert_allclose(align(turned, kept, "correlation"), expected)
    assert_allclose(align(unlabelled, kept, "correlation", sample.regions), expected)
    assert_allclose(align(unlabelled, [1, 3, 4, 5, 6], "correlation", range(1, 7)), expected)
    with pytest.raises(InputError, match="'Amygdala'"):
        align(turned, [*kept, "Amygdala"], None)
    with pytest.raises(InputError, match="have 6 regions"):
        align(unlabelled, kept, None)


def test_a_new_subject_without_a_region_gets_zeros(sample):
    cohort = spoil(sample)
    lacking = ~align(cohort, range(1, 7), None).any(axis=(1, 2))
    assert list(np.flatnonzero(lacking)) == [0, 1, 2]
    assert np.isfinite(cohort.covariances).all()


def test_a_replication_keeps_the_tested_encoding_and_refits_the_rest(sample):
    trained = prepare(sample.cohort, sample.table, "scale(age) + sex", adjust="site")
    table = sample.table.assign(age=sample.table["age"] + 5, site=["east"] * 10 + ["far"] * 14)
    table["sex"] = pd.Categorical(table["sex"], ["M", "F"])
    study = prepare(
        spoil(sample),
        table,
        encoder=trained.design.encoder,
        missing="drop-subjects",
    )
    shift = [5 / sample.table["age"].std(), 0]
    assert_allclose(study.design.tested, trained.design.tested[3:] + shift)
    assert study.design.adjusted_terms == ("site[T.far]",)
    single = prepare(sample.cohort, table.assign(site="east"), encoder=trained.design.encoder)
    assert single.design.adjusted.shape[1] == 0
