import json

import numpy as np
import openpyxl
import pytest
from scipy.spatial.transform import Rotation

from shapestudio.core.errors import FileError
from shapestudio.formats.shapeworks import is_shapeworks_project, read_shapeworks_project
from shapestudio.geometry.polydata import to_polydata
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.loading.shapeworks import load_shapeworks_project
from tests.raw_inputs import chiral


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "hips.swproj").write_text(content if isinstance(content, str) else json.dumps({"data": content}))
        return read_shapeworks_project(tmp_path / "hips.swproj")

    return run


def row(name, **more):
    files = {f"shape_{bone}": f".\\meshes\\{name}_{bone}.ply" for bone in ("femur", "pelvis")}
    particles = {f"{frame}_particles_femur": f"p/{name}_{frame}.particles" for frame in ("local", "world")}
    return {"name": name, **files, **particles, **more}


def test_files_groups_and_exclusions(read, tmp_path):
    project = read([row("a", group_sex="F", group_age=61), row("b", group_age="47.5"), row("c", excluded="true")])
    assert [(file.structure, file.subject, file.path) for file in project.shapes] == [
        (bone, name, tmp_path / "meshes" / f"{name}_{bone}.ply") for bone in ("femur", "pelvis") for name in "ab"
    ]
    assert [file.path.name for file in project.particles] == ["a_local.particles", "b_local.particles"]
    table = project.covariates.join("ba")
    assert (table.column("sex").texts, table.column("age").numbers.tolist()) == (("", "F"), [47.5, 61])
    assert project.excluded == ("c",)


def test_local_and_world_particles_are_never_mixed(read):
    project = read([row("a"), row("b", local_particles_femur="")])
    assert [file.path.name for file in project.particles] == ["a_world.particles", "b_world.particles"]


def test_missing_names_come_from_the_files(read):
    project = read([{"segmentation_1": "scans/a.nii.gz"}])
    assert (project.shapes[0].subject, project.shapes[0].structure, project.covariates) == ("a", "hips", None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"data": [', "damaged"),
        ("[1]", "damaged"),
        (["a"], "damaged"),
        ([], "no shapes"),
        ([row("a", alignment_femur="1 0 x")], "damaged transform for a"),
        ([{}], "neither a name"),
        ([row("a"), row("a")], "several subjects named a"),
    ],
)
def test_a_bad_project_is_refused(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content)


def test_a_project_from_shapeworks(shared_data):
    project = read_shapeworks_project(shared_data / "formats/shapeworks/ellipsoid/ellipsoid.swproj")
    assert [file.path.is_file() for file in (*project.shapes, *project.particles)] == [True] * 6


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["key", "value"])
    sheet = book.create_sheet("data")
    for cells in (rows[0], *(each.values() for each in rows)):
        sheet.append(list(cells))
    book.save(path)
    return path


@pytest.mark.parametrize("workbook", [False, True])
@pytest.mark.parametrize("frame", ["local", "world"])
def test_reflected_subjects_are_mirrored_and_keep_their_size(tmp_path, workbook, frame):
    right, rows = chiral(subdivisions=1).points, []
    for number in range(4):
        to_aligned = np.eye(4)
        to_aligned[:3, :3] = Rotation.random(rng=number).as_matrix() * [1, (-1) ** number, 1]
        local = (1 + number) * right @ to_aligned[:3, :3]
        np.savetxt(tmp_path / f"{number}_{frame}.particles", local if frame == "local" else right)
        scaling = np.diag([*[1 / (1 + number)] * 3, 1])
        files = {"shape_1": f"s{number}.vtk", f"{frame}_particles_1": f"{number}_{frame}.particles"}
        matrices = {"alignment_1": to_aligned, "procrustes_1": scaling}
        texts = {key: " ".join(map(str, matrix.ravel())) for key, matrix in matrices.items()}
        rows.append(files | texts | {"group_side": "RL"[number % 2], "excluded": str(number == 2).lower()})
    (tmp_path / "hips.swproj").write_text(json.dumps({"data": rows}))
    path = save_workbook(tmp_path / "hips.xlsx", rows) if workbook else tmp_path / "hips.swproj"
    assert is_shapeworks_project(path)
    loaded, covariates = load_shapeworks_project(path)
    assert [(shape.subject, shape.mirrored) for shape in loaded.shapes] == [("s0", False), ("s1", True), ("s3", True)]
    for shape, size in zip(loaded.shapes, (1, 2, 4), strict=True):
        assert Rotation.align_vectors(shape.surface.points, size * right)[1] < 1e-3
    assert [each.subject for each in loaded.left_out] == ["s2"]
    assert covariates.join(["s0", "s1"]).column("side").texts == ("R", "L")


def test_a_workbook_of_covariates_is_no_project(tmp_path):
    assert not is_shapeworks_project(save_workbook(tmp_path / "a.xlsx", [{"name": "a", "shape_index": 1.5}]))


def test_shapeworks_own_particles_lie_on_its_distance_transforms(shared_data):
    project = read_shapeworks_project(shared_data / "formats/shapeworks/ellipsoid/ellipsoid.swproj")
    for image, particles in zip(project.shapes, project.particles, strict=True):
        surface = to_polydata(load_shapes([image.path]).shapes[0].surface)
        points = np.loadtxt(particles.path)
        _, nearest = surface.find_closest_cell(points, return_closest_point=True)
        assert np.linalg.norm(nearest - points, axis=1).mean() < 0.1
