"""PLY, STL, OBJ and OFF: a library where one reads every valid file, plus the checks that it leaves out.

Every mesh reader takes a path and ``ReadOptions``, and returns a ``Surface`` in LPS millimetres or raises
``ShapeStudioError``. Call them through ``read_mesh``, which runs them in the helper process.
"""

import codecs
import io
import re
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface, no_faces
from shapestudio.formats.frames import as_declared
from shapestudio.formats.isolation import ascii_name
from shapestudio.formats.meshes.polygons import check_last_index, triangulated
from shapestudio.formats.readable import CUT_SHORT
from shapestudio.geometry.mesh import welded

STL_TITLE_BYTES = 80
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_STL_HEADER_BYTES = STL_TITLE_BYTES + 4
# How C libraries print numbers that are not finite, Microsoft's -nan(ind) and 1.#QNAN included.
_NOT_FINITE = re.compile(rb"(?i)[-+]?(?:nan(?:\(\w*\))?|inf(?:inity)?|1\.#\w+)")


def read_ply(path: Path, _: ReadOptions) -> Surface:
    """A PLY mesh or point cloud, in text or binary."""
    content = path.read_bytes()
    if content[:3] != b"ply":
        raise ShapeStudioError("is not a PLY file")
    header, end, body = content.partition(b"end_header")
    counts = {name: int(count) for name, count in re.findall(rb"(?m)^element\s+(\w+)\s+(\d+)", header)}
    if not end or sum(counts.values()) > len(content):
        raise ShapeStudioError(CUT_SHORT)
    if counts.get(b"tristrips"):
        raise ShapeStudioError("holds triangle strips; save it with plain faces")
    is_text = re.search(rb"format\s+ascii", header)
    # miniply is several times as fast as trimesh, but knows neither 64-bit integers nor "nan".
    if is_text and any(letter in body for letter in (b"n", b"N", b"#")):
        surface = _ply_by_trimesh(header + end + _NOT_FINITE.sub(b"nan", body))
    elif re.search(rb"(?m)^property\s.*int64\s", header):
        surface = _ply_by_trimesh(content)
    else:
        surface = _ply_by_miniply(path)
    _check_counts(surface, counts.get(b"vertex", 0), counts.get(b"face", 0))
    if is_text:
        check_last_index(content, surface.faces)
    return _declared(surface, header)


def read_stl(path: Path, _: ReadOptions) -> Surface:
    """An STL mesh, in text or binary. Coincident corners become one point, and the triangles keep their order.

    VTK's reader is not used: it refuses valid files with bytes after the last triangle, or with upper-case keywords.
    """
    content = path.read_bytes()
    announced = int.from_bytes(content[STL_TITLE_BYTES:_STL_HEADER_BYTES], "little")
    held, spare_bytes = divmod(len(content) - _STL_HEADER_BYTES, STL_TRIANGLE.itemsize)
    # Where a binary file has its count, a text file has letters that read as hundreds of millions.
    if held >= announced and (announced or not spare_bytes):
        corners = np.frombuffer(content, STL_TRIANGLE, held, _STL_HEADER_BYTES)["corners"]
        counted = corners if not announced or _continue_the_mesh(corners, announced) else corners[:announced]
        return _declared(_from_corners(counted), content[:STL_TITLE_BYTES])
    text = content.removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if not text.startswith(b"solid") or not re.search(rb"end\s*solid", text[text.rfind(b"facet") :]):
        raise ShapeStudioError("is cut short, or is not an STL file")
    title = re.split(rb"[\r\n]", text, maxsplit=1)[0]
    numbers = b" ".join(re.findall(rb"\svertex\s+([-+.\dni]\S*\s+\S+\s+\S+)", text[len(title) :]))
    corners = np.array(_NOT_FINITE.sub(b"nan", numbers).replace(b",", b".").split(), float)
    if corners.size != 9 * len(re.findall(rb"end\s*facet", text)):
        raise ShapeStudioError(f"{CUT_SHORT}: a facet does not have three corners")
    return _declared(_from_corners(corners), title)


def read_obj(path: Path, _: ReadOptions) -> Surface:
    """A Wavefront OBJ mesh.

    Libraries renumber the points of a file with normals or texture, which would end the correspondence.
    """
    content = path.read_bytes()
    points: list[tuple[float, float, float]] = []
    corners: list[int] = []
    starts = [0]
    comments = []
    for number, line in enumerate(re.sub(rb"\\\r?\n", b" ", content.removeprefix(codecs.BOM_UTF8)).splitlines(), 1):
        statement, _mark, comment = line.partition(b"#")
        if comment:
            comments.append(comment)
        keyword, *fields = statement.split() or [b""]
        try:
            if keyword == b"v":
                x, y, z = map(float, fields[:3])
                points.append((x, y, z))
            elif keyword == b"f":
                first, second, third, *others = (int(field.partition(b"/")[0]) for field in fields)
                corners += [n - 1 if n >= 0 else len(points) + n for n in (first, second, third, *others)]
                starts.append(len(corners))
        except ValueError:
            raise ShapeStudioError(f"{CUT_SHORT} at line {number}") from None
    if not corners:
        raise ShapeStudioError("has no faces: it is cut short, or is not an OBJ mesh")
    surface = triangulated(np.reshape(points, (-1, 3)), np.array(corners), np.array(starts))
    check_last_index(content, surface.faces)
    return _declared(surface, b"\n".join(comments))


def read_off(path: Path, _: ReadOptions) -> Surface:
    """A mesh in Geomview's Object File Format, in text."""
    from trimesh.exchange.off import load_off

    content = path.read_bytes()
    comment = re.compile(rb"#[^\r\n]*")
    bare = comment.sub(b"", content.removeprefix(codecs.BOM_UTF8))
    if not (counts := re.match(rb"\s*(?:ST)?C?N?OFF\s*(\d+)\s+(\d+)", bare)):
        raise ShapeStudioError("is not an OFF file in text")
    mesh = load_off(io.BytesIO(bare))
    surface = Surface(mesh["vertices"], mesh["faces"])
    _check_counts(surface, int(counts[1]), int(counts[2]))
    check_last_index(content, surface.faces)
    return _declared(surface, b"\n".join(comment.findall(content)))


def _ply_by_miniply(path: Path) -> Surface:
    import pyvista_miniply

    with ascii_name(path) as name:
        points, faces, *_ = pyvista_miniply.read(name, read_normals=False, read_uv=False, read_color=False)
    return Surface(points, faces)


def _ply_by_trimesh(content: bytes) -> Surface:
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    mesh = load_ply(io.BytesIO(content), fix_texture=False, skip_materials=True)
    return Surface(mesh["vertices"], triangulate_quads(mesh.get("faces", no_faces())))


def _check_counts(surface: Surface, points: int, polygons: int) -> None:
    if len(surface.points) != points or len(surface.faces) < polygons:
        raise ShapeStudioError(f"{CUT_SHORT}: it has fewer points or faces than its header says")


def _continue_the_mesh(corners: Array, announced: int) -> bool:
    """Whether the records past an STL's count are triangles that it left uncounted, and not padding or a trailer."""
    if len(corners) == announced:
        return False
    faces = _from_corners(corners).faces
    extra = faces[announced:]
    proper = (extra != np.roll(extra, 1, axis=1)).all(axis=1)
    return bool(proper.any() and np.isin(extra[proper], faces[:announced]).any())


def _from_corners(corners: Array) -> Surface:
    points = corners.reshape(-1, 3)
    return welded(Surface(points, np.arange(len(points)).reshape(-1, 3)))


def _declared(surface: Surface, comments: bytes) -> Surface:
    return surface.with_points(as_declared(surface.points, comments.decode(errors="replace")))
