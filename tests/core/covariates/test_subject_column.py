import numpy as np
import pytest

from shapestudio.core.ambiguity import BY_EVIDENCE, AmbiguityError
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import ShapeStudioError

COUNT = 24
SUBJECTS = [f"{n + 1:03}" for n in range(COUNT)]
ROWS = np.arange(COUNT) + 1
SHUFFLED = np.random.default_rng(0).permutation(ROWS)
OTHER_ORDER = np.random.default_rng(1).permutation(ROWS)


def key(columns, subjects=SUBJECTS):
    return Covariates.of(**columns, group=["abc"[n % 3] for n in range(COUNT)]).join(subjects).key


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"No": ROWS, "Patient number": SHUFFLED}, "Patient number"),
        ({"column 1": ROWS - 1, "study_id": SHUFFLED}, "study_id"),
        ({"column 1": ROWS, "id": SHUFFLED + 3}, "id"),
        ({"subject": SHUFFLED, "rank": OTHER_ORDER}, "subject"),
        ({"id": ROWS, "age": SHUFFLED, "site_id": ROWS % 3 + 1}, "id"),
        ({"subject": ROWS, "patient": (ROWS + 1) // 2}, "subject"),
        ({"Proband": SHUFFLED}, "Proband"),
        ({"No": ROWS}, "No"),
        ({"column 1": ROWS, "Proband": ROWS}, "Proband"),
    ],
)
def test_one_reading_is_taken(columns, expected):
    assert key(columns) == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"No": ROWS, "Proband": SHUFFLED},
        {"id": ROWS, "patient": SHUFFLED},
        {"id": ROWS, "MRN": SHUFFLED},
        {"id": ROWS, "patient": SHUFFLED + 20},
        {"No": ROWS, "Proband": SHUFFLED + 8},
        {"No": OTHER_ORDER, "Proband": SHUFFLED},
    ],
)
def test_two_readings_are_both_offered_and_each_settles_it(columns):
    table = Covariates.of(**columns, weight=ROWS + 0.5)
    with pytest.raises(AmbiguityError, match="--subject-column") as refusal:
        table.join(SUBJECTS)
    assert {reading.value for reading in refusal.value.interpretations} == set(columns)
    for reading in refusal.value.interpretations:
        joined = table.with_options(BY_EVIDENCE.answered([(reading.option, reading.value)])).join(SUBJECTS)
        subject, *_, weight = reading.preview[1]
        assert (joined.key, joined.column("weight").texts[SUBJECTS.index(subject)]) == (reading.value, weight)


@pytest.mark.parametrize(
    "columns",
    [
        {"column 1": ROWS},
        {"No": ROWS, "patient": SHUFFLED + 1000},
        {"No": ROWS, "Proband": [f"P{n:03}" for n in SHUFFLED]},
        {"Proband": [f"x{n + 50}" for n in SHUFFLED], "rank": OTHER_ORDER},
    ],
)
def test_numbers_that_may_be_positions_are_not_joined_on_unasked(columns):
    with pytest.raises(AmbiguityError, match=r"may hold (row|other) numbers"):
        key(columns)


def test_ages_never_name_the_subjects():
    with pytest.raises(ShapeStudioError, match="names none of the subjects"):
        key({"age": SHUFFLED + 30, "patient": [f"P{n}" for n in ROWS]}, [str(n) for n in range(100)])


def test_a_column_of_relatives_does_not_rival_the_subjects_own():
    assert key({"id": [f"s{n}" for n in ROWS], "twin": [f"s{n}" for n in SHUFFLED]}, [f"s{n}" for n in ROWS]) == "id"
