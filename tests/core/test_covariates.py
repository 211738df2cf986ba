import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError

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
        ({"subject": ["a", "a", "b"], "age": [1, 2, 3]}, "2 rows for a"),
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
