import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.subject import Subject

TABLE = Covariates.of(subject=["a", "b", "c", "d"], age=[30, None, 50, 70], sex=["f", "m", None, "m"])


@given(st.permutations(range(8)), st.permutations(range(2, 10)))
def test_rows_follow_names_and_strays_are_listed(rows, subjects):
    table = Covariates.of(age=[10 * n for n in rows], who=[f"s{n}" for n in rows])
    joined = table.join(f"s{n}" for n in subjects)
    np.testing.assert_equal(joined.column("AGE").numbers, [10 * n if n < 8 else np.nan for n in subjects])
    assert (set(joined.absent), set(joined.unmatched)) == ({"s8", "s9"}, {"s0", "s1"})
    assert len(joined.notes) == 2


def test_case_extensions_and_lost_zeros_still_match():
    table = Covariates.of(file=["CASE1.nii.gz", "7", "case10.PLY"], age=[1, 2, 3])
    assert table.join(["case10", "007", "case1"]).column("age").numbers.tolist() == [3, 2, 1]


def test_subjects_that_differ_only_in_case_need_their_exact_names():
    joined = Covariates.of(subject=["A", "b"], age=[1, 2]).join(["a", "A", "b"])
    assert joined.column("age").texts == ("", "1", "2")


def test_a_row_number_is_not_taken_for_a_numbered_subject():
    table = Covariates.of(row=[1, 2, 3], id=[3, 9, 1], age=[30, 90, 10])
    assert table.join(["1", "2", "3"]).column("age").texts == ("10", "", "30")


def test_the_person_column_of_a_paired_table_is_not_the_key():
    joined = Covariates.of(patient=["p", "p"], scan=["p_left", "p_right"]).join(["p_right", "p_left"])
    assert (joined.key, joined.column("patient").texts) == ("scan", ("p", "p"))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"a": ["b"], "male": ["female"]}, "needs a header"),
        ({"subject": ["x", "y"], "age": [1, 2]}, "names none of the subjects"),
        ({"subject": ["a", "b"], "id": ["b", "a"]}, "each could name"),
    ],
)
def test_an_uncertain_join_is_refused(columns, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        Covariates.of(**columns).join(["a", "b"])


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        (["age >= 50"], "cd"),
        (["age!=30"], "cd"),
        (["Sex = M|f"], "abd"),
        (["sex!=f"], "bd"),
        (["age<60", "sex=f"], "a"),
    ],
)
def test_filters_pass_over_missing_values(conditions, kept):
    assert TABLE.join("abcd").where(*conditions) == tuple(kept)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [("age", "not a condition"), ("sex=x", "has f and m"), ("sex>1", "not numeric"), ("age>old", "not a number")],
)
def test_a_bad_filter_is_refused(condition, cause):
    with pytest.raises(ShapeStudioError, match=cause):
        TABLE.join("abcd").where(condition)


def test_two_rows_for_a_subject_stop_only_the_columns_in_which_they_differ():
    joined = Covariates.of(subject=["a", "a", "b"], age=[1, 2, 3], sex=["f", "F", "m"]).join("ab")
    assert joined.resolve("sex").level("f") == joined.column("sex").texts[0]
    with pytest.raises(ShapeStudioError, match="2 rows for a, and they differ in age"):
        joined.resolve("age")


def test_sides_and_visits_take_their_persons_row_and_become_columns():
    subjects = [Subject("x", "anna", "left", "pre"), Subject("y", "anna", "right", "post"), Subject("z", "bert")]
    joined = Covariates.of(id=["anna", "z"], age=[40, 50], side=["right", "left"]).join(subjects)
    assert joined.column("age").texts == ("40", "40", "50")
    assert joined.column("shape side").texts == ("left", "right", "")
    assert joined.column("phase").levels == ("pre", "post")
    assert "'id'" in joined.statement


def test_a_table_with_a_row_for_each_side_never_lends_one_side_the_others():
    table = Covariates.of(patient=["a", "a", "b"], side=["R", "L", "L"], length=[1, 2, 3])
    joined = table.join(["a_left", "a_right", "b_left", "b_right"])
    assert (joined.column("length").texts, joined.absent) == (("2", "1", "3", ""), ("b_right",))


def test_a_column_of_visits_tells_a_persons_rows_apart():
    table = Covariates.of(patient=["a", "a", "b", "b"], visit=[2, 1, 1, 2], kg=[72, 71, 81, 82])
    assert table.join(["a_visit1", "a_visit2", "b_visit1", "b_visit2"]).column("kg").texts == ("71", "72", "81", "82")


def test_people_are_told_apart_as_names_are():
    joined = Covariates.of(subject="abcde", person=["P1", "p1", "1.1", "1.10", "NA"]).join("abcde")
    assert list(joined.people("person").values()) == ["P1", "P1", "1.1", "1.10", ""]


def test_a_stand_in_is_not_one_person():
    with pytest.raises(ShapeStudioError, match="family is -999 for c and d"):
        Covariates.of(subject="abcd", family=[1, 1, -999, -999]).join("abcd").people("family")
