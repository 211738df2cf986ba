import numpy as np
import pytest

from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Surface
from shapestudio.correspondence.cohort import correspond
from shapestudio.correspondence.orientation import orient, side_verdicts
from shapestudio.correspondence.pose_search import degrees_turned
from tests.correspondence.synthetic import as_subjects, bone, copies, lump, mirrored, posed, random_pose, warped
from tests.raw_inputs import ball

LUMP = lump()


def egg(seed, centre=(0, 0, 0)):
    sphere = ball(1.0, subdivisions=3)
    return warped(sphere.with_points(sphere.points * [50, 30, 20] + centre), seed, 0.01)


@pytest.mark.parametrize("odd", [[], ["s2"], ["s0", "s3", "s6"]])
def test_the_rarer_side_is_named_in_any_pose(odd):
    surfaces = {name: mirrored(each) if name in odd else each for name, each in copies(LUMP, 7, 0.02).items()}
    subjects = as_subjects(surfaces) | {"unusable": {"organ": Surface(LUMP.points)}}
    assert side_verdicts(subjects) == {(name, "organ"): "mirrored" for name in odd}


def test_subjects_beyond_the_panel_are_judged_and_can_make_the_majority(monkeypatch):
    monkeypatch.setattr("shapestudio.correspondence.orientation._PANEL_SIZE", 3)
    for odd in (["s0", "s1", "s2"], ["s3", "s4", "s6"]):
        surfaces = {name: mirrored(each) if name in odd else each for name, each in copies(LUMP, 7, 0.02).items()}
        assert sorted(subject for subject, _ in side_verdicts(as_subjects(surfaces))) == odd


def test_symmetric_shapes_have_no_side_and_no_pose():
    eggs = as_subjects({f"s{seed}": posed(egg(seed), random_pose(seed)) for seed in range(8)})
    assert side_verdicts(eggs) == {}
    result = correspond(eggs, 200)
    assert "too symmetric" in result.notes["organ"][0]
    assert not result.same_frame
    assert not any(quality.pose_doubt for quality in result.quality.values())


def test_of_two_subjects_neither_is_the_odd_one():
    assert side_verdicts(as_subjects({"right": LUMP, "left": mirrored(LUMP)})) == {}


def test_structures_vote_together_and_a_contradiction_is_ambiguous():
    subjects = {f"s{n}": {"lump": warped(LUMP, n, 0.02), "egg": egg(n, (130, 20, 0))} for n in range(6)}
    subjects["s1"] = {name: mirrored(each) for name, each in subjects["s1"].items()}
    assert side_verdicts(subjects) == {("s1", "lump"): "mirrored", ("s1", "egg"): "mirrored"}

    for n, own in enumerate(subjects.values()):
        own["second"] = posed(warped(LUMP, 10 + n, 0.02), Pose(translation=np.array([0.0, 0.0, 140.0])))
    del subjects["s1"]
    subjects["s2"]["second"] = mirrored(subjects["s2"]["second"])
    assert side_verdicts(subjects) == {("s2", "second"): "ambiguous"}


def test_bowed_shafts_keep_their_ends():
    found = orient(as_subjects(copies(bone(), 5, 0.05))).verdicts
    turns = np.array([random_pose(seed).rotation.T @ found[f"s{seed}"].rotation for seed in range(5)])
    assert degrees_turned(turns @ turns[0].T).max() < 45


def test_a_close_fit_in_the_wrong_pose_is_poor():
    truths = copies(LUMP, 5, 0.02)
    truths["s1"] = mirrored(truths["s1"])
    corners = np.r_[LUMP.points.argmax(axis=0), LUMP.points.argmin(axis=0)]
    marks = {name: dict(zip("abcdef", truths[name].points[corners], strict=True)) for name in ("s0", "s2", "s3")}
    marks["s4"] = dict(zip("decabf", truths["s4"].points[corners], strict=True))  # half a turn about z
    quality = correspond(as_subjects(truths), 300, marks).quality
    assert [name for name, _ in quality if quality[name, "organ"].pose_doubt] == ["s1", "s4"]
    assert quality["s1", "organ"].poor
    assert "landmarks" in quality["s4", "organ"].pose_doubt
