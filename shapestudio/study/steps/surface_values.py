"""Values on the surface: what is asked for, and those that come from the subjects' other files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapestudio.analysis.measurement.surface_values import (
    MAX_DEPTH,
    SurfaceValues,
    carried_values,
    curvature_map,
    displacement_map,
    gap_map,
    grey_values,
    thickness_map,
    values_of,
)
from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import listed
from shapestudio.formats.meshes.point_arrays import read_point_arrays
from shapestudio.formats.volumes.files import read_image
from shapestudio.geometry.measurement.meshes import Mesh
from shapestudio.geometry.mesh import finite_part
from shapestudio.study.loading.cohorts import one_cohort
from shapestudio.study.loading.subject_files import images_of, meshes_of

# By kind, as the window offers them.
QUANTITIES = {
    "wall thickness": "Thickness to an outer structure",
    "thickness": "Thickness across the structure",
    "gap": "Gap to a neighbour",
    "mean curvature": "Mean curvature",
    "Gaussian curvature": "Gaussian curvature",
    "displacement": "Displacement between phases",
    "outward displacement": "Outward displacement between phases",
    "grey value": "Grey values of the images",
    "point array": "A point array of the meshes",
}


@dataclass(frozen=True)
class Quantity:
    """What to find on a structure's surface.

    Attributes
    ----------
    kind : str
        "wall thickness", "thickness", "gap", "mean curvature", "Gaussian curvature", "displacement",
        "outward displacement", "grey value" or "point array".
    structure : str
    other : str
        The outer structure, the neighbour, or the name of the point array.
    phases : tuple of str
        A displacement's two phases.
    paths : tuple of Path
        The images, or the meshes that hold the array, or their folders.
    depth : float
        Grey values are averaged from the surface to this many mm beneath it; above it, if negative.
    """

    kind: str
    structure: str
    other: str = ""
    phases: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()
    depth: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "phases", tuple(self.phases))
        object.__setattr__(self, "paths", tuple(map(Path, self.paths)))
        if self.kind not in QUANTITIES:
            raise ShapeStudioError(f"{self.kind} is no quantity; choose {listed(QUANTITIES, 'or', most=20)}")
        if self.kind.endswith("displacement") and len(self.phases) != 2:
            raise ShapeStudioError("a displacement needs two phases")

    @property
    def name(self) -> str:
        """Tells it from the structure's other quantities."""
        if self.phases:
            return "{} from {} to {}".format(self.kind, *self.phases)
        if self.depth:
            return f"{self.kind} to {abs(self.depth):g} mm {'inside' if self.depth > 0 else 'outside'}"
        return self.other if self.kind == "point array" else " to ".join(filter(None, (self.kind, self.other)))


def surface_values(
    cohorts: Mapping[str, Cohort],
    quantity: Quantity,
    sources: Mapping[str, Path] = {},
    progress: Progress = SILENT,
    options: ReadOptions = BY_EVIDENCE,
) -> SurfaceValues:
    """Find a quantity at each corresponded point of every subject.

    Parameters
    ----------
    cohorts : mapping of str to Cohort
        By structure.
    quantity : Quantity
    sources : mapping of str to Path, optional
        Each subject's mesh file, for a point array that names no ``paths``.
    progress : Progress
    options : ReadOptions

    Returns
    -------
    SurfaceValues
    """
    cohort, kind = one_cohort(cohorts, quantity.structure), quantity.kind
    if kind in ("wall thickness", "gap"):
        found = (gap_map if kind == "gap" else thickness_map)(cohort, one_cohort(cohorts, quantity.other), progress)
    elif kind == "thickness":
        found = thickness_map(cohort, None, progress)
    elif kind.endswith("curvature"):
        found = curvature_map(cohort, kind == "Gaussian curvature", progress)
    elif kind.endswith("displacement"):
        found = displacement_map(cohort, quantity.phases[0], quantity.phases[1], kind != "displacement", progress)
    elif kind == "grey value":
        found = _grey_value_map(cohort, images_of(quantity.paths, cohort), quantity.depth, progress, options)
    else:
        files = meshes_of(quantity.paths, cohort) if quantity.paths else sources
        found = _point_array_map(cohort, files, quantity.other, progress, options)
    return replace(found, name=quantity.name)


def array_names(paths: Sequence[Path], options: ReadOptions = BY_EVIDENCE) -> list[str]:
    """The point arrays of the first of some meshes, which is taken to have what the others have."""
    return list(read_point_arrays(paths[0], options)[1]) if paths else []


def _grey_value_map(
    cohort: Cohort, images: Mapping[str, Path], depth: float, progress: Progress, options: ReadOptions
) -> SurfaceValues:
    if not abs(depth) <= MAX_DEPTH:
        raise ShapeStudioError(f"grey values can be taken up to {MAX_DEPTH:g} mm from the surface, not {depth:g}")

    def compute(subject: str, mesh: Mesh) -> Array | str:
        if subject not in images:
            return "it has no image"
        if subject in cohort.realigned:
            return "its slices were shifted, so that its shape no longer lies on its image"
        image = read_image(images[subject], progress.quiet(), options)
        return grey_values(mesh, image, depth, cohort.adjustments.get(subject, np.eye(4)))

    side = "inside" if depth > 0 else "outside"
    place = f"averaged from the surface to {abs(depth):g} mm {side} it" if depth else "on the surface"
    return values_of(cohort, compute, "grey value", "", f"the image's interpolated grey value, {place}", progress)


def _point_array_map(
    cohort: Cohort, files: Mapping[str, Path], name: str, progress: Progress, options: ReadOptions
) -> SurfaceValues:
    def compute(subject: str, mesh: Mesh) -> Array | str:
        if subject not in files:
            return "it has no mesh file"
        original, arrays = read_point_arrays(files[subject], options)
        if name not in arrays:
            return f"{files[subject].name} has " + (f"only {listed(arrays, most=20)}" if arrays else "no point arrays")
        values = arrays[name][np.isfinite(original.points).all(axis=1)]
        original, adjustment = finite_part(original), cohort.adjustments.get(subject, np.eye(4))
        # A cohort's own file is already mirrored or rescaled, and an original is not.
        if original.points.shape != mesh.points.shape or not np.allclose(original.points, mesh.points):
            original = original.with_points(original.points @ adjustment[:3, :3].T + adjustment[:3, 3])
        return carried_values(mesh, original, values)

    meaning = f"the point array {name}, interpolated at the nearest place on the subject's own mesh"
    return values_of(cohort, compute, name, "", meaning, progress)
