"""glTF 2.0 scenes, through trimesh. The reader's signature is that of ``meshes.readers``."""

import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from shapestudio.core.ambiguity import AmbiguityError, Interpretation, ReadOptions
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface
from shapestudio.formats.frames import millimetres_in
from shapestudio.formats.readable import CUT_SHORT, check_readable, data_file
from shapestudio.geometry.mesh import welded

# glTF's x points to the model's left, y up and z to its front.
_TO_LPS = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
# glTF prescribes metres, but many programs write millimetres unchanged. No part of a body is this many metres long.
_MAX_METRES = 2.0
_MAX_BUFFER_BYTES = 2**30
# Magic, version and length of a binary file; then length and type of its first chunk, which is the JSON.
_BINARY_HEADER = struct.Struct("<4sIII4s")
_GEOMETRY_EXTENSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "EXT_mesh_gpu_instancing")


def read_gltf(path: Path, options: ReadOptions) -> Surface:
    """All the meshes of a ``.gltf`` or ``.glb`` scene as one surface, each where the scene places it.

    Coincident points are merged, since glTF repeats a point for each of its normals.
    """
    import trimesh

    content = path.read_bytes()
    is_binary = content.startswith(b"glTF")
    description = _description(content, is_binary)
    names = [buffer["uri"] for buffer in description.get("buffers", ()) if "uri" in buffer]
    buffers = {name: _buffer(path, name) for name in names if not name.startswith("data:")}
    kind = "glb" if is_binary else "gltf"
    scene = trimesh.load_scene(io.BytesIO(content), kind, resolver=buffers, skip_materials=True, process=False)
    mesh = scene.to_mesh()
    if not len(mesh.faces):
        raise ShapeStudioError("holds no triangles")
    surface = welded(Surface(mesh.vertices @ _TO_LPS.T, mesh.faces))
    return surface.with_points(surface.points * _unit_length(float(mesh.extents.max()), options))


def _description(content: bytes, is_binary: bool) -> Any:
    """The scene's JSON, if its geometry is stored in a way that can be read."""
    if is_binary:
        _, _, length, json_length, _ = _BINARY_HEADER.unpack_from(content)
        if length > len(content):
            raise ShapeStudioError(CUT_SHORT)
        content = content[_BINARY_HEADER.size : _BINARY_HEADER.size + json_length]
    description = json.loads(content)
    for extension in _GEOMETRY_EXTENSIONS:
        if extension in description.get("extensionsUsed", ()):
            raise ShapeStudioError(f"packs its geometry with {extension}; export it without")
    for part in (part for mesh in description.get("meshes", ()) for part in mesh["primitives"]):
        positions = description["accessors"][part["attributes"]["POSITION"]]
        if "sparse" in positions or positions.get("normalized"):
            raise ShapeStudioError("stores its points as sparse or quantised numbers; export it without compression")
    return description


def _buffer(scene: Path, uri: str) -> bytes:
    path = data_file(scene, unquote(uri))
    check_readable(path, _MAX_BUFFER_BYTES)
    return path.read_bytes()


def _unit_length(extent: float, options: ReadOptions) -> float:
    """Millimetres in the file's unit, for a scene that measures ``extent`` of them."""
    if not options.mesh_unit and extent > _MAX_METRES:
        raise AmbiguityError(
            f"would be {extent:,.3g} m long in glTF's own unit, the metre",
            [Interpretation("mesh_unit", unit, f"it is {extent:,.3g} {unit} long") for unit in ("mm", "cm", "m")],
        )
    if not (length := millimetres_in(options.mesh_unit or "m")):
        raise ShapeStudioError(f"cannot be read in the unknown unit '{options.mesh_unit}'")
    return length
