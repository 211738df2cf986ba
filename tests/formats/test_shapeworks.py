import json

import pytest

from shapestudio.core.errors import FileError
from shapestudio.formats.shapeworks import read_shapeworks_project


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
