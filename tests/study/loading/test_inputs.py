import json
import subprocess
import sys

import numpy as np
import pytest

from shapestudio.core.errors import Cancelled, ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.formats.meshes.files import write_mesh
from shapestudio.formats.points.files import write_particles
from shapestudio.formats.volumes import files as volumes
from shapestudio.geometry import topology
from shapestudio.geometry.pieces import joined
from shapestudio.study.loading import readings
from shapestudio.study.loading.inputs import labels_on_offer, load_shapes
from shapestudio.study.loading.landmarks import read_landmarks
from tests.raw_inputs import ball, grid, in_ellipsoid, save_labels

GRID = grid((30, 14, 14), (2, 2, 2), np.diag([-1, 1, 1]))
LEFT, RIGHT = in_ellipsoid(GRID, 8, (16, 0, 0)), in_ellipsoid(GRID, 7, (-16, 0, 0))
BOTH = (LEFT + 2 * RIGHT).astype(np.uint8)


def names(loaded):
    return [(shape.subject, shape.structure) for shape in loaded.shapes]


def sides(loaded):
    return [round(topology.centroid(shape.surface)[0]) for shape in loaded.shapes]


def test_awkward_names_load_in_natural_order_and_strays_are_passed_over(tmp_path):
    folder = tmp_path / "liver"
    for name in ("10.ply", "2.STL", "1.obj", "肝 3.vtp"):
        write_mesh(folder / name, ball())
    for name in (".DS_Store", "._1.ply", "README.md", "quality.csv", "1.fcsv"):
        (folder / name).write_text("1,2,3\n")
    loaded = load_shapes([folder])
    assert names(loaded) == [(name, "liver") for name in ("1", "2", "10", "肝 3")]
    assert not loaded.refused


def test_bad_files_are_refused_by_name_and_the_rest_load(tmp_path):
    write_mesh(tmp_path / "good.ply", ball())
    (tmp_path / "cut.ply").write_bytes((tmp_path / "good.ply").read_bytes()[:900])
    (tmp_path / "misnamed.nii.gz").write_bytes((tmp_path / "good.ply").read_bytes())
    (tmp_path / "empty.nrrd").touch()
    (tmp_path / "notes.txt").write_text("notes")
    loaded = load_shapes([tmp_path, tmp_path / "notes.txt", tmp_path / "absent"])
    assert [shape.subject for shape in loaded.shapes] == ["good"]
    assert {e.path.name for e in loaded.refused} == {"cut.ply", "misnamed.nii.gz", "empty.nrrd", "notes.txt", "absent"}


def test_a_mesh_comes_back_as_it_is_without_the_heavy_libraries(tmp_path):
    surface = joined([ball(), ball(1, (50, 0, 0))])
    write_mesh(tmp_path / "a.ply", surface)
    assert np.array_equal(load_shapes([tmp_path]).shapes[0].surface.faces, surface.faces)
    script = (
        f"import sys; from shapestudio.study.loading.inputs import load_shapes;"
        f"assert load_shapes([{str(tmp_path)!r}]).shapes;"
        "print(*{'scipy', 'pyvista', 'SimpleITK', 'nibabel', 'vtkmodules'} & set(sys.modules))"
    )
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()


@pytest.mark.parametrize("pattern", ["{case}/{name}.nii.gz", "{case}/{case}_{name}.nii.gz", "{name}/{case}.nii.gz"])
def test_masks_are_named_by_file_and_folder_and_their_scans_are_passed_over(tmp_path, pattern):
    for case, value in (("case01", 1), ("case02", 255)):
        greys = np.random.default_rng(0).random(LEFT.shape)
        for name, values in (("spleen", LEFT * np.uint8(value)), ("liver", RIGHT), ("scan", greys)):
            save_labels(tmp_path / pattern.format(case=case, name=name), GRID, values)
    loaded = load_shapes([tmp_path])
    assert names(loaded) == [(case, name) for name in ("liver", "spleen") for case in ("case01", "case02")]
    assert (loaded.refused, loaded.left_out) == ((), ())
    assert loaded.notes == (
        "The files were read as 2 subjects (case01 and case02) with 2 structures (liver and spleen).",
        "scan: 2 grey-value images passed over.",
    )
    offers = {offer.name: offer.labels for offer in labels_on_offer([tmp_path])}
    assert names(load_shapes([tmp_path], offers)) == names(loaded)
    assert sides(load_shapes([tmp_path], {"liver": "1"})) == [-16, -16]
    with pytest.raises(ShapeStudioError, match="both give case01"):
        load_shapes([tmp_path], {"organ": "1"})
    (tmp_path / pattern.format(case="case02", name="liver")).unlink()
    (lacking,) = load_shapes([tmp_path], {"liver": "1", "spleen": "spleen"}).left_out
    assert (lacking.subject, lacking.structure) == ("case02", "liver")


def test_each_label_is_a_structure_and_a_subject_that_lacks_one_is_named(tmp_path):
    for name, values in (("a", BOTH), ("b", LEFT), ("c", GRID.values)):
        save_labels(tmp_path / f"{name}.nii.gz", GRID, values)
    loaded = load_shapes([tmp_path])
    assert names(loaded) == [("a", "label_1"), ("b", "label_1"), ("a", "label_2")]
    assert [(item.subject, item.structure[-1]) for item in loaded.left_out] == [("b", "2"), ("c", "1"), ("c", "2")]
    assert [(offer.labels, offer.subjects) for offer in labels_on_offer([tmp_path])] == [("1", 2), ("2", 1)]
    chosen = load_shapes([tmp_path], {"liver": "2", "both": "1+2"})
    assert "b (liver) is left out: it has no label 2, only 1" in map(str, chosen.left_out)
    assert [[issue.kind for issue in shape.issues] for shape in chosen.shapes] == [[], [], ["missing label"]]


def test_left_and_right_are_the_patients_and_the_file_is_read_once(tmp_path, monkeypatch):
    save_labels(tmp_path / "two.nii.gz", GRID, LEFT | RIGHT)
    save_labels(tmp_path / "one.nii.gz", GRID, LEFT)
    save_labels(tmp_path / "three.nii.gz", GRID, LEFT | RIGHT | in_ellipsoid(GRID, 5))
    write_mesh(tmp_path / "mesh.stl", joined([ball(5, (-16, 0, 0)), ball(4, (16, 0, 0))]))
    read = []
    monkeypatch.setattr(readings, "read_label_map", lambda path, *_: read.append(path) or volumes.read_label_map(path))
    loaded = load_shapes([tmp_path], {"l": "1:left", "r": "1:RIGHT"})
    assert names(loaded) == [("mesh", "l"), ("two", "l"), ("mesh", "r"), ("two", "r")]
    assert sides(loaded) == [16, 16, -16, -16]
    assert {(item.subject, item.reason[7]) for item in loaded.left_out} == {("one", "1"), ("three", "3")}
    assert len(read) == 3


def test_segments_are_matched_by_name_whatever_their_values(tmp_path):
    for name, first, second, values in (("a", "Spleen", "liver", BOTH), ("b", "liver", "spleen", (3 - BOTH) % 3)):
        fields = {"Segment0_Name": first, "Segment0_LabelValue": 1, "Segment1_Name": second, "Segment1_LabelValue": 2}
        save_labels(tmp_path / f"{name}.seg.nrrd", GRID, values, fields | {"Segment0_Color": "1 0 0"})
    save_labels(tmp_path / "a.nrrd", GRID, np.random.default_rng(0).random(LEFT.shape))
    loaded = load_shapes([tmp_path])
    assert dict(zip(names(loaded), sides(loaded), strict=True)) == {
        ("a", "liver"): -16, ("b", "liver"): -16, ("a", "Spleen"): 16, ("b", "Spleen"): 16
    }  # fmt: skip
    assert loaded.colours["Spleen"] == (1, 0, 0)
    assert sides(load_shapes([tmp_path], {"organ": "LIVER"})) == [-16, -16]


def test_islands_cavities_and_cuts_are_reported(tmp_path):
    values = in_ellipsoid(GRID, 12, (0, 0, 8)) & ~in_ellipsoid(GRID, 4, (0, 0, 4))
    values[1, 1, 1] = True
    (shape,) = load_shapes([save_labels(tmp_path / "a.mha", GRID, values)]).shapes
    assert {issue.kind for issue in shape.issues} == {"islands", "cavities", "cut off"}
    assert topology.is_closed(shape.surface.faces)
    assert not topology.piece_labels(shape.surface.faces).any()
    assert shape.surface.points[:, 2].max() == pytest.approx(14, abs=0.5)


def test_a_file_cropped_to_its_label_is_not_cut_off(tmp_path):
    tight = grid((21, 21, 21))
    assert not load_shapes([save_labels(tmp_path / "a.nrrd", tight, in_ellipsoid(tight, 10.5))]).shapes[0].issues


@pytest.mark.parametrize("labels", ["", "1:top", ":left"])
def test_labels_that_mean_nothing_are_refused(tmp_path, labels):
    with pytest.raises(ShapeStudioError, match="names no"):
        load_shapes([tmp_path], {"liver": labels})


def test_loading_can_be_cancelled(tmp_path):
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(Cancelled):
        load_shapes([save_labels(tmp_path / "a.nii.gz", GRID, LEFT)], progress=progress)


def test_local_and_world_particles_are_one_cohort(tmp_path):
    for name in ("a", "b"):
        write_particles(tmp_path / f"{name}_local.particles", np.eye(3))
        write_particles(tmp_path / f"{name}_world.particles", np.eye(3) + 5)
    (tmp_path / "groups.csv").write_text("subject,age,bmi\na,1,2\nb,3,4\n")
    loaded = load_shapes([tmp_path])
    assert [(s.subject, s.surface.points.max()) for s in loaded.shapes] == [("a", 1), ("b", 1)]
    assert not loaded.refused


def test_specimens_of_several_files_keep_apart(tmp_path):
    for name in ("females", "males"):
        (tmp_path / f"{name}.tps").write_text("LM=1\n1 2\nID=0\nLM=1\n3 4\nID=1\n")
    assert names(load_shapes([tmp_path / "males.tps"])) == [("0", "males"), ("1", "males")]
    assert [s.subject for s in load_shapes([tmp_path]).shapes] == ["females_0", "females_1", "males_0", "males_1"]


def test_named_points_are_matched_by_name(tmp_path):
    marks = [{"id": "apex", "coordinates": [1, 0, 0]}, {"id": "base", "coordinates": [2, 0, 0]}]
    (tmp_path / "s1_marks.json").write_text(json.dumps(marks))
    (tmp_path / "s10.json").write_text(json.dumps(marks[::-1]))
    assert [s.surface.points[:, 0].tolist() for s in load_shapes([tmp_path]).shapes] == [[1, 2], [1, 2]]
    landmarks = read_landmarks([tmp_path], ["s1", "s10", "s2"]).landmarks
    assert {subject: own["base"][0] for subject, own in landmarks.items()} == {"s1": 2, "s10": 2}
    with pytest.raises(ShapeStudioError, match="no landmark file"):
        read_landmarks([tmp_path], ["other"])


def test_real_kidneys(shared_data):
    cases = [shared_data / "kits19" / "cases" / f"case_000{number}" for number in ("04", "10", "30")]
    loaded = load_shapes(cases, {"left": "1:left", "right": "1:right"})
    assert {item.subject for item in loaded.left_out} == {"case_00030"}
    assert {s.subject for s in loaded.shapes for issue in s.issues if issue.kind == "cut off"} == {"case_00010"}
