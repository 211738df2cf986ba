import errno
import os
import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv

from shapestudio.core.errors import FileError
from shapestudio.formats.meshes.files import MESH_FORMATS, read_mesh, write_mesh
from shapestudio.geometry.polydata import to_polydata

every_format = pytest.mark.parametrize("kind", MESH_FORMATS)


@pytest.fixture
def liver(livers):
    return livers.surface(livers.subjects[0])


def triangles(surface):
    return surface.points[surface.faces]


def saved_by_vtk(surface, path, binary=True):
    mesh = to_polydata(surface)
    (mesh.cast_to_unstructured_grid() if path.suffix == ".vtu" else mesh).save(path, binary=binary)
    return path


@every_format
def test_what_we_write_vtk_reads_and_it_is_marked_lps(kind, liver, tmp_path):
    write_mesh(path := tmp_path / f"a.{kind}", liver)
    mesh = pv.read(path)
    corners = mesh.cells_dict[pv.CellType.TRIANGLE] if kind == "vtu" else mesh.regular_faces
    np.testing.assert_allclose(mesh.points[corners], triangles(liver), atol=1e-4)
    np.testing.assert_allclose(triangles(read_mesh(path)), triangles(liver), atol=1e-4)
    assert b"SPACE=LPS" in path.read_bytes()[:120] or list(mesh.field_data["SPACE"]) == ["LPS"]


@every_format
@pytest.mark.parametrize("binary", [True, False])
def test_what_vtk_writes_we_read(kind, binary, liver, tmp_path):
    path = saved_by_vtk(liver, tmp_path / f"a.{kind}", binary).rename(tmp_path / f"B.{kind.upper()}")
    np.testing.assert_allclose(triangles(read_mesh(path)), triangles(liver), atol=2e-3)


@every_format
def test_a_file_marked_ras_lands_in_lps(kind, liver, tmp_path):
    path, in_ras = tmp_path / f"a.{kind}", liver.with_points(liver.points * (-1, -1, 1))
    if kind in ("vtp", "vtu"):
        mesh = pv.read(saved_by_vtk(in_ras, path))
        mesh.field_data["SPACE"] = ["RAS"]
        mesh.save(path)
    else:
        write_mesh(path, in_ras)
        path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    np.testing.assert_allclose(triangles(read_mesh(path)), triangles(liver), atol=1e-4)


@pytest.mark.parametrize("kind", ["ply", "stl", "vtk", "vtp", "vtu"])
@pytest.mark.parametrize("binary", [True, False])
def test_a_cut_file_is_refused_or_still_whole(kind, binary, liver, tmp_path):
    content = saved_by_vtk(liver, path := tmp_path / f"cut.{kind}", binary).read_bytes()
    whole, refusals = triangles(read_mesh(path)), 0
    for length in [*np.linspace(0, len(content) - 13, 25).astype(int), *range(len(content) - 12, len(content))]:
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(triangles(read_mesh(path)), whole, f"cut at {length} of {len(content)}")
        except FileError as error:
            assert error.path == path
            refusals += 1
    assert refusals >= 25


def test_an_obj_cut_inside_a_line_is_refused(liver, tmp_path):
    write_mesh(path := tmp_path / "a.obj", liver)
    content = path.read_bytes()
    for length in (len(content) // 5, len(content) - 2, len(content) - 6):
        path.write_bytes(content[:length])
        with pytest.raises(FileError, match="cut short"):
            read_mesh(path)


@pytest.mark.parametrize("kind", ["ply", "vtk", "obj"])
def test_a_face_out_of_range_is_refused(kind, tmp_path):
    points = "0 0 0\n1 0 0\n0 1 0\n"
    texts = {
        "ply": "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face 1\nproperty list uchar int vertex_indices\nend_header\n{points}3 0 1 9999999\n",
        "vtk": "# vtk DataFile Version 4.2\nx\nASCII\nDATASET POLYDATA\n"
        f"POINTS 3 float\n{points}POLYGONS 1 4\n3 0 1 9\n",
        "obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4\n",
    }
    (path := tmp_path / f"a.{kind}").write_text(texts[kind])
    with pytest.raises(FileError, match="point that does not exist"):
        read_mesh(path)


@every_format
def test_misnamed_empty_and_missing_files_are_refused(kind, liver, tmp_path):
    other = saved_by_vtk(liver, tmp_path / ("other.stl" if kind == "ply" else "other.ply"))
    for content in (other.read_bytes(), b"", b"subject,age\n", np.random.default_rng(0).bytes(5000)):
        (path := tmp_path / f"a.{kind}").write_bytes(content)
        with pytest.raises(FileError, match=path.name):
            read_mesh(path)
    with pytest.raises(FileError, match="does not exist"):
        read_mesh(tmp_path / f"absent.{kind}")


def test_an_obj_with_normals_quads_and_negative_indices_keeps_its_numbering(tmp_path):
    text = "v 0 0 0 1 0 0\r\nv 1 0 0\r\nv 1 1 0\r\nv 0 1 0 # note\r\nvn 0 0 1\r\nvt 0 0\r\nf 1/1/1 2//1 -2 -1"
    (path := tmp_path / "a.obj").write_bytes(text.encode("utf-8-sig"))
    surface = read_mesh(path)
    assert surface.points.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert surface.faces.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_strips_and_solid_cells_give_their_surface(liver, tmp_path):
    to_polydata(liver).strip().save(tmp_path / "strips.vtk")
    pv.ImageData(dimensions=(4, 4, 4)).cast_to_unstructured_grid().save(tmp_path / "solid.vtu")
    assert to_polydata(read_mesh(tmp_path / "strips.vtk")).volume == pytest.approx(to_polydata(liver).volume)
    solid = read_mesh(tmp_path / "solid.vtu")
    assert (len(solid.points), to_polydata(solid).volume) == (56, pytest.approx(27))


@every_format
def test_a_full_disk_leaves_the_previous_file(kind, liver, tmp_path, monkeypatch):
    (path := tmp_path / f"a.{kind}").write_bytes(b"before")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space left"):
        write_mesh(path, liver)
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"before")]


def test_a_reader_that_crashes_is_survived_from_a_script_with_no_main_guard(liver, tmp_path):
    write_mesh(tmp_path / "a.ply", liver)
    (tmp_path / "script.py").write_text(
        "import os, sys, pathlib, shapestudio\n"
        "from shapestudio.formats.isolation import read_isolated\n"
        "try:\n"
        "    read_isolated(lambda path: os.abort(), pathlib.Path('a.ply'))\n"
        "except shapestudio.FileError as error:\n"
        "    print(error)\n"
        "print(len(shapestudio.read_mesh('a.ply').points))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["a.ply: is damaged: its content does not match its header", "162"]
    assert not done.stderr
