import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.errors import FileError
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
