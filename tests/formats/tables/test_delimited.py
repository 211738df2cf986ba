import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.errors import FileError
from shapestudio.formats.tables import delimited
from shapestudio.formats.tables.delimited import read_table, write_csv


def table(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        "subject,age,bmi\ns 1,49,29.5\ns 2,,31.25\n",
        "\ufeffSubject;Age;BMI\r\ns 1;49;29,5\r\n;;\r\ns 2;NA;31,25",
        "Kidney study, 2024\n\nsubject\tage\tbmi\t\ns 1\t49\t29,5\t\ns 2\tn/a\t31,25\t\n",
        'sep=,\n"subject", "age", "bmi"\n"s 1", "49", "29,5"\n"s 2", "", "31,25"\n',
        "# exported\n,subject,age,bmi\n,s 1,49,29.5\n,s 2,#N/A,31.25\n,Mean,49,30.4\n",
        'subject age  bmi\n"s 1"  49 29.5\n"s 2" NaN 31.25\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    found = table(tmp_path, text)
    assert found.texts(found.find("subject")) == ["s 1", "s 2"]
    numbers = found.numbers(found.find("age"), found.find("bmi"))
    np.testing.assert_array_equal(numbers, [[49, 29.5], [np.nan, 31.25]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('id,n\na,"1,234"\nb,950\n', r"line 2: the comma in '1,234'"),
        ("id;n\na;1,5\nb;1.250\n", "decimals or thousands"),
        ("id,n\na,1\n\nb,many\n", "line 4: 'many' is not a number"),
        ("i\0d\0", "UTF-8"),
    ],
)
def test_an_ambiguous_cell_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        table(tmp_path, text).numbers(1)


def test_a_table_of_words_has_a_header_and_a_table_of_numbers_has_none(tmp_path):
    assert table(tmp_path, "Groups\nsubject,group\nanna,left\nbert,right\n").header == ("subject", "group")
    assert len(table(tmp_path, "nan nan nan\n1 2 3\n").rows) == 2


@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=5))
def test_written_numbers_come_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("tables") / "numbers.csv"
    write_csv(path, ["a", "b"], rows)
    assert read_table(path).numbers(0, 1).tolist() == [list(row) for row in rows]


@pytest.mark.parametrize(
    ("word", "encoding"), [("цирроз", "cp1251"), ("肝癌", "gbk"), ("sévère", "cp1252"), ("a", "utf-16")]
)
def test_another_encoding_is_refused_with_the_way_to_save_it(tmp_path, word, encoding):
    (tmp_path / "a.csv").write_bytes(f"id,group\n1,{word}\n".encode(encoding))
    with pytest.raises(FileError, match=r"not UTF-8 text \(line \d\); save it as UTF-8"):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_a_name_may_start_with_a_hash_and_comments_are_still_passed_over(tmp_path, separator):
    lines = ["# made by hand", "subject,x,y", "#1,1,2", "#checked", "# 3 are to come", "#2,3,4", "# b,7,8", "c,5,6"]
    assert table(tmp_path, "\n".join(lines).replace(",", separator)).texts(0) == ["#1", "#2", "c"]


@given(st.lists(st.from_regex(r"['=+@#,;\"-]{0,3}[a-c5]( [ab])?", fullmatch=True), min_size=1, max_size=5))
def test_written_names_come_back_exactly(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("tables") / "names.csv"
    write_csv(path, ["subject", "score"], [[name, -1.5] for name in names])
    assert read_table(path).texts(0) == names
    assert not any(line.lstrip('"').startswith(tuple("=+-@")) for line in path.read_text().splitlines())


@pytest.mark.parametrize("text", ["1,2\n" * 1000, "1," * 1000, "1 " * 1000, "\n" * 1000])
def test_a_table_past_the_limit_is_refused_whatever_its_shape(tmp_path, monkeypatch, text):
    monkeypatch.setattr(delimited, "MAX_TABLE_CELLS", 500)
    with pytest.raises(FileError, match="limit of 100 cells"):
        delimited.parse_table(text, tmp_path, max_cells=100)
