import json

import numpy as np
import pytest

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.formats.frames import ras_to_lps
from shapestudio.study.loading.cohorts import cohort_of, load_cohort, read_shapes
from shapestudio.study.loading.landmarks import landmarks_on_surfaces, read_landmarks
from shapestudio.study.shapes import Shape
from tests.raw_inputs import ball

LABELS = ("nasion", "left orbit", "right orbit", "basion", "bregma")
RNG = np.random.default_rng(0)
POINTS = RNG.normal(0, 30, (5, 3)) + RNG.normal(0, 1, (4, 5, 3))


def save(path, labels, points):
    """In the format that the name ends in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = list(zip(labels, np.asarray(points).tolist(), strict=True))
    if path.suffix == ".json":
        marks = [{"label": label, "position": point} for label, point in rows]
        path.write_text(json.dumps({"markups": [{"controlPoints": marks}]}))
    elif path.suffix == ".fcsv":
        lines = (f"0,{-x},{-y},{z},0,0,0,1,1,1,0,{label},,\n" for label, (x, y, z) in rows)
        path.write_text("# Markups fiducial file version = 4.4\n# CoordinateSystem = 0\n" + "".join(lines))
    else:
        path.write_text("label,x,y,z\n" + "".join(f"{label},{x},{y},{z}\n" for label, (x, y, z) in rows))


def save_all(folder, labels=LABELS):
    for number, points in enumerate(POINTS):
        save(folder / f"s{number}.csv", labels, points)


@pytest.mark.parametrize("seed", range(8))
def test_order_spelling_and_format_do_not_change_the_cohort(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for number, points in enumerate(POINTS):
        order, spelled = rng.permutation(5), rng.choice([str.upper, str.title, lambda text: text.replace(" ", "_")])
        suffix = rng.choice([".csv", ".fcsv", ".mrk.json"])
        save(tmp_path / f"s{number}{suffix}", [spelled(LABELS[row]) for row in order], points[order])
    cohort = load_cohort(tmp_path)
    rows = [LABELS.index(label.lower().replace("_", " ")) for label in cohort.point_labels]
    assert np.array_equal(cohort.points, POINTS[:, rows])
    assert any("paired by name" in note for note in cohort.notes)


def test_letter_case_counts_where_it_tells_points_apart(tmp_path):
    save_all(tmp_path, "NnABC")
    save(tmp_path / "s3.csv", "CBAnN", POINTS[3, ::-1])
    assert np.array_equal(load_cohort(tmp_path).points, POINTS)


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4], [4, 2, 0, 1, 3]])
def test_automatic_labels_out_of_order_are_settled_by_the_shape(tmp_path, rows):
    save_all(tmp_path, [f"F-{number}" for number in range(5)])
    save(tmp_path / "s2.csv", [f"F_1-{number}" for number in (4, 2, 0, 1, 3)], POINTS[2, rows])
    assert np.array_equal(load_cohort(tmp_path).points, POINTS)


def test_a_missing_point_is_named_with_its_specimen_and_either_can_be_dropped(tmp_path):
    save_all(tmp_path)
    save(tmp_path / "s1.csv", ["nasoin", *LABELS[1:]], POINTS[1])
    with pytest.raises(AmbiguityError, match=r"s1 lacks point nasion \(it lists nasoin.*--missing-points drop-points"):
        load_cohort(tmp_path)
    fewer_points = load_cohort(tmp_path, options=ReadOptions(missing_points="drop-points"))
    assert np.array_equal(fewer_points.points, POINTS[:, 1:])
    assert fewer_points.point_labels == LABELS[1:]
    assert any("nasion" in remark and "s1" in remark for remark in fewer_points.remarks)
    fewer_specimens = load_cohort(tmp_path, options=ReadOptions(missing_points="drop-specimens"))
    assert np.array_equal(fewer_specimens.points, POINTS[[0, 2, 3]])
    assert [(each.subject, each.reason) for each in fewer_specimens.left_out] == [("s1", "it lacks point nasion")]


def test_a_specimen_of_a_tps_file_is_named_with_its_missing_point(tmp_path):
    (tmp_path / "fish.tps").write_text("LM=2\n1 2\n3 4\nID=cod\nLM=2\n5 6\n-1 -1\nID=eel\n")
    with pytest.raises(AmbiguityError, match="eel lacks point 2"):
        load_cohort(tmp_path)


def test_sets_that_were_read_apart_are_paired_too(tmp_path):
    save_all(tmp_path)
    save(tmp_path / "s3.csv", LABELS[::-1], POINTS[3, ::-1])
    apart = [read_shapes(path)[0] for path in sorted(tmp_path.iterdir())]
    assert np.array_equal(cohort_of(apart).points, POINTS)
    save(tmp_path / "s3.csv", ["inion", *LABELS[1:]], POINTS[3])
    with pytest.raises(FileError, match="s3 lacks nasion, and has inion"):
        cohort_of([*apart[:3], *read_shapes(tmp_path / "s3.csv")])


def test_landmarks_find_their_subjects_by_name_or_folder_and_say_what_is_amiss(tmp_path):
    save(tmp_path / "a/S1_landmarks.csv", LABELS, POINTS[0])
    save(tmp_path / "s2/marks/F.fcsv", [label.title() for label in LABELS[:0:-1]], POINTS[1, :0:-1])
    save(tmp_path / "a/s9.csv", LABELS, POINTS[2])
    found = read_landmarks([tmp_path], ["s1", "s2", "s3"])
    assert {subject: len(own) for subject, own in found.landmarks.items()} == {"s1": 5, "s2": 4}
    assert set(found.landmarks["s2"]) < set(found.landmarks["s1"])
    assert "s2 (nasion)" in " ".join(found.notes)
    assert "s9" in " ".join(found.notes)


@pytest.mark.parametrize("centre", [(80, -60, 20), (4, 3, 0)])
def test_landmarks_in_the_other_frame_are_turned_and_those_in_neither_are_not_used(tmp_path, centre):
    surface = ball(20, centre)
    surface = surface.with_points(surface.points * [1, 0.7, 0.5])
    true = surface.points[surface.faces[::37]].mean(axis=1)
    given = {"right": true, "turned": ras_to_lps(true), "astray": true + 100}
    shapes = [Shape(name, "organ", surface, tmp_path) for name in given]
    checked, notes = landmarks_on_surfaces({name: dict(enumerate(own)) for name, own in given.items()}, shapes)
    assert list(checked) == ["right", "turned"]
    assert all(np.array_equal(list(own.values()), true) for own in checked.values())
    assert ["turned" in notes[0], "astray" in notes[1], len(notes)] == [True, True, 2]


@pytest.mark.parametrize("frame", [np.asarray, ras_to_lps])
def test_of_landmarks_that_mostly_lie_on_other_bones_the_near_ones_are_used(tmp_path, frame):
    surface = ball(20, (80, -60, 20))
    true = np.vstack([surface.points[:2], surface.points[2:7] + 90])
    shapes = [Shape("s1", "sacrum", surface, tmp_path)]
    checked, notes = landmarks_on_surfaces({"s1": dict(zip("abcdefg", frame(true), strict=True))}, shapes)
    assert np.array_equal(list(checked["s1"].values()), true[:2])
    assert "s1 (c, d and 3 more)" in notes[-1]
