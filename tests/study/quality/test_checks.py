from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shapestudio.core.shapes import Surface
from shapestudio.core.subject import LeftOut
from shapestudio.geometry import topology
from shapestudio.geometry.pieces import joined
from shapestudio.study.quality import fixes
from shapestudio.study.quality.checks import check_shapes
from shapestudio.study.quality.requests import Requests, prepare
from shapestudio.study.shapes import Loaded, QualityIssue, Shape
from tests.raw_inputs import ball, chiral


def shapes_of(surfaces, structure="bone"):
    return tuple(Shape(f"s{n}", structure, surface, Path(f"s{n}.ply")) for n, surface in enumerate(surfaces))


def clouds(sizes):
    return shapes_of(Surface(ball(size).points) for size in sizes)


def found(check):
    return [(finding.subject, finding.issue.kind) for finding in check.findings]


BONES = shapes_of(chiral(seed) for seed in range(5))


def test_doubts_come_worst_first_and_their_remedies_end_them():
    shapes = fixes.rescale(fixes.mirror(BONES, ["s1"]), 0.001, ["s2"])
    island = joined([shapes[0].surface, ball(1, (90, 0, 0))])
    shapes = (replace(shapes[0], surface=island), *shapes[1:])
    check = check_shapes(shapes, [LeftOut("s9", "bone", "it has no label 1")])
    assert found(check) == [("s9", "unusable"), ("s2", "wrong unit"), ("s1", "wrong side"), ("s0", "islands")]
    for finding in check.findings[1:3]:
        shapes = fixes.apply_fix(shapes, finding.fix)
    assert found(check_shapes(shapes)) == [("s0", "islands")]
    for shape, original in zip(shapes[1:], BONES[1:], strict=True):
        assert shape.surface.points == pytest.approx(original.surface.points)
        assert topology.volume(shape.surface) > 0


@pytest.mark.parametrize("unit", [1, 0.001])
@pytest.mark.parametrize(
    ("size", "kind", "fix"),
    [(0.01, "wrong unit", "Rescale × 1000"), (1.1, "wrong unit", "Rescale × 10"), (15, "size outlier", "Exclude")],
)
def test_an_odd_size_is_named_whatever_the_cohorts_unit(unit, size, kind, fix):
    (finding,) = check_shapes(clouds(unit * np.array([9, 10, 11, 10.5, 9.5, size]))).findings
    assert (finding.subject, finding.issue.kind, finding.fix.label) == ("s5", kind, fix)


def test_a_cohort_of_all_sizes_has_no_outlier():
    assert not check_shapes(clouds([6, 8, 10, 12, 14, 17])).findings


def test_a_hole_is_flagged_only_where_it_is_unusual():
    holed = [replace(shape, surface=Surface(shape.surface.points, shape.surface.faces[1:])) for shape in BONES[:3]]
    assert found(check_shapes([holed[0], *BONES[1:3]])) == [("s0", "holes")]
    assert not check_shapes(holed).findings


def test_a_cohort_that_is_cut_alike_gets_one_note():
    whole = shapes_of(ball(10) for _ in range(4))
    cut = [replace(shape, issues=(QualityIssue("cut off", "is cut", 0.9),)) for shape in whole]
    assert found(check_shapes([cut[0], *whole[1:]])) == [("s0", "cut off")]
    check = check_shapes([*cut[:3], whole[3]])
    assert (found(check), len(check.notes)) == ([], 1)


def test_two_organs_under_one_label_are_split_into_structures():
    pair = joined([ball(10, (-30, 0, 0)), ball(9, (30, 0, 0))])
    shapes = shapes_of([pair, pair, ball()], "kidney")
    check = check_shapes(shapes)
    assert found(check) == [("s0", "several pieces"), ("s1", "several pieces")]
    parts = fixes.apply_fix(shapes, check.findings[0].fix)
    places = {(s.subject, s.structure): round(topology.centroid(s.surface)[0]) for s in parts}
    assert places.items() >= {("s0", "kidney_left"): 30, ("s1", "kidney_right"): -30}.items()
    assert found(check_shapes(parts)) == [("s2", "unusable")]


def test_unequal_bones_are_split_by_size_on_either_side_of_the_body():
    legs = [joined([ball(10), ball(6, (side, 0, 0))]) for side in (30, -30)]
    parts = fixes.split(shapes_of(legs), "bone")
    assert [(s.structure, round(np.ptp(s.surface.points[:, 0]))) for s in parts] == [("bone_1", 20), ("bone_2", 12)] * 2


def test_one_file_with_two_bones_becomes_two_subjects():
    parts = fixes.split(shapes_of([ball(), ball(), joined([ball(), ball(9, (30, 0, 0))])]), "bone", "s2")
    assert [shape.subject for shape in parts] == ["s0", "s1", "s2_right", "s2_left"]


def test_a_subject_is_mirrored_once_and_as_a_whole():
    loaded = Loaded(clouds([10, 10]) + shapes_of([Surface(ball(5, (40, 0, 0)).points)] * 2, "cyst"))
    shapes, _ = prepare(loaded, Requests(mirror=["s0", "s0", "cyst"], exclude=["s1"]))
    assert [(s.mirrored, round(s.surface.points[:, 0].mean())) for s in shapes] == [(True, 35), (True, -5)]
