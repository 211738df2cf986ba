"""FreeSurfer and GIFTI surfaces, through nibabel. The readers' signature is that of ``meshes.readers``.

FreeSurfer centres a surface on its scan's field of view. Both readers put it back in the scanner's frame.
"""

import re
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.shapes import Surface, no_faces
from shapestudio.formats.frames import ras_to_lps

_FREESURFER_MAGIC = (b"\xff\xff\xfe", b"\xff\xff\xff", b"\xff\xff\xfd")
# In FreeSurfer's surface frame the scan's axes point left, down and forward. Each row is an axis, in RAS.
_SURFACE_FRAME_AXES = np.array([[-1, 0, 0], [0, 0, -1], [0, 1, 0]])
_SCANNER_SPACE = 1  # NIFTI_XFORM_SCANNER_ANAT


def read_freesurfer(path: Path, _: ReadOptions) -> Surface:
    """A FreeSurfer surface, such as ``lh.pial``."""
    from nibabel.freesurfer import read_geometry

    if not path.read_bytes().startswith(_FREESURFER_MAGIC):
        raise ShapeStudioError("is not a FreeSurfer surface")
    points, faces, scan = read_geometry(path, read_metadata=True)
    if scan.get("valid", "").startswith("1"):
        points = points @ _SURFACE_FRAME_AXES.T @ np.array([scan["xras"], scan["yras"], scan["zras"]]) + scan["cras"]
    return Surface(ras_to_lps(points), faces)


def read_gifti(path: Path, _: ReadOptions) -> Surface:
    """A GIFTI surface. A transform to the scanner's frame is applied; one to an atlas would change the size."""
    from nibabel.affines import apply_affine
    from nibabel.gifti import GiftiImage

    content = path.read_bytes()
    if b"ExternalFileBinary" in content:
        raise ShapeStudioError("keeps its data in another file; save it as one")
    image = GiftiImage.from_bytes(content)
    point_sets, triangles = (image.get_arrays_from_intent(intent) for intent in ("pointset", "triangle"))
    if len(point_sets) != 1:
        raise ShapeStudioError("holds several surfaces" if point_sets else "holds values, not a surface")
    points, frame, fields = point_sets[0].data.astype(float), point_sets[0].coordsys, point_sets[0].meta
    if frame.xformspace == _SCANNER_SPACE:
        points = apply_affine(np.reshape(frame.xform, (4, 4)), points)
    elif frame.dataspace != _SCANNER_SPACE:
        points = points + [float(fields.get(f"VolGeomC_{axis}", 0)) for axis in "RAS"]
    return Surface(ras_to_lps(points), triangles[0].data if triangles else no_faces())


def is_gifti_surface(path: Path) -> bool:
    """False for a whole GIFTI file that holds only values, such as curvatures or labels."""
    content = path.read_bytes()
    return b"NIFTI_INTENT_POINTSET" in content or not re.search(rb"</GIFTI>\s*$", content)
