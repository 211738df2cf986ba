"""The one table of file formats. Suffix lists, dialogs, readers, writers and the matching of names derive from it.

To add a format, write its reader or writer under ``formats/`` and add a row to ``FORMATS``.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

Content = Literal[
    "mesh",
    "volume",
    "points",
    "table",
    "picture",
    "shapeworks",
    "model",
    "coupled model",
    "trained model",
    "phase model",
    "project",
]
SHAPE_CONTENTS: tuple[Content, ...] = ("mesh", "volume", "points")


@dataclass(frozen=True)
class FileFormat:
    """One kind of file.

    Functions are named as ``module:function`` within ``shapestudio.formats``, and imported when they are first used.

    Attributes
    ----------
    name : str
        What users call the format.
    content : str
        What such a file holds. The readers of one content share a signature, and so do its writers.
    suffixes : tuple of str
        In lower case. Written files get the first.
    reader, writer : str
        Empty where the format is not read, or not written, through this table.
    recogniser : str
        Where files with these suffixes often hold something else: a quick test of whether a path holds the content.
    may_crash : bool
        Whether a damaged file can crash the reader, which then runs in a helper process.
    suffix_names_shape : bool
        Whether the suffix tells shapes apart, as in ``lh.pial`` and ``lh.white``, and so stays in their names.
    """

    name: str
    content: Content
    suffixes: tuple[str, ...]
    reader: str = ""
    writer: str = ""
    recogniser: str = ""
    may_crash: bool = True
    suffix_names_shape: bool = False

    def function(self, role: Literal["reader", "writer", "recogniser"]) -> Callable[..., Any]:
        """The function that is named for ``role``."""
        return pkgutil.resolve_name(f"shapestudio.formats.{getattr(self, role)}")


DICOM = FileFormat(
    "DICOM", "volume", (".dcm",), "volumes.dicom.files:open_dicom", recogniser="volumes.dicom.files:is_dicom_shape"
)
FORMATS = (
    FileFormat("PLY", "mesh", (".ply",), "meshes.readers:read_ply", "meshes.writers:ply_bytes"),
    FileFormat("STL", "mesh", (".stl",), "meshes.readers:read_stl", "meshes.writers:stl_bytes"),
    FileFormat("OBJ", "mesh", (".obj",), "meshes.readers:read_obj", "meshes.writers:obj_bytes"),
    FileFormat("VTK", "mesh", (".vtk",), "meshes.vtk_files:read_vtk", "meshes.writers:vtk_bytes"),
    FileFormat("VTP", "mesh", (".vtp",), "meshes.vtk_files:read_vtp", "meshes.writers:vtp_bytes"),
    FileFormat("VTU", "mesh", (".vtu",), "meshes.vtk_files:read_vtu", "meshes.writers:vtu_bytes"),
    FileFormat("OFF", "mesh", (".off",), "meshes.readers:read_off"),
    FileFormat("glTF", "mesh", (".glb", ".gltf"), "meshes.gltf:read_gltf"),
    FileFormat(
        "GIFTI",
        "mesh",
        (".surf.gii", ".gii"),
        "meshes.brain_surfaces:read_gifti",
        recogniser="meshes.brain_surfaces:is_gifti_surface",
    ),
    FileFormat(
        "FreeSurfer surface",
        "mesh",
        (".pial", ".white", ".smoothwm", ".inflated", ".surf"),
        "meshes.brain_surfaces:read_freesurfer",
        suffix_names_shape=True,
    ),
    FileFormat("NIfTI", "volume", (".nii.gz", ".nii"), "volumes.nifti:open_nifti", may_crash=False),
    FileFormat("NRRD", "volume", (".nrrd", ".seg.nrrd", ".nhdr"), "volumes.itk_images:open_nrrd"),
    FileFormat("MetaImage", "volume", (".mha", ".mhd"), "volumes.itk_images:open_metaimage"),
    FileFormat("MGH", "volume", (".mgz", ".mgh"), "volumes.nifti:open_mgh", may_crash=False),
    FileFormat(
        "Analyze",
        "volume",
        (".hdr",),
        "volumes.nifti:open_header_and_image",
        recogniser="volumes.nifti:is_header_of_image",
    ),
    FileFormat(
        "TIFF stack",
        "volume",
        (".tif", ".tiff", ".ome.tif", ".ome.tiff"),
        "volumes.tiff:open_tiff",
        recogniser="volumes.tiff:is_tiff_stack",
    ),
    DICOM,
    FileFormat(
        "ShapeWorks particles",
        "points",
        (".particles", "_local.particles", "_world.particles"),
        "points.lists:read_particles",
    ),
    FileFormat("Landmark Editor points", "points", (".pts",), "points.lists:read_pts"),
    FileFormat(
        "Morphologika", "points", (".txt",), "points.lists:read_morphologika", recogniser="points.lists:is_morphologika"
    ),
    FileFormat("Slicer or Scalismo landmarks", "points", (".mrk.json", ".json"), "points.slicer:read_json"),
    FileFormat("Slicer fiducials", "points", (".fcsv",), "points.slicer:read_fcsv"),
    FileFormat("TPS", "points", (".tps",), "points.tps:read_tps"),
    FileFormat("Point table", "points", (".csv", ".tsv"), "points.tables:read_point_table"),
    FileFormat("Point workbook", "points", (".xlsx",), "points.tables:read_point_workbook"),
    FileFormat("Text table", "table", (".csv", ".tsv", ".txt")),
    FileFormat("Excel workbook", "table", (".xlsx", ".xlsm")),
    FileFormat("Picture", "picture", (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")),
    FileFormat("ShapeWorks project", "shapeworks", (".swproj", ".xlsx")),
    FileFormat("ShapeStudio model", "model", (".ssm",)),
    FileFormat("Statismo model", "model", (".h5",)),
    FileFormat("Scalismo model", "model", (".h5.json",)),
    FileFormat("Coupled model", "coupled model", (".scm",)),
    FileFormat("Trained model", "trained model", (".stm",)),
    FileFormat("Model over time", "phase model", (".ssm4",)),
    FileFormat("Project", "project", (".ssp",)),
)


def formats_of(*contents: Content) -> list[FileFormat]:
    """The rows of the table that hold one of ``contents``, or all rows if none is given."""
    return [each for each in FORMATS if not contents or each.content in contents]


def suffixes_of(*contents: Content) -> tuple[str, ...]:
    """The suffixes of the formats that hold one of ``contents``, or of all formats if none is given."""
    return tuple(dict.fromkeys(suffix for each in formats_of(*contents) for suffix in each.suffixes))


def dialog_kinds(*contents: Content) -> dict[str, str]:
    """For a save dialog: each format's first suffix, without its dot, and the format's name."""
    return {each.suffixes[0][1:]: each.name for each in formats_of(*contents)}


def format_of(path: PurePath, *contents: Content) -> FileFormat | None:
    """The format that a file's name announces.

    Parameters
    ----------
    path : Path
        The file is not opened.
    *contents : str
        Only formats that hold one of these count. By default all do.

    Returns
    -------
    FileFormat or None
        The longest known suffix decides, in any letter case: ``model.h5.json`` is a model, and never landmarks.
    """
    suffix = _longest_suffix(path.name, suffixes_of())
    return next((each for each in formats_of(*contents) if suffix in each.suffixes), None)


def without_suffix(name: str) -> str:
    """A shape's file name less its format's suffix: ``case1.nii.gz`` gives ``case1``. Other names stay whole."""
    removable = [
        suffix for each in formats_of(*SHAPE_CONTENTS) if not each.suffix_names_shape for suffix in each.suffixes
    ]
    return name[: len(name) - len(_longest_suffix(name, tuple(removable)))] or name


def _longest_suffix(name: str, suffixes: tuple[str, ...]) -> str:
    return max(filter(name.lower().endswith, suffixes), key=len, default="")
