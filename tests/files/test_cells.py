import pytest

from capreg.files.cells import find_delimiter, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["°C,\xa0", "−1.5,Ω", "×,Müller,µV,−1.5", "€", "中文,Łódź"])
def test_signs_are_not_taken_for_noise(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.csv") == text


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ('id,note\n1,"a; b"\n2,"c; d"\n3,"e; f"', ","),
        ("Study, 2024\nid;age\n1;20,5\n2;31,5", ";"),
        ("id\tage\tnote\n1\t20\t\n2\t31\t\n3\t40\tleft, early", "\t"),
        ("1,5|2,5\n3,5|4,5", "|"),
        ("1.5  2.5\t\n3.5 4.5\t", " "),
        ("id site\n1 Pitt\n2 Yale", " "),
        ("id\n1\n2", ","),
    ],
)
def test_one_sniffer_serves_series_and_tables(text, delimiter):
    assert find_delimiter(text.split("\n")) == delimiter
