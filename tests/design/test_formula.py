"""Formulas mean what they do in R or are refused, and none is too large to finish."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import prepare

from capreg import InputError
from capreg.design.encoder import Encoder
from capreg.design.formula import parse


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("I((age > 15) + (age > 22))", lambda age: np.digitize(age, [15, 22])),
        ("I((`the age` > 15) - (age > 22))", lambda age: (age > 15) & (age <= 22)),
        (
            "{~(age < 15) + (age > 22) * (age > 0) + I(age > 26)}",
            lambda x: np.digitize(x, [15, 22, 26]),
        ),
        ("I(1 + age^2)", lambda age: 1 + age**2),
        ("log(`the age`^-0.5)", lambda age: -np.log(age) / 2),
        ("exp10(age / 10)", lambda age: 10 ** (age / 10)),
    ],
)
def test_code_computes_what_r_does(sample, formula, expected):
    table = sample.table.assign(**{"the age": sample.table["age"]})
    design = prepare(sample.cohort, table, formula).design
    assert_allclose(design.tested[:, 0], expected(table["age"]))
    assert_allclose(Encoder.from_json(design.encoder.to_json()).encode(table)[0], design.tested)


def test_a_saved_formula_keeps_the_meaning_that_it_was_fitted_with(sample):
    saved = prepare(sample.cohort, sample.table, "I(age > 15)").design.encoder.to_json()
    encoder = Encoder.from_json(saved.replace("age > 15", "(age > 15) + (age > 22)"))
    assert encoder.encode({"age": [10, 20, 25]})[0].ravel().tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + age^2", r"write I\(age \*\* 2\)"),
        ("log(age)**2", r"write I\(log\(age\) \*\* 2\)"),
        ("age**1000000000", "does nothing to age"),
        ("age %in% site", "write a:b"),
        ("I(site %in% c('a', 'b'))", "membership"),
        ("I((a > 1) ^ (b > 1))", "exclusive or"),
        ("(a + b + c)**14", "too large"),
        ("((a + b)**1000000000)**1000000000", "too large"),
        ("(a + b)**(9)**9", "power must be"),
        ("*".join(f"x{i}" for i in range(20)), "too large"),
        (":".join(f"x{i}" for i in range(9)), "may have 8 parts"),
        ("+".join(f"x{i}" for i in range(3000)), "too large"),
        ("poly(a, 99):poly(b, 99)", "9,801 columns"),
        ("poly(poly(a, 99), 99)", "9,801 columns"),
        ("(" * 5000 + "a" + ")" * 5000, "Cannot understand"),
        ("I(a + I(9) ** I(9) ** I(9))", "cannot use"),
        ("I(a == I('x') * 10**12)", "cannot use"),
    ],
    ids=lambda text: text[:24],
)
def test_a_formula_that_would_mislead_or_never_end_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        parse(formula, [])


def test_large_formulas_that_people_write_pass():
    columns = " + ".join(f"x{i}" for i in range(30))
    assert len(parse(f"({columns})^2", [])) == 30 + 435
    assert len(parse("a * b * c * d * e * f - a:b", [])) == 62


def test_a_saved_formula_has_the_same_limits(sample):
    saved = json.loads(prepare(sample.cohort, sample.table, "log(age)").design.encoder.to_json())
    saved["tested"][0][0][0] = "poly(poly(poly(age, 99), 99), 99)"
    with pytest.raises(InputError, match="the limit is"):
        Encoder.from_json(json.dumps(saved)).encode(sample.table)


def test_a_level_that_code_makes_must_be_known(sample):
    formula = "C(np.where(age > 40, 'old', np.where(age > 20, 'adult', 'young')))"
    encoder = prepare(sample.cohort, sample.table, formula).design.encoder
    assert encoder.encode({"age": [10]})[0].tolist() == [[1]]
    with pytest.raises(InputError, match="gives old, outside"):
        encoder.encode({"age": [90]})
    with pytest.raises(InputError, match="gives west, outside"):
        prepare(sample.cohort, sample.table, "C(site, levels=['south', 'north'])")
