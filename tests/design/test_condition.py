import pandas as pd
import pytest

from capreg import InputError
from capreg.design.condition import rows_where

TABLE = pd.DataFrame(
    {
        "dx": ["ASD", "asd ", "TD", "n/a", "TD"],
        "later": ["ASD", "TD", "td", "TD", ""],
        "fd": ["0,1", "0,3", "0,1", "0,1", ""],
        "Full IQ": [100, 90, -999, 120, 80],
        "site": [1, 2, 3, 1, 2],
        "usable": ["True", "False", "TRUE", "", "True"],
        "note": ["a & b", "x", "x", "x", "x"],
    }
)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("dx == 'ASD' and fd < 0.2", "a"),
        ("dx == 'asd' & fd < 0.2", "a"),
        ("dx != 'ASD'", "ce"),
        ("not 'ASD' == dx", "ce"),
        ("~(fd < 0.2)", "b"),
        ("dx == 'TD' | fd < 0.2", "acde"),
        ("!(dx == 'ASD' && fd > 0.2)", "acde"),
        ("dx not in ['TD']", "ab"),
        ("site in (1, 3)", "acd"),
        ("site == '02'", "be"),
        ("85 < `Full IQ` <= 100", "ab"),
        ("np.abs(`Full IQ` - 100) / 10 ^ 2 > 0.15", "de"),
        ("(site > 1) + (fd < 0.2) == 2", "c"),
        ("dx == later", "ac"),
        ("usable", "ace"),
        ("usable == False", "b"),
        ("note == 'a & b'", "a"),
    ],
)
def test_rows_are_kept_only_if_the_condition_is_known_to_hold(condition, kept):
    assert rows_where(TABLE, condition, "abcde", -999).tolist() == [x in kept for x in "abcde"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("dx == 'ADS'", "no level 'ADS'. Did you mean 'ASD'"),
        ("dx in ['TD', 'other']", "no level 'other'. It has ASD, TD"),
        ("sight == 1", "Did you mean 'site'"),
        ("`Full IQ` > 90", "'-999' for c"),
        ("Full IQ > 90", "backticks"),
        ("dx > 'ASD'", "only by =="),
        ("dx", "Compare dx with a level"),
        ("site", "not true or false"),
        ("1 < 2", "uses no column"),
        ("dx = 'ASD'", "Cannot understand"),
        ("fd < fd.mean()", "Cannot understand"),
        ("print(fd)", "Cannot understand"),
        ("log(fd, site) > 0", "Cannot understand"),
        ("fd > 9 ** 9 ** 9", "Cannot understand"),
        ("", "Cannot understand"),
    ],
)
def test_a_bad_condition_is_explained(condition, message):
    with pytest.raises(InputError, match=message):
        rows_where(TABLE, condition, "abcde", None)
