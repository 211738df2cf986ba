from hypothesis import given
from hypothesis import strategies as st

from shapestudio.core.file_names import file_names
from shapestudio.core.matching import match_names
from shapestudio.core.subject import Subject


@given(st.permutations(range(12)), st.sampled_from(["{}", "{:03}", "{}.nii.gz", "{:02}.PLY"]))
def test_names_find_their_subjects_in_any_order_and_spelling(order, spelling):
    matching = match_names(map(spelling.format, order), [f"{n:04}" for n in range(2, 14)])
    assert matching.found == {f"{n:04}": (order.index(n),) for n in range(2, 12)}
    assert matching.absent == ("0012", "0013")
    assert set(matching.unmatched) == {spelling.format(0), spelling.format(1)}


def test_a_prefix_is_whole_words_and_the_longest_subject_wins():
    names = ["s1_landmarks", "s10 points", "s1_b_landmarks", "s100"]
    assert match_names(names, ["s1", "s10", "s1_b"], by_prefix=True).found == {"s1": (0,), "s10": (1,), "s1_b": (2,)}
    assert not match_names(names, ["s1", "s10"]).found


def test_a_side_takes_its_persons_name_only_if_asked_and_never_the_other_sides():
    names, subjects = ["a", "b_L", "c_R"], ["a_left", "b_left", "b_right", "c_left"]
    assert match_names(names, subjects).found == {"b_left": (1,)}
    assert match_names(names, subjects, by_person=True).found == {"a_left": (0,), "b_left": (1,)}


def test_the_name_that_says_the_most_wins():
    subjects = [Subject("x", "a", "left", "pre"), Subject("y", "a", "right", "pre")]
    assert match_names(["a", "a_left"], subjects, by_person=True).found == {"x": (1,), "y": (0,)}


def test_files_that_we_named_find_the_names_that_they_were_made_from():
    names = ["a:b", "CON", "c?d", "c*d"]
    stems = file_names(names)
    assert match_names(names, stems.values()).found == {stems[name]: (n,) for n, name in enumerate(names)}
