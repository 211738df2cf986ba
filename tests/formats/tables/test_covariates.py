import numpy as np
import openpyxl
import pytest

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.formats.tables import covariates
from shapestudio.formats.tables import workbook as workbooks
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
    assert [column.levels for column in table.join("abc").columns] == [("none", "statin"), ("+", "-"), ("yes",)]


def test_long_identifiers_keep_their_digits(read):
    names = ["12345678901234567801", "12345678901234567802"]
    table = read(f"id,age\n{names[1]},2\n{names[0]},1\n")
    assert table.join(names).column("age").texts == ("1", "2")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("id,age\na,7a\nb,40\n", "age is '7a' for a, which is not a number"),
        ("id,age\na,1e999\nb,40\n", "age is '1e999' for a, which is not a number"),
        ('id,volume\na,"1,234"\nb,987\n', "decimals or thousands"),
        ("id;volume;bmi\na;1.234;22,5\nb;987;23,1\n", "decimals or thousands"),
        ("id,age,Age\na,1,2\nb,3,4\n", "several columns named age"),
    ],
)
def test_a_doubtful_column_stops_only_its_own_use(read, text, problem):
    table = read(text)
    joined = table.join("ab")
    assert problem in " ".join(joined.notes)
    with pytest.raises(ShapeStudioError, match=problem):
        joined.resolve(table.columns[1].name)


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
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_CELLS", 10)
    with pytest.raises(FileError, match="limit of 10 cells"):
        read_covariates(workbook)


def test_a_text_table_past_the_limit_is_refused_before_its_end_is_parsed(read, monkeypatch):
    monkeypatch.setattr(covariates, "MAX_CELLS", 100)
    with pytest.raises(FileError, match="limit of 100 cells"):
        read("id,age\n" + "a,1\n" * 100 + "b," + "x" * 200_000)  # the last cell would be another error


def test_a_column_that_another_sheet_contradicts_is_refused_and_the_rest_are_used(workbook):
    book = openpyxl.load_workbook(workbook)
    sheet = book.create_sheet("Follow-up")
    for row in (["subject", "age", "sex"], ["s1", 51, "male"], ["s2", 52, "male"]):
        sheet.append(row)
    book.save(workbook)
    joined = read_covariates(workbook, SUBJECTS).join(SUBJECTS)
    assert joined.resolve("sex").levels == ("female", "male")
    with pytest.raises(ShapeStudioError, match=r"sheet Data.*sheet Follow-up.*differ in age"):
        joined.resolve("age")


def test_a_sheet_whose_subject_column_is_in_doubt_is_still_the_one_asked_about(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Column", "Meaning"])
    book.active.append(["age", "in years"])
    sheet = book.create_sheet("Data")
    for row in (["id", "patient", "age"], [1, 2, 40], [2, 3, 50], [3, 1, 60]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(AmbiguityError, match="id and patient"):
        read_covariates(tmp_path / "a.xlsx", "123").join("123")
    table = read_covariates(tmp_path / "a.xlsx", "123", ReadOptions(subject_column="patient"))
    assert table.join("123").column("age").texts == ("60", "40", "50")


@pytest.mark.parametrize(
    "names", [["1.1", "1.10", "1.100"], ["007", "7", "07"], ["NA", "null", "x"], ["1e2", "100", "5"]]
)
def test_names_are_matched_as_written_though_they_look_like_values(read, names):
    table = read("id,age\n" + "".join(f"{name},{40 + n}\n" for n, name in enumerate(names)))
    assert table.join(names[::-1]).column("age").texts == ("42", "41", "40")


def test_a_word_for_missing_leaves_a_column_numeric_however_often_it_stands(tmp_path):
    (tmp_path / "a.csv").write_text("id,ef\na,unknown\nb,unknown\nc,unknown\nd,55.5\ne,61\n")
    joined = read_covariates(tmp_path / "a.csv", options=ReadOptions(missing=("Unknown",))).join("abcde")
    np.testing.assert_equal(joined.column("ef").numbers, [np.nan, np.nan, np.nan, 55.5, 61])


def test_the_option_that_is_offered_for_a_word_among_numbers_works(read):
    table = read("id,crp,sex\na,<=5,f\nb,6.5,m\nc,8,f\n")
    with pytest.raises(AmbiguityError) as refusal:
        table.join("abc").resolve("crp")
    answer = ReadOptions(missing=(refusal.value.interpretations[0].value,))
    assert table.with_options(answer).join("abc").column("crp").texts == ("", "6.5", "8")
