"""Meshes as other programs write them: units, dialects, curved cells, and the formats that are only read."""

import json

import nibabel
import numpy as np
import pytest
import pyvista as pv
import trimesh
from nibabel.gifti import GiftiCoordSystem, GiftiDataArray, GiftiImage
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersSources import vtkCellTypeSource

from shapestudio.core.ambiguity import AmbiguityError, ReadOptions
from shapestudio.core.errors import FileError
from shapestudio.core.file_formats import FORMATS
from shapestudio.formats.meshes.files import MESH_FORMATS, read_mesh, write_mesh
from shapestudio.geometry.polydata import to_polydata
from shapestudio.geometry.topology import area, is_closed, volume
from shapestudio.study.loading.inputs import load_shapes
from tests.raw_inputs import chiral

SHAPE = chiral(subdivisions=1)
IN_RAS = SHAPE.points * [-1, -1, 1]


def assert_is_shape(path, scale=1.0, **options):
    found = read_mesh(path, ReadOptions(**options))
    np.testing.assert_allclose(found.points[found.faces] / scale, SHAPE.points[SHAPE.faces], atol=1e-3)


def rows(values, start=""):
    return "".join(f"{start}{' '.join(map(str, row))}\n" for row in values.tolist())


def test_every_function_in_the_table_of_formats_exists():
    roles = [(each, role) for each in FORMATS for role in ("reader", "writer", "recogniser") if getattr(each, role)]
    assert all(callable(each.function(role)) for each, role in roles)


@pytest.mark.parametrize("kind", ["obj", "ply", "stl", "vtk"])
@pytest.mark.parametrize(
    ("comment", "scale"),
    [
        ("vertex coordinates are measured in units, where 1 unit = 1000.000000 mm", 1000),
        ("1 unit = 2.5 cm", 25),
        ("3D Slicer output. SPACE=LPS;SCALE=1e-03", 1000),
        ("File units = meters", 1000),
        ("This file uses centimeters as units for non-parametric coordinates.", 10),
        ("UNITS=inch", 25.4),
        ("units are in µm", 0.001),
        ("unit sphere, units in the last place", 1),
    ],
)
def test_declared_units_become_millimetres(tmp_path, kind, comment, scale):
    write_mesh(path := tmp_path / f"a.{kind}", SHAPE)
    content, title = path.read_bytes(), comment.encode()
    ours = b"SPACE=LPS" if kind == "ply" else b"ShapeStudio output. SPACE=LPS"
    path.write_bytes(title.ljust(80) + content[80:] if kind == "stl" else content.replace(ours, title))
    assert_is_shape(path, scale)


@pytest.mark.parametrize("count", [0, 30, len(SHAPE.faces)])
def test_a_binary_stl_whose_count_is_too_low(tmp_path, count):
    write_mesh(path := tmp_path / "a.stl", SHAPE)
    path.write_bytes(b"solid".ljust(80) + count.to_bytes(4, "little") + path.read_bytes()[84:])
    assert_is_shape(path)


@pytest.mark.parametrize("trailer", [b"\r\n", bytes(100), b" " * 512, bytes(range(1, 151))])
def test_a_binary_stl_with_bytes_after_its_triangles(tmp_path, trailer):
    write_mesh(path := tmp_path / "a.stl", SHAPE)
    path.write_bytes(path.read_bytes() + trailer)
    assert_is_shape(path)


@pytest.mark.parametrize(
    "dialect",
    [
        lambda text: text.upper().replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r"),
        lambda text: text.replace(".", ",") + "\x1a\n\n",
        lambda text: text.replace("endfacet\n", "endfacet\nendsolid a\nsolid vertex b\n", 1),
        lambda text: text.replace("outer loop", "outer\tloop").replace("endsolid", "end solid"),
    ],
)
def test_dialects_of_text_stl(tmp_path, dialect):
    to_polydata(SHAPE).save(path := tmp_path / "a.stl", binary=False)
    path.write_bytes(dialect(path.read_text()).encode())
    assert_is_shape(path)


def ply_header(form, index="int", normals=""):
    points = "".join(f"property double {name}\n" for name in ["x", "y", "z", *normals.split()])
    faces = f"element face {len(SHAPE.faces)}\nproperty list uchar {index} vertex_indices"
    return f"ply\nformat {form} 1.0\nelement vertex {len(SHAPE.points)}\n{points}{faces}\nend_header\n"


@pytest.mark.parametrize(
    ("index", "normal"), [("int64", "0"), ("int", "nan"), ("int", "-nan(ind)"), ("uint", "1.#QNAN")]
)
def test_dialects_of_text_ply(tmp_path, index, normal):
    points = rows(SHAPE.points).replace("\n", f" {normal} 0 {normal}\n")
    text = ply_header("ascii", index, "nx ny nz") + points + rows(SHAPE.faces, "3 ")
    (path := tmp_path / "a.ply").write_text(text)
    assert_is_shape(path)
    for length in (len(text) // 2, len(text) - 40, len(text) - 5):
        path.write_text(text[:length])
        with pytest.raises(FileError, match="cut short"):
            read_mesh(path)


@pytest.mark.parametrize(("form", "order"), [("binary_little_endian", "<"), ("binary_big_endian", ">")])
def test_a_binary_ply_with_64_bit_indices(tmp_path, form, order):
    faces = b"".join(b"\3" + face.astype(f"{order}u8").tobytes() for face in SHAPE.faces)
    content = ply_header(form, "uint64").encode() + SHAPE.points.astype(f"{order}f8").tobytes() + faces
    (path := tmp_path / "a.ply").write_bytes(content)
    assert_is_shape(path)


@pytest.mark.parametrize("name", ["a.vtk", "a.vtp", "a.vtu", "a.ply"])
@pytest.mark.parametrize("binary", [True, False])
def test_points_without_cells_are_a_point_set(tmp_path, name, binary):
    cloud = pv.UnstructuredGrid() if name == "a.vtu" else pv.PolyData()
    cloud.points = SHAPE.points.copy()
    cloud.save(tmp_path / name, binary=binary)
    np.testing.assert_allclose(read_mesh(tmp_path / name).points, SHAPE.points, atol=1e-3)


@pytest.mark.parametrize(
    "cell",
    [
        *("QUADRATIC_TETRA", "QUADRATIC_HEXAHEDRON", "TRIQUADRATIC_HEXAHEDRON", "QUADRATIC_WEDGE", "QUADRATIC_PYRAMID"),
        *("LAGRANGE_TETRAHEDRON", "LAGRANGE_HEXAHEDRON", "BEZIER_HEXAHEDRON", "POLYHEDRON", "WEDGE"),
        *("QUADRATIC_TRIANGLE", "QUADRATIC_QUAD", "LAGRANGE_QUADRILATERAL"),
    ],
)
def test_curved_cells_give_their_surface(tmp_path, cell):
    source = vtkCellTypeSource()
    source.SetCellType(pv.CellType[cell])
    source.SetBlocksDimensions(2, 3, 4)
    source.Update()
    pv.wrap(source.GetOutput()).save(tmp_path / "a.vtu")
    surface = read_mesh(tmp_path / "a.vtu")
    if source.GetCellDimension() == 2:
        assert area(surface) == pytest.approx(6)
    else:
        assert (area(surface), abs(volume(surface)), is_closed(surface.faces)) == (
            pytest.approx(52),
            pytest.approx(24),
            True,
        )


def test_a_solid_that_also_lists_its_boundary_gives_it_once(tmp_path):
    solid = pv.ImageData(dimensions=(3, 3, 3)).to_tetrahedra()
    pv.merge([solid, solid.extract_surface(algorithm=None)]).save(tmp_path / "a.vtk")
    assert area(read_mesh(tmp_path / "a.vtk")) == pytest.approx(24)


@pytest.mark.parametrize("kind", ["obj", "vtp", "ply"])
def test_a_concave_polygon_keeps_its_area(tmp_path, kind):
    corners = np.array([[3, 1, 0], [1, 1, 0], [1, 3, 0], [0, 3, 0], [0, 0, 0], [3, 0, 0]], float)
    pv.PolyData(corners, [6, *range(6)]).save(tmp_path / f"a.{kind}")
    assert area(read_mesh(tmp_path / f"a.{kind}")) == pytest.approx(5)


@pytest.mark.parametrize("kind", MESH_FORMATS)
@pytest.mark.parametrize("stem", ["case", "Müller 肝"])
def test_folders_and_names_in_any_script(tmp_path, kind, stem):
    write_mesh(path := tmp_path / "Müller Печень" / f"{stem}.{kind}", SHAPE)
    assert_is_shape(path)


@pytest.mark.parametrize("start", ["OFF\n", "# by hand\nCOFF\n\n", "OFF"])
def test_off_keeps_its_numbering_and_a_cut_one_is_refused(tmp_path, start):
    text = f"{start}{len(SHAPE.points)} {len(SHAPE.faces)} 0\n{rows(SHAPE.points)}{rows(SHAPE.faces, '3 ')}"
    (path := tmp_path / "a.off").write_text(text)
    np.testing.assert_array_equal(read_mesh(path).faces, SHAPE.faces)
    assert_is_shape(path)
    for length in (len(text) // 2, len(text) - 40, len(text) - 5):
        path.write_text(text[:length])
        with pytest.raises(FileError, match="cut short"):
            read_mesh(path)


def gltf_scene(metres_in_unit=1.0):
    """The shape, upright and facing +z, under a node that turns, scales and moves it."""
    placed = SHAPE.points[:, [0, 2, 1]] * [1, 1, -1] / 1000 / metres_in_unit
    node = nibabel.affines.from_matvec(2 * Rotation.from_rotvec([1, 2, 3]).as_matrix(), [0.1, 0, 0.2])
    scene = trimesh.Scene()
    own = nibabel.affines.apply_affine(np.linalg.inv(node), placed)
    scene.add_geometry(trimesh.Trimesh(own, SHAPE.faces, process=False), transform=node)
    return scene


@pytest.mark.parametrize("kind", ["glb", "gltf"])
def test_gltf_is_in_metres_with_y_up(tmp_path, kind):
    (tmp_path / "ü").mkdir()
    gltf_scene().export(path := tmp_path / "ü" / f"a.{kind}")
    assert_is_shape(path)
    assert pv.read(path).combine().area * 1e6 == pytest.approx(area(read_mesh(path)), rel=1e-4)


def test_a_gltf_that_cannot_be_in_metres_is_a_question(tmp_path):
    gltf_scene(0.001).export(path := tmp_path / "a.glb")
    with pytest.raises(AmbiguityError, match="--mesh-unit mm"):
        read_mesh(path)
    assert_is_shape(path, mesh_unit="mm")


def test_a_gltf_cannot_reach_outside_its_folder(tmp_path):
    gltf_scene().export(tmp_path / "a.gltf")
    description = json.loads((tmp_path / "a.gltf").read_text())
    for buffer in description["buffers"]:
        buffer["uri"] = f"../{buffer['uri']}"
    (tmp_path / "case").mkdir()
    (tmp_path / "case/a.gltf").write_text(json.dumps(description))
    with pytest.raises(FileError, match="outside its own folder"):
        read_mesh(tmp_path / "case/a.gltf")


def save_freesurfer(path):
    """On an oblique scan, whose two frames nibabel's MGH header supplies."""
    affine = nibabel.affines.from_matvec(Rotation.from_rotvec([0.2, 0.4, -1]).as_matrix() * [1, -1, 2], [9, -30, 4])
    scan = nibabel.MGHImage(np.zeros((4, 6, 8), np.uint8), affine).header
    points = nibabel.affines.apply_affine(scan.get_vox2ras_tkr() @ np.linalg.inv(affine), IN_RAS)
    info = {"head": [2, 0, 20], "valid": "1", "filename": "a", "volume": (4, 6, 8), "voxelsize": scan["delta"]}
    info |= dict(zip(("xras", "yras", "zras", "cras"), (*scan["Mdc"], scan["Pxyz_c"]), strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.freesurfer.write_geometry(path, points, SHAPE.faces, "synthetic", info)
    return path


def test_freesurfer_surfaces_land_on_their_scan_and_keep_their_names(tmp_path):
    for subject in ("sub1", "sub2", "sub3"):
        for name in ("lh.pial", "lh.white"):
            assert_is_shape(save_freesurfer(tmp_path / subject / "surf" / name))
    keys = {(shape.subject, shape.structure) for shape in load_shapes([tmp_path]).shapes}
    assert keys == {(f"sub{n}", name) for n in (1, 2, 3) for name in ("lh.pial", "lh.white")}


@pytest.mark.parametrize("frame", ["plain", "centre", "to scanner", "to atlas"])
def test_gifti_lands_on_its_scan_and_values_are_passed_over(tmp_path, frame):
    centre = np.array([3, -20, 7]) * (frame in ("centre", "to scanner"))
    systems = {
        "to scanner": GiftiCoordSystem(0, 1, nibabel.affines.from_matvec(np.eye(3), centre)),
        "to atlas": GiftiCoordSystem(0, 3, np.diag([1.1, 1.2, 1.3, 1])),
    }
    fields = {f"VolGeomC_{axis}": str(value) for axis, value in zip("RAS", centre, strict=True)}
    points = GiftiDataArray((IN_RAS - centre).astype(np.float32), "pointset", coordsys=systems.get(frame), meta=fields)
    GiftiImage(darrays=[points, GiftiDataArray(SHAPE.faces, "triangle")]).to_filename(tmp_path / "a.surf.gii")
    GiftiImage(darrays=[GiftiDataArray(np.ones(9, np.float32), "shape")]).to_filename(tmp_path / "a.shape.gii")
    assert_is_shape(tmp_path / "a.surf.gii")
    loaded = load_shapes([tmp_path])
    assert ([shape.subject for shape in loaded.shapes], loaded.refused) == (["a"], ())
