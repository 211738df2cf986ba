import pytest

from shapestudio.core.subject import Subject, identify, repeated_people


@pytest.mark.parametrize(
    "pattern",
    [
        ("s{}_left", "s{}_right"),
        ("s{}_L", "s{}_R"),
        ("s{}L", "s{}R"),
        ("s{}_left_femur", "s{}_right_femur"),
        ("L_s{}", "R_s{}"),
        ("s{}-Lt", "s{}-Rt"),
        ("s{}LeftFemur", "s{}RightFemur"),
        ("s{} links", "S{} rechts"),
    ],
)
def test_two_sides_are_one_person_however_they_are_named(pattern):
    found = identify(name.format(n) for n in range(3) for name in pattern)
    assert [(each.person, each.side) for each in found] == [(f"s{n}", s) for n in range(3) for s in ("left", "right")]


@pytest.mark.parametrize("phases", [("ed", "es"), ("pre", "post"), ("visit1", "visit2"), ("ses-01", "ses-02")])
def test_visits_are_one_person(phases):
    found = identify(f"p{n}_{phase}" for n in range(2) for phase in phases)
    assert [(each.person, each.phase) for each in found] == [(f"p{n}", phase) for n in range(2) for phase in phases]


@pytest.mark.parametrize(
    "names",
    [
        ["Smith_L", "Smith_R", "Smith_A", "Jones_B", "Jones_C"],
        ["scan1", "scan2", "scan3"],
        ["scan1", "scan2", "other"],
        ["healthy_scan1", "healthy_scan2", "healthy_scan3", "ill_scan4", "ill_scan5", "ill_scan6"],
        ["vertebra_L1", "vertebra_L2"],
        ["cleft_1", "bright_1"],
        ["left", "right"],
    ],
)
def test_other_names_are_different_people(names):
    assert repeated_people(names) == ()


def test_a_known_identity_is_not_read_from_the_name():
    twin = Subject("a_left", person="twin")
    assert identify([twin, "a_right"]) == (twin, Subject("a_right", "a", "right"))
