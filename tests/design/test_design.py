import json

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from studies import prepare

from capreg import Cohort, InputError
from capreg.design.encoder import Encoder


@pytest.fixture
def table():
    random = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "age": random.uniform(8, 30, 120),
            "motion": random.lognormal(size=120),
            "sex": random.choice(["F", "M"], 120),
            "dx": random.choice(["case", "control"], 120),
            "site": np.repeat(["a", "b", "c", "d"], [60, 33, 25, 2]),
        }
    )


def design_of(table, formula, **options):
    return prepare(Cohort(np.tile(np.eye(2), (len(table), 1, 1))), table, formula, **options).design


def spans(design, column):
    basis = np.c_[np.ones(len(column)), design.adjusted]
    return np.allclose(basis @ np.linalg.lstsq(basis, column)[0], column, atol=1e-7)


@pytest.mark.parametrize(
    "formula",
    [
        "age * sex",
        "age * motion",
        "bs(age, df=4) + C(site, contr.sum)",
        "poly(age, 2):dx",
        "age:dx",
    ],
)
def test_columns_are_formulaics(table, formula):
    design, expected = design_of(table, formula), model_matrix(formula, table).iloc[:, 1:]
    assert design.terms == tuple(expected.columns)
    assert_allclose(design.tested, expected)


def test_the_intercept_is_always_there(table):
    assert design_of(table, "0 + sex").terms == ("sex[T.M]",)


def test_flexible_adjustment_is_a_natural_spline_with_slopes_by_site(table):
    design = design_of(table, "age", adjust="site + motion")
    curves = [extra for extra in design.encoder.extras if extra.by is None]
    knots = np.array([curves[0].knots[0], *curves[1].knots]) * curves[0].sd + curves[0].mean
    assert_allclose(knots, table["motion"].quantile([0, 1 / 3, 2 / 3, 1]), atol=curves[0].sd / 30)
    spline = CubicSpline(knots, [1, -2, 3, 0], bc_type="natural")
    inside = table["motion"].clip(knots[0], knots[-1])
    assert spans(design, spline(inside) + spline(inside, 1) * (table["motion"] - inside))
    assert spans(design, table["motion"] * (table["site"] == "b"))
    assert not spans(design, table["motion"] * (table["site"] == "d"))
    assert design.adjusted.shape[1] == 3 + 3 + 2


def test_literal_adjustment_adds_nothing(table):
    design = design_of(table, "age", adjust="sex + motion", adjust_model="literal")
    assert design.adjusted_terms == ("sex[T.M]", "motion")


@pytest.mark.parametrize(("values", "columns"), [(2, 1), (3, 2), (4, 3), (9, 3)])
def test_few_distinct_values_get_fewer_curves(table, values, columns):
    design = design_of(table.assign(dose=np.arange(120) % values), "age", adjust="dose")
    assert design.adjusted.shape[1] == columns


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 2000), (-3, 1e6)])
def test_flexible_adjustment_has_no_units(table, scale, shift):
    plain = design_of(table, "age", adjust="site + motion")
    moved = design_of(
        table.assign(motion=table["motion"] * scale + shift), "age", adjust="site + motion"
    )
    assert moved.adjusted_terms == plain.adjusted_terms
    assert all(spans(plain, (x - x.mean()) / x.std()) for x in moved.adjusted.T)


def test_flexible_adjustment_leaves_tested_terms_alone(table):
    design = design_of(table, "age * dx", adjust="age + dx")
    assert design.terms == ("age:dx[T.control]",)
    assert design.adjusted_terms == ("age", "dx[T.control]", "age[curve 1]", "age[curve 2]")
    assert design_of(table, "I(age ** 2)", adjust="age").adjusted_terms == ("age",)


def test_flexible_adjustment_stops_at_half_the_subjects(table):
    design = design_of(table[:11], "sex", adjust="age + motion")
    assert design.tested.shape[1] + design.adjusted.shape[1] == 5
    assert "too few subjects" in design.notes[0]


@pytest.mark.parametrize(
    ("formula", "adjust", "message"),
    [
        ("age + months", None, "months is collinear with age"),
        ("age", "months", "age is collinear with months"),
        ("age + year", None, "year is constant"),
        ("age + country", None, "country is constant"),
        ("scanner", "site", r"scanner\[T.True\] is collinear with site\[T.b\]"),
        ("age", "age", "no term to test"),
        ("name", None, "name has 120 levels"),
        ("log(age - 10)", None, "undefined"),
        ("age.mean()", None, "cannot use"),
    ],
)
def test_bad_designs_name_their_columns(table, formula, adjust, message):
    table = table.assign(months=table["age"] * 12 + 2000, year=2020.1, country="UK")
    table["scanner"] = (table["site"] == "b").astype(str)
    table["name"] = [f"n{i}" for i in range(120)]
    with pytest.raises(InputError, match=message):
        design_of(table, formula, adjust=adjust)


def test_more_terms_than_subjects():
    with pytest.raises(InputError, match=r"6 columns \(x1, .*x6\), too many for 5"):
        design_of(np.random.default_rng(0).normal(size=(5, 6)), None)


def test_a_redundant_adjusted_column_is_dropped_and_named(table):
    design = design_of(table.assign(old=table["site"] == "b"), "age", adjust="site + old")
    assert design.notes == (
        "The adjusted column old is collinear with site[T.b], and was dropped.",
    )


def test_contrasts_are_the_coefficients_of_the_recoded_model(table):
    y = np.random.default_rng(0).normal(size=120)

    def coefficients(formula):
        return np.linalg.lstsq(model_matrix(formula, table), y)[0][1:]

    beta = coefficients("age * sex")
    found = {name: x @ beta for name, x in design_of(table, "age * sex").contrasts.items()}
    assert found == pytest.approx(
        {
            "age where sex = F": coefficients("sex + sex:age")[1],
            "age where sex = M": coefficients("sex + sex:age")[2],
            "sex M vs F at mean age": coefficients("center(age) * sex")[1],
        }
    )


def test_contrasts_need_every_coefficient_and_a_straight_line(table):
    assert design_of(table, "age + sex").contrasts == {}
    assert list(design_of(table, "age * sex", adjust="age").contrasts) == ["sex M vs F at mean age"]
    assert list(design_of(table, "cr(age, df=3) * sex").contrasts) == ["sex M vs F at mean age"]


def test_strata_and_groups(table):
    design = design_of(table.assign(treated=np.arange(120) % 2), "age + treated", adjust="site")
    assert_array_equal(design.strata, 2 * pd.factorize(table["site"])[0] + np.arange(120) % 2)
    assert_array_equal(design.groups["site = d"], table["site"] == "d")
    assert design.groups["treated = 1"].sum() == 60


def test_within_keeps_only_what_changes(table):
    table["subject"], table["time"] = np.arange(120) // 3, np.arange(120.0) % 3
    table[["dx", "sex"]] = table.groupby("subject")[["dx", "sex"]].transform("first")
    design = design_of(table, "time * dx", adjust="sex + motion", within=True)
    assert design.terms == ("time", "time:dx[T.control]")
    assert design.adjusted_terms[0] == "motion"
    assert list(design.contrasts) == ["time where dx = case", "time where dx = control"]
    assert "sex[T.M], dx[T.control]" in design.notes[0]
    with pytest.raises(InputError, match="No tested term changes"):
        design_of(table, "dx", within=True)
    with pytest.raises(InputError, match="time is collinear with age"):
        design_of(
            table.assign(age=table["subject"] + table["time"]), "time", adjust="age", within=True
        )


FORMULAS = [
    "age * sex",
    "bs(age, df=4) + C(dx, contr.treatment('control'))",
    "cr(age, df=3) + C(age > 20)",
    "poly(age, 2) + np.log(age):sex + I(dx == 'case')",
    "scale(`age 2`) + C(level)",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_saved_encoder_encodes_new_rows_as_in_training(table, formula):
    table["age 2"], table["level"] = table["age"] ** 2, np.arange(120) % 3
    design = design_of(table, formula, adjust="site + motion")
    tested, adjusted = Encoder.from_json(design.encoder.to_json()).encode(table[:70:-25])
    assert_allclose(tested, design.tested[:70:-25], atol=1e-12)
    assert_allclose(adjusted, design.adjusted[:70:-25], atol=1e-12)


def test_a_saved_encoder_holds_no_subjects_value(table):
    numbers = []
    text = design_of(table, "age * sex", adjust="site + motion").encoder.to_json()
    json.loads(text, parse_float=lambda x: numbers.append(float(x)))
    assert numbers
    assert not np.isin(numbers, table[["age", "motion"]]).any()


def test_new_rows_outside_the_training_data(table):
    encoder = design_of(table, "bs(age, df=4) + sex").encoder
    with pytest.raises(InputError, match="has not seen: X"):
        encoder.encode({"age": [20], "sex": ["X"]})
    with pytest.raises(InputError, match="outside the range"):
        encoder.encode({"age": [80], "sex": ["F"]})
    tested, _ = encoder.encode({"age": [20, None], "sex": ["m", "F"]})
    assert tested[0, -1] == 1
    assert np.isnan(tested[1]).all()
    encoder = design_of(table, "C(np.floor(age / 10))").encoder
    with pytest.raises(InputError, match="outside of the nominated levels"):
        encoder.encode({"age": [80]})


@pytest.mark.parametrize(
    "code",
    [
        "print(age)",
        "age.to_csv('copy.csv')",
        "np.load(age)",
        "age.__class__",
        "[x for x in age]",
        "I(lambda: age)",
        "I(age + 9 ** 9 ** 9)",
        "poly(age, 100000)",
    ],
)
def test_a_saved_formula_may_use_only_the_allow_list(table, code):
    saved = json.loads(design_of(table, "log(age)").encoder.to_json())
    saved["tested"][0][0][0] = code
    with pytest.raises(InputError, match="cannot use"):
        Encoder.from_json(json.dumps(saved))
