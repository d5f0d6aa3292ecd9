import io

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from studies import prepare

from capreg import Cohort, InputError
from capreg.files import workbook
from capreg.files.cells import read_text
from capreg.files.tables import read_table

CLEAN = """participant_id,age,site,volume
01,10.5,Zürich,1250
02,11.25,New York,1400
03,9.125,Zürich,1325
04,14.0,New York,1500
05,12.75,Zürich,1190
06,8.5,New York,1275
"""
EXPECTED = [
    [10.5, 1, 1250],
    [11.25, 0, 1400],
    [9.125, 1, 1325],
    [14, 0, 1500],
    [12.75, 1, 1190],
    [8.5, 0, 1275],
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
COHORT = Cohort(np.ones((6, 1, 1)), ids=tuple("123456"))

SAVED_AGAIN = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN.encode(),
    "separator hint": f"sep=;\n{GERMAN}".encode(),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "title": f"Study table,,,\nExported,2024,,\n,,,\n{CLEAN}".encode(),
    "footnote": f"{CLEAN}\nAges are in years\n".encode(),
    "padding": CLEAN.replace(",", " , ").encode(),
    "upper case": CLEAN.upper().encode(),
    "trailing commas": CLEAN.replace("\n", ",,\n").encode(),
    "empty first column": ("," + CLEAN.replace("\n", "\n,")).encode(),
    "spaces": CLEAN.replace("New York", '"New York"').replace(",", "  ").encode(),
    "R row names": CLEAN.replace("\n0", "\nrow,0").encode(),
}


def columns_in(path):
    return prepare(COHORT, path, "age + site + volume").design.tested.tolist()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("table") / "table.csv"


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_saving_again_changes_nothing(path, way):
    path.write_bytes(SAVED_AGAIN[way])
    assert columns_in(path) == EXPECTED


def test_a_workbook(path, tmp_path):
    path.write_text(CLEAN, encoding="utf-8")
    pd.read_csv(path).to_excel(tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    assert columns_in(tmp_path / "table.xlsx") == EXPECTED


def test_ids_keep_their_zeros(path):
    path.write_text(CLEAN, encoding="utf-8")
    assert list(prepare(COHORT, path, "age").subjects[:2]) == ["01", "02"]


@pytest.mark.parametrize(
    "text", [GERMAN.replace(";1250", ";1.250"), CLEAN.replace(",1250", ',"1,250"')]
)
def test_a_mark_that_could_be_thousands_is_not_guessed(path, text):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=r"'volume'.*thousands"):
        columns_in(path)


def test_an_unquoted_comma_is_named_by_line(path):
    path.write_text(CLEAN.replace("11.25", "11,25"), encoding="utf-8")
    with pytest.raises(InputError, match=r"table\.csv: line 3 has 5 cells"):
        read_table(path)


@given(data=st.binary(max_size=200) | st.text('01.,;\t\n "ab', max_size=60).map(str.encode))
def test_arbitrary_bytes_are_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(InputError):
        columns_in(path)


@pytest.mark.parametrize("cell", ["−46.0", "±3°", "Zürich", "“a”", "北京"])
def test_valid_utf8_is_never_taken_for_windows_text(tmp_path, cell):
    path = tmp_path / "atlas.csv"
    path.write_text(f"region,x,y\nPCC,0.5,−52.0\nL_ang,{cell},−68.0\n", encoding="utf-8")
    assert cell in read_text(path)


@pytest.fixture
def frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"participant_id": object, "site": object})


WRITERS = {
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "rds": lambda table, path: rdata.write_rds(path, table),
    "RData": lambda table, path: rdata.write_rda(path, {"study": table, "note": "a"}),
    "parquet": lambda table, path: pl.DataFrame(table.to_dict("list")).write_parquet(path),
}


@pytest.mark.parametrize("extension", WRITERS)
def test_the_files_of_statistics_programs(frame, tmp_path, extension):
    path = tmp_path / f"table.{extension}"
    with pytest.raises(InputError, match="No such file"):
        columns_in(path)
    WRITERS[extension](frame[::-1].reset_index(drop=True), str(path))
    assert columns_in(path) == EXPECTED
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="Cannot read"):
        columns_in(path)


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_value_labels_make_factors_and_expose_codes(frame, tmp_path, extension):
    path = tmp_path / f"table.{extension}"
    frame = frame.assign(dose=[3, 1, 2, 2, 1, 3], mood=[1, 4, 7, 2, 9, 5])
    labels = {"dose": {2: "low", 1: "none", 3: "high"}, "mood": {1: "bad", 7: "good", 9: "Refused"}}
    WRITERS[extension](frame, str(path), variable_value_labels=labels)
    assert prepare(COHORT, path, "dose").design.terms == ("dose[T.low]", "dose[T.high]")
    with pytest.raises(InputError, match="'Refused' for 05"):
        prepare(COHORT, path, "mood")
    design = prepare(COHORT, path, "mood", na_values="refused").design
    assert design.tested[:, 0].tolist() == [1, 4, 7, 2, 5]


def test_the_missing_values_that_spss_declares(frame, tmp_path):
    pyreadstat.write_sav(frame, str(tmp_path / "table.sav"), missing_ranges={"age": [14.0]})
    assert prepare(COHORT, tmp_path / "table.sav", "age").excluded["name"].tolist() == ["04"]


def test_an_r_file_must_hold_one_table(frame, tmp_path):
    rdata.write_rda(tmp_path / "both.rda", {"first": frame, "second": frame})
    with pytest.raises(InputError, match="first, second"):
        read_table(tmp_path / "both.rda")


def test_polars_frames(frame):
    table = pl.DataFrame(frame[::-1].to_dict("list"))
    assert columns_in(table) == columns_in(table.lazy()) == EXPECTED
    ordered = table.with_columns(pl.col("site").cast(pl.Enum(["Zürich", "New York"])))
    assert prepare(COHORT, ordered, "site").design.terms == ("site[T.New York]",)


@pytest.mark.parametrize("place", ["XFD1048576", "XFD1", "XFD3", "A1048576"])
def test_a_stray_cell_in_a_workbook_changes_nothing(frame, tmp_path, place):
    with pd.ExcelWriter(tmp_path / "table.xlsx", engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        writer.book.active[place] = "stray"
    assert columns_in(tmp_path / "table.xlsx") == EXPECTED


@pytest.mark.parametrize("limit", ["_MOST_BYTES", "_MOST_CELLS"])
def test_a_workbook_past_the_limits_is_refused(frame, tmp_path, monkeypatch, limit):
    frame.to_excel(tmp_path / "table.xlsx")
    monkeypatch.setattr(workbook, limit, 20)
    with pytest.raises(InputError, match="Save it as CSV"):
        read_table(tmp_path / "table.xlsx")


@pytest.mark.parametrize("path", ["~no-such-user/table.csv", "x" * 300])
def test_an_impossible_path_is_named(path):
    with pytest.raises(InputError, match="Cannot read"):
        columns_in(path)


@pytest.mark.parametrize("id_column", ["participant_id", "eid"])
def test_a_table_of_twenty_thousand_columns(path, id_column):
    header, *rows = CLEAN.replace("participant_id", id_column).splitlines()
    header += "".join(f',"field_{j}_instance_0"' for j in range(20_000))
    path.write_text("\n".join([header, *(row + ",1" * 20_000 for row in rows)]), encoding="utf-8")
    assert columns_in(path) == EXPECTED
