import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from capreg import InputError, read
from capreg.files.formats import Parser

VALUES = (np.random.default_rng(0).normal(size=(12, 4)) * [1, 10, 2000, 1]).round(3)
NAMES = ("Left Insula", "Pons", "V1", "Précuneus")
BARE = "".join(",".join(f"{x:.3f}" for x in row) + "\n" for row in VALUES)
CLEAN = ",".join(NAMES) + "\n" + BARE


def german(text):
    return text.replace(",", ";").replace(".", ",")


SAVED_AGAIN = {
    "crlf": lambda x: x.replace("\n", "\r\n").encode(),
    "cr": lambda x: x.replace("\n", "\r").encode(),
    "bom": lambda x: x.encode("utf-8-sig"),
    "windows-1252": lambda x: x.encode("cp1252"),
    "utf-16": lambda x: x.replace(",", "\t").encode("utf-16"),
    "decimal commas": lambda x: german(x).encode(),
    "decimal commas and tabs": lambda x: german(x).replace(";", "\t").encode(),
    "blank rows": lambda x: ("\n" + x.replace("\n", "\n,,,\n\n")).encode(),
    "title": lambda x: ("Resting state, 2024,,\n\n" + x).encode(),
    "comments": lambda x: ("# exported today\n" + x + "# end\n").encode(),
    "padding": lambda x: x.replace(",", " , ").encode(),
    "trailing commas": lambda x: x.replace("\n", ",,\n").encode(),
    "quotes": lambda x: ('"' + x.replace(",", '","').replace("\n", '"\n"')[:-1]).encode(),
    "typeset minus": lambda x: x.replace("-", "−").encode(),
    "no last newline": lambda x: x.rstrip().encode(),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("series") / "rois.csv"


@pytest.mark.parametrize("way", SAVED_AGAIN)
@pytest.mark.parametrize(("text", "labels"), [(CLEAN, NAMES), (BARE, None)], ids=["header", "bare"])
def test_saving_again_changes_nothing(path, way, text, labels):
    path.write_bytes(SAVED_AGAIN[way](text))
    (scan,) = Parser()(path)
    assert_allclose(scan.values, VALUES)
    assert scan.column_labels == labels


@pytest.mark.parametrize("first", ["0,0,0,0", "n/a,n/a,n/a,n/a", "1.0,2.0,3.0,4.0"])
def test_a_first_row_of_values_is_not_a_header(path, first):
    path.write_text(f"{first}\n{BARE}")
    assert Parser()(path)[0].values.shape == (13, 4)


@pytest.mark.parametrize("header", ["0,1,2,3", "2001,2002,2101,17"])
def test_a_header_of_whole_numbers_is_not_values(path, header):
    path.write_text(f"{header}\n{BARE}")
    assert Parser()(path)[0].column_labels == tuple(header.split(","))


def test_a_spreadsheet_error_is_not_a_comment(path):
    path.write_text(CLEAN.replace(f"{VALUES[0, 0]:.3f}", "#DIV/0!"), encoding="utf-8")
    with pytest.raises(InputError, match="line 2 has '#DIV/0!'"):
        read(path)


def test_a_row_of_units_is_not_the_header(path):
    path.write_text(f"CA1,CA3,Sub,DG\nmV,mV,mV,mV\n{BARE}")
    assert Parser()(path)[0].column_labels == ("CA1", "CA3", "Sub", "DG")


def test_integer_series_keep_every_row(path):
    np.savetxt(path, VALUES * 1000 + 9e6, fmt="%d")
    assert Parser()(path)[0].values.shape == (12, 4)


@pytest.mark.parametrize("column", [0, 3])
def test_a_blank_region_keeps_its_place(path, column):
    rows = [["" if j == column else str(x) for j, x in enumerate(row)] for row in VALUES]
    path.write_text("\n".join("\t".join(row) for row in [NAMES, *rows]))
    assert list(np.isnan(Parser()(path)[0].values).all(axis=0)) == [j == column for j in range(4)]


@pytest.mark.parametrize("style", ["%.18e", "%.40f", "%.12g"])
@pytest.mark.parametrize("unit", [1e-13, 1e-26, 1e12])
def test_numbers_keep_their_digits(path, style, unit):
    np.savetxt(path, np.pi * VALUES * unit, fmt=style)
    assert_allclose(Parser()(path)[0].values, np.loadtxt(path), rtol=1e-12)


def reading(path):
    """The values, or None after a refusal that names the file."""
    try:
        read(path, time_axis="rows")
    except InputError as error:
        message = str(error)
    else:
        return Parser()(path)[0].values
    assert path.name in message
    return None


@pytest.mark.parametrize("text", [CLEAN, BARE.replace(",", " ")], ids=["header", "bare"])
def test_a_truncated_file_is_refused_or_read_as_far_as_it_goes(path, text):
    data = text.encode()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        if (values := reading(path)) is not None:
            assert_allclose(values, VALUES[: len(values)], err_msg=repr(data[:size]))


@given(
    text=st.sampled_from([CLEAN, BARE, BARE.replace(",", " ")]),
    row=st.integers(0, 11),
    column=st.integers(0, 3),
    cell=st.sampled_from(
        ["1.2.3", "abc", "1e", "--4", "\0", "1_0", "4.5x", "1.5 2.5", "inf", "#REF!"]
    ),
)
def test_a_garbled_cell_is_refused(path, text, row, column, cell):
    path.write_text(text.replace(f"{VALUES[row, column]:.3f}", cell), encoding="utf-8")
    assert reading(path) is None


@given(
    data=st.binary(max_size=200) | st.text('0123456789.,;\t\n "#-eabc', max_size=80).map(str.encode)
)
def test_arbitrary_bytes_raise_nothing_else(path, data):
    path.write_bytes(data)
    values = reading(path)
    assert values is None or len(values) > 1


def test_a_long_table_with_visits_and_runs(path):
    keys = [f"{name},{visit},{run}" for name in ("01", "02") for visit in "ab" for run in (1, 2)]
    lines = [f"{key},{line}" for key in keys for line in BARE.splitlines()]
    path.write_text("\n".join(["animal,session,run,w,x,y,z", *lines]))
    cohort = read(path, id_column="animal")
    assert (cohort.ids, cohort.visits) == (("01", "01", "02", "02"), ("a", "b", "a", "b"))
    assert list(cohort.n_samples) == [24] * 4
    assert_allclose(cohort.covariances[3], np.cov(VALUES.T, bias=True))


def test_a_title_above_rows_with_labels_is_not_one_of_them(path):
    rows = [f"{name},{line}" for name, line in zip("abcdefghijkl", BARE.splitlines(), strict=True)]
    path.write_text("\n".join(["Report,,,,", "region,t1,t2,t3,t4", *rows, ""]))
    assert_allclose(Parser()(path)[0].values, VALUES)
