import numpy as np
import openpyxl
import pytest

from shapestudio.core.errors import FileError
from shapestudio.formats.tables import covariates
from shapestudio.formats.tables.covariates import read_covariates

CLEAN = "subject,age,sex,bmi\ns1,49,male,29.47\ns2,50,male,\ns3,74,female,28.1\ns4,44,female,38\ns5,61,male,22.5\n"
SUBJECTS = ["s1", "s2", "s3", "s4", "s5"]


def assert_clean(table):
    joined = table.join(SUBJECTS)
    assert joined.column("age").numbers.tolist() == [49, 50, 74, 44, 61]
    assert joined.column("sex").texts == ("male", "male", "female", "female", "male")
    np.testing.assert_equal(joined.column("bmi").numbers, [29.47, np.nan, 28.1, 38, 22.5])


@pytest.fixture
def read(tmp_path):
    def run(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return read_covariates(tmp_path / name)

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace("age", "Age (years)").replace("bmi", "BMI [kg/m²]"),
        CLEAN.replace("bmi\n", "bmi\n,-,,-\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeffKidney study, 2024\r\n\r\n" + CLEAN.replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace("subject,age", "Subject , AGE").replace("50,male,", "50, Male.,n/a"),
        CLEAN.replace("29.47", '"29,47"').replace("28.1", '"28,1"').replace("22.5", '"22,5"'),
        "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(read, text):
    assert_clean(read(text))


def test_a_shared_unit_is_dropped_but_doses_stay_groups(read):
    table = read("id,age,dose\n" + "".join(f"s{n},{40 + n} y,{10 * (n % 2)} mg\n" for n in range(8)))
    assert table.columns[1].numbers.tolist() == list(range(40, 48))
    assert table.columns[2].levels == ("0 mg", "10 mg")


def test_none_and_minus_can_be_groups(read):
    table = read("id,drug,marker,smoker\na,none,+,-\nb,statin,-,yes\nc,none,-,yes\n")
    assert [column.levels for column in table.columns[1:]] == [("none", "statin"), ("+", "-"), ("yes",)]


def test_long_identifiers_keep_their_digits(read):
    names = ["12345678901234567801", "12345678901234567802"]
    table = read(f"id,age\n{names[1]},2\n{names[0]},1\n")
    assert table.join(names).column("age").texts == ("1", "2")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (CLEAN.replace("74", "7a"), "column age, line 4: '7a' is not a number"),
        ('id,volume\na,"1,234"\nb,987\n', "decimals or thousands"),
        ("id;volume;bmi\na;1.234;22,5\nb;987;23,1\n", "decimals or thousands"),
        ("id,age,Age\na,1,2\nb,3,4\n", "several columns named age"),
    ],
)
def test_a_doubtful_column_keeps_its_cause_and_gives_no_numbers(read, text, problem):
    column = read(text).columns[1]
    assert problem in column.problem
    assert column.numbers is None


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (CLEAN.replace("29.47", "29,47"), "a.csv", "line 2: has 5 values under 4 headings"),
        ("age\tbmi\ns1\t1\t2\ns2\t3\t4\n", "a.tsv", "header|headings"),
        (CLEAN.partition("\n")[0], "a.csv", "rows below"),
        ("", "a.csv", "empty"),
        (CLEAN, "a.xlsx", "not an Excel workbook"),
        (CLEAN, "a.xls", "save it as .xlsx"),
    ],
)
def test_an_unusable_file_is_refused(read, text, name, cause):
    with pytest.raises(FileError, match=cause):
        read(text, name)


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Column", "Meaning"], ["age", "in years"], ["bmi", "kg/m²"]):
        book.active.append(row)
    sheet = book.create_sheet("Data")
    sheet.append([None, "Kidney study"])
    sheet.append([])
    for line in CLEAN.splitlines():
        sheet.append([None, *(float(cell) if cell[:1].isdigit() else cell or None for cell in line.split(","))])
    book.save(tmp_path / "Table.XLSX")
    return tmp_path / "Table.XLSX"


def test_the_sheet_that_names_the_subjects_is_read(workbook):
    table = read_covariates(workbook, SUBJECTS)
    assert_clean(table)
    assert table.source == "Table.XLSX (sheet Data)"


def test_a_workbook_past_the_limit_is_refused(workbook, monkeypatch):
    monkeypatch.setattr(covariates, "MAX_CELLS", 10)
    with pytest.raises(FileError, match="limit of 10 cells"):
        read_covariates(workbook)
