from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError

AGES = [41, 45, 48, 52, 55, 59, 62, 66, 70, 73, 77, 80, 84, 88]


def joined(values, name="x", **options):
    subjects = [f"s{n}" for n in range(len(values))]
    table = Covariates.of(subject=subjects, **{name: values}, sex=["fm"[n % 2] for n in range(len(values))])
    return table.with_options(ReadOptions(**options)).join(subjects)


def offered(table, name="x", **said):
    with pytest.raises(AmbiguityError) as refusal:
        table.resolve(name, **said)
    assert table.resolve("sex").levels == ("f", "m")
    assert all(len(reading.preview) > 1 for reading in refusal.value.interpretations)
    return [(reading.option, reading.value) for reading in refusal.value.interpretations]


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (["WT", "Aa", "aa"], 3),
        (["AA", "Aa", "aa"], 3),
        (["A/A", "A/a", "a/a"], 3),
        (["AaBb", "aabb", "AABB"], 3),
        (["type Rr", "Type rr"], 2),
        (["Male", "male", "MALE.", "female"], 2),
        (["M", "m", "F", "f"], 2),
        (["Yes", "yes", "No", "NO"], 2),
        (["Group A", "group  a", "Group B"], 2),
        (["sévère", "se\u0301ve\u0300re", "léger"], 2),
    ],
)
def test_letter_case_parts_genotypes_and_not_words(values, groups):
    assert len(joined(values * 2).resolve("x").levels) == groups


@pytest.mark.parametrize("values", [["AA", "aa"], ["A", "a"], ["Pax6", "pax6"], ["II", "Ii"]])
def test_case_that_may_have_a_meaning_is_asked_about(values):
    table = joined(values * 2)
    assert offered(table) == [("categorical", "x")]
    assert set(table.resolve("x", categorical=["X"]).levels) == set(values)


def test_a_filter_tells_genotypes_apart():
    assert joined(["Aa", "aa", "AA"]).where("x=aa") == ("s1",)


@pytest.mark.parametrize(
    ("name", "values"),
    [("x", [1, 2, 3] * 4), ("x", [101, 205, 310] * 2), ("x", [*range(20), 3]), ("site", [*range(5, 90, 3), 5])],
)
def test_whole_numbers_that_may_be_codes_are_asked_about(name, values):
    table = joined(values, name)
    assert offered(table, name) == [("categorical", name), ("numeric", name)]
    assert table.resolve(name, numeric=[name]).numbers.tolist() == values
    assert table.resolve(name, categorical=[name]).numbers is None
    with pytest.raises(ShapeStudioError, match="both"):
        table.resolve(name, categorical=[name], numeric=[name])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", AGES * 3),
        ("x", [40, 40, 52, 61, 70]),
        ("x", [*AGES, 99]),
        ("x", [0.5, 1, 1.5] * 4),
        ("x", [-9, -4.5, -1, 0, 3, 9]),
        ("Age (years)", [8, 9, 10, 11] * 5),
    ],
)
def test_a_plain_quantity_needs_no_option(name, values):
    assert joined(values, name).resolve(name).numbers.tolist() == values


def test_two_codes_are_groups_also_when_a_filter_leaves_two():
    assert joined([0, 1] * 3).resolve("x").numbers is None
    assert joined([1, 2, 3] * 2).resolve("x", ["s0", "s1", "s3"]).levels == ("1", "2")


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *((AGES, code) for code in (-999, -99, -9, -1, 999, 9999, 888, -999.9)),
        ([100.5, 420, 730], 999),
        ([0, 1] * 2, 9),
        (list(np.linspace(19, 33, 15)), 0),
        (["ill", "well"], "-999"),
        (["2020-03-01", "2021-05-06", "2022-01-01"], "1900-01-01"),
    ],
)
def test_a_stand_in_is_named_and_never_used(values, code):
    table = joined([code, *values])
    assert f"x is {code} for s0" in " ".join(table.notes)
    assert table.column("x").numbers is None or np.isnan(table.column("x").numbers[0])
    assert offered(table) == offered(table, categorical=["x"]) == [("missing", f"x={code}"), ("missing", "x=none")]
    assert str(code) not in table.resolve("x", table.subjects[1:]).texts
    for said in (str(code), f"x={code}"):
        assert joined([code, *values], missing=(said,)).column("x").texts[0] == ""
    assert str(code) in joined([code, *values], missing=("x=none",)).resolve("x", categorical=["x"]).levels


@pytest.mark.parametrize("condition", ["x<50", "x!=41"])
def test_a_stand_in_does_not_pass_a_filter(condition):
    with pytest.raises(AmbiguityError, match="-999"):
        joined([-999, *AGES]).where(condition)


def test_a_value_that_is_missing_in_one_column_stays_in_another():
    table = Covariates.of(id="ab", grade=[99, 2], weight=[99, 70]).with_options(ReadOptions(missing=("grade=99",)))
    assert [column.texts[0] for column in table.join("ab").columns] == ["", "99"]


@given(
    st.lists(st.integers(0, 30_000), min_size=2, max_size=6, unique=True),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00Z"]),
)
def test_dates_are_times_however_they_are_written(days, form):
    days = [-10, *days]  # 22 December, which tells the day from the month
    dates = [date(1950, 1, 1) + timedelta(day) for day in days]
    column = joined([each.strftime(form) for each in dates]).resolve("x")
    assert column.texts == tuple(map(str, dates))
    np.testing.assert_allclose((column.numbers - column.numbers[0]) * 365.2425, np.add(days, 10), atol=1e-6)


def test_months_by_name_and_times_of_day():
    values = ["5 March 2020", "Mar 6, 2020", "07-MAR-2020", "2020-03-08 1:30 PM", "2020-03-09T01:00+02:00"]
    expected = ("2020-03-05", "2020-03-06", "2020-03-07", "2020-03-08 13:30:00", "2020-03-08 23:00:00")
    assert joined(values).resolve("x").texts == expected


def test_the_order_of_day_and_month_is_asked_only_where_no_date_shows_it():
    values = ["01/02/2024", "03/02/2024", "02/01/2024"]
    assert offered(joined(values)) == [("date_order", "dmy"), ("date_order", "mdy")]
    assert joined(values, date_order="dmy").where("x >= 2024-02-01") == ("s0", "s1")
    assert joined(values, date_order="mdy").where("x >= 2024-02-01") == ("s1", "s2")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["13/01/2024", "01/13/2024", "01/02/2024"], "day first and with the month first"),
        (["13/01/55", "14/01/00", "15/01/24"], "century"),
        (["2024-02-31", "2024-02-01", "2024-02-02"], "'2024-02-31' for s0, which is not a date"),
    ],
)
def test_dates_that_cannot_be_placed_are_refused(values, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        joined(values).resolve("x")
