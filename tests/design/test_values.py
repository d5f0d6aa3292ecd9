"""Cells that do not mean what they say are asked about, and ordinary ones are not."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from studies import prepare

from capreg import InputError, fit
from capreg.design.cleaner import Cleaner
from capreg.design.table import load_table

RANDOM = np.random.default_rng(0)
AGES = RANDOM.integers(20, 70, 60)
SEXES = ["F", "M"] * 30


def clean(values, na_values=None):
    names = [f"sub-{i + 1}" for i in range(len(values))]
    return Cleaner(pd.DataFrame({"x": values}), names, na_values).column("x")


def advice(values):
    """The lists that the refusal offers for --na-values."""
    with pytest.raises(InputError, match="Column 'x' has") as caught:
        clean(values)
    offers = re.findall(r"--na-values=([^ )]+?)\.?(?:\)|$)", str(caught.value))
    return [shlex.split(offer)[0].split(",") for offer in offers]


@pytest.mark.parametrize(
    ("odd", "rest"),
    [
        ([-1, -3, -1], AGES[:27]),
        ([-1], AGES),
        ([-9] * 8, [0, 1] * 30),
        ([-1] * 20 + [-3] * 15, RANDOM.integers(0, 8, 400)),
        ([-1, -1], RANDOM.lognormal(size=60)),
        ([-999], AGES),
        ([450], AGES[:29]),
        ([540, 612], AGES),
        ([1.5], RANDOM.uniform(1.4e6, 1.6e6, 60)),
        ([1e4], RANDOM.normal(size=60)),
        ([-1] * 3, RANDOM.poisson(3, 100)),
        ([-1] * 12, RANDOM.poisson(1, 100)),
        ([-1], [0] * 12 + [1, 1, 1, 2, 2, 4]),
        ([-1] * 3, [0, 1] * 30),
        ([-9], np.arange(60) % 25),
        ([99] * 5, np.arange(60) % 11),
        ([77, 99], [1, 2] * 30),
    ],
)
def test_a_doubtful_number_can_be_dropped_or_kept_as_the_message_says(odd, rest):
    values = np.r_[odd, rest]
    drop, keep = advice(values)
    np.testing.assert_array_equal(clean(values, drop), np.r_[np.full(len(odd), np.nan), rest])
    np.testing.assert_array_equal(clean(values, keep), values)


def test_a_wild_value_is_blamed_on_the_table(sample):
    sample.table.loc[4, "age"] = 2150
    with pytest.raises(InputError, match=r"'age' has '2150' for sub-05, among numbers from 8"):
        prepare(sample.cohort, sample.table, "age")


@pytest.mark.parametrize("na_values", ["age:-1", {"Age": [-1, -3]}])
def test_a_code_of_one_column_is_a_value_in_another(sample, na_values):
    table = sample.table.assign(change=np.arange(24) % 5 - 2)
    table.loc[0, "age"] = -1
    study = prepare(sample.cohort, table, "age + change", na_values=na_values)
    assert study.excluded["name"].tolist() == ["sub-01"]


def test_new_rows_are_checked_too(sample):
    encoder = prepare(sample.cohort, sample.table, "age").design.encoder
    with pytest.raises(InputError, match="age:-1"):
        encoder.encode({"age": [-1, *AGES]})


ORDINARY = {
    "normal": lambda random, n: random.normal(50, 10, n),
    "log-normal": lambda random, n: random.lognormal(size=n),
    "t": lambda random, n: random.standard_t(3, n),
    "counts": lambda random, n: random.poisson(random.choice([0.2, 3, 30]), n),
    "overdispersed": lambda random, n: random.negative_binomial(0.5, 0.1, n),
    "centred": lambda random, n: random.poisson(3, n) - 3,
    "change": lambda random, n: random.normal(4, 4, n).round(),
    "effects coding": lambda random, n: random.choice([-1, 1], n, p=[0.15, 0.85]),
    "scale without zero": lambda random, n: np.r_[3, -3, random.choice([-1, 1, 2, 3], n)],
    "scale about zero": lambda random, n: np.resize([-1, 0, 0, 1], n),
    "one length": lambda random, n: np.full(n, 99),
    "months": lambda random, n: np.resize([-1, 0, 3, 6, 12, 24], n),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_covariates_raise_no_doubt(kind):
    random = np.random.default_rng(1)
    for n in [15, 40, 300] * 30:
        values = ORDINARY[kind](random, n)
        np.testing.assert_array_equal(clean(values), values)


@pytest.mark.parametrize(
    "values",
    [
        ["female", "male", *SEXES],
        ["non-smoker", "nonsmoker", "smoker"] * 5,
        ["UM_1", "UM1", "NYU"] * 5,
        ["contrl", *["control", "patient"] * 10],
        ["yes", "no", "TRUE"] * 5,
    ],
)
def test_a_level_that_is_spelt_twice_is_asked_about(values):
    (keep,) = advice(values)
    assert list(clean(values, keep)) == values


@pytest.mark.parametrize(
    "levels",
    [
        "male female",
        "atypical typical",
        "A B AB O",
        "A+ A- B+",
        "1.5T 15T 3T",
        "siteB siteA",
        "typeI typeII",
        "UM_1 UM_2 USM",
        "hypotension hypertension",
    ],
)
def test_levels_that_only_look_alike_are_kept(levels):
    rare, *usual = levels.split()
    assert sorted(clean([rare, *usual * 20]).categories) == sorted(levels.split())


@pytest.mark.parametrize("scale", [1e-170, 1e170])
@pytest.mark.parametrize("formula", ["age", "age + sex"])
def test_units_too_extreme_to_compute_with_are_named(sample, scale, formula):
    table = sample.table.assign(age=sample.table["age"] * scale)
    with pytest.raises(InputError, match=r"values of age span .* Change its units"):
        prepare(sample.cohort, table, formula)
    with pytest.raises(InputError, match="too extreme"):
        prepare(sample.cohort, sample.table, f"I(age * {scale})")


@pytest.mark.parametrize(
    ("file", "doubted"),
    [
        ("abide/phenotypes.csv", {"qc_func_notes_rater_2"}),
        ("cni/phenotypes.csv", set()),
        ("formats/participants.tsv", set()),
        ("formats/NYU_phenotypic.csv", set()),
    ],
)
def test_real_tables_are_doubted_only_where_it_is_true(real_data, file, doubted):
    table, problems = load_table(real_data / file), []
    cleaner = Cleaner(table, range(len(table)), [-999, -9999], problems)
    for name in table.columns.drop(["FILE_ID", "Unnamed: 0"], errors="ignore"):
        cleaner.column(name)
    assert {x.split("'")[1] for x in problems if ":keep" in x} == doubted


@pytest.mark.parametrize("scale", [1e-60, 1e58])
def test_units_up_to_the_limits_give_the_same_inference(sample, scale):
    plain, scaled = (
        fit(sample.cohort, table, "age", n_components=1, n_permutations=19).effects()
        for table in (sample.table, sample.table.assign(age=sample.table["age"] * scale))
    )
    assert scaled["p_value"][0] == pytest.approx(plain["p_value"][0], rel=1e-3)
    assert scaled["ci_low"][0] * scale == pytest.approx(plain["ci_low"][0], rel=1e-3)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_extreme_units_in_an_array_are_named(sample, scale):
    with pytest.raises(InputError, match="values of x1 span"):
        prepare(sample.cohort, sample.table["age"].to_numpy() * scale)
